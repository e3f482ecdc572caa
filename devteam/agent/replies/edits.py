"""Changes that are not whole files: search-and-replace edits, and lines that delete or rename a file.

A patch in any other form is recognised, so that it is never saved as a file.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from devteam.core.errors import UnusableReply
from devteam.core.fences import prose_of
from devteam.team.messages import message

_SEARCH, _REPLACE = re.compile(r"(<{5,9}) ?SEARCH>?"), re.compile(r">{5,9} ?REPLACE")
_DIVIDER = re.compile(r"={5,9}")
_PATCH_START = re.compile(
    r"diff -|Index: |--- \S.*\n\+\+\+ |\*\*\* \S.*\n--- |@@|\*\*\* (Begin Patch|\w+ File:)"
    r"|\d+(,\d+)?[acd]\d+(,\d+)?\n[<>]"
    r"|\W{0,12}(?i:search|find|old|before|original|replace)( ?\w+)?\W{0,12}\n(?s:.*)"
    r"\n\W{0,12}(?i:replace|new|after|updated|with)( ?\w+)?\W{0,12}\n"
)
_MARKER = re.compile(
    r"(?m)^(<{4,}|>{4,}|-{5,}|\+{5,}) ?(SEARCH|REPLACE|ORIGINAL|UPDATED|HEAD|OLD|NEW)\b.*"
    r"|^@@ -\d+.* @@|^\*\*\* Begin Patch"
)
_NUMBERED = re.compile(r"\s*+\d++\s?[|:\t→]")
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


def is_edit(body: str) -> bool:
    return bool(_SEARCH.match(body.lstrip()))


def has_patch_markers(text: str) -> bool:
    return bool(_MARKER.search(text))


def patch_refusal(*, path: str = "", line: int = 0) -> UnusableReply:
    """Names the block by its file or by its line. With neither, the patch stands outside the fences."""
    return UnusableReply("patch", message("replies.patch", path=path, line=line))


def is_patch(path: str, body: str, language: str, before: str) -> bool:
    """Whether a block describes changes to the file, whose text was `before`, instead of being its new text."""
    if path.endswith((".diff", ".patch")):
        return False
    if language in ("diff", "patch", "udiff"):
        return True
    old_lines = set(before.split("\n"))
    lines = [line for line in body.split("\n") if line.strip()]
    if _PATCH_START.match(body.lstrip()[:4_000]) and lines[0] not in old_lines:
        return True
    if has_patch_markers(prose_of(body) if path.endswith(".md") else body) and not has_patch_markers(before):
        return True
    new_lines = [line for line in lines if line not in old_lines]
    removes = any(line[0] == "-" and old_lines & {line[1:], line[2:]} - {""} for line in new_lines)
    if removes and any(line[0] == "+" for line in new_lines):
        return True
    is_numbered = len(lines) > 1 and all(map(_NUMBERED.match, lines))
    return bool(before) and is_numbered and not _NUMBERED.match(before)


def apply_edits(path: str, text: str, body: str) -> str:
    lines = text.split("\n")
    for marker_width, edit in _edits_in(path, body):
        search, replace = _split_at_divider(path, edit, marker_width, lines)
        if not "".join(search).strip():
            if "".join(lines).strip():
                raise UnusableReply("edit", message("replies.edit_without_search", path=path))
            lines = [*replace, ""]
            continue
        starts = _occurrences(search, lines)
        if len(starts) != 1:
            start = repr(search[0].strip()[:80])
            raise UnusableReply("edit", message("replies.edit_not_unique", path=path, start=start, count=len(starts)))
        place = slice(starts[0], starts[0] + len(search))
        # A line that the edit only repeats keeps its trailing space.
        for old, new, size in SequenceMatcher(None, search, replace).get_matching_blocks():
            replace[new : new + size] = lines[place][old : old + size]
        lines[place] = replace
    return "\n".join(lines)


def _edits_in(path: str, body: str) -> Iterator[tuple[int, list[str]]]:
    """For each edit, the width of its SEARCH marker, and the lines from there to its REPLACE marker."""
    width, edit = 0, list[str]()
    for line in body.split("\n"):
        bare = line.strip()
        if opening := _SEARCH.fullmatch(bare):
            if width:
                break
            width, edit = len(opening[1]), []
        elif width and _REPLACE.fullmatch(bare):
            yield width, edit
            width = 0
        elif width:
            edit.append(line)
        elif bare not in ("", path, "..."):
            raise UnusableReply("edit", message("replies.line_outside_edit", path=path, line=repr(bare[:80])))
    if width:
        raise UnusableReply("edit", message("replies.edit_incomplete", path=path))


def _split_at_divider(path: str, edit: list[str], width: int, lines: list[str]) -> tuple[list[str], list[str]]:
    """A file can hold lines of equals signs itself. The divider is the first such line that is not the file's own."""
    dividers = [at for at, line in enumerate(edit) if _DIVIDER.fullmatch(line.strip())]
    dividers = [at for at in dividers if len(edit[at].strip()) == width] or dividers
    if not dividers:
        raise UnusableReply("edit", message("replies.edit_incomplete", path=path))
    at = next((at for at in dividers[:-1][:20] if not _occurrences(edit[: at + 1], lines)), dividers[-1])
    return edit[:at], edit[at + 1 :]


def _occurrences(search: list[str], lines: list[str]) -> list[int]:
    """Where the `search` lines start in `lines`, apart from trailing space."""
    wanted = [line.rstrip() for line in search]
    stripped = [line.rstrip() for line in lines]
    return [at for at, line in enumerate(stripped) if line == wanted[0] and stripped[at : at + len(wanted)] == wanted]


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
