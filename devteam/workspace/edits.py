"""Search-and-replace edits, for files too large to write out again."""

import re

from devteam.run.errors import UnusableReply

_SEARCH, _DIVIDER, _REPLACE = re.compile(r"<{5,9} ?SEARCH"), re.compile(r"={5,9}"), re.compile(r">{5,9} ?REPLACE")


def is_edit(body: str) -> bool:
    return bool(_SEARCH.match(body.lstrip()))


def apply_edits(path: str, text: str, body: str) -> str:
    lines = text.split("\n")
    for search, replace in _pairs(path, body):
        if not any(line.strip() for line in search):
            if text.strip():
                raise UnusableReply("edit", f"An edit of {path} has an empty SEARCH part. Quote the lines to replace.")
            lines = [*replace, ""]
            continue
        wanted = [line.rstrip() for line in search]
        stripped = [line.rstrip() for line in lines]
        starts = [
            at for at, line in enumerate(stripped) if line == wanted[0] and stripped[at : at + len(wanted)] == wanted
        ]
        if len(starts) != 1:
            problem = "are not in" if not starts else f"stand {len(starts)} times in"
            raise UnusableReply(
                "edit",
                f"The SEARCH lines that start {search[0].strip()[:80]!r} {problem} {path}. "
                "Copy whole lines exactly, with their indentation, and enough of them to be unique.",
            )
        lines[starts[0] : starts[0] + len(search)] = replace
    return "\n".join(lines)


def _pairs(path: str, body: str) -> list[tuple[list[str], list[str]]]:
    pairs: list[tuple[list[str], list[str]]] = []
    part: list[str] | None = None
    for line in body.split("\n"):
        marker = line.strip()
        if part is None:
            if _SEARCH.fullmatch(marker):
                pairs.append(([], []))
                part = pairs[-1][0]
        elif part is pairs[-1][0] and _DIVIDER.fullmatch(marker):
            part = pairs[-1][1]
        elif part is pairs[-1][1] and _REPLACE.fullmatch(marker):
            part = None
        else:
            part.append(line)
    if part is not None or not pairs:
        raise UnusableReply("edit", f"An edit of {path} is incomplete. It needs SEARCH, ======= and REPLACE lines.")
    return pairs
