"""A scenario's days: everyone says what they attempt, and the game master says what comes of it."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field

from devteam.report.page import Part
from devteam.team.schema import key_of
from devteam.worlds.context import (
    Figures,
    Importance,
    WorldContext,
    WorldState,
    form,
    map_of,
    one_line,
    one_of,
    text_of,
    values_in,
)
from devteam.worlds.scenario.counters import Counts
from devteam.worlds.scenario.findings import findings
from devteam.worlds.scenario.schema import Player, Scenario
from devteam.worlds.schema import GAME_MASTER


class Day(WorldState):
    counts: Counts


class ScenarioRules:
    def __init__(self, world: WorldContext, scenario: Scenario) -> None:
        self._world, self._scenario = world, scenario

    def begin(self) -> Day:
        return Day(next="ask first", counts=Counts.at_start(self._scenario))

    def steps(self) -> dict[str, Callable[[Day], str | None]]:
        return {"ask first": self._ask_first, "act": self._act, "ask again": self._ask_again}

    def findings(self) -> tuple[Figures, list[Part]]:
        return findings(self._scenario, self._world.told)

    def _context(self, now: Day, *, is_first: bool = False) -> str:
        announced = [one for one in self._scenario.announcements if one.day <= now.day and not is_first]
        return self._world.render("scene", scenario=self._scenario, announced=announced)

    def _ask_first(self, now: Day) -> str:
        self._ask(now, "before")
        now.hour = self._scenario.hours[0]
        return "act"

    def _ask_again(self, now: Day) -> None:
        self._ask(now, "after")

    def _ask(self, now: Day, when: str) -> None:
        world, context = self._world, self._context(now, is_first=when == "before")
        for me in self._scenario.people:
            for name, question in self._scenario.questions.items():
                reply = form(why=text_of(200), answer=one_of(question.choices))
                memories = world.recollect(me.key, question.ask)
                counts = now.counts.seen_by(me.name)
                said = world.decide(me.key, "poll", reply, context, memories=memories, question=question, counts=counts)
                if said:
                    world.tell("polled", me.name, one_line(said.why), question=name, answer=said.answer, when=when)

    def _act(self, now: Day) -> str:
        world, scenario = self._world, self._scenario
        assert now.hour
        for announcement in scenario.announcements:
            if (announcement.day, scenario.hours[0]) == (now.day, now.hour):
                world.tell("announced", "", announcement.text)
        # Everyone chooses before anything is resolved, and the order of resolving is drawn by lot.
        intents = [(me, intent) for me in scenario.people if (intent := self._intend(now, me))]
        world.dice(now.step).shuffle(intents)
        outcomes: dict[str, str] = {}
        for me, intent in intents:
            others = [(other, theirs) for other, theirs in intents if theirs.place == intent.place and other != me]
            around = [(other.name, one_line(theirs.action), outcomes.get(other.name)) for other, theirs in others]
            outcomes[me.name] = self._resolve(now, me, intent, around)
        if now.advance_within(scenario.hours):
            return "act"
        now.counts.end_day(scenario)
        world.tell("counted", **now.counts.model_dump())
        if now.day == scenario.days:
            return "ask again"
        now.day, now.hour = now.day + 1, scenario.hours[0]
        return "act"

    def _intend(self, now: Day, me: Player) -> Any:
        world = self._world
        world.take_stock(me.key)
        return world.decide(
            me.key,
            "attempt",
            form(place=one_of(list(self._scenario.places)), action=text_of(240), importance=Importance),
            self._context(now),
            memories=world.recollect(me.key, self._scenario.setting),
            counts=now.counts.seen_by(me.name),
        )

    def _resolve(self, now: Day, me: Player, intent: Any, around: list[tuple[str, str, str | None]]) -> str:
        """Returns the outcome, if there is a ruling. `around` has each onlooker, their attempt and its outcome."""
        world, scenario, action = self._world, self._scenario, one_line(intent.action)
        steps = {name: Annotated[int, Field(ge=-one.step, le=one.step)] for name, one in scenario.counters.items()}
        ruling = world.decide(
            GAME_MASTER,
            "resolve",
            form(outcome=text_of(240), works=bool, changes=map_of(steps)),
            self._context(now) + "\n" + world.render("rulebook", rulebook=scenario.rulebook),
            is_exact=True,
            person=me,
            place=intent.place,
            action=action,
            around=around,
            counts=now.counts.seen_by(me.name),
            counters=scenario.counters,
        )
        if not ruling:
            return ""
        changes, outcome, worked = values_in(ruling.changes), one_line(ruling.outcome), ruling.works
        if lacking := now.counts.lacking(scenario, me.name, changes):
            changes, outcome, worked = {}, world.render("lacking", counters=lacking), False
        changes = now.counts.apply(scenario, me.name, changes)
        key = world.tell(
            "resolved", me.name, outcome, place=intent.place, action=action, worked=worked, changes=changes
        )
        memory = world.render("memory_attempt", place=intent.place, action=action, outcome=outcome)
        world.remember(me.key, memory, intent.importance, "note", f"event {key}")
        # The outcome's words could give away the rulebook or the person's own description.
        sight = world.render("memory_sight", name=me.name, place=intent.place, action=action, worked=worked)
        for name, _, _ in around:
            world.remember(key_of(name), sight, None, source=f"event {key}")
        return outcome
