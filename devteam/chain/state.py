"""What a chain carries from step to step. It is saved after each one, so it stays small."""

from pydantic import BaseModel

from devteam.agent.remarks import Remark
from devteam.checks.plan import Plan
from devteam.run.result import Result, Task
from devteam.team.schema import AppKind


class Job(BaseModel):
    """What the user asked for. `base` is the commit that a change starts from."""

    spec: str
    checks: list[str] = []
    notes: str = ""
    interactive: bool = False
    base: str | None = None
    branch: str | None = None
    update_tests: list[str] = []
    entry: str | None = None
    kind: AppKind | None = None


class Repair(BaseModel):
    """A check that the sandbox saw go from failing to passing."""

    role: str
    check: str
    before: str
    after: str


class Attempt(BaseModel):
    """A change to the code that has not been checked yet."""

    role: str
    is_repair: bool


class State(BaseModel):
    plan: Plan
    head: str
    step: int = 0
    rounds: dict[str, int] = {}
    notes: dict[str, str] = {}
    caveats: list[str] = []
    fallbacks: int = 0
    abandoned: str | None = None
    result: Result | None = None

    # The code.
    written: list[str] = []
    attempt: Attempt | None = None
    accepted: str | None = None
    holds: bool | None = None
    failures_seen: list[str] = []
    stalls: int = 0
    stalled: bool = False
    setback: str = ""
    repairs: list[Repair] = []
    package_answers: dict[str, bool] = {}
    package_problem: str = ""

    # The review.
    reviewed: dict[str, str] = {}
    findings: list[Remark] = []
    answered: list[Remark] = []

    # The tasks.
    tasks: list[Task] = []
    task: int | None = None
    tests_before_task: list[str] = []

    # The person.
    revise: bool = False
