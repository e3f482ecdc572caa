"""What a step's `when` and a loop's `until` mean."""

from collections.abc import Sequence

from devteam.team.schema import Condition, FallibleStep, Step, enabled_in, phases_in
from devteam.workflow.context import StepContext
from devteam.workflow.prompt_context import stubs
from devteam.workflow.state import State


def holds(condition: Condition, scope: Sequence[Step], context: StepContext) -> bool:
    """`scope` has the steps whose reviewers, debaters and commands count."""
    state = context.state
    match condition:
        case "green":
            return bool(state.repair.holds) and _is_review_clean(state, scope)
        case "checks_hold" | "checks_fail":
            return state.repair.holds is (condition == "checks_hold")
        case "review_clean":
            return _is_review_clean(state, scope)
        case "findings":
            return bool(state.findings.open)
        case "gaps" | "no_gaps":
            return bool(state.gaps) is (condition == "gaps")
        case "stubs" | "no_stubs":
            return bool(stubs(context)) is (condition == "stubs")
        case "agreed":
            return _have_all_agreed(context, scope)
        case "run_failed":
            return any(outcome.failure and outcome.is_current for outcome in state.outcomes.values())
        case "runs_pass":
            outcomes = [
                state.outcomes.get(step.identity) for step in enabled_in(scope) if isinstance(step, FallibleStep)
            ]
            return all(outcome and outcome.is_current and not outcome.failure for outcome in outcomes)


def _is_review_clean(state: State, scope: Sequence[Step]) -> bool:
    reviewers = [phase.voice for phase in phases_in(scope) if phase.produces == "findings"]
    return all(state.findings.reviewed.get(voice) == state.head for voice in reviewers) and not state.findings.open


def _have_all_agreed(context: StepContext, scope: Sequence[Step]) -> bool:
    agrees = {turn.voice: turn.agrees for turn in context.state.debate}
    debaters = [
        phase for phase in phases_in(scope) if (loop := context.team.debate_of(phase)) and loop.loop.asks(phase)
    ]
    return all(agrees.get(phase.voice) for phase in debaters)
