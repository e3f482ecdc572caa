"""The part of a guide for contributors that is about the code."""

import re
from itertools import pairwise

_SHORT = 2_000
_ABOUT_THE_CODE = re.compile(
    r"(?i)\b(style|conventions?|change ?log|CHANGES|docstrings?|naming|names?|type hints|compatib\w+|"
    r"must|should|never|always|do not|don't|avoid|prefer|(add|include|write|update) (\w+ )?(tests?|docs))\b"
)
_ABOUT_PEOPLE = re.compile(r"(?i)\b(issues?|discord|stack overflow|fork|clone|conduct|e-?mail|questions?|username)\b")


def conventions_in(path: str, text: str) -> str:
    """A long CONTRIBUTING file is mostly about asking for help and setting up, and every call would pay for that."""
    if "CONTRIBUTING" not in path or len(text) <= _SHORT:
        return text
    pieces = re.split(r"\n\s*\n|\n(?=[-*] )", text)
    kept = [piece for piece in pieces if _ABOUT_THE_CODE.search(piece) and not _ABOUT_PEOPLE.search(piece)]
    # A piece that ends in a colon only introduces the next one.
    following = dict(pairwise(pieces))
    whole = [piece for piece in kept if not piece.rstrip().endswith(":") or following.get(piece) in kept]
    return "\n".join([*whole, "[...]"])
