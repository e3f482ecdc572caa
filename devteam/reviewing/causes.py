"""Finds the change that makes a test fail, by taking parts of the change back and running the test again."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from devteam.checks.outcomes import CheckOutcome
from devteam.core.result import Finding
from devteam.reviewing.changeset import Changeset
from devteam.reviewing.diff import Edit
from devteam.reviewing.findings import fingerprint
from devteam.sandbox.protocol import File, Files
from devteam.workspace.paths import SOURCE_SUFFIXES, is_runnable_test, is_test_path
from devteam.workspace.repository import applied

_MOST_TRIALS, _MOST_SECONDS = 12, 60
RunTests = Callable[[Files, list[str]], dict[str, CheckOutcome]]  # Runs some test files on a version of the code.


def findings_by_cause(changeset: Changeset, run_tests: RunTests, failing: Sequence[CheckOutcome]) -> list[Finding]:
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
    changes: dict[str, File | None] = {path: restored}
    paths = sorted({test.path for test in failing} & files.keys())
    ran = run_tests(applied(changes, files), paths)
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
    finding = _finding(
        tests, path, text.count("\n", 0, definition.start()) + 1 if definition else 1, fingerprint(tests[0].id)
    )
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
