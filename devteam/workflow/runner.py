"""Takes a workflow from its checkpoints to a result, whatever stops it on the way."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic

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
from devteam.storage.event_log import EventLog
from devteam.storage.folder import RunFolder
from devteam.workflow.langgraph_ import Graph, State, StoredGraph
from devteam.workflow.record import RunRecord
from devteam.workflow.run_context import RunContext

Person = Callable[[Question], str]


class Workflow(ABC, Generic[State]):
    """A command's part in a run. The runner calls these in order."""

    @abstractmethod
    def graph(self) -> Graph[State]: ...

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
            earlier = folder.read("run", RunRecord)
            try:
                folder.write("run", record, log.secrets)
                return self._run(folder, record, log)
            except UsageError:
                folder.write("run", earlier, log.secrets)  # A bad flag must not stay with the run.
                raise

    def _run(self, folder: RunFolder, record: RunRecord, log: EventLog) -> Result:
        with ExitStack() as resources:
            run = RunContext(folder, record, log, resources)
            stop = partial(_stop, run, None, None)
            try:
                workflow = self.make_workflow(run)
                graph = resources.enter_context(workflow.graph().stored_in(folder.checkpoints))
                stop = partial(_stop, run, workflow, graph)
                workflow.prepare(resumed := graph.last_state())
                state = graph.run(None if resumed else workflow.begin(), partial(self._answer, log))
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

    def _answer(self, log: EventLog, question: Question) -> str:
        if not self.person:
            raise UsageError("This run is waiting for an answer. Resume it in a terminal.")
        began = time.monotonic()
        try:
            with callers_code():
                return log.secrets.redact(self.person(question)).strip()
        finally:
            log.leave_out(time.monotonic() - began)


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
    graph: StoredGraph[Any] | None,
    reason: str,
    exit_code: int,
    not_run: Sequence[NotRun] = (),
) -> Result:
    result = Result(verdict="stopped", reason=reason, exit_code=exit_code, not_run=list(not_run))
    with suppress(*DISK_FAULTS):  # The disk may be what stopped the run.
        if workflow and graph and (state := graph.last_state()):
            result = workflow.stopped(state, result)
    result = _completed(run, result)
    with suppress(*DISK_FAULTS):
        run.log.emit(Finished(result=result))
    return result
