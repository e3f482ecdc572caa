"""With `review --fix`: a repair need not fix every proven finding, but what it delivers must pass the gate."""

from typing import TYPE_CHECKING

from devteam.checks.evaluator import INSTALLATION
from devteam.checks.evidence import Baseline
from devteam.checks.gate import Delivery
from devteam.checks.outcomes import Report
from devteam.checks.runners.results import WHOLE_RUN
from devteam.checks.whole_suite import users_import_paths
from devteam.core.result import Finding, Suggestion
from devteam.core.text import shorten, unix_lines
from devteam.reviewing.diff import single_edit
from devteam.reviewing.proofs import all_pass
from devteam.reviewing.regressions import TestComparison
from devteam.sandbox.protocol import Files, plain_files
from devteam.team.messages import message
from devteam.workflow.context import StepContext

if TYPE_CHECKING:
    from devteam.workflow.targets.pull_request import PullRequest


def baseline_for(
    target: "PullRequest", context: StepContext, tests: TestComparison, findings: list[Finding]
) -> Baseline:
    """The tests that pass must keep passing, and those that fail with these findings must pass again."""
    files, evidence = target.submitted.files, context.evidence
    passing = [name for name, passed in tests.passed.items() if passed]
    to_fix = [name for finding in findings for name in finding.failing_tests if name not in passing]
    unloadable_files = [name for name in to_fix if name in files]
    run = context.project.evaluator.run_project_tests(evidence, target.job.head)
    return Baseline(
        existing=passing + [name for name in to_fix if name not in unloadable_files and not _is_whole_run(name)],
        awaited=unloadable_files + ([] if passing else [name for name in to_fix if WHOLE_RUN in name]),
        ended_well=any(map(_is_whole_run, to_fix)),
        import_paths=users_import_paths(run, files, evidence) if run else evidence.baseline.import_paths,
    )


def accept(target: "PullRequest", context: StepContext, role: str, accepted: str) -> str:
    """Commits the repair on top of `accepted`, with the team's tests that it makes pass. Or returns an objection."""
    state, report, tests = context.state, context.evaluate(), context.state.comparison
    assert tests
    fixed = [finding for finding in target.findings_to_fix(state) if _is_fixed(context, finding, report)]
    answers_a_step = any(outcome.failure for outcome in state.outcomes.values())
    if not (fixed or answers_a_step):
        return message("steps.fixed_nothing")
    passing_files = {path: text for path, text in state.evidence.tests.files.items() if all_pass([path], report)}
    files = {**context.files, **plain_files(passing_files)}
    evidence = state.evidence.with_tests(files=passing_files, sessions={})
    evidence.baseline = baseline_for(target, context, tests, fixed)
    result = context.project.gate.decide(Delivery(evidence, files, _written(target, files), is_proven=True))
    if result.verdict != "passed":
        failures = [shorten(check.actual, 1_500) for check in result.checks if not check.passed]
        return "\n".join([result.reason, *failures[:1]])

    if fixed and accepted == target.job.head:
        fixed[0].suggestion = _suggestion(target, context.files, fixed[0].path)
    problems = "\n".join(f"- {finding.path}: {' '.join(finding.problem.split())}" for finding in fixed)
    subject = "Fix what the review proved" if fixed else "Fix what a step of the review reported"
    changes = {path: files.get(path) for path in {*files, *context.project.repository.files(accepted)}}
    state.head = target.fix_branch.commit(accepted, changes, role, f"{subject}\n\n{problems}".strip())
    tests.passed |= {name: True for finding in fixed for name in finding.failing_tests}
    tests.not_run = [entry for entry in tests.not_run if not any(c.path == entry.path and c.ran for c in report.checks)]
    for finding in fixed:
        state.findings.mark_fixed(finding)
    return ""


def _is_whole_run(name: str) -> bool:
    return name == INSTALLATION or WHOLE_RUN in name


def _is_fixed(context: StepContext, finding: Finding, report: Report) -> bool:
    if _is_whole_run(finding.failing_test):
        return bool(report.checks) and not any(check.kind == "existing" for check in report.failing)
    return all_pass(finding.failing_tests or [context.state.findings.proofs[finding.fingerprint]], report)


def _written(target: "PullRequest", files: Files) -> list[str]:
    """Putting a file back as the base branch has it edits no evidence."""
    submitted, before = target.submitted.files, target.submitted.old_files
    return [path for path in {*submitted, *files} if files.get(path) not in (submitted.get(path), before.get(path))]


def _suggestion(target: "PullRequest", files: Files, path: str) -> Suggestion | None:
    """Only where applying the suggestion gives exactly the code that was tested."""
    change = target.submitted
    differing = {other for other in {*files, *change.files} if files.get(other) != change.files.get(other)}
    if differing != {path} or path not in files or path not in change.diff.files:
        return None
    edit = single_edit(unix_lines(change.text(path)), unix_lines(files[path].text or ""))
    if edit and change.diff.files[path].covers(edit[0], edit[1]):
        return Suggestion(first_line=edit[0], last_line=edit[1], text=edit[2])
    return None
