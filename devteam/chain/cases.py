"""Cases: commands worth trying on the app, listed in a note without their results."""

import re
from collections.abc import Iterator

from devteam.checks.plan import Plan
from devteam.checks.sessions import Command, is_well_quoted, sessions_in
from devteam.workspace.fences import fenced_blocks

_MOST_LISTED, _MOST_VARIED = 20, 2
_LONGEST_SPEC = 1_200  # A larger app is too costly to write many times, and seldom right in one go.


def suits_cases(plan: Plan) -> bool:
    """Whether this is a new, small command with examples. A library may rightly refuse an input with a traceback."""
    is_command = plan.app.kind == "terminal" and plan.app.run_command in plan.spec
    return is_command and len(plan.spec) < _LONGEST_SPEC and bool(plan.examples) and not plan.base


def cases_in(note: str, plan: Plan) -> list[str]:
    """Each stands alone. Those that the evidence already runs are left out."""
    known = {command.line for example in plan.examples_by_id().values() for command in example}
    examples = [example for session in sessions_in(note, plan.app).sessions for example in session]
    lines = [example[0].line for example in examples if len(example) == 1][:_MOST_LISTED]
    lines += _variations(plan) if lines else []
    return [line for line in dict.fromkeys(lines) if line not in known and is_well_quoted([[Command(line=line)]])]


def without_cases(note: str) -> str:
    """The words before them. Shown the cases, a small model writes worse code."""
    first = next((block for block in fenced_blocks(note) if block.body.startswith("$ ")), None)
    return "\n".join(note.split("\n")[: first.line - 1]).strip() if first else note


def _variations(plan: Plan) -> Iterator[str]:
    """The first examples without arguments, or with a number changed. A model's own list often forgets these."""
    commands = [command for session in plan.examples for example in session for command in example]
    calls = [command.line.partition(f"{plan.app.run_command} ") for command in commands if not command.exit_code]
    for before, call, arguments in [parts for parts in calls if parts[1]][:_MOST_VARIED]:
        varied = [""]
        if numbers := list(re.finditer(r"\d+", arguments)):
            for number, text in ((numbers[0], "0"), (numbers[0], f"10{numbers[0][0]}"), (numbers[-1], "x")):
                varied.append(arguments[: number.start()] + text + arguments[number.end() :])
        yield from (f"{before}{call}{text}".rstrip() for text in varied)
