"""The test bench: a sandbox with its tools, which runs a plan against a set of files."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from devteam.checks import startup
from devteam.checks.examples import run_session
from devteam.checks.packages import pytest_files, wheels_for
from devteam.checks.plan import Plan
from devteam.checks.suites import PYTEST, WHOLE_RUN, SuiteRun, pytest_on, run_suite
from devteam.checks.tryouts import Results, try_out
from devteam.run.errors import Unavailable
from devteam.run.events import EventLog
from devteam.run.result import Check, CheckKind
from devteam.run.settings import Settings
from devteam.sandbox.protocol import File, Files, Sandbox
from devteam.team.schema import AppKind
from devteam.workspace.paths import is_runnable_test, is_secret_path, is_test_path

_INSIDE = Path(__file__).with_name("inside")
# Files that steer a test runner. Only the user's and the tester's versions are trusted.
_HARNESS = {
    "conftest.py", "pytest.py", "devteam_report.py", "sitecustomize.py", "usercustomize.py", "pytest.ini",
    ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "setup.cfg", "pyproject.toml",
}  # fmt: skip
_TEST_SECONDS_FACTOR = 2
_NO_TESTS = 5  # pytest's exit code


@dataclass
class Observed:
    checks: list[Check]
    screenshot: bytes | None = None


class Bench:
    def __init__(self, sandbox: Sandbox, settings: Settings, log: EventLog) -> None:
        self.sandbox, self._settings, self._log = sandbox, settings, log
        self._packages: list[str] = []
        self._has_pytest = False
        self._display = False
        sandbox.install(
            {
                "run_pytest.py": File((_INSIDE / "run_pytest.py").read_bytes()),
                "packages/devteam_report.py": File((_INSIDE / "devteam_report.py").read_bytes()),
            }
        )

    def require(self, program: str) -> None:
        self.sandbox.load({})
        if self.sandbox.run(f"command -v {shlex.quote(program)}", 60).exit_code:
            where = "Name an image that has it with --image" if self.sandbox.name == "docker" else "Use Docker"
            raise Unavailable(f"The {self.sandbox.name} sandbox has no '{program}'. {where}.")

    def provide(self, packages: list[str]) -> None:
        if packages and packages != self._packages:
            self.sandbox.load({})
            self.sandbox.install(wheels_for(packages, self.sandbox, self._log))
            self._packages = packages

    def equip(self, plan: Plan, files: Files) -> AppKind:
        self.provide(plan.packages)
        # In someone's own project, an import of tkinter or Flask says little about its entry file.
        kind = plan.app.kind or ("terminal" if plan.base else startup.kind_of(plan.app, files))
        startup.require_docker(self.sandbox, kind)
        self._display = kind == "window"
        return kind

    def run(self, plan: Plan, files: Files, trusted: Files) -> Observed:
        """`trusted` holds the project's files from before any role touched them."""
        kind = self.equip(plan, files)
        files = guarded(plan, files, trusted)
        observed = Observed(list(self._sessions(plan, files, kind)))
        if kind != "terminal" and (plan.app.entry in files or not plan.base):
            self.load(files)
            if kind == "window":
                smoke, observed.screenshot = startup.smoke_window(self.sandbox, plan.app)
            else:
                smoke = startup.smoke_web(self.sandbox, plan.app)
            observed.checks.append(smoke)
        observed.checks += [self.suite(files, line, "command").as_one_check(line, "command") for line in plan.commands]
        observed.checks += self._existing(plan, files)
        for path in plan.test_files:
            if is_runnable_test(path):
                observed.checks += self._tester_file(plan, files, path)
        return observed

    def try_out(self, plan: Plan, files: Files, lines: Sequence[str]) -> Results:
        """What each command does on a fresh copy of the app. Those after a hang are not run, and count as crashes."""
        results: Results = {}
        while untried := [line for line in lines if line not in results]:
            self.load(guarded(plan, files, {}))
            if not (finished := try_out(self.sandbox, untried, self._settings.check_seconds)):
                break
            results |= finished
        return {line: results.get(line) for line in lines}

    def load(self, files: Files) -> None:
        redact = self._log.secrets.redact_bytes
        kept = {path: file for path, file in files.items() if not is_secret_path(path)}
        self.sandbox.load({path: File(redact(file.data), file.executable, file.link) for path, file in kept.items()})
        if self._display:
            startup.start_display(self.sandbox)

    def suite(self, files: Files, command: str, kind: CheckKind) -> SuiteRun:
        if "pytest" in command:
            self._provide_pytest()
        self.load(files)
        test_seconds = self._settings.check_seconds * _TEST_SECONDS_FACTOR if kind == "test" else 0
        return run_suite(self.sandbox, command, kind, self._settings.suite_seconds, test_seconds)

    def project_suite(self, files: Files, command: str | None) -> SuiteRun:
        """A run that names no single test counts as one."""
        run = self.suite(files, command or PYTEST, "existing")
        if not run.tests and not run.used_pytest and command:
            run.tests[WHOLE_RUN] = run.as_one_check(WHOLE_RUN, "existing").model_copy(update={"title": command})
        return run

    def _sessions(self, plan: Plan, files: Files, kind: AppKind) -> Iterator[Check]:
        for path, number, session in plan.numbered_sessions():
            self.load(files)
            if kind == "web" and startup.start_server(self.sandbox, plan.app).exceeded:
                self.load(files)
            stopped = False
            for check in run_session(self.sandbox, plan, path, number, session, self._settings.check_seconds):
                stopped = stopped or check.crashed
                if kind == "web" and not stopped and (crash := startup.server_crash(self.sandbox)):
                    check.passed, check.crashed, check.actual = False, True, f"{check.actual}\n[server]\n{crash}"
                yield check

    def _existing(self, plan: Plan, files: Files) -> list[Check]:
        if not plan.existing:
            return []
        run = self.project_suite({p: f for p, f in files.items() if p not in plan.own_paths}, plan.suite_command)
        whole = run.as_one_check(WHOLE_RUN, "existing")

        def missing(name: str) -> Check:
            cause = run.tests.get(name.partition("::")[0], whole).actual
            return Check(id=name, kind="existing", title=name, passed=False, actual=f"It no longer runs.\n{cause}")

        return [run.tests.get(name) or missing(name) for name in plan.existing]

    def _tester_file(self, plan: Plan, files: Files, path: str) -> list[Check]:
        command = pytest_on(path) if path.endswith(".py") else f"{plan.app.test_command} {shlex.quote(path)}"
        run = self.suite(files, command, "test")
        checks = list(run.tests.values())
        # With every test passed or skipped, a bad ending still counts against the app.
        ended_badly = not run.succeeded and (run.quit_early or run.outcome.exit_code != _NO_TESTS)
        if (ended_badly and all(check.passed for check in checks)) or not (checks or run.used_pytest):
            checks.append(run.as_one_check(path, "test"))
        for check in checks:
            check.id = check.id if check.id.startswith(path) else f"{path}::{check.id}"
            check.source = check.source or ("" if check.passed else plan.test_files[path])
        return checks

    def _provide_pytest(self) -> None:
        if not self._has_pytest:
            self.require("python")
            lookup = "python -c \"import importlib.util as u, sys; sys.exit(not u.find_spec('pytest'))\""
            if self.sandbox.run(lookup, 60).exit_code:
                self.sandbox.install(pytest_files())
                if failure := self.sandbox.run("python -c 'import pytest'", 60).stderr.strip():
                    raise Unavailable(
                        f"pytest cannot run in the sandbox: {failure[-200:]}. Use an --image that has it."
                    )
            self._has_pytest = True


def steers_tests(path: str) -> bool:
    return PurePosixPath(path).name in _HARNESS or path.startswith(("pytest/", "_pytest/"))


def guarded(plan: Plan, files: Files, trusted: Files) -> dict[str, File]:
    """The files as they are run: with the evidence as it was given, whatever a role wrote in its place."""
    kept = {path: file for path, file in files.items() if not steers_tests(path)}
    kept |= {path: file for path, file in trusted.items() if steers_tests(path) or is_test_path(path)}
    kept |= {path: File(text.encode()) for path, text in plan.test_files.items()}
    hidden = set(plan.hidden)
    return {path: file for path, file in kept.items() if path not in hidden}
