"""Reads inputs from tests in JavaScript and TypeScript, whichever runner they are written for."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from devteam.checks.comparison.program import Definition, Edit, Program, Scope, edited, parts_of, replacing
from devteam.checks.comparison.slicing import Step, paths_through, probe_programs, program_of
from devteam.core.text import unix_lines
from devteam.environment.manifests import joined
from devteam.workspace.languages import TYPESCRIPT, language_of
from devteam.workspace.source import code_of, descendants, field_of, tree_of

if TYPE_CHECKING:
    from tree_sitter import Node

_MOST_CASES = 60  # Of one test with a table.
_GROUP = re.compile(r"(describe|context|suite|it|test|t\.test|specify)(\.\w+)*(?![\w$])")
_ASSERTION = re.compile(
    r"(await )?(expect\w*[(<]|assert\b|t\.(?!test\b)\w+[.(]|(deep|strict|deepStrict)?[eE]qual\(|ok\(|throws\()"
)
_FUNCTIONS = ("arrow_function", "function_expression")
_EVALUATING = ("expression_statement", "return_statement")
_LOOPS = ("for_statement", "for_in_statement")


def specifier_of(path: str, folder: str) -> str:
    """How a program in the project's folder imports a file."""
    relative = posixpath.relpath(path or ".", folder or ".")
    return "./" if relative == "." else relative if relative.startswith("../") else f"./{relative}"


def suffix_for(path: str, text: str) -> str:
    """The suffix of the programs that come from a file, which tells Node.js how to load them."""
    if (language := language_of(path)) and language.name == TYPESCRIPT.name:
        return ".mts"
    return ".mjs" if re.search(r"(?m)^(import|export)\b", text) else ".cjs"


def inputs_in_script_tests(path: str, text: str, folder: str) -> Iterator[Program]:
    statements = _parse(path, text, folder)
    definitions = [one for node in statements if not _callback(node) for one in _definitions(node)]
    scope = Scope(suffix_for(path, text), definitions)
    tests = [node for node in statements if _callback(node) or _ASSERTION.match(code_of(node))]
    for steps in _paths_in_group(tests, []):
        yield from filter(None, [program_of(steps, scope)])


def inputs_in_script_probe(code: str, suffix: str) -> Iterator[Program]:
    """Each value that a probe logs gives an input: once with all the statements before it, and once with few."""
    statements = _parse(f"probe{suffix}", code, "")
    imports = [node for node in statements if node.type == "import_statement" or "require(" in code_of(node)[:200]]
    scope = Scope(suffix_for(f"probe{suffix}", code), [one for node in imports for one in _definitions(node)])
    for steps in paths_through([node for node in statements if node not in imports], _Probe()):
        yield from probe_programs(steps, scope)


def _parse(path: str, text: str, folder: str) -> list["Node"]:
    """The top-level statements, with no comments, and with imports that hold in the project's folder."""
    text, edits = unix_lines(text).removeprefix("\ufeff"), []
    for node in descendants(tree_of(path, text.encode(errors="replace"))):
        if node.type == "comment":
            edits.append(replacing(node, ""))
        elif node.type == "call_expression" and (checked := _request_checked_by(node)):
            edits.append((checked.end_byte, node.end_byte, ""))
        elif node.type == "string" and node.parent and re.match(r"""['"]\.\.?['"/]""", code_of(node)):
            caller = field_of(node.parent.parent, "function") if node.parent.parent else ""
            if node.parent.type == "import_statement" or caller in ("require", "import"):
                imported = joined(posixpath.dirname(path), code_of(node)[1:-1])
                edits.append(replacing(node, json.dumps(specifier_of(imported, folder))))
    outermost: list[Edit] = []
    for edit in sorted(edits):
        outermost += [edit] if not outermost or edit[0] >= outermost[-1][1] else []
    return parts_of(tree_of(path, edited(text, outermost).encode()))


def _request_checked_by(call: "Node") -> "Node | None":
    """In supertest's `request(app).get("/").expect(200)`, the request without what is expected of it."""
    member = call.child_by_field_name("function")
    request = member.child_by_field_name("object") if member else None
    if not (member and request and request.type == "call_expression"):
        return None
    is_check = field_of(member, "property") == "expect" or (
        field_of(member, "property") == "end" and _request_checked_by(request)
    )
    return request if is_check else None


def _definitions(node: "Node") -> Iterator[Definition]:
    """An import gives one for each name, since the other version may lack a name that the program does not need."""
    if node.type != "import_statement":
        if names := Step(code_of(node)).bound if "declaration" in node.type else ():
            own = {field_of(node, "name")} if field_of(node, "name") else _declared(node) or names
            yield Definition(frozenset(own), code_of(node))
        return
    source = field_of(node, "source")
    for part in descendants(node) if not code_of(node).startswith("import type") else ():
        if part.type == "import_specifier" and not code_of(part).startswith("type "):
            clause = f"{{ {code_of(part)} }}"
        elif part.parent and part.parent.type == "import_clause" and part.type != "named_imports":
            clause = code_of(part)
        else:
            continue
        yield Definition(frozenset(code_of(part).split()[-1:]), f"import {clause} from {source};")


def _declared(declaration: "Node") -> set[str]:
    return {name for part in parts_of(declaration) for name in re.findall(r"[\w$]+", field_of(part, "name"))}


def _callback(statement: "Node", names: re.Pattern[str] = _GROUP) -> "Node | None":
    """The function that a statement hands to `describe`, `it` or their like."""
    call = next(iter(parts_of(statement)), statement)
    call = parts_of(call)[0] if call.type == "await_expression" else call
    if statement.type != "expression_statement" or not names.match(field_of(call, "function")):
        return None
    return next((one for one in parts_of(call.child_by_field_name("arguments")) if one.type in _FUNCTIONS), None)


def _statements(function: "Node") -> list["Node"]:
    body = function.child_by_field_name("body")
    return parts_of(body) if body and body.type == "statement_block" else list(filter(None, [body]))


def _paths_in_group(statements: Sequence["Node"], before: list[Step]) -> Iterator[list[Step]]:
    """A group's own statements and its `beforeEach` hooks come before each of its tests."""
    dialect = _Script()
    hooks = [hook for node in statements if (hook := _callback(node, re.compile(r"before(Each|All)?$")))]
    own = [node for node in statements if not _callback(node, re.compile(rf"before|after|{_GROUP.pattern}"))]
    yield from paths_through(own, dialect, before)
    shared = [*own, *(node for hook in hooks for node in _statements(hook))]
    steps = before + [Step(code) for node in shared if (code := dialect.as_step(node))]
    for node in statements:
        if function := _callback(node):
            for case in _cases(node, function):
                yield from _paths_in_group(_statements(function), steps + case)


def _cases(statement: "Node", function: "Node") -> list[list[Step]]:
    """For each row of `test.each`, the steps that give the function's parameters their values."""
    each = parts_of(statement)[0].child_by_field_name("function")
    tables = parts_of(each.child_by_field_name("arguments")) if each else []
    names = [code_of(one).partition(":")[0] for one in parts_of(function.child_by_field_name("parameters"))]
    if not (tables and tables[0].type == "array"):
        return [[]]
    rows = [parts_of(row) if row.type == "array" else [row] for row in parts_of(tables[0])[:_MOST_CASES]]
    return [
        [Step(f"const {name} = {code_of(value)};") for name, value in zip(names, row, strict=False)] for row in rows
    ]


class _Script:
    def observed(self, statement: "Node") -> list[str]:
        code = code_of(statement)
        if not _ASSERTION.match(code):
            value = next(iter(parts_of(statement)), statement) if statement.type in _EVALUATING else statement
            is_call = value.type in ("call_expression", "await_expression") and not self.block(statement)
            return [code_of(value)] if is_call and not re.search(r"=>|\bfunction\b", code) else []
        calls = [node for node in descendants(statement) if node.type == "call_expression"]
        call = next((one for one in calls if field_of(one, "function") == "expect"), calls[0] if calls else statement)
        arguments = parts_of(call.child_by_field_name("arguments"))[:2]
        values = [one for one in arguments if any(node.type == "identifier" for node in descendants(one))]
        if re.search(r"[tT]hrows?|rejects", code):
            return [_called(one) for one in values[:1]]
        return list(map(code_of, values))

    def block(self, statement: "Node") -> tuple[str, list["Node"]] | None:
        if statement.type in _LOOPS and (body := statement.child_by_field_name("body")):
            header = (statement.text or b"")[: body.start_byte - statement.start_byte].decode(errors="replace")
            return header.strip(), parts_of(body) if body.type == "statement_block" else [body]
        if function := _callback(statement, re.compile(r"(?s).*\.forEach$")):
            name = field_of(function, "parameter") or code_of([*parts_of(parts_of(function)[0]), function][0])
            items = field_of(parts_of(statement)[0], "function").removesuffix(".forEach")
            return f"for (const {name} of {items})", _statements(function)
        if statement.type in ("try_statement", "statement_block"):
            return "", parts_of(statement.child_by_field_name("body") or statement)
        return None

    def as_step(self, statement: "Node") -> str:
        checks = any(_ASSERTION.match(code_of(node)) for node in descendants(statement) if "call" in node.type)
        return "" if checks or statement.type == "return_statement" else code_of(statement)


class _Probe(_Script):
    """What a probe logs is its value."""

    def observed(self, statement: "Node") -> list[str]:
        return [self._logged(statement)] if self._logged(statement) else super().observed(statement)

    def as_step(self, statement: "Node") -> str:
        return f"({self._logged(statement)});" if self._logged(statement) else super().as_step(statement)

    def _logged(self, statement: "Node") -> str:
        call = next(iter(parts_of(statement)), statement)
        if field_of(call, "function") != "console.log":
            return ""
        values = list(map(code_of, parts_of(call.child_by_field_name("arguments"))))
        return values[0] if len(values) == 1 else f"[{', '.join(values)}]"


def _called(function: "Node") -> str:
    """What an assertion that expects an error would evaluate."""
    statements = _statements(function) if function.type in _FUNCTIONS else []
    if len(statements) == 1 and not statements[0].type.endswith(("declaration", "return_statement")):
        return code_of(statements[0]).removesuffix(";")
    return f"({code_of(function)})()" if statements else code_of(function)
