"""What a chain carries from step to step, grouped by the module that owns it."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from devteam.agent.remarks import Remark
from devteam.checks.evidence import Evidence
from devteam.core.result import Requirement, Result, Survivor, Task
from devteam.team.schema import AppKind
from devteam.workflow.langgraph_ import WorkflowState


class Job(BaseModel):
    """What the user asked for. `base` is the commit that a change starts from."""

    spec: str
    checks: list[str] = []
    notes: str = ""
    interactive: bool = False
    base: str | None = None
    branch: str | None = None
    folder: str = ""
    start_from: Path | None = None
    accept_tests: bool = False
    update_tests: list[str] = []
    entry: str | None = None
    kind: AppKind | None = None


class FixedCheck(BaseModel):
    """A check that the sandbox saw go from failing to passing."""

    role: str
    check: str
    before: str
    after: str


class Attempt(BaseModel):
    """A change to the code that has not been checked yet."""

    role: str
    is_repair: bool
    place: str = ""


class Mistake(BaseModel):
    """A mistake of a role that writes no code. `cue` holds the words of the spec that it was about."""

    role: str
    kind: Literal["dispute", "survivors", "finding", "rules"]
    text: str
    cue: str = ""


class RepairState(BaseModel):
    """Only `repair.py` changes this."""

    attempt: Attempt | None = None
    accepted: str | None = None  # The last commit that was checked and broke nothing.
    holds: bool | None = None  # None until the current code has been checked.
    failures_seen: list[str] = []
    stalls: int = 0
    stalled: bool = False
    setback: str = ""
    mended: list[FixedCheck] = []
    helped: dict[int, bool] = {}  # For each lesson that was recalled, whether the work then came right.
    doubted: list[int] = []  # Those that a failing first draft was given.


class OpenFinding(Remark):
    voice: str = ""


class FindingsState(BaseModel):
    reviewed: dict[str, str] = {}  # The commit that each voice saw last.
    findings: list[OpenFinding] = []
    answered: list[OpenFinding] = []
    critical: list[OpenFinding] = []  # Those of each voice's last review. Only its next one closes them.


class DebateTurn(BaseModel):
    phase: str
    role: str
    round: int
    text: str
    agrees: bool

    @property
    def voice(self) -> str:
        return f"{self.phase}/{self.role}"


class StepRun(BaseModel):
    """How a `run` or `call` step last ended."""

    title: str
    place: str
    failure: str = ""
    is_current: bool = True  # Until the code changes.
    is_news: bool = True  # Until a phase has seen it.


class TaskState(BaseModel):
    planned: list[Task] = []
    number: int | None = None
    tests_before: list[str] = []

    @property
    def current(self) -> Task | None:
        return None if self.number is None else self.planned[self.number]

    @property
    def has_more(self) -> bool:
        return self.number is not None and self.number < len(self.planned) - 1


class Gaps(BaseModel):
    """What the evidence was last found to miss."""

    untested: list[Requirement] = []
    survivors: list[Survivor] = []

    def __bool__(self) -> bool:
        return bool(self.untested or self.survivors)


class PackageState(BaseModel):
    answers: dict[str, bool] = {}
    problem: str = ""


class State(WorkflowState):
    evidence: Evidence
    head: str
    written: list[str] = []  # The paths that roles have changed as code.
    notes: dict[str, str] = {}
    is_app_open: bool = False  # Until the designer has said what kind of app it is.
    cases: list[str] = []
    has_tried_parts: bool = False
    wiring: str = ""  # If the app was built from parts, the code around them, which no model wrote.
    rounds: dict[str, int] = {}
    debate: list[DebateTurn] = []
    runs: dict[str, StepRun] = {}
    branch: str = ""  # Inside a parallel step, which then counts its own steps.
    revise: bool = False  # The user has asked for another pass.

    repair: RepairState = RepairState()
    review: FindingsState = FindingsState()
    tasks: TaskState = TaskState()
    packages: PackageState = PackageState()
    gaps: Gaps = Gaps()

    outdated_because: str = ""
    suspected: list[str] = []  # Code that looked hard-coded, and for which the tester was asked for fresh inputs.
    slips: list[Mistake] = []
    caveats: list[str] = []
    fallbacks: int = 0
    abandoned: str | None = None
    result: Result | None = None

    @property
    def place(self) -> str:
        """Where in the run this step is. Call keys begin with it."""
        return f"{self.branch}{self.step}"
