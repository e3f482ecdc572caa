"""Runs a world's rules as a graph, one checkpoint a step."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from langgraph.graph import END, START, StateGraph

from devteam.chain.runtime import Checkpoint, Graph, Runtime
from devteam.memory.store import copy_store
from devteam.report.page import Page, Part, percent
from devteam.run.events import StepStarted
from devteam.run.folder import REPORT_FILE
from devteam.run.result import Result
from devteam.worlds.load import world_from
from devteam.worlds.market.trade import Trade
from devteam.worlds.rehearsal.trial import Trial
from devteam.worlds.stage import Moment, Stage
from devteam.worlds.town.life import Life

SIMULATED = (
    "Everyone in this report is simulated by a language model. "
    "Read its findings as hypotheses, to be tested with real people."
)


class Rules(Protocol):
    def begin(self) -> Moment:
        """The first state. Its type is that of all the later ones."""

    def steps(self) -> Mapping[str, Callable[[Any], str | None]]:
        """Each changes the state and names the next, or None at the end."""

    def findings(self) -> tuple[dict[str, float | None], list[Part]]:
        """The figures and the report, from the events alone."""


_RULES: dict[str, Callable[[Stage, Any], Rules]] = {"town": Life, "market": Trade, "rehearsal": Trial}


class Simulation:
    """The work of `simulate`."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._world = runtime, world_from(runtime.record.job, "The run's world")
        self._stage = Stage(runtime, self._world)
        self._rules = _RULES[self._world.kind](self._stage, self._world)

    def prepare(self, resumed: dict[str, Any] | None) -> None:
        folder = self._runtime.folder
        if resumed and (before := folder.path / f"memory-before-{resumed['step'] + 1}.sqlite").exists():
            copy_store(before, folder.memory)
        self._runtime.connect(self._runtime.team.roles)

    def begin(self) -> dict[str, Any]:
        return self._rules.begin().model_dump(mode="json")

    def graph(self) -> Graph:
        graph: Graph = StateGraph(Checkpoint)
        for name in self._rules.steps():
            graph.add_node(name, self._step)
        for name in (START, *self._rules.steps()):
            graph.add_conditional_edges(name, lambda checkpoint: checkpoint["state"]["next"])
        return graph

    def result(self, state: dict[str, Any]) -> Result:
        figures, parts = self._rules.findings()
        fallbacks, decisions = len(self._stage.told("fallback")), self._stage.decisions
        figures["fallback_rate"] = fallbacks / decisions if decisions else None
        counts = f"{fallbacks} of {decisions} decisions fell back to a default ({percent(figures['fallback_rate'])})."
        days = f"{self._world.days} day{'s' if self._world.days > 1 else ''}"
        method = Part("The run", f"{days}, with seed {self._runtime.settings.seed}. {counts}")
        report = Page(self._world.name, SIMULATED, [*parts, method]).write(self._runtime.folder.directory / REPORT_FILE)
        self._forget_snapshots()
        reason = f"{self._world.name}: {days} simulated. {counts}"
        return Result(
            verdict="completed", reason=reason, exit_code=0, figures=figures, fallbacks=fallbacks, report=report
        )

    def _step(self, state: Checkpoint) -> Checkpoint:
        now = self._rules.begin().model_validate(state["state"])
        now.step += 1
        self._snapshot_memory(now.step)
        self._stage.enter(now)
        clock = f"day {now.day}" + ("" if now.hour is None else f", {now.hour}:00")
        self._runtime.log.emit(StepStarted(node=now.next, phase=f"{clock}: {now.next}"))
        now.next = self._rules.steps()[now.next](now) or END
        return {"state": now.model_dump(mode="json")}

    def _snapshot_memory(self, step: int) -> None:
        """A step that is cut short runs again, and must then recall what it recalled the first time."""
        folder = self._runtime.folder
        if self._runtime.cast.memory.is_on:
            self._forget_snapshots()
            draft = folder.path / "memory-before-draft.sqlite"
            copy_store(folder.memory, draft)
            draft.replace(folder.path / f"memory-before-{step}.sqlite")

    def _forget_snapshots(self) -> None:
        for path in self._runtime.folder.path.glob("memory-before-*"):
            path.unlink()
