"""Runs tests again, to learn whether they fail only now and then."""

import time
from collections.abc import Collection, Iterator

from devteam.checks.outcomes import CheckOutcome
from devteam.checks.project_tests import ProjectTests
from devteam.checks.suite import CheckSuite
from devteam.sandbox.protocol import Files

MOST_REPEATS = 20
_FEWEST_REPEATS, _SECONDS = 2, 60.0
BECAME_FLAKY = "It fails only now and then, and never did without the change. So the change made the code unreliable."


def passing_on_retry(suite: CheckSuite, files: Files, names: Collection[str]) -> set[str]:
    """Which of these failed tests pass a second time. Their files run first, and the whole suite only if need be."""
    with suite.afresh():
        alone = suite.project_tests.only(files, _paths_of(names, files))
    if all(name in alone and not alone[name].passed for name in names):
        return set()
    with suite.afresh():  # One may fail only after the tests before it.
        again = suite.project_tests.all(files)
    return set(names).intersection(again.passing if again else ())


def failures_on_repeat(
    suite: CheckSuite, files: Files, names: Collection[str], times: int, runner: ProjectTests | None = None
) -> Iterator[CheckOutcome]:
    """The first failure of each of these tests, when they are repeated `times` times or until the time is up."""
    runner, waiting, deadline = runner or suite.project_tests, set(names), time.monotonic() + _SECONDS
    for number in range(times):
        if not waiting or (number >= _FEWEST_REPEATS and time.monotonic() > deadline):
            return
        with suite.afresh():
            tests = runner.only(files, _paths_of(waiting, files))
            if waiting.isdisjoint(tests):  # The runner cannot be told which files to run.
                tests = run.tests if (run := runner.all(files)) else {}
        waiting.intersection_update(tests)
        failed = [tests[name] for name in sorted(waiting) if not tests[name].passed]
        waiting -= {test.id for test in failed}
        yield from failed


def _paths_of(names: Collection[str], files: Files) -> list[str]:
    return sorted({name.partition("::")[0] for name in names} & files.keys())
