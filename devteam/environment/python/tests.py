"""Finds a Python project's tests, and the arguments that make pytest run all of them and nothing else."""

import posixpath
import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from devteam.environment.manifests import SIDE_FOLDERS, TASK_FILES, is_aside, joined, text_at, under
from devteam.sandbox.protocol import Files
from devteam.workspace.paths import folders_of, is_test_path

_SETTINGS_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_USUAL_NAME = re.compile(r"test_.*|.*_test\.py")
_UNITTEST_NAME = re.compile(r"test.*|.*_tests\.py")
_HOLDS_TESTS = re.compile(
    r"^[ \t]*+(async )?def test|^class Test|TestCase\b|^import (unittest|pytest|doctest)", re.MULTILINE
)
_DEFINES_TESTS = re.compile(r"^[ \t]++(async )?def test\w*\(\s*self|^(async )?def test_", re.MULTILINE)
_DOCTEST_COMMAND = re.compile(r"^[^#\n]*?\bpy\.?test\b(.*--doctest-.*)", re.MULTILINE)
_DOCTEST = re.compile(r"^[ \t]*+>>> ", re.MULTILINE)


def python_tests(files: Files, folder: str, foreign: Collection[str]) -> list[str]:
    """A project's test files, relative to its folder. `foreign` are the folders of other projects and repositories."""
    has_paths = _has_setting(files, folder, "testpaths")
    paths = [
        path
        for path in under(folder, files)
        if path.endswith(".py")
        and (has_paths or not is_aside(path))
        and not {*folders_of(joined(folder, path))} & {*foreign}
    ]

    documents = [path for path in under(folder, files) if path.endswith((".md", ".rst", ".txt"))]

    def matching(pattern: re.Pattern[str], candidates: list[str]) -> list[str]:
        return [path for path in candidates if pattern.search(files[joined(folder, path)].text or "")]

    usual = [path for path in paths if _USUAL_NAME.fullmatch(posixpath.basename(path))]
    others = [path for path in paths if is_test_path(path) and path not in usual and not path.endswith("conftest.py")]
    named = [path for path in others if _UNITTEST_NAME.fullmatch(posixpath.basename(path))]
    # Beside files with the usual names, any other in a folder of tests is a helper or a base class.
    found = matching(_HOLDS_TESTS, usual) + matching(_DEFINES_TESTS, named)
    globs = _words_of(files, folder, "python_files")
    found += [path for path in paths if path not in found and path not in usual and _fits(path, globs)]
    has_doctests = any("--doctest-" in text_at(files, folder, name) for name in (*_SETTINGS_FILES, *TASK_FILES))
    if found := found or matching(_DEFINES_TESTS, others):
        return found
    if has_doctests and (found := matching(_DOCTEST, [*paths, *documents])):
        return found
    return [path for path in usual if "/" in path and is_test_path(posixpath.dirname(path) + "/")]


def pytest_arguments(files: Files, folder: str, tests: list[str], foreign: Collection[str]) -> list[str]:
    arguments = [f"--ignore={path}" for path in under(folder, foreign)]
    if not _has_setting(files, folder, "testpaths"):
        tops = {path.partition("/")[0] for path in under(folder, files) if "/" in path}
        arguments += [f"--ignore={name}" for name in sorted(tops & SIDE_FOLDERS)]
    unusual = [path for path in tests if not _USUAL_NAME.fullmatch(posixpath.basename(path)) and " " not in path]
    if unusual and not _has_setting(files, folder, "python_files"):
        arguments += ["-o", f"python_files=test_*.py *_test.py {' '.join(f'*/{path}' for path in unusual)}"]
    return arguments + _doctest_arguments(files, folder, tests)


def only_unittest(files: Files, test_command: str) -> bool:
    """Whether the project's tests are unittest's, and nothing in it names pytest."""
    texts = [file.data for path, file in files.items() if not path.endswith("ignore")]
    has_pytest = "pytest" in test_command or any(re.search(rb"pytest(?!_cache)", text) for text in texts)
    return not has_pytest and any(b"TestCase" in text for text in texts)


def _doctest_arguments(files: Files, folder: str, tests: list[str]) -> list[str]:
    """The doctest options and the paths of a pytest command that the project keeps in tox, a Makefile or a workflow."""
    workflows = [path for path in files if path.startswith(".github/workflows/")] if not folder else []
    texts = (text_at(files, folder, name) for name in (*TASK_FILES, "tox.ini", "tox.toml", *workflows))
    if not (command := next(filter(None, map(_DOCTEST_COMMAND.search, texts)), None)):
        return []
    unquoted = re.sub("['\"]", "", re.sub(r"(glob|ignore|deselect) ", r"\1=", command[1]))
    words = re.findall(r"[\w*./=-]+", unquoted)
    options = [word for word in words if word.startswith(("--doctest-", "--ignore", "--deselect"))]
    places = [word for word in words if under(joined(folder, word), files) or joined(folder, word) in files]
    if places:  # pytest then looks nowhere else, so the other tests must be named too.
        places += [path for path in tests if not any(under(joined("", place), [path]) for place in places)]
    return [*options, *dict.fromkeys(places)]


def testpaths_of(files: Files, folder: str) -> list[str]:
    """The only places in which pytest looks, if the project names any. They are relative to the repository's root."""
    return [joined(folder, word) for word in _words_of(files, folder, "testpaths")]


def _words_of(files: Files, folder: str, key: str) -> list[str]:
    """The list under one of pytest's keys, in an INI or a TOML file."""
    setting = re.compile(rf"^[\w.]*\b{key}\s*[=:] *(\[[^]]*\]|.*(?:\n[ \t]+\S.*)*)", re.MULTILINE)
    values = [value for name in _SETTINGS_FILES for value in setting.findall(text_at(files, folder, name))]
    return re.findall(r"[\w*?/.-]+", " ".join(values))


def _fits(path: str, globs: list[str]) -> bool:
    return any(
        fnmatchcase(f"/{path}" if "/" in glob else posixpath.basename(path), f"*/{glob}" if "/" in glob else glob)
        for glob in globs
    )


def _has_setting(files: Files, folder: str, key: str) -> bool:
    return any(re.search(rf"(?m)^\s*[\w.]*\b{key}\s*[=:]", text_at(files, folder, name)) for name in _SETTINGS_FILES)
