"""Fast-forwards the branch that the user has checked out. git can fail halfway, and then all is put back.

A process that is killed puts nothing back. So a journal is written first, by which the next landing does that.
"""

import json
import os
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from devteam.core.errors import Unavailable
from devteam.core.text import write_whole
from devteam.sandbox.protocol import File
from devteam.workspace.paths import folders_of
from devteam.workspace.repository import GitRefused, Repository, entries, file_at

_IN_THE_WAY = re.compile(r"would be (overwritten|removed)|would lose untracked|not uptodate")
_BUSY = re.compile(r"not concluded|unmerged|resolve your current index|\.lock': File exists|Not possible to fast")
_MERGE = ("merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures")
_STATUS = ("status", "--porcelain", "-z", "--no-renames", "--ignored", "--untracked-files=all")
_PREFIX, _JOURNAL = "devteam-landing-", "journal.json"
_LONGEST_LANDING_SECONDS = 300


class _Journal(BaseModel):
    """`paths` are the files that the landing changes, and in which the user had no uncommitted work."""

    base: str
    head: str
    branch: str
    paths: list[str]


def fast_forward(repository: Repository, base: str, head: str) -> str | None:
    """Returns the obstacle, if the merge would disturb the user's work. A disk fault raises, with nothing changed."""
    names = entries(repository.git("diff-tree", "-r", "-z", "--name-only", "--no-renames", base, head))
    status = repository.git(*_STATUS, "--", *(f":(literal){name}" for name in names), GIT_OPTIONAL_LOCKS="0")
    dirty = {entry[3:] for entry in entries(status)}
    journal = _Journal(base=base, head=head, branch=repository.branch() or "", paths=sorted(set(names) - dirty))
    names += [folder for name in names for folder in folders_of(name)]
    paths = [repository.git_folder / "index", *(repository.root / name for name in sorted(set(names)))]
    with tempfile.TemporaryDirectory(dir=repository.git_folder, prefix=_PREFIX) as scratch:
        backup = _Backup(paths, Path(scratch))
        with FileLock(Path(scratch, "lock")):
            write_whole(Path(scratch, _JOURNAL), json.dumps(journal.model_dump()))
            return _merge(repository, base, head, backup)


def undo_killed_landing(repository: Repository) -> bool:
    """Puts back what a killed landing left half done, but nothing that the user has edited since."""
    was_killed = False
    for path in repository.git_folder.glob(f"{_PREFIX}*/{_JOURNAL}"):
        try:
            with FileLock(path.with_name("lock"), timeout=0):
                journal = _Journal(**json.loads(path.read_bytes()))
                _remove_stale_locks(repository, journal, since=path.stat().st_mtime)
                if repository.resolve("HEAD") == journal.base:
                    _put_back(repository, journal)
                    was_killed = True
        except Timeout:
            continue  # Its process is still at work.
        shutil.rmtree(path.parent)
    return was_killed


def _merge(repository: Repository, base: str, head: str, backup: "_Backup") -> str | None:
    try:
        repository.git(*_MERGE, "--no-squash", head)
    except GitRefused as error:
        if _IN_THE_WAY.search(str(error)):
            return "it would touch your uncommitted work"
        if _BUSY.search(str(error)):
            return "git is busy with something else"
        backup.restore()
        raise Unavailable(
            f"The work could not land, and your files are as they were: {error}. "
            "Check the disk's space and permissions."
        ) from error
    except KeyboardInterrupt:
        if repository.resolve("HEAD") == base:
            backup.restore()
        raise
    return None


def _remove_stale_locks(repository: Repository, journal: _Journal, since: float) -> None:
    """A lock that is older than the journal, or much younger, belongs to some other git command."""
    locks = [repository.git_folder / f"{name}.lock" for name in ("index", "HEAD", "ORIG_HEAD")]
    for lock in [*locks, repository.common_folder / f"refs/heads/{journal.branch}.lock"]:
        if lock.exists() and since <= lock.stat().st_mtime <= since + _LONGEST_LANDING_SECONDS:
            lock.unlink()


def _put_back(repository: Repository, journal: _Journal) -> None:
    """git removes a file and then writes the new one. So one that it touched is gone, or is a start of the new."""
    before, after = repository.files(journal.base), repository.files(journal.head)
    touched = []
    for path in journal.paths:
        found = file_at(repository.root / path)
        if not found:
            touched.append(path)
        elif path in after and _with_unix_lines(after[path]).startswith(_with_unix_lines(found).removesuffix(b"\r")):
            touched.append(path)
            (repository.root / path).unlink()
    listing = b"".join(os.fsencode(path) + b"\0" for path in touched)
    if touched:
        reset = ("reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", journal.base)
        repository.git(*reset, stdin=listing, GIT_LITERAL_PATHSPECS="1")
        listing = b"".join(os.fsencode(path) + b"\0" for path in touched if path in before)
        repository.git("checkout-index", "--force", "--index", "-z", "--stdin", stdin=listing)


def _with_unix_lines(file: File) -> bytes:
    return file.data.replace(b"\r\n", b"\n")


class _Backup:
    """git replaces a file and never writes into it. So a hard link keeps the old one, and needs no room."""

    def __init__(self, paths: list[Path], scratch: Path) -> None:
        self._absent = [path for path in paths if not os.path.lexists(path)]
        files = [path for path in paths if path.is_symlink() or path.is_file()]
        self._copies = {path: scratch / str(number) for number, path in enumerate(files)}
        for path, copy in self._copies.items():
            try:
                os.link(path, copy, follow_symlinks=False)
            except (OSError, NotImplementedError):  # The git folder is on another disk, or this one has no links.
                shutil.copy2(path, copy, follow_symlinks=False)

    def restore(self) -> None:
        for path in reversed(self._absent):
            with suppress(OSError):
                path.rmdir() if path.is_dir() and not path.is_symlink() else path.unlink()
        for path, copy in self._copies.items():
            if not os.path.lexists(path) or _stamp(path) != _stamp(copy):
                with suppress(OSError):
                    path.rmdir()  # A folder took the file's place.
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(copy, path)


def _stamp(path: Path) -> tuple[int, int, int]:
    status = path.lstat()
    return status.st_mtime_ns, status.st_size, status.st_mode
