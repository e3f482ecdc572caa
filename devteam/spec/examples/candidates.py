"""Finds whatever looks like an example in a document, before it is known what the app is."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from devteam.core.fences import SHELL_LANGUAGES
from devteam.spec.examples.markdown import Block, Line, Table
from devteam.spec.examples.tables import rows_in
from devteam.spec.examples.transcripts import Entry, entries_in, prompt_in
from devteam.spec.shell_syntax import in_usual_form, installs, is_unfinished

_SHELLS = (*SHELL_LANGUAGES, "", "text", "txt", "plaintext", "powershell", "pwsh", "ps1", "cmd", "bat", "fish")
_MARKERS = re.compile(r"(?:[ \t]*+(?:>(?!>>? )|[-*+] |\d{1,9}[.)] ))*+[ \t]*+")
_LEADS_TO_OUTPUT = re.compile(r"\b(output|prints?|gives?|results?|produces?|shows?|get|see)\b[^.]{0,30}$", re.I)
_NAMES_A_FILE = re.compile(r"(?<![\w/.-])([\w][\w/-]*+\.[A-Za-z]\w{0,5})\b")
_HOLDS = re.compile(r"\b(given|with|file|input|contain\w*|holds?|has)\b|^\W*+[\w/.-]++\W*+$", re.IGNORECASE)
_DIALOGUE = re.compile(r"\w{0,20}+> \S")
_RESULT_REMARK = re.compile(r" ++# ?(?:=>|->|\u2192|prints:?|output:) *+(.+)", re.IGNORECASE)
_IN_A_SENTENCE = re.compile(
    r"`([^`\n]{1,200}+)` *+(?:(?:should|must|will) )?(?:prints?|outputs?|gives?|returns?|->|=>|\u2192):? *+`[^`\n]++`"
)


@dataclass
class Candidate:
    """Commands, or else a `doctest`, or else a file that later examples read. `problem` rules it out."""

    number: int
    label: str
    entries: list[Entry] = field(default_factory=list)
    doctest: str = ""
    file: tuple[str, list[str]] | None = None
    problem: str | None = None
    has_prompt: bool = True


def candidates_in(parts: Sequence[Block | Table], run_command: str, runs_app: Callable[[str], bool]) -> list[Candidate]:
    def runs(command: str) -> bool:
        return runs_app(in_usual_form(command))

    found: list[Candidate] = []
    awaiting: Entry | None = None  # A command whose output may follow in a block of its own.
    for part in parts:
        if isinstance(part, Table):
            rows = rows_in(part, run_command, runs)
            found += [Candidate(entry.number, part.label, [entry], problem=problem) for entry, problem in rows]
        elif part.is_prose:
            found += _in_prose(part, runs)
        elif candidate := _in_code(part, runs):
            found.append(candidate)
            is_silent = candidate.entries and not any(entry.output for entry in candidate.entries)
            awaiting = candidate.entries[-1] if is_silent else None
        else:
            lines, names = [text for _, text in part.lines], _NAMES_A_FILE.findall(part.label)
            if awaiting and (_LEADS_TO_OUTPUT.search(part.label) or (not part.label and part.language in _SHELLS)):
                awaiting.output = lines
            elif part.language in _SHELLS and _DIALOGUE.match(lines[0]) and len(lines) > 1:
                entry = Entry(part.lines[0][0], lines[0])
                found.append(Candidate(entry.number, part.label, [entry], problem="no command starts the app"))
            elif len(set(names)) == 1 and _HOLDS.search(part.label):
                found.append(Candidate(part.lines[0][0], part.label, file=(names[0], lines)))
            awaiting = None
    for entry in (entry for candidate in found for entry in candidate.entries):
        entry.command = in_usual_form(entry.command)
    return found


def _in_code(block: Block, runs_app: Callable[[str], bool]) -> Candidate | None:
    number, text = block.lines[0][0], textwrap.dedent(block.text).strip("\n")
    entries = entries_in(block.lines, runs_app)
    starts_python = len(entries) == 1 and re.fullmatch(r"python[\d.]*", entries[0].command)
    if (starts_python or not entries) and (first := re.search(r"^>>> ", text, re.MULTILINE)):
        return Candidate(number, block.label, doctest=text[first.start() :].removesuffix(">>>").rstrip())
    if entries and (block.language in _SHELLS or any(runs_app(entry.command) for entry in entries)):
        return Candidate(number, block.label, entries)
    if block.language in _SHELLS and (entries := list(_without_prompt(block.lines, runs_app))):
        return Candidate(number, block.label, entries, has_prompt=False)
    return None


def _without_prompt(lines: Sequence[Line], runs_app: Callable[[str], bool]) -> Iterator[Entry]:
    last = None
    for number, text in lines:
        if last and not last.output and is_unfinished(last.command):
            last.command += f"\n{text}"
        elif re.match(r"#|usage:", text.strip(), re.IGNORECASE) and not last:
            continue
        elif last and (result := _RESULT_REMARK.fullmatch(f" {text}")):
            last.output.append(result[1])
        elif text.startswith("#"):
            continue
        elif runs_app(text.strip()) or installs(text.strip()) or re.match(r"(cd|export|mkdir|echo|printf|cat) ", text):
            result = _RESULT_REMARK.search(text)
            yield (
                last := Entry(number, text[: result.start() if result else None].strip(), [result[1]] if result else [])
            )
        elif last and (text.strip() or last.output):
            last.output.append(text)
        elif text.strip():
            return


def _in_prose(block: Block, runs_app: Callable[[str], bool]) -> Iterator[Candidate]:
    label = block.label
    for at, (number, text) in enumerate(block.lines):
        width = len(markers[0]) if (markers := _MARKERS.match(text)) else 0
        rest = text[width:]
        is_quote_a_prompt = text[:width].rstrip().endswith(">") and runs_app(rest) and not prompt_in([rest], runs_app)
        if is_quote_a_prompt and "`" not in rest:
            width = text.rindex(">", 0, width)
        elif not (rest.startswith(">>> ") or prompt_in([rest], runs_app)):
            for call in _IN_A_SENTENCE.finditer(text):
                if runs_app(command := call[1].removeprefix("$ ")):
                    yield Candidate(number, label, [Entry(number, command)], problem="it stands in a sentence")
            label = rest
            continue
        lines = [
            (number, _unmarked(text, width, markers[0][:width] if markers else "")) for number, text in block.lines[at:]
        ]
        if candidate := _in_code(Block(lines, label), runs_app):
            yield candidate
        return


def _unmarked(line: str, width: int, markers: str) -> str:
    """A later line of a list item or a quote may repeat its first line's markers, or leave them out."""
    own = _MARKERS.match(line)
    length = min(width, own.end() if own else 0)
    return line[length if line[:length] == markers or not line[:length].strip(" >") else 0 :].rstrip()
