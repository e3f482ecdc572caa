"""What can be learned from source code without running it.

Python is read with tree-sitter too. The host's own parser would give up on a file that is written for a newer version.
"""

import ast
import re
import warnings
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cache, lru_cache
from importlib import import_module
from typing import TYPE_CHECKING

from devteam.core.text import output_text
from devteam.sandbox.protocol import File, Files
from devteam.workspace.languages import GO, SUFFIXES, language_of
from devteam.workspace.paths import SOURCE_SUFFIXES, is_test_path

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_FUNCTIONS = {
    "function_definition",
    "function_declaration",
    "method_definition",
    "arrow_function",
    "function_expression",
    "method_declaration",
    "constructor_declaration",
    "function_item",
}
_COMMENTS = ("comment", "line_comment", "block_comment")
_DEFINITION = re.compile(
    r"^[ \t]*+(?:(?:export|default|async|pub(?:\(\w+\))?|public|static|final|abstract|unsafe|const) )*+"
    # After the keywords come a Go method's receiver, and a Java method's result.
    r"(?:def|class|function|fn|func(?: \([^()\n]*+\))?|(?<=public |static )[\w.<>,?\[\] ]{1,80}?(?= \w++\()) (\w++)"
    r"(?! (?!extends|implements)[a-z]).*+",  # A sentence in a comment can begin with such a word too.
    re.MULTILINE,
)
_TODO = re.compile(r"(#|//)[ \t]*+(TODO|FIXME)\b")
_QUOTED = re.compile(r"\"((?:[^\"\\\n]|\\.)*+)\"|'((?:[^'\\\n]|\\.)*+)'|\b(\d++)\b")
_IMPORTS = ("import_statement", "import_from_statement", "future_import_statement")
_SCRIPT_IMPORT = re.compile(r"""(?:from|require\(|import\(?)\s*['"]([^'"\n]+)""")
_IMPORT_GUARD = re.compile(r"ImportError|ModuleNotFoundError|except\s*:|TYPE_CHECKING|version_info|platform")
_ASSERTING_METHODS = ("assert", "raises", "to_have_", "to_be_", "to_contain_")
_INTERFACE = re.compile(r"Protocol|ABC|abstract|overload")
_PLACEHOLDER = re.compile(r"(?s)pass|\.\.\.|raise NotImplementedError.*")


def tree_of(path: str, data: bytes) -> "Node":
    from tree_sitter import Parser

    language = language_of(path)
    assert language, f"{path} is in no language that can be parsed"
    return Parser(_grammar(language.grammar)).parse(data).root_node  # Threads cannot share a parser.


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
    for node in reversed([node for node in nodes_in(path, text) if node.type in _COMMENTS]):
        data = data[: node.start_byte] + data[node.end_byte :]
    return [line.rstrip() for line in data.split(b"\n") if line.strip()]


def comments_above(node: "Node") -> list["Node"]:
    """The comments, and Rust's attributes, that directly precede a node. The nearest comes first."""
    found = []
    while (above := node.prev_named_sibling) and above.type in (*_COMMENTS, "attribute_item"):
        found.append(node := above)
    return found


def named_functions(path: str, text: str) -> dict[str, "Node"]:
    """The functions and methods by their own names. The last of one name counts."""
    return {field_of(node, "name"): node for node in nodes_in(path, text) if node.type in _FUNCTIONS}


def code_of(node: "Node") -> str:
    return output_text(node.text or b"")


@cache
def _grammar(grammar: str) -> "Language":
    from tree_sitter import Language

    module, _, function = grammar.partition(":")
    return Language(getattr(import_module(module), function)())


def text_of(path: str, files: Files) -> str:
    """A file that is missing, binary or a link has no text."""
    return (files[path].text or "") if path in files else ""


def changed_since(before: Files, files: Files) -> dict[str, File]:
    return {path: file for path, file in files.items() if file != before.get(path)}


def changed_lines(old: File | None, new: File) -> set[int]:
    """The numbers of the lines, from 1, that the new version adds or changes."""
    matcher = SequenceMatcher(None, old.data.split(b"\n") if old else [], new.data.split(b"\n"))
    edits = [range(start, end) for kind, _, _, start, end in matcher.get_opcodes() if kind != "equal"]
    return {index + 1 for edit in edits for index in edit}


def app_sources(files: Files) -> dict[str, str]:
    """The texts of the files that have one of the `SOURCE_SUFFIXES`, without tests."""
    texts = {path: file.text for path, file in files.items() if path.endswith(SOURCE_SUFFIXES)}
    return {path: text for path, text in texts.items() if text is not None and not is_test_path(path)}


def defined_names(text: str) -> list[str]:
    return _DEFINITION.findall(text)


def signatures(text: str) -> list[str]:
    """Definition lines, without any body that shares the line."""
    return [re.split(r"(?<=\))\s*+(?::|\{)|:$", match[0], maxsplit=1)[0][:160] for match in _DEFINITION.finditer(text)]


def functions_in(text: str) -> dict[str, str]:
    """The code of each Python function without its decorators, by its full name. The last of one name counts."""
    functions = {}
    for function in _nodes(text, "function_definition"):
        owners = ancestors(function, "class_definition", "function_definition")
        full_name = ".".join(field_of(node, "name") for node in [*reversed(owners), function])
        line_count = _last_code_row(function) - function.start_point[0] + 1
        functions[full_name] = "\n".join(code_of(function).split("\n")[:line_count]).rstrip()
    return functions


def decorated_functions(text: str) -> dict[str, str]:
    """The code of each Python function by its own name, with its decorators and the comments above it."""
    lines = text.split("\n")
    functions = {}
    for function in _nodes(text, "function_definition"):
        start = min(node.start_point[0] for node in [function, *_decorators(function)])
        while start and lines[start - 1].strip()[:1] in ("", "#"):
            start -= 1
        functions[field_of(function, "name")] = "\n".join(lines[start : _last_code_row(function) + 1]) + "\n"
    return functions


def imported_modules(text: str) -> set[str]:
    return {module for statement in _nodes(text, *_IMPORTS) for module in _absolute_imports(statement)}


def required_modules(text: str) -> set[str]:
    """The top-level modules that the code cannot run without, unlike one that it imports only if it can."""
    required = set()
    for statement in _nodes(text, *_IMPORTS):
        if not any(map(_is_import_guard, ancestors(statement, "try_statement", "if_statement"))):
            required |= {module.partition(".")[0] for module in _absolute_imports(statement)}
    return required


def imports_name(text: str, name: str) -> bool:
    """Whether a Python import holds this name anywhere, as `from .shop import rates` holds `shop` and `rates`."""
    statements = _nodes(text, *_IMPORTS) if name in text else []
    return any(code_of(node) == name for statement in statements for node in descendants(statement))


def script_imports(text: str) -> list[str]:
    """What JavaScript or TypeScript imports or requires, such as `./shop.js` and `lodash/fp`."""
    return _SCRIPT_IMPORT.findall(text)


def _absolute_imports(statement: "Node") -> list[str]:
    if statement.type == "future_import_statement":
        return ["__future__"]
    names = statement.children_by_field_name("name" if statement.type == "import_statement" else "module_name")
    modules = [field_of(name, "name") or code_of(name) for name in names]
    return [module for module in modules if not module.startswith(".")]


def _is_import_guard(statement: "Node") -> bool:
    """Whether the head of any clause of a `try` or `if` statement allows for a missing module."""
    parts = []
    for child in statement.children:
        parts += child.children if child.type.endswith("_clause") else [child]
    heads = [code_of(part) for part in parts if part.type not in ("block", "comment")]
    return bool(_IMPORT_GUARD.search(" ".join(heads)))


def docstrings(text: str) -> list[str]:
    return [_value(node) for node in _nodes(text, "string") if _is_docstring(node)]


def documentation(path: str, text: str, *, with_remarks: bool = False) -> list[str]:
    """Docstrings, or the documentation comments of other languages. `with_remarks` adds all comments of one line."""
    found = docstrings(text) if path.endswith(".py") else re.findall(r"/\*\*(.*?)(?:\*/|\Z)", text, re.DOTALL)
    # Go documents with plain comments, which unlike remarks on the code are not indented.
    mark = r"[ \t]*+(?:#|//[/!]?)" if with_remarks else "//" if path.endswith(GO.suffixes) else r"[ \t]*+//[/!]"
    return found + re.findall(rf"(?m)^{mark}(.*)", text)


def literals(path: str, text: str) -> list[str]:
    """The strings and numbers that the code spells out."""
    if not path.endswith(".py"):
        return ["".join(groups).replace("\\n", "\n") for groups in _QUOTED.findall(text)]
    constants = [code_of(node) for node in _nodes(text, "true", "false", "none")]
    constants += [_value(node) for node in _nodes(text, "integer", "float")]
    for string in _nodes(text, "string"):
        if _is_formatted(string):
            pieces = [part for part in string.children if part.type == "string_content"]
            constants += [code_of(piece).replace("\\n", "\n") for piece in pieces]
        elif not _is_docstring(string):
            constants.append(_value(string))
    return constants


def asserts_something(text: str) -> bool:
    """Whether Python code holds an assertion. One of constants alone, such as `assert True`, does not count."""
    conditions = [statement.named_children[0] for statement in _nodes(text, "assert_statement")]
    if any(part.type == "identifier" for condition in conditions for part in descendants(condition)):
        return True
    return any(field_of(node, "attribute").startswith(_ASSERTING_METHODS) for node in _nodes(text, "attribute"))


def stubs_in(path: str, text: str) -> list[str]:
    """Descriptions of unfinished code, free of line numbers so that two versions can be compared."""
    stubs = [f"{path}: {line.strip()[:120]}" for line in text.split("\n") if _TODO.search(line)]
    functions = _nodes(text, "function_definition") if path.endswith(".py") else []
    return stubs + [f"{path}: {field_of(node, 'name')}() has no real body" for node in functions if _is_stub(node)]


def _is_stub(function: "Node") -> bool:
    owners = ancestors(function, "class_definition", "function_definition")
    bases = field_of(owners[0], "superclasses") if owners else ""
    if _INTERFACE.search(" ".join([bases, *map(code_of, _decorators(function))])):
        return False
    statements = [node for node in function.children[-1].named_children if node.type != "comment"]
    if statements and any(map(_is_docstring, statements[0].named_children)):
        del statements[0]
    return bool(statements) and all(_PLACEHOLDER.fullmatch(code_of(statement)) for statement in statements)


def _is_docstring(node: "Node") -> bool:
    """Whether a node is a plain string that makes up a whole statement."""
    statement = node.parent
    is_alone = statement is not None and statement.type == "expression_statement" and statement.child_count == 1
    return node.type == "string" and is_alone and not _is_formatted(node)


def _is_formatted(string: "Node") -> bool:
    return not {"f", "t"}.isdisjoint(code_of(string.children[0]).lower())


def _value(literal: "Node") -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            return str(ast.literal_eval(code_of(literal)))
    except (SyntaxError, ValueError):
        return code_of(literal)


def _last_code_row(node: "Node") -> int:
    """The row of a node's last token. tree-sitter also counts the indented comments after a block as part of it."""
    while code := [child for child in node.children if child.type != "comment"]:
        node = code[-1]
    return node.end_point[0]


def _decorators(function: "Node") -> list["Node"]:
    """A decorated function has a parent node of its own, which also holds the decorators."""
    return [node for node in function.parent.children if node.type == "decorator"] if function.parent else []


def field_of(node: "Node", name: str) -> str:
    child = node.child_by_field_name(name)
    return code_of(child) if child else ""


def ancestors(node: "Node", *types: str) -> list["Node"]:
    """The enclosing nodes, innermost first. With `types`, only those of these types."""
    found = []
    while node.parent:
        node = node.parent
        if not types or node.type in types:
            found.append(node)
    return found


def _nodes(text: str, *types: str) -> list["Node"]:
    return [node for node in _python_nodes(text) if node.type in types]


@lru_cache(maxsize=16)
def _python_nodes(text: str) -> list["Node"]:
    return list(nodes_in("source.py", text))
