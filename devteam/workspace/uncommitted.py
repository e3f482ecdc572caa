"""Makes a commit of uncommitted work, from a copy of the index. No branch moves, and no file of the user's changes."""

import os
import shutil
import tempfile
from pathlib import Path

from devteam.core.errors import UsageError
from devteam.workspace.privacy import is_secret
from devteam.workspace.repository import Repository, entries, file_at


def commit_of_work(repository: Repository, head: str, *, only_staged: bool) -> tuple[str, list[str]]:
    """The commit, and the new files that it leaves out: secrets, and repositories of their own."""
    with tempfile.TemporaryDirectory() as scratch:
        index = str(Path(scratch, "index"))
        if (original := _index_of(repository)).is_file():
            shutil.copy2(original, index)  # With its time, by which git knows the entries that it must check again.

        def listed(*options: str) -> list[str]:
            return entries(repository.git("ls-files", "-z", *options, GIT_INDEX_FILE=index))

        if listed("--unmerged"):
            raise UsageError("Some files have unresolved conflicts. Resolve and stage them first.")
        left_out: list[str] = []
        if not only_staged:
            new = listed("--others", "--exclude-standard")
            left_out = [path for path in new if not (file := file_at(repository.root / path)) or is_secret(path, file)]
            paths = [*listed("--modified"), *(path for path in new if path not in left_out)]
            listing = b"".join(os.fsencode(path) + b"\0" for path in paths)
            update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            repository.git("-c", "core.safecrlf=false", *update, stdin=listing, GIT_INDEX_FILE=index)
        tree = repository.git("write-tree", GIT_INDEX_FILE=index)
    return repository.commit_tree(head, tree, "user", "Staged work" if only_staged else "Uncommitted work"), left_out


def _index_of(repository: Repository) -> Path:
    """`git commit -a` and `git commit PATH` give their hook another index, which holds what is being committed."""
    given = Path(os.getenv("GIT_INDEX_FILE", "")).resolve()
    return given if given.parent == repository.git_folder and given.is_file() else repository.git_folder / "index"
