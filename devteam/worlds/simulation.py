"""Runs a world's rules as a graph, one checkpoint a step."""

from typing import Any

from langgraph.graph import START, StateGraph

from devteam.core.events import StepStarted
from devteam.core.result import Result
from devteam.memory.store import copy_store
from devteam.report.page import SIMULATED, Page, Part, percent, publish
from devteam.workflow.run_context import RunContext
from devteam.workflow.runner import Workflow
from devteam.worlds.load import world_from
from devteam.worlds.market.rules import MarketRules
from devteam.worlds.rehearsal.rules import RehearsalRules
from devteam.worlds.rules import Rules, WorldState
from devteam.worlds.scenario.rules import ScenarioRules
from devteam.worlds.town.rules import TownRules

_RULES: dict[str, type[Rules[Any, Any]]] = {
    "town": TownRules,
    "market": MarketRules,
    "rehearsal": RehearsalRules,
    "scenario": ScenarioRules,
}


class Simulation(Workflow[WorldState]):
    """The workflow of `simulate`."""

    def __init__(self, run: RunContext) -> None:
        self._run, self._world = run, world_from(run.record.job, "The run's world")
        self._rules = _RULES[self._world.kind](run, self._world)
        self._first_state: WorldState = self._rules.first_state()
        self.state_type = type(self._first_state)

    def prepare(self, resumed: WorldState | None) -> None:
        folder = self._run.folder
        if resumed and (before := folder.path / f"memory-before-{resumed.step + 1}.sqlite").exists():
            copy_store(before, folder.memory)
        if ignored := self._world.ignored:
            self._run.log.announce(
                f"These keys of the world no longer have an effect: {', '.join(ignored)}. "
                "Remove them, and see roles/worlds/prompts for the prompts that can be replaced."
            )
        self._run.connect(self._run.team.roles)

    def begin(self) -> WorldState:
        return self._first_state

    def graph(self) -> StateGraph[Any, Any, Any, Any]:
        graph = StateGraph(self.state_type)
        for name, successors in self._rules.successors.items():
            graph.add_node(name, self._step, input_schema=self.state_type)
            graph.add_conditional_edges(name, lambda state: state.next, list(successors))
        return graph.add_edge(START, self._first_state.next)

    def result(self, state: WorldState) -> Result:
        self._rules.stop_if_mostly_fallbacks(1)
        figures, parts = self._rules.findings()
        fallbacks, decisions = len(self._rules.events("fallback")), self._rules.count_decisions()
        figures["fallback_rate"] = fallbacks / decisions if decisions else None
        counts = f"{fallbacks} of {decisions} decisions fell back to a default ({percent(figures['fallback_rate'])})."
        days = f"{self._world.days} day{'s' if self._world.days > 1 else ''}"
        method = Part("The run", f"{days}, with seed {self._run.settings.seed}. {counts}")
        page = Page(self._world.name, SIMULATED, [*parts, method])
        report = publish(page, self._run.folder, "report", self._run.log.secrets)
        self._forget_snapshots()
        reason = f"{self._world.name}: {days} simulated. {counts}"
        return Result(
            verdict="completed", reason=reason, exit_code=0, figures=figures, fallbacks=fallbacks, report=report
        )

    def _step(self, state: WorldState) -> dict[str, Any]:
        state.step += 1
        self._snapshot_memory(state.step)
        clock = f"day {state.day}" + ("" if state.hour is None else f", {state.hour}:00")
        self._run.log.emit(StepStarted(node=state.next, phase=f"{clock}: {state.next.replace('_', ' ')}"))
        self._rules.run_step(state)
        return state.model_dump(mode="json")

    def _snapshot_memory(self, step: int) -> None:
        """A step that is cut short runs again, and must then recall what it recalled the first time."""
        folder = self._run.folder
        if self._run.agents.memory.is_on:
            self._forget_snapshots()
            draft = folder.path / "memory-before-draft.sqlite"
            copy_store(folder.memory, draft)
            draft.replace(folder.path / f"memory-before-{step}.sqlite")

    def _forget_snapshots(self) -> None:
        for path in self._run.folder.path.glob("memory-before-*"):
            path.unlink()
