"""Drives a run's graph from its checkpoints to a result, whatever stops it on the way."""

import hashlib
import os
import sqlite3
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Protocol, TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import StateGraph
from langgraph.types import Command
from pydantic import BaseModel, Field

from devteam.agent.agent import Cast
from devteam.checks.bench import Bench
from devteam.memory.stream import Memory, store_path
from devteam.model.models import Models
from devteam.run.budget import with_spending
from devteam.run.errors import INTERRUPTED, DevteamError, Unavailable, UsageError
from devteam.run.events import Called, EventLog, Finished, Listener
from devteam.run.folder import RunFolder
from devteam.run.result import Question, Result, Task
from devteam.run.secrets import Secrets
from devteam.run.settings import Settings
from devteam.sandbox.choose import open_sandbox
from devteam.team.schema import Team

CommandName = Literal["build", "change", "review", "write", "simulate"]
Person = Callable[[Question], str]
# The graph's loops carry their own bounds.
_CONFIG: RunnableConfig = {"configurable": {"thread_id": "run"}, "recursion_limit": 1_000_000}


class RunRecord(BaseModel):
    """All that is needed to go on with a run. `job` is the command's own part."""

    id: str = Field(default_factory=lambda: uuid.uuid4().hex[:12])
    command: CommandName
    options: dict[str, Any]
    settings: Settings
    team: Team
    project: str
    job: dict[str, Any]

    @property
    def secrets(self) -> Secrets:
        return secrets_of(self.team)


def secrets_of(team: Team) -> Secrets:
    return Secrets(role.api_key_env for role in team.roles.values() if role.api_key_env)


class Checkpoint(TypedDict):
    """One plain-JSON value, so that a typed model can stand for the state and no key is dropped in silence."""

    state: dict[str, Any]


Graph = StateGraph[Checkpoint, None, Checkpoint, Checkpoint]


class Runtime:
    """A run's services. They open when first used, and close with `resources`."""

    def __init__(self, folder: RunFolder, record: RunRecord, log: EventLog, resources: ExitStack) -> None:
        self.folder, self.record, self.log, self.resources = folder, record, log, resources
        self.settings, self.team = record.settings, record.team
        self.tasks: list[Task] = []  # As the latest step has them, for a run that stops.

    @cached_property
    def cast(self) -> Cast:
        store = self.folder.memory if self.record.command == "simulate" else store_path(self.settings)
        path = store if self.settings.memory else None
        memory = self.resources.enter_context(closing(Memory(path, self.record.project, self.team.memory, self.log)))
        return Cast(self.team, Models(self.settings, self.log, self.resources), memory, self.log, {})

    @cached_property
    def bench(self) -> Bench:
        settings = self.settings.model_copy(update={"image": self.settings.image or self.team.app.image})
        # With the folder, so that a copy of a run does not take the original's container for a leftover.
        owner = self.record.id + hashlib.sha256(os.fsencode(self.folder.path)).hexdigest()[:8]
        return Bench(self.resources.enter_context(closing(open_sandbox(settings, owner, self.log))), settings, self.log)

    @property
    def sandbox_name(self) -> str | None:
        return self.bench.sandbox.name if "bench" in vars(self) else None

    def connect(self, roles: Iterable[str]) -> None:
        """Finds a mistake in any role's model before the first one is paid."""
        for name in roles:
            self.cast.models.endpoint(self.team.roles[name])


class Work(Protocol):
    """A command's part in a run."""

    def begin(self) -> dict[str, Any]:
        """The first state."""

    def prepare(self, resumed: dict[str, Any] | None) -> None:
        """Opens what the steps will need. On a resumed run it is given the last state."""

    def graph(self) -> Graph: ...

    def result(self, state: dict[str, Any]) -> Result: ...


@dataclass(frozen=True)
class Driver:
    make_work: Callable[[Runtime], Work]
    listener: Listener | None = None
    person: Person | None = None

    def start(self, folder: RunFolder, record: RunRecord, *, replace: bool) -> Result:
        """`replace` lets an earlier run in this folder make way."""
        with folder.locked():
            if folder.has("run") and not replace:
                raise UsageError(f"{folder.directory} holds another run. Give --out a new folder.")
            archive = folder.make_way()
            log = EventLog(folder.events, self.listener, record.secrets)
            try:
                return self._drive(folder, record, log)
            except UsageError:
                if not log.of(Called):
                    folder.discard(archive)
                raise

    def resume(self, folder: RunFolder, record: RunRecord) -> Result:
        with folder.locked():
            log = EventLog(folder.events, self.listener, record.secrets)
            for ending in log.of(Finished):
                if ending.result.verdict != "stopped":
                    log.notice("This run had ended already; its result stands.")
                    return ending.result.model_copy(update={"dir": folder.directory})
            earlier = folder.read("run", RunRecord)
            try:
                return self._drive(folder, record, log)
            except UsageError:
                folder.write("run", earlier, log.secrets)  # A bad flag must not stay with the run.
                raise

    def _drive(self, folder: RunFolder, record: RunRecord, log: EventLog) -> Result:
        with ExitStack() as resources:
            runtime = Runtime(folder, record, log, resources)
            try:
                folder.write("run", record, log.secrets)
                return _finish(runtime, self._run(runtime))
            except KeyboardInterrupt:
                _stop(runtime, "Interrupted.", INTERRUPTED)
                raise
            except UsageError:
                raise
            except DevteamError as error:
                return _stop(runtime, str(error), error.exit_code)
            except (OSError, sqlite3.Error) as error:
                reason = f"The run's files cannot be read or written: {error}. Check the disk's space and permissions."
                return _stop(runtime, reason, Unavailable.exit_code)

    def _run(self, runtime: Runtime) -> Result:
        database = sqlite3.connect(runtime.folder.checkpoints, check_same_thread=False)
        saver = SqliteSaver(runtime.resources.enter_context(closing(database)))
        work = self.make_work(runtime)
        graph = work.graph().compile(checkpointer=saver)
        snapshot = graph.get_state(_CONFIG)
        resumed = snapshot.values.get("state")
        work.prepare(resumed)
        # Input to a run that has begun would start it again.
        entry: Any = None if resumed else {"state": work.begin()}
        while True:
            if snapshot.interrupts:
                entry = Command(resume={"answer": self._ask(runtime, Question(**snapshot.interrupts[0].value))})
            graph.invoke(entry, _CONFIG, durability="sync")
            snapshot = graph.get_state(_CONFIG)
            if not snapshot.interrupts:
                return work.result(snapshot.values["state"])

    def _ask(self, runtime: Runtime, question: Question) -> str:
        if not self.person:
            raise UsageError("This run is waiting for an answer. Resume it in a terminal.")
        began = time.monotonic()
        try:
            return runtime.log.secrets.redact(self.person(question)).strip()
        finally:
            runtime.log.leave_out(time.monotonic() - began)


def _completed(runtime: Runtime, result: Result) -> Result:
    result = with_spending(result, runtime.log)
    result.dir, result.sandbox = runtime.folder.directory, runtime.sandbox_name
    result.command = runtime.record.command
    result.tasks = result.tasks or runtime.tasks
    if result.tasks:
        done = [task.title for task in result.tasks if task.done]
        result.reason += f" {len(done)} of {len(result.tasks)} tasks are done"
        result.reason += f": {'; '.join(done)}." if done and result.verdict == "stopped" else "."
    result.reason = runtime.log.secrets.redact(result.reason)
    return result


def _finish(runtime: Runtime, result: Result) -> Result:
    return runtime.log.emit(Finished(result=_completed(runtime, result))).result


def _stop(runtime: Runtime, reason: str, exit_code: int) -> Result:
    result = _completed(runtime, Result(verdict="stopped", reason=reason, exit_code=exit_code))
    with suppress(OSError):  # The disk may be what stopped the run.
        runtime.log.emit(Finished(result=result))
    return result
