"""What a review makes of its team's steps. A key that it cannot obey is refused."""

from devteam.core.errors import UsageError
from devteam.review.state import ReviewState
from devteam.team.schema import (
    Call,
    Condition,
    EachTask,
    Loop,
    Parallel,
    Phase,
    RunCommand,
    Step,
    Team,
    enabled_in,
    walk,
)

_CONDITIONS = ("green", "checks_hold", "checks_fail", "review_clean", "findings")
_IDLE_KEYS = ("sees", "reads", "rewrites", "file", "requirements", "cases", "drafts", "parts")


def refuse_unusable_steps(team: Team, name: str, *, fixes: bool = False) -> None:
    for is_needed, product in ((True, "findings"), (fixes, "files")):
        if is_needed and all(phase.produces != product for phase in team.phases):
            raise UsageError(f"The team {name} has no phase that produces {product}. Start from 'extends: review'.")
    enabled = {id(step) for step in enabled_in(team.chain)}
    for key, step in [(key, step) for key, step in walk(team.chain) if id(step) in enabled]:
        problem = None
        if isinstance(step, EachTask):
            problem = "a review has no tasks"
        elif isinstance(step, RunCommand | Call):
            problem = "a review has no run or call steps, since the change could supply what they run"
        elif isinstance(step, Parallel) and not (step.rule == "all" and all(map(_is_reviewer, step.steps))):
            problem = "in a review, `parallel` holds phases that produce findings, and keeps all"
        elif isinstance(step, Phase) and step.produces in ("text", "tasks"):
            problem = f"a review's phases produce findings, checks or files, and not {step.produces}"
        elif step.when and not (isinstance(step, Phase) and step.when in _CONDITIONS):
            problem = f"in a review, `when` goes on a phase, and is one of {', '.join(_CONDITIONS)}"
        elif isinstance(step, Loop) and step.loop.until not in (None, "review_clean", "green"):
            problem = "a review's loop ends when it is clean, so `until` is review_clean or green"
        elif isinstance(step, Phase) and (idle := [k for k in _IDLE_KEYS if getattr(step, k) not in (None, False, 1)]):
            problem = f"`{idle[0]}` has no meaning in a review"
        if problem:
            raise UsageError(f"The team {name}, {key}: {problem}. Start from 'extends: review'.")


def _is_reviewer(step: Step) -> bool:
    return isinstance(step, Phase) and step.produces == "findings"


def holds(condition: Condition | None, state: ReviewState) -> bool:
    tests_hold = not any(finding.failing_test for finding in state.findings)
    match condition:
        case "checks_hold" | "checks_fail":
            return tests_hold is (condition == "checks_hold")
        case "findings":
            return bool(state.findings)
        case "review_clean" | "green":
            return not state.findings
    return True
