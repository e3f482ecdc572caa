"""A conversation, and what each of the two takes from it. Only here does one resident learn from another."""

from functools import partial

from devteam.agent.dialogue import chat
from devteam.worlds.context import Importance, WorldContext, one_line, one_of, reply_schema, text_of
from devteam.worlds.town.plans import Appointment, Plans, TownState
from devteam.worlds.town.schema import Resident, Town

Pair = tuple[Resident, Resident]
LONGEST_LINE = 240
_DAYS_AHEAD = 14
_LEAST_TOPIC_IMPORTANCE = 5
_LINE = reply_schema(say=text_of(LONGEST_LINE))
_DIGEST = reply_schema(learned=text_of(240), importance=Importance, invitation=bool)


class Talk:
    def __init__(self, world: WorldContext, town: Town, context: str, plans: Plans) -> None:
        self._world, self._town, self._context, self._plans = world, town, context, plans

    def hold(self, state: TownState, pair: Pair, opening: str, place: str) -> None:
        """The first of the pair has said `opening`. Afterwards, each remembers what the other said."""
        world = self._world
        lines, circular = chat(opening, partial(self._answer, state, pair, place), self._town.lines)
        heard: dict[str, list[tuple[str, str]]] = {me.name: [] for me in pair}
        for number, line in enumerate(lines):
            speaker, listener = pair[number % 2], pair[1 - number % 2]
            event = world.record("said", speaker.name, line, to=listener.name, place=place)
            heard[listener.name].append((world.render("memory_heard", name=speaker.name, line=line), event))
        talk_event = world.record("talked", pair[0].name, to=pair[1].name, circular=circular)
        for me, other in (pair, pair[::-1]):
            if heard[me.name]:
                importance = self._digest(state, me, other, _transcript(pair, lines), talk_event)
                for text, event in heard[me.name]:
                    world.remember(me.key, text, importance, event=event)
                world.rate_and_reflect(me.key)

    def _answer(self, state: TownState, pair: Pair, place: str, lines: list[str]) -> str | None:
        me, other = pair[len(lines) % 2], pair[1 - len(lines) % 2]
        topic = topic_for(self._world, state, me, [other.name])
        state.discussed.append((me.name, other.name, topic))
        line = self._world.decide(
            me.key,
            "speak",
            _LINE,
            self._context,
            memories=self._world.recollect(me.key, lines[-1]),
            place=place,
            other=other.name,
            relation=me.knows.get(other.name, ""),
            lines=_transcript(pair, lines),
            topic=topic,
        )
        return one_line(line.say) if line else None

    def _digest(self, state: TownState, me: Resident, other: Resident, lines: list[str], event: str) -> int | None:
        """A resident notes what they learned, and may accept an invitation. Returns the talk's importance to them."""
        world = self._world
        digest = world.decide(
            me.key, "digest", _DIGEST, self._context, deterministic=True, other=other.name, lines=lines
        )
        if not digest:
            return None
        if learned := one_line(digest.learned):
            world.record("learned", me.name, learned, to=other.name, importance=digest.importance)
            note = world.render("memory_learned", learned=learned)
            world.remember(me.key, note, digest.importance, "note", event)
            state.discussed.append((me.name, other.name, note))
        if digest.invitation and self._town.planning and (appointment := self._accepted(state, me, lines)):
            self._plans.promise(state, appointment, digest.importance, event)
        return int(digest.importance)

    def _accepted(self, state: TownState, me: Resident, lines: list[str]) -> Appointment | None:
        days = range(state.day, state.day + _DAYS_AHEAD)
        schema = reply_schema(
            place=one_of(list(self._town.places)), day=one_of(days), hour=one_of(self._town.hours), going=bool
        )
        answer = self._world.decide(
            me.key, "promise", schema, self._context, deterministic=True, lines=lines, hours=self._town.hours
        )
        if not answer or not answer.going:
            return None
        return Appointment(who=me.name, day=answer.day, hour=answer.hour, place=answer.place)


def topic_for(world: WorldContext, state: TownState, me: Resident, listeners: list[str]) -> str:
    """The most important note that a listener has not heard today. Left to pick, a model takes the latest."""
    notes = world.notes(me.key, _LEAST_TOPIC_IMPORTANCE)
    fresh = (note for note in notes if any((me.name, to, note) not in state.discussed for to in listeners))
    return next(fresh, "")


def _transcript(pair: Pair, lines: list[str]) -> list[str]:
    return [f"{pair[number % 2].name}: {line}" for number, line in enumerate(lines)]
