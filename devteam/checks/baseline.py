"""Compares two runs of a project's tests, and decides what follows from tests that did not run."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from devteam.checks.outcomes import CheckOutcome
from devteam.checks.runners.results import WHOLE_RUN, TestRun, by_file, without_runner
from devteam.core.errors import Untested
from devteam.core.result import NotRun
from devteam.core.settings import Settings
from devteam.environment.ecosystem import Environment
from devteam.storage.event_log import EventLog
from devteam.workspace.paths import is_named_in, is_test_path

_MISSING_CODE = re.compile(
    r"""(?:No module named|cannot import name|has no attribute|Cannot find (?:module|package)|export named|"""
    r"""no exported member|Failed to resolve import) ['"]([^'"\n]+)['"]|undefined: (\w+)"""
)
_MISSING_PACKAGE = re.compile(r"""(?:No module named|Cannot find (?:module|package)) ['"]([\w@-]+)|fixture '\w+' not""")
_MAKE_TESTS_PASS = re.compile(r"(?is)\btests?\b.{0,60}\b(pass|green)|\b(failing|broken) tests?\b|\bfix the tests\b")
_MEND_ALL_TESTS = re.compile(
    r"(?i)\b(fix|mend|make|get) (all |the )++(failing|broken|red) tests\b(?! (in|of|for|that)\b)"
)
_HINTS = {
    "unfinished": "If the run stops at the first failure, give a --test-command without -x or --maxfail.",
    "no_runner": "Give --test-command, and an --image or a --setup-command that supplies its tools.",
}
_NAMED_FILES = 10


def successors(names: Collection[str], run: TestRun) -> dict[str, str]:
    """What each earlier test is called in this run. Its file may have been renamed, or its parameters be random."""
    found = {name: name for name in names if name in run.tests or name in run.skipped}
    for likeness in (_without_file, _without_parameters):
        taken, candidates = set(found.values()), defaultdict(list)
        for name in [name for name in run.tests if name not in taken and name not in names]:
            candidates[likeness(name)].append(name)
        for name in [name for name in names if name not in found]:
            if alike := candidates[likeness(name)]:
                found[name] = alike.pop(0)
    return found


def _without_file(name: str) -> str:
    return name.partition("::")[2] or name


def _without_parameters(name: str) -> str:
    return name.partition("[")[0]


def covers(test: CheckOutcome, name: str) -> bool:
    """Whether a file or a suite that did not run stands for the test of this name."""
    if test.id.startswith(WHOLE_RUN):
        return True
    if WHOLE_RUN in test.id:
        return name.startswith(f"{test.path}/")
    return name.startswith((f"{test.id}::", f"{test.id}/", f"{test.id} > "))


def awaits(request: str, test: CheckOutcome) -> bool:
    """Whether a test did not run for want of code that the request is to create."""
    if not (missing := _MISSING_CODE.findall(test.details)):
        return False
    name = re.split(r"[./]", re.sub(r"\.[cm]?[jt]sx?$", "", "".join(missing[-1])))[-1]
    is_asked_for = re.search(rf"(?i)\b{'[ _-]?'.join(map(re.escape, name.split('_')))}(s|ing|ed)?\b", request)
    return bool((name and is_asked_for) or is_named_in(request, test.path) or _MAKE_TESTS_PASS.search(request))


def asks_for_passing_tests(request: str) -> bool:
    return bool(_MAKE_TESTS_PASS.search(request))


def is_to_be_mended(request: str, test: CheckOutcome) -> bool:
    """Whether the request names this failing test, or asks for all of them."""
    name = test.id.partition("[")[0].rpartition("::")[2]
    is_named = name.startswith("test") and name != "test" and re.search(rf"\b{re.escape(name)}\b(?!\.py)", request)
    return bool(is_named or _MEND_ALL_TESTS.search(request))


def may_be_about(request: str, test: CheckOutcome) -> bool:
    """Whether a test that the change mends can be taken to show the request."""
    words = set(re.findall(r"[a-z]{3,}", test.id.lower())) - {"test", "tests", "spec", "the", "and"}
    return asks_for_passing_tests(request) or not words.isdisjoint(re.findall(r"[a-z]{3,}", request.lower()))


def lacks_a_package(test: CheckOutcome, paths: Collection[str]) -> bool:
    """Whether a test failed for want of a package or a fixture, and not of the project's own code."""
    own = {part.partition(".")[0] for path in paths for part in path.split("/")}
    return any(name not in own for name in _MISSING_PACKAGE.findall(test.details))


def require_tested(
    tests: Sequence[CheckOutcome], gaps: Sequence[str], settings: Settings, log: EventLog
) -> list[NotRun]:
    """Stops the run unless the user allows it to go on. `gaps` say what the environment is known to lack."""
    not_run = by_file(tests)
    if not_run and not settings.allow_untested:
        message = [
            f"These tests did not run, so they guard nothing:\n{listing(not_run)}",
            *gaps,
            *advice(tests, settings),
        ]
        raise Untested("\n".join([*message, "To go on without them, give --allow-untested."]), not_run)
    if not_run:
        log.notice(f"Going on without these tests, which did not run:\n{listing(not_run)}", warning=True)
    return not_run


def shell_tests_not_run(environment: Environment, ran: Collection[str]) -> list[NotRun]:
    """A shell script among the tests is named but stops nothing, as it often only starts the tests that did run."""
    scripts = [path for path in environment.unclaimed if path.endswith(".sh") and "/" in path and path not in ran]
    return by_file(without_runner(path) for path in scripts if is_test_path(f"{posixpath.dirname(path)}/"))


def listing(not_run: Sequence[NotRun]) -> str:
    lines = [f"  {entry.path}: {entry.cause}" for entry in not_run[:_NAMED_FILES]]
    return "\n".join(lines + ([f"  and {len(not_run) - len(lines)} more files"] if len(not_run) > len(lines) else []))


def advice(tests: Sequence[CheckOutcome], settings: Settings) -> list[str]:
    text = "\n".join(test.details for test in tests)
    supply = "Declare it for the project's tests"
    if settings.image:
        supply = "Have it in the --image, which gets nothing installed"
    hints = {
        "did not end within": "Raise suite_seconds in devteam.toml.",
        "too much memory": "Raise memory_mb in devteam.toml.",
        "reports no single tests": "Give a --test-command that passes, or one that writes JUnit XML or prints TAP. "
        "A command that a change is to make pass belongs in --check.",
    }
    found = [hint for words, hint in hints.items() if words in text]
    found += [hint for cause, hint in _HINTS.items() if any(test.cause == cause for test in tests)]
    if _MISSING_PACKAGE.search(text):
        found.append(f"A package is missing. {supply}, or install it with --setup-command.")
    return found or [
        "Give the project's own --test-command, or supply what is missing with --setup-command or --image."
    ]
