"""Turns a test into programs: one for each value that it asserts on, with only the statements that lead to it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from textwrap import indent
from typing import TYPE_CHECKING, Protocol

from devteam.checks.comparison.program import CALLS, SHOW, Program, Scope, names_in, parts_of, replacing
from devteam.workspace.source import code_of, descendants, field_of

if TYPE_CHECKING:
    from tree_sitter import Node

_BINDS = re.compile(
    r"^\s*(?:const|let|var|for \(?(?:const|let|var)?)? ?([\w$.,\s{}\[\]()*]+?)(?::[^=\n]+)? (?:=|in|of) "
    r"|\b(?:def|class|function|as|import|let) ([\w$]+)",
    re.MULTILINE,
)
_NEAREST_EFFECTS = 2
_LASTING = re.compile(r"^monkeypatch\.|\.objects\.\w*create\w*\(|\.save\(|client\.\w*login\(")  # Patches, and rows.
_SHOWS_ATTRIBUTE = re.compile(rf"{SHOW}\((?!self\b)\w+(?:\.\w+)+(?:\[[^()]*\])?\)")
_CONTAINERS = ("list", "dictionary", "set", "array", "object")
_NEEDS_BRACKETS = re.compile(r"operator|lambda|conditional|await|binary|ternary|arrow|expression_list|as_expression")
_RUNS_LATER = re.compile(r"function|lambda|class|for_|while_|comprehension|generator|interpolation|shorthand")


@dataclass(frozen=True)
class Step:
    """A statement, or the header of a block that holds all later steps."""

    code: str
    is_header: bool = False

    @cached_property
    def names(self) -> set[str]:
        return names_in(self.code)

    @cached_property
    def bound(self) -> set[str]:
        return names_in(" ".join(map("".join, _BINDS.findall(self.code))))


class Dialect(Protocol):
    """How one language writes its tests."""

    def observed(self, statement: "Node") -> list[str]:
        """The expressions whose values a statement checks or uses up."""

    def block(self, statement: "Node") -> tuple[str, list["Node"]] | None:
        """The header and the statements of a block with assertions. The header is empty if it only expects an error."""

    def as_step(self, statement: "Node") -> str:
        """The statement without its assertions, which may leave nothing."""


def paths_through(statements: Sequence["Node"], dialect: Dialect, before: Sequence[Step] = ()) -> Iterator[list[Step]]:
    """For each observed value, all the steps before it, and one that shows it."""
    steps = list(before)
    for statement in statements:
        for expression in dialect.observed(statement):
            yield [*steps, Step(f"{SHOW}({expression})")]
        if block := dialect.block(statement):
            header, inner = block
            yield from paths_through(inner, dialect, [*steps, Step(header, True)] if header else steps)
        if code := dialect.as_step(statement):
            steps.append(Step(code))


def probe_programs(steps: Sequence[Step], scope: Scope) -> list[Program]:
    """An earlier step may be needed for its effect, or may raise and so hide the last. Both are tried."""
    return list(filter(None, [_program_from(_leading_to_last(steps, effects=0), scope), _program_from(steps, scope)]))


def program_of(steps: Sequence[Step], scope: Scope) -> Program | None:
    """The last step, with the earlier ones that lead to it. None if that calls nothing."""
    program = _program_from(_leading_to_last(steps, _NEAREST_EFFECTS), scope)
    return program if program and program.body.count("(") > 1 else None


def _leading_to_last(steps: Sequence[Step], effects: int) -> list[Step]:
    """The steps that touch the last one's variables, and up to `effects` near ones that touch no variable."""
    variables = set[str]().union(*(step.bound for step in steps))
    needed, kept = set[str](), list[Step]()
    # Any step may have changed a value that the whole process shares, such as `os.environ`.
    shows_shared_value = _SHOWS_ATTRIBUTE.fullmatch(steps[-1].code) and steps[-1].names.isdisjoint(variables)
    for step in reversed(steps):
        own = step.names & variables
        is_linked = (own - {"self"}) & needed or ("self" in needed and step.code.startswith("self = "))
        # A call that touches no variable is there for its effect on the whole process, such as a choice of language.
        has_effect = (shows_shared_value or not own) and len(kept) <= effects
        if not kept or step.is_header or is_linked or has_effect or _LASTING.search(step.code):
            kept.append(step)
            needed |= own
    return kept[::-1]


def _program_from(steps: Sequence[Step], scope: Scope) -> Program | None:
    body = ""
    for step in reversed(steps):
        if not step.is_header:
            ending = "" if scope.is_python or step.code.endswith((";", "}")) else ";"
            body = f"{step.code}{ending}\n{body}".rstrip()
        elif scope.is_python:
            body = f"{step.code}\n{indent(body, '    ')}"
        else:
            body = f"{step.code} {{\n{body}\n}}"
    program = inlined(Program(_without_self(body), scope), containers=False)
    return None if program.tree.has_error else program


def _without_self(body: str) -> str:
    """If a test's object only holds what the body puts there, its attributes read better as variables."""
    rest = re.sub(r"\Aself = [\w.]+\(\)\n", "", body)
    used = set(re.findall(r"\bself\b(?:\.\w+)?", rest))
    is_plain = rest != body and used <= set().union(*(Step(line).bound for line in rest.split("\n"))) - {"self"}
    return re.sub(r"\bself\.", "the_", rest) if is_plain else body


def inlined(program: Program, *, containers: bool) -> Program:
    """Puts the value of each variable that is used once in its place. A list in a variable shows if it is changed."""
    statements = parts_of(program.tree)
    for statement, following in pairwise(statements):
        assignment = next(iter(parts_of(statement)), statement)
        if assignment.type not in ("assignment", "variable_declarator") or len(parts_of(statement)) > 1:
            continue
        name, value = field_of(assignment, "left") or field_of(assignment, "name"), parts_of(assignment)[-1]
        uses = [node for node in _variables(program, name) if node.start_byte != assignment.start_byte]
        if len(uses) != 1 or uses[0].start_byte < statement.end_byte or code_of(value) == name:
            continue
        use, parts = uses[0], list(descendants(value))
        is_spread = bool(use.parent and use.parent.type in ("list_splat", "spread_element"))
        is_constant = not any(part.type in (*CALLS, "identifier") for part in parts)
        is_next = use.end_byte <= following.end_byte
        if not (is_constant or is_next) or not _can_stand_for(use) or value.type == "type_annotation":
            continue
        if is_spread and use.parent and value.type in ("list", "tuple", "array") and parts_of(value):
            edit = replacing(use.parent, ", ".join(map(code_of, parts_of(value))))
        elif containers or value.type not in _CONTAINERS:
            edit = replacing(use, f"({code_of(value)})" if _NEEDS_BRACKETS.search(value.type) else code_of(value))
        else:
            continue
        return inlined(program.with_edits(replacing(statement, ""), edit), containers=containers)
    return program


def _variables(program: Program, name: str) -> Iterator["Node"]:
    for node in program.nodes if program.body.count(name) > 1 else ():
        if node.type in ("identifier", "shorthand_property_identifier") and code_of(node) == name and node.parent:
            labels = [node.parent.child_by_field_name("attribute")]
            labels += [node.parent.child_by_field_name("name")] if node.parent.type == "keyword_argument" else []
            if node not in labels:
                yield node


def _can_stand_for(use: "Node") -> bool:
    """Whether a use of a variable is evaluated once and at once, and is not assigned to."""
    node: Node | None = use
    while node:
        parent = node.parent
        is_target = parent and "assignment" in parent.type and parent.child_by_field_name("left") == node
        if is_target or _RUNS_LATER.search(node.type):
            return False
        node = parent
    return True
