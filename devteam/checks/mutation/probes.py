"""A probe is a piece of evidence in a form that runs many times over inside the sandbox.

Each is traced once, so that a planted bug meets only the probes that reach its lines.
"""

import json
import posixpath
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace

from devteam.checks.evidence import example_id
from devteam.checks.mutation.mutants import Mutant
from devteam.checks.outcomes import TRACEBACK
from devteam.checks.report import Report
from devteam.checks.runners.startup import WEB_PORT
from devteam.checks.runners.tests import test_script
from devteam.checks.suite import CheckSuite
from devteam.core.text import shorten
from devteam.environment.detect import standalone_suite
from devteam.environment.ecosystem import Environment, Suite
from devteam.environment.manifests import joined
from devteam.environment.python.ecosystem import PYTEST, pytest_suite
from devteam.sandbox.protocol import Files, plain_files
from devteam.workspace.paths import is_runnable_test

_MOST_WORKERS, _OUTPUT_BYTES = 4, 100_000_000
Lines = dict[str, set[int]]  # By path.
_MOST_TESTS = 400  # For one bug. Their ids must fit into a variable.
_SLOWDOWN, _GRACE_SECONDS = 3, 2.0  # A probe that takes longer with a bug in place hangs.


@dataclass(frozen=True)
class Step:
    """A command and what it must give. None accepts anything, and `like` are globs for other right output."""

    command: str
    stdout: str | None = None
    exit_code: int | None = 0
    like: tuple[str, ...] = ()


@dataclass(frozen=True)
class Probe:
    """Steps that run in order, in `folder`, after the `server` command has started."""

    steps: tuple[Step, ...]
    folder: str = ""
    server: str = ""
    seconds: float = 86_400
    is_sound: bool = False  # It is known to pass on the unchanged code.
    traces_node: bool = False  # It starts Node.js itself. A test runner would hide which lines ran.


@dataclass(frozen=True)
class Job:
    """The probes to try on a planted bug. Without a bug, one probe is traced on the unchanged code."""

    bug: Mutant | None
    probes: Sequence[Probe]


@dataclass(frozen=True)
class JobResult:
    """Only a traced job has `seconds` and `lines`. A line is a pytest test's id or nothing, a path and a number."""

    passed: bool
    seconds: float = 0
    lines: Sequence[tuple[str, str, int]] = ()


def plain_probes(report: Report, environment: Environment, has_server: bool) -> Iterator[Probe]:
    """A probe for each check but the pytest tests, which are chosen one by one for each bug."""
    evidence, folder, passing = report.evidence, environment.folder, report.passing
    server = evidence.app.run_command if has_server else ""
    for path, number, session in evidence.numbered_sessions():
        steps = []
        for position, example in enumerate(session, start=1):
            if example_id(path, number, position) in passing:
                steps += [Step(c.line, c.stdout, c.exit_code, tuple(c.like)) for c in example]
            else:  # It must still run, since a later example may need what it leaves.
                steps += [Step(c.line, None, None) for c in example]
        yield Probe(tuple(steps), folder, server, traces_node=not has_server)
    for line in evidence.user.commands:
        yield Probe((Step(line),), folder)
    for path in filter(is_runnable_test, evidence.tests.files):
        if evidence.app.test_command and not (standalone_suite(path, folder) or environment.suite_for(path)):
            yield Probe((Step(f"{evidence.app.test_command} {shlex.quote(path)}"),))
    for suite in environment.suites:
        has_tests = suite in environment.suites_with_tests or any(map(suite.takes, evidence.tests.files))
        if has_tests and suite.framework != PYTEST:
            yield Probe((Step(test_script(suite)),))


def pytest_groups(report: Report, environment: Environment) -> dict[Suite, list[str]]:
    """The pytest tests that pass, by the suite that runs them. The tester's come first."""
    groups: dict[Suite, list[str]] = {}
    for check in sorted(report.standing, key=lambda check: check.kind != "test"):
        if check.passed and check.path.endswith(".py") and "::" in check.id and not check.commands:
            suite = environment.suite_for(check.path)
            if suite and suite.framework == PYTEST:
                groups.setdefault(suite, []).append(check.id)
            elif check.kind == "test":
                groups.setdefault(pytest_suite(environment.folder), []).append(check.id)
    return groups


def pytest_step(suite: Suite, tests: Sequence[str], *, to_trace: bool = False) -> Step:
    """`tests` are ids or files. While they are traced, all of them run, and old failures do not matter."""
    parts = (test.partition("::") for test in tests)
    relative = [posixpath.relpath(path, suite.folder or ".") + mark + name for path, mark, name in parts]
    if to_trace:
        script = f"PYTEST_PLUGINS=devteam_trace\n{test_script(suite, relative)}"
        return Step(f"({script}\n); [ $? -le 1 ]")  # Above that, pytest itself broke, and no line was seen.
    return Step(f"export DEVTEAM_MOST_FAILURES=1\n{test_script(suite, relative)}")


@dataclass(frozen=True)
class ProbeRunner:
    """Runs jobs on `files` in the sandbox. `targets` are the files that get bugs."""

    suite: CheckSuite
    files: Files
    targets: Sequence[str]
    in_copies: bool  # Whether jobs may run side by side, each in a copy of the files.
    notes: list[str]  # Gets the cause if a run breaks off.

    def run(self, jobs: Sequence[Job], seconds: float) -> dict[int, JobResult]:
        """The results of the jobs that ended in time, by their positions."""
        tools = {"plan.json": self._plan(jobs, seconds), "tracing/sitecustomize.py": "import devteam_trace\n"}
        self.suite.sandbox.install("strength", plain_files(tools))
        self.suite.load(self.files, "")
        ran = self.suite.sandbox.run('python "$DEVTEAM_TOOLS/checks/run_probes.py"', seconds + 30, _OUTPUT_BYTES)
        if cause := ran.exceeded or ran.stderr.strip().rpartition("\n")[2]:
            self.notes.append(f"Planting bugs broke off: {shorten(cause, 200)}.")
        results = {}
        for line in ran.stdout.split("\n"):
            with suppress(ValueError):
                position, result = json.loads(line)
                results[position] = JobResult(**result)
        return results

    def _plan(self, jobs: Sequence[Job], seconds: float) -> str:
        numbers: dict[Probe, int] = {}  # Many jobs share a probe, so each is listed once.
        listed = []
        for job in jobs:
            bug = job.bug and {name: getattr(job.bug, name) for name in ("path", "start", "end", "text")}
            listed.append({"bug": bug, "probes": [numbers.setdefault(probe, len(numbers)) for probe in job.probes]})
        plan = {
            "seconds": seconds,
            "workers": _MOST_WORKERS if self.in_copies else 1,
            "port": WEB_PORT,
            "crash": TRACEBACK.pattern,
            "targets": self.targets,
            "probes": list(map(asdict, numbers)),
            "jobs": listed,
        }
        return json.dumps(plan)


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
