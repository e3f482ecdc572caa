"""The last step: finish the repository, check the commit that is delivered, give the verdict, and land a change."""

from devteam.checks.gate import Delivery
from devteam.core.errors import AwaitingUser
from devteam.core.result import Result
from devteam.team.schema import USERS_NOTES, Team
from devteam.workflow import outdated
from devteam.workflow.context import ChainContext
from devteam.workflow.crashes import name_a_crash
from devteam.workflow.examples import remark_on
from devteam.workflow.lessons import learn
from devteam.workflow.scaffold import finish_documents, run_command
from devteam.workflow.state import Job
from devteam.workflow.steps.commands import open_failures
from devteam.workflow.steps.verify import hardcoding_objections

_EMPTY = "The change is empty: no file of the project differs."


def makes_code(team: Team, job: Job) -> bool:
    return bool(job.base) or any(phase.produces in ("files", "checks") for phase in team.phases)


def deliver(context: ChainContext) -> None:
    state, has_code = context.state, makes_code(context.team, context.job)
    proposal = outdated.settle(context)
    if not has_code:
        texts = ", ".join(name for name in state.notes if name != USERS_NOTES)
        done = Result(verdict="completed", reason=f"This team writes no code. It wrote: {texts}.", exit_code=0)
        result = _failure(state.abandoned) if state.abandoned else done
    elif not state.written:
        result = _failure(state.abandoned or (_EMPTY if context.changing else "No code was written."))
    else:
        result = _verdict(context)
    result.commit, result.fallbacks = state.head, state.fallbacks
    remarks = state.caveats + [f"A review finding stays open: {found.problem}" for found in state.review.findings]
    remarks += open_failures(state) + context.policy.remarks() + context.project.branch.remarks()
    result.not_taken = state.evidence.user.not_taken
    result.reason = " ".join(filter(None, [result.reason, *dict.fromkeys(remarks), remark_on(result.not_taken)]))
    if has_code:
        context.run.folder.write("evidence", state.evidence, context.log.secrets)
    if state.written and not proposal:
        learn(context, result.verdict == "passed")
    if context.changing:
        _land(context, result)
    if proposal and result.verdict == "failed":
        result.proposed_tests = proposal
        result.reason += f" The team says that the change outdates tests of yours: {proposal.reason} "
        result.reason += f"To accept its change to them, run: {proposal.command}"
        raise AwaitingUser(result)
    state.result = result


def _verdict(context: ChainContext) -> Result:
    state = context.state
    if not context.changing:
        finish_documents(context)
        name_a_crash(context)
    context.commit_tests(context.team.judge or "devteam", "Mark the disputed tests")
    base, files = context.project.base_files, context.files
    context.evaluate()
    is_empty = context.changing and all(files.get(path) == base.get(path) for path in state.written)
    objections = [
        f"A critical finding is still open, in {found.path}: {found.problem}" for found in state.review.critical
    ]
    objections += hardcoding_objections(context)
    if cause := state.abandoned or (_EMPTY if is_empty else ""):
        objections.insert(0, cause)
    result = context.project.gate.decide(Delivery(state.evidence, files, state.written, objections))
    result.reason = cause or result.reason
    if state.packages.problem:
        result.reason += f" {state.packages.problem}"
    if state.evidence.entry in files:
        result.run_command = run_command(state.evidence)
    return result


def _land(context: ChainContext, result: Result) -> None:
    branch, head = context.project.branch, context.state.head
    if result.verdict == "passed":
        landing = branch.land(head, context.job.branch)
        result.branch, result.commit = landing.branch, landing.commit
        if landing.obstacle:
            result.reason += f" It was not merged, as {landing.obstacle}. Run: {landing.command}"
    elif head != context.job.base:
        branch.reset_to(head)
        result.branch = branch.name


def _failure(reason: str) -> Result:
    return Result(verdict="failed", reason=reason, exit_code=1)
