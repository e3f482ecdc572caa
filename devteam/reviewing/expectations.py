"""Splits a failing assertion into its question and its expected answer, so that a second model can be asked."""

import ast
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from devteam.core.text import output_text
from devteam.workspace.languages import GO, is_compiled
from devteam.workspace.source import code_of, nodes_in

if TYPE_CHECKING:
    from tree_sitter import Node

_JS_WORDS = {"true": "True", "false": "False", "null": "None", "undefined": "None"}
_JS_EQUALS = re.compile(r"assert\.(strict\.)?(deep|strict|deepStrict)?[eE]qual")
_JS_MATCHER = re.compile(r"\.(toBe|toEqual|toStrictEqual|toBeCloseTo|to(\.deep)?\.(equal|eql))$")
_TYPED_EQUALS = re.compile(r"(\w+\.)*(assert_eq|assertEquals|Equal)")
_BODIES = ("block", "module", "program", "statement_list")
# Statements that could tell the second model what the test expects.
_GIVES_AWAY = re.compile(r"assert|expect|raises|\bwant|\bt\.(Error|Fatal)|^(def test|test\(|it\(|#|/[/*]|['\"])")
_NO_VALUE = object()
_Claim = tuple[str, str]  # An expression, and what it is expected to give.


@dataclass(frozen=True)
class Expectation:
    """After the statements in `setup`, `expression` is to give `expected`: a literal, or `raises NAME`."""

    setup: str
    expression: str
    expected: str

    def agrees_with(self, answer: str) -> bool:
        if self.expected.startswith("raises "):
            exception = self.expected.split()[-1].rpartition(".")[2]
            return answer.strip().startswith(("raises", "throws")) and exception in answer
        ours, theirs = _value(self.expected), _value(answer)
        if isinstance(ours, float) and isinstance(theirs, int | float):
            return math.isclose(ours, theirs, rel_tol=1e-6)
        # A model may leave out the quotes of a text.
        return ours in (theirs, answer)


def expectation_in(path: str, test: str, failure: str) -> Expectation | None:
    """What the assertion that failed expects. None if that is no literal and no exception."""
    statements = [node for node in nodes_in(path, test) if node.parent and node.parent.type.endswith(_BODIES)]
    claim_in = _typed_claim if is_compiled(path) else _python_claim if path.endswith(".py") else _javascript_claim
    assertions = [(node, claim) for node in statements if (claim := claim_in(node))]
    rows = [int(line) - 1 for line in re.findall(rf"{re.escape(path.rpartition('/')[2])}:(\d+)", failure)]
    if len(assertions) > 1:
        assertions = [(node, claim) for node, claim in assertions if any(_spans(node, row) for row in rows)]
    if not assertions:
        return None
    failed, (expression, expected) = assertions[0]
    if _value(expected) is _NO_VALUE and not expected.startswith("raises "):
        return None
    setup = []
    for node in statements:
        leads_up = node.end_byte <= failed.start_byte and node.parent and node.parent.end_byte >= failed.end_byte
        if leads_up and not _GIVES_AWAY.search(code_of(node)):
            setup.append(code_of(node))
    return Expectation("\n".join(setup), expression, expected)


def _spans(node: "Node", row: int) -> bool:
    return node.start_point[0] <= row <= node.end_point[0]


def _python_claim(node: "Node") -> _Claim | None:
    if node.type == "with_statement" and (raising := re.match(r"with (?:pytest\.)?raises\(([\w.]+)", code_of(node))):
        return code_of(node.named_children[-1]), f"raises {raising[1]}"
    if node.type != "assert_statement":
        return None
    condition = node.named_children[0]
    if condition.type == "not_operator":
        return f"bool({code_of(condition.children[1])})", "False"
    if condition.type != "comparison_operator":
        return f"bool({code_of(condition)})", "True"
    if len(condition.children) == 3 and condition.children[1].type in ("==", "is"):
        return _literal_last(code_of(condition.children[0]), code_of(condition.children[2]))
    return code_of(condition), "True"


def _javascript_claim(node: "Node") -> _Claim | None:
    if node.type != "expression_statement" or (call := node.named_children[0]).type != "call_expression":
        return None
    function = code_of(call.named_children[0])
    arguments = [code_of(argument) for argument in call.named_children[1].named_children]
    if _JS_EQUALS.fullmatch(function) and len(arguments) >= 2:
        return _literal_last(*arguments[:2])
    matcher = _JS_MATCHER.search(function)
    if matcher and arguments and function.startswith("expect(") and ").not" not in function:
        return function[len("expect(") : matcher.start() - 1], arguments[0]
    return None


def _typed_claim(node: "Node") -> _Claim | None:
    """Reads Go's `if got := f(); got != 2 { t.Error() }`, Rust's `assert_eq!`, and Java's and testify's calls."""
    if node.type == "if_statement" and (condition := node.child_by_field_name("condition")):
        if [part.type for part in condition.children[1:-1]] != ["!="] or not GO.assertion.search(code_of(node)):
            return None
        expression, expected = _literal_last(code_of(condition.children[0]), code_of(condition.children[2]))
        start = node.child_by_field_name("initializer")
        return (f"{code_of(start)}; {expression}" if start else expression), expected
    call = node.named_children[0] if node.type == "expression_statement" else node
    if not (call.named_children and _TYPED_EQUALS.fullmatch(re.split(r"[!(]", code_of(call))[0])):
        return None
    arguments = [argument for argument in _arguments(call.named_children[-1]) if argument != "t"]
    if code_of(call).startswith("assert_eq"):
        arguments = arguments[:2]  # Only a macro's message is always last. JUnit 4 has it first, and JUnit 5 last.
    return _literal_last(*arguments) if len(arguments) == 2 else None


def _arguments(brackets: "Node") -> list[str]:
    """Splits at the commas, as a macro's arguments have no nodes of their own."""
    marks = [brackets.children[0], *(part for part in brackets.children if part.type == ","), brackets.children[-1]]
    data, offset = brackets.text or b"", brackets.start_byte
    parts = (data[left.end_byte - offset : right.start_byte - offset] for left, right in pairwise(marks))
    return [output_text(part).strip() for part in parts if part.strip()]


def _literal_last(left: str, right: str) -> _Claim:
    left, right = (re.sub(r"^(?:pytest\.)?approx\(([^,]*).*\)$", r"\1", side) for side in (left, right))
    return (right, left) if _value(right) is _NO_VALUE else (left, right)


def _value(text: str) -> Any:
    """The value of a Python or JavaScript literal, or else `_NO_VALUE`."""
    keys_quoted = re.sub(r"([{,]\s*)([A-Za-z_]\w*)(?=\s*:)", r'\1"\2"', text)
    for form in (text, re.sub(r"\b(true|false|null|undefined)\b", lambda word: _JS_WORDS[word[0]], keys_quoted)):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(form.strip().strip("`"))
    return _NO_VALUE
