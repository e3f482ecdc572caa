"""Runs a world's rules as a graph, one checkpoint a step."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from devteam.core.events import StepStarted
from devteam.core.result import Result
from devteam.memory.store import copy_store
from devteam.report.page import SIMULATED, Page, Part, percent, publish
from devteam.workflow.langgraph_ import END, Graph
from devteam.workflow.run_context import RunContext
from devteam.workflow.runner import Workflow
from devteam.worlds.context import Figures, WorldContext, WorldState
from devteam.worlds.load import outdated_prompts, world_from
from devteam.worlds.market.rules import MarketRules
from devteam.worlds.rehearsal.rules import RehearsalRules
from devteam.worlds.release1.market import FirstMarketRules
from devteam.worlds.release1.rehearsal import FirstRehearsalRules
from devteam.worlds.release1.town import FirstTownRules
from devteam.worlds.scenario.rules import ScenarioRules
from devteam.worlds.town.rules import TownRules


class Rules(Protocol):
    def begin(self) -> WorldState:
        """The first state. Its type is that of all the later ones."""

    def steps(self) -> Mapping[str, Callable[[Any], str | None]]:
        """Each changes the state and names the next, or None at the end."""

    def findings(self) -> tuple[Figures, list[Part]]:
        """The figures and the report, from the events alone."""


_RULES: dict[int, dict[str, Callable[[WorldContext, Any], Rules]]] = {
    1: {"town": FirstTownRules, "market": FirstMarketRules, "rehearsal": FirstRehearsalRules},
    2: {"town": TownRules, "market": MarketRules, "rehearsal": RehearsalRules, "scenario": ScenarioRules},
}


class Simulation(Workflow[WorldState]):
    """The workflow of `simulate`."""

    def __init__(self, run: RunContext) -> None:
        self._run, self._world = run, world_from(run.record.job, "The run's world")
        self._context = WorldContext(run, self._world)
        self._rules = _RULES[self._world.rules][self._world.kind](self._context, self._world)

    def prepare(self, resumed: WorldState | None) -> None:
        folder = self._run.folder
        if resumed and (before := folder.path / f"memory-before-{resumed.step + 1}.sqlite").exists():
            copy_store(before, folder.memory)
        if outdated := outdated_prompts(self._world):
            self._run.log.announce(
                f"This world runs by the first release's rules, as only they use its prompts {', '.join(outdated)}. "
                "Keys that were added since have no effect. Remove those prompts to get today's rules."
            )
        self._run.connect(self._run.team.roles)

    def begin(self) -> WorldState:
        return self._rules.begin()

    def graph(self) -> Graph[WorldState]:
        graph = Graph(self._rules.begin().model_validate)
        for name in self._rules.steps():
            graph.add(name, self._step, lambda now: now.next)
        graph.start_at(lambda now: now.next)
        return graph

    def result(self, state: WorldState) -> Result:
        self._context.stop_if_mostly_fallbacks(1)
        figures, parts = self._rules.findings()
        fallbacks, decisions = len(self._context.told("fallback")), self._context.decisions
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

    def _step(self, now: WorldState) -> None:
        self._snapshot_memory(now.step)
        self._context.enter(now)
        clock = f"day {now.day}" + ("" if now.hour is None else f", {now.hour}:00")
        self._run.log.emit(StepStarted(node=now.next, phase=f"{clock}: {now.next}"))
        now.next = self._rules.steps()[now.next](now) or END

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
