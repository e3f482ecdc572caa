"""Turns a document's examples into sessions, and names each thing that looks like one and is not taken."""

import doctest
import glob
import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import dropwhile

from devteam.core.result import NotTaken
from devteam.core.settings import unrunnable
from devteam.core.text import shorten
from devteam.spec.examples.candidates import Candidate, candidates_in, parts_of, prose_in
from devteam.spec.examples.transcripts import Entry, TypedInput, UnclearInput
from devteam.spec.sessions import (
    Command,
    Session,
    as_session,
    command_of,
    installs,
    invokes_app,
    is_unfinished,
    starts_server,
    unquoted,
    words_of,
)
from devteam.team.schema import App

SETS_UP = "it installs or starts the app, which devteam does itself"
_USAGE = "it is a usage line"
_NO_OUTPUT = "it shows no output"
_NOT_THE_APP = "it does not run the app"
_PLACEHOLDER = re.compile(
    r"<[A-Za-z][\w .|-]*+>(?! ?[\w/])|<[A-Za-z][\w-]*+> |\s\[--?[\w|-]|\s\[(options|flags|args)\b", re.I
)
_VAGUE = re.compile(r"\s(\[[A-Za-z][^\]]*+\]|\{\w++[,|][^}]*+\}|\.\.\.)(?!\S)")
_OMISSION = re.compile(r"^[ \t]*+(?:\.\.\.|\u2026|\[\.\.\.\]|\(\.\.\.\))$|(?<= )(?:\.\.\.|\u2026)(?=$|[ ,\]}])", re.M)
_SHOWS_A_FILE = re.compile(r"(?:cat|type|Get-Content) (?:\./)?([\w][\w./-]*+)")
_WRITES_A_FILE = re.compile(r" *+(?:printf|echo|cat)\b[^>\n]*+>(>?) *+(?:\./)?(\w[\w.-]*+)(?!\S)")
_STATES_A_STATUS = re.compile(r"\[exit|\$\?|LASTEXITCODE|ERRORLEVEL")
_FAILS_LOUDLY = re.compile(
    r"exits? (with )?(an? )?(exit )?(code|status)? ?`?[1-9]|non-?zero|stderr|standard error", re.I
)
_ERROR = re.compile(r"(\S+: )?(error|usage|invalid|fatal)\b", re.IGNORECASE)
_HOW_TO_RUN = re.compile(r"\b(run|usage|start|launch|invoke|call)", re.IGNORECASE)
_SILENCE = re.compile(r"nothing|silent|no output|empty", re.IGNORECASE)
_THE_FAULT = re.compile(r"\b(actual(ly)?|currently|today|now|wrong(ly)?|bug|before|observed|I get|reproduce)\b", re.I)
_THE_WISH = re.compile(r"\b(should|must|expect\w*|want\w*|after|instead|keep|still)\b", re.IGNORECASE)
_IMPORT = re.compile(r"^>>> (?:from ([A-Za-z_]\w*+)[\w.]*+ import .*+|import ([A-Za-z_]\w*+).*+)", re.MULTILINE)
_ASSIGNED = re.compile(r"^>>> (?:def |class )?(\w++)(?: *+=[^=]|(?<=\w)[(:].*:$)", re.MULTILINE)
_RUN = """cat >"$TMPDIR/example" <<'END_OF_EXAMPLE'
{text}
END_OF_EXAMPLE
python -m doctest -o ELLIPSIS -o IGNORE_EXCEPTION_DETAIL "$TMPDIR/example\""""


@dataclass
class Reading:
    sessions: list[Session] = field(default_factory=list)
    not_taken: list[NotTaken] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)  # Where each session starts.
    without_output: dict[int, str] = field(default_factory=dict)  # Commands that run the app, by line.
    inputs: set[str] = field(default_factory=set)  # Commands that make a file for each session that names it.


def read_examples(
    document: str, app: App, project: Collection[str] | None = None, *, is_literal: bool = False
) -> Reading:
    """`project` is the paths of the project that a request is about. `is_literal` takes silence as an empty output."""
    return _Reader(document, app, project, is_literal).read()


class _Reader:
    def __init__(self, document: str, app: App, project: Collection[str] | None, is_literal: bool) -> None:
        self._app, self._project, self._is_literal = app, project, is_literal
        self._runs_app = partial(invokes_app, app=app)
        parts = parts_of(document)
        self._candidates = candidates_in(parts, app.run_command, self._runs_app)
        self._prose = prose_in(parts)
        self._typed = TypedInput(self._prose)
        self._omits_status = not _STATES_A_STATUS.search(document) and bool(_FAILS_LOUDLY.search(self._prose))
        self._reading = Reading()
        self._files: dict[str, Command] = {}  # For each input file that the document shows, a command that writes it.
        self._unused: list[tuple[Entry, Collection[str]]] = []  # Commands that write files which no example names yet.

    def read(self) -> Reading:
        doctests = []
        for candidate in self._candidates:
            if candidate.file:
                self._files[candidate.file[0]] = _command_that_writes(*candidate.file)
            elif problem := candidate.problem or self._problem_with(candidate):
                for entry in candidate.entries or [Entry(candidate.number, candidate.doctest)]:
                    self._leave_out(entry, SETS_UP if self._sets_up(entry) else problem)
            elif candidate.doctest:
                doctests.append(candidate)
            else:
                self._take(candidate)
        self._take_doctests(doctests)
        for entry, _ in self._unused:
            self._leave_out(entry, _NOT_THE_APP)
        self._reading.not_taken.sort(key=lambda entry: entry.line)
        return self._reading

    def _problem_with(self, candidate: Candidate) -> str | None:
        label = candidate.label
        calls = [entry for entry in candidate.entries if self._runs_app(entry.command)]
        if self._project is not None and _THE_FAULT.search(label) and not _THE_WISH.search(label):
            return "it seems to show the fault, and not what is wanted"
        if candidate.doctest:
            return _doctest_problem(candidate.doctest) if self._app.is_python else "the app is not written in Python"
        if not calls or self._is_literal or any("".join(entry.output).strip() for entry in candidate.entries):
            return None
        if any(self._is_usage(entry) for entry in calls):
            return _USAGE
        # No output is shown. That is an example only if the app is meant to print nothing.
        says_how_to_start = _HOW_TO_RUN.search(label) or not self._arguments(calls[0])
        only_starts_app = says_how_to_start and len(calls) == len(candidate.entries)
        return None if _SILENCE.search(label) or (candidate.has_prompt and not only_starts_app) else _NO_OUTPUT

    def _take(self, candidate: Candidate) -> None:
        entries = [entry for entry in candidate.entries if self._is_usable(entry, candidate.entries)]
        if session := as_session(self._commands(entries), self._app):
            self._reading.sessions.append(session)
            self._reading.lines.append(candidate.number)
            return
        # The block does not run the app, but it may write files for later examples.
        left_out = {entry.line for entry in self._reading.not_taken[-len(entries) :]}
        for entry in entries:
            if entry.number in left_out or (_SHOWS_A_FILE.fullmatch(entry.command) and entry.output):
                continue
            if written := _files_written_by(entry.command):
                for name, appends in written.items():
                    earlier = f"{self._files[name].line}\n" if appends and name in self._files else ""
                    self._files[name] = Command(line=earlier + entry.command)
                self._unused.append((entry, written))
            else:
                self._leave_out(entry, _NOT_THE_APP)

    def _commands(self, entries: Sequence[Entry]) -> list[Command]:
        """Each entry's command, after the commands that write its input files."""
        commands: list[Command] = []
        for at, entry in enumerate(entries):
            earlier = "\n".join(command.line for command in commands)
            if name := self._shown_input_file(entry, earlier, entries[at + 1 :]):
                self._files[name] = _command_that_writes(name, entry.output)
                continue
            for name in self._needed_files(entry, earlier):
                if self._files[name] not in commands:
                    commands.append(self._files[name])
                self._reading.inputs.add(self._files[name].line)
                self._unused = [(writer, names) for writer, names in self._unused if name not in names]
            try:
                commands.append(self._command(entry))
            except UnclearInput:
                self._leave_out(entry, "typed input cannot be told from output, so pipe the input in")
                for later in entries[at + 1 :]:
                    self._leave_out(later, "it may depend on the command before it")
                break
        return commands

    def _needed_files(self, entry: Entry, earlier: str) -> list[str]:
        """The input files that the command names, and that neither the `earlier` commands nor the project provide."""
        if re.search(r">|^(cp|touch|mv) ", unquoted(entry.command)) and not self._runs_app(entry.command):
            return []  # It makes files itself.
        named = [name for name in words_of(entry.command) if name in self._files]
        return [name for name in named if name not in earlier and name not in (self._project or ())]

    def _is_usable(self, entry: Entry, block: Sequence[Entry]) -> bool:
        problem = None
        if self._sets_up(entry) or self._enters_the_app(entry, block):
            problem = SETS_UP
        elif self._is_usage(entry):
            problem = _USAGE
        elif (
            is_unfinished(entry.command) or unrunnable(entry.command) or re.search(r"<<<|<\(", unquoted(entry.command))
        ):
            problem = "sh cannot run it"
        if problem:
            self._leave_out(entry, problem)
        return not problem

    def _sets_up(self, entry: Entry) -> bool:
        is_test_run = bool(re.match(r"(python3? -m )?pytest\b|npm test|chmod \+x \S+\.(py|js)$", entry.command))
        return is_test_run or installs(entry.command) or starts_server(entry.command, self._app)

    def _enters_the_app(self, entry: Entry, block: Sequence[Entry]) -> bool:
        """Whether the command is like `cd my-app`. Examples start in the app's folder anyway."""
        if not (target := re.fullmatch(r"cd (?:\./)?([\w~][\w./~-]*+)", entry.command)):
            return False
        folder = target[1].rstrip("/")
        is_made = any(folder in e.command and not installs(e.command) for e in block if e.number < entry.number)
        return not (is_made or any(path.startswith(f"{folder}/") for path in self._project or ()))

    def _is_usage(self, entry: Entry) -> bool:
        bare = unquoted(entry.command)
        if "".join(entry.output).strip():
            return bool(_PLACEHOLDER.search(bare))
        capitals = [word for word in self._arguments(entry) if re.fullmatch(r"[A-Z][A-Z_]*", word) and word in bare]
        is_named = not self._is_literal and any(re.search(rf"\b{word}\b", self._prose) for word in capitals)
        return bool(_PLACEHOLDER.search(bare) or _VAGUE.search(bare)) or is_named

    def _arguments(self, entry: Entry) -> list[str]:
        words = list(dropwhile(lambda word: "=" in word, words_of(entry.command)))
        if words[:1] == [self._app.command]:
            return words[1:]
        return words[3:] if words[1:2] == ["-m"] else words[2:]

    def _shown_input_file(self, entry: Entry, earlier: str, later: Sequence[Entry]) -> str | None:
        """`cat` of a file that nothing has written shows what the examples are to read."""
        if not ((shown := _SHOWS_A_FILE.fullmatch(entry.command)) and entry.output) or shown[1] in earlier:
            return None
        is_unwritten = not self._runs_app(earlier) or any(shown[1] in other.command for other in later)
        return shown[1] if is_unwritten and not _OMISSION.search("\n".join(entry.output)) else None

    def _command(self, entry: Entry) -> Command:
        command = command_of(entry.command, "\n".join(entry.output))
        if self._runs_app(entry.command) and command.stdout:
            has_arguments = any(not word.startswith("-") for word in self._arguments(entry))
            if piped := self._typed.piped(entry.command, command.stdout.split("\n"), has_arguments):
                command = command_of(*piped).model_copy(update={"exit_code": command.exit_code})
            if self._omits_status and _ERROR.match(command.stdout) and "\n" not in command.line:
                # A terminal shows neither which stream a message took nor the exit code.
                command.line = f"{command.line.partition(' #')[0]} 2>&1 || true"
        if entry.remarks or _OMISSION.search(command.stdout):
            command.like = [_as_glob(command.stdout)]
        if entry.remarks:
            command.like.append(_as_glob("\n".join([command.stdout, *entry.remarks]).lstrip("\n")))
        return command

    def _take_doctests(self, candidates: Sequence[Candidate]) -> None:
        texts = [candidate.doctest for candidate in candidates]
        imports_app = any(name not in sys.stdlib_module_names for name in imports_in("\n".join(texts)))
        is_runnable = imports_app or self._project is None or self._app.entry in self._project
        for candidate in candidates:
            if not is_runnable:
                self._leave_out(Entry(candidate.number, candidate.doctest), "it does not import the project")
            elif not any(map(_shows_a_result, texts)):
                self._leave_out(Entry(candidate.number, candidate.doctest), _NO_OUTPUT)
        for command in _doctest_commands(texts if is_runnable else [], None if imports_app else self._app.module):
            self._reading.sessions.append([[command]])
            self._reading.lines.append(next(c.number for c in reversed(candidates) if c.doctest in command.doctest))

    def _leave_out(self, entry: Entry, reason: str) -> None:
        text = " ".join(shorten(entry.command.partition("\n")[0], 100).split())
        self._reading.not_taken.append(NotTaken(line=entry.number, text=text, reason=reason))
        if reason == _NO_OUTPUT and self._runs_app(entry.command):
            self._reading.without_output[entry.number] = entry.command


def _files_written_by(line: str) -> dict[str, bool]:
    """Each file's name, and whether the line only appends to it."""
    written: dict[str, bool] = {}
    for match in filter(None, map(_WRITES_A_FILE.match, re.split(r";|&&", unquoted(line)))):
        written[match[2]] = written.get(match[2], True) and bool(match[1])
    return written


def _command_that_writes(name: str, lines: Sequence[str]) -> Command:
    text = "\n".join(lines).rstrip("\n")
    folder = name.rpartition("/")[0]
    end = "EOF" + "_" * text.count("EOF")
    return Command(line=f"{f'mkdir -p {folder}; ' if folder else ''}cat >{name} <<'{end}'\n{text}\n{end}")


def _as_glob(output: str) -> str:
    """A line of dots stands for any lines, or for none."""
    pattern = "*".join(map(glob.escape, _OMISSION.split(output)))
    return re.sub(r"(?m)^\*\n", "*", pattern.removesuffix("\n*") + "*" * pattern.endswith("\n*"))


def imports_in(text: str) -> list[str]:
    """The top-level modules that the examples import."""
    return ["".join(groups) for groups in _IMPORT.findall(text)]


def _doctest_problem(text: str) -> str | None:
    try:
        doctest.DocTestParser().get_examples(text)
    except ValueError:
        return "doctest cannot read it"
    return None


def _shows_a_result(text: str) -> bool:
    return any(example.want or "assert" in example.source for example in doctest.DocTestParser().get_examples(text))


def _doctest_commands(texts: Sequence[str], module: str | None) -> list[Command]:
    """A block that builds on an earlier one is joined to it. `module` supplies the names that nothing imports."""
    groups: list[str] = []
    imports = [f">>> from {module} import *"] if module else []
    for text in texts:
        earlier = set(_ASSIGNED.findall(groups[-1])) if groups else set()
        if (earlier - set(_ASSIGNED.findall(text))).intersection(re.findall(r"\w+", text)):
            groups[-1] += f"\n{text}"
        else:
            groups.append("\n".join([*(line for line in imports if line not in text), text]))
        imports += [found[0] for found in _IMPORT.finditer(text) if not found[0].endswith("(")]
        imports = list(dict.fromkeys(imports))
    return [Command(line=_RUN.format(text=text), doctest=text) for text in groups if _shows_a_result(text)]
