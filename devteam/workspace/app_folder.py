"""A new app's folder. It shows the run's latest commit, and whatever a person put in the way is saved first."""

import os

from devteam.sandbox.protocol import File, Files
from devteam.storage.event_log import EventLog
from devteam.workspace.paths import folders_of
from devteam.workspace.repository import Repository, file_at

APP_BRANCH = "main"
_KEPT = "kept-"


class AppFolder:
    def __init__(self, repository: Repository, log: EventLog) -> None:
        self._repository, self._log = repository, log
        self._last: str | None = None
        # The run's lock is held, so these were left by a process that was killed.
        for lock in (*repository.git_folder.glob("*.lock"), *repository.git_folder.glob("refs/**/*.lock")):
            lock.unlink()

    def reset_to(self, commit: str) -> None:
        repository = self._repository
        tip, is_checked_out = repository.resolve(f"refs/heads/{APP_BRANCH}"), repository.branch() == APP_BRANCH
        kept = tip
        if is_checked_out:
            in_the_way = self._untracked_in_the_way(repository.files(tip), repository.files(commit))
            if in_the_way or repository.is_dirty(untracked="no"):
                kept = self._commit_edits(tip, in_the_way)
        if kept and (kept != tip or (tip != self._last and repository.has_foreign_commits(kept, commit))):
            name = repository.own_branch_name(f"{_KEPT}{kept[:8]}")
            repository.set_reference(f"refs/heads/{name}", kept)
            self._log.notice(f"Your edits in the app's folder were saved on the branch {name}.", warning=True)
        if is_checked_out:
            # Without conversion, so that the folder holds exactly what was tested.
            repository.git("-c", "core.autocrlf=false", "reset", "--quiet", "--hard", commit)
        else:
            repository.set_reference(f"refs/heads/{APP_BRANCH}", commit)
        self._last = commit

    def remarks(self) -> list[str]:
        """Sentences for the verdict on what a person did in the folder during the run."""
        repository = self._repository
        patterns = (f"refs/heads/devteam{separator}{_KEPT}*" for separator in "/-")
        kept = repository.git("for-each-ref", "--format=%(refname:strip=2)", *patterns).split()
        remarks = [f"Your edits during the run are not in the app. They are on {', '.join(kept)}."] if kept else []
        if repository.branch() != APP_BRANCH:
            remarks.append(f"The app is on the branch {APP_BRANCH}, which is not checked out.")
        elif repository.resolve("HEAD") != self._last or repository.is_dirty(untracked="no"):
            remarks.append("The app's folder has edits of yours, which were not checked.")
        return remarks

    def _untracked_in_the_way(self, old: Files, new: Files) -> dict[str, File]:
        """The untracked and ignored files that git would overwrite without a word on the way from `old` to `new`."""
        root, names = self._repository.root, set[str]()
        for path in new.keys() - old.keys():
            names.update(folders_of(path), [path])
            for folder, _, files in os.walk(root / path):
                names.update(os.path.relpath(os.path.join(folder, name), root).replace(os.sep, "/") for name in files)
        found = {name: file_at(root / name) for name in names - old.keys()}
        return {name: file for name, file in found.items() if file and file != new.get(name)}

    def _commit_edits(self, tip: str | None, untracked: Files) -> str:
        repository = self._repository
        has_staged_edits = tip and repository.ask("diff-index", "--cached", "--quiet", tip) is None
        if has_staged_edits and (staged := repository.ask("write-tree")):  # They can differ from what is on the disk.
            tip = repository.commit_tree(tip, staged, "user", "Staged edits")
        changes = dict.fromkeys(repository.files(tip)) | repository.working_files() | dict(untracked)
        return repository.commit(tip, changes, "user", "Edits made during the run")
