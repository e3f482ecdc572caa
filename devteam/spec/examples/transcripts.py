"""Splits a terminal transcript into commands, their output and what a person typed, whatever its prompt."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from devteam.core.fences import SHELL_LANGUAGES, fenced_blocks
from devteam.spec.sessions import (
    STANDARD_PROGRAMS,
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

Line = tuple[int, str]  # A line's number, from 1, and its text.
_ENVIRONMENT = r"(?:\([\w.-]++\) ?)?"
_PLACE = r"(?:\[[^\]]{1,80}\]|[\w.-]++@[\w.-]++(?:[: ][^$#%]{0,100})?|[~/][\w./~-]*+ ?|(?:ba|z)?sh-[\d.]++)"
_PROMPTS = [
    re.compile(rf"{_ENVIRONMENT}{prompt}")
    for prompt in (
        rf"{_PLACE}?\$(?:\s++|$|(?=python|node |\./))",
        r"PS(?: [^>]{0,200})?>\s*+|[A-Z]:\\[^>]{0,200}>\s*+",
        r"(?:[\w./~-]++ )?[\u276f\u03bb](?:\s++|$)|\u279c +\S++ (?:git:\(\S*\) (?:\u2717 )?)?",
        r"(?:root@[^#]{1,100}|\[root@[^\]]{1,80}\])#(?:\s++|$)",
        rf"(?:{_PLACE} ?)?%(?:\s++|$)",
    )
]
_ANGLE = re.compile(rf"{_ENVIRONMENT}>(?:\s++|$)")
_AMOUNT = re.compile(r"[-+]?[\d.,]++(\s|$)")
# The lines of output in which a program asks for input, with the question and the answer as their groups.
_ARROW = re.compile(r"([\w.()\[\]-]{0,20}+>{1,3}+ )(\S.*)")
_QUESTION = re.compile(r"(.{1,100}?\?(?: ?[\[(][^\])]{1,30}[\])]:?)? )(\S.*)")
_LABEL = re.compile(r"([A-Za-z][^:]{0,80}+: )(\S.*)")
_REQUEST = re.compile(r"(please )?(enter|type|input|choose|pick|select|guess|your \w+ ?[(:])", re.IGNORECASE)
_MESSAGE = re.compile(r"(\S+: )?(usage|error|invalid|warning|fatal)\b", re.IGNORECASE)
_INTERACTIVE = re.compile(r"\b(interactive\w*|REPL|prompt(s|ed|ing)?|ask(s|ing|ed)?|typ(es|ed|ing)|enters)\b", re.I)
_REPLY_LANGUAGES = (*SHELL_LANGUAGES, "", "text", "txt", "plaintext")


@dataclass
class Entry:
    """A command with its line number and output. `remarks` are `#` lines at the end, either comments or output."""

    number: int
    command: str
    output: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def prompt_in(lines: Sequence[str], runs_app: Callable[[str], bool]) -> re.Pattern[str] | None:
    """The prompt of the first command. `>` also starts quotes and output, so it counts only before a known program."""
    for line in lines:
        for prompt in _PROMPTS:
            if (found := prompt.match(line)) and line[found.end() :].strip() and not _AMOUNT.match(line, found.end()):
                return prompt
    return _ANGLE if any(_command_after(_ANGLE, line, runs_app) for line in lines) else None


def entries_in(lines: Sequence[Line], runs_app: Callable[[str], bool]) -> list[Entry]:
    indent = min((len(text) - len(text.lstrip(" ")) for _, text in lines if text.strip()), default=0)
    lines = [(number, text[indent:]) for number, text in lines]
    if not (prompt := prompt_in([text for _, text in lines], runs_app)):
        return []
    entries, is_marked = list[Entry](), False
    for number, text in lines:
        last = entries[-1] if entries else None
        if last and not last.output and is_unfinished(last.command) and not _starts_anew(last, prompt, text):
            # A command's further lines start with `> ` only if all of them do.
            is_second_line = "\n" not in last.command
            is_marked = (is_second_line or is_marked) and bool(re.match(r"(?:heredoc|dquote|quote)?>(?: |$)", text))
            last.command += "\n" + (text.partition(">")[2].removeprefix(" ") if is_marked else text)
        elif (command := _command_after(prompt, text, runs_app)) is not None:
            entries.append(Entry(number, command))
        elif last and not last.output and text.startswith("> ") and _continues(last, text[2:], runs_app):
            last.command += f"\n{text[2:]}"
        elif last:
            last.output.append(text)
    prints_hashes = bool(entries) and any(line.startswith("#") for line in entries[-1].output)
    for entry in entries[:-1]:
        _split_off_comments(entry, runs_app(entry.command), prints_hashes)
    return [entry for entry in entries if entry.command and not entry.command.startswith("#")]


def _command_after(prompt: re.Pattern[str], line: str, runs_app: Callable[[str], bool]) -> str | None:
    if not (found := prompt.match(line)) or _AMOUNT.match(line, found.end()):
        return None
    command = line[found.end() :].strip()
    is_known = not command or runs_app(command) or command.split()[0] in STANDARD_PROGRAMS
    return command if prompt is not _ANGLE or is_known else None


def _starts_anew(last: Entry, prompt: re.Pattern[str], line: str) -> bool:
    """A stray quote must not swallow the examples after it."""
    return prompt is not _ANGLE and "<<" not in last.command and bool(prompt.match(line))


def _continues(last: Entry, text: str, runs_app: Callable[[str], bool]) -> bool:
    """Whether the text after a `> ` is a second command, and not the start of the output."""
    first_word = text.strip().partition(" ")[0]
    is_set_up = not runs_app(last.command) and not last.command.startswith(("cat ", "head ", "tail ", "grep "))
    return runs_app(text) or (is_set_up and first_word in STANDARD_PROGRAMS)


def _split_off_comments(entry: Entry, runs_app: bool, prints_hashes: bool) -> None:
    """Takes the `#` lines off the end of the output, if they may be a comment on the next command."""
    lines = "\n".join(entry.output).rstrip().split("\n")
    start = len(lines)
    while start and re.match(r"#(?: |$)", lines[start - 1]):
        start -= 1
    if start == len(lines):
        return
    is_apart = bool(start) and not lines[start - 1].strip()
    if is_apart or not (runs_app or entry.command.startswith("cat ")):
        entry.output = lines[:start]
    elif not (prints_hashes or any(line.startswith("#") for line in lines[:start])):
        entry.output, entry.remarks = lines[:start], lines[start:]


class UnclearInput(Exception):
    """The transcript may show typed input, but nothing says where."""


class TypedInput:
    """Tells what a person typed at a program's prompts. The spec's `prose` often says what the app asks for."""

    def __init__(self, prose: str) -> None:
        self._about_input = " ".join(part for part in re.split(r"[.\n]", prose.lower()) if _INTERACTIVE.search(part))

    def piped(self, command: str, output: Sequence[str], has_arguments: bool) -> tuple[str, str] | None:
        """The command with its input piped in, and what it then prints. None if nothing was typed."""
        if re.search(r"[|<;\n]", unquoted(command)) or (has_arguments and not self._about_input):
            return None
        given = " ".join(words_of(command))
        questions, answers, printed = [], [], ""
        for line in output:
            found = self._question_and_answer(line)
            # A program that repeats its arguments asks nothing.
            if found and found[2] not in given.split() and not (" " in found[2] and found[2] in given):
                questions.append(found[1])
                answers.append(found[2])
                printed += found[1]
            else:
                printed += f"{line}\n"
        is_quotation = questions == ["> "] * len(output) and not self._about_input
        if answers and not is_quotation:
            return f"printf '%s\\n' {shlex.join(answers)} | {command}", printed
        if self._about_input and not has_arguments and _LABEL.fullmatch(output[0]) and not _MESSAGE.match(output[0]):
            raise UnclearInput
        return None

    def _question_and_answer(self, line: str) -> re.Match[str] | None:
        if (arrow := _ARROW.fullmatch(line)) and not arrow[1].endswith("-> "):
            return arrow
        if (label := _LABEL.fullmatch(line)) and not _MESSAGE.match(line):
            name = re.escape(re.sub(r" *[\[(].*|: $", "", label[1]).lower())
            asks_for_it = rf"\b(for|asks|enters|types|prompts?)\b[^,;]{{0,40}}\b{name}\b"
            if _REQUEST.match(line) or re.search(asks_for_it, self._about_input):
                return label
        return _QUESTION.fullmatch(line)


@dataclass
class Found:
    sessions: list[Session] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # The commands that are in no session.
    labels: list[str] = field(default_factory=list)  # The line above each session.


def sessions_in(reply: str, app: App) -> Found:
    """Reads a model's reply. A model is told the form, so none of a spec's looser forms is accepted."""
    found = Found()
    for block in [block for block in fenced_blocks(reply) if block.language in _REPLY_LANGUAGES]:
        commands = []
        for entry in entries_in(list(enumerate(block.body.split("\n"))), partial(invokes_app, app=app)):
            if installs(entry.command) or starts_server(entry.command, app):
                found.left_out.append(entry.command)
            else:
                commands.append(command_of(entry.command, "\n".join(entry.output + entry.remarks)))
        if session := as_session(commands, app):
            found.sessions.append(session)
            found.labels.append(block.label)
        else:
            found.left_out += [command.line for command in commands]
    return found
