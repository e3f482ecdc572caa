"""Syntax trees of Python, JavaScript and TypeScript."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from devteam.core.text import output_text

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts")
_FUNCTIONS = {
    "function_definition",
    "function_declaration",
    "method_definition",
    "arrow_function",
    "function_expression",
}


def tree_of(path: str, data: bytes) -> "Node":
    return _parser(path.rpartition(".")[2]).parse(data).root_node


def nodes_in(path: str, text: str) -> Iterator["Node"]:
    """A file's nodes, in the order of its text. A file in another language has none."""
    return descendants(tree_of(path, text.encode(errors="replace"))) if path.endswith(SUFFIXES) else iter(())


def descendants(root: "Node") -> Iterator["Node"]:
    """The node itself, and all that it holds."""
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.named_children)


def function_lines(path: str, text: str) -> list[range]:
    """The lines of each function, from 1. An outer function comes before its inner ones."""
    functions = (node for node in nodes_in(path, text) if node.type in _FUNCTIONS)
    return [range(node.start_point[0] + 1, node.end_point[0] + 2) for node in functions]


def without_comments(path: str, text: str) -> list[bytes]:
    """The lines that hold code. A file in another language keeps its comments."""
    data = text.encode(errors="replace")
    for node in reversed([node for node in nodes_in(path, text) if node.type == "comment"]):
        data = data[: node.start_byte] + data[node.end_byte :]
    return [line.rstrip() for line in data.split(b"\n") if line.strip()]


def code_of(node: "Node") -> str:
    return output_text(node.text or b"")


@cache
def _parser(suffix: str) -> "Parser":
    import tree_sitter_javascript
    import tree_sitter_python
    import tree_sitter_typescript
    from tree_sitter import Language, Parser

    script = tree_sitter_typescript.language_typescript if suffix.endswith("ts") else tree_sitter_javascript.language
    return Parser(Language(tree_sitter_python.language() if suffix == "py" else script()))
