"""Finds the files that the user's checks are made of, as against the code that they check.

Whoever can edit a test runner's settings can make any test pass. Likewise, given `--check "sh verify.sh"`, a programmer
can pass by making the script `exit 0`. In `python tool.py 2 | grep 4` the script is what is checked, and must stay
open. The command's shape tells which.
"""

import configparser
import json
import posixpath
import re
import shlex
import tomllib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, pairwise
from pathlib import PurePosixPath

from devteam.sandbox.protocol import Files
from devteam.workspace.source import code_of, nodes_in, text_of

_WHOLE_FILES = {
    "conftest.py", "pytest.py", "devteam_report.py", "sitecustomize.py", "usercustomize.py", "pytest.ini",
    ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "devteam_events.py", "devteam_unittest.py",
    "runtests.py",
}  # fmt: skip
_NODE_RUNNERS = ("jest", "vitest", "mocha", "ava")
_NODE_SETTINGS = re.compile(r"(jest|vitest|ava)\.(config|setup|workspace)\..+|\.mocharc\..+|setupTests\.\w+")
_CHECK_NAME = re.compile(r"(?i)(?<![a-z])(checks?|verify|tests?|ci|smoke|acceptance|lint)(?![a-z])")
_DATA_NAME = re.compile(r"(?i)(?<![a-z])(expected|golden|fixtures?|snapshots?)(?![a-z])")
_INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*|node|ruby|perl|php|tsx|source|\.")
_WRAPPER = re.compile(r"\w+=.*|!|\{|if|then|else|do|env|exec|time|timeout|command|[\d.]+s?|uv|poetry|run|npx|-\S*")
_RECIPES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile"),
    "nox": ("noxfile.py",),
    "invoke": ("tasks.py",),
    "rake": ("Rakefile",),
}
_SEPARATOR = re.compile(r"[;&|()]+")


def steers_tests(path: str) -> bool:
    name = PurePosixPath(path).name
    return (
        name in _WHOLE_FILES
        or bool(_NODE_SETTINGS.fullmatch(name))
        or path.startswith(("pytest/", "_pytest/"))
        or "node_modules/" in path
    )


def changes_test_settings(path: str, before: Files, after: Files, script_names: Collection[str] = ()) -> bool:
    """For a file such as `pyproject.toml`, which holds more than test settings.

    In a `package.json`, the scripts with these `script_names` count as well as the test scripts.
    """
    name = PurePosixPath(path).name
    old, new = text_of(path, before), text_of(path, after)
    if name.startswith("vite.config."):
        return _test_block(old) != _test_block(new)
    if name not in ("pyproject.toml", "setup.cfg", "package.json") or (name == "package.json" and path not in before):
        return False
    if name != "package.json" and path.removesuffix(name) + "pytest.ini" in before:
        return False  # pytest reads only that one.
    try:
        return _settings(name, old, script_names) != _settings(name, new, script_names)
    except (ValueError, AttributeError, RecursionError, configparser.Error):
        return False  # A file that cannot be read steers nothing.


def _settings(name: str, text: str, script_names: Collection[str]) -> object:
    if name == "pyproject.toml":
        document = tomllib.loads(text)
        plugins = document.get("project", {}).get("entry-points", {}).get("pytest11")
        return document.get("tool", {}).get("pytest"), plugins
    if name == "setup.cfg":
        parser = configparser.RawConfigParser()
        parser.read_string(text)
        return {section: parser.items(section) for section in parser.sections() if "pytest" in section}
    document = json.loads(text or "{}")
    scripts = {
        key: command
        for key, command in document.get("scripts", {}).items()
        if "test" in key or key.removeprefix("pre").removeprefix("post") in script_names
    }
    return scripts, [document.get(runner) for runner in _NODE_RUNNERS]


def _test_block(text: str) -> str:
    """Vitest's settings within Vite's, without their spacing."""
    pairs = (code_of(node) for node in nodes_in("vite.config.ts", text) if node.type == "pair")
    return "".join("".join(pair.split()) for pair in pairs if re.match(r"""['"]?test['"]?\s*:""", pair))


@dataclass
class _Call:
    words: list[str] = field(default_factory=list)
    output_is_read: bool = False


class CheckFiles:
    """`frozen` are the files that no role may change. `doubtful` ones may be part of a check, or what it checks.

    Each maps a path to the user's command. `under_test` are the files that are known to be the project's own code.
    """

    def __init__(self, commands: Sequence[str], files: Files, under_test: Collection[str], folder: str = "") -> None:
        self._files, self._under_test = files, under_test
        self.frozen: dict[str, str] = {}
        self.doubtful: dict[str, str] = {}
        for command in commands:
            self._command = command
            self._read(command, folder, is_nested=False)

    def _read(self, script: str, folder: str, *, is_nested: bool) -> None:
        """A script `is_nested` if the user's command only starts it."""
        for call in _calls(script):
            words = list(dropwhile(_WRAPPER.fullmatch, call.words))
            if words[:1] == ["cd"] and words[1:]:
                folder = posixpath.join(folder, words[1])
            elif words:
                tool, programs = self._read_program(words, folder, is_nested)
                for path in programs:
                    if _CHECK_NAME.search(path) and path in self._files:
                        self._freeze(path, always=True)
                    elif not call.output_is_read and (not is_nested or path.endswith(".sh")):
                        self._freeze(path)
                self._read_arguments(tool, words, folder)

    def _read_program(self, words: list[str], folder: str, is_nested: bool) -> tuple[str, list[str]]:
        """The name of the tool that a call uses, and the paths of the files that it executes."""
        tool, arguments = posixpath.basename(words[0]), words[1:]
        programs = [_path_of(words[0], folder)] if "/" in words[0] else []
        operand = next((word for word in arguments if not word.startswith(("-", "<"))), "")
        if not (operand and _INTERPRETER.fullmatch(tool)):
            return tool, programs
        option = arguments[arguments.index(operand) - 1]
        if tool.endswith("sh") and re.fullmatch(r"-\w*c", option):
            self._read(operand, folder, is_nested=is_nested)
        elif option == "-m":
            modules = [_path_of(operand.replace(".", "/") + end, folder) for end in (".py", "/__main__.py")]
            return operand, [path for path in modules if path in self._files]
        elif tool.endswith("sh") or option not in ("-c", "-e"):
            return tool, [_path_of(operand, folder)]
        return tool, programs

    def _read_arguments(self, tool: str, words: list[str], folder: str) -> None:
        """Freezes the tests, the expected output and the recipes that a call uses."""
        for previous, word in pairwise(words):
            path = _path_of(word, folder)
            is_test = tool == "pytest" and "def test" in text_of(path, self._files)
            is_reference = (tool in ("diff", "cmp") or previous in ("<", "-f", "--file")) and tool not in ("test", "[")
            if path in self._files and (is_test or _DATA_NAME.search(path)):
                self._freeze(path, always=True)
            elif path in self._files and is_reference:
                self._freeze(path)
            elif _CHECK_NAME.fullmatch(posixpath.basename(path)) or _DATA_NAME.search(path):
                for inner in [name for name in self._files if name.startswith(f"{path}/")]:
                    self._freeze(inner, always=True)
        for name in _RECIPES.get(tool, ()):
            self._freeze(_path_of(name, folder), if_absent=True)

    def _freeze(self, path: str, *, always: bool = False, if_absent: bool = False) -> None:
        """A file under test is only doubtful, unless `always`. So is a missing file, unless `if_absent`."""
        if path in self.frozen:
            return
        if (path in self._under_test and not always) or (path not in self._files and not if_absent):
            self.doubtful[path] = self._command
            return
        self.frozen[path] = self._command
        text = text_of(path, self._files)
        if path.endswith((".sh", ".bash", "akefile", "ustfile")) or re.match(r"#!.*sh\b", text):
            self._read(re.sub(r"(?m)^\t[@-]+", "", text), "", is_nested=True)
        # A script in any language can name its helpers and its data.
        words = set(re.findall(r"[\w-]+(?:\.\w+)?", text))
        for other in self._files:
            name = posixpath.basename(other)
            is_named = (name in words or name.removesuffix(".py") in words) and other not in self._under_test
            if is_named and (_CHECK_NAME.search(other) or _DATA_NAME.search(other)):
                self._freeze(other)


def _path_of(word: str, folder: str) -> str:
    """Also reads the path in `--option=PATH` and in `PATH::test_name`."""
    return posixpath.normpath(posixpath.join(folder, word.rpartition("=")[2].partition("::")[0]))


def _calls(script: str) -> Iterator[_Call]:
    """Splits a shell script into simple commands. Their output is read if it is piped, captured or saved."""
    for line in script.replace("\\\n", " ").split("\n"):
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            words = [*lexer, ";"]
        except ValueError:
            words = [*line.split(), ";"]
        call, captures = _Call(), 0  # `captures` is the depth of `$(`.
        for before, word in pairwise(["", *words]):
            if _SEPARATOR.fullmatch(word):
                call.output_is_read |= word == "|" or captures > 0
                yield call
                call = _Call()
                captures = max(captures + before.endswith("$") * word.count("(") - word.count(")"), 0)
            elif before in (">", ">>"):
                call.output_is_read |= word != "/dev/null"
            else:
                call.words.append(word)
