"""Which checks run which lines, so that a planted bug meets only those that could catch it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from devteam.checks.mutation.mutants import Mutant
from devteam.checks.mutation.probes import Probe, pytest_step
from devteam.environment.ecosystem import Suite
from devteam.environment.manifests import joined

Lines = dict[str, set[int]]  # By path.
_MOST_TESTS = 400  # For one bug. Their ids must fit into a variable.
_SLOWDOWN, _GRACE_SECONDS = 3, 2.0  # A probe that takes longer with a bug in place hangs.


@dataclass
class _PytestRun:
    """`at_import` are the lines that ran outside any test. `own` are the tester's tests."""

    suite: Suite
    by_test: dict[str, Lines]
    at_import: Lines
    own: set[str]
    seconds: float

    def tests_of(self, mutant: Mutant) -> list[str]:
        is_shared = _reaches(self.at_import, mutant)
        # A test that shows no line may have run the app with an environment of its own, and so untraced.
        tests = [
            test
            for test, lines in self.by_test.items()
            if _reaches(lines, mutant)
            or (is_shared and mutant.path in lines)
            or (test in self.own and (is_shared or not lines or not mutant.path.endswith(".py")))
        ]
        return (tests or (list(self.by_test) if is_shared else []))[:_MOST_TESTS]


@dataclass
class Coverage:
    _plain: list[tuple[Probe, Lines]] = field(default_factory=list)
    _pytest: list[_PytestRun] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self._plain or self._pytest)

    def add_plain(self, probe: Probe, outcome: Mapping[str, Any]) -> None:
        lines: Lines = {}
        for _, path, line in outcome["lines"]:
            lines.setdefault(path, set()).add(line)
        self._plain.append((replace(probe, seconds=_limit(outcome["seconds"]), is_sound=True), lines))

    def add_pytest(self, suite: Suite, tests: Sequence[str], own: set[str], outcome: Mapping[str, Any]) -> None:
        run = _PytestRun(suite, {test: {} for test in tests if "\n" not in test}, {}, own, _limit(outcome["seconds"]))
        for test, path, line in outcome["lines"]:
            lines = run.by_test.get(_rooted(suite, test), {}) if test else run.at_import
            lines.setdefault(path, set()).add(line)
        self._pytest.append(run)

    def probes_for(self, mutant: Mutant) -> list[Probe]:
        """The quickest first."""
        plain = [p for p, lines in self._plain if _reaches(lines, mutant) or _is_blind(p, lines, mutant.path)]
        chosen = [(run, tests) for run in self._pytest if (tests := run.tests_of(mutant))]
        by_pytest = [Probe((pytest_step(run.suite, tests),), seconds=run.seconds) for run, tests in chosen]
        return sorted(plain, key=lambda probe: probe.seconds) + by_pytest

    def may_have_loaded(self, path: str) -> bool:
        return any(path in lines or _is_blind(probe, lines, path) for probe, lines in self._plain) or any(
            path in run.at_import
            or any(
                path in lines or (t in run.own and not (lines and path.endswith(".py")))
                for t, lines in run.by_test.items()
            )
            for run in self._pytest
        )


def _reaches(lines: Lines, mutant: Mutant) -> bool:
    return not lines.get(mutant.path, set()).isdisjoint(mutant.lines)


def _is_blind(probe: Probe, lines: Lines, path: str) -> bool:
    return not lines or not (path.endswith(".py") or probe.traces_node)


def _limit(seconds: float) -> float:
    return round(seconds * _SLOWDOWN + _GRACE_SECONDS, 2)


def _rooted(suite: Suite, test: str) -> str:
    path, mark, name = test.partition("::")
    return joined(suite.folder, path) + mark + name
