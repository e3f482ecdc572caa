"""What a check, and a whole run, came to."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

Verdict = Literal["passed", "failed", "stopped", "completed"]
Evidence = Literal["user", "model", "regression-only"]
RequestKind = Literal["new-behaviour", "same-behaviour"]
Severity = Literal["critical", "major", "minor"]
Label = Literal["requested", "side_effect", "regression"]
Topic = Literal["shown", "changed", "weak", "note"]
CheckKind = Literal["example", "command", "existing", "test", "smoke", "lint", "behaviour"]
USERS_KINDS: tuple[CheckKind, ...] = ("example", "command", "existing")


class Check(BaseModel):
    """One piece of evidence, and what happened when it ran. Only kind `test` is a model's."""

    id: str
    kind: CheckKind
    title: str
    passed: bool
    crashed: bool = False
    source: str = ""
    expected: str = ""
    actual: str = ""
    failed_before: bool = Field(False, exclude_if=lambda value: not value)  # In a review, without the change too.

    @property
    def from_user(self) -> bool:
        return self.kind in USERS_KINDS


class Dispute(BaseModel):
    """A tester's test that was set aside, with the words of the spec that contradict it.

    Without a `quote`, it was a weak model's test that all the drafts contradict, and `reason` says so.
    """

    id: str
    test: str
    quote: str
    reason: str

    @property
    def grounds(self) -> str:
        """Completes the words "set aside, as"."""
        return f'the spec says: "{self.quote}"' if self.quote else self.reason


class Tally(BaseModel):
    passed: int = 0
    total: int = 0


class Task(BaseModel):
    title: str
    goal: str
    done: bool = False


class Question(BaseModel):
    """What an interactive run asks its user. `hint` says which answers it takes."""

    kind: Literal["clarify", "approve", "feedback", "package", "tests", "choice"]
    text: str
    hint: str


def is_yes(answer: str) -> bool:
    return answer.lower().strip(".! ") in ("y", "yes", "ok", "okay")


class Suggestion(BaseModel):
    first_line: int
    last_line: int
    text: str


class Finding(BaseModel):
    """What a review found. `evidence` is the failure that proves it, or else why it is unproven.

    `output` is what an unproven finding's test printed. `failing_test` is the first of the project's `failing_tests`.
    """

    fingerprint: str
    path: str
    line: int = 1
    width: int = 1  # Of that line, in characters.
    severity: Severity
    quote: str = ""
    problem: str
    proven: bool = False
    blocking: bool = False
    fixed: bool = False
    in_diff: bool = False
    is_older: bool = False  # A bug that was there before a change, and that the request is not about.
    rule: str = ""
    test: str = ""
    failing_test: str = ""
    failing_tests: list[str] = []
    evidence: str = ""
    output: str = ""
    suggestion: Suggestion | None = None
    raised_by: str = ""  # The phase and the role, as in `review/reviewer`. Empty if a test run found it.
    linter: str = ""  # The project's linter that found it.
    is_layout: bool = False  # Whether that linter is a formatter.
    input: str = ""  # If a comparison found it, the input whose result got worse. `test` is then its snippet.
    steps: str = ""  # If a simulated user met it, the replay of what that user did.


class Advice(BaseModel):
    """A reviewer's remark on design, security, speed or missing tests. It is never proven, and never blocks."""

    path: str
    line: int
    text: str


class Skipped(BaseModel):
    path: str
    reason: str


class NotRun(BaseModel):
    """Tests of the project that could not run. `path` is their file, or their folder if a whole suite is meant."""

    path: str
    cause: str


class LinterResult(BaseModel):
    """One of the project's linters, formatters and type checkers. With a `cause`, it did not check the change."""

    name: str
    command: str
    source: str  # The file in which it was found.
    errors: int = 0  # Those that the change brings.
    cause: str = ""


class NotTaken(BaseModel):
    """Something in a spec or a request that looks like an example, but is no evidence."""

    line: int
    text: str
    reason: str


class Understood(BaseModel):
    """What a dry run made of a spec. If it `is_open`, the designer may still choose another kind of app."""

    kind: str
    language: str
    entry: str | None
    module: str | None
    command: str | None
    is_open: bool
    examples: list[str]


class ProposedTests(BaseModel):
    """A change to tests of the user's that the work needs, and the command that accepts it."""

    reason: str
    diff: str
    command: str


class Requirement(BaseModel):
    """`quote` is from the spec, and empty for a decision of the designer's. `checks` are the ids of its tests."""

    id: str
    text: str
    quote: str = ""
    checks: list[str] = []


class Survivor(BaseModel):
    """A planted bug that no check caught."""

    path: str
    line: int
    change: str

    @property
    def identity(self) -> str:
        return f"{self.path}: {self.change}"


class Strength(BaseModel):
    """`total` bugs were planted, of `possible` ones. No check ran any line of the files in `never_loaded`."""

    caught: int = 0
    total: int = 0
    possible: int = 0
    survivors: list[Survivor] = []
    caught_at: list[str] = []  # The lines in which a bug was caught, each as `PATH:LINE`.
    never_loaded: list[str] = []
    unmeasured: list[str] = []  # Changed code in a language in which no bug can be planted.
    notes: list[str] = []


class Difference(BaseModel):
    """An input on which two versions of the code differ. `path` and `line` name the likeliest cause."""

    path: str
    line: int | None = None
    input: str
    before: str
    after: str
    snippet: str  # The whole input, with its imports, to be run in the project's folder.
    language: str = "python"  # Of the snippet: `python`, `js`, `ts` or `sh`.
    is_promised: bool = True  # False if both versions crash on the input, or if it needs a private name.
    label: Label | None = None  # None if nobody has judged it.
    reason: str = ""  # For the label.

    @property
    def place(self) -> str:
        return ":".join(str(part) for part in (self.path, self.line) if part)


class Compared(BaseModel):
    """How far a comparison reached. Only changed lines that hold code count."""

    inputs: int = 0
    lines_changed: int = 0
    lines_reached: int = 0
    unreached: list[str] = []  # Each as `PATH:LINE`.
    untraced: list[str] = []  # Changed code in other languages, or data if nothing else changed.
    seconds: float = 0.0  # Without the time for preparing the environment.


class OpenQuestion(BaseModel):
    """A point that only the user can settle. `options` are the rival answers for `input`, a snippet or a command."""

    text: str
    input: str
    options: list[str]
    chosen: str


class Learned(BaseModel):
    """A new record in memory. `check` is a command that failed before a correction was followed, and passed after."""

    kind: str
    text: str
    check: str = ""


class Remark(BaseModel):
    """A sentence of a verdict. It is about what was `shown`, what else `changed`, what is `weak`, or is a `note`."""

    topic: Topic
    text: str


class Spending(BaseModel):
    role: str
    phase: str
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = 0.0


class Result(BaseModel):
    verdict: Verdict
    evidence: Evidence | None = None
    request_kind: RequestKind | None = None
    effort: str | None = None  # The level at which a build or a change ended.
    reason: str
    remarks: list[Remark] = []  # The sentences with which `reason` ends.
    exit_code: int
    command: str | None = None
    dir: Path | None = None
    commit: str | None = None
    branch: str | None = None
    run_command: str | None = None
    examples: Tally = Tally()
    tests: Tally = Tally()
    requirements: list[Requirement] = []
    strength: Strength | None = None
    differences: list[Difference] = []
    compared: Compared | None = None
    questions: list[OpenQuestion] = []
    account: str = ""  # The programmer's own words on a change, which nothing has checked.
    learned: list[Learned] = []
    not_run: list[NotRun] = []
    linters: list[LinterResult] = []
    not_taken: list[NotTaken] = []
    understood: Understood | None = None
    proposed_tests: ProposedTests | None = None
    disputed: list[Dispute] = []
    checks: list[Check] = []
    tasks: list[Task] = []
    packages: list[str] = []
    findings: list[Finding] = []
    advice: list[Advice] = []
    summary: str = ""
    dropped: list[Skipped] = []
    skipped: list[Skipped] = []
    posted: bool | None = None
    pull_request: str | None = None  # The address of the one that `change --pr` opened.
    figures: dict[str, float | None] = {}
    fallbacks: int = 0
    report: Path | None = None
    script: Path | None = None
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = 0.0
    spending: list[Spending] = []
    seconds: float = 0.0
    model: str | None = None
    sandbox: str | None = None

    def remark(self, topic: Topic, *sentences: str) -> None:
        for text in filter(None, sentences):
            if all(known.text != text for known in self.remarks):
                self.remarks = [*self.remarks, Remark(topic=topic, text=text)]
                self.reason = f"{self.reason} {text}".lstrip()

    @property
    def headline(self) -> str:
        """The reason without its remarks."""
        return self.reason.removesuffix(" ".join(remark.text for remark in self.remarks)).strip()

    @property
    def side_effects(self) -> list[Difference]:
        """What else changed: the differences that are neither requested nor reported as regressions."""
        return [one for one in self.differences if one.is_promised and one.label in (None, "side_effect")]
