"""Ends a review: lands its fixes, words its result, and posts it."""

from typing import TYPE_CHECKING

from devteam.checks.baseline import remark_on_old_failures
from devteam.checks.gate import strength_shortfall
from devteam.core.result import Finding, Result, Tally
from devteam.environment.manifests import under
from devteam.reviewing.changeset import Changeset
from devteam.reviewing.findings import blocks, lines_by_fingerprint
from devteam.reviewing.github import post_review
from devteam.reviewing.regressions import TestComparison
from devteam.reviewing.summary import summary_of
from devteam.workflow.context import StepContext
from devteam.workflow.steps.commands import remarks_on_failed_steps
from devteam.workspace.branch import Landing

if TYPE_CHECKING:
    from devteam.workflow.targets.pull_request import PullRequest


def conclude(target: "PullRequest", context: StepContext) -> Result:
    state, job, diff = context.state, target.job, target.submitted.diff
    tests, incomplete = state.comparison or TestComparison(), state.findings.incomplete or state.abandoned or ""
    landing = target.fix_branch.land(state.head, job.branch) if state.head != job.head else None
    findings = _ranked_findings(target, context, is_fix_pending=job.post or bool(landing and landing.obstacle))
    shortfall = _strict_shortfall(target, context, tests)
    untested = sorted(diff.private | {path for path in diff.files if not under(job.folder, [path])})

    sentences = [incomplete, "" if diff.files else "No file that a model can review has changed."]
    sentences += _on_findings(findings, len(state.findings.dropped))
    sentences += [f"Under --strict, {shortfall}."] if shortfall else []
    sentences += _on_tests(tests, untested) + _on_fixes(target, context, landing)
    sentences += [*state.caveats, *remarks_on_failed_steps(state)]
    has_change = bool(diff.files or diff.skipped)

    failed = bool(any(finding.blocking for finding in findings) or incomplete or shortfall)
    holds = bool(tests.passed) and all(tests.passed.values()) and not (tests.not_run or state.findings.open or untested)
    result = Result(
        verdict="failed" if failed else "passed" if holds else "completed",
        evidence="user" if tests.passed else None,
        reason=" ".join(dict.fromkeys(filter(None, sentences))) if has_change else "There is no change to review.",
        exit_code=int(failed),
        commit=landing.commit if landing else state.head,
        branch=landing.branch if landing else None,
        tests=Tally(passed=sum(tests.passed.values()), total=len(tests.passed)),
        not_run=tests.not_run,
        findings=findings,
        skipped=diff.skipped,
        dropped=state.findings.dropped,
        strength=tests.strength,
        fallbacks=state.fallbacks,
    )
    result.summary = summary_of(diff, target.description(state), result) if has_change else ""
    return result


def post(target: "PullRequest", result: Result) -> None:
    change = target.submitted
    if result.branch:  # Lines that were found after a fix are not the pull request's.
        for finding in result.findings:
            is_same_line = not finding.quote or _line_of(change, finding).strip() == finding.quote
            finding.in_diff = is_same_line and change.diff.covers(finding.path, finding.line)
    result.posted = post_review(result, change.head, _changed_lines(change), target.run.log)


def _ranked_findings(target: "PullRequest", context: StepContext, is_fix_pending: bool) -> list[Finding]:
    """A pull request keeps its bug until someone pushes the fix, so a fixed finding can still block."""
    findings = context.state.findings.open + context.state.findings.fixed
    for finding in findings:
        finding.blocking = blocks(finding, target.job.fail_on) and (is_fix_pending or not finding.fixed)
        finding.width = len(_line_of(target.submitted, finding).rstrip()) or 1
        if finding.quote and not (finding.proven or finding.evidence):
            finding.evidence = "This team writes no proof for it."
    return sorted(findings, key=lambda finding: (not finding.blocking, not finding.proven))


def _strict_shortfall(target: "PullRequest", context: StepContext, tests: TestComparison) -> str:
    settings, change = context.run.settings, target.under_test(context.state)
    if not (settings.strict and target.submitted.diff.files):
        return ""
    if tests.not_run or not tests.passed:
        return "all the project's tests must run" if tests.not_run else "the project must have tests"
    if context.state.head != target.job.head:
        tests.strength = change.measure_strength(context.project.gate.strength)
    return strength_shortfall(tests.strength, settings.min_strength) if change.change.changes_code else ""


def _on_findings(findings: list[Finding], dropped: int) -> list[str]:
    blocking, proven = sum(one.blocking for one in findings), sum(one.proven for one in findings)
    counted = f"{blocking} blocking of {len(findings)} findings; {proven} proven." if findings else "No findings."
    return [counted, f"{dropped} dropped." if dropped else ""]


def _on_tests(tests: TestComparison, untested: list[str]) -> list[str]:
    sentences = []
    if untested:
        sentences.append(f"The tests did not run on {', '.join(untested[:3])}, which is secret or outside the project.")
    if tests.skipped:
        sentences.append(f"{tests.skipped} of the project's tests are skipped.")
    sentences.append(remark_on_old_failures(tests.old_failures))
    if tests.not_run:
        sentences.append("Some of the project's tests did not run.")
    return sentences


def _on_fixes(target: "PullRequest", context: StepContext, landing: Landing | None) -> list[str]:
    state, sentences = context.state, []
    if left := sorted(state.evidence.own_paths - context.files.keys() - {*state.findings.proofs.values()}):
        sentences.append(
            f"The team's tests are delivered only with a fix that they pass, so these are not: {', '.join(left)}."
        )
    if landing:
        where = f"on the branch {landing.branch}, as {landing.obstacle}" if landing.obstacle else "on your branch"
        sentences.append(f"{len(state.findings.fixed) or 'A failing step is'} fixed {where}. Nothing was pushed.")
        sentences += context.policy.remarks() + target.fix_branch.remarks()
    return sentences


def _line_of(change: Changeset, finding: Finding) -> str:
    return "".join(change.text(finding.path).split("\n")[finding.line - 1 : finding.line])


def _changed_lines(change: Changeset) -> set[str]:
    """The fingerprints of the lines that the change adds or removes."""
    found: set[str] = set()
    for file in change.diff.files.values():
        now = lines_by_fingerprint(file.path, change.text(file.path))
        found |= now.keys() ^ lines_by_fingerprint(file.path, change.old_text(file.old_path)).keys()
    return found
