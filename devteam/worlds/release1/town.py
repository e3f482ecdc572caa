"""The first release's town."""

from functools import partial
from typing import Annotated

from pydantic import BaseModel

from devteam.agent.answers import at_most
from devteam.agent.dialogue import chat
from devteam.worlds.context import WorldState, form, one_line, one_of
from devteam.worlds.town.days import MOST_SEEN, TownDays
from devteam.worlds.town.interviews import meant
from devteam.worlds.town.plans import KEEP
from devteam.worlds.town.schema import HOME, Resident, place_of, thing_of
from devteam.worlds.town.talk import transcript

NOBODY = "nobody"
# How much each kind of memory matters, from 1 to 10.
_SEEN, _SAID, _PLANNED, _HEARD = 1, 3, 4, 7


class Day(WorldState):
    schedules: dict[str, dict[int, str]] = {}
    talked: dict[str, list[str]] = {}


class Outline(BaseModel):
    plan: Annotated[str, at_most(240)]


class Line(BaseModel):
    say: Annotated[str, at_most(200)]


class Account(BaseModel):
    answer: Annotated[str, at_most(300)]


class FirstTownRules(TownDays[Day]):
    def begin(self) -> Day:
        return Day(next="arrive")

    def _plan(self, now: Day) -> str:
        for name, me in self._people.items():
            self._world.reflect(me.key)
            routine = {hour: self._town.first_spot(me.usual_place(hour)) for hour in self._town.hours}
            now.schedules[name], now.talked[name] = self._own_schedule(me, routine) or routine, []
        now.hour = self._town.hours[0]
        return "meet"

    def _own_schedule(self, me: Resident, routine: dict[int, str]) -> dict[int, str] | None:
        if not self._town.planning:
            return None
        world, context = self._world, self._context
        recall = world.render("recall_plans")
        if not (outline := world.decide(me.key, "plan", Outline, context, recall=recall, routine=me.routine)):
            return None
        plan = one_line(outline.plan)
        hours = form(**{f"{hour}:00": one_of(self._town.spots) for hour in routine})
        refined = world.decide(me.key, "refine", hours, context, plan=plan, routine=me.routine, hours=list(routine))
        world.tell("planned", me.name, plan)
        world.remember(me.key, world.render("memory_plan", plan=plan), _PLANNED, "plan")
        return dict(zip(routine, refined.model_dump().values(), strict=True)) if refined else None

    def _meet(self, now: Day) -> str:
        assert now.hour
        spots = {name: schedule[now.hour] for name, schedule in now.schedules.items()}
        self._world.tell("moved", spots=spots)
        for place in self._town.places:
            present = [name for name, spot in spots.items() if place_of(spot) == place]
            self._world.dice(now.step, place).shuffle(present)
            for name in present if len(present) > 1 else []:
                others = [(other, thing_of(spots[other])) for other in present if other != name][:MOST_SEEN]
                sight = self._world.render("memory_sight", place=place, others=others)
                self._world.remember(self._people[name].key, sight, _SEEN)
            while self._town.dialogue and present:
                if partner := self._react(now, self._people[present.pop()], present, place):
                    present.remove(partner)
        return self._after_meeting(now, self._town.hours)

    def _react(self, now: Day, me: Resident, present: list[str], place: str) -> str | None:
        """Returns whom they talked to."""

        def has_time(name: str) -> bool:
            return len(now.talked[name]) < self._town.talks_a_day

        free = [name for name in present if has_time(name) and name not in now.talked[me.name]][:MOST_SEEN]
        if not free or not has_time(me.name):
            return None
        reaction = form(talk_to=one_of([*free, NOBODY]), say=Annotated[str, at_most(200)])
        others = {name: me.knows.get(name, "") for name in free}
        recall = self._world.render("recall_news", names=free)
        choice = self._world.decide(me.key, "react", reaction, self._context, recall=recall, place=place, others=others)
        if not choice or choice.talk_to == NOBODY or not choice.say.strip():
            return None
        self._talk(now, (me, self._people[choice.talk_to]), one_line(choice.say), place)
        return str(choice.talk_to)

    def _talk(self, now: Day, pair: tuple[Resident, Resident], opening: str, place: str) -> None:
        world = self._world
        lines, circular = chat(opening, partial(self._answer, pair, place), self._town.lines)
        for number, line in enumerate(lines):
            speaker, listener = pair[number % 2], pair[1 - number % 2]
            source = f"event {world.tell('said', speaker.name, line, to=listener.name, place=place)}"
            world.remember(
                speaker.key, world.render("memory_said", name=listener.name, line=line), _SAID, source=source
            )
            heard = world.render("memory_heard", name=speaker.name, line=line)
            world.remember(listener.key, heard, _HEARD, source=source)
        world.tell("talked", pair[0].name, to=pair[1].name, circular=circular)
        for me, other in (pair, pair[::-1]):
            now.talked[me.name].append(other.name)
        # The one who was approached is the one with something new to weigh.
        self._replan(now, pair[1], transcript(pair, lines))

    def _answer(self, pair: tuple[Resident, Resident], place: str, lines: list[str]) -> str | None:
        me, other = pair[len(lines) % 2], pair[1 - len(lines) % 2]
        line = self._world.decide(
            me.key,
            "speak",
            Line,
            self._context,
            recall=self._world.render("recall_news", names=[other.name]),
            place=place,
            other=other.name,
            relation=me.knows.get(other.name, ""),
            lines=transcript(pair, lines),
        )
        return one_line(line.say) if line else None

    def _replan(self, now: Day, me: Resident, lines: list[str]) -> None:
        schedule = now.schedules[me.name]
        rest = {hour: place_of(spot) for hour, spot in schedule.items() if hour > (now.hour or 0)}
        if not rest or not self._town.planning:
            return
        moves = {f"{hour}:00 {place}": (hour, place) for hour in rest for place in (HOME, *self._town.places)}
        choice = self._world.decide(
            me.key, "replan", form(change=one_of([KEEP, *moves])), self._context, rest=rest, lines=lines
        )
        if choice and choice.change != KEEP:
            hour, place = moves[choice.change]
            if place != rest[hour]:
                schedule[hour] = self._town.first_spot(place)
                self._world.tell("replanned", me.name, choice.change)

    def _interview(self, now: Day) -> None:
        world, names = self._world, list(self._people)
        for number, me in enumerate(self._people.values()):
            for key, news in self._town.news.items():
                # No names are offered, as a model would pick one of them.
                reply = form(heard=bool, name=Annotated[str, at_most(40)])
                said = world.decide(
                    me.key, "recount", reply, self._context, recall=news.question, question=news.question
                )
                claim = one_line(said.name) if said and said.heard else ""
                world.tell("recounted", me.name, claim, news=key, names=meant(claim, me.name, names))
            for question in self._town.questions if number < self._town.interviewed else []:
                if told := world.decide(
                    me.key, "interview", Account, self._context, recall=question, question=question
                ):
                    world.tell("answered", me.name, one_line(told.answer), question=question, about=me.about)
