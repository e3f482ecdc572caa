"""The lines that a change touches, and which lines must run for each of them to count as reached."""

import re
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import TYPE_CHECKING, Literal, NamedTuple

from devteam.checks.comparison.program import parts_of
from devteam.sandbox.protocol import Files
from devteam.workspace.languages import is_compiled, language_of
from devteam.workspace.source import ancestors, code_of, descendants, field_of, text_of, tree_of, without_comments

if TYPE_CHECKING:
    from tree_sitter import Node

Side = Literal["base", "head"]
FUNCTIONS = (
    "function_definition",
    "function_declaration",
    "method_definition",
    "arrow_function",
    "function_expression",
)
CLASSES = ("class_definition", "class_declaration")
_BLOCKS = ("module", "block", "program", "statement_block", "class_body", "switch_case", "switch_default")
_INERT = re.compile(r"import|comment|type_alias|interface|^type(_annotation|_parameters)?$|signature|ambient")
_PUNCTUATION = re.compile(r"[\s()\[\]{},;:]*(else|try|finally)?[\s{:]*")


@dataclass(frozen=True)
class Target:
    """A changed line. It is reached if one of `triggers` runs, and an input that runs one of `near` came close."""

    side: Side
    path: str
    line: int
    triggers: frozenset[int] = field(compare=False)
    near: frozenset[int] = field(compare=False)
    is_counted: bool = field(compare=False)  # A line of the base counts only if nothing took its place.
    is_in_function: bool = field(compare=False)
    head_line: int = field(compare=False)  # For a line of the base, the line that now stands in its place.
    text: str = field(compare=False)
    owner: str = field(compare=False)  # For a class's attribute, the class. An input that names it need only come near.


@dataclass
class ChangedCode:
    paths: list[str] = field(default_factory=list)  # The files in which more than comments changed.
    changes_imports: bool = False  # Such a line is no target, but it can change what any function does.
    targets: list[Target] = field(default_factory=list)
    surroundings: list[str] = field(default_factory=list)  # The code of the functions and classes that hold them.
    definitions: list[tuple[str, "Node"]] = field(default_factory=list)  # The head's changed ones, with their paths.

    @property
    def text(self) -> str:
        """The changed lines of both versions."""
        return "\n".join(target.text for target in self.targets)


class _Row(NamedTuple):
    is_counted: bool
    head_line: int


def can_be_traced(path: str) -> bool:
    return bool(language_of(path)) and not is_compiled(path) and not path.endswith(".d.ts")


def changed_code(base: Files, head: Files, paths: list[str]) -> ChangedCode:
    found = ChangedCode()
    for path in filter(can_be_traced, paths):
        texts: dict[Side, str] = {"base": text_of(path, base), "head": text_of(path, head)}
        if without_comments(path, texts["base"]) == without_comments(path, texts["head"]):
            continue
        found.paths.append(path)
        old, new = (text.split("\n") for text in texts.values())
        rows: dict[Side, dict[int, _Row]] = {"base": {}, "head": {}}
        for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new, False).get_opcodes():
            if kind != "equal":
                place = max(min(new_start + 1, len(new) - 1), 1)
                rows["base"] |= dict.fromkeys(range(old_start, old_end), _Row(kind == "delete", place))
                rows["head"] |= {row: _Row(True, row + 1) for row in range(new_start, new_end)}
        for side, text in texts.items():
            _add_targets(found, side, path, text, rows[side])
    return found


def _add_targets(found: ChangedCode, side: Side, path: str, text: str, rows: dict[int, _Row]) -> None:
    root, lines = tree_of(path, text.encode(errors="replace")), text.split("\n")
    for row, (is_counted, head_line) in rows.items():
        column = len(lines[row]) - len(lines[row].lstrip())
        node = root.named_descendant_for_point_range((row, column), (row, column))
        if not node or _PUNCTUATION.fullmatch(lines[row]):
            continue
        if inert := [one for one in [node, *ancestors(node)] if _is_inert(one)]:
            found.changes_imports |= any("import" in one.type for one in inert)
            continue
        statement = next(one for one in [node, *ancestors(node)] if not one.parent or one.parent.type in _BLOCKS)
        is_decorator = any(one.type == "decorator" for one in [node, *ancestors(node)])
        statement = (is_decorator and statement.child_by_field_name("definition")) or statement
        holders = [one for one in [statement, *ancestors(node)] if one.type in (*FUNCTIONS, *CLASSES)]
        function = next((one for one in holders if one.type in FUNCTIONS), None)
        if function and function.start_byte <= statement.start_byte and function != statement:
            triggers, near = _own_lines(statement, row), _inner_lines(function)
        else:  # It runs at import, and has an effect where its name is used. In a script, it has one at once.
            triggers = _inner_lines(function) if function else _lines_that_use(statement, root, lines)
            triggers = near = triggers or _own_lines(statement, row)
            if holders and not function:  # Another class's methods may run without this one's attribute.
                triggers = near & _lines(holders[0])
        owner, code = field_of(holders[0], "name") if holders and not function else "", lines[row].strip()
        is_local = bool(function) and not is_decorator  # A decorator can act without its function.
        target = Target(side, path, row + 1, triggers, near, is_counted, is_local, head_line, code, owner)
        found.targets.append(target)
        if (surrounding := code_of(function or next(iter(holders), statement))) not in found.surroundings:
            found.surroundings.append(surrounding)
        found.definitions += [(path, one) for one in holders if side == "head" and (path, one) not in found.definitions]


def _is_inert(node: "Node") -> bool:
    is_docstring = node.type == "expression_statement" and node.children[0].type == "string"
    only_declares = node.type == "assignment" and not node.child_by_field_name("right")
    exported = node.child_by_field_name("declaration") if node.type == "export_statement" else None
    return is_docstring or only_declares or bool(_INERT.search((exported or node).type))


def _lines(node: "Node") -> frozenset[int]:
    return frozenset(range(node.start_point.row + 1, node.end_point.row + 2))


def _inner_lines(function: "Node") -> frozenset[int]:
    return _lines(function.child_by_field_name("body") or function)


def _own_lines(statement: "Node", row: int) -> frozenset[int]:
    """The lines of a simple statement. In a compound one, those of the clause's header, such as an `elif`."""
    blocks = [node for node in descendants(statement) if node.type in _BLOCKS and node.start_point.row > row]
    if not any(node.type == "block" for node in descendants(statement)):
        return _lines(statement) - frozenset().union(*map(_lines, blocks)) | {statement.start_point.row + 1}
    clauses = [one for one in parts_of(statement) if one.type.endswith("_clause") and one.start_point.row <= row]
    start = max(one.start_point.row for one in [statement, *clauses])
    return frozenset(range(start + 1, max(blocks[0].start_point.row if blocks else 0, row + 1) + 1))


def _lines_that_use(statement: "Node", root: "Node", lines: list[str]) -> frozenset[int]:
    """The lines of functions that name what a statement defines, or the bodies of the functions that it holds."""
    functions = [node for node in descendants(root) if node.type in FUNCTIONS]
    held = [one for one in functions if statement.start_byte <= one.start_byte < statement.end_byte]
    defining = next(
        (one for one in descendants(statement) if field_of(one, "left") or field_of(one, "name")), statement
    )
    name = re.compile(rf"\b{re.escape(field_of(defining, 'left') or field_of(defining, 'name') or '?')}\b")
    using = {line for function in functions for line in _inner_lines(function) if name.search(lines[line - 1])}
    return frozenset(using).union(*map(_inner_lines, held))
