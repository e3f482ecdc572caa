"""What a review was asked to do, and what it carries from step to step."""

from pathlib import Path

from pydantic import BaseModel

from devteam.core.result import Finding, NotRun, Result, Skipped, Strength
from devteam.review.findings import FailOn
from devteam.workflow.langgraph_ import WorkflowState


class ReviewJob(BaseModel):
    """`base` is the merge base. `trusted` is the tip of the base branch, where the rules come from."""

    root: Path
    base: str
    trusted: str
    head: str
    branch: str | None
    fix: bool
    fail_on: FailOn
    post: bool
    dismiss: list[str] = []
    dismissal_reasons: dict[str, str] = {}
    folder: str = ""
    pull_request_text: str = ""
    asks_opinions: bool = False  # Runs of the first stored format did not.


class ReviewState(WorkflowState):
    head: str
    round: int = 0
    tests: dict[str, bool] = {}
    not_run: list[NotRun] = []
    skipped_tests: int = 0
    old_failures: dict[str, str] = {}
    findings: list[Finding] = []
    fixed: list[Finding] = []
    dropped: list[Skipped] = []
    strength: Strength | None = None
    tried: list[str] = []
    setback: str = ""
    incomplete: str = ""
    result: Result | None = None
