"""The project's own tests, at the merge base and at the head. Only a new failure is a finding."""

import re

from devteam.checks.suites import WHOLE_RUN, SuiteRun
from devteam.reviewing.desk import Desk, ReviewState
from devteam.reviewing.findings import fingerprint
from devteam.run.errors import Unavailable
from devteam.run.events import Checked
from devteam.run.result import Check, Finding
from devteam.workspace.paths import is_runnable_test


def run_tests(desk: Desk, commit: str) -> SuiteRun | None:
    """None if that commit has no tests."""
    files, command = desk.files(commit), desk.runtime.settings.test_command or desk.runtime.team.app.test_command
    if not command and not any(map(is_runnable_test, files)):
        return None
    desk.log.progress(f"running the tests of {commit[:7]}")
    return desk.bench.project_suite(files, command)


def find_regressions(desk: Desk, state: ReviewState) -> None:
    before, after = run_tests(desk, desk.job.base), run_tests(desk, state.head)
    old = before.tests if before and not before.ran_nothing else {}
    if after and after.ran_nothing and not any(test.passed for test in old.values()):
        raise Unavailable(
            f"The project has tests, but none could run:\n{after.complaint}\n"
            "Give --test-command, or an --image that has what they need."
        )
    now = dict(after.tests) if after else {}
    # A run can break without any one test failing: it hangs, quits early, or ends in an error.
    ended_well_before = not before or before.succeeded or (bool(old) and not before.quit_early)
    if after and not after.succeeded and all(test.passed for test in now.values()) and ended_well_before:
        now[WHOLE_RUN] = after.as_one_check(WHOLE_RUN, "existing")
    desk.log.emit(Checked(commit=state.head, checks=list(now.values())))
    failing = [test for name, test in now.items() if not test.passed and (name not in old or old[name].passed)]
    if failing and (again := run_tests(desk, state.head)):
        flaky = [test for test in failing if test.id in again.tests and again.tests[test.id].passed]
        for test in flaky:
            desk.log.notice(f"{test.id} failed once and then passed, so it is no finding.", warning=True)
            failing.remove(test)
    state.tests = {name: test.passed for name, test in now.items()}
    state.findings += [_finding(desk, state, test) for test in failing]
    gone = [name for name, test in old.items() if test.passed and name not in now]
    if gone and not failing:
        problem = f"{len(gone)} tests that passed no longer run, such as {gone[0]}."
        path = gone[0].partition("::")[0]
        state.findings.append(Finding(fingerprint=fingerprint(*gone), path=path, severity="minor", problem=problem))


def _finding(desk: Desk, state: ReviewState, test: Check) -> Finding:
    path, _, name = test.id.partition("::")
    if path not in desk.files(state.head):
        path = next(iter(desk.diff(state.head).files), "")
    text = desk.text(state.head, path)
    definition = re.search(rf"def {re.escape(name.partition('[')[0].rpartition('::')[2])}\(", text)
    return Finding(
        fingerprint=fingerprint(test.id),
        path=path,
        line=text.count("\n", 0, definition.start()) + 1 if definition else 1,
        severity="critical",
        problem=f"The test {test.title} fails with this change, and did not before.",
        proven=True,
        failing_test=test.id,
        evidence=test.actual,
    )
