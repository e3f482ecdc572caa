"""Finds the small bugs that can be planted in Python, JavaScript and TypeScript."""

import random
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from devteam.core.text import output_text, shorten
from devteam.sandbox.protocol import Files
from devteam.workspace.source import SUFFIXES, changed_lines, code_of, tree_of

if TYPE_CHECKING:
    from tree_sitter import Node

_SWAPS = {
    "<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==", "===": "!==", "!==": "===",
    "not in": "in", "is": "is not", "is not": "is", "and": "or", "or": "and", "&&": "||", "||": "&&",
    "+": "-", "-": "+", "*": "/", "/": "*", "//": "*", "%": "*", "+=": "-=", "-=": "+=", "*=": "/=", "++": "--",
    "--": "++",
}  # fmt: skip
_OPPOSITES = {"True": "False", "False": "True", "true": "false", "false": "true"}
_OTHER_FUNCTIONS = {"min": "max", "max": "min", "any": "all", "all": "any", "some": "every", "every": "some"}
_TIDYING = {"strip", "lstrip", "rstrip", "lower", "upper", "casefold", "trim", "toLowerCase", "toUpperCase"}
_OPERATIONS = {
    "comparison_operator", "binary_operator", "boolean_operator", "augmented_assignment", "binary_expression",
    "augmented_assignment_expression", "update_expression",
}  # fmt: skip
_JUMPS = {"raise_statement", "throw_statement", "break_statement", "continue_statement", "delete_statement"}
_TEXTS = {"string", "template_string", "concatenated_string"}
_BLOCKS = {"module", "block", "program", "statement_block", "class_body", "switch_case"}
# A change to these alters no behaviour that a test could fairly demand.
_INERT_NODES = {"type", "type_annotation", "decorator", "assert_statement", "import_statement", "comment"}
_INERT_CODE = re.compile(
    rb"__name__ ==|require\.main ==|TYPE_CHECKING|(indent|maxsize|timeout|stacklevel|ensure_ascii|help|encoding) ?="
    rb"|(log|logger|logging)\.(debug|info|warning)\("
)


@dataclass(frozen=True)
class _Syntax:
    """What differs between the languages."""

    nothing: str
    empty_statement: str
    false_condition: str
    method_field: str  # The field of a syntax node that holds a method's name.
    swaps: Mapping[str, str]
    swaps_methods: bool  # Whether `min` and its like can be methods, as in `Math.min`.


_PYTHON = _Syntax("None", "pass", "False", "attribute", _SWAPS | {"in": "not in"}, swaps_methods=False)
_JAVASCRIPT = _Syntax("null", ";", "(false)", "property", _SWAPS, swaps_methods=True)
Edit = tuple["Node", str]  # A part of a node, and the text that takes its place.


@dataclass(frozen=True)
class Mutant:
    """`text` replaces the bytes from `start` to `end`. It can only be caught by a check that runs one of `lines`."""

    path: str
    line: int
    lines: range
    start: int
    end: int
    text: str
    change: str


def shuffled_mutants(files: Files, before: Files | None) -> list[Mutant]:
    """The bugs in these files, in a seeded order. With `before`, only the lines that are new since then get any."""
    mutants = []
    for path in sorted(path for path in files if path.endswith(SUFFIXES)):
        lines = None if before is None else changed_lines(before.get(path), files[path])
        mutants += mutants_in(path, files[path].data, lines)
    random.Random(0).shuffle(mutants)
    return mutants


def mutants_in(path: str, data: bytes, changed: Collection[int] | None = None) -> list[Mutant]:
    """A change of a few lines may have no operator, so its `changed` lines get bugs in their texts and results too."""
    syntax = _PYTHON if path.endswith(".py") else _JAVASCRIPT
    found, waiting = [], [tree_of(path, data)]
    while waiting:
        node = waiting.pop()
        if node.type in _INERT_NODES or node.is_error or _is_inert(node):
            continue
        edits = list(_edits(node, syntax))
        if changed is not None:
            edits += _value_edits(node, syntax)
        found += [_mutant(path, node, part, text) for part, text in edits]
        waiting += reversed(node.named_children)
    return [mutant for mutant in found if changed is None or mutant.line in changed]


def _is_inert(node: "Node") -> bool:
    is_docstring = node.type == "expression_statement" and node.children[0].type in _TEXTS
    return is_docstring or (node.type not in _BLOCKS and bool(_INERT_CODE.match(node.text or b"")))


def _edits(node: "Node", syntax: _Syntax) -> Iterator[Edit]:
    kind, field = node.type, node.child_by_field_name
    if kind in _OPERATIONS:
        has_text = any(child.type in _TEXTS for child in node.children)
        for operator in node.children:
            is_formatting = has_text and operator.type in ("+", "%", "*", "+=")
            if operator.type in syntax.swaps and not is_formatting:
                yield operator, syntax.swaps[operator.type]
    elif kind in ("integer", "number") and code_of(node).isdecimal() and len(code_of(node)) < 20:
        yield node, str(int(code_of(node)) + 1)
    elif kind in ("true", "false"):
        yield node, _OPPOSITES.get(code_of(node), "0")
    elif kind in ("not_operator", "unary_operator", "unary_expression") and node.children[0].type in ("not", "!", "-"):
        yield node, code_of(node.children[-1])
    elif kind in ("if_statement", "elif_clause") and (condition := field("condition")) and not _is_inert(condition):
        yield condition, syntax.false_condition
    elif kind in _JUMPS or (kind == "expression_statement" and _has_effect(node.children[0])):
        yield node, syntax.empty_statement
    elif kind in ("call", "call_expression") and (function := field("function")):
        yield from _call_edits(node, function, syntax)


def _call_edits(call: "Node", function: "Node", syntax: _Syntax) -> Iterator[Edit]:
    method = function.child_by_field_name(syntax.method_field)
    name = method or function
    if code_of(name) in _OTHER_FUNCTIONS and (syntax.swaps_methods or not method):
        yield name, _OTHER_FUNCTIONS[code_of(name)]
    elif method and code_of(method) in _TIDYING:
        yield call, code_of(function.children[0])
    elif code_of(function) == "sorted":
        yield function, "(lambda items, **_: list(items))"


def _value_edits(node: "Node", syntax: _Syntax) -> Iterator[Edit]:
    """Bugs that garble a text, or lose a value."""
    value = node.named_children[-1] if node.named_children else None
    if node.type in ("string_content", "string_fragment"):
        yield node, f"{code_of(node)}XX"
    elif node.type in ("return_statement", "keyword_argument", "assignment", "variable_declarator") and value:
        is_literal = value.type in (*_TEXTS, "none", "null", "true", "false", "integer", "number", "type", "comment")
        if not is_literal and (node.type == "return_statement" or len(node.named_children) > 1):
            yield value, syntax.nothing


def _has_effect(expression: "Node") -> bool:
    """Without a plain assignment, the next use of its name would fail whatever the tests assert."""
    if expression.type in ("assignment", "assignment_expression"):
        return expression.children[0].type in ("attribute", "subscript", "member_expression", "subscript_expression")
    return expression.type in ("call", "call_expression", "await", "await_expression", "unary_expression")


def _mutant(path: str, node: "Node", part: "Node", text: str) -> Mutant:
    statement = node
    while statement.parent and statement.parent.type not in _BLOCKS:
        statement = statement.parent
    shown = part if node.type in ("if_statement", "elif_clause") else node
    if shown.parent and not shown.children and shown.parent.end_point.row == shown.start_point.row:
        shown = shown.parent  # A lone token would tell the reader too little.
    whole, offset = shown.text or b"", shown.start_byte
    after = output_text(whole[: part.start_byte - offset] + text.encode() + whole[part.end_byte - offset :])
    ending = "is removed" if text in ("pass", ";") else f"becomes `{_one_line(after)}`"
    change = f"`{_one_line(code_of(shown))}` {ending}"
    lines = range(statement.start_point.row + 1, part.end_point.row + 2)
    return Mutant(path, part.start_point.row + 1, lines, part.start_byte, part.end_byte, text, change)


def _one_line(code: str) -> str:
    return " ".join(shorten(" ".join(code.split()), 140).split())
