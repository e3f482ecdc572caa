"""Sums up, for `doctor`, why tests of a run failed, were skipped or did not run."""

from collections.abc import Mapping

from devteam.checks.runners.results import TestRun, cause_of
from devteam.core.text import printable
from devteam.environment.ecosystem import OWN_COMMAND, Environment

_MOST_CAUSES = 20


def failures(run: TestRun) -> list[str]:
    return _by_cause({test.id: cause_of(test) for test in run.failing})


def not_run(run: TestRun) -> list[str]:
    return _by_cause({test.id: cause_of(test) for test in run.not_run})


def skips(run: TestRun) -> list[str]:
    """A test that only the sandbox makes skip is among those that did not run."""
    return _by_cause({name: run.skip_reasons.get(name, "") for name in sorted(run.skipped - run.tests.keys())})


def passed_over(environment: Environment, run: TestRun) -> list[str]:
    """The Python files that hold tests, and of which the runner reported none."""
    if run.quit_early or not run.names_files:
        return []
    reported = {name.partition("::")[0] for name in [*run.tests, *run.skipped]}
    found = [path for suite in environment.suites if suite.framework != OWN_COMMAND for path in suite.tests]
    return [path for path in found if path.endswith(".py") and path not in reported]


def _by_cause(causes: Mapping[str, str]) -> list[str]:
    """A line for each cause, with the commonest first. `causes` are given by the tests' names."""
    groups: dict[str, list[str]] = {}
    for name, cause in causes.items():
        groups.setdefault(" ".join(cause.split()) or "No reason is given.", []).append(name)
    ordered = sorted(groups.items(), key=lambda group: -len(group[1]))
    lines = []
    for cause, (first, *others) in ordered[:_MOST_CAUSES]:
        lines.append(printable(f"{first}{f' and {len(others)} more' if others else ''}: {cause}"))
    if rest := sum(len(names) for _, names in ordered[_MOST_CAUSES:]):
        lines.append(f"{rest} more, with other causes")
    return lines
