"""The reasons to send a tester's tests back: they check nothing, would never run, or do not fit the request."""

import re

from devteam.checks.baseline import asks_for_passing_tests
from devteam.checks.outcomes import CheckOutcome
from devteam.core.errors import UnusableReply
from devteam.environment.manifests import joined, under
from devteam.environment.python.ecosystem import testpaths_of
from devteam.spec.request_kind import kind_of_request, says_behaviour_stays
from devteam.spec.sessions import Session
from devteam.team.messages import message
from devteam.team.schema import Phase
from devteam.workflow.context import StepContext
from devteam.workspace.paths import SCRIPT_SUFFIXES, is_runnable_test, unused_path
from devteam.workspace.source import asserts_something, required_modules

_SWITCHED_OFF = re.compile(
    r"\bxfail\b|expectedFailure|(mark|unittest)\.skip\b|\b(it|test|describe)\.(skip|todo|only|fails|failing)\b"
)
_COMPARES_IN_SCRIPT = re.compile(
    r"\bassert\w*[.(]|\)\.(?!toMatchSnapshot)(to|not|resolves|rejects)|\.should\b|\bt\.\w+\(|[eE]qual\(|\bok\("
)
_USES_THE_BROWSER = re.compile(r"def \w+\([^)]*\bpage\b")


def keeps_behaviour(context: StepContext) -> bool:
    """Whether the request is for a refactor, an upgrade or docs."""
    return bool(context.project.base) and kind_of_request(context.evidence.spec) == "same-behaviour"


def refuse_unfit_tests(
    context: StepContext, phase: Phase, files: dict[str, str], sessions: list[Session], *, has_tools: bool
) -> None:
    evidence, tests = context.evidence, {path: text for path, text in files.items() if is_runnable_test(path)}
    for path, text in tests.items():
        _refuse_idle_file(context, path, text)
    if evidence.app.kind == "page" and not any(
        map(_USES_THE_BROWSER.search, [*files.values(), *evidence.tests.files.values()])
    ):
        raise _refusal("no_browser")
    if not context.project.base:
        return
    for path, text in tests.items():
        _refuse_foreign_framework(context, path, text)
        if path not in context.files:
            _refuse_stray_file(context, path, text)
        if path not in context.files and has_tools:  # Without tools, the tester could not add to an existing file.
            _refuse_unlisted_file(context, path)
    if keeps_behaviour(context):
        if says_behaviour_stays(evidence.spec) and (sessions or files):
            _refuse_other_expectations(context, sessions, files)
    elif evidence.spec and not (context.state.written or phase.follows_up):
        _refuse_passing_tests(context, sessions, files)


def _refusal(name: str, **values: str) -> UnusableReply:
    return UnusableReply("no-files", message(f"tests.{name}", **values))


def _refuse_idle_file(context: StepContext, path: str, text: str) -> None:
    evidence, old = context.evidence, context.files[path].text if path in context.files else None
    if len(_SWITCHED_OFF.findall(text)) > len(_SWITCHED_OFF.findall(old or "")):
        raise _refusal("switched_off", path=path)
    if path.endswith(".py"):
        uses_our_fixtures = evidence.project.fixtures_file and re.search(r"\b(shell|doctests)\(", text)
        if not (uses_our_fixtures or asserts_something(text)):
            raise _refusal("asserts_nothing", path=path)
    elif not (context.project.evaluator.environment(evidence).suite_for(path) or evidence.app.test_command):
        raise _refusal("no_runner", path=path)
    elif path.endswith(SCRIPT_SUFFIXES) and not _COMPARES_IN_SCRIPT.search(text):
        raise _refusal("only_snapshots", path=path)


def _refuse_foreign_framework(context: StepContext, path: str, text: str) -> None:
    if path.endswith(".py") and context.project.evaluator.environment(context.evidence).has_only_unittest:
        has_no_class = not re.search(r"(?m)^class \w+\(", text)
        if has_no_class or "pytest" in required_modules(text):
            raise _refusal("no_pytest", path=path)


def _refuse_stray_file(context: StepContext, path: str, text: str) -> None:
    """A file that the project's own test command would not find guards nothing once it has landed."""
    evaluator, folder, usual = context.project.evaluator, context.project.folder, context.conventions.path_for("NAME")
    if path.endswith(".py"):
        places = testpaths_of(context.files, folder)
        is_stray = any(under(place, [usual]) for place in places) and not any(under(place, [path]) for place in places)
    elif path.endswith(SCRIPT_SUFFIXES):
        known = under(
            folder, [test for suite in evaluator.environment(context.evidence).suites for test in suite.tests]
        )
        tops = {test.partition("/")[0] if "/" in test else "" for test in known}
        is_stray = bool(context.conventions.sample) and not any(under(joined(folder, top), [path]) for top in tops)
    else:
        trial = evaluator.try_test(context.evidence, context.state.head, path, text)
        is_stray = any(test.cause == "not_picked_up" for test in trial.not_run)
    if is_stray:
        raise _refusal("stray", path=path, usual=usual)


def _refuse_unlisted_file(context: StepContext, path: str) -> None:
    """A test script that names each of its files would never run a new one."""
    environment = context.project.evaluator.environment(context.evidence)
    suite = environment.suite_for(path) if path.endswith(SCRIPT_SUFFIXES) else None
    if suite and (known := under(suite.folder, suite.tests)) and set(known) <= set(suite.shown.split()):
        raise _refusal("unlisted", path=path, listed=known[0])


def _refuse_passing_tests(context: StepContext, sessions: list[Session], files: dict[str, str]) -> None:
    """New behaviour is shown by a test that fails without it. Once the code is written, it is too late for one."""
    if context.evidence.baseline.old_failures and asks_for_passing_tests(context.evidence.spec):
        return  # The project's own failing tests show it.
    if not (failing := _failures_at_base(context, sessions, files)):
        raise _refusal("all_pass")
    for check in failing:
        missing = re.search(r"cannot import name '(\w+)'", check.error + check.details)
        if missing and len(re.findall(rf"\b{missing[1]}\b", files.get(check.path, ""))) == 1:
            raise _refusal("unused_import", path=check.path, missing=missing[1])


def _refuse_other_expectations(context: StepContext, sessions: list[Session], files: dict[str, str]) -> None:
    """The programmer would change behaviour to meet them. A test may still use a name that the refactor brings."""
    for check in _failures_at_base(context, sessions, files):
        if check.kind == "test" and (check.commands or "AssertionError" in check.error + check.details):
            raise _refusal("changes_behaviour", title=check.title)


def _failures_at_base(context: StepContext, sessions: list[Session], files: dict[str, str]) -> list[CheckOutcome]:
    project, tests = context.project, context.evidence.tests
    path = unused_path(project.sessions_path(context.evidence, "checks"), context.taken_paths)
    trial = context.evidence.with_tests(files=tests.files | files, sessions=tests.sessions | {path: sessions})
    return project.evaluator.evaluate(trial, project.base_files).failing
