"""Steps side by side. Each starts from the same state, in its own sandbox, and only what is kept reaches the run."""

from collections.abc import Callable
from functools import partial

from devteam.team.schema import Parallel, phases_in
from devteam.workflow.context import ChainContext
from devteam.workflow.packages import settle_packages
from devteam.workflow.state import State
from devteam.workflow.steps.joining import join
from devteam.workflow.steps.voting import Candidate, vote
from devteam.workflow.threads import side_by_side

RunBranch = Callable[[int, ChainContext], State]


def run_parallel(context: ChainContext, step: Parallel, run_branch: RunBranch) -> None:
    state = context.state
    jobs = {str(n): partial(_branch, context, step, run_branch, n) for n in range(1, len(step.steps) + 1)}
    ran = [candidate for candidate in side_by_side(jobs) if candidate.state.step]  # The others were skipped.
    fallbacks = sum(candidate.state.fallbacks - state.fallbacks for candidate in ran) + state.fallbacks
    if step.rule == "all":
        join(context, step, [candidate.state for candidate in ran])
    elif ran:
        for candidate in [candidate for candidate in ran if candidate.state.head != state.head]:
            context.project.branch.set_aside(candidate.state.head, f"parallel-{state.place}.{candidate.number}")
        usable = [candidate for candidate in ran if not candidate.state.abandoned] or ran[:1]
        for lost in [candidate for candidate in ran if candidate not in usable]:
            state.caveats.append(f"{lost.name} of a parallel step gave nothing to choose. {lost.state.abandoned}")
        _adopt(context, (vote(context, step, usable) if step.rule == "vote" else _best(context, usable)).state)
    state.fallbacks = fallbacks


def _branch(context: ChainContext, step: Parallel, run_branch: RunBranch, number: int) -> Candidate:
    before, roles = context.state, dict.fromkeys(phase.role for phase in phases_in([step.steps[number - 1]]))
    first = before.model_copy(update={"branch": f"{before.place}.{number}.", "step": 0}, deep=True)
    job = context.job.model_copy(update={"interactive": False})  # A thread cannot wait for a person.
    with context.run.for_branch(has_browser=before.evidence.app.kind == "page") as run:
        project = context.project.for_branch(run)
        last, report = run_branch(number, ChainContext(run, job, project, first)), None
        if step.rule == "checks" and last.step and last.written and not last.abandoned:
            settle_packages(ended := ChainContext(run, job, project, last))
            # On the evidence from before, so that no branch gains by tests that it wrote or disputed itself.
            packages = last.evidence.project.model_dump(include={"packages", "dropped_packages", "node_packages"})
            project.evaluator.stop_deferring()
            report = project.evaluator.evaluate(before.evidence.with_project(**packages), ended.files)
    return Candidate(number, f"Branch {number}" + (f" ({', '.join(roles)})" if roles else ""), last, report)


def _best(context: ChainContext, candidates: list[Candidate]) -> Candidate:
    """The user's evidence comes first, then crashes, then the tester's. The first listed wins a tie."""

    def faults(candidate: Candidate) -> tuple[int, ...]:
        if not candidate.report:
            return (1,)
        failing = candidate.report.failing
        is_idle = candidate.state.head == context.state.head
        return 0, sum(c.from_user for c in failing), sum(c.crashed for c in failing), len(failing), is_idle

    best = min(candidates, key=faults)
    for name, report in [(candidate.name, candidate.report) for candidate in candidates if candidate.report]:
        context.log.notice(f"{name} passes {len(report.passing)} of {len(report.standing)} checks.")
    is_tied = sum(faults(candidate) == faults(best) for candidate in candidates) > 1
    context.log.notice(f"{best.name} is kept{', as the first of equals' if is_tied else ''}.")
    return best


def _adopt(context: ChainContext, winner: State) -> None:
    state, app = context.state, context.state.evidence.app
    caveats = list(dict.fromkeys([*state.caveats, *winner.caveats]))
    for name in State.model_fields.keys() - {"step", "branch"}:
        setattr(state, name, getattr(winner, name))
    state.caveats = caveats
    context.reset_to(winner.head)
    if state.evidence.app != app:
        context.run.suite.require(state.evidence.app)
