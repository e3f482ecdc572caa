"""Finds the files, and the parts of shared files, that tell a linter what to check."""

import configparser
import json
import posixpath
import re
import tomllib
from collections.abc import Sequence

from devteam.environment.linters.tools import TOOLS, Linter, Tool
from devteam.environment.manifests import MALFORMED, NODE_MANIFEST, joined, text_at, under, upwards
from devteam.sandbox.protocol import Files

_SHARED = ("pyproject.toml", "setup.cfg", "tox.ini", NODE_MANIFEST, "Cargo.toml")
_READ_BY_MANY = (".gitignore", ".ignore", ".editorconfig")


def settings_file(tool: Tool, files: Files, folder: str) -> str | None:
    """The file in a folder that shows that a project uses a tool."""
    for name, pattern in tool.declared.items():
        if re.search(pattern, text_at(files, folder, name)):
            return joined(folder, name)
    if tool.family == "java":  # A file of rules does nothing unless the build has the plugin.
        return None
    paths = [joined(folder, name) for name in under(folder, files) if "/" not in name and not name.endswith("ignore")]
    return next((p for p in paths if tool.is_set_by(p) or (not tool.declared and section_of(tool, files, p))), None)


def changed_settings(linters: Sequence[Linter], before: Files, after: Files) -> list[str]:
    """The files in which the settings of any of the linters differ."""
    changed = sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))
    return [path for path in changed if any(_differs(linter, path, before, after) for linter in linters)]


def section_of(tool: Tool, files: Files, path: str) -> list[object]:
    """A tool's parts of a shared file. The list is empty if the file has none, or cannot be read."""
    name = posixpath.basename(path)
    if name not in _SHARED or not tool.section:
        return []
    text = text_at(files, "", path)
    try:
        if name.endswith((".cfg", ".ini")):
            parser = configparser.RawConfigParser(strict=False)
            parser.read_string(text)
            return [(key, dict(parser[key])) for key in parser if re.match(rf"(tool:)?{tool.section}\b", key)]
        document = json.loads(text) if name == NODE_MANIFEST else tomllib.loads(text)
        found: list[object] = []
        for table in (document, document.get("tool", {}), document.get("workspace", {})):
            for key in tool.section.split("."):
                table = table.get(key) if table else None
            found += [] if table is None else [table]
        return found
    except (*MALFORMED, configparser.Error):
        return []


def _differs(linter: Linter, path: str, before: Files, after: Files) -> bool:
    if posixpath.dirname(path) not in upwards(linter.folder) and not under(linter.folder, [path]):
        return False
    is_named = any(joined(linter.folder, word.rpartition("=")[2]) == path for word in linter.options)
    if posixpath.basename(path) in _READ_BY_MANY or (is_named and posixpath.basename(path) not in _SHARED):
        return True
    # The user's own command may run any tool, and `ruff format` also reads the rest of ruff's settings.
    tools = [tool for tool in TOOLS if tool.program == linter.tool.program or not linter.tool.family]
    return any(
        tool.is_set_by(path) or section_of(tool, before, path) != section_of(tool, after, path) for tool in tools
    )
