"""Finds whatever looks like an example in a Markdown document's code, prose and tables, before the app is known."""

import html
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from devteam.core.fences import SHELL_LANGUAGES
from devteam.spec.examples.transcripts import Entry, Line, entries_in, prompt_in
from devteam.spec.sessions import in_usual_form, installs, is_unfinished

if TYPE_CHECKING:
    from markdown_it.token import Token

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_TAG = re.compile(r"</?[a-z][a-z0-9]*+(?: [^<>]*+)?>", re.IGNORECASE)
_LONGEST_LABEL = 300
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
_OUTPUT_COLUMN = re.compile(r"output|stdout|result|prints|expected|returns|gives|response", re.IGNORECASE)
_STATUS_COLUMN = re.compile(r"exit|status|return code|^code$", re.IGNORECASE)
_ARGUMENTS_COLUMN = re.compile(r"arg(ument)?s?", re.IGNORECASE)
_INPUT_COLUMN = re.compile(r"stdin|standard input", re.IGNORECASE)
_NOTHING = re.compile(r"\(?(nothing|none|empty|no output)\)?|[\u2013\u2014]?", re.IGNORECASE)
_EXIT = re.compile(r"[,;( ]*+(?:and )?\[?exits?(?: with)?(?: code| status)?:? (\d{1,3})[\]). ]*+", re.IGNORECASE)
_EXAMPLE_COLUMN = re.compile(r"input|call|command|expression|example", re.IGNORECASE)


@dataclass(frozen=True)
class Block:
    """Code or prose, with the text that leads up to it as its `label`. Prose keeps its list and quote markers."""

    lines: list[Line]
    label: str = ""
    language: str = ""
    is_prose: bool = False

    @property
    def text(self) -> str:
        return "\n".join(text for _, text in self.lines)


@dataclass(frozen=True)
class Cell:
    """A table's cell. `code` is its code spans, a line each, and `words` is the rest. `text` is both, in order."""

    text: str
    code: str
    words: str


@dataclass
class Table:
    label: str
    rows: list[tuple[int, list[Cell]]] = field(default_factory=list)  # The header comes first.


def parts_of(document: str) -> list[Block | Table]:
    from markdown_it import MarkdownIt

    tokens, lines = MarkdownIt("commonmark").enable("table").parse(document), document.split("\n")
    parts: list[Block | Table] = []
    label, table, read_up_to = "", None, 0
    for token in tokens:
        start, end = token.map or (0, 0)
        if token.type == "table_open":
            parts.append(table := Table(label))
        elif token.type == "table_close":
            table, label = None, ""
        elif table and token.type == "tr_open":
            table.rows.append((start + 1, []))
        elif table and token.type == "inline":
            table.rows[-1][1].append(_cell(token.children or []))
        elif token.type in ("fence", "code_block"):
            language = re.split(r"[\s:,]", token.info.strip().strip("{.}"))[0].lower()
            parts.append(Block(_numbered(token.content, start + (token.type == "fence")), label, language))
            label = ""
        elif token.type == "html_block" and (text := _without_tags(token.content)).strip():
            is_prose = "<pre" not in token.content.lower()
            parts.append(Block(_numbered(text, start), label, is_prose=is_prose))
            label = text.strip()[-_LONGEST_LABEL:] if is_prose else ""
        elif token.type == "inline":
            if start >= read_up_to:
                # Output such as `- item` or `# title` starts a new block in Markdown, but not in an unfenced session.
                read_up_to = _end_of_prose(lines, end)
                text = _without_comments("\n".join(lines[start:read_up_to]))
                parts.append(Block(_numbered(text, start), label, is_prose=True))
            label = token.content[-_LONGEST_LABEL:]
    return parts


def prose_in(parts: Sequence[Block | Table]) -> str:
    return "\n\n".join(part.text for part in parts if isinstance(part, Block) and part.is_prose)


def _end_of_prose(lines: Sequence[str], end: int) -> int:
    while end < len(lines) and lines[end].strip(" \t>") and not re.match(r"[\s>*+\d.-]*+(```|~~~|\||<pre)", lines[end]):
        end += 1
    return end


def _numbered(text: str, before: int) -> list[Line]:
    return list(enumerate(text.removesuffix("\n").split("\n"), start=before + 1))


def _without_comments(text: str) -> str:
    """An HTML comment leaves its line breaks, so that the line numbers stay right."""
    return _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)


def _without_tags(text: str) -> str:
    return html.unescape(_TAG.sub("", _without_comments(text)))


def _cell(tokens: Sequence["Token"]) -> Cell:
    found = []  # Each piece of text, after whether it is code.
    for token in tokens:
        if token.type == "html_inline" and re.match(r"<br\b", token.content, re.IGNORECASE):
            found.append((False, "\n"))
        elif token.type in ("code_inline", "text"):
            found.append((token.type == "code_inline", token.content))
    return Cell(
        text="\n".join(line.strip() for line in "".join(text for _, text in found).split("\n")),
        code="\n".join(text for is_code, text in found if is_code),
        words=" ".join(" ".join(text for is_code, text in found if not is_code).split()),
    )


@dataclass
class Candidate:
    """A possible example. It has `entries`, or a `doctest`, or a `file` that later examples read."""

    number: int  # The line at which it starts.
    label: str  # The text that leads up to it.
    entries: list[Entry] = field(default_factory=list)
    doctest: str = ""
    file: tuple[str, list[str]] | None = None  # The file's name and lines.
    problem: str | None = None  # Why it cannot be taken.
    has_prompt: bool = True


def candidates_in(parts: Sequence[Block | Table], run_command: str, runs_app: Callable[[str], bool]) -> list[Candidate]:
    def runs(command: str) -> bool:
        return runs_app(in_usual_form(command))

    found: list[Candidate] = []
    awaiting: Entry | None = None  # A command whose output may follow in a block of its own.
    for part in parts:
        if isinstance(part, Table):
            found += _in_table(part, run_command, runs)
        elif part.is_prose:
            found += _in_prose(part, runs)
        elif candidate := _in_code(part, runs):
            found.append(candidate)
            is_silent = candidate.entries and not any(entry.output for entry in candidate.entries)
            awaiting = candidate.entries[-1] if is_silent else None
        else:
            lines = [text for _, text in part.lines]
            names = _NAMES_A_FILE.findall(part.label)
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
    """Reads a block of bare commands, whose results follow on the next lines or in a comment such as `# => 4`."""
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
            last = Entry(number, text[: result.start()].strip(), [result[1]]) if result else Entry(number, text.strip())
            yield last
        elif last and (text.strip() or last.output):
            last.output.append(text)
        elif text.strip():
            return


def _in_prose(block: Block, runs_app: Callable[[str], bool]) -> Iterator[Candidate]:
    """Finds a session without a fence, which may be in a list or a quote, and commands within sentences."""
    label = block.label
    for at, (number, text) in enumerate(block.lines):
        markers = _markers_of(text)
        rest = text.removeprefix(markers)
        has_prompt = bool(prompt_in([rest], runs_app))
        if markers.rstrip().endswith(">") and runs_app(rest) and not has_prompt and "`" not in rest:
            markers = markers[: markers.rindex(">")]  # That `>` is the prompt.
        elif not (has_prompt or rest.startswith(">>> ")):
            for call in _IN_A_SENTENCE.finditer(text):
                if runs_app(command := call[1].removeprefix("$ ")):
                    yield Candidate(number, label, [Entry(number, command)], problem="it stands in a sentence")
            label = rest
            continue
        lines = [(number, _without_markers(text, markers)) for number, text in block.lines[at:]]
        if candidate := _in_code(Block(lines, label), runs_app):
            yield candidate
        return


def _markers_of(line: str) -> str:
    """The indentation, list markers and quote marks at the start of the line."""
    return found[0] if (found := _MARKERS.match(line)) else ""


def _without_markers(line: str, first_markers: str) -> str:
    """A later line of a list item or a quote may repeat its first line's markers, or leave them out."""
    own = _markers_of(line)[: len(first_markers)]
    return (line.removeprefix(own) if own == first_markers or not own.strip(" >") else line).rstrip()


def _in_table(table: Table, run_command: str, runs_app: Callable[[str], bool]) -> Iterator[Candidate]:
    """Reads a table that has a column of output, and before that one of commands or of arguments."""
    (_, header), *rows = table.rows
    names = [cell.text for cell in header]
    status = next((at for at, name in enumerate(names) if _STATUS_COLUMN.search(name)), None)
    output = next((at for at, name in enumerate(names) if at and at != status and _OUTPUT_COLUMN.search(name)), None)
    if output is None:
        return
    for number, cells in rows:
        given = [in_usual_form((cell.code or cell.text).removeprefix("$ ")) for cell in cells[:output]]
        given += [f"{run_command} {given[at]}" for at in range(output) if _ARGUMENTS_COLUMN.fullmatch(names[at])]
        command = next(filter(runs_app, given), None)
        if not command and not any(map(_EXAMPLE_COLUMN.search, names[:output])):
            continue
        lines = _output_in(cells[output])
        entry = Entry(number, (command or given[0]).strip(), lines or [])
        if status is not None and (code := cells[status].text).isdecimal():
            entry.output.append(f"[exit {code}]")
        problem = "its output is described, and not given" if lines is None else None
        if not command or any(map(_INPUT_COLUMN.search, names)):
            problem = "its row has no whole command that runs the app"
        yield Candidate(number, table.label, [entry], problem=problem)


def _output_in(cell: Cell) -> list[str] | None:
    """None if the cell only describes the output in words."""
    if cell.code:
        status = _EXIT.fullmatch(cell.words)
        lines = cell.code.split("\n") + ([f"[exit {status[1]}]"] if status else [])
        return lines if status or not cell.words else None
    if _NOTHING.fullmatch(cell.text):
        return []
    return None if re.match(r"(?i)(an?|the|prints|shows|lists|fails) ", cell.text) else cell.text.split("\n")
