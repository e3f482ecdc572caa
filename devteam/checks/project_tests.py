"""Runs a project's own tests, and a new test among them. Whatever did not run becomes an outcome of its own."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from devteam.checks.outcomes import Cause, CheckOutcome, describe
from devteam.checks.runners.results import TestRun, joined_runs, whole_run, without_runner
from devteam.core.result import CheckKind
from devteam.environment.detect import standalone_suite
from devteam.environment.ecosystem import OWN_COMMAND, PLAIN_COMMAND, Environment, Suite
from devteam.sandbox.protocol import Files, Outcome

RunSuite = Callable[[Files, Suite, CheckKind, Sequence[str]], TestRun]
_NO_TESTS = 5  # pytest's exit code when it finds no test.
_ASSERTION_ERRORS = ("", "AssertionError", "Failed")  # How a test fails once it has got as far as the code.


@dataclass(frozen=True)
class ProjectTests:
    environment: Environment
    run_suite: RunSuite

    def all(self, files: Files, kind: CheckKind = "existing") -> TestRun | None:
        """None if the project has no tests."""
        runs = [self._whole(files, suite, kind) for suite in self.environment.suites_with_tests]
        if not runs and self.environment.unclaimed:
            return TestRun(Outcome(1, "", ""), {path: without_runner(path) for path in self.environment.unclaimed})
        return joined_runs(runs) if runs else None

    def only(self, files: Files, paths: Sequence[str]) -> dict[str, CheckOutcome]:
        """The tests of these files. Under pytest, a test's name can stand in for a path."""
        owners = {path: self.environment.suite_for(path.partition("::")[0]) for path in paths}
        chosen = {suite: [path for path in paths if owners[path] == suite] for suite in self.environment.suites}
        runs = [self.run_suite(files, suite, "existing", own) for suite, own in chosen.items() if own]
        return {name: test for run in runs for name, test in run.tests.items()}

    def new_file(self, files: Files, path: str, fallback_command: str | None, others: Files) -> TestRun:
        """`others` are the files without any new test. `fallback_command` is the team's, and takes a path."""
        suite, folder = self.environment.suite_for(path), self.environment.folder
        standalone = standalone_suite(path, folder, suite)
        is_fallback = suite and suite.framework == OWN_COMMAND and suite.command == fallback_command
        if suite and suite != standalone and not is_fallback:
            run = self.run_suite(files, suite, "test", [path])
            if own := self._tests_of_file(run, path, suite, others, can_run_alone=bool(standalone)):
                return TestRun(Outcome(0, "", ""), own, names_files=run.names_files, quit_early=run.quit_early)
            if not standalone:
                return self._without_tests_of_file(run, path, suite, others)
        if standalone:
            return self.run_suite(files, standalone, "test", [path])
        relative = path.removeprefix(f"{folder}/") if folder else path
        command = f"{fallback_command or 'false'} {shlex.quote(relative)}"
        return self.run_suite(files, Suite(folder, PLAIN_COMMAND, command, ""), "test", ())

    def _tests_of_file(
        self, run: TestRun, path: str, suite: Suite, others: Files, can_run_alone: bool
    ) -> dict[str, CheckOutcome]:
        """The tests that a new file adds to a run of the project's own command."""
        if run.names_files and (own := {name: test for name, test in run.tests.items() if test.path == path}):
            return own
        if can_run_alone and (run.names_files or not run.tests):
            return {}
        known = self.run_suite(others, suite, "existing", ())
        return {name: test for name, test in run.tests.items() if name not in known.tests}

    def _without_tests_of_file(self, run: TestRun, path: str, suite: Suite, others: Files) -> TestRun:
        """The result for a new file of which the project's own command reported no test."""
        if not (run.tests or self.run_suite(others, suite, "existing", ()).tests):
            return run  # The command has only an exit code.
        has_run = bool(run.tests) or (run.names_files and not run.quit_early and not run.skipped)
        details = "The project's test command ran no test of this file." if has_run else describe(run.outcome)
        check = CheckOutcome(path, "test", path, "not_run", details, cause="not_picked_up" if has_run else None)
        return TestRun(run.outcome, {path: check})

    def _whole(self, files: Files, suite: Suite, kind: CheckKind) -> TestRun:
        found = self.run_suite(files, suite, kind, ())
        run, name = replace(found, tests=dict(found.tests)), whole_run(suite.folder)
        if not run.passing:  # Errors that arise outside the app's code then point to a broken set-up.
            for test in [t for t in run.tests.values() if t.error not in _ASSERTION_ERRORS and not t.raised_in_app]:
                run.tests[test.id] = replace(test, status="not_run")
        reason, cause = _why_not_run(run, suite)
        if reason:
            name, details = run.unused_name(name), f"`{suite.shown}` {reason}.\n{describe(run.outcome)}"
            run.tests[name] = CheckOutcome(name, "existing", suite.shown, "not_run", details, cause=cause)
        elif not run.tests:
            run.tests[name] = replace(run.as_one_check(name, "existing"), title=suite.shown)
        return run


def _why_not_run(run: TestRun, suite: Suite) -> tuple[str, Cause | None]:
    """What the suite's command did in place of running its tests, if anything."""
    if run.outcome.exceeded:
        return run.outcome.exceeded, None
    if run.quit_early and not run.not_run:
        return "ended before all its tests had run" if run.tests else "did not start", None
    if run.tests:
        return "", None
    if run.skipped:
        return "skipped every test", None
    if run.names_files and run.outcome.exit_code in (0, _NO_TESTS):
        return "found no test" if suite.tests and not run.empty_files else "", None
    if run.outcome.exit_code in (126, 127):
        return "did not start", None
    return "" if run.succeeded else "fails, and reports no single tests", "one_result"


def checks_of(run: TestRun, path: str, source: str) -> list[CheckOutcome]:
    """The outcomes of a tester's file."""
    checks = list(run.tests.values())
    # With every test passed or skipped, a bad ending still counts against the app.
    ended_badly = run.ended_badly and (run.quit_early or run.outcome.exit_code != _NO_TESTS)
    if ended_badly or not (checks or run.names_files):
        checks.append(run.as_one_check(path, "test"))
    return [
        replace(
            check,
            id=check.id if check.id.startswith(path) else f"{path}::{check.id}",
            source=check.source or ("" if check.passed else source),
            # A function that a test calls may rightly raise, if the test's input is not allowed.
            status="failed" if check.crashed and check.raised_in_app and not check.timed_out else check.status,
        )
        for check in checks
    ]
