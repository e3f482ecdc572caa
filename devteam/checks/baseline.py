"""What follows from a run of a project's tests before a change: which tests guard it, and which cannot.

A test that fails only in the sandbox guards nothing, and so counts as not run.
"""

import os
import posixpath
import re
import shutil
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from devteam.checks.outcomes import CheckOutcome
from devteam.checks.runners.results import WHOLE_RUN, TestRun, by_file, cause_of, without_runner
from devteam.core.errors import Untested
from devteam.core.result import NotRun
from devteam.core.settings import Settings
from devteam.environment.ecosystem import Environment
from devteam.sandbox.protocol import Files
from devteam.storage.event_log import EventLog
from devteam.workspace.paths import is_named_in, is_test_path
from devteam.workspace.source import decorated_functions, text_of

_FILE, _PARAMETERS = re.compile(r"(?s)^.*?::"), re.compile(r"(?s)\[.*")  # Parts of a test's name.
_MISSING_CODE = re.compile(
    r"""(?:No module named|cannot import name|has no attribute|Cannot find (?:module|package)|export named|"""
    r"""no exported member|Failed to resolve import) ['"]([^'"\n]+)['"]|undefined: (\w+)|"""
    r"""(?:cannot find \w+|no [\w ]+ named|unresolved import) `(?:[\w:]*::)?(\w+)`"""
)
_MISSING_PACKAGE = re.compile(r"""(?:No module named|Cannot find (?:module|package)) ['"]([\w@-]+)|fixture '\w+' not""")
_MAKE_TESTS_PASS = re.compile(r"(?is)\btests?\b.{0,60}\b(pass|green)|\b(failing|broken) tests?\b|\bfix the tests\b")
_MEND_ALL_TESTS = re.compile(
    r"(?i)\b(fix|mend|make|get) (all |the )++(failing|broken|red) tests\b(?! (in|of|for|that)\b)"
)
_HINTS_ON_LIMITS = {
    "did not end within": "Raise suite_seconds in devteam.toml.",
    "too much memory": "Raise memory_mb in devteam.toml.",
}
_HINTS = {
    "one_result": "Give a --test-command that passes, or one that writes JUnit XML or prints TAP. "
    "A command that a change is to make pass belongs in --check.",
    "unfinished": "If the run stops at the first failure, give a --test-command without -x or --maxfail.",
    "no_runner": "Give --test-command, and an --image or a --setup-command that supplies its tools.",
}
_NAMED_FILES = 10
_OBSTACLES = {
    "The sandbox has no network or services": (
        r"[Nn]etwork is unreachable|name resolution|Name or service not known|getaddrinfo|NameResolutionError|"
        r"[Cc]onnection ?[Rr]efused|ENOTFOUND|EAI_AGAIN|ENETUNREACH|ECONNREFUSED|Connect call failed|Can't connect to|"
        r"dial tcp: lookup|disabled by GOPROXY=off|using offline mode"
    ),
    "The sandbox does not permit what it does": (
        r"Read-only file system|Operation not permitted|Permission denied|EACCES|EPERM|EROFS|MemoryError"
    ),
    "The sandbox has no git history": r"(?i:not a git repository)|InvalidGitRepositoryError",
    "The sandbox lacks a program, or its data": (
        r"command not found|: not found|exit status 127|unsupported locale|ZoneInfoNotFoundError|connect to display"
    ),
    "The sandbox gets none of your variables": r"KeyError: '[A-Z][A-Z\d]*_[A-Z\d_]+'|(?i:environment variable)",
    "It read the pointer to a file in Git LFS": r"version https://git-lfs",
}
_HINTS_ON_OBSTACLES = {
    "network or services": "Name a database or another server under `services` in devteam.toml. "
    "No test can reach an outside host.",
    "your variables": "Set the variables in --test-command, as in `NAME=value pytest`.",
    "program": "Install the program with --setup-command, or give an --image that has it.",
    "secret": "Tests get no secret, ignored or uncommitted file. Commit a sample of it for them.",
}
_MISSING_FILE = re.compile(
    r"""(?i:no such file or directory)[:,](?: \w+)? ['"]([^'"\n]+)['"]|spawn(?:Sync)? (\S+) ENOENT"""
)
_SKIP = re.compile(r"(?i)skip(?:if|unless)\(\s*.*")
_UNSET_VARIABLE = re.compile(
    r"""(?:not |skipUnless\()os\.(?:getenv|environ\.get)\(['"](\w+)|['"](\w+)['"] not in os\.environ"""
)
_NAMED_TESTS = 3


def successors(names: Collection[str], run: TestRun) -> dict[str, str]:
    """What each earlier test is called in this run. Its file may have been renamed, or its parameters be random."""
    found = {name: name for name in names if name in run.tests or name in run.skipped}
    for changed_part in (_FILE, _PARAMETERS):
        taken, candidates = set(found.values()), defaultdict(list)
        for name in [name for name in run.tests if name not in taken and name not in names]:
            candidates[changed_part.sub("", name)].append(name)
        for name in [name for name in names if name not in found]:
            if alike := candidates[changed_part.sub("", name)]:
                found[name] = alike.pop(0)
    return found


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
        message = ["These tests did not run, so they guard nothing:", listing(not_run), *gaps, *advice(tests, settings)]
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
    found = [hint for limit, hint in _HINTS_ON_LIMITS.items() if limit in text]
    found += [hint for cause, hint in _HINTS.items() if any(test.cause == cause for test in tests)]
    found += [hint for words, hint in _HINTS_ON_OBSTACLES.items() if any(words in test.obstacle for test in tests)]
    if _MISSING_PACKAGE.search(text):
        found.append(f"A package is missing. {supply}, or install it with --setup-command.")
    return found or [
        "Give the project's own --test-command, or supply what is missing with --setup-command or --image."
    ]


def without_obstructed(run: TestRun, gaps: Sequence[str], files: Files, root: Path, folder: str) -> TestRun:
    """Marks as not run each failure that devteam's set-up is likely to cause.

    `gaps` say what the environment is known to lack, `files` are what the sandbox has, and `root` is the user's
    own checkout.
    """
    tests = dict(run.tests)
    for test in run.failing:
        obstacle = _obstacle(test, files, root, folder) or (gaps[0].partition("\n")[0].rstrip(".") if gaps else "")
        if obstacle:
            tests[test.id] = replace(test, status="not_run", obstacle=obstacle)
    for name in sorted(run.skipped):
        if obstacle := _obstacle_of_skipped(name, files, root, folder):
            tests[name] = CheckOutcome(name, "existing", name, "not_run", "It is skipped.", obstacle=obstacle)
    return replace(run, tests=tests)


def causes_of(failing: Sequence[CheckOutcome]) -> dict[str, str]:
    return {test.id: cause_of(test) for test in failing}


def remark_on_old_failures(causes: dict[str, str]) -> str:
    if not causes:
        return ""
    named = "; ".join(f"{name} ({cause})" if cause else name for name, cause in list(causes.items())[:_NAMED_TESTS])
    more = f"; and {len(causes) - _NAMED_TESTS} more" if len(causes) > _NAMED_TESTS else ""
    count = "1 test fails" if len(causes) == 1 else f"{len(causes)} tests fail"
    return f"{count} without the change too, and so cannot guard it: {named}{more}."


def _obstacle(test: CheckOutcome, files: Files, root: Path, folder: str) -> str:
    # pytest also shows the test's source, which may name any error.
    errors = "\n".join(re.findall(r"(?m)^E .*", test.details)) or test.details
    for obstacle, pattern in _OBSTACLES.items():
        if re.search(pattern, errors):
            return obstacle
    if lacks_a_package(test, files):
        return "A package is missing"
    for name in map("".join, _MISSING_FILE.findall(errors)):
        if os.path.exists(root / folder / name) or os.path.exists(root / name):
            return f"The sandbox lacks {name}, which is secret, ignored or not committed"
        if shutil.which(name):
            return f"The sandbox lacks the program {name}"
    return _named_but_lacking(text_of(test.path, files), files, root, folder)


def _obstacle_of_skipped(test_id: str, files: Files, root: Path, folder: str) -> str:
    """What the user's machine has and the sandbox lacks, if the test is skipped for want of it."""
    path, _, name = test_id.partition("[")[0].partition("::")
    text = text_of(path, files)
    if path.endswith(".py") and (own := decorated_functions(text).get(name.rpartition("::")[2])):
        conditions = "\n".join(_SKIP.findall("\n".join([own, *re.findall(r"(?ms)^pytestmark\b.*?\n\n", text)])))
        conditions = "" if re.search(r"platform|os\.name|version", conditions) else conditions
        if programs := list(filter(shutil.which, re.findall(r"""which\(['"]([\w.+-]+)""", conditions))):
            return f"The sandbox lacks the program {programs[0]}"
        if any(map(os.environ.get, map("".join, _UNSET_VARIABLE.findall(conditions)))):
            return "The sandbox gets none of your variables"
        if re.search(r"""['"]\.git['"]""", conditions):
            return "The sandbox has no git history"
    return _named_but_lacking("\n".join(re.findall(r".*skip.*", text)), files, root, folder)


def _named_but_lacking(text: str, files: Files, root: Path, folder: str) -> str:
    """The obstacle, if a test's text names a file that the user's checkout has and the sandbox lacks."""
    for name in re.findall(r"""['"]([\w./-]*\.\w+)['"]""", text):
        if os.path.isfile(root / folder / name) and not any(path.endswith(os.path.basename(name)) for path in files):
            return f"The sandbox lacks {name}, which is secret, ignored or not committed"
    return ""
