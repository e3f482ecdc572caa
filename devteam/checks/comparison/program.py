"""An input of a comparison is a short program that shows one value. It is text, so a user can read and run it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from devteam.core.text import output_text
from devteam.workspace.source import descendants, field_of, tree_of

if TYPE_CHECKING:
    from tree_sitter import Node

SHOW = "_show_"  # The function that a program calls with the value to compare.
CALLS = ("call", "call_expression", "new_expression")
Language = Literal["python", "script", "shell"]
Edit = tuple[int, int, str]  # A range of bytes, and the text that takes its place.
_PLAIN_TEXT = re.compile(r"""(?<![\w"'])[bru]?("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')""")
_IMPORT = re.compile(r"(from \S+ )?import .*")
_NAME = re.compile(r"(?<![\w$])(?<![^.]\.)(?:self\.)?[A-Za-z_$][\w$]*")


def names_in(code: str) -> set[str]:
    """The variables that code mentions, without attributes and the words of plain strings. `self.x` is one name."""
    found = set(_NAME.findall(_PLAIN_TEXT.sub('""', code)))
    return found | ({"self"} if any(name.startswith("self.") for name in found) else set())


def edited(code: str, edits: Iterable[Edit]) -> str:
    data = code.encode(errors="replace")
    for start, end, text in sorted(edits, reverse=True):
        data = data[:start] + text.encode(errors="replace") + data[end:]
    return output_text(data)


def replacing(node: "Node", text: str) -> Edit:
    return node.start_byte, node.end_byte, text


def parts_of(node: "Node | None") -> list["Node"]:
    """A node's children, without punctuation and comments."""
    return [part for part in node.named_children if part.type != "comment"] if node else []


@dataclass(frozen=True)
class Definition:
    """A top-level statement of a file, which a program needs if it mentions one of the `names`."""

    names: frozenset[str]
    code: str


@dataclass(eq=False)
class Scope:
    """The imports and helpers that the programs from one file can use. `suffix` gives their language.

    A scope with a `fixed_preamble` gives that to each of its programs.
    """

    suffix: str
    definitions: Sequence[Definition] = ()
    fixed_preamble: str = ""
    widens: "Scope | None" = None  # The scope to which this one only adds definitions.
    _preambles: dict[frozenset[str], str] = field(default_factory=dict)

    @property
    def is_python(self) -> bool:
        return self.suffix == ".py"

    @property
    def language(self) -> Language:
        return "python" if self.is_python else "shell" if self.suffix == ".sh" else "script"

    @property
    def origin(self) -> "Scope":
        return self.widens or self

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(name for definition in self.definitions for name in definition.names)

    def preamble_for(self, body: str) -> str:
        """The definitions that the body needs, directly or through others, in their order."""
        if not self.definitions:
            return self.fixed_preamble
        wanted = self.names.intersection(names_in(body)).difference(re.findall(r"(?m)^(?:class|def) (\w+)", body))
        if wanted not in self._preambles:
            needed, taken = set(wanted), set[Definition]()
            while more := [one for one in self.definitions if one not in taken and one.names & needed]:
                taken.update(more)
                needed.update(*(names_in(one.code) for one in more if not _IMPORT.fullmatch(one.code)))
            codes = dict.fromkeys(one.code for one in self.definitions if one in taken)
            self._preambles[wanted] = "\n".join(codes)
        return self._preambles[wanted]


@dataclass(frozen=True)
class Program:
    """The `body` is varied, and the preamble follows from it. Two programs are equal if both are."""

    body: str
    scope: Scope = field(compare=False)
    preamble: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "preamble", self.scope.preamble_for(self.body))

    def with_edits(self, *edits: Edit) -> "Program":
        return Program(re.sub(r"(?m)^[ \t]*;?\n", "", edited(self.body, edits)).strip("\n"), self.scope)

    @property
    def is_command(self) -> bool:
        return self.scope.language == "shell"

    @cached_property
    def tree(self) -> "Node":
        """A command has an empty one."""
        if self.is_command:
            return tree_of("input.py", b"")
        return tree_of(f"input{self.scope.suffix}", self.body.encode(errors="replace"))

    @cached_property
    def nodes(self) -> list["Node"]:
        return list(descendants(self.tree))

    @property
    def size(self) -> int:
        return len(self.body) + len(self.preamble) // 4

    @property
    def short_form(self) -> str:
        """The body alone, with the value that it shows as a bare expression."""
        return self._showing("{}").removesuffix(";")

    @property
    def snippet(self) -> str:
        """The whole program, to be run in the project's folder."""
        body = self._showing("print(repr({}))" if self.scope.is_python else "console.log({})")
        return f"{self.preamble}\n\n{body}\n".lstrip()

    def _showing(self, form: str) -> str:
        calls = [node for node in self.nodes if field_of(node, "function") == SHOW]
        return edited(self.body, [replacing(call, form.format(field_of(call, "arguments")[1:-1])) for call in calls])
