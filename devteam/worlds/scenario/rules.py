"""A scenario's days: everyone says what they attempt, and the game master says what comes of it."""

from collections.abc import Callable
from typing import Annotated, Any

from langgraph.graph import END
from pydantic import Field

from devteam.report.page import Part
from devteam.team.schema import key_of
from devteam.worlds.context import (
    Figures,
    Importance,
    WorldContext,
    WorldState,
    map_of,
    one_line,
    one_of,
    reply_schema,
    text_of,
    values_in,
)
from devteam.worlds.scenario.findings import findings
from devteam.worlds.scenario.schema import Counts, Player, Scenario
from devteam.worlds.schema import GAME_MASTER


class ScenarioState(WorldState):
    counts: Counts


class ScenarioRules:
    def __init__(self, world: WorldContext, scenario: Scenario) -> None:
        self._world, self._scenario = world, scenario
        self.successors = {"ask first": ["act"], "act": ["act", "ask again"], "ask again": [END]}

    def begin(self) -> ScenarioState:
        return ScenarioState(next="ask first", counts=Counts.at_start(self._scenario))

    def steps(self) -> dict[str, Callable[[ScenarioState], str]]:
        return {"ask first": self._ask_first, "act": self._act, "ask again": self._ask_again}

    def findings(self) -> tuple[Figures, list[Part]]:
        return findings(self._scenario, self._world.events)

    def _context(self, state: ScenarioState, *, is_before_start: bool = False) -> str:
        announced = [one for one in self._scenario.announcements if one.day <= state.day and not is_before_start]
        return self._world.render("scene", scenario=self._scenario, announced=announced)

    def _ask_first(self, state: ScenarioState) -> str:
        self._ask(state, "before")
        state.hour = self._scenario.hours[0]
        return "act"

    def _ask_again(self, state: ScenarioState) -> str:
        self._ask(state, "after")
        return END

    def _ask(self, state: ScenarioState, when: str) -> None:
        world, context = self._world, self._context(state, is_before_start=when == "before")
        for me in self._scenario.people:
            for name, question in self._scenario.questions.items():
                schema = reply_schema(why=text_of(200), answer=one_of(question.choices))
                memories = world.recollect(me.key, question.ask)
                counts = state.counts.seen_by(me.name)
                said = world.decide(
                    me.key, "poll", schema, context, memories=memories, question=question, counts=counts
                )
                if said:
                    world.record("polled", me.name, one_line(said.why), question=name, answer=said.answer, when=when)

    def _act(self, state: ScenarioState) -> str:
        world, scenario = self._world, self._scenario
        assert state.hour
        for announcement in scenario.announcements:
            if (announcement.day, scenario.hours[0]) == (state.day, state.hour):
                world.record("announced", "", announcement.text)
        # Everyone chooses before anything is resolved, and the order of resolving is drawn by lot.
        intents = [(me, intent) for me in scenario.people if (intent := self._intend(state, me))]
        world.random(state.step).shuffle(intents)
        outcomes: dict[str, str] = {}
        for me, intent in intents:
            others = [(other, theirs) for other, theirs in intents if theirs.place == intent.place and other != me]
            around = [(other.name, one_line(theirs.action), outcomes.get(other.name)) for other, theirs in others]
            outcomes[me.name] = self._resolve(state, me, intent, around)
        if state.advance_within(scenario.hours):
            return "act"
        state.counts.end_day(scenario)
        world.record("counted", **state.counts.model_dump())
        if state.day == scenario.days:
            return "ask again"
        state.day, state.hour = state.day + 1, scenario.hours[0]
        return "act"

    def _intend(self, state: ScenarioState, me: Player) -> Any:
        world = self._world
        world.rate_and_reflect(me.key)
        return world.decide(
            me.key,
            "attempt",
            reply_schema(place=one_of(list(self._scenario.places)), action=text_of(240), importance=Importance),
            self._context(state),
            memories=world.recollect(me.key, self._scenario.setting),
            counts=state.counts.seen_by(me.name),
        )

    def _resolve(self, state: ScenarioState, me: Player, intent: Any, around: list[tuple[str, str, str | None]]) -> str:
        """Applies a ruling, and returns its outcome. `around` has each onlooker's name, attempt and outcome."""
        world, scenario, action = self._world, self._scenario, one_line(intent.action)
        bounds = {name: Annotated[int, Field(ge=-one.step, le=one.step)] for name, one in scenario.counters.items()}
        ruling = world.decide(
            GAME_MASTER,
            "resolve",
            reply_schema(outcome=text_of(240), works=bool, changes=map_of(bounds)),
            self._context(state) + "\n" + world.render("rulebook", rulebook=scenario.rulebook),
            deterministic=True,
            person=me,
            place=intent.place,
            action=action,
            around=around,
            counts=state.counts.seen_by(me.name),
            counters=scenario.counters,
        )
        if not ruling:
            return ""
        changes, outcome, worked = values_in(ruling.changes), one_line(ruling.outcome), ruling.works
        if lacking := state.counts.lacking(scenario, me.name, changes):
            changes, outcome, worked = {}, world.render("lacking", counters=lacking), False
        changes = state.counts.apply(scenario, me.name, changes)
        event = world.record(
            "resolved", me.name, outcome, place=intent.place, action=action, worked=worked, changes=changes
        )
        memory = world.render("memory_attempt", place=intent.place, action=action, outcome=outcome)
        world.remember(me.key, memory, intent.importance, "note", event)
        # The outcome's words could give away the rulebook or the person's own description.
        sight = world.render("memory_sight", name=me.name, place=intent.place, action=action, worked=worked)
        for name, _, _ in around:
            world.remember(key_of(name), sight, None, event=event)
        return outcome
