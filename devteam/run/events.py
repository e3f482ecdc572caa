"""Typed events, and the log that keeps them. The core never prints: everything shown is read from these."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from devteam.run.errors import CallbackFailed, callers_code
from devteam.run.result import Check, Dispute, Result
from devteam.run.secrets import Secrets


class Event(BaseModel):
    kind: str
    time: float = 0.0
    seconds: float = Field(0.0, description="Working time since the run began, without pauses.")
    branch: str = Field("", exclude_if=lambda value: not value, description="Inside a `parallel`, which of its steps.")


class Notice(Event):
    kind: Literal["notice"] = "notice"
    text: str
    warning: bool = False
    about_machine: bool = Field(False, description="A download, say: worth showing even when the run itself is not.")


class Progress(Event):
    """Passing news, such as a token count. It is not logged."""

    kind: Literal["progress"] = "progress"
    text: str


class StepStarted(Event):
    kind: Literal["step"] = "step"
    node: str
    phase: str
    role: str | None = None
    seconds_left: float | None = Field(None, description="An estimate, for a weak model's build.")


class ToolCall(BaseModel):
    """`arguments` is JSON as the model wrote it, which may be broken."""

    id: str
    name: str
    arguments: str


class Message(BaseModel):
    """`kept` is what a provider wants back with its own message, such as signed reasoning."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    # Left out of the text form, by which earlier releases named the entries of the reply cache.
    tool_calls: list[ToolCall] = Field([], repr=False, exclude_if=lambda value: not value)
    tool_call_id: str = Field("", repr=False, exclude_if=lambda value: not value)
    kept: dict[str, Any] = Field({}, repr=False, exclude_if=lambda value: not value)


class Charged(Event):
    """What counts against a budget."""

    role: str
    phase: str
    model: str
    prompt_tokens: int
    completion_tokens: int
    cost: float | None


class Wasted(Charged):
    """A call that the server worked on, but that gave no reply to use."""

    kind: Literal["wasted"] = "wasted"
    cause: str


class Called(Charged):
    """A finished model call. A resumed run finds it by `key` and does not pay for it again."""

    kind: Literal["call"] = "call"
    key: str
    messages: list[Message]
    reply: str
    other_replies: list[str] = Field([], exclude_if=lambda value: not value, description="Drawn with `reply`.")
    tool_calls: list[ToolCall] = []
    kept: dict[str, Any] = {}
    refusal: str = ""
    cut_off: bool
    larger_cap: int | None = Field(None, description="The cap to try next, if this one's cut the reply off.")
    cached_tokens: int
    estimated: bool
    duration: float
    from_cache: bool = Field(False, description="Its tokens, cost and duration are those of the call that it repeats.")

    @property
    def message(self) -> Message:
        return Message(role="assistant", content=self.reply, tool_calls=self.tool_calls, kept=self.kept)


class ToolUsed(Event):
    """A finished tool call. `changes` names the stored file that each path has now, or None if it was deleted."""

    kind: Literal["tool"] = "tool"
    key: str
    role: str
    phase: str
    tool: str
    subject: str
    result: str
    failed: bool = False
    changes: dict[str, str | None] = {}


class Committed(Event):
    kind: Literal["commit"] = "commit"
    commit: str
    role: str
    paths: list[str]


class Checked(Event):
    kind: Literal["checks"] = "checks"
    commit: str | None
    checks: list[Check]


class Disputed(Event):
    kind: Literal["dispute"] = "dispute"
    dispute: Dispute


class Recalled(Event):
    kind: Literal["recall"] = "recall"
    role: str
    phase: str
    records: dict[int, str]
    key: str = ""
    checks: dict[int, str] = Field({}, description="For a lesson that a failure recalled, the check that failed.")


class Happened(Event):
    """Something in a simulated world. `key` keeps a step that runs again from telling it twice."""

    kind: Literal["world"] = "world"
    key: str
    what: str
    day: int = 0
    hour: int | None = None
    who: str = ""
    text: str = ""
    facts: dict[str, Any] = {}


class Finished(Event):
    kind: Literal["finished"] = "finished"
    result: Result


Listener = Callable[[Event], None]
_Logged = (
    Notice | StepStarted | Called | Wasted | ToolUsed | Committed | Checked | Disputed | Recalled | Happened | Finished
)
_LOGGED: TypeAdapter[_Logged] = TypeAdapter(Annotated[_Logged, Field(discriminator="kind")])
SomeEvent = TypeVar("SomeEvent", bound=Event)


def read_events(path: Path, offset: int = 0) -> tuple[list[Event], int]:
    """The whole lines from `offset` on, and where they end. A run may be writing the next one."""
    with path.open("rb") as file:
        file.seek(offset)
        data = file.read()
    whole = data[: data.rfind(b"\n") + 1]
    events: list[Event] = []
    for line in whole.splitlines():
        try:
            events.append(_LOGGED.validate_json(line))
        except ValidationError:
            continue  # One damaged line must not cost the rest.
    return events, offset + len(whole)


def last_event(path: Path) -> Event | None:
    """Without reading a long log from its start."""
    size, reach = path.stat().st_size if path.exists() else 0, 16_384
    while size:
        events = read_events(path, max(size - reach, 0))[0]
        if events or reach >= size:
            return events[-1] if events else None
        reach *= 8
    return None


@dataclass(frozen=True)
class Branch:
    """Work in a thread of its own. Once it is `cancelled`, its next event interrupts it."""

    label: str = ""
    cancelled: threading.Event = field(default_factory=threading.Event)


BRANCH: ContextVar[Branch | None] = ContextVar("branch", default=None)


class EventLog:
    """Without a path, events reach only the listener. Threads may share it."""

    def __init__(self, path: Path | None, listener: Listener | None, secrets: Secrets) -> None:
        self._path, self._listener, self.secrets = path, listener, secrets
        self._lock = threading.RLock()
        self._events = self._recover(path) if path and path.exists() else []
        self._began = time.monotonic() - (self._events[-1].seconds if self._events else 0.0)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def leave_out(self, seconds: float) -> None:
        """Time spent waiting for a person is not the run's."""
        self._began += seconds

    def of(self, kind: type[SomeEvent]) -> list[SomeEvent]:
        return [event for event in self._events if isinstance(event, kind)]

    def notice(self, text: str, *, warning: bool = False) -> None:
        self.emit(Notice(text=text, warning=warning))

    def announce(self, text: str) -> None:
        self.emit(Notice(text=text, about_machine=True))

    def progress(self, text: str) -> None:
        with self._turn() as branch:
            self._tell(Progress(text=text, time=time.time(), seconds=self.seconds, branch=branch))

    def emit(self, event: SomeEvent) -> SomeEvent:
        """Returns the event as it was stored: stamped, and free of secrets."""
        with self._turn() as branch:
            event.time, event.seconds, event.branch = round(time.time(), 3), round(self.seconds, 3), branch
            line = self.secrets.redact(event.model_dump_json())
            event = type(event).model_validate_json(line)
            if self._path:
                with self._path.open("ab") as file:
                    file.write(line.encode() + b"\n")
                    if isinstance(event, Called):
                        file.flush()
                        os.fsync(file.fileno())
            self._events.append(event)
            self._tell(event)
        return event

    @contextmanager
    def _turn(self) -> Iterator[str]:
        with self._lock:
            if (branch := BRANCH.get()) and branch.cancelled.is_set():
                raise KeyboardInterrupt
            yield branch.label if branch else ""

    def _tell(self, event: Event) -> None:
        if listener := self._listener:
            try:
                with callers_code():
                    listener(event)
            except CallbackFailed:
                self._listener = None  # So that the run's stop can still be logged.
                raise

    @staticmethod
    def _recover(path: Path) -> list[Event]:
        events, end = read_events(path)
        if end < path.stat().st_size:
            os.truncate(path, end)
        return events
