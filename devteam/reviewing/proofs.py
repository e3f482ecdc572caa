"""The rules by which a test proves a finding: it fails with the change, for the reason given, and did not before."""

import posixpath
import re
from difflib import SequenceMatcher
from pathlib import PurePosixPath

from devteam.checks.baseline import covers
from devteam.checks.outcomes import CheckOutcome, Report
from devteam.checks.runners.results import TestRun
from devteam.environment.manifests import project_folder
from devteam.sandbox.protocol import Files
from devteam.workspace.languages import is_compiled, language_of
from devteam.workspace.paths import is_named_in
from devteam.workspace.source import defined_names, imported_modules

_QUOTED_WORDS, _SHORTEST_LINE = 5, 15
_FAILED_ASSERTION = ("AssertionError", "Failed")
_FAILED_IMPORT = ("ImportError", "ModuleNotFoundError")
_MISSING_IN_NODE = re.compile(r"is not (a function|a constructor|defined)|Cannot find module")


def passed_at_base(failure: CheckOutcome, at_base: TestRun) -> bool:
    return any(failure.id == name or covers(failure, name) for name in at_base.passing)


def reaches_the_code(failure: CheckOutcome, path: str) -> bool:
    """Whether a test failed on what the code in `path` did, and not on a mistake of its own."""
    if not path.endswith(".py"):
        return failure.ran and not _MISSING_IN_NODE.search(failure.details)
    is_a_result = failure.crashed or failure.raised_in_app or failure.error in _FAILED_ASSERTION
    return failure.ran and is_a_result and failure.error not in _FAILED_IMPORT


def uses_file(test: str, path: str, source: str) -> bool:
    """Whether a test uses the file at `path`, whose text is `source`."""
    if is_compiled(path):  # Their imports name packages, and not files.
        return "CARGO_BIN_EXE" in test or not set(re.findall(r"\w+", test)).isdisjoint(defined_names(source))
    if not path.endswith(".py"):
        return bool(re.search(r"""['"]\.\.?['"/]""", test))
    parts = set(PurePosixPath(path).with_suffix("").parts)
    return PurePosixPath(path).name in test or any(parts & set(name.split(".")) for name in imported_modules(test))


def tests_new_code(failure: CheckOutcome, at_base: TestRun, *, is_new_file: bool) -> bool:
    """A test that cannot find its code at the base is testing something that the change brings."""
    if not (earlier := at_base.tests.get(failure.id)):
        return any(not test.ran for test in at_base.tests.values())
    lacks_an_attribute = earlier.error in (*_FAILED_IMPORT, "AttributeError") and not earlier.crashed
    lacks_a_name = not earlier.ran if is_compiled(earlier.path) else _MISSING_IN_NODE.search(earlier.details)
    return bool(earlier.passed or is_new_file or lacks_an_attribute or lacks_a_name)


def has_crashed(failure: CheckOutcome, path: str) -> bool:
    """The runners of compiled languages report no crashes, so the output must show one in the file at `path`."""
    language = language_of(path)
    shows_a_crash = language and language.crash.search(failure.details)
    return failure.crashed or bool(shows_a_crash and is_named_in(failure.details, path))


def quoted_rule(claim: str, rules: str) -> str:
    """The words of `rules` that `claim` repeats: a whole line, or a long enough run. Empty if there are none."""
    said = "".join(claim.split())
    lines = [line.strip().removeprefix(">>> ") for line in rules.split("\n")]
    if whole := [line for line in lines if len(line) >= _SHORTEST_LINE and "".join(line.split()).rstrip(".") in said]:
        return max(whole, key=len)
    words = re.findall(r"\w+", rules)
    run = SequenceMatcher(None, words, re.findall(r"\w+", claim), autojunk=False).find_longest_match()
    return " ".join(words[run.a : run.a + run.size]) if run.size >= _QUOTED_WORDS else ""


def copied_names(test: str, source: str) -> list[str]:
    """The public names of `source` that a test defines for itself, so that it would only test its own copy."""
    shared = set(defined_names(test)).intersection(defined_names(source))
    at_top_level = [
        name for name in shared if re.search(rf"(?m)^(?:async |pub )?(?:def|class|function|fn|func) {name}\b", test)
    ]
    return sorted(name for name in at_top_level if not name.startswith("_"))


def import_name(path: str, test_path: str, files: Files) -> str:
    """What the test at `test_path` imports to get the file at `path`."""
    if is_compiled(path):
        return path
    if not path.endswith(".py"):
        relative = posixpath.relpath(path, posixpath.dirname(test_path) or ".")
        return relative if relative.startswith(".") else f"./{relative}"
    inner = path.removeprefix(f"{project_folder(files, path)}/").removeprefix("src/")
    return ".".join(PurePosixPath(inner).with_suffix("").parts).removesuffix(".__init__")


def all_pass(names: list[str], report: Report) -> bool:
    """Whether each of these tests, or files of tests, ran and passed."""
    outcomes = [[check.passed for check in report.standing if name in (check.id, check.path)] for name in names]
    return all(passed and all(passed) for passed in outcomes)
