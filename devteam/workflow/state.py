"""The state of a team's graph. LangGraph saves it after each node, as plain JSON."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel

from devteam.checks.evidence import Evidence
from devteam.core.result import Advice, Finding, Learned, OpenQuestion, Requirement, Result, Skipped, Survivor, Task
from devteam.reviewing.regressions import TestComparison
from devteam.spec.sessions import Session
from devteam.team.chain import Product

Item = TypeVar("Item")


class Attempt(BaseModel):
    """A change to the code that has not been checked yet."""

    role: str
    is_repair: bool


class RepairState(BaseModel):
    """The repair loop's own state. Only `repair.py` changes it."""

    attempt: Attempt | None = None
    accepted: str | None = None  # The last commit that was checked and broke nothing.
    holds: bool | None = None  # None until the current code has been checked.
    failures_seen: list[str] = []
    stalls: int = 0
    stalled: bool = False
    has_failed_repair: bool = False
    setback: str = ""  # Tells the role why its last change was dropped.
    objection: str = ""  # Why the programmer holds that the code is not the cause of the failures.


class FindingsState(BaseModel):
    """A finding is `open` until its proof passes or, if it has no proof, until a programmer has `answered` it."""

    open: list[Finding] = []
    answered: list[Finding] = []
    fixed: list[Finding] = []
    dropped: list[Skipped] = []
    advice: list[Advice] = []
    critical: list[Finding] = []  # From each reviewer's last review. Only its next review closes them.
    reviewed: dict[str, str] = {}  # The commit that each reviewer saw last, by `Phase.voice`.
    tried: list[str] = []  # The fingerprints of the findings for which a proof was asked.
    doubts: list[str] = []  # Those of them that stayed unproven, and are too small or too unlikely to widen a change.
    proofs: dict[str, str] = {}  # The path of each proven finding's test, by fingerprint.
    incomplete: str = ""  # Why a reviewer did not read all of the change.
    falls_short: bool = False  # Whether a review has failed for another reason than its findings.

    @property
    def pending(self) -> list[Finding]:
        """The open findings, without those that only remain to be reported."""
        return [finding for finding in self.open if not self.is_only_reported(finding) or self.awaits_proof(finding)]

    def is_only_reported(self, finding: Finding) -> bool:
        return finding.is_older or finding.fingerprint in self.doubts

    def awaits_proof(self, finding: Finding) -> bool:
        return bool(finding.quote or finding.steps) and not finding.proven and finding.fingerprint not in self.tried

    def mark_answered(self, findings: list[Finding]) -> None:
        if findings:
            self.open, self.answered = [finding for finding in self.open if finding not in findings], findings

    def mark_fixed(self, finding: Finding) -> None:
        """If a reviewer raises it again, it needs a new proof."""
        self.open.remove(finding)
        self.fixed.append(finding.model_copy(update={"fixed": True}))
        self.tried = [name for name in self.tried if name != finding.fingerprint]


class DebateTurn(BaseModel):
    phase: str
    role: str
    round: int
    text: str
    agrees: bool

    @property
    def voice(self) -> str:
        return f"{self.phase}/{self.role}"


class StepOutcome(BaseModel):
    """How a `FallibleStep`, such as `run` or `call`, last ended."""

    title: str
    call_prefix: str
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
    """What the tests were last found to miss."""

    untested: list[Requirement] = []
    survivors: list[Survivor] = []
    planted: int = 0

    def __bool__(self) -> bool:
        return bool(self.untested or self.survivors)


class Rivalry(BaseModel):
    """The points on which two solutions differ."""

    questions: list[OpenQuestion] = []
    decided: list[OpenQuestion] = []  # For the second solution, by the request or the project's conventions.

    @property
    def answers(self) -> list[OpenQuestion]:
        return self.decided + self.questions


class PackageState(BaseModel):
    answers: dict[str, bool] = {}  # Whether the user allows each package that a model asked for.
    problem: str = ""


class DraftState(BaseModel):
    """The state of the tactics in `small_model`."""

    cases: list[str] = []
    has_tried_parts: bool = False
    answers: dict[str, list[str]] = {}  # What each draft gives, by the id of a test that none of them meets.
    questions: dict[str, OpenQuestion] = {}  # By the id of the test that all the drafts contradict.
    wiring: str = ""  # If the app was built from parts, the code around them, which no model wrote.


class Revision(BaseModel):
    """What the user's latest feedback, on the work at the commit `before`, means for the team."""

    before: str
    existing: list[Product] = []  # What the team had made by then: `files`, `checks` or both.
    keeps: list[Product] = []  # What the feedback does not concern.
    outdated_examples: list[Session] = []
    checks: dict[str, str] = {}  # For each correction that a command may be able to check, that command.
    is_spec_edited: bool = False
    landed: str | None = None  # The user's last commit, if it has earlier work on this change.


class BranchOutcome(BaseModel):
    """How one step of a `parallel` ended. Under `keep: checks`, the lowest `faults` wins."""

    number: int
    name: str
    state: dict[str, Any]
    faults: list[int] = [1]


class Ballot(BaseModel):
    voter: str
    branch: int | None  # None if the voter gave no usable reply.


def _collect(earlier: list[Item], new: list[Item]) -> list[Item]:
    """The reducer for nodes that run side by side. Each adds its result, and an empty list clears them all."""
    return earlier + new if new else []


class State(BaseModel):
    evidence: Evidence
    head: str  # The commit that holds the work so far.
    step: int = 0  # Each node adds one.
    branch: str = ""  # Inside a `parallel`, which branch this is. A branch counts its own steps.
    written: list[str] = []  # The paths that roles have changed as code.
    notes: dict[str, str] = {}  # The text that each phase wrote.
    last_replies: dict[str, str] = {}  # How each role summed up its last work on the code.
    rounds: dict[str, int] = {}  # The round that each loop is in, by the loop's key in the team file.
    debate: list[DebateTurn] = []
    outcomes: dict[str, StepOutcome] = {}  # By `FallibleStep.identity`.
    repair: RepairState = RepairState()
    findings: FindingsState = FindingsState()
    tasks: TaskState = TaskState()
    packages: PackageState = PackageState()
    gaps: Gaps = Gaps()
    shown_survivors: list[str] = []  # The planted bugs that the tester has been shown.
    rivalry: Rivalry = Rivalry()
    surprises: list[str] = []  # The signs so far that the task is harder than it seemed.
    drafts: DraftState = DraftState()
    comparison: TestComparison | None = None  # In a review, the project's tests before and after the change.
    is_app_open: bool = False  # Until the designer has said what kind of app it is.
    revise: bool = False  # The user has asked for another design.
    outdated_claim: str = ""  # Why the programmer holds tests to be outdated, until the next check weighs that.
    outdated_because: str = ""
    suspected: list[str] = []  # Code that looked hard-coded, and for which the tester was asked for fresh inputs.
    linted_tests: list[str] = []  # A digest of each set of the linters' errors that the tester was asked to mend.
    probed: list[str] = []  # A digest of each set of unreached lines that the tester was asked to probe.
    judged: list[str] = []  # A digest of each set of differences that a role was asked to label.
    learned: list[Learned] = []
    commit_message: str = ""  # What the programmer says of the change as a whole.
    account: str = ""  # What the programmer says that it did and left alone, without its commit message.
    heard: int = 0  # How many of the user's messages the team has heard.
    feedback: str = ""  # What the user has said since, until the step `revise` takes it up.
    revision: Revision | None = None
    is_discarded: bool = False
    caveats: list[str] = []  # Sentences for the verdict.
    fallbacks: int = 0
    abandoned: str | None = None  # Why the remaining steps are skipped.
    result: Result | None = None
    branches: Annotated[list[BranchOutcome], _collect] = []
    ballots: Annotated[list[Ballot], _collect] = []

    @property
    def call_prefix(self) -> str:
        """The keys of this step's model calls begin with it, so a step that runs again finds its finished calls."""
        return f"{self.branch}{self.step}"

    @property
    def may_rework_tests(self) -> bool:
        """Whether the team's own tests may be outdated, by the user's feedback or by an answer to an open point."""
        return bool(self.revision or self.rivalry.answers)

    @property
    def has_failed_step(self) -> bool:
        return any(outcome.failure and outcome.is_current for outcome in self.outcomes.values())

    def finished_branches(self) -> list[tuple[BranchOutcome, "State"]]:
        """The branches of a `parallel` that were not skipped, in the order of its steps, each with its last state."""
        outcomes = sorted(self.branches, key=lambda outcome: outcome.number)
        return [(outcome, State(**outcome.state)) for outcome in outcomes if outcome.state["step"]]

    def as_update(self) -> dict[str, Any]:
        """What a node returns. The fields that have a reducer would be added a second time, so they are left out."""
        return self.model_dump(mode="json", exclude={"branches", "ballots"})
