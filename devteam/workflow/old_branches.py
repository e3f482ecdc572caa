"""Which of the branches that runs left in a repository can go without a loss."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from devteam.core.errors import UsageError
from devteam.core.events import Finished
from devteam.storage.event_log import read_events
from devteam.storage.folder import RunFolder
from devteam.workspace.branch import RunBranch, run_branches
from devteam.workspace.paths import folders_of
from devteam.workspace.repository import Repository, entries


@dataclass(frozen=True)
class OldBranch:
    """`kept` says why the branch is not to be deleted unasked. One that `is_in_use` is not deleted at all."""

    repository: Repository
    branch: RunBranch
    kept: str
    is_in_use: bool

    def remove(self) -> bool:
        """Returns False, and deletes nothing, if the branch is in use or has moved since it was looked at."""
        name = self.branch.name
        if self.is_in_use or self.repository.resolve(f"refs/heads/{name}") != self.branch.commit:
            return False
        # Unlike `update-ref`, this command also refuses a branch that is being rebased or bisected.
        return self.repository.ask("branch", "--delete", "--force", name) is not None


def old_branches(repository: Repository) -> list[OldBranch]:
    branches = run_branches(repository)
    runs = dict(_runs(repository)) if branches else {}
    found = []
    for branch in branches:
        folders = [folder for folder, run_id in runs.items() if branch.run and run_id.startswith(branch.run)]
        is_running = any(folder.is_locked() for folder in folders)
        if branch.is_checked_out:
            kept = "it is checked out"
        elif is_running:
            kept = "its run is going on"
        elif any(map(_can_be_resumed, folders)):
            kept = "its run can be resumed"
        else:
            kept = "" if branch.has_landed else "its work has not landed"
        found.append(OldBranch(repository, branch, kept, is_running or branch.is_checked_out))
    return found


def _runs(repository: Repository) -> Iterator[tuple[RunFolder, str]]:
    """Each project's latest run and each latest review, in all the working trees, with the run's id."""
    common = repository.common_folder
    places = [common / "devteam", *common.glob("worktrees/*/devteam")]
    listing = repository.git("worktree", "list", "--porcelain").split("\n")
    roots = {
        repository.root,
        *(Path(line.removeprefix("worktree ")) for line in listing if line.startswith("worktree ")),
    }
    for root in roots:
        with suppress(UsageError):  # A working tree that was deleted.
            paths = entries(Repository(root).git("ls-files", "-z", "--cached", "--others", "--directory"))
            places += [root / folder for folder in {"", *(folder for path in paths for folder in folders_of(path))}]
    for folder in map(RunFolder, places):
        # Read as plain JSON, since a run of a later release would be refused, and can still be resumed by that one.
        with suppress(OSError, ValueError, KeyError, TypeError):
            yield folder, str(json.loads((folder.path / "run.json").read_bytes())["run"]["id"])


def _can_be_resumed(folder: RunFolder) -> bool:
    events = read_events(folder.events)[0] if folder.events.exists() else []
    results = [event.result for event in events if isinstance(event, Finished)]
    return all(result.verdict == "stopped" or result.proposed_tests for result in results)
