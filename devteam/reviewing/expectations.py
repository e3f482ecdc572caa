"""Splits a failing assertion into its question and its expected answer, so that someone else can be asked."""

import ast
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from devteam.workspace.trees import code_of, nodes_in

if TYPE_CHECKING:
    from tree_sitter import Node

_JS_WORDS = {"true": "True", "false": "False", "null": "None", "undefined": "None"}
_JS_EQUALS = re.compile(r"assert\.(strict\.)?(deep|strict|deepStrict)?[eE]qual")
_JS_MATCHER = re.compile(r"\.(toBe|toEqual|toStrictEqual|toBeCloseTo|to(\.deep)?\.(equal|eql))$")
_NO_VALUE = object()


@dataclass(frozen=True)
class Expectation:
    """After the statements in `setup`, `expression` is to give `expected`: a literal, or `raises NAME`."""

    setup: str
    expression: str
    expected: str

    def agrees_with(self, answer: str) -> bool:
        if self.expected.startswith("raises "):
            return (
                answer.strip().startswith(("raises", "throws")) and self.expected.split()[-1].split(".")[-1] in answer
            )
        ours, theirs = _value(self.expected), _value(answer)
        if isinstance(ours, float) and isinstance(theirs, int | float):
            return math.isclose(ours, theirs, rel_tol=1e-6)
        # A model may leave out the quotes of a text.
        return ours in (theirs, answer)


def expectation_in(path: str, test: str, failure: str) -> Expectation | None:
    """Of the assertion that failed. None if its expected value is not a plain one."""
    statements = [
        node
        for node in nodes_in(path, test)
        if node.parent and node.parent.type.endswith(("block", "module", "program"))
    ]
    assertions = [(node, parts) for node in statements if (parts := _parts_of(node))]
    lines = [int(line) - 1 for line in re.findall(rf"{re.escape(path.rpartition('/')[2])}:(\d+)", failure)]
    failed = [
        (n, parts) for n, parts in assertions if any(n.start_point[0] <= line <= n.end_point[0] for line in lines)
    ]
    if not (chosen := failed or (assertions if len(assertions) == 1 else [])):
        return None
    node, (expression, expected) = chosen[0]
    if _value(expected) is _NO_VALUE and not expected.startswith("raises "):
        return None
    # Only what leads up to it, and nothing that tells what the test expects.
    before = [
        code_of(other)
        for other in statements
        if other.end_byte <= node.start_byte
        and other.parent
        and other.parent.end_byte >= node.end_byte
        and not re.search(r"assert|expect|raises|^(def test|test\(|it\(|#|//|['\"])", code_of(other))
    ]
    return Expectation("\n".join(before), expression, expected)


def _parts_of(node: "Node") -> tuple[str, str] | None:
    code = code_of(node)
    if node.type == "assert_statement":
        claim = node.named_children[0]
        if claim.type == "comparison_operator":
            is_equality = len(claim.children) == 3 and claim.children[1].type in ("==", "is")
            return (
                _ordered(code_of(claim.children[0]), code_of(claim.children[2]))
                if is_equality
                else (code_of(claim), "True")
            )
        return (
            (f"bool({code_of(claim.children[1])})", "False")
            if claim.type == "not_operator"
            else (f"bool({code_of(claim)})", "True")
        )
    if node.type == "with_statement" and (raising := re.match(r"with (?:pytest\.)?raises\(([\w.]+)", code)):
        return code_of(node.named_children[-1]), f"raises {raising[1]}"
    call = node.named_children[0] if node.type == "expression_statement" else None
    if not call or call.type != "call_expression":
        return None
    function, arguments = code_of(call.named_children[0]), [code_of(n) for n in call.named_children[1].named_children]
    if _JS_EQUALS.fullmatch(function) and len(arguments) >= 2:
        return _ordered(*arguments[:2])
    if (
        function.startswith("expect(")
        and (matcher := _JS_MATCHER.search(function))
        and ").not" not in function
        and arguments
    ):
        return function[len("expect(") : matcher.start() - 1], arguments[0]
    return None


def _ordered(left: str, right: str) -> tuple[str, str]:
    left, right = (re.sub(r"^(?:pytest\.)?approx\(([^,]*).*\)$", r"\1", side) for side in (left, right))
    return (right, left) if _value(right) is _NO_VALUE else (left, right)


def _value(text: str) -> Any:
    keys_quoted = re.sub(r"([{,]\s*)([A-Za-z_]\w*)(?=\s*:)", r'\1"\2"', text)
    for form in (text, re.sub(r"\b(true|false|null|undefined)\b", lambda word: _JS_WORDS[word[0]], keys_quoted)):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(form.strip().strip("`"))
    return _NO_VALUE
