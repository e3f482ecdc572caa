"""Reads and rewrites the literals in an input."""

import ast
import json
import warnings
from contextlib import suppress
from typing import TYPE_CHECKING

from devteam.checks.comparison.program import SHOW, Edit, replacing
from devteam.workspace.source import code_of, field_of

if TYPE_CHECKING:
    from tree_sitter import Node

NUMBERS = ("integer", "float", "number")
SEQUENCES = ("list", "tuple", "set", "dictionary", "array", "object", "argument_list", "arguments")
_LONGEST_LITERAL = 3_000


def with_sign(literal: "Node") -> "Node":
    parent = literal.parent
    return parent if parent and parent.type.startswith("unary") and code_of(parent).startswith("-") else literal


def is_fixed(node: "Node") -> bool:
    """What shows the value, what only clears a variable, and the inside of a formatted string stay as they are."""
    parent = node.parent
    is_showing = SHOW in (field_of(node, "function"), parent and field_of(parent, "function"))
    is_removal = (
        field_of(parent.parent, "function").startswith("monkeypatch.del") if parent and parent.parent else False
    )
    return (
        is_showing
        or is_removal
        or bool(parent and parent.type in ("interpolation", "concatenated_string", "import_statement"))
    )


def with_items(node: "Node", items: list[str]) -> Edit:
    code = code_of(node)
    return replacing(node, code[0] + ", ".join(items) + "," * (node.type == "tuple" and len(items) == 1) + code[-1])


def value_of(code: str) -> object:
    """The value of a plain literal. Those of JavaScript are nearly always Python's too."""
    with suppress(SyntaxError, ValueError, TypeError, MemoryError), warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(code) if len(code) < _LONGEST_LITERAL else None
    return None


def quoted(text: str, is_python: bool) -> str:
    if is_python and not text.isprintable():
        return repr(text)
    return json.dumps(text, ensure_ascii=not text.isprintable())
