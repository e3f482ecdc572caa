"""Finds the files that a user's check commands are made of, as against the code that they check.

In `sh verify.sh` the script decides the result. In `python tool.py 2 | grep 4` the script is what is checked.
"""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from devteam.sandbox.protocol import Files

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


@dataclass
class _Call:
    words: list[str] = field(default_factory=list)
    output_is_read: bool = False


class CheckFiles:
    """`frozen` maps each file that no role may change to its command. `doubtful` maps those that might be either."""

    def __init__(self, commands: Sequence[str], files: Files, under_test: Collection[str], folder: str = "") -> None:
        self._files, self._under_test = files, under_test
        self.frozen: dict[str, str] = {}
        self.doubtful: dict[str, str] = {}
        for self._command in commands:
            self._read(self._command, is_nested=False, folder=folder)

    def _read(self, script: str, is_nested: bool, folder: str = "") -> None:
        for call in _calls(script):
            words = call.words
            while words and _WRAPPER.fullmatch(words[0]):
                words = words[1:]
            if words[:1] == ["cd"] and words[1:]:
                folder = posixpath.join(folder, words[1])
            elif words:
                self._read_call(words, call.output_is_read, folder, is_nested)

    def _read_call(self, words: list[str], output_is_read: bool, folder: str, is_nested: bool) -> None:
        def path_of(word: str) -> str:
            return posixpath.normpath(posixpath.join(folder, word.rpartition("=")[2].partition("::")[0]))

        tool, arguments = posixpath.basename(words[0]), words[1:]
        programs = [words[0]] if "/" in words[0] else []
        if _INTERPRETER.fullmatch(tool):
            operand = next((word for word in arguments if not word.startswith(("-", "<"))), "")
            option = arguments[arguments.index(operand) - 1] if operand else ""
            if tool.endswith("sh") and re.fullmatch(r"-\w*c", option):
                self._read(operand, is_nested, folder)
            elif option == "-m":
                tool, programs = operand, [operand.replace(".", "/") + end for end in (".py", "/__main__.py")]
                programs = [path for path in programs if path_of(path) in self._files]
            elif operand and (tool.endswith("sh") or option not in ("-c", "-e")):
                programs = [operand]
        for path in map(path_of, programs):
            if _CHECK_NAME.search(path) and path in self._files:
                self._freeze(path, always=True)
            elif not output_is_read and (not is_nested or path.endswith(".sh")):
                self._freeze(path)
        for before, word in zip(words, arguments, strict=False):
            path = path_of(word)
            is_reference = tool in ("diff", "cmp") or before in ("<", "-f", "--file")
            is_test = tool == "pytest" and "def test" in ((path in self._files and self._files[path].text) or "")
            if path in self._files and (
                _DATA_NAME.search(path) or is_test or (is_reference and tool not in ("test", "["))
            ):
                self._freeze(path, always=is_test or bool(_DATA_NAME.search(path)))
            elif _CHECK_NAME.fullmatch(posixpath.basename(path)) or _DATA_NAME.search(path):
                for inner in [name for name in self._files if name.startswith(f"{path}/")]:
                    self._freeze(inner, always=True)
        for name in _RECIPES.get(tool, ()):
            self._freeze(path_of(name), if_absent=True)

    def _freeze(self, path: str, *, always: bool = False, if_absent: bool = False) -> None:
        if path in self.frozen:
            return
        if (path in self._under_test and not always) or (path not in self._files and not if_absent):
            self.doubtful[path] = self._command
            return
        self.frozen[path] = self._command
        text = (path in self._files and self._files[path].text) or ""
        if path.endswith((".sh", ".bash", "akefile", "ustfile")) or re.match(r"#!.*sh\b", text):
            self._read(re.sub(r"(?m)^\t[@-]+", "", text), is_nested=True)
        # A script in any language can name its helpers and its data.
        words = set(re.findall(r"[\w-]+(?:\.\w+)?", text))
        for other in self._files:
            name = posixpath.basename(other)
            is_named = (name in words or name.removesuffix(".py") in words) and other not in self._under_test
            if is_named and (_CHECK_NAME.search(other) or _DATA_NAME.search(other)):
                self._freeze(other)


def _calls(script: str) -> Iterator[_Call]:
    for line in script.replace("\\\n", " ").split("\n"):
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            words = [*lexer, ";"]
        except ValueError:
            words = [*line.split(), ";"]
        call, captures = _Call(), 0
        for before, word in zip(["", *words], words, strict=False):
            if _SEPARATOR.fullmatch(word):
                call.output_is_read |= word == "|" or captures > 0
                yield call
                call = _Call()
                captures = max(captures + before.endswith("$") * word.count("(") - word.count(")"), 0)
            elif before in (">", ">>"):
                call.output_is_read |= word != "/dev/null"
            else:
                call.words.append(word)
