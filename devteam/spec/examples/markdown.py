"""Splits a Markdown document into the parts that can hold an example: code blocks, prose and tables."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.token import Token

Line = tuple[int, str]  # A line's number, from 1, and its text.
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_TAG = re.compile(r"</?[a-z][a-z0-9]*+(?: [^<>]*+)?>", re.IGNORECASE)
_LONGEST_LABEL = 300


@dataclass(frozen=True)
class Block:
    """Code or prose, with the text that leads up to it as its `label`. Prose keeps its list and quote markers."""

    lines: list[Line]
    label: str = ""
    language: str = ""
    is_prose: bool = False

    @property
    def text(self) -> str:
        return "\n".join(text for _, text in self.lines)


@dataclass(frozen=True)
class Cell:
    """A table's cell. `code` is its code spans, a line each, and `words` is the rest. `text` is both, in order."""

    text: str
    code: str
    words: str


@dataclass
class Table:
    label: str
    rows: list[tuple[int, list[Cell]]] = field(default_factory=list)  # The header comes first.


def parts_of(document: str) -> list[Block | Table]:
    from markdown_it import MarkdownIt

    tokens, lines = MarkdownIt("commonmark").enable("table").parse(document), document.split("\n")
    parts: list[Block | Table] = []
    label, table, read_up_to = "", None, 0
    for token in tokens:
        start, end = token.map or (0, 0)
        if token.type == "table_open":
            parts.append(table := Table(label))
        elif token.type == "table_close":
            table, label = None, ""
        elif table and token.type == "tr_open":
            table.rows.append((start + 1, []))
        elif table and token.type == "inline":
            table.rows[-1][1].append(_cell(token.children or []))
        elif token.type in ("fence", "code_block"):
            language = re.split(r"[\s:,]", token.info.strip().strip("{.}"))[0].lower()
            parts.append(Block(_numbered(token.content, start + (token.type == "fence")), label, language))
            label = ""
        elif token.type == "html_block" and (text := _without_tags(token.content)).strip():
            is_prose = "<pre" not in token.content.lower()
            parts.append(Block(_numbered(text, start), label, is_prose=is_prose))
            label = text.strip()[-_LONGEST_LABEL:] if is_prose else ""
        elif token.type == "inline":
            if start >= read_up_to:
                # Output such as `- item` or `# title` starts a new block in Markdown, but not in an unfenced session.
                read_up_to = _end_of_prose(lines, end)
                text = _without_comments("\n".join(lines[start:read_up_to]))
                parts.append(Block(_numbered(text, start), label, is_prose=True))
            label = token.content[-_LONGEST_LABEL:]
    return parts


def prose_in(parts: Sequence[Block | Table]) -> str:
    return "\n\n".join(part.text for part in parts if isinstance(part, Block) and part.is_prose)


def _end_of_prose(lines: Sequence[str], end: int) -> int:
    while end < len(lines) and lines[end].strip(" \t>") and not re.match(r"[\s>*+\d.-]*+(```|~~~|\||<pre)", lines[end]):
        end += 1
    return end


def _numbered(text: str, before: int) -> list[Line]:
    return list(enumerate(text.removesuffix("\n").split("\n"), start=before + 1))


def _without_comments(text: str) -> str:
    """An HTML comment leaves its line breaks, so that the line numbers stay right."""
    return _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)


def _without_tags(text: str) -> str:
    return html.unescape(_TAG.sub("", _without_comments(text)))


def _cell(tokens: Sequence["Token"]) -> Cell:
    found = []  # Each piece of text, after whether it is code.
    for token in tokens:
        if token.type == "html_inline" and re.match(r"<br\b", token.content, re.IGNORECASE):
            found.append((False, "\n"))
        elif token.type in ("code_inline", "text"):
            found.append((token.type == "code_inline", token.content))
    return Cell(
        text="\n".join(line.strip() for line in "".join(text for _, text in found).split("\n")),
        code="\n".join(text for is_code, text in found if is_code),
        words=" ".join(" ".join(text for is_code, text in found if not is_code).split()),
    )
