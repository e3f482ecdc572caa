"""Tells what a role's commands were meant to write from what they left behind, such as a backup or a test report."""

import posixpath
import re
from collections.abc import Collection, Mapping

from devteam.sandbox.protocol import Files
from devteam.workspace.paths import SOURCE_SUFFIXES, is_named_in, is_runnable_test, is_test_path

_KEEP = re.compile(r"(?m)^\W{0,3}KEEP\W{0,3}:(.*)\n?")
_DOCUMENTS = (".md", ".rst", ".html", ".css")
_REMOVER = re.compile(r"\b(rm|mv|unlink|rmtree|remove|rename)\b|-delete\b")
_EDITOR = re.compile(r"\b(sed|perl|tee|mv|cp|touch|chmod|patch|sort|jq|(python3?|node) -[ce ])\b|<<")


def kept_in(reply: str) -> tuple[str, str]:
    """What the reply's `KEEP:` lines name, and the reply without those lines."""
    return " ".join(_KEEP.findall(reply)), _KEEP.sub("", reply)


def by_products(
    commands: Mapping[str, str], before: Files, after: Files, kept: str, request: str, programs: Collection[str]
) -> list[str]:
    """`commands` has the command that last changed each path. `kept` names the files that the role says it means."""
    moved = {file.data for path, file in before.items() if path not in after}
    # What the app itself wrote on a trial, such as its log, stays out even if the request or the code names it.
    authored = {path for path, line in commands.items() if path.endswith(SOURCE_SUFFIXES) or _is_written_by(line, path)}
    left = set()
    for path, command in commands.items():
        if path not in after:
            is_meant = bool(_REMOVER.search(command))
        elif path in before:  # A formatter, or `sed` with a glob, does not name the files that it edits.
            is_meant = path in authored or path.endswith(_DOCUMENTS)
        else:
            is_asked_for = path in programs or is_named_in(request, path) or is_runnable_test(path)
            is_meant = after[path].data in moved or (path in authored and is_asked_for)
        if not (is_meant or is_named_in(kept, path) or after.get(path) == before.get(path)):
            left.add(path)
    while used := {
        path for path in (left & authored & after.keys()) - before.keys() if _is_used(path, before, after, left)
    }:
        left -= used
    return sorted(left)


def _is_written_by(command: str, path: str) -> bool:
    """As against a file that it only hands to the project's own program."""
    name = re.escape(posixpath.basename(path))
    return bool(re.search(rf">\s*+\S*{name}", command) or (is_named_in(command, path) and _EDITOR.search(command)))


def _is_used(path: str, before: Files, after: Files, left: set[str]) -> bool:
    """Whether the work that stays, or a test, refers to this new file."""
    staying = [other for other in after if other not in left and not other.endswith("ignore")]
    folder, name = posixpath.split(path)
    if name == "__init__.py" and any(other.startswith(f"{folder}/") and other not in before for other in staying):
        return True
    stem = posixpath.basename(path.removesuffix("/__init__.py")).rpartition(".")[0] or posixpath.basename(folder)
    statement = re.compile(rf"(?m)(^[ \t]*+(from|import|mod) [^#\n]*|require\([^)\n]*)\b{re.escape(stem)}\b")
    for other in staying:
        text, is_changed = after[other].text or "", after[other] != before.get(other)
        if path.endswith(SOURCE_SUFFIXES) and (is_changed or is_test_path(other)) and statement.search(text):
            return True
        if (
            is_changed
            and is_named_in(text, path)
            and not is_named_in((other in before and before[other].text) or "", path)
        ):
            return True
    return False
