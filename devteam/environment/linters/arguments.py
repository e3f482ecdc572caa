"""Finds a tool in a project's command, and tells its options from the paths that it is given."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from devteam.environment.linters.settings import section_of
from devteam.environment.linters.tools import Tool
from devteam.environment.manifests import joined, text_at, under
from devteam.sandbox.protocol import Files

STARTERS = re.compile(r"python[\d.]*|uvx?|poetry|pdm|hatch|pipenv|pipx|rye|pixi|npx|npm|pnpm|yarn|bunx?|xargs")
_NAMES_A_PACKAGE = re.compile(r"-e|--(with|from|extra|group|only-group|package|filter|spec)")
_IN_OTHER_PACKAGES = {"-r", "--recursive", "--filter", "-F", "workspace", "workspaces", "--workspaces"}
# These options would change the files, or the form of the output.
_DROPPED = (
    r"--(fix|fix-only|unsafe-fixes|unsafe|exit-non-zero-on-\w+|show-fixes|diff|check|check-only|write|apply|cache|"
    r"list-different|statistics|count|show-source|verbose|watch|install-types|non-interactive|pretty( true| false)?|"
    r"colou?rs?(=\S+| always| never| auto)?|"
    r"(output-format|out-format|format|formatter|reporter|message-format|output-file|max-diagnostics)[= ]\S+)"
)
_TAKES_A_VALUE = re.compile(
    r"-[bcmp]|--(?!no-|force-|filter-|warn-|explicit-|namespace-|scripts-|skip-git)([\w-]*-)?"
    r"(config|ignore|exclude|rcfile|project|settings|src|plugins?|dir|paths?|file|pattern|package|module|skip|build)"
)
_HAS_VARIABLE = re.compile(r"\$[\w{@]|\{[\w:]+\}")
_MYPY_TARGETS = re.compile(r"^(files|packages|modules) *=|'(files|packages)':", re.MULTILINE)


@dataclass(frozen=True)
class Invocation:
    call: str  # The words that start the tool.
    arguments: Sequence[str]
    version: str = ""  # As in `uvx ruff@0.6.1`.


def invocation_of(tool: Tool, words: Sequence[str]) -> Invocation | None:
    """None unless the command has the tool check something."""
    words = [re.sub(r"^\$\{\w+\}", "", word) for word in words if word[:1] != "+"]  # `${PREFIX}mypy`, `cargo +nightly`
    for at, word in enumerate(words):
        is_other_work = {"install", "add", "i", *_IN_OTHER_PACKAGES} & {*words[:at]} and words[0] != "xargs"
        if at and (is_other_work or not STARTERS.fullmatch(posixpath.basename(words[0]))):
            return None
        name, _, version = re.sub(r"==(?=\d)", "@", posixpath.basename(word)).partition("@")
        for call in [tool.name] if tool.calls is None else tool.calls:
            end = at + len(call.split())
            is_called = " ".join([name, *words[at + 1 : end]]) == call
            if is_called and not (at and _NAMES_A_PACKAGE.fullmatch(words[at - 1])):
                is_no_check = {"--version", "--help", "--init", "-V", "--verifytypes"} & {*words[end:]}
                return None if is_no_check else Invocation(call, words[end:], version)
    return None


def options_and_paths(
    tool: Tool, files: Files, folder: str, arguments: Sequence[str], *, is_given_files: bool
) -> tuple[list[str], list[str]]:
    """With the tool's default paths, if nothing else says what to check."""
    options, paths = _sorted(tool, files, folder, arguments)
    if paths or is_given_files or _has_targets(tool, files, folder, options):
        return options, paths
    default = "src" if tool.name == "mypy" and under(joined(folder, "src"), files) else tool.default
    more, paths = _sorted(tool, files, folder, shlex.split(default))
    return options + more, paths


def _sorted(tool: Tool, files: Files, folder: str, arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """A word with an unknown variable is left out, along with its option."""
    dropped = re.compile("|".join(filter(None, [_DROPPED, tool.dropped])))
    words, options, paths = list(arguments), list[str](), []
    previous = ""
    while words:
        word = words.pop(0)
        is_value = bool(_TAKES_A_VALUE.fullmatch(previous)) and not word.startswith("-")
        place, previous = joined(folder, word.removesuffix("/...")), ""
        is_path = place in files or bool(under(place, files)) or "*" in word
        if words and not words[0].startswith("-") and dropped.fullmatch(f"{word} {words[0]}"):
            words.pop(0)
        elif _HAS_VARIABLE.search(word):
            options = options[:-1] if is_value else options
        elif is_path and not (is_value or word.startswith("-")):
            paths.append(word)
        elif not dropped.fullmatch(word):
            options.append(previous := word)
    return options[:-1] if options[-1:] == ["--"] else options, paths


def _has_targets(tool: Tool, files: Files, folder: str, options: list[str]) -> bool:
    """mypy and pylint can be given modules in place of paths, and mypy's settings can name either."""
    if tool.name == "pylint":
        return any(word.isidentifier() and under(joined(folder, f"src/{word}"), files) for word in options)
    if tool.name != "mypy":
        return False
    texts = [text_at(files, folder, name) for name in ("mypy.ini", ".mypy.ini")]
    texts += [repr(section_of(tool, files, joined(folder, name))) for name in ("pyproject.toml", "setup.cfg")]
    names_modules = {"-p", "-m", "--package", "--module"} & {word.partition("=")[0] for word in options}
    return bool(names_modules or _MYPY_TARGETS.search("\n".join(texts)))
