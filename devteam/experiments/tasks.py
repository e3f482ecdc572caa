"""A task: what the team is given, and hidden checks that only score it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from pydantic_core import to_json

from devteam.sandbox.protocol import File
from devteam.spec.sessions import Session
from devteam.workspace.repository import Changes


@dataclass(frozen=True)
class Checkout:
    """A project's files: those of a commit, if there is one, with `changes` on top."""

    repository: str = ""
    commit: str = ""
    changes: Changes = field(default_factory=dict)


@dataclass(frozen=True)
class Task:
    """With a `project`, `spec` is a request. With a change to be `reviewed` too, it is that change's description."""

    name: str
    spec: str
    hidden: list[Session] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)  # For sessions whose commands are too long to name them.
    hidden_files: Changes = field(default_factory=dict)  # Tests and their data, by their place in the project.
    project: Checkout | None = None
    fix: str = ""  # A commit that solves it. The tests that pass there must pass.
    reviewed: Changes | None = None
    buggy: bool | None = None

    @property
    def command(self) -> Literal["build", "change", "review"]:
        return "review" if self.reviewed is not None else "change" if self.project else "build"

    @property
    def given(self) -> list[Any]:
        """All that the team sees."""
        project = self.project and [self.project.commit, _digests(self.project.changes)]
        return [self.name, self.spec, project, _digests(self.reviewed or {})]

    @cached_property
    def checks_digest(self) -> str:
        checks = [self.hidden, _digests(self.hidden_files), self.fix, self.buggy]
        return hashlib.sha256(to_json(checks, exclude_none=True)).hexdigest()[:16]


def _digests(changes: Mapping[str, File | None]) -> list[tuple[str, str | None]]:
    return [
        (ascii(path), hashlib.sha256(file.data).hexdigest() if file else None) for path, file in sorted(changes.items())
    ]
