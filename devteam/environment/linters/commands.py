"""Reads the commands that a project keeps in its CI files, tox, package.json, its Makefile and its scripts."""

import configparser
import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from devteam.environment.manifests import MALFORMED, NODE_MANIFEST, joined, text_at, under
from devteam.environment.node.packages import manifest_at
from devteam.environment.workflows import jobs_of
from devteam.sandbox.protocol import Files

TOX_FILES = ("tox.ini", "tox.toml", "pyproject.toml")
_CHECKS = re.compile(r"(?i)lint|type|check|verify|validate|style|^(pre|post)?test|^(ci|qa|mypy|flake8|tsc|vet|clippy)")
_FORMATS = re.compile(r"(?i)format|fmt|prettier|black")
_NOT_A_CHECK = re.compile(r"(?i)fix|watch|staged|update|gen|doc")
_SEPARATOR = re.compile(r"[;&|()]+")
_BEFORE_A_COMMAND = re.compile(r"\w+=.*|[!{-]|if|then|else|do|env|exec|time|cross-env")
_SCRIPT_RUNNERS = ("npm", "pnpm", "yarn", "bun")
_DEEPEST = 6


@dataclass(frozen=True)
class Call:
    """A simple command. `origin` names the script, the target or the environment that holds it."""

    words: tuple[str, ...]
    folder: str
    source: str
    origin: str = ""


def calls_in(files: Files, places: Sequence[str]) -> list[Call]:
    """The commands that may check the code in these folders, with the most telling source first."""
    calls: list[Call] = []
    for job in jobs_of(files):
        for step in job.steps:
            script = re.sub(r"\$\{\{.*?\}\}", "$UNKNOWN", step.run)
            if re.search(r"(-D|--deny)[ =]?warnings", step.variables.get("RUSTFLAGS", "")):
                script = re.sub(r"(?m)( clippy\b(?:(?! -- )[^\n&;|])*)(?: -- )?", r"\1 -- -Dwarnings ", script)
            calls += _read(files, script, Call((), step.folder, job.file))
    for place in places:
        calls += _of_tox(files, place)
    for wanted in (_CHECKS, _FORMATS):
        for place in places:
            for source, scripts in _named_scripts(files, place).items():
                for name, script in scripts.items():
                    if wanted.search(name) and not _NOT_A_CHECK.search(name):
                        calls += _read(files, script, Call((), place, source, name))
    return [call for call in calls if call.folder in places]


def _named_scripts(files: Files, place: str) -> dict[str, dict[str, str]]:
    """For each file that has scripts, their texts by name."""
    named = {
        joined(place, NODE_MANIFEST): _package_scripts(files, place),
        joined(place, "Makefile"): _recipes(files, place),
    }
    for path in under(place, files):
        if found := re.fullmatch(r"scripts/((?:lint|check|format)[\w-]*)(\.sh)?", path):
            named[joined(place, path)] = {found[1]: text_at(files, place, path)}
    return named


def _package_scripts(files: Files, folder: str) -> dict[str, str]:
    with suppress(*MALFORMED):
        return {name: str(text) for name, text in manifest_at(files, folder).get("scripts", {}).items()}
    return {}


def _recipes(files: Files, folder: str) -> dict[str, str]:
    """Each target's commands, after those that make its prerequisites. Literal variables are filled in."""
    text = text_at(files, folder, "Makefile").replace("\\\n", " ")
    variables = dict(re.findall(r"(?m)^\.?(\w+) *[:?]?= *([^#\n]*)", text))
    for _ in range(2):
        text = re.sub(r"\$[({]\.?(\w+)[)}]", lambda found: variables.get(found[1], found[0]), text)
    text = re.sub(r"\$\([^()]*\)", "$UNKNOWN", re.sub(r"(?m)^\t[@+]*", "\t", text.replace("$(MAKE)", "make")))
    rules = re.findall(r"(?m)^([\w-]+) *:(?!=)([^#\n]*).*((?:\n+\t.*)*)", text)
    return {name: f"make {needs}\n{body}" for name, needs, body in rules}


def _of_tox(files: Files, place: str) -> Iterator[Call]:
    for name in TOX_FILES:
        with suppress(*MALFORMED, configparser.Error):
            for environment, values in tox_environments(files, place, name).items():
                if not _NOT_A_CHECK.search(environment):
                    yield from _read(files, values["commands"], Call((), place, joined(place, name), environment))


def tox_environments(files: Files, folder: str, name: str) -> dict[str, dict[str, str]]:
    """The environments in one of tox's files. Each has its `commands`, `deps`, `extras` and `dependency_groups`."""
    text, tables = text_at(files, folder, name), {}
    if name.endswith(".toml"):
        document = tomllib.loads(text)
        document = document.get("tool", {}).get("tox", {}) if name == "pyproject.toml" else document
        text = document.get("legacy_tox_ini", "")
        for environment, table in document.get("env", {}).items():
            tables[environment] = {key: "\n".join(map(_tox_line, v)) for key, v in table.items() if isinstance(v, list)}
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    tables |= {key.partition(":")[2]: dict(parser[key]) for key in parser.sections() if key.startswith("testenv")}

    def plain(value: str) -> str:
        value = re.sub(r"\{\[([^]]+)\](\w+)\}", lambda found: parser.get(found[1], found[2], fallback=""), value)
        value = re.sub(r"\{(toxinidir|tox_root)\}", ".", value).replace("{/}", "/")
        value = re.sub(r"\{env_?python\}", "python", re.sub(r"\{posargs:?([^{}]*)\}", r"\1", value))
        return re.sub(r"(?m)^[\w!{},.-]+: ", "", value)  # A condition, such as `lint: `.

    keys = ("commands", "deps", "extras", "dependency_groups")
    return {environment: {key: plain(table.get(key, "")) for key in keys} for environment, table in tables.items()}


def _tox_line(entry: Any) -> str:
    if not isinstance(entry, list):
        return entry if isinstance(entry, str) else ""
    return shlex.join(
        word for part in entry for word in (part.get("default", []) if isinstance(part, dict) else [part])
    )


def _read(files: Files, script: str, start: Call, depth: int = 0) -> Iterator[Call]:
    """The commands of a script, with those of the scripts and targets that it calls in their place."""
    for words in _simple_commands(script):
        if words[0] == "cd" and words[1:]:
            start = replace(start, folder=joined(start.folder, words[1]))
        elif (inner := _called_scripts(files, words, start.folder)) is None:
            yield replace(start, words=tuple(words))
        elif depth < _DEEPEST:
            for name, text in inner.items():
                yield from _read(files, text, replace(start, origin=name), depth + 1)


def _called_scripts(files: Files, words: list[str], folder: str) -> dict[str, str] | None:
    """The texts of the project's own scripts that a command runs. None if it is another kind of command."""
    operands = [word for word in words[1:] if not word.startswith("-") and word not in ("run", "run-script")]
    if words[0] == "make":
        return {name: text for name, text in _recipes(files, folder).items() if name in operands}
    if words[0] in _SCRIPT_RUNNERS and operands and operands[0] in (scripts := _package_scripts(files, folder)):
        name, more = operands[0], [word for word in words[words.index(operands[0]) + 1 :] if word != "--"]
        texts = {f"pre{name}": scripts.get(f"pre{name}"), name: f"{scripts[name]} {shlex.join(more)}"}
        return {key: text for key, text in texts.items() if text}
    if re.fullmatch(r"run-[sp]|npm-run-all2?|concurrently", words[0]):
        patterns = [re.sub(r"^p?npm[: ](run )?", "", word) for word in operands]
        scripts = _package_scripts(files, folder)
        return {name: text for name, text in scripts.items() if any(fnmatchcase(name, one) for one in patterns)}
    for word in words:
        text = text_at(files, folder, word) if "/" in word or word.endswith(".sh") else ""
        if text and (word.endswith(".sh") or re.match(r"#!.*sh\b", text)):
            return {posixpath.basename(word): text}
    return None


def _simple_commands(script: str) -> Iterator[list[str]]:
    """A command whose failure the script ignores is no check, and is left out."""
    script = script.replace("\\\n", " ")
    variables = dict(re.findall(r"""(?m)^(?:export )?(\w+)=["']?([\w ./-]*)["']?$""", script))
    script = re.sub(r"\$\{?(\w+)\}?", lambda found: variables.get(found[1], found[0]), script)
    for line in re.sub(r"\$\([^()]*\)(?![\"'])|`[^`]*`", "$UNKNOWN", script).split("\n"):
        if re.search(r"\|\| *(true|:)|--exit-zero\b|^\s*-", line):
            continue
        lexer = shlex.shlex(re.sub(r"\d?>&?\s*\S+$", "", line), posix=True, punctuation_chars=";&|()")
        lexer.whitespace_split = True
        words: list[str] = []
        with suppress(ValueError):  # A quotation that goes on in the next line.
            for word in [*lexer, ";"]:
                if _SEPARATOR.fullmatch(word):
                    yield from [words] if words else []
                    words = []
                elif words or not _BEFORE_A_COMMAND.fullmatch(word):
                    words.append(word)
