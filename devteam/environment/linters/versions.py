"""Chooses what to install for a linter: the project's version of it, with its plugins and stubs."""

import configparser
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial

from devteam.environment.ecosystem import Environment
from devteam.environment.linters.commands import TOX_FILES, Call, tox_environments
from devteam.environment.linters.hooks import Hook
from devteam.environment.linters.settings import settings_file
from devteam.environment.linters.tools import TOOLS, Tool
from devteam.environment.manifests import MALFORMED, NODE_MANIFEST, joined, text_at, upwards
from devteam.environment.node.packages import dependencies_of, manifest_at
from devteam.environment.python.declared import declared_in, lock_file, pins_in
from devteam.environment.python.needs import name_of, requirement_in
from devteam.environment.workflows import jobs_of
from devteam.sandbox.protocol import Files

_FOR_CHECKS = re.compile(r"(?i)lint|typ|mypy|pyright|check|style|flake|quality|static|qa")
_NPM_REQUIREMENT = re.compile(r"(@[\w.-]+/)?\w[\w.-]*(@[\w.^~<>=* -]+)?")  # Anything else can name a URL.
_NO_USE_TO_TYPES = {tool.distribution for tool in TOOLS} | {"pre-commit", "prek", "tox", "pip", "uv", "poetry"}


class Versions:
    def __init__(self, files: Files, environment: Environment, calls: Sequence[Call], hooks: Sequence[Hook]) -> None:
        self._files, self._calls, self._hooks = files, calls, hooks
        self._fetched = {path for fetch in environment.fetches for path in fetch.files}
        self._declared, self._pins = cache(partial(declared_in, files)), cache(partial(pins_in, files))

    def packages(
        self, tool: Tool, folder: str, origin: Call | Hook | None = None, version: str = ""
    ) -> tuple[str, ...]:
        """`origin` is where the tool was found, and `version` is the one that its command names."""
        hook = origin if isinstance(origin, Hook) else next((one for one in self._hooks if one.is_of(tool)), None)
        if tool.family == "python":
            return self._python_packages(tool, folder, origin, version, hook)
        if tool.family == "node" and not self.is_declared(tool, folder) and (hook or version):
            wanted = [f"{tool.distribution}@{version or (hook and hook.version) or 'latest'}"]
            return tuple(filter(_NPM_REQUIREMENT.fullmatch, [*wanted, *(hook.dependencies if hook else ())]))
        if tool.action:
            return (f"{tool.distribution} {self._series(tool, folder, hook)}.*",)
        return ()

    def is_declared(self, tool: Tool, folder: str) -> bool:
        if tool.family == "python":
            return bool(self._declared_lines(tool, folder))
        with suppress(*MALFORMED):
            places = [place for place in upwards(folder) if joined(place, NODE_MANIFEST) in self._fetched]
            return any(tool.distribution in dependencies_of(manifest_at(self._files, place)) for place in places)
        return False

    def actions(self, tool: Tool) -> dict[str, str]:
        """The CI files that use the tool's action, each with the version that it asks for."""
        steps = [(job.file, step) for job in jobs_of(self._files) for step in job.steps] if tool.action else []
        return {file: step.inputs.get("version", "") for file, step in steps if step.uses.startswith(f"{tool.action}@")}

    def _series(self, tool: Tool, folder: str, hook: Hook | None) -> str:
        """The minor version of golangci-lint, or else the major one that reads the project's settings."""
        for version in [*self.actions(tool).values(), hook.version if hook else ""]:
            if release := re.match(r"v?(\d+\.\d+)", version):
                return release[1]
        path = settings_file(tool, self._files, folder)
        return "1" if path and not re.search(r"(?m)^\W*version\b", text_at(self._files, "", path)) else "2"

    def _python_packages(
        self, tool: Tool, folder: str, origin: Call | Hook | None, version: str, hook: Hook | None
    ) -> tuple[str, ...]:
        name, lines = tool.distribution, self._installed_by(origin) if isinstance(origin, Call) else []
        if name not in map(name_of, lines):
            lines = self._declared_lines(tool, folder)
        if hook and (hook is origin or not lines):
            lines = [*hook.dependencies, *lines]
        by_name = {name_of(line): str(found) for line in reversed(lines) if (found := requirement_in(line))}
        declared, from_hook = by_name.pop(name, name), f"{name}=={hook.version}" if hook and hook.version else ""
        in_order_of_weight = [
            f"{name}=={version}" if version[:1].isdigit() else "",
            from_hook if hook is origin else "",
            declared if "==" in declared else "",
            self._locked(name, folder),
            declared if declared != name else from_hook,
        ]
        own = next((line for line in in_order_of_weight if requirement_in(line)), name)
        if tool.kind == "types":  # It needs all that is installed with it. Any other tool needs only its plugins.
            others = [other for other in by_name if other not in _NO_USE_TO_TYPES and "flake8" not in other]
        else:
            named = set(map(name_of, hook.dependencies)) if hook else set()
            others = [other for other in by_name if other in named or re.fullmatch(tool.companions, other)]
        return (own, *sorted(by_name[other] for other in others))

    def _declared_lines(self, tool: Tool, folder: str) -> list[str]:
        """The tool's requirement, with its plugins from any group, and the rest of a group that is meant for checks."""
        for declared in map(self._declared, upwards(folder)):
            groups = [(group.name, group.lines) for group in declared.groups] + [("", declared.runtime)]
            if homes := [(name, lines) for name, lines in groups if tool.distribution in map(name_of, lines)]:
                wanted = re.compile(f"{tool.distribution}|{tool.companions}")
                whole = [line for name, lines in homes if _FOR_CHECKS.search(name) for line in lines]
                return whole + [line for _, lines in groups for line in lines if wanted.fullmatch(name_of(line))]
        return []

    def _installed_by(self, call: Call) -> list[str]:
        """The requirements of a tox environment, or those that a CI file gives to pip."""
        lines: list[str] = []
        if (name := posixpath.basename(call.source)) in TOX_FILES:
            with suppress(*MALFORMED, configparser.Error):
                values = tox_environments(self._files, call.folder, name)[call.origin]
                names = re.findall(r"[\w-]+", f"{values['extras']} {values['dependency_groups']}")
                groups = [group for group in self._declared(call.folder).groups if group.name in names]
                lines = [*values["deps"].split("\n"), *(line for group in groups for line in group.lines)]
        for other in self._calls:
            is_same_place = (other.source, other.origin) == (call.source, call.origin)
            if is_same_place and "install" in other.words and {"pip", "pip3", "pipx", "tool"} & {*other.words}:
                words = other.words[other.words.index("install") + 1 :]
                lines += [word for word in words if joined(other.folder, word) not in self._files]
        for included in re.findall(r"(?m)^-r *(\S+)", "\n".join(lines)):
            lines += text_at(self._files, call.folder, included).split("\n")
        return [re.split(r"\s[#\\]", line)[0].strip() for line in lines]

    def _locked(self, name: str, folder: str) -> str:
        with suppress(*MALFORMED):
            if path := lock_file(self._files, folder):
                pins = [pin for pin in self._pins(path) if name_of(pin) == name]
                return name if pins[1:] else "".join(pins)  # Of several, the lock file's markers choose one later.
        return ""
