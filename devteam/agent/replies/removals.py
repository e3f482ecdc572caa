"""How a reply, or a request, says that a file is to be deleted or renamed."""

import re
from collections.abc import Collection
from dataclasses import dataclass

_DELETE, _RENAME = r"(?:deleted?|removed?|(?:git )?rm(?: -f)?)", r"(?:renamed?|moved?|(?:git )?mv)"
_FILE = r":?\s+(?:the )?(?:file:? )?"
_ORDERS = (
    re.compile(rf"(?i){_DELETE}{_FILE}(?P<path>.+?)(?: \(.*\))?"),
    re.compile(r"(?i)(?P<path>.+?)(?::| -)? \(?(?:deleted?|removed?)(?: this)?(?: file)?\)?"),
    re.compile(rf"(?i){_RENAME}{_FILE}(?P<path>.+?) (?:-+>|=>|\u2192|to) (?P<target>.+)"),
    re.compile(r"(?:git )?mv (?P<path>\S+) (?P<target>\S+)"),
)
_REQUESTED = re.compile(
    r"(?i)(?<!not )(?<!n't )(?<!never )\b(?:(?:delete|remove) (?:the )?(?:\w+ )?(?:file )?(\S+?)(?: file)?"
    r"(?:[.,;:!]?(?:\n|$)|[.,;:!] | and )|(?:rename|move) (?:the )?(?:file )?(\S+) to )"
)


@dataclass(frozen=True)
class Removal:
    """The file at `path` is deleted, or renamed if there is a `target`."""

    path: str
    target: str | None = None


def removal_in(line: str, existing: Collection[str]) -> Removal | None:
    """Reads a line such as `DELETE a.py`. A looser wording counts only if it names a file that exists."""
    if len(line) > 600:
        return None
    bare = re.sub(r"[`*\"]", "", line).strip().lstrip("#>-$ ").rstrip(".:")
    for match in filter(None, (order.fullmatch(bare) for order in _ORDERS)):
        path, target = match["path"].removeprefix("./"), match.groupdict().get("target")
        is_formal = bare.startswith(("DELETE ", "RENAME ")) and re.fullmatch(r"[^/\s]\S*[./]\S*", path)
        if (path in existing and " " not in (target or "")) or is_formal:
            return Removal(path, target)
    return None


def requested_removals(request: str, existing: Collection[str]) -> list[str]:
    """The files that the request plainly asks to delete or rename."""
    named = (deleted or renamed for deleted, renamed in _REQUESTED.findall(re.sub(r"[`*\"]", "", request)))
    return [path for path in named if path in existing]
