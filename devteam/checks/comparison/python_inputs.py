"""Reads inputs from Python's tests, with their parameters and fixtures, and from examples in documentation."""

import ast
import doctest
import itertools
import posixpath
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from devteam.checks.comparison.program import (
    Definition,
    Edit,
    Program,
    Scope,
    edited,
    names_in,
    parts_of,
    replacing,
)
from devteam.checks.comparison.slicing import Step, paths_through, probe_programs, program_of
from devteam.core.fences import fenced_blocks
from devteam.core.text import unix_lines
from devteam.environment.manifests import joined, upwards
from devteam.sandbox.protocol import File, Files
from devteam.workspace.source import code_of, descendants, docstrings, field_of, text_of, tree_of

if TYPE_CHECKING:
    from tree_sitter import Node

_MOST_CASES = 60  # Of one parametrised test.
_BLOCKS = ("with_statement", "for_statement", "if_statement", "try_statement", "while_statement")
_DEFINITIONS = ("function_definition", "class_definition", "decorated_definition")
_ASSERTING_CALL = re.compile(r"([\w.]+\.)?assert\w*\(")
_EXPECTS_ERROR = re.compile(r"with [\w.]*([rR]aises|[wW]arns|deprecated_call|subTest)\w*\(")
_SET_UP = ("setUpClass", "setup_class", "setUpTestData", "setUp", "setup_method", "setup")
_GIVEN_BY_PYTEST = {
    "tmp_path": "pathlib.Path(tempfile.mkdtemp())",
    "tmpdir": "py.path.local(tempfile.mkdtemp())",
    "monkeypatch": "pytest.MonkeyPatch()",
    "client": "django.test.Client()",
    "rf": "django.test.RequestFactory()",
}
_USUAL_IMPORTS = [
    Definition(frozenset([module.partition(".")[0]]), f"import {module}")
    for module in ("django.test", "pathlib", "py", "pytest", "tempfile", "types")
]


def module_name(path: str, folder: str) -> str:
    """The name by which a program in the project's folder imports a file."""
    inner = path.removeprefix(f"{folder}/").removeprefix("src/").removesuffix(".py")
    return inner.removesuffix("__init__").strip("/").replace("/", ".")


def inputs_in_tests(path: str, files: Files, folder: str) -> Iterator[Program]:
    conftests = [joined(place, "conftest.py") for place in reversed(upwards(posixpath.dirname(path)))]
    definitions = list(_USUAL_IMPORTS)
    fixtures: dict[str, Node] = {}
    for file in [*filter(files.__contains__, conftests), path]:
        statements = _parse(text_of(file, files))
        definitions += _definitions(statements, file, files, folder)
        fixtures |= _fixtures_in(statements)
    scope = Scope(".py", definitions)
    for statement in statements:
        if _plain(statement).type == "class_definition":
            members = _body(statement)
            for test in filter(_is_test, members):
                yield from _Test(test, statement, fixtures | _fixtures_in(members), statements).programs(scope)
        elif _is_test(statement):
            yield from _Test(statement, None, fixtures, statements).programs(scope)


def inputs_in_documentation(path: str, text: str, folder: str) -> Iterator[Program]:
    """A module's doctests see its names. The examples of a page continue each other."""
    if path.endswith(".py"):
        public = re.findall(r"(?m)^(?:def |class |import )?([A-Za-z]\w*)", text)
        own = [Definition(frozenset([name]), f"from {module_name(path, folder)} import {name}") for name in public]
        examples = [_doctest_code(docstring) for docstring in docstrings(text)]
    else:
        blocks = [block.body for block in fenced_blocks(text) if block.language in ("python", "py", "python3")]
        own, examples = [], ["\n".join([_doctest_code(text), *(block for block in blocks if ">>>" not in block)])]
    for code in filter(str.strip, examples):
        statements = [node for node in _parse(code) if not node.has_error]
        imports = [node for node in statements if node.type.startswith("import")]
        definitions = _definitions(imports, path, {}, folder)
        imported = {name for definition in definitions for name in definition.names}
        scope = Scope(".py", [one for one in own if not one.names & imported] + definitions)
        for steps in paths_through([node for node in statements if node not in imports], _Python(shows_all=True)):
            yield from filter(None, [program_of(steps, scope)])


def inputs_in_probe(code: str) -> Iterator[Program]:
    """Each value that a probe prints gives an input: once with all the statements before it, and once with few."""
    statements = [node for node in _parse(_doctest_code(code) or code) if not node.has_error]
    imports = [node for node in statements if node.type.startswith("import")]
    scope = Scope(".py", _definitions(imports, "probe.py", {"probe.py": File(code.encode(errors="replace"))}, ""))
    for steps in paths_through([node for node in statements if node not in imports], _Probe(shows_all=True)):
        yield from probe_programs(steps, scope)


def _doctest_code(text: str) -> str:
    with suppress(ValueError):
        return "".join(example.source for example in doctest.DocTestParser().get_examples(text))
    return ""


def _parse(text: str) -> list["Node"]:
    """The top-level statements, with no comments and each plain string on one line, so that code can be re-indented."""
    text = unix_lines(text).removeprefix("\ufeff")
    edits = []
    for node in descendants(tree_of("file.py", text.encode(errors="replace"))):
        if node.type == "comment":
            edits.append(replacing(node, ""))
        elif node.type == "string" and node.start_point.row < node.end_point.row:
            with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
                edits.append(replacing(node, repr(ast.literal_eval(code_of(node)))))
    return parts_of(tree_of("file.py", edited(text, edits).encode()))


def _flat(node: "Node", edits: Sequence[Edit] = ()) -> str:
    """A node's code at the left margin, and on one line unless it has a block."""
    code = edited(code_of(node), [(start - node.start_byte, end - node.start_byte, new) for start, end, new in edits])
    if node.type in (*_BLOCKS, *_DEFINITIONS) or '"""' in code or "'''" in code:
        return re.sub(rf"\n {{{node.start_point.column}}}", "\n", code)
    code = re.sub(r"(?<=[(\[{]) *\n\s*|,? *\n\s*(?=[)\]}])", "", code)
    return re.sub(r" *\\?\n\s*", " ", code)


def _plain(node: "Node") -> "Node":
    """A definition without its decorators."""
    return node.child_by_field_name("definition") or node


def _body(node: "Node") -> list["Node"]:
    return parts_of(_plain(node).child_by_field_name("body"))


def _name(node: "Node") -> str:
    return field_of(_plain(node), "name")


def _decorators(node: "Node | None", name: str) -> list["Node"]:
    """The expressions of the decorators that have this name, with or without a module before it."""
    found = [part.named_children[0] for part in parts_of(node) if part.type == "decorator"]
    return [one for one in found if re.match(rf"([\w.]+\.)?{name}\b", code_of(one))]


def _parameters(function: "Node") -> list[str]:
    found = parts_of(_plain(function).child_by_field_name("parameters"))
    return [code_of(one).partition(":")[0] for one in found if one.type in ("identifier", "typed_parameter")]


def _is_test(node: "Node") -> bool:
    is_function = _plain(node).type == "function_definition"
    return is_function and _name(node).startswith("test") and not _decorators(node, "fixture")


def _fixtures_in(statements: Sequence["Node"]) -> dict[str, "Node"]:
    found = {}
    for node in statements:
        for decorator in _decorators(node, "fixture"):
            renamed = re.search(r"""name=['"](\w+)""", code_of(decorator))
            found[renamed[1] if renamed else _name(node)] = node
    return found


def _definitions(statements: Sequence["Node"], path: str, files: Files, folder: str) -> list[Definition]:
    """A statement that adds to a variable, as `@app.route` does to `app`, is needed wherever that variable is."""
    found: list[Definition] = []
    variables: set[str] = set()
    for node in statements:
        if node.type in ("import_statement", "import_from_statement"):
            found += _imports(node, path, files, folder)
        elif node.type == "future_import_statement" or _is_test(node) or "__main__" in code_of(node)[:40]:
            continue
        elif _decorators(node, "fixture"):
            code = _flat(_plain(node)).replace(f"def {_name(node)}", f"def make_{_name(node)}", 1)
            found.append(Definition(frozenset([f"make_{_name(node)}"]), code))
        else:
            tests = [replacing(test, "pass") for test in _body(node) if _is_test(test)]
            tests += [
                replacing(one, "pass") for one in _body(node) if tests and _name(one) in _SET_UP
            ]  # They are steps.
            code = re.sub(r"(\n\s+pass\b)+", r"\1", _flat(_plain(node) if tests else node, tests))
            names = {_name(node)} if node.type in _DEFINITIONS else Step(code).bound
            extended = variables.intersection(re.findall(r"(?m)^@?(\w+)[.\[]", code))
            found.append(Definition(frozenset(names | extended), code))
            variables |= names
    return found


def _imports(node: "Node", path: str, files: Files, folder: str) -> Iterator[Definition]:
    """One for each name, since the other version may lack a name that the program does not need."""
    module, place = field_of(node, "module_name"), posixpath.dirname(path)
    if level := len(module) - len(module.lstrip(".")):
        package = module_name(joined(place, "../" * (level - 1) + "__init__.py"), folder)
        module = f"{package}.{module[level:]}".strip(".")
    for imported in node.children_by_field_name("name"):
        code = f"from {module} import {code_of(imported)}" if module else f"import {code_of(imported)}"
        if place != folder and joined(place, f"{code.split()[1]}.py") in files:  # pytest puts the folder on the path.
            code = f"import sys; sys.path.append({posixpath.relpath(place, folder or '.')!r}); {code}"
        yield Definition(frozenset([field_of(imported, "alias") or code_of(imported).partition(".")[0]]), code)
    if node.children[-1].type == "wildcard_import":
        yield Definition(frozenset(names_in(text_of(path, files)) | {"_show_"}), f"from {module} import *")


class _Test:
    """One test function. `owner` is its class, and `module` has the file's top-level statements."""

    def __init__(self, node: "Node", owner: "Node | None", fixtures: dict[str, "Node"], module: list["Node"]) -> None:
        self._node, self._owner, self._fixtures, self._module = node, owner, fixtures, module

    def programs(self, scope: Scope) -> Iterator[Program]:
        # A decorator such as `freeze_time` or `patch` also works as a context.
        contexts = _decorators(self._node, r"(freeze_time|travel|patch\.dict|override_settings)")
        headers = [Step(f"with {_flat(context)}:", True) for context in contexts]
        paths = list(paths_through(_body(self._node), _Python(), headers))
        for case in itertools.islice(self._cases(), _MOST_CASES):
            given = [Step(f"{name} = {value}") for name, value in case.items()] + self._set_up(set(case))
            yield from filter(None, (program_of([*given, *path], scope) for path in paths))

    def _cases(self) -> Iterator[dict[str, str]]:
        """The code of each parameter's value, for each case."""
        tables = []
        for mark in [*_decorators(self._node, "parametrize"), *_decorators(self._owner, "parametrize")]:
            names, rows, *_ = [*parts_of(mark.child_by_field_name("arguments")), mark, mark]
            tables.append(self._rows(re.findall(r"\w+", code_of(names)), rows))
        for rows_of_case in itertools.product(*tables):
            yield {name: value for row in rows_of_case for name, value in row.items()}

    def _rows(self, names: list[str], table: "Node") -> list[dict[str, str]]:
        for statement in self._module:
            if (assignment := next(iter(parts_of(statement)), None)) and field_of(assignment, "left") == code_of(table):
                table = parts_of(assignment)[-1]
        if table.type not in ("list", "tuple"):  # The rows are computed, so each program computes its own.
            return [{", ".join(names): f"list({_flat(table)})[{index}]"} for index in range(_MOST_CASES // 6)]
        rows = []
        for row in parts_of(table):
            if field_of(row, "function").endswith("param"):
                values = [one for one in parts_of(parts_of(row)[-1]) if one.type != "keyword_argument"]
            else:
                values = parts_of(row) if len(names) > 1 and row.type in ("list", "tuple") else [row]
            is_whole = len(values) == len(names)
            rows.append(
                dict(zip(names, map(_flat, values), strict=True)) if is_whole else {", ".join(names): _flat(row)}
            )
        return rows

    def _set_up(self, given: set[str]) -> list[Step]:
        steps: list[Step] = []
        given = {name for names in given for name in names.split(", ")} | {"self", "cls", "request"}
        if self._owner:
            others = [member for member in _body(self._owner) if not _is_test(member) and _name(member) not in _SET_UP]
            is_needed = field_of(_plain(self._owner), "superclasses") or any(map(_is_member, others))
            steps.append(Step(f"self = {_name(self._owner) if is_needed else 'types.SimpleNamespace'}()"))
        marks = [*_decorators(self._owner, "usefixtures"), *_decorators(self._node, "usefixtures")]
        wanted = [name for name, node in self._fixtures.items() if "autouse=True" in code_of(parts_of(node)[0])]
        wanted += [name for mark in marks for name in re.findall(r"\w+", field_of(mark, "arguments"))]
        for name in [*wanted, *_parameters(self._node)]:
            steps += self._fixture(name, given)
        classes = self._lineage(self._owner) if self._owner else []
        code = "\n".join(map(code_of, classes))
        if "self.client." in code and not re.search(r"\bclient = |def client\b", code):  # Django's runner gives it.
            steps.append(Step(f"self.client = {'self.client_class' if 'APITest' in code else 'django.test.Client'}()"))
        methods = [member for name in _SET_UP for owner in classes for member in _body(owner) if _name(member) == name]
        statements = [one for method in methods for one in _body(method) if "super(" not in code_of(one)]
        return steps + [Step(re.sub(r"\bcls\.", "self.", _flat(statement))) for statement in statements]

    def _lineage(self, owner: "Node") -> list["Node"]:
        """The classes of this file that a class derives from, and then the class itself."""
        names = re.findall(r"\w+", field_of(_plain(owner), "superclasses"))
        parents = [node for node in self._module if node.start_byte < owner.start_byte and _name(node) in names]
        return [*(ancestor for parent in parents for ancestor in self._lineage(parent)), owner]

    def _fixture(self, name: str, given: set[str]) -> list[Step]:
        """The fixture's own statements, where it simply ends with its value. Otherwise it is called."""
        if name in given:
            return []
        given.add(name)
        if not (node := self._fixtures.get(name)):
            return [Step(f"{name} = {_GIVEN_BY_PYTEST[name]}")] if name in _GIVEN_BY_PYTEST else []
        before = [step for other in _parameters(node) for step in self._fixture(other, given)]
        first = re.search(r"params=[\[(]\s*([^,\[\]()]+)[,\])]", code_of(parts_of(node)[0]))
        codes = []
        for statement in _body(node):
            code = (
                _flat(statement).replace("request.cls", "self").replace("request.param", first[1] if first else "None")
            )
            if ending := re.fullmatch(r"(?s)(?:return|yield)\b ?(.*)", code):
                codes += [f"{name} = {ending[1]}"] if ending[1] not in ("", name) else []
                break
            if statement.type in _BLOCKS and re.search(r"\b(return|yield)\b", code):
                call = f"make_{_name(node)}({', '.join(_parameters(node))})"
                codes = [f"{name} = next({name}_maker := {call})" if "yield" in code else f"{name} = {call}"]
                break
            codes += [code] if "request" not in names_in(code) and statement.children[0].type != "string" else []
        return before + list(map(Step, codes))


def _is_member(statement: "Node") -> bool:
    return statement.type != "pass_statement" and statement.children[0].type != "string"


class _Python:
    """With `shows_all`, every expression statement is observed, as at Python's prompt."""

    def __init__(self, *, shows_all: bool = False) -> None:
        self._shows_all = shows_all

    def observed(self, statement: "Node") -> list[str]:
        expression = next(iter(parts_of(statement)), statement)
        if statement.type == "assert_statement":
            return list(_operands(expression))
        if statement.type != "expression_statement" or "assignment" in expression.type:
            is_expected_to_raise = (
                statement.parent and statement.parent.parent and self._raises(statement.parent.parent)
            )
            return [_flat(parts_of(expression)[-1])] if is_expected_to_raise and "assignment" in expression.type else []
        if not _ASSERTING_CALL.match(code_of(expression)):
            is_call = expression.type in ("call", "await") and field_of(expression, "function") != "print"
            return [_flat(expression)] if is_call or self._shows_all else []
        arguments = [one for one in parts_of(parts_of(expression)[-1]) if one.type != "keyword_argument"]
        if field_of(expression, "function").endswith("assertRaises") and len(arguments) > 1:
            return [f"{_flat(arguments[1])}({', '.join(map(_flat, arguments[2:]))})"]
        return [operand for argument in arguments[:2] for operand in _operands(argument)]

    def block(self, statement: "Node") -> tuple[str, list["Node"]] | None:
        body = statement.child_by_field_name("body") or statement.child_by_field_name("consequence")
        if statement.type not in _BLOCKS or not body:
            return None
        if statement.type == "try_statement" or self._raises(statement):
            return "", parts_of(body)
        header = (statement.text or b"")[: body.start_byte - statement.start_byte].decode(errors="replace")
        return " ".join(header.split()), parts_of(body)

    def as_step(self, statement: "Node") -> str:
        first = statement.children[0] if statement.type == "expression_statement" else statement
        is_idle = first.type == "string" or (field_of(first, "function") == "print" and "file=" not in code_of(first))
        is_spent = self._raises(statement) and " as " not in code_of(statement).partition(":\n")[0]
        if (
            is_idle
            or is_spent
            or self._is_assertion(statement)
            or statement.type in ("return_statement", "pass_statement")
        ):
            return ""
        inner = filter(self._is_assertion, descendants(statement)) if "assert" in code_of(statement) else ()
        return _flat(statement, [replacing(assertion, "pass") for assertion in inner])

    def _is_assertion(self, node: "Node") -> bool:
        return node.type == "assert_statement" or (
            node.type == "expression_statement" and bool(_ASSERTING_CALL.match(code_of(node)))
        )

    def _raises(self, statement: "Node") -> bool:
        return statement.type == "with_statement" and bool(_EXPECTS_ERROR.match(code_of(statement)))


class _Probe(_Python):
    """What a probe prints is its value."""

    def observed(self, statement: "Node") -> list[str]:
        return [self._printed(statement)] if self._printed(statement) else super().observed(statement)

    def as_step(self, statement: "Node") -> str:
        return self._printed(statement) or super().as_step(statement)

    def _printed(self, statement: "Node") -> str:
        call = next(iter(parts_of(statement)), statement)
        if statement.type != "expression_statement" or field_of(call, "function") != "print":
            return ""
        values = [one for one in parts_of(parts_of(call)[-1]) if one.type != "keyword_argument"]
        if len(values) == 1 and field_of(values[0], "function") == "repr":
            values = parts_of(parts_of(values[0])[-1])
        return _flat(values[0]) if len(values) == 1 else f"({', '.join(map(_flat, values))})"


def _operands(condition: "Node") -> Iterator[str]:
    """The values that a condition is about. They show more than whether it holds."""
    parts = parts_of(condition)
    if condition.type in ("comparison_operator", "boolean_operator", "not_operator", "parenthesized_expression"):
        is_expected = condition.children[1].type == "==" and "(" in code_of(parts[0])  # Only the left side counts.
        operands = [operand for part in parts[: 1 if is_expected else None] for operand in _operands(part)]
        yield from operands
        if (
            condition.type == "comparison_operator"
            and len(operands) > 1
            and re.search("[<>]|!=| in ", code_of(condition))
        ):
            yield _flat(condition)  # The project may define the operator.
    elif field_of(condition, "function") == "isinstance" and (arguments := parts_of(parts[-1])):
        yield _flat(arguments[0])
    elif any(node.type == "identifier" for node in descendants(condition)):
        yield _flat(condition)
