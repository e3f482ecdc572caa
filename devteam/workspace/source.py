"""What can be learned from source code without running it.

Python is read with parso. The host's own parser would give up on a file that is written for a newer version.
"""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from devteam.sandbox.protocol import Files
from devteam.workspace.paths import SOURCE_SUFFIXES, is_test_path

_DEFINITION = re.compile(
    r"^[ \t]*+(?:export |default |async |pub |static )*+(?:def|class|function|fn|func) (\w++)"
    r"(?! (?!extends|implements)[a-z]).*+",  # A sentence in a comment can begin with such a word too.
    re.MULTILINE,
)
_TODO = re.compile(r"(#|//)[ \t]*+(TODO|FIXME)\b")
_QUOTED = re.compile(r"\"((?:[^\"\\\n]|\\.)*+)\"|'((?:[^'\\\n]|\\.)*+)'|\b(\d++)\b")
_GRAMMAR = "3.14"


def app_sources(files: Files) -> dict[str, str]:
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
    for node in sorted(_nodes(text, "funcdef"), key=lambda node: node.start_pos):
        owner, name = node, node.name.value
        while owner := owner.search_ancestor("classdef", "funcdef"):
            name = f"{owner.name.value}.{name}"
        functions[name] = node.get_code(include_prefix=False).rstrip()
    return functions


def decorated_functions(text: str) -> dict[str, str]:
    """The code of each Python function by its own name, with its decorators and the comments above it."""
    return {
        node.name.value: (node.parent if node.parent.type == "decorated" else node).get_code()
        for node in _nodes(text, "funcdef")
    }


def imported_modules(text: str) -> set[str]:
    paths = [path for node in _nodes(text, "import_name") for path in node.get_paths()]
    paths += [node.get_from_names() for node in _nodes(text, "import_from") if not node.level]
    return {".".join(name.value for name in path) for path in paths}


def required_modules(text: str) -> set[str]:
    """The top-level modules that the code cannot run without, unlike one that it imports only if it can."""
    required = set()
    for node in _nodes(text, "import_name", "import_from"):
        guard = node
        while (guard := guard.search_ancestor("try_stmt", "if_stmt")) and not _is_import_guard(guard):
            pass
        paths = node.get_paths() if node.type == "import_name" else [] if node.level else [node.get_from_names()]
        required |= set() if guard else {path[0].value for path in paths}
    return required


def _is_import_guard(statement: Any) -> bool:
    heads = " ".join(part.get_code() for part in statement.children if part.type != "suite")
    return bool(re.search(r"ImportError|ModuleNotFoundError|except\s*:|TYPE_CHECKING|version_info|platform", heads))


def docstrings(text: str) -> list[str]:
    return [_value(node) for node in _nodes(text, "string") if node.parent.type == "simple_stmt"]


def documentation(path: str, text: str, *, with_remarks: bool = False) -> list[str]:
    """Docstrings, or the `/** */` comments of other languages. `with_remarks` adds the comments of one line."""
    found = docstrings(text) if path.endswith(".py") else re.findall(r"/\*\*(.*?)(?:\*/|\Z)", text, re.DOTALL)
    return found + (re.findall(r"(?m)^[ \t]*+(?:#|//)(.*)", text) if with_remarks else [])


def literals(path: str, text: str) -> list[str]:
    """The strings and numbers that the code spells out."""
    if not path.endswith(".py"):
        return ["".join(groups).replace("\\n", "\n") for groups in _QUOTED.findall(text)]
    constants = [_value(node) for node in _nodes(text, "string", "number") if node.parent.type != "simple_stmt"]
    constants += [node.value for node in _nodes(text, "keyword") if node.value in ("True", "False", "None")]
    return constants + [node.value.replace("\\n", "\n") for node in _nodes(text, "fstring_string")]


def asserts_something(text: str) -> bool:
    """`assert True` does not."""
    return any(part.type == "name" for node in _nodes(text, "assert_stmt") for part in _walk(node.children[1])) or any(
        node.value.startswith(("assert", "raises", "to_have_", "to_be_", "to_contain_"))
        and node.get_previous_leaf() == "."
        for node in _nodes(text, "name")
    )


def stubs_in(path: str, text: str) -> list[str]:
    """Descriptions of unfinished code, free of line numbers so that two versions can be compared."""
    stubs = [f"{path}: {line.strip()[:120]}" for line in text.split("\n") if _TODO.search(line)]
    functions = _nodes(text, "funcdef") if path.endswith(".py") else []
    return stubs + [f"{path}: {function.name.value}() has no real body" for function in functions if _is_stub(function)]


def _is_stub(function: Any) -> bool:
    owner = function.search_ancestor("classdef", "funcdef")
    bases = owner.get_super_arglist() if owner and owner.type == "classdef" else None
    declarations = [*function.get_decorators(), *([bases] if bases else [])]
    if any(re.search(r"Protocol|ABC|abstract|overload", node.get_code(include_prefix=False)) for node in declarations):
        return False
    block = function.children[-1]
    statements = block.children[1:] if block.type == "suite" else [block]
    body = [
        statement.children[0]
        for statement in statements[bool(function.get_doc_node()) :]
        if hasattr(statement, "children")
    ]
    codes = [node.get_code(include_prefix=False) for node in body]
    return bool(codes) and all(re.fullmatch(r"(?s)pass|\.\.\.|raise NotImplementedError.*", code) for code in codes)


def _value(literal: Any) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            return str(ast.literal_eval(literal.value))
    except (SyntaxError, ValueError):
        return str(literal.value)


def _nodes(text: str, *types: str) -> list[Any]:
    return [node for node in _walk(_tree(text)) if node.type in types]


@lru_cache(maxsize=64)
def _tree(text: str) -> Any:
    import parso

    return parso.parse(text, version=_GRAMMAR)


def _walk(root: Any) -> Iterator[Any]:
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        waiting.extend(reversed(getattr(node, "children", ())))
