"""Runs the project's own tests at the merge base and at the head. Only a new failure is a finding.

Its cause is found by taking parts of the change back, and running the test again.
"""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from pydantic import BaseModel

from devteam.checks.baseline import causes_of, covers, lacks_a_package, require_tested, shell_tests_not_run, successors
from devteam.checks.dependencies import find_undeclared_imports, removed_dependencies
from devteam.checks.evaluator import BECAME_FLAKY, INSTALLATION, Evaluator, missing_test
from devteam.checks.evidence import Evidence
from devteam.checks.mutation.meter import StrengthMeter
from devteam.checks.outcomes import CheckOutcome, Report
from devteam.checks.runners.results import WHOLE_RUN, TestRun, by_file, without_runner
from devteam.checks.whole_suite import users_import_paths
from devteam.core.events import Checked
from devteam.core.result import Finding, LinterResult, NotRun, Strength
from devteam.reviewing.changeset import Changeset
from devteam.reviewing.diff import Edit
from devteam.reviewing.findings import fingerprint
from devteam.sandbox.protocol import Files, Outcome
from devteam.storage.event_log import EventLog
from devteam.workspace.paths import SOURCE_SUFFIXES, is_runnable_test, is_test_path
from devteam.workspace.repository import applied

Tests = dict[str, CheckOutcome]
_MOST_TRIALS, _MOST_SECONDS = 12, 60
RunTests = Callable[[Files, list[str]], Tests]  # Runs some test files on a version of the code.


class TestComparison(BaseModel):
    """What the project's tests and linters did with the change."""

    passed: dict[str, bool] = {}  # For each test, whether it passed.
    not_run: list[NotRun] = []
    skipped: int = 0
    old_failures: dict[str, str] = {}  # The tests that fail without the change too, each with its cause.
    strength: Strength | None = None
    linters: list[LinterResult] = []


@dataclass(frozen=True)
class ChangeUnderTest:
    change: Changeset
    evaluator: Evaluator
    evidence: Evidence
    log: EventLog

    def compare(self) -> tuple[TestComparison, list[Finding]]:
        before, after, lacking = self._run_both_versions()
        renamed = successors(before.tests, after)
        old = {renamed.get(name, name): test for name, test in before.tests.items()}
        now = after.tests | _failures_of_the_whole_run(before, after)
        self._log_results(now, old)

        broken = [test for test in now.values() if not test.ran and self._is_the_changes_fault(test, old)]
        failing = _new_failures(now, old, broken)
        not_run = self._not_run(now, broken, lacking, has_results=bool(after.passing or failing))
        gone = _gone(old, now)
        vanished = [missing_test(name, after) for name in gone if not self._is_taken_out(name, after)]
        passed = {name: test.passed for name, test in now.items()} | {test.id: False for test in vanished}

        findings = _findings_by_cause(self.change, self._run_some, self._without_flaky(failing) + vanished)
        findings += _lost_tests([name for name in gone if name not in passed], after)
        findings += self._undeclared_imports() if after.passing else []
        if after.skipped:
            self.log.notice(f"{len(after.skipped)} of the project's tests are skipped.")
        old_failures = causes_of([test for test in after.failing if _failed(old.get(test.id))])
        skipped = len(after.skipped)
        return TestComparison(passed=passed, not_run=not_run, skipped=skipped, old_failures=old_failures), findings

    def measure_strength(self, meter: StrengthMeter) -> Strength | None:
        """Plants bugs in the lines that the change brings."""
        change, changed = self.change, self.change.diff.files
        run = self.evaluator.run_project_tests(self.evidence, change.head)
        passing = [test for test in run.tests.values() if test.passed] if run else []
        if not (passing and change.changes_code):
            return None
        before = {path: file for path, file in change.files.items() if path not in changed}
        before |= {path: old for path, file in changed.items() if (old := change.old_files.get(file.old_path))}
        return meter.measure(Report(self.evidence, passing), change.files, before)

    def _run_both_versions(self) -> tuple[TestRun, TestRun, list[str]]:
        """The two runs, and notes on what only the head declares and the sandbox lacks."""
        evaluator, nothing = self.evaluator, TestRun(Outcome(0, "", ""))
        before = evaluator.run_project_tests(self.evidence, self.change.base) or nothing
        lacked = list(evaluator.suite.provider.lacking) if before.tests else []
        after = evaluator.run_project_tests(self.evidence, self.change.head) or nothing
        lacking = [note for note in evaluator.suite.provider.lacking if note not in lacked] if after.tests else []
        return before, self._on_the_users_import_path(before, after), lacking

    def _on_the_users_import_path(self, before: TestRun, after: TestRun) -> TestRun:
        """Runs the tests again without `src` on the path, if only the change makes them need it there."""
        files = self.change.files
        needs_src = "src" in after.import_paths - {*users_import_paths(before, files, self.evidence)}
        if not needs_src or any(b"PYTHONPATH" in file.data for file in files.values()):
            return after
        for commit in (self.change.base, self.change.head):
            environment = self.evaluator.environment(self.evidence, commit)
            environment.suites = [replace(suite, import_paths=(".",)) for suite in environment.suites]
        return self.evaluator.run_project_tests(self.evidence, self.change.head) or after

    def _run_some(self, files: Files, paths: list[str]) -> Tests:
        return self.evaluator.run_test_files(self.evidence, self.change.head, files, paths)

    def _log_results(self, now: Tests, old: Tests) -> None:
        checks = [test.rendered() for test in now.values()]
        for check in checks:
            check.failed_before = not check.passed and _failed(old.get(check.id))
        self.log.emit(Checked(commit=self.change.head, checks=checks))

    def _not_run(self, now: Tests, broken: list[CheckOutcome], lacking: list[str], has_results: bool) -> list[NotRun]:
        """Stops the run if tests that the change did not break could not run, unless the user allows that."""
        environment = self.evaluator.environment(self.evidence)
        unguarded = [test for test in now.values() if not test.ran and test not in broken]
        if not (has_results or unguarded):
            cause = "No test passes, with or without the change."
            unguarded = [replace(test, details=f"{cause}\n{test.details}") for test in now.values()]
        # Tests in a language that no suite runs matter if the change is in that language.
        suffixes = tuple({f".{path.rpartition('.')[2]}" for path in self.change.diff.files} - {".sh"})
        unguarded += [
            without_runner(path) for path in environment.unclaimed if path.endswith(suffixes) and path not in now
        ]
        if lacking and not unguarded:
            unguarded = [CheckOutcome(WHOLE_RUN, "existing", WHOLE_RUN, "not_run", lacking[0])]
        gaps = self.evaluator.gaps(self.evidence, self.change.head) if unguarded else []
        allowed = require_tested(unguarded, gaps, self.evaluator.suite.settings, self.log) if unguarded else []
        return allowed + by_file(broken) + shell_tests_not_run(environment, now)

    def _without_flaky(self, failing: list[CheckOutcome]) -> list[CheckOutcome]:
        if not failing:
            return []
        evaluator = self.evaluator
        files = evaluator.shareable(self.evidence, self.change.files)
        flaky = evaluator.find_flaky(self.evidence, failing, files, self.change.head)
        for name in sorted(flaky):
            self.log.notice(f"{name} is flaky, with and without the change, so it is no finding.", warning=True)
        return [
            replace(test, details=f"{BECAME_FLAKY}\n{test.details}") if test.id in evaluator.unsteady else test
            for test in failing
            if test.id not in flaky
        ]

    def _undeclared_imports(self) -> list[Finding]:
        """The tests cannot show these, as the sandbox has more packages than a user's install."""
        change, findings = self.change, []
        imports = find_undeclared_imports(self.evaluator, self.evidence, change.files, change.old_files)
        for path, module, problem in [*imports, *removed_dependencies(change.files, change.old_files)]:
            if path not in change.diff.files:
                continue
            statement = re.compile(rf"\b(from|import) (.*\W)?{re.escape(module)}\b")
            line = next((n for n, text in enumerate(change.text(path).split("\n"), 1) if statement.search(text)), 1)
            name, in_diff = fingerprint(path, module), change.diff.covers(path, line)
            findings.append(
                Finding(fingerprint=name, path=path, line=line, severity="major", problem=problem, in_diff=in_diff)
            )
        return findings

    def _is_the_changes_fault(self, test: CheckOutcome, old: Tests) -> bool:
        """For a test that did not run."""
        if (earlier := old.get(test.id)) and not earlier.passed:
            return False
        if any(other.passed and (name == test.id or covers(test, name)) for name, other in old.items()):
            return True
        files = self.change.files
        did_not_run_before = any(
            name == test.path or covers(other, test.id) for name, other in old.items() if not other.ran
        )
        is_new = test.path in files and not did_not_run_before
        return is_new and test.cause != "unfinished" and not lacks_a_package(test, files)

    def _is_taken_out(self, name: str, after: TestRun) -> bool:
        """Whether the change skips or removes a test. One that is only absent from the report has stopped loading."""
        place, function = name.partition("::")[0], name.partition("[")[0]
        if {name, place} & after.skipped or any(other.partition("[")[0] == function for other in after.tests):
            return True
        title = re.split(r"::| > ", function)[-1].removesuffix("()")
        is_still_loaded = any(other.partition("::")[0] == place for other in after.tests)
        for file in self.change.diff.files.values():
            is_its_file = file.old_path == place or PurePosixPath(file.old_path).stem in re.split(r"[./:]", place)
            if is_its_file and (file.path not in self.change.files or is_still_loaded):
                return True
            lost_its_title = self.change.old_text(file.old_path).count(title) > self.change.text(file.path).count(title)
            if (is_its_file or is_test_path(file.old_path)) and lost_its_title:
                return True
        return False


def _failed(test: CheckOutcome | None) -> bool:
    return bool(test and test.ran and not test.passed)


def _new_failures(now: Tests, old: Tests, broken: list[CheckOutcome]) -> list[CheckOutcome]:
    failing = [test for test in now.values() if _failed(test) and not _failed(old.get(test.id))]
    # Tests that an early end kept from running are one fault, and a failing test may be its cause.
    unfinished = [test for test in broken if test.cause == "unfinished"]
    return failing + [test for test in broken if test not in unfinished] + ([] if failing else unfinished[:1])


def _gone(old: Tests, now: Tests) -> list[str]:
    """The tests that passed, and of which the new report says nothing."""
    not_run = [test for test in now.values() if not test.ran]
    absent = [name for name, test in old.items() if test.passed and name not in now and not name.endswith(WHOLE_RUN)]
    return [name for name in absent if not any(covers(test, name) for test in not_run)]


def _failures_of_the_whole_run(before: TestRun, after: TestRun) -> Tests:
    failures = []
    if after.ended_badly and not before.ended_badly:
        failures.append(after.as_one_check(WHOLE_RUN, "existing"))
    if after.build_error and not before.build_error and before.tests:
        failures.append(CheckOutcome(INSTALLATION, "existing", INSTALLATION, "failed", after.build_error))
    for path in sorted(after.empty_files & {name.partition("::")[0] for name in before.passing}):
        failures.append(CheckOutcome(path, "existing", path, "not_run", "It ends without running any test."))
    return {failure.id: failure for failure in failures}


def _lost_tests(names: list[str], after: TestRun) -> list[Finding]:
    """One finding for each file in which the change skips or removes tests that passed."""
    groups: dict[tuple[str, str], list[str]] = {}
    for name in names:
        path = name.partition("::")[0] if "::" in name else ""
        groups.setdefault((path, "skips" if {name, path} & after.skipped else "removes"), []).append(name)
    findings = []
    for (path, verb), group in groups.items():
        named = ", ".join(group[:3]) + (f" and {len(group) - 3} more" if group[3:] else "")
        problem = f"Tests that passed no longer run, as the change {verb} them: {named}."
        findings.append(Finding(fingerprint=fingerprint(*group), path=path, severity="minor", problem=problem))
    return findings


def _findings_by_cause(changeset: Changeset, run_tests: RunTests, failing: Sequence[CheckOutcome]) -> list[Finding]:
    """A finding for each edit without which some of the tests pass, and one for each file of the remaining tests."""
    if not failing:
        return []
    diff = changeset.diff
    edits = [edit for change in diff.files.values() for edit in change.edits if not is_runnable_test(edit.path)]
    traces = "\n".join(test.details for test in failing)
    edits.sort(key=lambda e: (is_test_path(e.path), not e.path.endswith(SOURCE_SUFFIXES), e.path not in traces))
    left, findings, deadline = list(failing), [], time.monotonic() + _MOST_SECONDS
    has_one_cause = len(edits) == 1 and not any(test.path in diff.files for test in failing)
    for suspects in [] if has_one_cause else list(_trials(edits))[:_MOST_TRIALS]:
        if left and time.monotonic() < deadline and (passing := _passing_without(changeset, run_tests, suspects, left)):
            findings.append(_at_edit(suspects[0], passing, is_certain=len(suspects) == 1))
            left = [test for test in left if test not in passing]
    # A test that the change itself brings or edits may be its own cause.
    own = [test for test in left if test.path in diff.files or not edits]
    for path in dict.fromkeys(test.path for test in own):
        findings.append(_at_test(changeset, [test for test in own if test.path == path]))
    if rest := [test for test in left if test not in own]:
        edit = next((e for e in edits if all((e.path, e.line) != (f.path, f.line) for f in findings)), edits[0])
        findings.append(_at_edit(edit, rest, is_certain=has_one_cause))
        findings[-1].fingerprint = findings[-1].fingerprint if has_one_cause else fingerprint("tests", edit.path)
    return findings


def _trials(edits: Sequence[Edit]) -> Iterator[list[Edit]]:
    """Single edits first. Then whole files, whose edits may only work together."""
    yield from ([edit] for edit in edits[: _MOST_TRIALS - 3])
    for path in dict.fromkeys(edit.path for edit in edits):
        own = [edit for edit in edits if edit.path == path]
        if own[1:] or own[0] not in edits[: _MOST_TRIALS - 3]:
            yield own


def _passing_without(
    changeset: Changeset, run_tests: RunTests, edits: Sequence[Edit], failing: Sequence[CheckOutcome]
) -> list[CheckOutcome]:
    path, files = edits[0].path, changeset.files
    change = changeset.diff.files[path]
    restored = changeset.old_files.get(change.old_path)
    if restored and path in files and len(edits) < len(change.edits):
        old, lines = restored.data.split(b"\n"), files[path].data.split(b"\n")
        for edit in sorted(edits, key=lambda edit: -edit.new.start):
            lines[edit.new.start - 1 : edit.new.stop - 1] = old[edit.old.start - 1 : edit.old.stop - 1]
        restored = replace(restored, data=b"\n".join(lines))
    paths = sorted({test.path for test in failing} & files.keys())
    ran = run_tests(applied({path: restored}, files), paths)
    passing = {name for name, test in ran.items() if test.passed}
    loading = {test.path for test in ran.values() if test.passed}
    return [test for test in failing if test.id in passing or (test.id in loading and not test.ran)]


def _at_edit(edit: Edit, tests: Sequence[CheckOutcome], *, is_certain: bool) -> Finding:
    where = "" if is_certain else " The cause could not be narrowed down to these lines."
    finding = _finding(tests, edit.path, edit.line, fingerprint("tests", edit.path, edit.first_text))
    finding.problem, finding.in_diff = finding.problem + where, edit.is_in_head
    return finding


def _at_test(changeset: Changeset, tests: Sequence[CheckOutcome]) -> Finding:
    path, _, name = tests[0].id.partition("::")
    if path not in changeset.files:
        path = next(iter(changeset.diff.files), "")
    text, title = changeset.text(path), re.escape(re.split(r"::| > ", name.partition("[")[0])[-1])
    definition = re.search(rf"def {title}\(|\(\s*['\"`]{title}['\"`]", text) if title else None
    line = text.count("\n", 0, definition.start()) + 1 if definition else 1
    finding = _finding(tests, path, line, fingerprint(tests[0].id))
    finding.in_diff = changeset.diff.covers(path, finding.line)
    return finding


def _finding(tests: Sequence[CheckOutcome], path: str, line: int, name: str) -> Finding:
    subject = f"{len(tests)} tests fail" if tests[1:] else f"The test {tests[0].title} fails"
    return Finding(
        fingerprint=name,
        path=path,
        line=line,
        severity="critical",
        problem=f"{subject} with this change, and did not before.",
        proven=True,
        failing_test=tests[0].id,
        failing_tests=[test.id for test in tests],
        evidence=tests[0].details,
    )
