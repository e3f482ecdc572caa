"""Reads the hooks in a project's pre-commit settings."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from devteam.environment.linters.tools import Tool
from devteam.environment.manifests import MALFORMED, text_at
from devteam.environment.workflows import yaml_mapping
from devteam.sandbox.protocol import Files

HOOKS_FILE = ".pre-commit-config.yaml"
_STAGES = {"commit", "pre-commit", "push", "pre-push"}
_SUFFIXES = {"python": "py", "javascript": "[cm]?js", "ts": "[cm]?ts", "markdown": "md", "yaml": "ya?ml", "rust": "rs"}


@dataclass(frozen=True)
class Hook:
    id: str
    version: str  # Empty for a local hook, and for a `rev` that names no release.
    entry: tuple[str, ...]  # The command of a local hook.
    arguments: tuple[str, ...] | None
    dependencies: tuple[str, ...]
    included: tuple[str, ...]  # Empty if the hook is given no files.
    excluded: tuple[str, ...]

    def is_of(self, tool: Tool) -> bool:
        return self.id in (tool.hooks or [tool.name])


def hooks_of(files: Files) -> Iterator[Hook]:
    """The hooks that run by themselves. One that cannot be understood would not run for pre-commit either."""
    text = text_at(files, "", HOOKS_FILE)
    document, frozen = (
        yaml_mapping(text),
        dict(re.findall(r"rev: *['\"]?(\w+)['\"]? +# *(?:frozen: *)?(v?\d\S*)", text)),
    )
    repositories = document.get("repos")
    for repository in repositories if isinstance(repositories, list) else ():
        with suppress(*MALFORMED, re.error):
            revision = repository.get("rev") or ""
            release = re.fullmatch(r"v?(\d+\.\d[\w.-]*)", frozen.get(revision, revision))
            for hook in repository["hooks"] if repository["repo"] != "meta" else ():
                if _STAGES.isdisjoint(hook.get("stages") or _STAGES):
                    continue
                included = [document.get("files") or "", hook.get("files") or ""]
                types = [
                    name for name in hook.get("types_or") or hook.get("types") or () if name not in ("file", "text")
                ]
                if types:
                    included.append(rf"\.({'|'.join(_SUFFIXES.get(name, re.escape(name)) for name in types)})$")
                excluded = [pattern for pattern in (document.get("exclude"), hook.get("exclude")) if pattern]
                takes_files = str(hook.get("pass_filenames")).lower() != "false"
                yield Hook(
                    id=str(hook["id"]),
                    version=release[1] if release else "",
                    entry=tuple(shlex.split(str(hook.get("entry") or ""))),
                    arguments=None if hook.get("args") is None else tuple(map(str, hook["args"])),
                    dependencies=tuple(map(str, hook.get("additional_dependencies") or ())),
                    included=tuple(re.compile(pattern).pattern for pattern in included) if takes_files else (),
                    excluded=tuple(re.compile(pattern).pattern for pattern in excluded) if takes_files else (),
                )
