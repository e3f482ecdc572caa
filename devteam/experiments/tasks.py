"""A task: what the team is given, the hidden checks that score it, and the repository that it starts from."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from pydantic_core import to_json

from devteam.core.errors import UsageError
from devteam.core.settings import cache_folder
from devteam.spec.sessions import Session
from devteam.workspace.repository import Changes, GitRefused, Repository, applied


@dataclass(frozen=True)
class Checkout:
    """A project's files: a commit's, if there is one, with `changes` on top."""

    repository: str = ""
    commit: str = ""
    changes: Changes = field(default_factory=dict)


@dataclass(frozen=True)
class Task:
    """`spec` is an app's spec, the request for a change to a `project`, or the description of a `reviewed` change."""

    name: str
    spec: str
    hidden: list[Session] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)  # For sessions whose commands are too long to name them.
    hidden_files: Changes = field(default_factory=dict)  # Tests and their data, by their place in the project.
    project: Checkout | None = None
    fix: str = ""  # A commit that solves the task. The tests that pass there must pass.
    reviewed: Changes | None = None
    buggy: bool | None = None

    @property
    def command(self) -> Literal["build", "change", "review"]:
        return "review" if self.reviewed is not None else "change" if self.project else "build"

    @property
    def given(self) -> list[Any]:
        """All that the team sees."""
        project = self.project and [self.project.commit, _file_digests(self.project.changes)]
        return [self.name, self.spec, project, _file_digests(self.reviewed or {})]

    @cached_property
    def checks_digest(self) -> str:
        return digest([self.hidden, _file_digests(self.hidden_files), self.fix, self.buggy])


def _file_digests(changes: Changes) -> list[tuple[str, str | None]]:
    files = sorted(changes.items())
    return [(ascii(path), hashlib.sha256(file.data).hexdigest() if file else None) for path, file in files]


def digest(value: Any) -> str:
    return hashlib.sha256(to_json(value, exclude_none=True)).hexdigest()[:16]


def source_with(location: str, *revisions: str) -> tuple[Repository, list[str]]:
    """A repository and the revisions' commits. A working tree is read in place; the rest is fetched and cached."""
    if Path(location, ".git").exists():
        source = Repository(Path(location))
    else:
        folder = cache_folder() / "repositories" / hashlib.sha256(location.encode(errors="replace")).hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            source = Repository.create(folder)
            if not all(map(source.resolve, revisions)):
                _fetch(source, location)
    commits = [source.resolve(revision) or "" for revision in revisions]
    if not all(commits):
        raise UsageError(f"{location} has no commit {revisions[commits.index('')]}.")
    return source, commits


def _fetch(cache: Repository, location: str) -> None:
    try:
        options = ("--quiet", "--tags", "--update-head-ok", "--update-shallow")
        cache.git("fetch", *options, "--", location, "+refs/heads/*:refs/heads/*", GIT_TERMINAL_PROMPT="0")
    except GitRefused as error:
        raise UsageError(f"Cannot fetch {location}: {str(error).partition(': ')[2]}") from error


def check_out(task: Task, folder: Path) -> str:
    """Returns the base commit. The copy has no history, so that no later commit can give the answer away."""
    assert task.project
    project, files, version = task.project, {}, None
    folder.mkdir(parents=True, exist_ok=True)
    repository = Repository.create(folder.resolve())
    if project.repository:
        source, _ = source_with(project.repository, project.commit)
        files = {**source.submodule_files(project.commit)[0], **source.files(project.commit)}
        version = source.version_at(project.commit)
        # Memory knows a project by its remote, so every task on this repository is the same project.
        remote = source.ask("config", "--get", "remote.origin.url") or project.repository
        repository.git("config", "--", "remote.origin.url", remote)
    head = base = repository.commit(None, applied(project.changes, files), "user", "The project")
    if version:
        repository.set_reference(f"refs/tags/v{version}", base)
    if task.reviewed is not None:
        head = repository.commit(base, task.reviewed, "user", task.spec)
    repository.git("-c", "core.autocrlf=false", "reset", "--quiet", "--hard", head)
    return base
