"""How long a weak model's build will still take. A capable one's varies too much, with its use of tools."""

from devteam.core.events import Called
from devteam.small_model.cases import suits_cases
from devteam.team.profiles import leading_role
from devteam.team.schema import Loop, Phase, walk
from devteam.workflow.context import ChainContext

_READING = 0.4  # What a token costs to read on a CPU, where one costs 1 to write.
# The usual work of a phase by what it produces, in tokens to write.
_USUAL_WORK = {"text": 350, "checks": 300, "files": 600, "findings": 250, "tasks": 400}
_WORK_OF_DRAFTS = 2_000


def seconds_left(context: ChainContext, step: Phase) -> float | None:
    """At the pace of the calls so far, from the start of this step, if no repair follows."""
    calls = [call for call in context.log.of(Called) if not (call.from_cache or call.other_replies)]
    done = sum(call.completion_tokens + _READING * (call.prompt_tokens - call.cached_tokens) for call in calls)
    if not done or context.changing or context.state.tasks.current or leading_role(context.team).profile != "small":
        return None
    steps = [other for _, other in walk(context.team.chain) if other.enabled]
    in_loops = [inner for loop in steps if isinstance(loop, Loop) for _, inner in walk(loop.steps)]
    later = steps[next(at for at, other in enumerate(steps) if other is step) + 1 :]
    phases = [p for p in later if isinstance(p, Phase) and not (p.produces == "files" and p in in_loops)]
    has_drafts = suits_cases(context.state.evidence)
    work = sum(_WORK_OF_DRAFTS if p.drafts > 1 and has_drafts else _USUAL_WORK[p.produces] for p in [step, *phases])
    return round(work * sum(call.duration for call in calls) / done)
