"""Shell sessions: the form that the spec's examples and a tester's checks both take."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from pydantic import BaseModel, Field

from devteam.core.settings import unrunnable
from devteam.spec.shell_syntax import invokes_app, shell_words, words_of
from devteam.team.schema import App

_EXIT = re.compile(r"\[exit(?: code)?:? (\d{1,3})\]")
# After a command, this hides its output and its exit code, but no traceback, hang or fatal signal.
UNLESS_IT_CRASHES = " >/dev/null || exit $(($? > 128 && $? < 160 ? $? : 0))"


class Command(BaseModel):
    """If there are globs in `like`, the output must match one of them instead. A `doctest` is what `line` runs."""

    line: str
    stdout: str = ""
    exit_code: int = 0
    like: list[str] = Field([], exclude_if=lambda globs: not globs)
    doctest: str = Field("", exclude_if=lambda text: not text)

    def accepts(self, stdout: str) -> bool:
        return any(fnmatchcase(stdout, glob) for glob in self.like) if self.like else stdout == self.stdout

    @property
    def title(self) -> str:
        calls = [line for line in self.doctest.split("\n") if line.startswith(">>> ") and "import " not in line]
        return calls[0] if calls else self.line.removesuffix(UNLESS_IT_CRASHES)

    @property
    def typed(self) -> str:
        return self.doctest or "$ " + self.title.replace("\n", "\n> ")

    @property
    def transcript(self) -> str:
        outcome = "[any result but a crash]" if self.line.endswith(UNLESS_IT_CRASHES) else self.outcome
        return "\n".join(filter(None, [self.typed, outcome]))

    @property
    def outcome(self) -> str:
        return "\n".join(filter(None, [self.stdout, f"[exit {self.exit_code}]" if self.exit_code else ""]))

    @property
    def words(self) -> list[str]:
        """For comparing with a model's answer, since line breaks seldom survive its JSON."""
        return self.transcript.split()


Example = list[Command]  # One invocation of the app, with the set-up before it and the inspection after it.
Session = list[Example]  # Examples that share one fresh copy of the app.


def as_session(commands: Iterable[Command], app: App) -> Session:
    """Empty if none of them runs the app."""
    session: Session = []
    setup: list[Command] = []
    for command in commands:
        if invokes_app(command.line, app):
            session.append([*setup, command])
            setup = []
        elif session and (command.outcome or _is_assertion(command.line)):
            session[-1] += [*setup, command]
            setup = []
        else:
            setup.append(command)
    if session:
        session[-1] += setup
    return session


def programs_in(sessions: list[Session]) -> set[str]:
    """Every word that may name a file that these sessions run."""
    commands = (command for session in sessions for example in session for command in example)
    return {word.removeprefix("./") for command in commands for word in words_of(command.line)}


def is_well_quoted(session: Session) -> bool:
    """A command that the shell cannot read would fail on any app. Quotes inside a here-document need no pair."""
    if any(unrunnable(command.line) for example in session for command in example):
        return False
    read = [(command.line, shell_words(command.line)) for example in session for command in example]
    return all("<<" in line if words is None else "<<<" not in words for line, words in read)  # Only bash has <<<.


def command_of(line: str, output: str) -> Command:
    """`output` may end in an `[exit N]` line."""
    before, _, last = normal_output(output).rpartition("\n")
    ending = _EXIT.fullmatch(last.strip())
    return Command(
        line=line, stdout=normal_output(before if ending else output), exit_code=int(ending[1]) if ending else 0
    )


def normal_output(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.split("\n")).rstrip("\n")


def transcript(commands: list[Command]) -> str:
    return "\n".join(command.transcript for command in commands)


def _is_assertion(line: str) -> bool:
    return line.startswith(("test ", "[ ", "cmp ", "diff ", "grep ", "! "))
