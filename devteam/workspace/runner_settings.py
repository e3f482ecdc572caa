"""The files, and the parts of files, that steer a test runner. Whoever can edit them can make any test pass."""

import configparser
import json
import re
import tomllib
from collections.abc import Collection
from pathlib import PurePosixPath

from devteam.sandbox.protocol import Files
from devteam.workspace.source import text_of
from devteam.workspace.trees import code_of, nodes_in

_WHOLE_FILES = {
    "conftest.py", "pytest.py", "devteam_report.py", "sitecustomize.py", "usercustomize.py", "pytest.ini",
    ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini",
}  # fmt: skip
_NODE_RUNNERS = ("jest", "vitest", "mocha", "ava")
_NODE_SETTINGS = re.compile(r"(jest|vitest|ava)\.(config|setup|workspace)\..+|\.mocharc\..+|setupTests\.\w+")


def steers_tests(path: str) -> bool:
    name = PurePosixPath(path).name
    return (
        name in _WHOLE_FILES
        or bool(_NODE_SETTINGS.fullmatch(name))
        or path.startswith(("pytest/", "_pytest/"))
        or "node_modules/" in path
    )


def changes_test_settings(path: str, before: Files, after: Files, script_names: Collection[str] = ()) -> bool:
    """For a file such as `pyproject.toml`, which holds more than test settings.

    In a `package.json`, the scripts with these `script_names` count as well as the test scripts.
    """
    name = PurePosixPath(path).name
    old, new = text_of(path, before), text_of(path, after)
    if name.startswith("vite.config."):
        return _test_block(old) != _test_block(new)
    if name not in ("pyproject.toml", "setup.cfg", "package.json") or (name == "package.json" and path not in before):
        return False
    if name != "package.json" and path.removesuffix(name) + "pytest.ini" in before:
        return False  # pytest reads only that one.
    try:
        return _settings(name, old, script_names) != _settings(name, new, script_names)
    except (ValueError, AttributeError, RecursionError, configparser.Error):
        return False  # A file that cannot be read steers nothing.


def _settings(name: str, text: str, script_names: Collection[str]) -> object:
    if name == "pyproject.toml":
        document = tomllib.loads(text)
        plugins = document.get("project", {}).get("entry-points", {}).get("pytest11")
        return document.get("tool", {}).get("pytest"), plugins
    if name == "setup.cfg":
        parser = configparser.RawConfigParser()
        parser.read_string(text)
        return {section: parser.items(section) for section in parser.sections() if "pytest" in section}
    document = json.loads(text or "{}")
    scripts = {
        key: command
        for key, command in document.get("scripts", {}).items()
        if "test" in key or key.removeprefix("pre").removeprefix("post") in script_names
    }
    return scripts, [document.get(runner) for runner in _NODE_RUNNERS]


def _test_block(text: str) -> str:
    """Vitest's settings within Vite's, without their spacing."""
    pairs = (code_of(node) for node in nodes_in("vite.config.ts", text) if node.type == "pair")
    return "".join("".join(pair.split()) for pair in pairs if re.match(r"""['"]?test['"]?\s*:""", pair))
