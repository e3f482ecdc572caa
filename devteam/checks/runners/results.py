"""The results of one run of tests."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from devteam.checks.outcomes import CheckOutcome, describe, has_crashed, is_the_callers_error, status_of
from devteam.core.result import CheckKind, NotRun
from devteam.core.text import printable, shorten
from devteam.sandbox.protocol import Outcome

WHOLE_RUN = "(the whole run)"
_ERROR_LINE = re.compile(
    r"^(?:E +)?(\S*(?:Error|Exception)\b.*|fixture .* not found|.*(?:Cannot find|error TS|not found|error:).*)$", re.M
)
# The exception that ends a Python traceback, whatever it is called, with the next line if the first only announces it.
_RAISED = re.compile(r"(?m)^Traceback \(most recent call last\):\n(?: .*\n|\n|\[.*\n)+(\w.*(?:(?<=:)\n.+)?)")
_MINIFIED_LINE = re.compile(r"(?m)^(?!E |\S*(?:Error|Exception)\b).{500,}")  # Node.js prints the line that threw.
_RAISED_UNDER_PYTEST = re.compile(r"(?m)^(?!E ).*\nE +((?!File )[\w.]+(?:: .*|$)|assert .*)")


@dataclass
class Coverage:
    """What pytest's tests call. A test's name lacks its parameters here."""

    seconds: dict[str, float] = field(default_factory=dict)  # By test.
    callers: dict[str, dict[str, list[str]]] = field(default_factory=dict)  # Tests, by a function's path and name.

    @property
    def watched(self) -> set[str]:
        """The tests that were seen to call any of the project's functions."""
        return {test for functions in self.callers.values() for tests in functions.values() for test in tests}

    def add(self, other: "Coverage") -> None:
        self.seconds |= other.seconds
        for path, functions in other.callers.items():
            for name, tests in functions.items():
                self.callers.setdefault(path, {}).setdefault(name, []).extend(tests)


@dataclass
class TestRun:
    """`tests` also holds each file, or whole suite, that did not run. It is empty if only the exit code is known."""

    __test__ = False

    outcome: Outcome
    tests: dict[str, CheckOutcome] = field(default_factory=dict)
    skipped: set[str] = field(default_factory=set)
    skip_reasons: dict[str, str] = field(default_factory=dict)  # By the test's name, where its runner gives one.
    empty_files: set[str] = field(default_factory=set)
    names_files: bool = False  # The runner is a known one, which can be told to run single files.
    quit_early: bool = False
    # The data files that were opened, where the runner could be watched.
    opened_by_tests: set[str] = field(default_factory=set)
    opened_by_app: set[str] = field(default_factory=set)
    import_paths: set[str] = field(default_factory=set)  # The suite's import paths that the tests needed.
    build_error: str = ""
    seconds: float = 0
    used_workers: bool = False
    coverage: Coverage = field(default_factory=Coverage)  # Only of a slow suite, on the code before a change.

    @property
    def succeeded(self) -> bool:
        clean_exit = self.outcome.exit_code == 0 and not self.outcome.exceeded and not self.quit_early
        return clean_exit and all(test.passed for test in self.tests.values())

    @property
    def ended_badly(self) -> bool:
        """A run can break although no one test fails."""
        return not self.succeeded and all(test.passed for test in self.tests.values())

    @property
    def passing(self) -> list[str]:
        return [name for name, test in self.tests.items() if test.passed]

    @property
    def failing(self) -> list[CheckOutcome]:
        return [test for test in self.tests.values() if test.ran and not test.passed]

    @property
    def not_run(self) -> list[CheckOutcome]:
        return [test for test in self.tests.values() if not test.ran]

    def as_one_check(self, name: str, kind: CheckKind) -> CheckOutcome:
        details = describe(self.outcome)
        if self.quit_early:
            details += "\nThe tests were ended before they had finished."
        app_crashed = has_crashed(self.outcome) and not is_the_callers_error(self.outcome.stderr)
        crashed = bool(self.outcome.exceeded) or (app_crashed and not self.succeeded)
        return CheckOutcome(name, kind, name, status_of(self.succeeded, crashed), details)

    def unused_name(self, name: str) -> str:
        """Outside pytest, two tests can have one name."""
        number, numbered = 1, name
        while numbered in self.tests or numbered in self.skipped:
            number += 1
            numbered = f"{name} ({number})"
        return numbered


def whole_run(folder: str) -> str:
    return f"{folder}::{WHOLE_RUN}" if folder else WHOLE_RUN


def without_runner(path: str) -> CheckOutcome:
    return CheckOutcome(path, "existing", path, "not_run", "No runner is known for it.", cause="no_runner")


def joined_runs(runs: list[TestRun]) -> TestRun:
    """The joined run has the exit code and the output of the worst one."""
    worst = max(runs, key=lambda run: (run.ended_badly, not run.succeeded))
    joined = TestRun(worst.outcome, names_files=all(run.names_files for run in runs))
    for run in runs:
        joined.tests |= run.tests
        joined.skipped |= run.skipped
        joined.skip_reasons |= run.skip_reasons
        joined.empty_files |= run.empty_files
        joined.quit_early |= run.quit_early
        joined.opened_by_tests |= run.opened_by_tests
        joined.opened_by_app |= run.opened_by_app
        joined.import_paths |= run.import_paths
        joined.used_workers |= run.used_workers
        joined.seconds += run.seconds
        joined.coverage.add(run.coverage)
    return joined


def by_file(tests: Iterable[CheckOutcome]) -> list[NotRun]:
    """One entry for each file, with the cause of its first test."""
    grouped: dict[str, list[CheckOutcome]] = {}
    for test in tests:
        grouped.setdefault("." if test.id.startswith(WHOLE_RUN) else test.path, []).append(test)
    entries = []
    for path, group in grouped.items():
        is_partial = "::" in group[0].id and WHOLE_RUN not in group[0].id
        count = f"{len(group)} test{'s' * (len(group) > 1)}: " if is_partial else ""
        entries.append(NotRun(path=path, cause=count + cause_of(group[0])))
    return entries


def cause_of(test: CheckOutcome) -> str:
    """Why a test failed or did not run, in one line."""
    summary, output = "", printable(test.details).strip()
    if WHOLE_RUN in test.id:
        summary, _, output = output.partition("\n")
    output = _MINIFIED_LINE.sub("", output).strip() or output
    if raised := _RAISED.findall(output) or _RAISED_UNDER_PYTEST.findall(output):
        line = raised[-1]
    elif errors := _ERROR_LINE.findall(output) or re.findall(r"(?m)^E +(.*)", output)[:1]:
        line = errors[-1] if re.search(r"\.py\b", output) else errors[0]  # Only Python names the cause last.
    else:
        ending = output[-300:].split("\n")
        whole_lines = ending[1:] if len(output) > 300 and ending[1:] else ending
        line = " ".join(one for one in whole_lines if one.strip("-=_ "))
    obstacle = f"{test.obstacle}." if test.obstacle else ""
    return " ".join(f"{obstacle} {summary} {shorten(line, 300)}".split())
