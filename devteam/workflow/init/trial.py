"""Tries settings on a project, and says why they are not good enough. No model has a say in that."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from devteam.checks.evaluator import Evaluator
from devteam.checks.evidence import Evidence, ProjectConfig
from devteam.checks.linting import Linting
from devteam.checks.outcomes import describe
from devteam.checks.runners.results import WHOLE_RUN, TestRun, by_file, cause_of
from devteam.checks.shell import Shell
from devteam.checks.suite import open_suite
from devteam.core.errors import Unavailable
from devteam.core.settings import Settings
from devteam.environment.detect import fitted_settings
from devteam.environment.manifests import is_aside, joined, under
from devteam.sandbox.protocol import File, Files
from devteam.storage.event_log import EventLog
from devteam.team.messages import message
from devteam.team.schema import App
from devteam.workspace.paths import SOURCE_SUFFIXES, is_named_in, is_test_path
from devteam.workspace.repository import Repository

_HIDES_FAILURE = re.compile(r"(?m)\|\|\s*(true|:|exit 0)\s*($|[;&)}#])|(^|;)\s*(true|:|exit 0)[\s;]*\Z")
# How a test is declared in the usual frameworks. It serves only for a rough count.
_DECLARED_TEST = re.compile(
    r"""(?m)^[ \t]*+(?:(?:async )?def test|func Test|(?:public )?function test|@[Tt]est\b|#\[test\]|\[(?:Fact|Test)\]"""
    r"""|(?:it|test)[ (]['"`])"""
)
_OTHER_CODE = ".h .hpp .cc .cxx .cs .kt .scala .swift .ex .erl .pm .pl .lua .hs .ml .dart .zig .R .jl .clj .bash .zsh"
_CODE_SUFFIXES = (*SOURCE_SUFFIXES, *_OTHER_CODE.split())
_NOT_CODE = b")( devteam broke this file, to see whether the tests notice.\n"
_SHOWN_FAULTS = 8


@dataclass(frozen=True)
class Tried:
    """`problem` is addressed to the model, and is empty if the settings are good."""

    run: TestRun | None
    problem: str


class Trial:
    """One set of settings in a sandbox, which stays open for a role's commands until `close`."""

    def __init__(
        self, repository: Repository, commit: str, folder: str, settings: Settings, log: EventLog, installs: bool
    ) -> None:
        self._commit, self._folder, self._log = commit, folder, log
        self._files, self._resources = repository.files(commit), ExitStack()
        self._settings = fitted_settings(settings, self._files, folder)
        project = ProjectConfig(base=commit, folder=folder, suite_command=settings.test_command)
        self._evidence = Evidence(app=App(kind="terminal"), spec="", project=project)
        opener = partial(open_suite, self._settings, self._evidence.app, log, self._resources)
        self._evaluator = Evaluator(
            repository, opener, log, installs=installs and not settings.image, lint_command=settings.lint_command
        )
        self.shell = Shell(self._evaluator, self._evidence, repository.ignored)
        self.is_prepared = False

    def run(self, passed_before: int = 0) -> Tried:
        """`passed_before` tests passed without these settings."""
        try:
            self._evaluator.prepare(self._evidence, self._files)
            self.is_prepared = True
            run = self._evaluator.run_project_tests(self._evidence, self._commit)
        except Unavailable as error:
            return Tried(None, message("init.not_prepared", error=str(error)))
        problem = shortfall(run, max(declared_tests(self._files, self._folder), passed_before))
        if run and problem:
            problem = report(problem, run, self._evaluator.gaps(self._evidence))
        elif run:
            problem = self._ignores_the_code(run) or self._lint_problem()
        return Tried(run, problem)

    def close(self) -> None:
        self._resources.close()

    def _ignores_the_code(self, run: TestRun) -> str:
        """Results that are made up, or that come from an installed copy, stay the same when the code is broken."""
        code = code_files(self._files, self._folder, self._settings.test_command or "")
        if not code:
            self._log.notice(
                "No file is known to be code, so it is not shown that the tests notice a fault.", warning=True
            )
            return ""
        self._log.notice("Running the tests again with the project's code broken, to see that they notice.")
        broken = {path: File(_NOT_CODE, self._files[path].executable) for path in code}
        again = self._evaluator.run_project_tests(self._evidence, self._commit, {**self._files, **broken})
        unmoved = set(run.passing).intersection(again.passing if again else ())
        return message("init.ignores_the_code", count=len(unmoved)) if 2 * len(unmoved) > len(run.passing) else ""

    def _lint_problem(self) -> str:
        """A linter may find faults, since only new ones count later. But it must run, and be understood."""
        if not self._settings.lint_command:
            return ""
        for result in Linting(self._evaluator, self._log).survey(self._evidence, self._files):
            if result.cause:
                return message("init.lint_did_not_run", cause=result.cause)
            self._log.notice(f"The lint command runs, and finds {result.errors} errors. Only new ones will count.")
        return ""


def command_hiding_failure(settings: Mapping[str, Any]) -> str | None:
    """The name of a command that ends well whatever happens. An empty lint command switches the linters off."""
    if not settings.get("lint_command", "unset").strip():
        return "lint_command"
    return next((key for key in ("test_command", "lint_command") if _HIDES_FAILURE.search(settings.get(key, ""))), None)


def shortfall(run: TestRun | None, expected: int = 0) -> str:
    """Why a run of the tests would not guard a change, or nothing. The project has about `expected` tests."""
    if not run:
        return message("init.no_tests")
    if run.not_run:
        return message("init.not_run")
    if any(WHOLE_RUN in name for name in run.tests):
        return message("init.one_result")
    if len(run.passing) <= len(run.failing):
        return message("init.most_fail")
    if 2 * len(run.tests) < (total := max(expected, len(run.tests) + len(run.skipped))):
        return message("init.too_few", ran=len(run.tests), expected=total)
    return message("init.ended_badly") if run.ended_badly else ""


def counts(run: TestRun) -> str:
    passed, failed = len(run.passing), len(run.failing)
    not_run = f"; {len(run.not_run)} tests or files did not run" if run.not_run else ""
    return f"{passed + failed} run: {passed} pass, {failed} fail; {len(run.skipped)} are skipped{not_run}"


def declared_tests(files: Files, folder: str) -> int:
    """Roughly how many tests the project's test files declare."""
    paths = [joined(folder, path) for path in under(folder, files) if is_test_path(path) and not is_aside(path)]
    code = [path for path in paths if path.endswith((*_CODE_SUFFIXES, ".bats", ".exs"))]
    return sum(len(_DECLARED_TEST.findall(files[path].text or "")) for path in code)


def code_files(files: Files, folder: str, test_command: str) -> list[str]:
    """The code that the tests are about. A script that the command names only starts them."""
    paths = [joined(folder, path) for path in under(folder, files) if not is_test_path(path) and not is_aside(path)]
    code = [path for path in paths if path.endswith(_CODE_SUFFIXES) or files[path].data.startswith(b"#!")]
    return [path for path in code if not files[path].link and not is_named_in(test_command, path)]


def report(problem: str, run: TestRun, gaps: Sequence[str] = ()) -> str:
    """What the model is told of a run that is not good enough."""
    faults = [f"{entry.path}: {entry.cause}" for entry in by_file(run.not_run) if entry.path != "."]
    faults += [f"{test.id}: {cause_of(test)}" for test in run.failing]
    has_started = not any(test.cause == "no_runner" for test in run.not_run)
    output, lines = describe(run.outcome) if has_started else "", [*gaps, *faults[:_SHOWN_FAULTS]]
    return message("init.report", problem=problem, counts=counts(run), lines=lines, output=output)
