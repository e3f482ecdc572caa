"""The results of one run of tests."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from devteam.checks.outcomes import CheckOutcome, describe, has_crashed, is_the_callers_error, status_of
from devteam.core.result import CheckKind, NotRun
from devteam.core.text import printable, shorten
from devteam.sandbox.protocol import Outcome

WHOLE_RUN = "(the whole run)"
UNFINISHED = "The run ended before this test did."
_ERROR_LINE = re.compile(
    r"^(?:E +)?(\S*(?:Error|Exception)\b.*|fixture .* not found|.*(?:Cannot find|error TS|not found|error:).*)$", re.M
)


@dataclass
class TestRun:
    """`tests` also holds each file, or whole suite, that did not run. It is empty if only the exit code is known."""

    __test__ = False

    outcome: Outcome
    tests: dict[str, CheckOutcome] = field(default_factory=dict)
    skipped: set[str] = field(default_factory=set)
    empty_files: set[str] = field(default_factory=set)
    names_files: bool = False  # The runner is a known one, which can be told to run single files.
    quit_early: bool = False
    # The data files that were opened, where the runner could be watched.
    opened_by_tests: set[str] = field(default_factory=set)
    opened_by_app: set[str] = field(default_factory=set)
    import_paths: set[str] = field(default_factory=set)  # Those of the suite's that the tests needed.
    build_error: str = ""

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
        details = describe(self.outcome) + (
            "\nThe tests were ended before they had finished." if self.quit_early else ""
        )
        crashed = bool(self.outcome.exceeded) or (
            not self.succeeded and has_crashed(self.outcome) and not is_the_callers_error(self.outcome.stderr)
        )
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
    return CheckOutcome(path, "existing", path, "not_run", "No runner is known for it.")


def joined_runs(runs: list[TestRun]) -> TestRun:
    worst = next((run for run in runs if run.ended_badly), next((run for run in runs if not run.succeeded), runs[0]))
    return TestRun(
        worst.outcome,
        {name: test for run in runs for name, test in run.tests.items()},
        {name for run in runs for name in run.skipped},
        {path for run in runs for path in run.empty_files},
        all(run.names_files for run in runs),
        any(run.quit_early for run in runs),
        {path for run in runs for path in run.opened_by_tests},
        {path for run in runs for path in run.opened_by_app},
        {path for run in runs for path in run.import_paths},
    )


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
    text = printable(test.details).strip()
    lead, _, output = text.partition("\n") if WHOLE_RUN in test.id else ("", "", text)
    errors = _ERROR_LINE.findall(output) or re.findall(r"(?m)^E +(.*)", output)[:1]
    # Python names the cause last, and Node.js first.
    line = (errors[-1] if re.search(r"\.py\b", output) else errors[0]) if errors else output[-300:]
    return " ".join(f"{test.obstacle and f'{test.obstacle}.'} {lead} {shorten(line, 300)}".split())
