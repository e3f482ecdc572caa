"""The verdict on work that a team wrote: the gate's decision, and remarks on whatever stays open."""

from devteam.checks.gate import Delivery
from devteam.core.result import Result
from devteam.scaffold.readme import run_command
from devteam.workflow.context import StepContext
from devteam.workflow.examples import remark_on_not_taken
from devteam.workflow.steps.checks import hardcoding_objections
from devteam.workflow.steps.commands import remarks_on_failed_steps


def failure(reason: str) -> Result:
    return Result(verdict="failed", reason=reason, exit_code=1)


def put_to_the_gate(context: StepContext, cause: str | None) -> Result:
    """`cause` is a reason why the work has failed already. The checks still run, so that the result shows them."""
    state = context.state
    context.target.commit_tests(context, context.team.judge or "devteam", "Mark the disputed tests")
    context.evaluate()
    objections = [cause] if cause else []
    objections += [f"A critical finding is still open, in {one.path}: {one.problem}" for one in state.findings.critical]
    objections += hardcoding_objections(context)
    result = context.project.gate.decide(Delivery(state.evidence, context.files, state.written, objections))
    result.reason = f"{cause or result.reason} {state.packages.problem}".strip()
    if state.evidence.entry in context.files:
        result.run_command = run_command(state.evidence)
    return result


def complete(context: StepContext, result: Result) -> None:
    """Adds to a result the commit, the findings, and the remarks that the steps have left."""
    state, findings = context.state, context.state.findings
    result.commit, result.fallbacks, result.not_taken = state.head, state.fallbacks, state.evidence.user.not_taken
    result.findings, result.dropped = findings.open + findings.fixed, findings.dropped
    remarks = state.caveats + [f"A review finding stays open: {found.problem}" for found in findings.open]
    remarks += [f"A finding in {entry.path} was dropped. {entry.reason}" for entry in findings.dropped]
    remarks += remarks_on_failed_steps(state) + context.policy.remarks() + context.project.branch.remarks()
    sentences = [result.reason, *dict.fromkeys(remarks), remark_on_not_taken(result.not_taken)]
    result.reason = " ".join(filter(None, sentences))
