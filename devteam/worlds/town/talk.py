"""A conversation, and what each of the two takes from it. Only here does one resident learn from another."""

from functools import partial

from devteam.agent.dialogue import chat
from devteam.worlds.context import Importance, WorldContext, form, one_line, one_of, text_of
from devteam.worlds.town.plans import Plans
from devteam.worlds.town.schema import Resident, Town
from devteam.worlds.town.state import Appointment, Day

Pair = tuple[Resident, Resident]
LONGEST_LINE = 240
_DAYS_AHEAD = 14
_WORTH_TELLING = 5  # The least importance.
_LINE = form(say=text_of(LONGEST_LINE))
_DIGEST = form(learned=text_of(240), importance=Importance, invitation=bool)


class Talk:
    def __init__(self, world: WorldContext, town: Town, context: str, plans: Plans) -> None:
        self._world, self._town, self._context, self._plans = world, town, context, plans

    def hold(self, now: Day, pair: Pair, opening: str, place: str) -> None:
        world = self._world
        lines, circular = chat(opening, partial(self._answer, now, pair, place), self._town.lines)
        heard: dict[str, list[tuple[str, str]]] = {me.name: [] for me in pair}
        for number, line in enumerate(lines):
            speaker, listener = pair[number % 2], pair[1 - number % 2]
            key = world.tell("said", speaker.name, line, to=listener.name, place=place)
            heard[listener.name].append((world.render("memory_heard", name=speaker.name, line=line), f"event {key}"))
        source = f"event {world.tell('talked', pair[0].name, to=pair[1].name, circular=circular)}"
        for me, other in (pair, pair[::-1]):
            if heard[me.name]:
                importance = self._digest(now, me, other, transcript(pair, lines), source)
                for text, event in heard[me.name]:
                    world.remember(me.key, text, importance, source=event)
                world.take_stock(me.key)

    def _answer(self, now: Day, pair: Pair, place: str, lines: list[str]) -> str | None:
        me, other = pair[len(lines) % 2], pair[1 - len(lines) % 2]
        topic = topic_for(self._world, now, me, [other.name])
        now.discussed.append((me.name, other.name, topic))
        line = self._world.decide(
            me.key,
            "speak",
            _LINE,
            self._context,
            memories=self._world.recollect(me.key, lines[-1]),
            place=place,
            other=other.name,
            relation=me.knows.get(other.name, ""),
            lines=transcript(pair, lines),
            topic=topic,
        )
        return one_line(line.say) if line else None

    def _digest(self, now: Day, me: Resident, other: Resident, lines: list[str], source: str) -> int | None:
        """Returns how much the talk mattered to them."""
        world = self._world
        digest = world.decide(me.key, "digest", _DIGEST, self._context, is_exact=True, other=other.name, lines=lines)
        if not digest:
            return None
        if learned := one_line(digest.learned):
            world.tell("learned", me.name, learned, to=other.name, importance=digest.importance)
            note = world.render("memory_learned", learned=learned)
            world.remember(me.key, note, digest.importance, "note", source)
            now.discussed.append((me.name, other.name, note))
        if digest.invitation and self._town.planning and (appointment := self._accepted(now, me, lines)):
            self._plans.promise(now, appointment, digest.importance, source)
        return int(digest.importance)

    def _accepted(self, now: Day, me: Resident, lines: list[str]) -> Appointment | None:
        days = range(now.day, now.day + _DAYS_AHEAD)
        reply = form(place=one_of(list(self._town.places)), day=one_of(days), hour=one_of(self._town.hours), going=bool)
        answer = self._world.decide(
            me.key, "promise", reply, self._context, is_exact=True, lines=lines, hours=self._town.hours
        )
        if not answer or not answer.going:
            return None
        return Appointment(who=me.name, day=answer.day, hour=answer.hour, place=answer.place)


def topic_for(world: WorldContext, now: Day, me: Resident, listeners: list[str]) -> str:
    """Their most important note that is still fresh for a listener. Left to pick one, a model takes the latest."""
    notes = world.notes(me.key, _WORTH_TELLING)
    fresh = (note for note in notes if any((me.name, to, note) not in now.discussed for to in listeners))
    return next(fresh, "")


def transcript(pair: Pair, lines: list[str]) -> list[str]:
    return [f"{pair[number % 2].name}: {line}" for number, line in enumerate(lines)]
