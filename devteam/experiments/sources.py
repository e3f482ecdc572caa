"""The repositories that tasks come from, and a trial's own copy of one."""

import hashlib
from pathlib import Path

from filelock import FileLock

from devteam.core.errors import UsageError
from devteam.core.settings import cache_folder
from devteam.experiments.tasks import Task
from devteam.workspace.repository import GitRefused, Repository, applied


def source_with(location: str, *revisions: str) -> Repository:
    """A folder with a working tree is read where it is. Anything else is fetched into the cache, when needed."""
    if Path(location, ".git").exists():
        source = Repository(Path(location))
    else:
        folder = cache_folder() / "repositories" / hashlib.sha256(location.encode(errors="replace")).hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not all(map((source := Repository.create(folder)).resolve, revisions)):
                _fetch(source, location)
    for revision in [revision for revision in revisions if not source.resolve(revision)]:
        raise UsageError(f"{location} has no commit {revision}.")
    return source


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
        source = source_with(project.repository, project.commit)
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
