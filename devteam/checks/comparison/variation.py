"""Makes new inputs from old ones: varied, to find a difference, and smaller, to show one."""

import ast
import builtins
import json
import random
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from devteam.checks.comparison.changed_code import ChangedCode
from devteam.checks.comparison.program import CALLS, SHOW, Edit, Program, names_in, parts_of, replacing
from devteam.checks.comparison.signatures import Parameter, Signatures, changed_methods
from devteam.checks.comparison.slicing import Step, inlined
from devteam.workspace.source import code_of, field_of

if TYPE_CHECKING:
    from tree_sitter import Node

_NUMBERS = ("integer", "float", "number")
_OPPOSITES = {"True": "False", "False": "True", "true": "false", "false": "true"}
_SEQUENCES = ("list", "tuple", "set", "dictionary", "array", "object", "argument_list", "arguments")
_ODD_TEXTS = ("", " ", "\n", "\t", "a", "A", "0", "12", "-", "_", ".", ",", ":", "/", "~", "é", "中", "'", '"', "\\")
_BRACKETS = ("[]", "()", "{}", "<>", '""', "  ")
_QUOTED = re.compile(r""""((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'|`([^`\n]*)`|(?<=[(=,] )/([^/\n]+)/""")
_NUMBER = re.compile(r"(?<![\w.])\d[\d_]*(?:\.\d+)?(?!\w)")
_BUILT_IN = {*dir(builtins), "true", "false", "null", "undefined"}
_names_in = lru_cache(10_000)(names_in)
_LONGEST_BODY = 3_000


class Variation:
    """The values that it tries come from the changed lines, from the code around them, and from the other inputs."""

    def __init__(self, changed: ChangedCode, signatures: Signatures, seeds: Sequence[Program]) -> None:
        self._random, self._signatures, self._seeds = random.Random(0), signatures, seeds
        self._methods = changed_methods(changed)
        diff, around = "\n".join(changed.lines), re.sub(r'(?s)""".*?"""', "", "\n".join(changed.surroundings))
        self._changed_names, self._near_names = set(re.findall(r"\w+", diff)), set(re.findall(r"\w+", around))
        self._texts = [texts for texts in (_texts_in(diff), _texts_in(around), _ODD_TEXTS) if texts]
        self._numbers = [numbers for numbers in (_numbers_in(diff), _numbers_in(around), [2, 10, 1000]) if numbers]
        self._by_keyword: dict[str, dict[str, None]] = {}  # The values that the inputs give to each keyword.
        for node in (node for seed in seeds for node in seed.nodes if node.type in ("keyword_argument", "pair")):
            self._by_keyword.setdefault(code_of(node.children[0]), {})[field_of(node, "value")] = None

    def of(self, program: Program) -> Program:
        for _ in range(self._random.choice((1, 1, 2, 2, 3, 4))):
            moves: list[Callable[[Program], Edit | None]] = [*[self._value] * 5, *[self._keyword] * 4, self._items]
            move = self._random.choice([*moves, self._borrowed, self._statement, self._method])
            varied = program.with_edits(edit) if (edit := move(program) or self._value(program)) else program
            if len(varied.body) < _LONGEST_BODY and not varied.tree.has_error:
                program = varied
        return program

    def _one_of(self, program: Program, *types: str) -> "Node | None":
        """Later nodes are nearer to the value that is shown, and so are chosen more often."""
        nodes = [node for node in program.nodes if node.type in types and not _is_fixed(node)]
        return self._random.choices(nodes, range(len(nodes), 3 * len(nodes), 2))[0] if nodes else None

    def _value(self, program: Program) -> Edit | None:
        if not (node := self._one_of(program, *_NUMBERS, "string", "true", "false")):
            return None
        node = _with_sign(node)
        return replacing(node, self._other_value(code_of(node), program.scope.is_python))

    def _other_value(self, code: str, is_python: bool) -> str:
        value = _value_of(code)
        if isinstance(value, bytes):
            return repr(self._other_text(value.decode("latin-1")).encode())
        if isinstance(value, str):
            return _quoted(self._other_text(value), is_python)
        if isinstance(value, int | float) and code not in _OPPOSITES:
            with suppress(ArithmeticError):
                return repr(self._other_number(value))
        return _OPPOSITES.get(code, code)

    def _other_number(self, value: float) -> float:
        choice = self._random.choice
        known = choice(choice(self._numbers))
        power = choice((10, 1000, 1024, 60, int(known) if 1 < known < 2000 else 2)) ** choice((1, 1, 2, 3))
        edge = choice((known, known, power, power, value, value * power, 0))
        number = choice(
            (edge, edge, edge - 1, edge + 1, -edge, value + choice((2, 7, 30)), value * 2, choice(range(40)))
        )
        if isinstance(value, float) or self._random.random() < 0.1:
            return round(float(number) + choice((0, 0.5, -0.1, -0.01, 0.25)), 6)
        return int(number)

    def _other_text(self, text: str) -> str:
        choice, at = self._random.choice, self._random.randint(0, len(text))
        if self._random.random() < 0.15:  # A branch that compares with a string is only taken with all of it.
            return choice(self._texts[0])
        piece, brackets = choice(choice(self._texts)), choice(_BRACKETS)
        words = re.findall(r"\w+|\W", text) or [""]
        word = choice(words)
        other = self._one_of(choice(self._seeds), "string") if self._seeds else None
        borrowed = _value_of(code_of(other)) if other else ""
        borrowed = borrowed if isinstance(borrowed, str) else ""
        return choice(
            (
                piece, piece, borrowed, piece + text, text + piece, text[:at] + piece + text[at:], text + borrowed,
                text.replace(word, piece, 1), text.replace(word, "", 1), text[:at], text[at:], text.swapcase(),
                text.title(), text + text, brackets[0] + text + brackets[1],
                brackets[0] + piece + brackets[1] + text + brackets[0] + word + brackets[1],
                re.sub(r"\d+", lambda digits: str(abs(self._other_number(int(digits[0][:9])))), text, count=1),
            )
        )  # fmt: skip

    def _keyword(self, program: Program) -> Edit | None:
        """Gives a call one more argument, above all one that the changed code names."""
        is_python = program.scope.is_python
        if not (free := [pair for node in program.nodes if node.type in CALLS for pair in self._free(node, is_python)]):
            return None
        weights = [1 + 10 * (one.name in self._near_names) + 20 * (one.name in self._changed_names) for _, one in free]
        [(arguments, parameter)] = self._random.choices(free, weights)
        given = list(map(code_of, parts_of(arguments)))
        sources = [values for values in (self._values_for(parameter.name, program), parameter.samples) if values]
        value = self._random.choice(self._random.choice(sources or [['"a"', "1"]]))
        value = self._other_value(value, is_python) if self._random.random() < 0.5 else value
        return replacing(arguments, f"({', '.join([*given, f'{parameter.name}=' * is_python + value])})")

    def _free(self, call: "Node", is_python: bool) -> list[tuple["Node", Parameter]]:
        """A call's arguments, with each parameter that it could still be given. JavaScript takes only the next."""
        arguments = call.child_by_field_name("arguments")
        if not arguments or arguments.type not in _SEQUENCES:
            return []
        callee = (field_of(call, "function") or field_of(call, "constructor")).rpartition(".")[2]
        named = {field_of(one, "name") for one in parts_of(arguments) if one.type == "keyword_argument"}
        left = self._signatures.of(callee)[len(parts_of(arguments)) - len(named) :] if callee.isidentifier() else []
        return [(arguments, one) for one in (left if is_python else left[:1]) if one.name not in named]

    def _values_for(self, keyword: str, program: Program) -> list[str]:
        """The values that other inputs give to a keyword, and whose names this program has too."""
        known = program.scope.names | _BUILT_IN
        return [value for value in self._by_keyword.get(keyword, ()) if _names_in(value) <= known]

    def _borrowed(self, program: Program) -> Edit | None:
        """Gives a keyword the value that it has in another input."""
        node = self._one_of(program, "keyword_argument", "pair")
        value = node and node.child_by_field_name("value")
        others = self._values_for(code_of(node.children[0]), program) if node else []
        return replacing(value, self._random.choice(others)) if value and others else None

    def _items(self, program: Program) -> Edit | None:
        """Drops, repeats or reorders the items of a container or a call."""
        if not (node := self._one_of(program, *_SEQUENCES)) or not (items := list(map(code_of, parts_of(node)))):
            return None
        at = self._random.randrange(len(items))
        options = [items[:at] + items[at + 1 :]]
        if "argument" not in node.type:
            options += [[], items[::-1], [*items, self._other_value(items[at], program.scope.is_python)], items * 2]
        return _with_items(node, self._random.choice(options))

    def _statement(self, program: Program) -> Edit | None:
        """Makes a new sequence of calls, with a statement of this input or of another that uses the same variables."""
        statements, variables = parts_of(program.tree), Step(program.body).bound
        donor = self._random.choice([program, self._random.choice(self._seeds or [program])])
        code = code_of(self._random.choice(parts_of(donor.tree) or [donor.tree])).replace(SHOW, "")
        own = names_in(code) & Step(donor.body).bound
        if len(statements) < 2 or not own or not own <= variables or re.match(r"const |let |class ", code):
            return None
        place = self._random.choice(statements[1:])
        if place != statements[-1] and self._random.random() < 0.3:
            return replacing(place, "")
        return place.start_byte, place.start_byte, f"{code}{'' if program.scope.is_python else ';'}\n"

    def _method(self, program: Program) -> Edit | None:
        """Calls a changed method on the shown value, or in place of the method that gave it."""
        shown = next((node for node in program.nodes if field_of(node, "function") == SHOW), None)
        if not (self._methods and shown and (values := parts_of(shown.child_by_field_name("arguments")))):
            return None
        member = values[0].child_by_field_name("function") or values[0]
        owner = field_of(member, "object") if self._random.random() < 0.6 else ""
        return replacing(values[0], f"{owner or code_of(values[0])}.{self._random.choice(self._methods)}")


def smaller_versions(program: Program) -> Iterator[Program]:
    """Each lacks one statement, item or part of a value, or has its variables put in place."""
    edits: list[Edit] = [replacing(statement, "") for statement in parts_of(program.tree)[:-1]]
    for node in (node for node in program.nodes if not _is_fixed(node)):
        items = list(map(code_of, parts_of(node)))
        if node.type in _SEQUENCES:
            edits += [_with_items(node, items[:at] + items[at + 1 :]) for at in range(len(items))]
            edits += [_with_items(node, items[:1])] if len(items) > 2 else []
        elif node.type in ("block", "decorated_definition") and len(items) > 1:
            edits += [replacing(part, "") for part in parts_of(node)[:-1]]
        elif node.type in _NUMBERS and isinstance(number := _value_of(code_of(node)), int | float) and number < 1e18:
            plainer = (number, int(number), int(float(f"{number:.0e}")))
            edits += [replacing(_with_sign(node), str(one)) for one in plainer]
        elif node.type == "string" and isinstance(text := _value_of(code_of(node)), str) and len(text) > 3:
            third = len(text) // 3
            shorter = (text[:third], text[-third:], text[third:], text[:-third], text[:third] + text[-third:])
            edits += [replacing(node, _quoted(one, program.scope.is_python)) for one in shorter]
    versions = [inlined(program, containers=True), *map(program.with_edits, edits)]
    return (version for version in versions if version.size < program.size and not version.tree.has_error)


def _with_sign(literal: "Node") -> "Node":
    parent = literal.parent
    return parent if parent and parent.type.startswith("unary") and code_of(parent).startswith("-") else literal


def _is_fixed(node: "Node") -> bool:
    """What shows the value, and the inside of a formatted string, stay as they are."""
    parent = node.parent
    is_showing = SHOW in (field_of(node, "function"), parent and field_of(parent, "function"))
    return is_showing or bool(parent and parent.type in ("interpolation", "concatenated_string", "import_statement"))


def _with_items(node: "Node", items: list[str]) -> Edit:
    code = code_of(node)
    return replacing(node, code[0] + ", ".join(items) + "," * (node.type == "tuple" and len(items) == 1) + code[-1])


def _value_of(code: str) -> object:
    """The value of a plain literal. Those of JavaScript are nearly always Python's too."""
    with suppress(SyntaxError, ValueError, TypeError, MemoryError), warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(code) if len(code) < _LONGEST_BODY else None
    return None


def _quoted(text: str, is_python: bool) -> str:
    if is_python and not text.isprintable():
        return repr(text)
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _texts_in(code: str) -> list[str]:
    """The strings of some code, and their words and marks, which in a pattern or a format are what matters."""
    texts = [text for text in map("".join, _QUOTED.findall(code)) if len(text) < 60]
    return _unique([*texts, *(piece for text in texts for piece in re.findall(r"\w+|[^\w\s]", text))])


def _numbers_in(code: str) -> list[float]:
    found = [digits.replace("_", "") for digits in _unique(_NUMBER.findall(_QUOTED.sub("", code))) if len(digits) < 20]
    return [float(digits) if "." in digits else int(digits) for digits in found]


def _unique(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))
