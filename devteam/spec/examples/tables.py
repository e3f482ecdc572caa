"""Tables with a column of commands and a column of their output."""

import re
from collections.abc import Callable, Iterator

from devteam.spec.examples.markdown import Cell, Table
from devteam.spec.examples.transcripts import Entry
from devteam.spec.shell_syntax import in_usual_form

_OUTPUT = re.compile(r"output|stdout|result|prints|expected|returns|gives|response", re.IGNORECASE)
_STATUS = re.compile(r"exit|status|return code|^code$", re.IGNORECASE)
_ARGUMENTS = re.compile(r"arg(ument)?s?", re.IGNORECASE)
_INPUT = re.compile(r"stdin|standard input", re.IGNORECASE)
_NOTHING = re.compile(r"\(?(nothing|none|empty|no output)\)?|[\u2013\u2014]?", re.IGNORECASE)
_EXIT = re.compile(r"[,;( ]*+(?:and )?\[?exits?(?: with)?(?: code| status)?:? (\d{1,3})[\]). ]*+", re.IGNORECASE)


def rows_in(table: Table, run_command: str, runs_app: Callable[[str], bool]) -> Iterator[tuple[Entry, str | None]]:
    """Each row that looks like an example, with the reason if it cannot be one."""
    (_, header), *rows = table.rows
    names = [cell.text for cell in header]
    status = next((at for at, name in enumerate(names) if _STATUS.search(name)), None)
    output = next((at for at, name in enumerate(names) if at and at != status and _OUTPUT.search(name)), None)
    has_input = any(map(_INPUT.search, names))
    for number, cells in rows if output else ():
        assert output
        given = [in_usual_form((cell.code or cell.text).removeprefix("$ ")) for cell in cells[:output]]
        arguments = [
            f"{run_command} {text}" for text, name in zip(given, names, strict=False) if _ARGUMENTS.fullmatch(name)
        ]
        command = next(filter(runs_app, given + arguments), None)
        lines = _output_in(cells[output])
        entry = Entry(number, (command or given[0]).strip(), lines or [])
        if status is not None and (code := cells[status].text).isdecimal():
            entry.output.append(f"[exit {code}]")
        if not command or has_input:
            if command or re.search(r"input|call|command|expression|example", " ".join(names[:output]), re.IGNORECASE):
                yield entry, "its row has no whole command that runs the app"
        else:
            yield entry, None if lines is not None else "its output is described, and not given"


def _output_in(cell: Cell) -> list[str] | None:
    if cell.code:
        status = _EXIT.fullmatch(cell.words)
        lines = cell.code.split("\n") + ([f"[exit {status[1]}]"] if status else [])
        return lines if status or not cell.words else None
    if _NOTHING.fullmatch(cell.text):
        return []
    return None if re.match(r"(?i)(an?|the|prints|shows|lists|fails) ", cell.text) else cell.text.split("\n")
