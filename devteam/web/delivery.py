"""What came of a run: the files at its verdict's commit, and for a trial, its hidden checks."""

import base64
from typing import Any

from devteam.core.errors import UsageError
from devteam.core.result import Result
from devteam.experiments.results import RESULTS_FILE, read_rows
from devteam.experiments.summary import outcome_of
from devteam.scaffold.readme import SCREENSHOT
from devteam.storage.folder import RunFolder
from devteam.web.code import diff_of, file_of
from devteam.web.library import Library
from devteam.workflow.record import RunRecord
from devteam.workspace.paths import is_test_path
from devteam.workspace.repository import Repository
from devteam.workspace.source import app_sources

_MOST_FILES = 60


def repository_of(folder: RunFolder) -> Repository:
    if not (folder.directory / ".git").exists():  # Or git would look in the folders above.
        raise UsageError("The run's git repository is gone, so its code cannot be shown.")
    return Repository(folder.directory)


def delivered(folder: RunFolder, record: RunRecord, result: Result) -> dict[str, Any]:
    """All of a new app's files, with its own code first. Of a project's, those that differ from the base."""
    repository, base = repository_of(folder), record.job.get("base")
    commit, start = (repository.resolve(name) if name else None for name in (result.commit, base))
    if not commit or (base and not start):
        raise UsageError("The run's commits are no longer in its repository, so its code cannot be shown.")
    files, before = repository.files(commit), repository.files(start)
    own = {path: file for path, file in files.items() if file != before.get(path)}
    picture, sources = own.pop(SCREENSHOT, None), app_sources(own)
    paths = sorted(own, key=lambda path: (path not in sources, not is_test_path(path), path))
    return {
        "files": [file_of(path, own[path]) for path in paths[:_MOST_FILES]],
        "more": len(paths[_MOST_FILES:]),
        "diff": diff_of(repository, start, commit) if start else None,
        "screenshot": picture and f"data:image/png;base64,{base64.b64encode(picture.data).decode()}",
    }


def trial_of(library: Library, folder: RunFolder) -> dict[str, Any] | None:
    """None unless the run is a trial of an experiment that the library holds."""
    root = folder.directory.parent.parent
    if not (root / RESULTS_FILE).resolve().is_relative_to(library.root):
        return None
    for row in read_rows(root / RESULTS_FILE):
        if root / row.run == folder.directory:
            facts = row.model_dump(include={"task", "arm", "seed", "solved", "hidden", "failed_checks", "cause"})
            experiment = library.name_of(root) if RunFolder(root).has("conclusion") else None
            return facts | {"outcome": outcome_of(row), "experiment": experiment}
    return None
