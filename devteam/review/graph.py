"""A review as a graph: the tests, then reading, proving and fixing until clean or out of rounds."""

from collections.abc import Callable
from functools import partial

from devteam.checks.mutation_score import strength_shortfall
from devteam.checks.old_failures import remark_on_old_failures
from devteam.core.errors import UsageError
from devteam.core.events import StepStarted
from devteam.core.result import Result, Tally
from devteam.environment.manifests import under
from devteam.review.context import ReviewContext
from devteam.review.dismissals import remember_dismissals
from devteam.review.findings import blocks, lines_by_fingerprint
from devteam.review.fixing import fix_findings
from devteam.review.github import post_review
from devteam.review.proof import prove_findings
from devteam.review.reading import read_change
from devteam.review.regressions import changes_code, find_regressions, measure_strength
from devteam.review.state import ReviewState
from devteam.review.summary import summary_of
from devteam.team.schema import Loop, enabled_in
from devteam.workflow.langgraph_ import END, Graph, Route
from devteam.workflow.run_context import RunContext
from devteam.workflow.runner import Workflow
from devteam.workspace.paths import SOURCE_SUFFIXES
from devteam.workspace.repository import entries

Action = Callable[[ReviewContext, ReviewState], None]


class Review(Workflow[ReviewState]):
    def __init__(self, run: RunContext) -> None:
        self._context = ReviewContext(run)

    def graph(self) -> Graph[ReviewState]:
        graph, diff = Graph(ReviewState.model_validate), self._context.diff(self._context.job.head)
        steps: dict[str, tuple[Action, Route[ReviewState]]] = {
            "tests": (find_regressions, lambda _: "review"),
            "review": (read_change, lambda _: "prove"),
            "prove": (prove_findings, self._after_proof),
            "fix": (fix_findings, lambda _: "review"),
        }
        for name, (action, after) in steps.items():
            graph.add(name, partial(self._announced, name, action), after)
        graph.add("conclude", partial(_conclude, self._context), lambda _: "post")
        graph.add("post", partial(_post, self._context), lambda _: END)
        graph.start_at(lambda _: "tests" if diff.files or diff.skipped else "conclude")
        return graph

    def prepare(self, resumed: ReviewState | None) -> None:
        context, run = self._context, self._context.run
        if context.diff(context.job.head).files:
            phases = [phase for phase in run.team.phases if context.job.fix or phase.produces != "files"]
            run.connect(filter(None, [*(role for p in phases for role in (p.role, p.partner)), run.team.judge]))
        remember_dismissals(context)

    def begin(self) -> ReviewState:
        context, repository = self._context, self._context.repository
        if repository.is_dirty():
            diff = context.diff(context.job.head)
            # A CI job may have written its report here, which is no work.
            new = entries(repository.git("ls-files", "-z", "--others", "--exclude-standard"))
            has_work = repository.is_dirty(untracked="no") or any(path.endswith(SOURCE_SUFFIXES) for path in new)
            if has_work and not (diff.files or diff.skipped):
                raise UsageError("All of the work is uncommitted, and a review reads only commits. Commit it first.")
            context.log.notice("Only commits are reviewed. Uncommitted work is neither seen nor touched.")
        return ReviewState(head=context.job.head)

    def result(self, state: ReviewState) -> Result:
        assert state.result
        return state.result

    def stopped(self, state: ReviewState, result: Result) -> Result:
        """What was found by then is not lost, as when the code host refuses the review."""
        stop = result.model_dump(include={"verdict", "reason", "exit_code"})
        if state.result:
            return state.result.model_copy(update=stop)
        for finding in state.findings:
            finding.blocking = blocks(finding, self._context.job.fail_on)
        return result.model_copy(update={"findings": state.findings})

    def _after_proof(self, state: ReviewState) -> str:
        chain = self._context.run.team.chain
        rounds = max((step.loop.max for step in enabled_in(chain) if isinstance(step, Loop)), default=1)
        has_work = any(finding.proven for finding in state.findings) and not state.incomplete
        has_work = has_work and any(self._context.phases_due("files", state))
        return "fix" if self._context.job.fix and has_work and state.round < rounds else "conclude"

    def _announced(self, name: str, action: Action, state: ReviewState) -> None:
        self._context.log.emit(StepStarted(node=name, phase=name))
        action(self._context, state)


def _conclude(context: ReviewContext, state: ReviewState) -> None:
    job, diff = context.job, context.diff(context.job.head)
    landing = context.project.branch.land(state.head, job.branch) if state.fixed else None
    obstacle = landing and landing.obstacle
    for finding in state.fixed:
        # A pull request keeps its bug until someone pushes the fix.
        finding.fixed, finding.blocking = True, bool(obstacle or job.post) and blocks(finding, job.fail_on)
    for finding in state.findings:
        finding.blocking = blocks(finding, job.fail_on)
    for finding in state.findings + state.fixed:
        finding.width = (
            len("".join(context.text(job.head, finding.path).split("\n")[finding.line - 1 : finding.line]).rstrip())
            or 1
        )
    findings = sorted(state.findings + state.fixed, key=lambda found: (not found.blocking, not found.proven))
    blocking, proven = (sum(getattr(finding, flag) for finding in findings) for flag in ("blocking", "proven"))
    reason = f"{blocking} blocking of {len(findings)} findings; {proven} proven." if findings else "No findings."
    if state.dropped:
        reason += f" {len(state.dropped)} dropped."
    if shortfall := _shortfall(context, state):
        reason += f" Under --strict, {shortfall}."
    untested = sorted(diff.private | {path for path in diff.files if not under(job.folder, [path])})
    if untested:
        reason += f" The tests did not run on {', '.join(untested[:3])}, which is secret or outside the project."
    if state.skipped_tests:
        reason += f" {state.skipped_tests} of the project's tests are skipped."
    if state.old_failures:
        reason += f" {remark_on_old_failures(state.old_failures)}"
    if state.not_run:
        reason += " Some of the project's tests did not run."
    if landing:
        where = f"on the branch {landing.branch}, as {obstacle}" if obstacle else "on your branch"
        reason += f" {len(state.fixed)} fixed {where}. Nothing was pushed."
        remarks = context.project.write_policy(context.evidence, state.head).remarks()
        reason = " ".join([reason, *remarks, *context.project.branch.remarks()])
    if not diff.files:
        reason = (
            "No file that a model can review has changed. " + reason
            if diff.skipped
            else "There is no change to review."
        )
    failed = bool(blocking or state.incomplete or shortfall)
    holds = bool(state.tests) and all(state.tests.values()) and not (state.not_run or state.findings or untested)
    state.result = Result(
        verdict="failed" if failed else "passed" if holds else "completed",
        evidence="user" if state.tests else None,
        reason=f"{state.incomplete} {reason}".strip(),
        exit_code=int(failed),
        commit=landing.commit if landing else state.head,
        branch=landing.branch if landing else None,
        tests=Tally(passed=sum(state.tests.values()), total=len(state.tests)),
        not_run=state.not_run,
        findings=findings,
        skipped=diff.skipped,
        dropped=state.dropped,
        strength=state.strength,
    )
    state.result.summary = summary_of(context, state.result) if diff.files or diff.skipped else ""


def _shortfall(context: ReviewContext, state: ReviewState) -> str:
    settings = context.run.settings
    if not (settings.strict and context.diff(context.job.head).files):
        return ""
    if state.not_run or not state.tests:
        return "all the project's tests must run" if state.not_run else "the project must have tests"
    if state.fixed:
        state.strength = measure_strength(context, state)
    return strength_shortfall(state.strength, settings.min_strength) if changes_code(context, state.head) else ""


def _unchanged_lines(context: ReviewContext) -> set[str]:
    """The fingerprints of the lines that the change still adds or removes."""
    job, found = context.job, set[str]()
    for change in context.diff(job.head).files.values():
        now = lines_by_fingerprint(change.path, context.text(job.head, change.path))
        before = lines_by_fingerprint(change.path, context.text(job.base, change.old_path))
        found |= now.keys() ^ before.keys()
    return found


def _post(context: ReviewContext, state: ReviewState) -> None:
    if context.job.post and state.result:
        if state.fixed:  # Lines that were found after a fix are not the pull request's.
            for finding in state.result.findings:
                lines = context.text(context.job.head, finding.path).split("\n")[finding.line - 1 : finding.line]
                change = context.diff(context.job.head).files.get(finding.path)
                is_there = bool(change and change.covers(finding.line, finding.line))
                finding.in_diff = is_there and (
                    not finding.quote or [line.strip() for line in lines] == [finding.quote]
                )
        state.result.posted = post_review(state.result, context.job.head, _unchanged_lines(context), context.log)
