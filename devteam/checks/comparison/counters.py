"""Makes JavaScript and TypeScript report the statements that they run, which works under any transpiler."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING

from devteam.checks.comparison.changed_code import FUNCTIONS
from devteam.checks.comparison.program import parts_of
from devteam.sandbox.protocol import File
from devteam.workspace.source import ancestors, descendants, tree_of

if TYPE_CHECKING:
    from tree_sitter import Node

_LISTS = ("statement_block", "switch_case", "switch_default")
_BRANCHES = ("if_statement", "else_clause", "for_statement", "for_in_statement", "while_statement")
_AT_THE_TOP = ("expression_statement", "lexical_declaration", "variable_declaration", *_BRANCHES)
_MUST_BE_FIRST = (b"super(", b"'use ", b'"use ')


def with_counters(path: str, file: File) -> File:
    """The lines keep their numbers."""
    root = "(globalThis as any)" if path.endswith(("ts", "tsx")) else "globalThis"
    before: dict[int, str] = {}  # The code that goes before each position.

    def count(node: "Node", opening: str, separator: str, closing: str) -> None:
        # Code outside functions runs at each import, so it counts only in the file that a command starts.
        is_top_level = json.dumps(not ancestors(node, *FUNCTIONS))
        call = f"{root}.__devteam?.({json.dumps(path)}, {node.start_point.row + 1}, {is_top_level})"
        before[node.start_byte] = before.get(node.start_byte, "") + opening + call + separator
        before[node.end_byte] = closing + before.get(node.end_byte, "")

    for node in descendants(tree_of(path, file.data)):
        statements = [part for part in parts_of(node) if part.type.endswith(("_statement", "_declaration"))]
        body = node.child_by_field_name("body")
        if node.type in _LISTS:
            for statement in [one for one in statements if not (one.text or b"").startswith(_MUST_BE_FIRST)]:
                count(statement, ";", ";", "")
        elif node.type == "program":
            for statement in [one for one in statements if one.type in _AT_THE_TOP]:
                if not (statement.text or b"").startswith(_MUST_BE_FIRST):
                    count(statement, ";", ";", "")
        elif node.type in _BRANCHES:
            for statement in [one for one in statements if one == body or not body]:
                count(statement, "{", ";", "}")
        elif node.type in FUNCTIONS and body and body.type != "statement_block":
            count(body, "(", ", ", ")")
    data = file.data
    for position in sorted(before, reverse=True):
        data = data[:position] + before[position].encode() + data[position:]
    return replace(file, data=data)
