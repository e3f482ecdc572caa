"""What the project's functions take, so that inputs can give more arguments and call changed functions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from devteam.checks.comparison.changed_code import FUNCTIONS, ChangedCode, can_be_traced
from devteam.checks.comparison.program import SHOW, Definition, Program, Scope, parts_of
from devteam.checks.comparison.python_inputs import module_name
from devteam.checks.comparison.script_inputs import specifier_of, suffix_for
from devteam.sandbox.protocol import Files
from devteam.workspace.source import app_sources, code_of, descendants, field_of, tree_of

if TYPE_CHECKING:
    from tree_sitter import Node

_CONSTRUCTORS = ("__init__", "constructor")
_LITERAL = re.compile(r"""-?[\d.]+|"[^"]*"|'[^']*'|[Tt]rue|[Ff]alse""")
_UNKNOWN = ["3", '"a b"', "[3, 1, 2]"]
# By a word of a type hint. The words of containers come first, since their hints also name their items.
_SAMPLES = {
    r"(?i)dict|mapping|record": ['{"a": 1}'],
    r"(?i)(list|sequence|iterable|collection|array|tuple)\W+str|string\[\]": ['["b", "a"]'],
    r"(?i)list|sequence|iterable|collection|array|\[\]": ["[3, 1, 2]"],
    r"(?i)\b(int|number|SupportsIndex)": ["3"],
    r"(?i)float|real|number": ["2.5"],
    r"(?i)str(ing)?\b|text": ['"a b"'],
    r"bytes": ['b"ab"'],
    r"bool\b": ["True", "False"],
    r"boolean": ["true", "false"],
    r"timedelta": ["datetime.timedelta(days=1, seconds=30)"],
    r"datetime\b": ["datetime.datetime(2024, 2, 29, 12, 30)"],
    r"date\b": ["datetime.date(2024, 2, 29)"],
    r"Callable\[\[str\]": ["str.lower", "str.upper"],
}


@dataclass(frozen=True)
class Parameter:
    name: str
    hint: str = ""
    default: str = ""
    only_by_name: bool = False

    @property
    def samples(self) -> list[str]:
        """The code of some values that fit. It is empty for a type of the project's own."""
        found = [self.default] if _LITERAL.fullmatch(self.default) else []
        found += ["True", "False"] if self.default in ("True", "False") else []
        found += _LITERAL.findall(self.hint) if re.search(r"""Literal|['"] \|""", self.hint) else []
        for option in re.split(r" \| (?![^\[]*\])", self.hint):
            found += next((samples for words, samples in _SAMPLES.items() if re.search(words, option)), [])
        return found or (_UNKNOWN if self.hint in ("", "Any", "any", "unknown", "object") else [])


class Signatures:
    """The parameters of the project's functions, methods and classes, by name alone."""

    def __init__(self, files: Files) -> None:
        self._sources = {path: text for path, text in app_sources(files).items() if can_be_traced(path)}
        self.of = cache(self._of)
        self._definitions = cache(self._definitions_in)

    def _of(self, name: str, depth: int = 0) -> list[Parameter]:
        """One that takes `**options` is taken to hand them to its base class, or to a class of its own name."""
        wanted = re.compile(rf"(def|class|function|const) {re.escape(name)}\b|^\s+{re.escape(name)}\(.*\{{$", re.M)
        paths = [path for path, text in self._sources.items() if name in text and wanted.search(text)]
        found: list[Parameter] = []
        for node in (node for path in paths[:5] for node in self._definitions(path).get(name, [])):
            function = _constructor_of(node) if "class" in node.type else node
            found += parameters_of(function) if function else []
            if depth < 3 and (not function or "**" in field_of(function, "parameters")):
                others = re.findall(r"\w+", field_of(node, "superclasses")) or [name.title().replace("_", "")]
                found += [one for other in others if other != name for one in self.of(other, depth + 1)]
        return list({parameter.name: parameter for parameter in found}.values())

    def _definitions_in(self, path: str) -> dict[str, list["Node"]]:
        found: dict[str, list[Node]] = {}
        for node in descendants(tree_of(path, self._sources[path].encode(errors="replace"))):
            if node.type in FUNCTIONS or node.type in ("class_definition", "class_declaration"):
                found.setdefault(name_of(node), []).append(node)
        return found


def name_of(definition: "Node") -> str:
    """An arrow function has the name of the variable that holds it."""
    holder = definition.parent if definition.parent and definition.parent.type == "variable_declarator" else definition
    return field_of(holder, "name")


def parameters_of(function: "Node") -> list[Parameter]:
    found, only_by_name = [], False
    listed = function.child_by_field_name("parameters")
    for node in parts_of(listed) if listed else filter(None, [function.child_by_field_name("parameter")]):
        name = re.match(r"[\w$]*", code_of(node))
        only_by_name |= code_of(node).startswith("*")
        if name and name[0] not in ("", "self", "cls", "this"):
            default = field_of(node, "value") or field_of(node, "right") or "undefined" * ("optional" in node.type)
            found.append(Parameter(name[0], field_of(node, "type").removeprefix(": "), default, only_by_name))
    return found


def _constructor_of(definition: "Node") -> "Node | None":
    members = parts_of(definition.child_by_field_name("body"))
    return next((member for member in members if field_of(member, "name") in _CONSTRUCTORS), None)


def argument_lists(function: "Node | None") -> list[str]:
    """A few ways to give a function the arguments that it needs. There is none if one of them has no known value."""
    needed = [one for one in parameters_of(function) if not one.default] if function else []
    if not all(one.samples for one in needed):
        return []
    lists = (
        ", ".join(f"{one.name}=" * one.only_by_name + one.samples[turn % len(one.samples)] for one in needed)
        for turn in range(len(_UNKNOWN))
    )
    return list(dict.fromkeys(lists))


def changed_methods(changed: ChangedCode) -> list[str]:
    """The code of a call of each changed public method, as it follows a dot."""
    calls = []
    for _, node in changed.definitions:
        if _class_of(node) and is_public(name_of(node)) and node.type in FUNCTIONS:
            is_property = re.search(r"@[\w.]*property\b|^get ", code_of(node.parent or node).partition("(")[0])
            calls += [name_of(node)] if is_property else [f"{name_of(node)}({one})" for one in argument_lists(node)]
    return calls


def direct_calls(changed: ChangedCode, files: Files, folder: str) -> Iterator[Program]:
    """Calls of the changed public functions and methods, for code that no test reaches."""
    for path, node in changed.definitions:
        owner = _class_of(node) or node
        name, is_python = name_of(owner), path.endswith(".py")
        if not (is_public(name) and _is_top_level(owner, is_python)):
            continue
        module = module_name(path, folder) if is_python else specifier_of(path, folder)
        if is_python and not all(part.isidentifier() and is_public(part) for part in module.split(".")[1:] or [module]):
            continue
        scope = _scope_with(name, module, owner, ".py" if is_python else suffix_for(path, files[path].text or ""))
        if "class" in owner.type:
            new = "" if is_python else "new "
            made = [f"{new}{name}({arguments})" for arguments in argument_lists(_constructor_of(owner))]
            methods = changed_methods(ChangedCode(definitions=[(path, node)]))
            ending = "" if is_python else ";"
            bodies = [
                f"{'' if is_python else 'const '}it = {one}{ending}\n{SHOW}(it.{call})"
                for one in made
                for call in methods
            ]
            bodies += [f"{SHOW}({one})" for one in made]
        else:
            bodies = [f"{SHOW}({name}({arguments}))" for arguments in argument_lists(node)]
        yield from (Program(body, scope) for body in bodies)


def _scope_with(name: str, module: str, definition: "Node", suffix: str) -> Scope:
    if suffix == ".py":
        codes = {name: f"from {module} import {name}", "datetime": "import datetime"}
    elif suffix == ".cjs":
        codes = {name: f'const {name} = require("{module}").{name} ?? require("{module}");'}
    else:
        is_default = code_of(definition.parent or definition).startswith("export default")
        codes = {name: f'import {name if is_default else f"{{ {name} }}"} from "{module}";'}
    return Scope(suffix, [Definition(frozenset([defined]), code) for defined, code in codes.items()])


def is_public(name: str) -> bool:
    return bool(name) and not name.startswith(("_", "#")) and name not in _CONSTRUCTORS


def _holders(node: "Node") -> Iterator["Node"]:
    while node.parent:
        node = node.parent
        if node.type in FUNCTIONS or node.type in ("class_definition", "class_declaration"):
            yield node


def _class_of(node: "Node") -> "Node | None":
    holder = next(_holders(node), None)
    return holder if holder and "class" in holder.type else None


def _is_top_level(node: "Node", is_python: bool) -> bool:
    """In JavaScript it must also be exported, or a refactor could not even rename it."""
    if any(_holders(node)):
        return False
    top = node
    while top.parent and top.parent.parent:
        top = top.parent
    exports = re.findall(
        r"(?m)^(?:module\.)?exports\b.*|^export \{[^}]*|^module\.exports = \{[^}]*", code_of(top.parent or top)
    )
    return is_python or top.type == "export_statement" or name_of(node) in re.findall(r"[\w$]+", " ".join(exports))
