"""A sandbox with its tools. It loads clean files for each piece of evidence, and hands that to its runner."""

import copy
import json
import shlex
import time
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from devteam.checks import selection
from devteam.checks.evidence import Evidence
from devteam.checks.kept_runs import keep_run, kept_run
from devteam.checks.outcomes import TRACEBACK, CheckOutcome, has_timed_out, status_of
from devteam.checks.project_tests import ProjectTests
from devteam.checks.runners import startup
from devteam.checks.runners.cases import README_FILE, Results, readme_check, readme_session, run_session, try_cases
from devteam.checks.runners.results import TestRun
from devteam.checks.runners.tests import run_tests
from devteam.checks.shipping import launcher, try_installing
from devteam.core.errors import Unavailable
from devteam.core.result import CheckKind
from devteam.core.settings import Settings
from devteam.environment.detect import ECOSYSTEMS
from devteam.environment.ecosystem import PLAIN_COMMAND, Environment, Suite
from devteam.environment.provider import Provider
from devteam.environment.services.provider import ServiceProvider
from devteam.sandbox.choose import open_sandbox
from devteam.sandbox.protocol import File, Files, Outcome, Sandbox, digest_of, text_file
from devteam.spec.sessions import Session
from devteam.storage.event_log import EventLog
from devteam.team.schema import App, AppKind
from devteam.workspace.checkout import Checkout
from devteam.workspace.languages import COMPILED
from devteam.workspace.paths import is_secret_path
from devteam.workspace.privacy import PrivateFiles

_INSIDE = Path(__file__).with_name("inside")
_TEST_SECONDS_FACTOR = 2
_FEWEST_REPEATS, _REPEAT_SECONDS = 2, 60.0
_MOST_RETRIES, _RETRY_SECONDS = 3, 15.0
_SHAPE_A_RUN = {"image", "base_image", "memory_mb", "max_processes", "services", "setup_command"}


class CheckSuite:
    def __init__(self, sandbox: Sandbox, settings: Settings, log: EventLog) -> None:
        self.sandbox, self.settings, self._log = sandbox, settings, log
        self.provider = Provider(sandbox, settings, log)
        self.services = ServiceProvider(sandbox, settings, log)
        self._trusted: Files = {}
        self.longest_run = 0.0  # In seconds, of the project's tests.
        self.loads = 0  # Counts the loads, so that a role's shell can tell whether its files are still there.
        self._environment = Environment()
        self.kind: AppKind = "terminal"
        self.checkout: Checkout | None = None  # None for a new app, which has no .gitattributes.
        self.private = PrivateFiles()
        self._hash_seed, self._repeats = 0, 0
        self._is_original = False
        self._launched: App | None = None
        self._runs: dict[str, TestRun] = {}
        sandbox.install("checks", _tools())

    @property
    def project_tests(self) -> ProjectTests:
        return ProjectTests(self._environment, self._tests)

    def require(self, app: App) -> None:
        """Raises `Unavailable` unless the sandbox can run this app."""
        self._provide_for(app.kind)
        if app.language in COMPILED and not self.settings.image:  # A compiler comes with the project's environment.
            return
        program = app.interpreter.split()[0]
        self.sandbox.load({})
        if self.sandbox.run(f"command -v {shlex.quote(program)}", 60).exit_code:
            where = "Name an image that has it with --image" if self.sandbox.name == "docker" else "Use Docker"
            raise Unavailable(f"The {self.sandbox.name} sandbox has no '{program}'. {where}.")

    def prepare(self, evidence: Evidence, environment: Environment, trusted: Files, files: Files) -> None:
        """Sets the sandbox up for `files`, which must precede any run. `trusted` are the user's own files."""
        self._environment, self.loads = environment, self.loads + 1
        # In someone's own project, an import of tkinter or Flask says little about its entry file.
        self.kind = evidence.app.kind or ("terminal" if evidence.project.base else startup.kind_of(files))
        self._provide_for(self.kind)
        self._trusted = trusted
        # A role can print any variable, so none comes from a file that is kept from its commands.
        self.services.enter(
            {p: f for p, f in trusted.items() if p not in self.private.from_commands}, environment.folder
        )
        self.provider.enter(environment, self.safe(trusted) if self.settings.setup_command else {}, self.safe(files))
        if evidence.app.command and not evidence.project.base and evidence.app != self._launched:
            script = text_file(launcher(evidence.app, self.sandbox.app_folder))
            self.sandbox.install("commands", {evidence.app.command: script})
            self._launched = evidence.app

    def _provide_for(self, kind: AppKind | None) -> None:
        if kind in ("window", "web", "page") and self.sandbox.name != "docker":
            name = "web page" if kind == "page" else f"{kind} app"
            raise Unavailable(f"A {name} needs Docker: the process sandbox has no display or network. Start Docker.")
        if kind == "page":
            self.sandbox.add_browser()

    @contextmanager
    def afresh(self) -> Iterator[None]:
        """Within this block, tests run again although their results are cached, and with a new hash seed."""
        known, self._runs = self._runs, {}
        self._hash_seed = self._repeats = self._repeats + 1
        try:
            yield
        finally:
            self._runs, self._hash_seed = known, 0

    @contextmanager
    def twin(self) -> Iterator["CheckSuite"]:
        """This suite in a second sandbox, where a server can listen on the same port. It has no services."""
        twin = copy.copy(self)
        with self.sandbox.twin() as twin.sandbox:
            yield twin

    @property
    def has_server(self) -> bool:
        return self.kind in ("web", "page")

    @property
    def is_slow(self) -> bool:
        return self.longest_run > selection.SLOW_SUITE_SECONDS

    @contextmanager
    def on_original_code(self) -> Iterator[None]:
        """Within this block, a slow suite's run records its coverage, and is kept for later commands."""
        self._is_original = True
        try:
            yield
        finally:
            self._is_original = False

    def passing_on_retry(self, files: Files, names: Collection[str]) -> set[str]:
        """Which of these failed tests pass when they run again. Their files run first, and all tests only if need be.

        On a busy machine, a flaky test often fails twice in a row. So quick tests get more than one more try.
        """
        deadline = time.monotonic() + _RETRY_SECONDS
        for number in range(_MOST_RETRIES):
            with self.afresh():
                alone = self.project_tests.only(files, _paths_of(names, files))
            if passing := {name for name in names if name not in alone or alone[name].passed}:
                break
            if number == _MOST_RETRIES - 1 or time.monotonic() > deadline:
                return set()
        if number and passing <= alone.keys():  # They have both failed and passed without the other tests.
            return passing
        with self.afresh():  # One may fail only after the tests before it.
            again = self.project_tests.all(files)
        return set(names).intersection(again.passing if again else ())

    def failures_on_repeat(
        self, runner: ProjectTests, files: Files, names: Collection[str], times: int
    ) -> Iterator[CheckOutcome]:
        """The first failure of each of these tests, when they are repeated `times` times or until the time is up."""
        waiting, deadline = set(names), time.monotonic() + _REPEAT_SECONDS
        for number in range(times):
            if not waiting or (number >= _FEWEST_REPEATS and time.monotonic() > deadline):
                return
            with self.afresh():
                tests = runner.only(files, _paths_of(waiting, files))
                if waiting.isdisjoint(tests):  # The runner cannot be told which files to run.
                    tests = run.tests if (run := runner.all(files)) else {}
            waiting.intersection_update(tests)
            failed = [tests[name] for name in sorted(waiting) if not tests[name].passed]
            waiting -= {test.id for test in failed}
            yield from failed

    def sessions(self, evidence: Evidence, files: Files) -> Iterator[CheckOutcome]:
        for numbered in evidence.numbered_sessions():
            checks = list(self._session(evidence, files, *numbered))
            if any(check.timed_out for check in checks):  # On a busy machine, any command can be slow once.
                checks = list(self._session(evidence, files, *numbered))
            yield from checks

    def smoke_tests(self, evidence: Evidence, files: Files) -> tuple[list[CheckOutcome], bytes | None]:
        """Whether the app starts, installs and does as its README says, and a picture of it."""
        checks, picture = [], None
        if self.kind in ("window", "web", "page") and (evidence.entry in files or not evidence.project.base):
            self.load_with_services(files)
            check, picture = startup.smoke_test(self.sandbox, evidence.app, self.kind)
            checks.append(check)
        if evidence.project.must_install:
            self.load(files)
            checks.append(try_installing(self.sandbox, evidence.app, self.settings.suite_seconds))
        if session := readme_session(evidence, files):
            checks.append(readme_check(list(self._session(evidence, files, README_FILE, 1, session))))
        return checks, picture

    def command(self, files: Files, line: str) -> CheckOutcome:
        suite = Suite(self._environment.folder, PLAIN_COMMAND, line, line)
        return self._tests(files, suite, "command", ()).as_one_check(line, "command")

    def cases(self, files: Files, lines: Sequence[str]) -> Results:
        """What each command does on a fresh copy of the app. Those after a hang are not run, and count as crashes."""
        results: Results = {}
        while untried := [line for line in lines if line not in results]:
            self.load_with_services(files)
            if not (finished := try_cases(self.sandbox, untried, self.settings.check_seconds)):
                break
            results |= finished
        return {line: results.get(line) for line in lines}

    def python_errors(self, sources: Sequence[File]) -> list[str | None]:
        """Each file's syntax error under the sandbox's Python, if there is one, which may differ from the host's."""
        self.loads += 1
        self.sandbox.load({str(number): self._blanked(file) for number, file in enumerate(sources)})
        outcome = self.sandbox.run(f'python -I -S "$DEVTEAM_TOOLS/checks/check_syntax.py" {len(sources)}', 60)
        return [None] * len(sources) if outcome.exit_code else list(json.loads(outcome.stdout))

    def _session(
        self, evidence: Evidence, files: Files, path: str, number: int, session: Session
    ) -> Iterator[CheckOutcome]:
        self.load_with_services(files)
        no_server = startup.why_no_server(self.sandbox, evidence.app) if self.has_server else ""
        if no_server:
            self.load_with_services(files)
        stopped = bool(no_server)
        for check in run_session(self.sandbox, evidence, path, number, session, self.settings.check_seconds):
            stopped = stopped or check.crashed
            if not check.passed:
                commands = [replace(c, outcome=c.outcome and self._without_private(c.outcome)) for c in check.commands]
                check = replace(check, commands=commands)
            crash = startup.server_crash(self.sandbox) if self.has_server and not stopped else ""
            if no_server:
                status = status_of(False, bool(TRACEBACK.search(no_server)))
                yield replace(check, status=status, details=no_server, cause="no_server")
            elif crash:
                yield replace(check, status="crashed", details=f"[server]\n{crash}")
            else:
                yield check

    def _tests(self, files: Files, suite: Suite, kind: CheckKind, only: Sequence[str]) -> TestRun:
        key = digest_of(files, suite, kind, only, self.provider.key)
        if key not in self._runs:
            # A migration that fails at the base is known only from running it.
            is_kept = self._is_original and not (self._hash_seed or self.services.plan.migrations)
            setting = digest_of({}, key, self.sandbox.name, self.settings.model_dump(include=_SHAPE_A_RUN))
            if is_kept and (kept := kept_run(setting)):
                self._log.detail("The tests ran on this commit less than a day ago, so those results are used.")
                self._runs[key], self.longest_run = kept, max(self.longest_run, kept.seconds)
                return kept
            watched = replace(suite, watch_after=selection.UNWATCHED_SECONDS) if self._is_original else suite
            self.provider.before_tests(suite)
            run = self._run_once(files, watched, kind, only)
            self._clear_if_watching_failed(run, files, suite)
            # On a busy machine, any test can be slow once.
            if has_timed_out(run.outcome.exceeded) or any(test.timed_out for test in run.tests.values()):
                run = self._run_once(files, suite, kind, only)
            self._runs[key] = run
            if is_kept and run.seconds > selection.SLOW_SUITE_SECONDS:
                keep_run(setting, run)
        return self._runs[key]

    def _clear_if_watching_failed(self, run: TestRun, files: Files, suite: Suite) -> None:
        """A test that uses a profiler itself can fail only because its calls were recorded."""
        watched = run.coverage.seconds if run.coverage.callers else ()
        failed = {test.id for test in run.failing if selection.without_parameters(test.id) in watched}
        if not (names := sorted(set(map(selection.without_parameters, failed)))) or run.outcome.exceeded:
            return
        again = self._run_once(files, suite, "existing", names[: selection.MOST_TESTS])
        run.tests |= {name: again.tests[name] for name in failed.intersection(again.passing)}
        if run.ended_badly and not run.quit_early:
            run.outcome = replace(run.outcome, exit_code=0)

    def _run_once(self, files: Files, suite: Suite, kind: CheckKind, only: Sequence[str]) -> TestRun:
        test_seconds = self.settings.check_seconds * _TEST_SECONDS_FACTOR if kind == "test" else 0
        seeded = replace(suite, hash_seed=suite.hash_seed + self._hash_seed)
        failed_migrations = self.load_with_services(files, "")
        run = run_tests(self.sandbox, seeded, kind, self.settings.suite_seconds, only, test_seconds)
        if kind == "existing":
            self.longest_run = max(self.longest_run, run.seconds)
            self._add_broken_migrations(run, failed_migrations)
        run.outcome = self._without_private(run.outcome)
        for name, test in run.tests.items():
            if not test.passed:
                details, source = self.private.blanked(test.details), self.private.blanked(test.source)
                run.tests[name] = replace(test, details=details, source=source)
        return run

    def _add_broken_migrations(self, run: TestRun, failed: Mapping[str, Outcome]) -> None:
        """A migration that a change breaks fails the run, as in CI. One that fails without the change is a gap."""
        if failed and self.services.failing_at_base is None:
            self.services.note_failures_at_base(self.load_with_services(self._trusted, ""))
        for command in sorted(set(failed).difference(self.services.failing_at_base or ())):
            if run.tests:
                details = f"This step, which prepares the services, fails.\n{failed[command].ending}"
                run.tests[command] = CheckOutcome(command, "existing", command, "failed", details)
            else:
                run.outcome = failed[command]

    def load(self, files: Files, folder: str | None = None, *, secrets: Files | None = None) -> None:
        """Starts no service. `secrets` are loaded as they are, over the other files."""
        folder = self._environment.folder if folder is None else folder
        self.loads += 1
        loaded = {**self.provider.built.generated, **self.safe(files), **(secrets or {})}
        self.sandbox.load(loaded, folder, self.services.variables)
        if self.kind == "window":
            startup.start_display(self.sandbox)

    def load_with_services(
        self, files: Files, folder: str | None = None, *, secrets: Files | None = None
    ) -> dict[str, Outcome]:
        """The services are fresh, and have had the migrations of these files. Returns the migrations that failed."""
        self.load(files, folder, secrets=secrets)
        if self.services.start():  # A service is missing, and the variables that lead to it are now dropped.
            self.load(files, folder, secrets=secrets)
            self.services.start()
        failed = self.services.migrate(self.safe(files)) if self.services.plan.migrations else {}
        if any(outcome.exceeded for outcome in failed.values()):
            self.load(files, folder, secrets=secrets)
            self.services.start()
        return {command: self._without_private(outcome) for command, outcome in failed.items()}

    def safe(self, files: Files) -> dict[str, File]:
        """The files as the sandbox gets them: checked out, and without secrets."""
        files = self.checkout.of(files) if self.checkout else files
        return {path: self._blanked(file) for path, file in files.items() if not is_secret_path(path)}

    def _without_private(self, outcome: Outcome) -> Outcome:
        blanked = self.private.blanked
        return replace(outcome, stdout=blanked(outcome.stdout), stderr=blanked(outcome.stderr))

    def _blanked(self, file: File) -> File:
        data = self._log.secrets.redact_bytes(file.data)
        return file if data == file.data else replace(file, data=data)


def _paths_of(names: Collection[str], files: Files) -> list[str]:
    return sorted({name.partition("::")[0] for name in names} & files.keys())


def _tools() -> Files:
    """The scripts that the checks and the ecosystems run inside the sandbox."""
    folders = [_INSIDE, *(ecosystem.tools for ecosystem in ECOSYSTEMS if ecosystem.tools)]
    return {
        path.relative_to(folder).as_posix(): text_file(path.read_text("utf-8"))
        for folder in folders
        for path in folder.rglob("*")
        if path.is_file() and path.suffix != ".pyc" and not path.name.startswith((".", "_"))
    }


def open_suite(settings: Settings, app: App, log: EventLog, resources: ExitStack, owner: str = "") -> CheckSuite:
    """A sandbox that an earlier process left under the same `owner`, or under `OWNER-SUFFIX`, is removed."""
    settings = settings.model_copy(update={"image": settings.image or app.image})
    sandbox = resources.enter_context(closing(open_sandbox(settings, owner or uuid.uuid4().hex, log)))
    return CheckSuite(sandbox, settings, log)
