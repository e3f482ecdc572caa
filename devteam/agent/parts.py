"""A source file cut into the parts that a prompt shows or lists: functions, and the runs of lines between them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache

from devteam.core.fences import fence
from devteam.core.text import unix_lines
from devteam.team.messages import message
from devteam.workspace.source import function_lines

_WHOLE_FILE, _LONGEST_FUNCTION, _BLOCK = 60, 130, 30  # In lines.
_FUNCTION_NAME = re.compile(r"\b(?:def|function|func|fn|const|let)\s+(?:\([^)]*\)\s*)?(\w+)|(\w+)\s*\(")
_CLASS = re.compile(r"(?:export |public |pub |final |abstract )*(?:class|impl|struct|interface) (\w+)")

Lines = Mapping[str, Collection[int]]  # Line numbers, by path.


@dataclass(frozen=True)
class Part:
    """`name` is the function that the lines belong to, if any, and `owner` the class."""

    path: str
    lines: range
    text: str
    name: str = ""
    owner: str = ""

    def __str__(self) -> str:
        return message("overview.part", part=self, code=fence(self.text))

    @property
    def title(self) -> str:
        return ".".join(filter(None, [self.owner, self.name]))

    def touches(self, lines: Lines) -> bool:
        return any(number in lines.get(self.path, ()) for number in self.lines)


@lru_cache(maxsize=256)
def parts_of_file(path: str, text: str) -> tuple[Part, ...]:
    """Covers the file. A short file is one part, and a function that is too long to show is several."""
    lines = unix_lines(text).rstrip().split("\n")
    if len(lines) <= _WHOLE_FILE:
        return (Part(path, range(1, len(lines) + 1), "\n".join(lines)),)
    spans, end = list[tuple[range, str]](), 1
    functions = function_lines(path, unix_lines(text))
    for function in [function for function in functions if len(function) <= _LONGEST_FUNCTION]:
        if function.start >= end:
            start = _with_decorators(lines, function.start, end)
            spans += _blocks(lines, range(end, start), functions)
            spans.append((range(start, function.stop), _name_of(function, lines)))
            end = function.stop
    spans += _blocks(lines, range(end, len(lines) + 1), functions)

    parts, owner = [], ""
    for span, name in spans:
        own = lines[span.start - 1 : span.stop - 1]
        for line in [line for line in own if line[:1].isalpha()]:
            owner = found[1] if (found := _CLASS.match(line)) else ""
        if (code := "\n".join(own)).strip():
            parts.append(Part(path, span, code, name, owner))
    return tuple(parts)


def parts_at(texts: Mapping[str, str], lines: Lines) -> str:
    """The functions that hold these lines."""
    parts = [part for path, text in texts.items() for part in parts_of_file(path, text)]
    return "\n\n".join(str(part) for part in parts if part.touches(lines))


def _blocks(lines: list[str], span: range, functions: list[range]) -> list[tuple[range, str]]:
    """Cuts lines that are not in a short function. A class or a long function starts a block of its own."""
    long = [function for function in functions if len(function) > _LONGEST_FUNCTION]
    starts: list[int] = []
    for number in span:
        is_start = _CLASS.match(lines[number - 1]) or any(number in (one.start, one.stop) for one in long)
        if not starts or is_start or number - starts[-1] >= _BLOCK:
            starts.append(number)
    return [
        (range(start, stop), next((_name_of(one, lines) for one in reversed(long) if start in one), ""))
        for start, stop in zip(starts, [*starts[1:], span.stop], strict=False)
    ]


def _name_of(function: range, lines: list[str]) -> str:
    found = _FUNCTION_NAME.search(lines[function.start - 1])
    return (found[1] or found[2]) if found else ""


def _with_decorators(lines: list[str], start: int, earliest: int) -> int:
    """The line after the last blank one above a function, which takes in its decorators and its comment."""
    first = start
    while first > max(earliest, start - _LONGEST_FUNCTION) and lines[first - 2].strip():
        first -= 1
    return first
