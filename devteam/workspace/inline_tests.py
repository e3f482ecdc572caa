"""Finds the tests that Rust keeps in its files of code: `#[cfg(test)]` items, `#[test]` functions and doctests."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from devteam.core.fences import fenced_blocks
from devteam.workspace.languages import RUST
from devteam.workspace.source import code_of, comments_above, tree_of

if TYPE_CHECKING:
    from tree_sitter import Node

_ONLY_FOR_TESTS = re.compile(rf"#\[cfg\((all\()?test\b|{RUST.test.pattern}")
_DOC_LINE = re.compile(r"(?m)^[ \t]*//[/!] ?(.*)")
_IS_RUN = re.compile(r"(rust|should_panic|compile_fail|edition\d+|[, ])*")


def may_hold_tests(path: str) -> bool:
    """Whether a file of code can have tests in it, so that neither its edits nor its lines are all of one kind."""
    return path.endswith(RUST.suffixes)


def inline_test_lines(path: str, text: str) -> set[int]:
    """The numbers, from 1, of the lines that are compiled only for tests."""
    lines: set[int] = set()
    for item in _test_items(tree_of(path, text.encode(errors="replace"))) if may_hold_tests(path) else ():
        first = min(node.start_point.row for node in [item, *comments_above(item)])
        lines.update(range(first + 1, item.end_point.row + 2))
    return lines


def without_inline_tests(path: str, text: str) -> str:
    tests = inline_test_lines(path, text)
    return "\n".join("" if number in tests else line for number, line in enumerate(text.split("\n"), start=1))


def inline_tests(path: str, text: str) -> list[str]:
    """The code of each test, of each helper that only tests have, and of each doctest, without its spacing."""
    if not may_hold_tests(path):
        return []
    found = []
    waiting = list(_test_items(tree_of(path, text.encode(errors="replace"))))
    for item in waiting:
        if item.type == "mod_item" and (body := item.child_by_field_name("body")):
            waiting += body.named_children
        elif item.type not in ("attribute_item", "use_declaration") and "comment" not in item.type:
            attributes = [node for node in comments_above(item) if node.type == "attribute_item"]
            found.append(" ".join(map(code_of, [*attributes, item])))
    blocks = fenced_blocks("\n".join(_DOC_LINE.findall(text)))
    found += [block.body for block in blocks if _IS_RUN.fullmatch(block.info)]
    return [" ".join(code.split()) for code in found]


def _test_items(node: "Node") -> Iterator["Node"]:
    for child in node.named_children:
        is_item = child.type != "attribute_item" and "comment" not in child.type
        if is_item and any(_ONLY_FOR_TESTS.match(code_of(above)) for above in comments_above(child)):
            yield child
        elif child.type in ("mod_item", "impl_item", "declaration_list"):
            yield from _test_items(child)
