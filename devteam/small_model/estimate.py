"""How long a weak model's build will still take. On a CPU that is minutes, and without a figure it looks hung."""

from devteam.core.events import Called
from devteam.small_model import is_small
from devteam.small_model.cases import suits_cases
from devteam.team.profiles import leading_role
from devteam.team.schema import Loop, Phase, Step, enabled_in, walk
from devteam.workflow.context import StepContext

_READING = 0.4  # What a token costs to read on a CPU, where one costs 1 to write.
# The usual work of a phase by what it produces, in tokens to write.
_USUAL_WORK = {"text": 350, "checks": 300, "files": 600, "findings": 250, "tasks": 400}
_WORK_OF_DRAFTS = 2_000


def seconds_left(context: StepContext, step: Step) -> float | None:
    """At the pace of the calls so far, from the start of this step, if no repair follows."""
    is_one_pass = not (context.project.base or context.state.tasks.current)
    if not (isinstance(step, Phase) and is_one_pass and is_small(leading_role(context.team))):
        return None
    calls = [call for call in context.log.of(Called) if not (call.from_cache or call.other_replies)]
    done = sum(call.completion_tokens + _READING * (call.prompt_tokens - call.cached_tokens) for call in calls)
    if not done:
        return None
    steps = list(enabled_in(context.team.chain))
    in_loops = [inner for loop in steps if isinstance(loop, Loop) for _, inner in walk(loop.steps)]
    later = steps[next(at for at, other in enumerate(steps) if other is step) + 1 :]
    phases = [p for p in later if isinstance(p, Phase) and not (p.produces == "files" and p in in_loops)]
    has_drafts = suits_cases(context.evidence)
    work = sum(_WORK_OF_DRAFTS if p.drafts > 1 and has_drafts else _USUAL_WORK[p.produces] for p in [step, *phases])
    return round(work * sum(call.duration for call in calls) / done)
