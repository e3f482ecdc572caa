"""Tests that fail before any change. One that fails only in the sandbox guards nothing, and so counts as not run."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from devteam.checks.baseline import lacks_a_package
from devteam.checks.outcomes import CheckOutcome
from devteam.checks.runners.results import TestRun, cause_of
from devteam.sandbox.protocol import Files
from devteam.workspace.source import decorated_functions, text_of

_OBSTACLES = {
    "The sandbox has no network or services": (
        r"Network is unreachable|name resolution|Name or service not known|getaddrinfo|NameResolutionError|"
        r"Connection ?[Rr]efused|ENOTFOUND|EAI_AGAIN|ENETUNREACH|ECONNREFUSED"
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
_MISSING_FILE = re.compile(
    r"""(?i:no such file or directory)[:,](?: \w+)? ['"]([^'"\n]+)['"]|spawn(?:Sync)? (\S+) ENOENT"""
)
_SKIP = re.compile(r"(?i)skip(?:if|unless)\(\s*.*")
_UNSET_VARIABLE = re.compile(
    r"""(?:not |skipUnless\()os\.(?:getenv|environ\.get)\(['"](\w+)|['"](\w+)['"] not in os\.environ"""
)
_NAMED = 3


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
    named = "; ".join(f"{name} ({cause})" if cause else name for name, cause in list(causes.items())[:_NAMED])
    more = f"; and {len(causes) - _NAMED} more" if len(causes) > _NAMED else ""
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
