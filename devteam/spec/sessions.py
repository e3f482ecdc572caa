"""Shell sessions, which are the form of the spec's examples and of a tester's checks, and their commands' syntax."""

import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from pydantic import BaseModel, Field

from devteam.core.settings import unrunnable
from devteam.team.schema import App

_EXIT = re.compile(r"\[exit(?: code)?:? (\d{1,3})\]")
_STATUS = re.compile(r"(echo )?(\$\?|\$LASTEXITCODE|%ERRORLEVEL%|\"\$\?\"|\$status)", re.IGNORECASE)
_POWERSHELL_VARIABLE = re.compile(r"^\$env:(\w++) *= *")
_ASSIGNMENT = re.compile(r"(export )?([A-Za-z_]\w*+)=(.*)", re.DOTALL)
_LONGEST_STATE = 2_000
# After a command, this hides its output and its exit code, but no traceback, hang or fatal signal.
UNLESS_IT_CRASHES = " >/dev/null || exit $(($? > 128 && $? < 160 ? $? : 0))"
STANDARD_PROGRAMS = frozenset(
    re.findall(
        r"\S+",
        """. : [ ! alias apt apt-get awk base64 basename bash brew cal cargo case cat cd chmod clear cls cmp comm
        conda cp curl cut date dd diff dir docker done du echo env exit export false fi file find for git go grep
        gzip head http if jq kill less ln ls make man md5sum mkdir mktemp more mv nano nl node npm npx od open
        paste pip pip3 pipx pnpm poetry printf pwd py pytest python python3 read rev rm rmdir sed seq set sh
        sha256sum sleep sort source sqlite3 stat sudo tac tail tar tee test time timeout touch tr tree true type
        uniq unset unzip uv vim wc wget which while xargs xxd yarn yes zip""",
    )
)
_PYTHON = re.compile(r"python(3(\.\d+)?)?")
TOOLS = ("pip", "venv", "pytest", "unittest", "setup.py")
_INSTALLS = re.compile(
    r"(sudo )?((python[\d.]* -m )?(pip3?|pipx|venv|virtualenv)|uv|poetry|conda|apt(-get)?|brew|yarn"
    r"|npm (install|ci|i)|git clone|source|\.) "
)
_START = r"(^|[|;&(] *|\n)((?:\w++=\S*+ )*+)"
_LAUNCHER = re.compile(rf"{_START}(?:uv|poetry|pipenv|pdm|hatch) run (?:-q |--quiet )?(?![-]|pytest\b)")
_WINDOWS_PYTHON = re.compile(rf"{_START}(?:py(?: -3[\d.]*+)?|python3?\.exe|python3\.\d++)(?= )")
_WINDOWS_PATH = re.compile(r"(?<!\S)\.\\([\w\\.-]++)")
_SCRIPT = re.compile(rf"{_START}(?:\./)?([\w/-]++\.(py|[cm]?js))(?!\S)")
_QUOTED = re.compile(r"""(\\.|'[^']*+'|"(?:[^"\\]|\\.)*+")""", re.DOTALL)
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-? *+\\?['"]?([A-Za-z_]\w*+)""")
_LONGEST_COMMAND = 20_000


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


def words_of(line: str) -> list[str]:
    words = shell_words(line) if len(line) <= _LONGEST_COMMAND else None
    return line.split() if words is None else words


def shell_words(line: str) -> list[str] | None:
    """The words and operators as the shell splits them, or None if a quote is left open."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return None


def unquoted(line: str) -> str:
    """What the shell itself reads: no quoted text, comment or here-document."""
    head = line.partition("\n")[0] if _HERE_DOCUMENT.search(line.partition("\n")[0]) else line
    return re.sub(r"(?<!\S)#.*", "", _QUOTED.sub("''", head[:_LONGEST_COMMAND]))


def is_unfinished(command: str) -> bool:
    """Whether a shell would wait for another line."""
    if len(command) > _LONGEST_COMMAND:
        return False
    if (document := _HERE_DOCUMENT.search(command)) and "<<" in unquoted(command[: document.start() + 2]):
        return document[1] not in (line.strip() for line in command[document.end() :].split("\n")[1:])
    bare = unquoted(command)
    opened = len(re.findall(r"(?:^|[;&|\n]) *+(?:for|while|until|if|case) ", bare))
    closed = len(re.findall(r"[;\n] *+(?:done|fi|esac)\b", bare))
    has_open_quote = bool(re.search("['\"]", bare.replace("''", "")))
    return bare.rstrip().endswith(("\\", "|", "&&")) or opened > closed or has_open_quote


def in_usual_form(command: str) -> str:
    """`./tool.py`, `uv run tool.py` and `py .\\tool.py` all become `python tool.py`."""
    head, *document = command.split("\n", 1) if _HERE_DOCUMENT.search(command) else [command]
    parts = _QUOTED.split(_WINDOWS_PATH.sub(lambda path: path[1].replace("\\", "/"), head))
    for at in range(0, len(parts), 2):  # The parts outside quotes.
        guard = "'" if at else ""  # What follows a quoted text does not start a command.
        text = _WINDOWS_PYTHON.sub(r"\1\2python", _LAUNCHER.sub(r"\1\2", guard + parts[at]))
        text = _SCRIPT.sub(lambda m: f"{m[1]}{m[2]}{'python' if m[4] == 'py' else 'node'} {m[3]}", text)
        parts[at] = text.removeprefix(guard)
    return "\n".join(["".join(parts), *document])


def programs_of(line: str) -> Iterator[str]:
    """The first word of each command in a pipeline or list."""
    for part in re.split(r"[|;(\n]|&(?!\d)", unquoted(line).replace("\\\n", " ")):
        words = (word for word in part.split() if "=" not in word and word not in ("do", "then", "time", "env", "!"))
        if program := next(words, ""):
            yield program


def installs(line: str) -> bool:
    return bool(_INSTALLS.match(f"{line} "))


def invokes_app(line: str, app: App) -> bool:
    words = words_of(line)
    if app.command and app.command in programs_of(line):
        return True
    for position, word in enumerate(words):
        if word == f"./{app.entry}" or (app.has_server and word == "curl"):
            return True
        if is_interpreter(word, app) and _runs_project_code(words[position + 1 : position + 8]):
            return True
    return False


def is_interpreter(word: str, app: App) -> bool:
    return word == app.interpreter.split()[0] or bool(app.is_python and _PYTHON.fullmatch(word))


def starts_server(line: str, app: App) -> bool:
    """Whether the line starts a web app, which devteam does itself."""
    is_runner = bool(re.match(r"(python3? -m )?(uvicorn|gunicorn|flask|fastapi|http\.server)\b|npm start", line))
    return app.has_server and (is_runner or words_of(line)[1:] in ([app.entry], [app.entry, "&"]))


def _runs_project_code(arguments: list[str]) -> bool:
    """Whether an interpreter with these arguments runs the app, and not a tool or the standard library."""
    for option, value in zip(arguments, [*arguments[1:], ""], strict=False):
        if option == "-m":
            return value not in TOOLS and value.partition(".")[0] not in sys.stdlib_module_names
        if option in ("-c", "-e"):
            imported = re.findall(r"(?:^|[;\n])[ ]*+(?:from (\w++)|import ([\w, ]++))", value)
            modules = {name.split()[0] for pair in imported for name in "".join(pair).split(",") if name.strip()}
            return "./" in value or bool(modules - sys.stdlib_module_names)
        if not option.startswith("-"):
            return option not in TOOLS and bool(re.match(r"[\w./]", option))
    return False
