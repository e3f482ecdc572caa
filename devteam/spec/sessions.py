"""Shell sessions: the form that the spec's examples and a tester's checks both take."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from pydantic import BaseModel, Field

from devteam.core.settings import unrunnable
from devteam.spec.shell_syntax import invokes_app, shell_words, unquoted, words_of
from devteam.team.schema import App

_EXIT = re.compile(r"\[exit(?: code)?:? (\d{1,3})\]")
_STATUS = re.compile(r"(echo )?(\$\?|\$LASTEXITCODE|%ERRORLEVEL%|\"\$\?\"|\$status)", re.IGNORECASE)
_POWERSHELL_VARIABLE = re.compile(r"^\$env:(\w++) *= *")
_ASSIGNMENT = re.compile(r"(export )?([A-Za-z_]\w*+)=(.*)", re.DOTALL)
_LONGEST_STATE = 2_000
# After a command, this hides its output and its exit code, but no traceback, hang or fatal signal.
UNLESS_IT_CRASHES = " >/dev/null || exit $(($? > 128 && $? < 160 ? $? : 0))"


class Command(BaseModel):
    """A shell command with its expected result.

    If `like` has globs, the output must match one of them in place of `stdout`. If `line` only runs a `>>>` example,
    `doctest` is that example.
    """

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
        """The command as a person would type it, with its prompt."""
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
        """The transcript without its spacing, to compare with a model's answer, whose line breaks are unreliable."""
        return self.transcript.split()


Example = list[Command]  # One invocation of the app, with the set-up before it and the inspection after it.
Session = list[Example]  # Examples that share one fresh copy of the app.


def as_session(commands: Iterable[Command], app: App) -> Session:
    """Groups the commands into examples. The session is empty if no command runs the app."""
    session: Session = []
    setup: list[Command] = []
    for command in _with_shell_state(commands):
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
    for line in (command.line for example in session for command in example):
        words = shell_words(line)
        is_readable = "<<" in line if words is None else "<<<" not in words  # Only bash has <<<.
        if unrunnable(line) or not is_readable:
            return False
    return True


def command_of(line: str, output: str) -> Command:
    """`output` may end in an `[exit N]` line."""
    before, _, last = normal_output(output).rpartition("\n")
    if ending := _EXIT.fullmatch(last.strip()):
        return Command(line=line, stdout=normal_output(before), exit_code=int(ending[1]))
    return Command(line=line, stdout=normal_output(output))


def normal_output(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.split("\n")).rstrip("\n")


def transcript(commands: list[Command]) -> str:
    return "\n".join(command.transcript for command in commands)


def _is_assertion(line: str) -> bool:
    return line.startswith(("test ", "[ ", "cmp ", "diff ", "grep ", "! "))


def _with_shell_state(commands: Iterable[Command]) -> list[Command]:
    """Each command runs in a shell of its own, so an earlier `cd` or `export` is repeated at its start.

    A line such as `echo $?` is merged into the command before it.
    """
    done: list[Command] = []
    state = ""
    for command in commands:
        line = _POWERSHELL_VARIABLE.sub(r"export \1=", command.line)
        assignment = _ASSIGNMENT.fullmatch(line)
        if done and _STATUS.fullmatch(line) and command.stdout.strip().isdecimal():
            done[-1].exit_code = int(command.stdout.strip()[:4])
        elif done and "$?" in line and line.startswith(("echo ", "printf ", "test ", "[ ")) and ";" not in line:
            before = done.pop()
            stdout = "\n".join(filter(None, [before.stdout, command.stdout]))
            done.append(Command(line=f"{before.line}\n{line}", stdout=stdout, exit_code=command.exit_code))
        elif assignment and assignment[3].lstrip('"').startswith("$(") and line[-1] in ')"':
            # The value is saved in a file, so that its command runs only once.
            export, name = assignment[1] or "", assignment[2]
            file = f'"$TMPDIR/.{name}"'
            done.append(command.model_copy(update={"line": f'{state}{line} && printf %s "${name}" >{file}'}))
            state += f"{export}{name}=$(cat {file}); "
        else:
            parts = re.split(r" && |; ", line) if "\n" not in line else [line]
            lasting = [part for part in parts if _sets_state(part)] if all(map(shell_words, parts)) else []
            if lasting != parts or command.outcome:
                done.append(command.model_copy(update={"line": state + line}))
            state += "".join(f"{part}; " for part in lasting if len(state) < _LONGEST_STATE)
    return done


def _sets_state(command: str) -> bool:
    bare = unquoted(command)
    is_plain = not re.search(r"[|&;<>()\n]", bare) and "#" not in command
    return is_plain and bool(re.fullmatch(r"(cd|export|unset) .+|[A-Za-z_]\w*+=\S*+", bare))
