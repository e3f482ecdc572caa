"""What the project's functions take, and the code of values that fit."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

from devteam.checks.comparison.changed_code import CLASSES, FUNCTIONS, ChangedCode, can_be_traced
from devteam.checks.comparison.program import Definition, parts_of
from devteam.checks.comparison.python_inputs import module_name
from devteam.environment.manifests import is_aside
from devteam.sandbox.protocol import Files
from devteam.workspace.source import app_sources, code_of, descendants, field_of, tree_of

if TYPE_CHECKING:
    from tree_sitter import Node

RARE_WORD = 10  # A name of this length is likely to mean the same wherever it stands.
CONSTRUCTORS = ("__init__", "constructor")
_LITERAL = re.compile(r"""-?[\d.]+|"[^"]*"|'[^']*'|[Tt]rue|[Ff]alse""")
_UNKNOWN = ["3", '"a b"', "[3, 1, 2]"]
_MOST_FILES, _DEEPEST = 5, 2
_ZONES = [f"dates.timezone(dates.timedelta(hours={hours}))" for hours in (0, 14, -12)] + ["NoOffset()"]
# By a word of a type hint. The words of containers come first, since their hints also name their items.
_SAMPLES = {
    r"Callable\[\[str\]": ["str.lower", "str.upper"],
    r"^[\w.]*Callable\b|=>": [],
    r"^[\w.]*[tT]ype\[[\w.]*Enum": ['enum.Enum("Colour", "RED GREEN")'],
    r"(?i)dict|mapping|record": ['{"a": 1}'],
    r"(?i)(list|sequence|iterable|collection|array|tuple)\W+str|string\[\]": ['["b", "a"]'],
    r"(?i)list|sequence|iterable|collection|array|\[\]": ["[3, 1, 2]"],
    r"(?i)\b(int\b|number|SupportsIndex)": ["3"],
    r"(?i)float|\breal|number": ["2.5"],
    r"\bTextIO\b": ['io.StringIO("a b")'],
    r"(?i:str(ing)?\b)|Text": ['"a b"'],
    r"bytes": ['b"ab"'],
    r"bool\b": ["True", "False"],
    r"boolean": ["true", "false"],
    r"Decimal": ['decimal.Decimal("2.5")'],
    r"timedelta": ["dates.timedelta(days=1, seconds=30)"],
    r"tzinfo": _ZONES,
    r"\.date\b|^date\b": ["dates.date(2024, 2, 29)", "dates.date.today()"],
    r"datetime\b": [
        "dates.datetime(2024, 2, 29, 12, 30)",
        *(f"dates.datetime.now().replace(tzinfo={zone})" for zone in _ZONES),
    ],
}
# Python allows a time zone that gives no offset. A time in such a zone has a `tzinfo`, and still counts as naive.
_NO_OFFSET = "class NoOffset(dates.tzinfo):\n    utcoffset = dst = tzname = lambda self, time: None"
_FOR_SAMPLES = {
    "dates": "import datetime as dates",
    "NoOffset": _NO_OFFSET,
    **{module: f"import {module}" for module in ("decimal", "enum", "io")},
}


@dataclass(frozen=True)
class Parameter:
    name: str
    hint: str = ""
    default: str = ""
    only_by_name: bool = False


class Signatures:
    """The parameters of the project's functions, methods and classes, by name alone."""

    def __init__(self, files: Files, folder: str = "") -> None:
        self._sources = {path: text for path, text in app_sources(files).items() if can_be_traced(path)}
        self._folder = folder
        self.of, self.samples, self.definitions_of = cache(self._of), cache(self._samples), cache(self._definitions_of)
        self._definitions = cache(self._definitions_in)

    @cached_property
    def needed_by_samples(self) -> list[Definition]:
        """The Python definitions that the code of a sample can name."""
        classes = {name: f"from {module} import {name}" for name, module in self._classes.items()}
        return [Definition(frozenset([name]), code) for name, code in (_FOR_SAMPLES | classes).items()]

    def code_near(self, changed: ChangedCode) -> str:
        """The functions that hold the changed lines, and those that the lines call, without their docstrings."""
        names = dict.fromkeys(re.findall(r"(\w+)\(", changed.text))
        called = [code_of(node) for name in names for node in self.definitions_of(name)[:1] if node.type in FUNCTIONS]
        return re.sub(r'(?s)""".*?"""', "", "\n".join([*changed.surroundings, *called]))

    def argument_lists(self, parameters: list[Parameter], depth: int = 0) -> list[str]:
        """A few ways to give a function the arguments that it needs. There is none if one has no known value."""
        needed = [(one, self.samples(one, depth)) for one in parameters if not one.default]
        if not all(samples for _, samples in needed):
            return []
        lists = (
            ", ".join(f"{one.name}=" * one.only_by_name + samples[turn % len(samples)] for one, samples in needed)
            for turn in range(max((len(samples) for _, samples in needed), default=1))
        )
        return list(dict.fromkeys(lists))

    def to_construct(self, name: str) -> list[Parameter]:
        """The parameters of a class's own constructor, or else those that it inherits."""
        own = next(filter(None, map(_constructor_of, self.definitions_of(name))), None)
        return parameters_of(own) if own else self.of(name)

    def methods_of(self, name: str, depth: int = 0) -> list["Node"]:
        """A class's methods, and those that it inherits."""
        found = []
        for node in [node for node in self.definitions_of(name)[:1] if node.type in CLASSES]:
            found += [member for member in _members_of(node) if member.type in FUNCTIONS]
            parents = re.findall(r"\w+", field_of(node, "superclasses")) if depth < _DEEPEST else []
            found += [method for parent in parents for method in self.methods_of(parent, depth + 1)]
        return found

    def _samples(self, parameter: Parameter, depth: int = 0) -> list[str]:
        hint, default = parameter.hint, parameter.default
        found = [default] if _LITERAL.fullmatch(default) else []
        found += ["True", "False"] if default in ("True", "False") else []
        found += _LITERAL.findall(hint) if re.search(r"""Literal|['"] \|""", hint) else []
        bare = re.sub(r"^[\w.]*(?:Optional|Union)\[(.*)\]$", r"\1", hint)
        for option in re.split(r"(?: \||,) (?![^\[]*\])", bare):
            if (name := option.strip("\"'").rpartition(".")[2]) in self._classes:
                lists = self.argument_lists(self.to_construct(name), depth + 1) if depth < _DEEPEST else []
                found += [f"{name}({arguments})" for arguments in lists]
            else:
                found += next((samples for words, samples in _SAMPLES.items() if re.search(words, option)), [])
        is_function_or_ours = re.search(r"Callable|=>", hint) or not self._classes.keys().isdisjoint(
            re.findall(r"\w+", hint)
        )
        return list(dict.fromkeys(found)) or ([] if is_function_or_ours else _UNKNOWN)

    def _of(self, name: str, depth: int = 0) -> list[Parameter]:
        """One that takes `**options` is taken to hand them to its base class, or to a class of its own name."""
        found: list[Parameter] = []
        for node in self.definitions_of(name):
            function = _constructor_of(node) if node.type in CLASSES else node
            found += parameters_of(function) if function else []
            if depth < 3 and (not function or "**" in field_of(function, "parameters")):
                others = re.findall(r"\w+", field_of(node, "superclasses")) or [name.title().replace("_", "")]
                found += [one for other in others if other != name for one in self.of(other, depth + 1)]
        return list({parameter.name: parameter for parameter in found}.values())

    def _definitions_of(self, name: str) -> list["Node"]:
        wanted = re.compile(rf"(def|class|function|const) {re.escape(name)}\b|^\s+{re.escape(name)}\(.*\{{$", re.M)
        paths = [path for path, text in self._sources.items() if name in text and wanted.search(text)]
        return [node for path in paths[:_MOST_FILES] for node in self._definitions(path).get(name, [])]

    def _definitions_in(self, path: str) -> dict[str, list["Node"]]:
        found: dict[str, list[Node]] = {}
        for node in descendants(tree_of(path, self._sources[path].encode(errors="replace"))):
            if node.type in (*FUNCTIONS, *CLASSES):
                found.setdefault(name_of(node), []).append(node)
        return found

    @cached_property
    def _classes(self) -> dict[str, str]:
        """The module of each public Python class."""
        paths = [path for path in self._sources if path.endswith(".py") and not is_aside(path)]
        modules = {path: module_name(path, self._folder) for path in paths}
        return {
            name: module
            for path, module in modules.items()
            if all(part.isidentifier() for part in module.split("."))
            for name in re.findall(r"(?m)^class ([A-Z]\w*)", self._sources[path])
        }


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


def _members_of(definition: "Node") -> list["Node"]:
    return [one.child_by_field_name("definition") or one for one in parts_of(definition.child_by_field_name("body"))]


def _constructor_of(definition: "Node") -> "Node | None":
    return next((one for one in reversed(_members_of(definition)) if field_of(one, "name") in CONSTRUCTORS), None)
