"""Reads a tester's reply: shell sessions, test files, or both."""

import ast
from collections.abc import Collection
from itertools import count
from pathlib import PurePosixPath

from devteam.run.errors import UnusableReply
from devteam.team.schema import App
from devteam.workspace.paths import is_runnable_test, is_test_path
from devteam.workspace.replies import files_in
from devteam.workspace.source import python_nodes

_USE_THE_FORM = "Use the form that was asked for."


def tester_files_in(reply: str, app: App, known: Collection[str], required: bool) -> dict[str, str]:
    """Loose test files move under `tests/`, unless they are `known`. `required`: the reply has no sessions."""
    unnamed = "tests/test_app.py" if app.is_python else f"tests/app.test{PurePosixPath(app.entry).suffix}"
    try:
        named = files_in(reply, {}, unnamed if required or "def test" in reply else "")
    except UnusableReply as error:
        if error.reason != "no-files":
            raise
        named = {}
    files = {
        f"tests/{path}" if "/" not in path and path not in known and is_test_path(path) else path: text
        for path, text in named.items()
        if not text.startswith("$ ")
    }
    tests = {path: text for path, text in files.items() if is_runnable_test(path)}
    for path, text in tests.items():
        if not path.endswith(".py") and not app.test_command:
            raise UnusableReply("no-files", f"{path} cannot be run here. {_USE_THE_FORM}")
        if path.endswith(".py") and not _asserts_something(text):
            raise UnusableReply("no-files", f"{path} asserts nothing. Compare the app's results with the spec's.")
    if required and not tests:
        raise UnusableReply("no-files", f"The reply has no test that runs the app. {_USE_THE_FORM}")
    return files if tests else {}


def unused_path(path: str, taken: Collection[str]) -> str:
    """New tests never replace earlier ones."""
    folder, slash, name = path.rpartition("/")
    stem, separator, rest = name.partition("_test." if name.endswith("_test.py") else ".")
    numbered = (f"{folder}{slash}{stem}_{number}{separator}{rest}" for number in count(2))
    return next(other for other in numbered if other not in taken) if path in taken else path


def _asserts_something(text: str) -> bool:
    return any(
        (isinstance(node, ast.Assert) and any(isinstance(part, ast.Name) for part in ast.walk(node.test)))
        or (isinstance(node, ast.Attribute) and node.attr.startswith(("assert", "raises")))
        for node in python_nodes(text)
    )
