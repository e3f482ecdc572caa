"""Finds fenced blocks in one pass. Models nest fences in ways that a Markdown parser would cut short."""

import re
from dataclasses import dataclass

from devteam.core.text import unix_lines

SHELL_LANGUAGES = ("sh", "bash", "shell", "console", "zsh", "shell-session", "shellsession", "terminal", "sh-session")
_FENCE = re.compile(r"([ \t]*+)(`{3,}+|~{3,}+)([^`]*+)")
_PYTHON_TOKEN = re.compile(r"\\.|\"\"\"|'''|[\"'#]")
_PROSE = re.compile(r"\b(markdown|md|rst)\b", re.IGNORECASE)
_PYTHON = re.compile(r"\b(python3?|py)\b", re.IGNORECASE)
_LONGEST_LABEL = 300


@dataclass(frozen=True)
class Block:
    """`label` is the last line of text before the block, and `line` is where its fence stands, from 1."""

    info: str
    label: str
    body: str
    line: int

    @property
    def language(self) -> str:
        return re.split(r"[\s:]", self.info, maxsplit=1)[0].lower()


def fenced_blocks(text: str) -> list[Block]:
    lines = unix_lines(text).removesuffix("\n").split("\n")
    blocks, label, position = [], "", 0
    while position < len(lines):
        opening = _FENCE.fullmatch(lines[position])
        if not opening:
            label = lines[position].strip()[-_LONGEST_LABEL:] or label
            position += 1
            continue
        indent, info = len(opening[1]), opening[3].strip()[:_LONGEST_LABEL]
        end = _closing_line(lines, position + 1, indent, opening[2], info or label, f"{info} {label}")
        body = "".join(_dedent(line, indent) + "\n" for line in lines[position + 1 : end])
        blocks.append(Block(info, label, body, position + 1))
        label, position = "", end + 1
    return blocks


def fence(text: str, info: str = "") -> str:
    marks = "`" * max(3, max((len(run) + 1 for run in re.findall(r"`{3,}", text)), default=0))
    return f"{marks}{info}\n{text.rstrip(chr(10))}\n{marks}"


def prose_lines(text: str) -> dict[int, str]:
    """The lines outside the fences, by number."""
    lines = dict(enumerate(unix_lines(text).split("\n"), start=1))
    for block in fenced_blocks(text):
        for number in range(block.line, block.line + block.body.count("\n") + 2):
            lines.pop(number, None)
    return lines


def prose_of(text: str) -> str:
    return "\n".join(prose_lines(text).values())


def _closing_line(lines: list[str], start: int, indent: int, marks: str, kind: str, names: str) -> int:
    """The position of the fence that closes a block. Fences in Python strings and nested in documents do not."""
    is_python = bool(_PYTHON.search(kind)) and not _PROSE.match(kind)
    is_prose = bool(_PROSE.search(kind)) or (not is_python and bool(re.search(r"\.(md|rst)\b", names)))
    depth, open_string, previous = 0, "", ""
    for position in range(start, len(lines)):
        line = lines[position]
        found = _FENCE.fullmatch(line)
        if found and not open_string and found[2].startswith(marks) and len(found[1]) < indent + 4:
            if found[3].strip():
                depth += is_prose
            elif depth:
                depth -= 1
            elif is_prose and len(marks) == 3 and _opens_inner_block(previous, lines, position):
                depth += 1
            else:
                return position
        elif is_python:
            open_string = _string_left_open(line, open_string)
        previous = line.strip() or previous
    return len(lines)


def _opens_inner_block(previous: str, lines: list[str], position: int) -> bool:
    """A bare fence in a document opens a block if text follows at once, and a colon, heading or gap leads to it."""
    follows = position + 1 < len(lines) and bool(lines[position + 1].strip())
    return follows and (previous.endswith(":") or previous.startswith("#") or not lines[position - 1].strip())


def _string_left_open(line: str, quote: str) -> str:
    """The triple quote that is open at the end of a line of Python, given the `quote` that is open at its start."""
    for token in _PYTHON_TOKEN.findall(line):
        if quote:
            quote = "" if token.startswith(quote) else quote
        elif token == "#":
            break
        elif token[0] != "\\":
            quote = token
    return quote if len(quote) == 3 else ""


def _dedent(line: str, indent: int) -> str:
    return line[min(indent, len(line) - len(line.lstrip(" \t"))) :]
