"""Search-and-replace edits. A patch in any other form is recognised, so that it is never saved as a file."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from devteam.core.errors import UnusableReply
from devteam.core.fences import prose_of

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


def is_edit(body: str) -> bool:
    return bool(_SEARCH.match(body.lstrip()))


def refuse_patch(path: str, body: str, language: str, before: str) -> None:
    if path.endswith((".diff", ".patch")):
        return
    lines, known = [line for line in body.split("\n") if line.strip()], set(before.split("\n"))
    removed = [line for line in lines if line[0] == "-" and line not in known and {line[1:], line[2:]} & known - {""}]
    if (
        language in ("diff", "patch", "udiff")
        or (_PATCH_START.match(body.lstrip()[:4_000]) and lines[0] not in known)
        or (has_patch_markers(prose_of(body) if path.endswith(".md") else body) and not has_patch_markers(before))
        or (removed and any(line[0] == "+" and line not in known for line in lines))
        or (before and len(lines) > 1 and all(map(_NUMBERED.match, lines)) and not _NUMBERED.match(before))
    ):
        raise patch_refusal(f"The block for {path}")


def has_patch_markers(text: str) -> bool:
    return bool(_MARKER.search(text))


def patch_refusal(what: str) -> UnusableReply:
    return UnusableReply(
        "patch",
        f"{what} is a patch in a form that cannot be applied. Give the file's name, then a fenced block that holds "
        "either the whole file or only <<<<<<< SEARCH, ======= and >>>>>>> REPLACE edits.",
    )


def apply_edits(path: str, text: str, body: str) -> str:
    lines = text.split("\n")
    for width, edit in _edits(path, body):
        search, replace = _halves(path, edit, width, lines)
        if not any(line.strip() for line in search):
            if any(line.strip() for line in lines):
                raise UnusableReply("edit", f"An edit of {path} has an empty SEARCH part. Quote the lines to replace.")
            lines = [*replace, ""]
            continue
        if len(starts := _places(search, lines)) != 1:
            problem = "are not in" if not starts else f"stand {len(starts)} times in"
            raise UnusableReply(
                "edit",
                f"The SEARCH lines that start {search[0].strip()[:80]!r} {problem} {path}. "
                "Copy whole lines exactly, with their indentation, and enough of them to be unique.",
            )
        found = lines[starts[0] : starts[0] + len(search)]
        # A line that the edit only repeats keeps its trailing space.
        for old, new, size in SequenceMatcher(None, search, replace).get_matching_blocks():
            replace[new : new + size] = found[old : old + size]
        lines[starts[0] : starts[0] + len(search)] = replace
    return "\n".join(lines)


def _edits(path: str, body: str) -> Iterator[tuple[int, list[str]]]:
    """The lines between each pair of markers, and the width of the first marker."""
    width, edit = 0, list[str]()
    for line in body.split("\n"):
        if opening := _SEARCH.fullmatch(line.strip()):
            if width:
                break
            width, edit = len(opening[1]), []
        elif width and _REPLACE.fullmatch(line.strip()):
            yield width, edit
            width = 0
        elif width:
            edit.append(line)
        elif line.strip() not in ("", path, "..."):
            raise UnusableReply("edit", f"The line {line.strip()[:80]!r} for {path} stands outside any edit.")
    if width:
        raise _incomplete(path)


def _halves(path: str, edit: list[str], width: int, lines: list[str]) -> tuple[list[str], list[str]]:
    """The text can hold lines of equals signs itself. The divider is the first that is not the file's own."""
    dividers = [at for at, line in enumerate(edit) if _DIVIDER.fullmatch(line.strip())]
    dividers = [at for at in dividers if len(edit[at].strip()) == width] or dividers
    if not dividers:
        raise _incomplete(path)
    at = next((at for at in dividers[:-1][:20] if not _places(edit[: at + 1], lines)), dividers[-1])
    return edit[:at], edit[at + 1 :]


def _places(search: list[str], lines: list[str]) -> list[int]:
    wanted, stripped = [line.rstrip() for line in search], [line.rstrip() for line in lines]
    return [at for at, line in enumerate(stripped) if line == wanted[0] and stripped[at : at + len(wanted)] == wanted]


def _incomplete(path: str) -> UnusableReply:
    return UnusableReply("edit", f"An edit of {path} is incomplete. It needs SEARCH, ======= and REPLACE lines.")
