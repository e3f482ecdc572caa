"""The project's own tests, at the merge base and at the head. Only a new failure is a finding."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from devteam.checks.baseline import covers, lacks_a_package, require_tested, shell_tests_not_run, successors
from devteam.checks.dependencies import removed_dependencies, undeclared_imports
from devteam.checks.evaluator import INSTALLATION, missing_test
from devteam.checks.flakes import BECAME_FLAKY
from devteam.checks.old_failures import causes_of
from devteam.checks.outcomes import CheckOutcome
from devteam.checks.report import Report
from devteam.checks.runners.results import UNFINISHED, WHOLE_RUN, TestRun, by_file, without_runner
from devteam.checks.whole_suite import users_import_paths
from devteam.core.events import Checked
from devteam.core.result import Finding, Strength
from devteam.review.causes import findings_by_cause
from devteam.review.context import ReviewContext
from devteam.review.findings import fingerprint
from devteam.review.state import ReviewState
from devteam.sandbox.protocol import Outcome
from devteam.workspace.paths import SOURCE_SUFFIXES, is_test_path


def find_regressions(context: ReviewContext, state: ReviewState) -> None:
    evaluator, evidence, nothing = context.project.evaluator, context.evidence, TestRun(Outcome(0, "", ""))
    before = evaluator.project_tests(evidence, context.job.base) or nothing
    lacked = list(evaluator.suite.provider.lacking) if before.tests else []
    after = evaluator.project_tests(evidence, state.head) or nothing
    lacks = [note for note in evaluator.suite.provider.lacking if note not in lacked] if after.tests else []
    after = _on_the_users_import_path(context, state.head, before, after)
    renamed = successors(before.tests, after)
    old = {renamed.get(name, name): test for name, test in before.tests.items()}
    now = after.tests | _failures_of_the_whole(before, after)
    checks = [test.rendered() for test in now.values()]
    for check in checks:
        check.failed_before = not check.passed and _failed(old.get(check.id))
    context.log.emit(Checked(commit=state.head, checks=checks))

    failing = [test for test in now.values() if test.ran and not test.passed and not _failed(old.get(test.id))]
    not_run = [test for test in now.values() if not test.ran]
    broken = [test for test in not_run if _is_the_changes_fault(context, test, old)]
    unguarded = [test for test in not_run if test not in broken]
    # Tests that an early end kept from running are one fault, and a failing test may be its cause.
    unfinished = [test for test in broken if test.details == UNFINISHED]
    failing += [test for test in broken if test not in unfinished] + ([] if failing else unfinished[:1])
    if now and not (after.passing or failing or unguarded):
        unguarded = [
            replace(test, details=f"No test passes, with or without the change.\n{test.details}")
            for test in now.values()
        ]
    unguarded += _unclaimed(context, now)
    if lacks and not unguarded:  # The tests did not run with what the change declares.
        unguarded = [CheckOutcome(WHOLE_RUN, "existing", WHOLE_RUN, "not_run", lacks[0])]
    gaps = evaluator.gaps(evidence, state.head) if unguarded else []
    state.not_run = require_tested(unguarded, gaps, context.run.settings, context.log) + by_file(broken)
    state.not_run += shell_tests_not_run(evaluator.environment(evidence), now)

    flaky = set[str]()
    if failing:
        flaky = evaluator.flaky_among(
            evidence, failing, evaluator.shareable(evidence, context.project.base_files), state.head
        )
    for name in sorted(flaky):
        context.log.notice(f"{name} is flaky, with and without the change, so it is no finding.", warning=True)
    state.tests = {name: test.passed for name, test in now.items()}
    state.old_failures = causes_of([test for test in after.failing if _failed(old.get(test.id))])
    failing = [
        replace(test, details=f"{BECAME_FLAKY}\n{test.details}") if test.id in evaluator.unsteady else test
        for test in failing
        if test.id not in flaky
    ]
    gone = [name for name, test in old.items() if test.passed and name not in now and not name.endswith(WHOLE_RUN)]
    gone = [name for name in gone if not any(covers(test, name) for test in not_run)]
    vanished = [missing_test(name, after) for name in gone if not _is_taken_out(context, name, after)]
    state.tests |= {test.id: False for test in vanished}
    if failing or vanished:
        state.findings += findings_by_cause(context, state.head, failing + vanished)
    state.findings += _lost([name for name in gone if name not in state.tests], after)
    state.findings += _undeclared(context, state.head) if after.passing else []
    state.skipped_tests = len(after.skipped)
    if after.skipped:
        context.log.notice(f"{len(after.skipped)} of the project's tests are skipped.")
    if context.job.asks_opinions:
        state.strength = measure_strength(context, state)


def _on_the_users_import_path(context: ReviewContext, head: str, before: TestRun, after: TestRun) -> TestRun:
    """Runs the tests again without `src` on the path, if only the change makes them need that favour."""
    evaluator, files = context.project.evaluator, context.repository.files(head)
    allowed = users_import_paths(before, files, context.evidence)
    if "src" not in after.import_paths - {*allowed} or any(b"PYTHONPATH" in file.data for file in files.values()):
        return after
    for commit in (context.job.base, head):
        environment = evaluator.environment(context.evidence, commit)
        environment.suites = [replace(suite, import_paths=(".",)) for suite in environment.suites]
    return evaluator.project_tests(context.evidence, head) or after


def _undeclared(context: ReviewContext, head: str) -> list[Finding]:
    """The tests cannot show these, as the sandbox has more packages than a user's install."""
    files, before = context.repository.files(head), context.repository.files(context.job.base)
    imports = undeclared_imports(context.project.evaluator, context.evidence, files, before)
    findings = []
    for path, module, problem in [*imports, *removed_dependencies(files, before)]:
        statement = re.compile(rf"\b(from|import) (.*\W)?{re.escape(module)}\b")
        line = next(
            (at for at, text in enumerate(context.text(head, path).split("\n"), 1) if statement.search(text)), 1
        )
        finding = Finding(
            fingerprint=fingerprint(path, module), path=path, line=line, severity="major", problem=problem
        )
        finding.in_diff = context.diff(head).covers(path, line)
        if path in context.diff(head).files and finding.fingerprint not in context.dismissed:
            findings.append(finding)
    return findings


def changes_code(context: ReviewContext, head: str) -> bool:
    files = context.repository.files(head)
    return any(
        path in files and path.endswith(SOURCE_SUFFIXES) and not is_test_path(path) for path in context.diff(head).files
    )


def measure_strength(context: ReviewContext, state: ReviewState) -> Strength | None:
    """Bugs are planted in the lines that the change brings."""
    files, changes = context.repository.files(state.head), context.diff(state.head).files
    run = context.project.evaluator.project_tests(context.evidence, state.head)
    passing = [test for test in run.tests.values() if test.passed] if run else []
    if not (passing and changes_code(context, state.head)):
        return None
    base = context.repository.files(context.job.base)
    before = {path: file for path, file in files.items() if path not in changes}
    before |= {path: base[change.old_path] for path, change in changes.items() if change.old_path in base}
    return context.project.gate.strength.measure(Report(context.evidence, passing), files, before)


def _failed(test: CheckOutcome | None) -> bool:
    return bool(test and test.ran and not test.passed)


def _failures_of_the_whole(before: TestRun, after: TestRun) -> dict[str, CheckOutcome]:
    failures = []
    if after.ended_badly and not before.ended_badly:
        failures.append(after.as_one_check(WHOLE_RUN, "existing"))
    if after.build_error and not before.build_error and before.tests:
        failures.append(CheckOutcome(INSTALLATION, "existing", INSTALLATION, "failed", after.build_error))
    for path in sorted(after.empty_files & {name.partition("::")[0] for name in before.passing}):
        failures.append(CheckOutcome(path, "existing", path, "not_run", "It ends without running any test."))
    return {failure.id: failure for failure in failures}


def _is_the_changes_fault(context: ReviewContext, test: CheckOutcome, old: dict[str, CheckOutcome]) -> bool:
    if (earlier := old.get(test.id)) and not earlier.passed:
        return False
    if any(other.passed and (name == test.id or covers(test, name)) for name, other in old.items()):
        return True
    files = context.project.base_files
    is_new = test.path in files and not any(
        name == test.path or covers(other, test.id) for name, other in old.items() if not other.ran
    )
    return is_new and test.details != UNFINISHED and not lacks_a_package(test, files)


def _unclaimed(context: ReviewContext, now: dict[str, CheckOutcome]) -> list[CheckOutcome]:
    """Tests in a language that no suite runs matter if the change is in that language."""
    suffixes = tuple({f".{path.rpartition('.')[2]}" for path in context.diff(context.job.head).files} - {".sh"})
    paths = context.project.evaluator.environment(context.evidence).unclaimed
    return [without_runner(path) for path in paths if path.endswith(suffixes) and path not in now]


def _is_taken_out(context: ReviewContext, name: str, after: TestRun) -> bool:
    """Whether the change skips or removes a test. One that is only absent from the report has stopped loading."""
    place, function = name.partition("::")[0], name.partition("[")[0]
    if {name, place} & after.skipped or any(other.partition("[")[0] == function for other in after.tests):
        return True
    title = re.split(r"::| > ", function)[-1].removesuffix("()")
    is_still_loaded = any(other.partition("::")[0] == place for other in after.tests)
    files, words = context.project.base_files, set(re.split(r"[./:]", place))
    for change in context.diff(context.job.head).files.values():
        old, new = context.text(context.job.base, change.old_path), context.text(context.job.head, change.path)
        is_its_file = change.old_path == place or PurePosixPath(change.old_path).stem in words
        if is_its_file and (change.path not in files or is_still_loaded):
            return True
        if (is_its_file or is_test_path(change.old_path)) and old.count(title) > new.count(title):
            return True
    return False


def _lost(names: list[str], after: TestRun) -> list[Finding]:
    """One finding for each file in which the change skips or removes tests that passed."""
    groups: dict[tuple[str, bool], list[str]] = {}
    for name in names:
        path = name.partition("::")[0] if "::" in name else ""
        groups.setdefault((path, bool({name, path} & after.skipped)), []).append(name)
    findings = []
    for (path, is_skipped), group in groups.items():
        named = ", ".join(group[:3]) + (f" and {len(group) - 3} more" if group[3:] else "")
        problem = (
            f"Tests that passed no longer run, as the change {'skips' if is_skipped else 'removes'} them: {named}."
        )
        findings.append(Finding(fingerprint=fingerprint(*group), path=path, severity="minor", problem=problem))
    return findings
