"""What can be learned from source code without running it."""

import ast
import re
import warnings
from collections.abc import Iterator

from devteam.sandbox.protocol import Files
from devteam.workspace.paths import SOURCE_SUFFIXES, is_test_path

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_DEFINITION = re.compile(
    r"^[ \t]*+(?:export |default |async |pub |static )*+(?:def|class|function|fn|func) (\w++).*+", re.MULTILINE
)
_TODO = re.compile(r"(#|//)[ \t]*+(TODO|FIXME)\b")


def parse_python(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "nested too deeply") from error


def python_nodes(text: str) -> Iterator[ast.AST]:
    try:
        return ast.walk(parse_python(text))
    except SyntaxError:
        return iter(())


def app_sources(files: Files) -> dict[str, str]:
    texts = {path: file.text for path, file in files.items() if path.endswith(SOURCE_SUFFIXES)}
    return {path: text for path, text in texts.items() if text is not None and not is_test_path(path)}


def defined_names(text: str) -> list[str]:
    return _DEFINITION.findall(text)


def signatures(text: str) -> list[str]:
    """Definition lines, without any body that shares the line."""
    return [re.split(r"(?<=\))\s*+(?::|\{)|:$", match[0], maxsplit=1)[0][:160] for match in _DEFINITION.finditer(text)]


def imported_modules(text: str) -> set[str]:
    modules: set[str] = set()
    for node in python_nodes(text):
        if isinstance(node, ast.Import):
            modules.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.add(node.module)
    return modules


def stubs_in(path: str, text: str) -> list[str]:
    """Descriptions of unfinished code, free of line numbers so that two versions can be compared."""
    stubs = [f"{path}: {line.strip()[:120]}" for line in text.split("\n") if _TODO.search(line)]
    nodes = list(python_nodes(text)) if path.endswith(".py") else []
    declarations = {
        member
        for node in nodes
        if isinstance(node, ast.ClassDef) and re.search(r"Protocol|ABC", " ".join(map(ast.unparse, node.bases)))
        for member in node.body
    }
    for node in nodes:
        if isinstance(node, _Function) and node not in declarations and _is_stub(node):
            stubs.append(f"{path}: {node.name}() has no real body")
    return stubs


def _is_stub(function: _Function) -> bool:
    if any(re.search(r"abstract|overload", ast.unparse(decorator)) for decorator in function.decorator_list):
        return False
    body = function.body[1:] if ast.get_docstring(function) else function.body
    return bool(body) and all(re.fullmatch(r"pass|\.\.\.|raise NotImplementedError.*", ast.unparse(s)) for s in body)
