"""The tools that devteam knows, and one project's use of such a tool."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import yaml

from devteam.environment.manifests import joined, under

_SUFFIXES = {
    "python": ".py .pyi",
    "node": ".js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte",
    "go": ".go",
    "rust": ".rs",
    "java": ".java .kt",
}
_PLAIN_GLOB = re.compile(r"[\w./*-]+")


@dataclass(frozen=True)
class Tool:
    """A row of tools.yaml. Its name is the command that starts it. Patterns are regular expressions."""

    name: str
    family: str = ""  # The language. The user's own lint command has none.
    kind: Literal["lint", "types", "format", "imports"] = "lint"
    package: str = ""  # What to install. By default, the name.
    companions: str = ""  # Matches the packages of its plugins and stubs.
    suffixes: str = ""  # Of the files that it reads. By default, those of its family.
    # How a project shows that it uses the tool.
    calls: Sequence[str] | None = None  # The commands. By default, the name.
    hooks: Sequence[str] = ()  # The ids of its pre-commit hooks. By default, the name.
    hook_arguments: str = ""  # Those of a hook that gives none.
    action: str = ""  # Its GitHub action.
    settings: str = ""  # Matches the names of its own files of settings.
    section: str = ""  # Its part of a shared file, such as pyproject.toml or package.json.
    declared: Mapping[str, str] = field(default_factory=dict)  # For a build file, what that holds if it uses the tool.
    # How it runs.
    run: str = ""  # A formatter's command that rewrites files. By default, the name.
    dropped: str = ""  # Matches options of the project's that would change the output or the files.
    flags: str = ""  # These make its output readable for devteam.
    file_flags: str = ""  # These make it keep to its excludes when it is given files.
    usual: str = ""  # Its options if the project has settings for it, and no command.
    default: str = "."  # What it is given if the project names no path.
    exit_codes: Sequence[int] = (1,)  # Those with which it has checked everything, and found errors.
    warnings_fail: str = ""  # Matches the commands with which its warnings count as errors.
    lenient: str = ""  # Makes such a command go on after a warning, and end well. It is put behind `--`.
    broken: str = ""  # Matches output which shows that it has not checked everything.
    # Comments that silence it.
    ignore: str = ""  # Matches any of them.
    blanket: str = ""  # Matches those that name no rule, or that cover more than a line.
    header: str = ""  # Silences it in a generated file. RULES stands for those that the file breaks.

    @property
    def program(self) -> str:
        return self.name.split()[0]

    @property
    def distribution(self) -> str:
        return self.package or self.name

    @property
    def rewrites(self) -> bool:
        return self.kind in ("format", "imports")

    def reads(self, path: str) -> bool:
        return not self.family or path.endswith(tuple((self.suffixes or _SUFFIXES[self.family]).split()))

    def broke_off(self, output: str) -> bool:
        return bool(self.broken and re.search(self.broken, output, re.MULTILINE))

    def is_set_by(self, path: str) -> bool:
        return bool(self.settings and re.fullmatch(self.settings, posixpath.basename(path)))


TOOLS = [Tool(name, **row) for name, row in yaml.safe_load(Path(__file__).with_name("tools.yaml").read_bytes()).items()]
OWN_TOOL = Tool("your lint command", default="", exit_codes=range(1, 124), warnings_fail=r"warnings")
UNKNOWN_TOOL = Tool("unknown")  # It stands for a check of the project's that is only named, and never run.


@dataclass(frozen=True)
class Linter:
    """One way in which a project runs a linter, a formatter or a type checker."""

    tool: Tool
    folder: str  # Where it runs, relative to the repository's root.
    source: str  # Where it was found.
    call: str  # The start of its command.
    options: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()  # The files, folders and globs that the project gives it, relative to `folder`.
    # A pre-commit hook is given each file that matches all of `included`, and none of `excluded`.
    included: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()  # What is installed for it alone. Without any, the project's environment has it.

    @property
    def name(self) -> str:
        return f"{self.tool.name} in {self.folder}" if self.folder else self.tool.name

    @property
    def takes_files(self) -> bool:
        """Whether it can be given single files, and still keeps to what the project wants checked."""
        has_globs = any(re.search(r"[*?{!]", path) for path in self.paths)
        return bool(self.included or (self.tool.rewrites and self.tool.file_flags and not has_globs))

    @property
    def fails_on_warnings(self) -> bool:
        return bool(self.tool.warnings_fail and re.search(self.tool.warnings_fail, self.command()))

    def select(self, paths: Iterable[str]) -> list[str]:
        """Those of the repository's paths that it may be run on."""
        chosen = [path for path in paths if self.tool.reads(path) and under(self.folder, [path])]
        if self.takes_files and self.paths:
            places = [joined(self.folder, place) for place in self.paths]
            chosen = [path for path in chosen if any(path == place or under(place, [path]) for place in places)]
        chosen = [path for path in chosen if all(re.search(pattern, path) for pattern in self.included)]
        return sorted(path for path in chosen if not any(re.search(pattern, path) for pattern in self.excluded))

    def command(self, flags: str = "", files: str = "") -> str:
        """`files` is shell text that stands for single files. What follows `--` is for another program."""
        split = self.options.index("--") if "--" in self.options else len(self.options)
        # Node.js tools expand their own globs, and the others leave that to the shell.
        is_for_shell = self.tool.family != "node"
        paths = [path if is_for_shell and _PLAIN_GLOB.fullmatch(path) else shlex.quote(path) for path in self.paths]
        targets = [self.tool.file_flags, files] if files else paths
        words = [self.call, shlex.join(self.options[:split]), flags, *targets, shlex.join(self.options[split:])]
        return " ".join(filter(None, words))

    def shown(self, start: str = "", *, for_a_role: bool = False) -> str:
        """The command as it is typed in the folder `start`. A role must not format the files that it has left alone."""
        command = self.command(files="FILES" if self.included or (for_a_role and self.takes_files) else "")
        if self.tool.family == "node" and not self.packages:
            command = f"npx {command}"
        way = posixpath.relpath(f"/{self.folder}", f"/{start}")
        return command if way == "." else f"(cd {shlex.quote(way)} && {command})"
