"""Files and diffs as lines of classed tokens. The page makes text nodes of them, so no markup is passed."""

import re
from typing import Any

from pygments.lexers import TextLexer, get_lexer_for_filename
from pygments.token import Token, is_token_subtype
from pygments.util import ClassNotFound

from devteam.core.secrets import Secrets
from devteam.sandbox.protocol import File
from devteam.workspace.repository import PLAIN_DIFF, Repository

_MOST_LINES = 1_500
_CLASSES = {
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.Literal.String: "string",
    Token.Literal.Number: "number",
    Token.Comment: "comment",
    Token.Name.Function: "name",
    Token.Name.Class: "name",
    Token.Name.Builtin: "name",
    Token.Generic.Heading: "name",
}


def file_of(path: str, file: File) -> dict[str, Any]:
    text = Secrets().redact((file.text or "").replace("\r", ""))
    lines = text.removesuffix("\n").split("\n") if text else []
    shown = _highlighted(path, [f" {line}" for line in lines[:_MOST_LINES]])
    return {"path": path, "lines": shown, "more": len(lines) - len(shown)}


def diff_of(repository: Repository, *commits: str) -> list[dict[str, Any]]:
    """What one commit changed, or what differs between two."""
    options = (*PLAIN_DIFF, "--no-renames", "--no-prefix", "--no-commit-id")
    patch = repository.text("diff-tree", "--patch", "--root", *options, *commits)
    files = []
    for section in re.split(r"(?m)^diff --git ", Secrets().redact(patch.replace("\r", "")))[1:]:
        heading, *lines = section.rstrip("\n").split("\n")
        path = heading[: len(heading) // 2].strip('"')
        start = next((at for at, line in enumerate(lines) if line.startswith("@@")), len(lines))
        shown = [line for line in lines[start : start + _MOST_LINES] if not line.startswith("\\")]
        more = max(len(lines) - start - _MOST_LINES, 0)
        files.append({"path": path, "lines": _highlighted(path, shown), "more": more})
    return files


def _highlighted(path: str, lines: list[str]) -> list[dict[str, Any]]:
    """Highlights the lines of a diff, each of which starts with its sign."""
    try:
        lexer = get_lexer_for_filename(path, stripnl=False)
    except ClassNotFound:
        lexer = TextLexer(stripnl=False)
    tokens: list[list[tuple[str, str]]] = [[]]
    for kind, text in lexer.get_tokens("".join(("" if line[:1] == "@" else line[1:]) + "\n" for line in lines)):
        name = next((name for family, name in _CLASSES.items() if is_token_subtype(kind, family)), "")
        for number, piece in enumerate(text.split("\n")):
            if number:
                tokens.append([])
            if piece:
                tokens[-1].append((name, piece))
    return [
        {"sign": line[:1], "tokens": [("comment", line)] if line[:1] == "@" else own}
        for line, own in zip(lines, tokens, strict=False)
    ]
