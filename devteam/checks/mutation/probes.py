"""A probe is a piece of evidence in a form that runs many times over inside the sandbox."""

import json
import posixpath
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from devteam.checks.evidence import example_id
from devteam.checks.outcomes import TRACEBACK
from devteam.checks.report import Report
from devteam.checks.runners.startup import WEB_PORT
from devteam.checks.runners.tests import test_script
from devteam.checks.suite import CheckSuite
from devteam.core.text import shorten
from devteam.environment.ecosystem import Environment, Suite
from devteam.environment.python.ecosystem import PYTEST, pytest_suite
from devteam.sandbox.protocol import Files, text_file
from devteam.workspace.paths import is_runnable_test

_MOST_WORKERS, _OUTPUT_BYTES = 4, 100_000_000


@dataclass(frozen=True)
class Step:
    """None expects nothing."""

    command: str
    stdout: str | None = None
    exit_code: int | None = 0
    like: tuple[str, ...] = ()


@dataclass(frozen=True)
class Probe:
    """`is_sound` once it is known to pass on the unchanged code. Node.js runners hide which lines they ran."""

    steps: tuple[Step, ...]
    folder: str = ""
    server: str = ""
    seconds: float = 86_400
    is_sound: bool = False
    traces_node: bool = False


def plain_probes(report: Report, environment: Environment, is_web: bool) -> Iterator[Probe]:
    """All but the pytest tests."""
    evidence, folder, passing = report.evidence, environment.folder, report.passing
    for path, number, session in evidence.numbered_sessions():
        steps = [
            Step(c.line, c.stdout, c.exit_code, tuple(c.like))
            if example_id(path, number, at) in passing
            else Step(c.line, None, None)
            for at, example in enumerate(session, start=1)
            for c in example
        ]
        yield Probe(tuple(steps), folder, evidence.app.run_command if is_web else "", traces_node=not is_web)
    yield from (Probe((Step(line),), folder) for line in evidence.user.commands)
    for path in filter(is_runnable_test, evidence.tests.files):
        if not (path.endswith(".py") or environment.suite_for(path)) and evidence.app.test_command:
            yield Probe((Step(f"{evidence.app.test_command} {shlex.quote(path)}"),))
    for suite in environment.suites:
        if suite.framework != PYTEST and (
            suite in environment.suites_with_tests or any(map(suite.takes, evidence.tests.files))
        ):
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


def run_jobs(
    suite: CheckSuite,
    files: Files,
    targets: Sequence[str],
    notes: list[str],
    jobs: Sequence[tuple[dict[str, Any] | None, Sequence[Probe]]],
    seconds: float,
    *,
    in_copies: bool,
) -> dict[int, dict[str, Any]]:
    """The outcomes of the jobs that ended in time, by number. `notes` gets the cause if the run breaks off."""
    numbers = {probe: at for at, probe in enumerate(dict.fromkeys(probe for _, probes in jobs for probe in probes))}
    plan = {
        "seconds": seconds,
        "workers": _MOST_WORKERS if in_copies else 1,
        "port": WEB_PORT,
        "crash": TRACEBACK.pattern,
        "targets": targets,
        "probes": list(map(asdict, numbers)),
        "jobs": [{"bug": bug, "probes": [numbers[probe] for probe in probes]} for bug, probes in jobs],
    }
    tools = {"plan.json": json.dumps(plan), "tracing/sitecustomize.py": "import devteam_trace\n"}
    suite.sandbox.install("strength", {path: text_file(text) for path, text in tools.items()})
    suite.load(files, "")
    ran = suite.sandbox.run('python "$DEVTEAM_TOOLS/checks/run_probes.py"', seconds + 30, _OUTPUT_BYTES)
    if cause := ran.exceeded or ran.stderr.strip().rpartition("\n")[2]:
        notes.append(f"Planting bugs broke off: {shorten(cause, 200)}.")
    outcomes = {}
    for line in ran.stdout.split("\n"):
        with suppress(ValueError):
            outcome = json.loads(line)
            outcomes[outcome["job"]] = outcome
    return outcomes
