"""Which checks run which lines, so that a planted bug meets only those that could catch it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from devteam.checks.mutation.mutants import Mutant
from devteam.checks.mutation.probes import JobResult, Probe, pytest_step
from devteam.environment.ecosystem import Suite
from devteam.environment.manifests import joined

Lines = dict[str, set[int]]  # By path.
_MOST_TESTS = 400  # For one bug. Their ids must fit into a variable.
_SLOWDOWN, _GRACE_SECONDS = 3, 2.0  # A probe that takes longer with a bug in place hangs.


@dataclass
class _PlainRun:
    probe: Probe
    lines: Lines

    def is_blind_to(self, path: str) -> bool:
        """Whether the probe may have run a file without leaving a trace."""
        return not self.lines or not (path.endswith(".py") or self.probe.traces_node)


@dataclass
class _PytestRun:
    suite: Suite
    by_test: dict[str, Lines]
    at_import: Lines  # The lines that ran outside any test.
    testers: set[str]  # The tests that the tester wrote.
    seconds: float

    def is_blind_to(self, test: str, path: str) -> bool:
        """A tester's test that shows no line may have run the app with an environment of its own, and so untraced."""
        return test in self.testers and not (self.by_test[test] and path.endswith(".py"))

    def tests_for(self, mutant: Mutant) -> list[str]:
        runs_at_import = _reaches(self.at_import, mutant)
        tests = []
        for test, lines in self.by_test.items():
            may_depend_on_import = runs_at_import and (mutant.path in lines or test in self.testers)
            if _reaches(lines, mutant) or may_depend_on_import or self.is_blind_to(test, mutant.path):
                tests.append(test)
        if runs_at_import and not tests:
            tests = list(self.by_test)
        return tests[:_MOST_TESTS]

    def may_have_loaded(self, path: str) -> bool:
        by_a_test = any(path in lines or self.is_blind_to(test, path) for test, lines in self.by_test.items())
        return by_a_test or path in self.at_import


@dataclass
class Coverage:
    _plain: list[_PlainRun] = field(default_factory=list)
    _pytest: list[_PytestRun] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self._plain or self._pytest)

    def add_plain(self, probe: Probe, traced: JobResult) -> None:
        lines: Lines = {}
        for _, path, line in traced.lines:
            lines.setdefault(path, set()).add(line)
        self._plain.append(_PlainRun(replace(probe, seconds=_limit(traced.seconds), is_sound=True), lines))

    def add_pytest(self, suite: Suite, tests: Sequence[str], testers: set[str], traced: JobResult) -> None:
        run = _PytestRun(suite, {test: {} for test in tests if "\n" not in test}, {}, testers, _limit(traced.seconds))
        for test, path, line in traced.lines:
            lines = run.by_test.get(_from_root(suite, test), {}) if test else run.at_import
            lines.setdefault(path, set()).add(line)
        self._pytest.append(run)

    def probes_for(self, mutant: Mutant) -> list[Probe]:
        """The probes that could catch a bug, with the quickest first."""
        plain = [run.probe for run in self._plain if _reaches(run.lines, mutant) or run.is_blind_to(mutant.path)]
        probes = sorted(plain, key=lambda probe: probe.seconds)
        for run in self._pytest:
            if tests := run.tests_for(mutant):
                probes.append(Probe((pytest_step(run.suite, tests),), seconds=run.seconds))
        return probes

    def may_have_loaded(self, path: str) -> bool:
        by_plain = any(path in run.lines or run.is_blind_to(path) for run in self._plain)
        return by_plain or any(run.may_have_loaded(path) for run in self._pytest)


def _reaches(lines: Lines, mutant: Mutant) -> bool:
    return not lines.get(mutant.path, set()).isdisjoint(mutant.lines)


def _limit(seconds: float) -> float:
    return round(seconds * _SLOWDOWN + _GRACE_SECONDS, 2)


def _from_root(suite: Suite, test: str) -> str:
    path, separator, name = test.partition("::")
    return joined(suite.folder, path) + separator + name
