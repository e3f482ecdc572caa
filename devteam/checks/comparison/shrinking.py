"""Makes an input smaller, so that a difference is easy to read."""

from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from textwrap import dedent

from devteam.checks.comparison.commands import shorter_commands
from devteam.checks.comparison.literals import NUMBERS, SEQUENCES, is_fixed, quoted, value_of, with_sign
from devteam.checks.comparison.program import Edit, Program, parts_of, replacing
from devteam.checks.comparison.slicing import inlined
from devteam.workspace.source import code_of

_SHORT_TEXT, _SHORT_USUAL_TEXT = 5, 24  # A shorter string stays as it is, since a word reads better than a letter.


def smaller_versions(program: Program, usual: Collection[str] = ()) -> dict[Program, Edit | None]:
    """Each lacks one statement, item or part of a value. It comes with its edit, if that can join others.

    `usual` has the strings of the project's own inputs, to which a varied string can go back.
    """
    if program.is_command:
        return dict.fromkeys(shorter_commands(program))
    versions: dict[Program, Edit | None] = {program.with_edits(edit): edit for edit in _cuts(program, usual)}
    versions[inlined(program, containers=True)] = None
    return {one: edit for one, edit in versions.items() if one.size < program.size and not one.tree.has_error}


def strings_in(programs: Iterable[Program]) -> set[str]:
    values = (value_of(code_of(node)) for program in programs for node in program.nodes if node.type == "string")
    return {value for value in values if isinstance(value, str)}


def joined_cuts(program: Program, edits: Iterable[Edit]) -> list[Program]:
    """The program with all of the edits that do not overlap, with the largest half of them, and so on."""
    taken: list[Edit] = []
    for edit in sorted(edits, key=lambda edit: len(edit[2]) - edit[1] + edit[0]):
        if all(edit[1] <= start or end <= edit[0] for start, end, _ in taken):
            taken.append(edit)
    counts = {max(len(taken) * share // 4, 1) for share in (1, 2, 3, 4)} if taken else ()
    versions = (program.with_edits(*taken[:count]) for count in counts)
    return [inlined(version, containers=True) for version in versions if not version.tree.has_error]


def _cuts(program: Program, usual: Collection[str]) -> list[Edit]:
    edits = [replacing(statement, "") for statement in parts_of(program.tree)[:-1]]
    for node in (node for node in program.nodes if not is_fixed(node)):
        items = parts_of(node)
        if node.type in SEQUENCES:
            edits += _item_cuts([item.start_byte for item in items], [item.end_byte for item in items])
        elif node.type in ("block", "decorated_definition", "statement_block") and len(items) > 1:
            edits += [replacing(part, "") for part in items[:-1]]
        elif node.type == "with_statement" and not node.start_point.column:
            edits.append(replacing(node, dedent(" " * items[-1].start_point.column + code_of(items[-1]))))
        elif node.type in NUMBERS and isinstance(number := value_of(code_of(node)), int | float) and number < 1e18:
            plainer = (number, int(number), int(float(f"{number:.0e}")))
            edits += [replacing(with_sign(node), str(one)) for one in plainer]
        elif node.type == "string" and isinstance(text := value_of(code_of(node)), str):
            third, inner = len(text) // 3, [one for one in usual if one in text and one != text and text not in usual]
            shorter = [text[:third], text[-third:], text[third:], text[:-third], text[:third] + text[-third:]]
            shorter = [*shorter, text[:-1]] * (len(text) > (_SHORT_USUAL_TEXT if text in usual else _SHORT_TEXT))
            shorter += sorted(filter(None, inner), key=len)[-1:]
            edits += [replacing(node, quoted(one, program.scope.is_python)) for one in shorter]
    return edits


def _item_cuts(starts: Sequence[int], ends: Sequence[int]) -> list[Edit]:
    """An item goes with the comma before it, and the first with the comma after it."""
    if len(starts) < 2:
        return [(starts[0], ends[0], "")] if starts else []
    later = [(previous, end, "") for previous, end in pairwise(ends)]
    return [(starts[0], starts[1], ""), (ends[0], ends[-1], ""), *later]
