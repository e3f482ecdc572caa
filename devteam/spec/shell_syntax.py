"""What can be told about a shell command without running it."""

import re
import shlex
import sys
from collections.abc import Iterator

from devteam.team.schema import App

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
