"""Works out which linters a project has, and how it runs them. Nothing here runs its code.

A command in the CI files, tox or a script says the most. A pre-commit hook comes next, and mere settings come last.
"""

import re
import shlex
from dataclasses import replace

from devteam.environment.ecosystem import Environment
from devteam.environment.linters.arguments import STARTERS, Invocation, invocation_of, options_and_paths
from devteam.environment.linters.commands import Call, calls_in
from devteam.environment.linters.hooks import HOOKS_FILE, Hook, hooks_of
from devteam.environment.linters.settings import settings_file
from devteam.environment.linters.tools import OWN_TOOL, TOOLS, UNKNOWN_TOOL, Linter, Tool
from devteam.environment.linters.versions import Versions
from devteam.environment.manifests import joined, upwards
from devteam.sandbox.protocol import Files

_PROGRAMS = {"pre-commit", "prek", "tox", *(tool.program for tool in TOOLS)}
_DOES_NO_CHECK = ("echo", "printf", "exit", "set", "rm", "mkdir", "export", "fi", "done")
_PYTHON_VERSION = re.compile(r" --python-?version[= ]3\.(\d+)")
_OTHER_TOOLS = re.compile(
    r"bandit|codespell|pydocstyle|pyupgrade|vulture|deptry|pyrefly|yapf|autopep8|autoflake|stylelint|jshint|tslint|tsd|"
    r"knip|publint|attw|dprint|svelte-check|markdownlint\S*|(next|ng|deno) lint|staticcheck|gofumpt|goimports|revive|"
    r"shellcheck"
)


def add_linters(environment: Environment, files: Files, lint_command: str | None) -> None:
    """`lint_command` runs in place of the linters that are found, but those that it may use are still installed."""
    if lint_command is not None and not lint_command.strip():
        return
    finder = _Finder(files, environment)
    linters = finder.find()
    if lint_command:
        missing = set(re.findall(r"[\w-]+", lint_command)) - {linter.tool.program for linter in linters}
        tools = [tool for tool in TOOLS if tool.family == "python" and tool.program in missing]
        linters += [finder.by_default(tool, environment.folder, "devteam.toml") for tool in tools]
        linters.append(Linter(OWN_TOOL, environment.folder, "devteam.toml", lint_command))
    else:
        linters += [Linter(UNKNOWN_TOOL, "", "", name) for name in finder.others()]
    environment.linters = linters if environment.installs else [replace(one, packages=()) for one in linters]


class _Finder:
    def __init__(self, files: Files, environment: Environment) -> None:
        self._files = files
        inner = [folder for folders in environment.projects.values() for folder in folders]
        self._projects = list(dict.fromkeys([environment.folder, *inner]))
        places = list(dict.fromkeys(place for folder in self._projects for place in upwards(folder)))
        self._calls, self._hooks = calls_in(files, places), list(hooks_of(files))
        self._versions = Versions(files, environment, self._calls, self._hooks)

    def find(self) -> list[Linter]:
        commanded = [linter for tool in TOOLS for linter in self._commanded(tool)]
        linters = list(commanded)
        for tool in TOOLS:
            for folder in self._projects:
                is_covered = any(one.tool == tool and one.folder in upwards(folder) for one in linters)
                if not is_covered and (source := self._settings_in_use(tool, folder, commanded)):
                    linters.append(self.by_default(tool, folder, source))
        unique: dict[object, Linter] = {}
        for linter in linters:
            if linter.select(self._files):
                # Of the runs for several versions of Python, only the one for the oldest is kept.
                key = (linter.folder, _PYTHON_VERSION.sub("", linter.command()), linter.included)
                unique[key] = min(unique.get(key, linter), linter, key=_python_of)
        return sorted(unique.values(), key=lambda linter: TOOLS.index(linter.tool))

    def others(self) -> list[str]:
        """The project's hooks, well-known tools and steps of a `lint` script that are not in the table."""
        names = [hook.id for hook in self._hooks if not any(_started_by(tool, hook) for tool in TOOLS)]
        for call in self._calls:
            words = call.words if STARTERS.fullmatch(call.words[0]) else (call.words[0], " ".join(call.words[:2]))
            names += [] if "install" in call.words else filter(_OTHER_TOOLS.fullmatch, words)
            is_lint_step = (
                call.origin.partition(":")[0] == "lint"
                and call.words[0] not in _DOES_NO_CHECK
                and "install" not in call.words
            )
            is_known = any(_OTHER_TOOLS.fullmatch(word) or word in _PROGRAMS for word in (*call.words, *words))
            names += [" ".join(call.words[:3])] if is_lint_step and not is_known else []
        return list(dict.fromkeys(names))

    def by_default(self, tool: Tool, folder: str, source: str) -> Linter:
        return self._linter(tool, folder, source, Invocation(tool.name, shlex.split(tool.usual)))

    def _commanded(self, tool: Tool) -> list[Linter]:
        """In each folder, the commands of the first file that runs the tool. Without any, the tool's hooks."""
        sources: dict[str, str] = {}
        linters = []
        for call in self._calls:
            found = invocation_of(tool, call.words)
            if found and sources.setdefault(call.folder, call.source) == call.source:
                linters.append(self._linter(tool, call.folder, call.source, found, call))
        hooks = [(hook, found) for hook in self._hooks if (found := _started_by(tool, hook))]
        return linters or [self._linter(tool, "", HOOKS_FILE, found, hook) for hook, found in hooks]

    def _settings_in_use(self, tool: Tool, folder: str, commanded: list[Linter]) -> str | None:
        """The file with a tool's settings, unless those are left over from a time before another tool took its job."""
        places = [folder] if tool.declared or tool.kind == "types" else upwards(folder)
        source = next(filter(None, (settings_file(tool, self._files, place) for place in places)), None)
        if joined(folder, "go.mod") in self._files:
            source = source or next(iter(self._versions.actions(tool)), None)
        if not source or tool.family not in ("python", "node"):
            return source
        rivals = [one.tool for one in commanded if one.tool.family == tool.family and one.folder in upwards(folder)]
        is_wanted = self._versions.is_declared(tool, folder) and all(one.kind != tool.kind for one in rivals)
        if tool.family == "node":
            is_wanted &= tool.kind != "types" or joined(folder, "tsconfig.json") in self._files
        return source if is_wanted or (tool.family == "python" and not rivals) else None

    def _linter(
        self, tool: Tool, folder: str, source: str, found: Invocation, origin: Call | Hook | None = None
    ) -> Linter:
        # Go's and Rust's tools work on packages, and tsc ignores its settings if it is given files.
        takes_files = tool.family == "python" or (tool.family == "node" and tool.kind != "types")
        hook = origin if isinstance(origin, Hook) and takes_files else None
        included, excluded = (hook.included, hook.excluded) if hook else ((), ())
        options, paths = options_and_paths(tool, self._files, folder, found.arguments, is_given_files=bool(included))
        call = (tool.run or tool.name) if tool.rewrites else found.call
        packages = self._versions.packages(tool, folder, origin, found.version)
        return Linter(tool, folder, source, call, tuple(options), tuple(paths), included, excluded, packages)


def _python_of(linter: Linter) -> list[int]:
    return [int(minor) for minor in _PYTHON_VERSION.findall(linter.command())]


def _started_by(tool: Tool, hook: Hook) -> Invocation | None:
    if hook.entry:
        return invocation_of(tool, [*hook.entry, *(hook.arguments or ())])
    arguments = shlex.split(tool.hook_arguments) if hook.arguments is None else hook.arguments
    return Invocation(tool.name, arguments) if hook.is_of(tool) else None
