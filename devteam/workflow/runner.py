"""Runs a workflow's graph from its checkpoints to a result, whatever stops it on the way."""

import signal
import sqlite3
import threading
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from devteam.core.budget import with_spending
from devteam.core.errors import (
    DISK_FAULTS,
    INTERRUPTED,
    AwaitingUser,
    CallbackFailed,
    DevteamError,
    Untested,
    UsageError,
    callers_code,
    disk_failure,
)
from devteam.core.events import Called, Charged, Finished, Listener
from devteam.core.result import NotRun, Question, Result
from devteam.model.tracing import untraced
from devteam.storage.event_log import EventLog
from devteam.storage.folder import RunFolder
from devteam.workflow.record import RunRecord
from devteam.workflow.run_context import RunContext

Person = Callable[[Question], str]
State = TypeVar("State", bound=BaseModel)
CompiledGraph = CompiledStateGraph[Any, Any, Any, Any]
# Loops carry their own bounds, and every branch of a `parallel` must get a thread.
_CONFIG: RunnableConfig = {"configurable": {"thread_id": "workflow"}, "recursion_limit": 10**6, "max_concurrency": 64}


@dataclass(frozen=True)
class Continuation(Generic[State]):
    """A state that has no checkpoint, to go on from at `node`. `last_node` is the one that ends the graph."""

    state: State
    node: str
    last_node: str


class Workflow(ABC, Generic[State]):
    """A command's part in a run. The runner calls the methods in this order."""

    state_type: type[State]
    context: object = None  # What the graph's nodes get as `runtime.context`.

    @abstractmethod
    def graph(self) -> StateGraph[Any, Any, Any, Any]: ...

    def from_earlier_release(self) -> Continuation[State] | None:
        """Where a run that an earlier release stopped goes on."""
        return None

    @abstractmethod
    def prepare(self, resumed: State | None) -> None:
        """Opens what the steps will need. A resumed run gives its last state."""

    @abstractmethod
    def begin(self) -> State:
        """The first state of a new run."""

    @abstractmethod
    def result(self, state: State) -> Result: ...

    def stopped(self, state: State, result: Result) -> Result:
        """May add to a stopped run's result what had been done by then."""
        return result


def invoke(graph: CompiledGraph, entry: Any, context: object) -> dict[str, Any]:
    """Runs a graph until it ends or asks a question. With None as `entry`, it goes on from its last checkpoint."""
    with untraced():
        return graph.invoke(entry, _CONFIG, context=context, durability="sync" if graph.checkpointer else None)


def ask_person(question: Question) -> str:
    """From inside a step. The question survives a restart, and the step runs again once it is answered."""
    return str(interrupt(question.model_dump())["answer"])


@dataclass(frozen=True)
class Runner:
    make_workflow: Callable[[RunContext], Workflow[Any]]
    listener: Listener | None = None
    person: Person | None = None

    def start(self, folder: RunFolder, record: RunRecord, *, replace: bool) -> Result:
        """`replace` lets an earlier run in this folder make way."""
        with folder.locked():
            if folder.has("run") and not replace:
                raise UsageError(f"{folder.directory} holds another run. Give --out a new folder.")
            archive = folder.make_way()
            log = EventLog(folder.events, _in_callers_context(self.listener), record.secrets)
            try:
                folder.write("run", record, log.secrets)
                return self._run(folder, record, log)
            except (UsageError, OSError):
                if not log.of(Called):
                    folder.discard(archive)
                raise

    def resume(self, folder: RunFolder, record: RunRecord) -> Result:
        with folder.locked():
            log = EventLog(folder.events, _in_callers_context(self.listener), record.secrets)
            for ending in log.of(Finished):
                is_accepted = ending.result.proposed_tests and record.job.get("accept_tests")
                if ending.result.verdict != "stopped" and not is_accepted:
                    log.notice("This run had ended already; its result stands.")
                    return ending.result.model_copy(update={"dir": folder.directory})
            if folder.must_start_again():
                return self._start_again(folder, record)
            earlier = folder.read("run", RunRecord)
            try:
                folder.write("run", record, log.secrets)
                return self._run(folder, record, log)
            except UsageError:
                folder.write("run", earlier, log.secrets)  # A bad flag must not stay with the run.
                raise

    def _start_again(self, folder: RunFolder, record: RunRecord) -> Result:
        archive, record = folder.make_way(), record.model_copy(update={"id": uuid.uuid4().hex[:12]})
        log = EventLog(folder.events, _in_callers_context(self.listener), record.secrets)
        folder.write("run", record, log.secrets)
        log.announce(f"An earlier release stopped this run, so it starts again. Its old log is in {archive}.")
        try:
            return self._run(folder, record, log)
        except UsageError:
            if not log.of(Called):
                folder.discard(archive)
            raise

    def _run(self, folder: RunFolder, record: RunRecord, log: EventLog) -> Result:
        with ExitStack() as resources:
            run = RunContext(folder, record, log, resources)
            stop = partial(_stop, run, None, None)
            try:
                workflow = self.make_workflow(run)
                database = resources.enter_context(
                    closing(sqlite3.connect(folder.checkpoints, check_same_thread=False))
                )
                graph = workflow.graph().compile(checkpointer=SqliteSaver(database))
                stop = partial(_stop, run, workflow, graph)
                with _cancelled_by_signals(run.cancelled):
                    state = self._run_graph(workflow, graph, log)
                return log.emit(Finished(result=_completed(run, workflow.result(state)))).result
            except AwaitingUser as pause:
                return log.emit(Finished(result=_completed(run, pause.result))).result
            except KeyboardInterrupt:
                stop("Interrupted.", INTERRUPTED)
                raise
            except CallbackFailed as failure:
                if not any(ending.result.verdict != "stopped" for ending in log.of(Finished)):
                    stop(f"The caller's own function raised {failure.error!r}.", DevteamError.exit_code)
                raise
            except UsageError:
                raise
            except (DevteamError, *DISK_FAULTS) as error:
                fault = error if isinstance(error, DevteamError) else disk_failure(error)
                return stop(str(fault), fault.exit_code, fault.not_run if isinstance(fault, Untested) else ())

    def _run_graph(self, workflow: Workflow[State], graph: CompiledGraph, log: EventLog) -> State:
        if not _last_state(workflow, graph) and (earlier := workflow.from_earlier_release()):
            jump: Any = Command(update=earlier.state.model_dump(mode="json"), goto=earlier.node)
            with untraced():
                graph.update_state(_CONFIG, jump, as_node=earlier.last_node)
        resumed = _last_state(workflow, graph)
        workflow.prepare(resumed)
        entry: Any = None if resumed else workflow.begin().model_dump(mode="json")
        snapshot = graph.get_state(_CONFIG)
        while True:
            if snapshot.interrupts:
                entry = Command(resume={"answer": self._answer(log, Question(**snapshot.interrupts[0].value))})
            invoke(graph, entry, workflow.context)
            snapshot = graph.get_state(_CONFIG)
            if not snapshot.interrupts:
                return workflow.state_type(**snapshot.values)

    def _answer(self, log: EventLog, question: Question) -> str:
        if not self.person:
            raise UsageError("This run is waiting for an answer. Resume it in a terminal.")
        began = time.monotonic()
        try:
            with callers_code():
                return log.secrets.redact(self.person(question)).strip()
        finally:
            log.leave_out(time.monotonic() - began)


def _last_state(workflow: Workflow[State], graph: CompiledGraph) -> State | None:
    values = graph.get_state(_CONFIG).values
    return (
        workflow.state_type(**values) if "step" in values else None
    )  # A field with a reducer is there from the start.


@contextmanager
def _cancelled_by_signals(cancelled: threading.Event) -> Iterator[None]:
    """LangGraph waits for its threads before it lets an interrupt through, so they must hear of it first."""

    def handle(usual: Any, *arguments: Any) -> None:
        try:
            usual(*arguments)
        except BaseException:
            cancelled.set()
            raise

    is_main_thread = threading.current_thread() is threading.main_thread()
    with ExitStack() as handlers:
        for number in (signal.SIGINT, signal.SIGTERM):
            if is_main_thread and callable(usual := signal.getsignal(number)):
                signal.signal(number, partial(handle, usual))
                handlers.callback(signal.signal, number, usual)
        yield


def _in_callers_context(listener: Listener | None) -> Listener | None:
    """Tracing is off inside a step, but a listener is part of the caller's program."""
    context = copy_context()
    return (lambda event: context.copy().run(listener, event)) if listener else None


def _completed(run: RunContext, result: Result) -> Result:
    result = with_spending(result, run.log.of(Charged), run.log.seconds)
    result.dir, result.sandbox, result.command = run.folder.directory, run.sandbox_name, run.record.command
    result.reason = run.log.secrets.redact(result.reason)
    return result


def _stop(
    run: RunContext,
    workflow: Workflow[Any] | None,
    graph: CompiledGraph | None,
    reason: str,
    exit_code: int,
    not_run: Sequence[NotRun] = (),
) -> Result:
    result = Result(verdict="stopped", reason=reason, exit_code=exit_code, not_run=list(not_run))
    with suppress(*DISK_FAULTS):  # The disk may be what stopped the run.
        if workflow and graph and (state := _last_state(workflow, graph)):
            result = workflow.stopped(state, result)
    result = _completed(run, result)
    with suppress(*DISK_FAULTS):
        run.log.emit(Finished(result=result))
    return result
