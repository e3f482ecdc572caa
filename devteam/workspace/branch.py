"""The branch that a run's commits go on. It never takes anything of a person's with it when it moves."""

import copy
import shlex
from dataclasses import dataclass
from itertools import count

from devteam.core.events import Committed
from devteam.storage.event_log import EventLog
from devteam.workspace.app_folder import APP_BRANCH, AppFolder
from devteam.workspace.landing import fast_forward, undo_killed_landing
from devteam.workspace.repository import Changes, Repository


@dataclass(frozen=True)
class Landing:
    """Where the work is now. `obstacle` says why that is not the user's branch."""

    branch: str
    commit: str
    obstacle: str | None = None
    command: str = ""


@dataclass(frozen=True)
class _Tip:
    commit: str
    is_checked_out: bool


class WorkBranch:
    """A new app is built on `main`, and its folder follows. Work on a project goes on a branch beside the user's.

    Such a branch becomes the user's once they check it out or commit on it. The run then takes the next free name.
    """

    def __init__(self, repository: Repository, log: EventLog, purpose: str, run_id: str, base: str | None) -> None:
        self._repository, self._log, self._run_id, self._base = repository, log, run_id, base
        self._folder = None if base else AppFolder(repository, log)
        self._first_name = repository.own_branch_name(f"{purpose}-{run_id[:6]}") if base else APP_BRANCH
        self.name, self._is_detached = self._first_name, False
        if base and undo_killed_landing(repository):
            log.notice("A landing was killed halfway. Your files are back as they were before it.", warning=True)

    def detached(self) -> "WorkBranch":
        """A copy of this branch that makes commits and moves no reference."""
        branch = copy.copy(self)
        branch._is_detached = True
        return branch

    def commit(self, parent: str | None, changes: Changes, author: str, message: str) -> str:
        """Returns the new head, or `parent` if nothing differs. Repeating a step with the same parent is harmless."""
        old = self._repository.files(parent)
        changes = {path: file for path, file in changes.items() if file != old.get(path)}
        if parent and not changes:
            return parent
        commit = self._repository.commit(parent, changes, author, message)
        self.reset_to(commit)
        self._log.emit(Committed(commit=commit, role=author, paths=sorted(changes)))
        return commit

    def reset_to(self, commit: str) -> None:
        if self._is_detached:
            return
        if self._folder:
            self._folder.reset_to(commit)
            return
        tips = self._tips()
        if name := next((name for name, tip in tips.items() if tip.commit == commit), None):
            self.name = name
        elif tips or commit != self._base:
            names = (self._first_name if number == 1 else f"{self._first_name}-{number}" for number in count(1))
            self.name = next(name for name in names if name not in tips or self._is_ours(tips[name]))
            if tips and self.name not in tips:
                self._log.notice(f"You are using {list(tips)[-1]}, so the work goes on in {self.name}.")
            self._repository.set_reference(f"refs/heads/{self.name}", commit)

    def set_aside(self, commit: str, label: str) -> None:
        """Keeps a commit that the branch is about to leave."""
        self._repository.set_reference(f"refs/devteam/{self._run_id}/{label}", commit)

    def land(self, head: str, target: str | None) -> Landing:
        """Moves the user's branch `target` from the base to `head`, wholly or not at all."""
        assert self._base
        self.reset_to(head)
        merge = f"git merge {shlex.quote(self.name)}"
        if not target:
            return Landing(self.name, head, "you are on no branch", merge)
        tip = self._repository.resolve(f"refs/heads/{target}")
        # A step that was cut short after landing has made its commits anew, so only the files can be compared.
        if not tip or self._repository.ask("diff-tree", "--quiet", tip, head) is None:
            if self._repository.branch() != target:
                switch = f"git switch {shlex.quote(target)}"
                return Landing(self.name, head, f"{target} is not checked out", f"{switch} && {merge}")
            if tip != self._base:
                return Landing(self.name, head, f"{target} has moved", merge)
            if obstacle := fast_forward(self._repository, self._base, head):
                return Landing(self.name, head, obstacle, merge)
            tip = head
        for name, own in self._tips().items():
            if self._is_ours(own):
                self._repository.ask("update-ref", "-d", f"refs/heads/{name}", own.commit)
        return Landing(target, tip)

    def remarks(self) -> list[str]:
        """What a person did here during the run, and where it is now."""
        if self._folder:
            return self._folder.remarks()
        return [
            f"Your commits on {name} are not part of this work, and stay there."
            for name, tip in self._tips().items()
            if self._repository.has_foreign_commits(tip.commit, self._base or "")
        ]

    def _tips(self) -> dict[str, _Tip]:
        form = "--format=%(refname:strip=2) %(objectname) %(if)%(worktreepath)%(then)in-use%(else)free%(end)"
        listing = self._repository.git("for-each-ref", form, f"refs/heads/{self._first_name}*")
        return {name: _Tip(commit, use == "in-use") for name, commit, use in map(str.split, listing.splitlines())}

    def _is_ours(self, tip: _Tip) -> bool:
        return not tip.is_checked_out and not self._repository.has_foreign_commits(tip.commit, self._base or "")
