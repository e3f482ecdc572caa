"""A git repository. Commits are made from objects alone, so the user's index, hooks and tree play no part."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import closing
from difflib import SequenceMatcher
from pathlib import Path
from typing import TYPE_CHECKING, Any

from devteam.run.errors import Unavailable, UsageError
from devteam.run.folder import FOLDER_NAME
from devteam.sandbox.protocol import File, Files

if TYPE_CHECKING:
    from git import Repo

_SETTINGS = ("core.hooksPath=" + os.devnull, "core.fsmonitor=false", "core.quotePath=false", "gc.auto=0")
_LINK, _EXECUTABLE, _PLAIN = "120000", "100755", "100644"


class GitRefused(Unavailable):
    """A git command failed."""


def _gitpython() -> Any:
    # GitPython's import fails without git, with a message meant for programmers.
    if not shutil.which(os.getenv("GIT_PYTHON_GIT_EXECUTABLE", "git")):
        raise Unavailable("git is not installed. Install it from https://git-scm.com/downloads.")
    import git

    return git


class Repository:
    def __init__(self, folder: Path) -> None:
        git = _gitpython()
        try:
            self._repo: Repo = git.Repo(folder, search_parent_directories=True)
        except (git.InvalidGitRepositoryError, git.NoSuchPathError) as error:
            raise UsageError(f"{folder} is not a git repository. Check the path, or run 'git init' there.") from error
        if self._repo.bare:
            raise UsageError(f"{folder} is a bare repository. Use a clone with a working tree.")
        self.root, self.git_folder = Path(self._repo.working_dir).resolve(), Path(self._repo.git_dir).resolve()
        self._blobs: dict[str, bytes] = {}

    @classmethod
    def create(cls, folder: Path) -> "Repository":
        """Safe to repeat."""
        _gitpython().Git(folder).init(initial_branch="main", template="", env={"GIT_DIR": str(folder / ".git")})
        return cls(folder)

    def close(self) -> None:
        self._repo.close()

    def git(self, *arguments: str, stdin: bytes | None = None, **variables: str) -> str:
        command = ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments]
        with tempfile.TemporaryFile() as source:
            source.write(stdin or b"")
            source.seek(0)
            answer: Any = self._repo.git.execute(
                command,
                istream=source,
                env=variables,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
            )
        status, output, complaint = answer
        if status:
            raise GitRefused(f"git {arguments[0]} failed in {self.root}: {complaint.strip()}")
        return bytes(output).decode(errors="surrogateescape")

    def ask(self, *arguments: str, stdin: bytes | None = None) -> str | None:
        """For commands whose failure is an answer."""
        try:
            return self.git(*arguments, stdin=stdin)
        except GitRefused:
            return None

    def resolve(self, name: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")

    def branch(self) -> str | None:
        return self.ask("symbolic-ref", "--quiet", "--short", "HEAD")

    def project(self) -> str:
        """Names the project in memory. Its remote comes first, so that every clone is the same project."""
        if not (remote := self.ask("config", "--get", "remote.origin.url")):
            return str(self.root)
        location = remote.partition("://")[2] or remote.replace(":", "/", 1)
        return location.rpartition("@")[2].rstrip("/").removesuffix(".git").lower()

    def files(self, commit: str | None) -> dict[str, File]:
        files = {}
        for entry in _entries(self.git("ls-tree", "-r", "-z", commit)) if commit else []:
            details, _, path = entry.partition("\t")
            mode, kind, blob = details.split()
            if kind == "blob" and not {"..", ".git", FOLDER_NAME}.intersection(path.lower().split("/")):
                if blob not in self._blobs:
                    self._blobs[blob] = self._repo.git.get_object_data(blob)[3]
                files[path] = File(self._blobs[blob], mode == _EXECUTABLE, mode == _LINK)
        return files

    def working_files(self) -> dict[str, File]:
        files = {}
        for name in _entries(self.git("ls-files", "-z", "--cached", "--others", "--exclude-standard")):
            path = self.root / name
            if path.is_symlink():
                files[name] = File(os.fsencode(path.readlink()), link=True)
            elif path.is_file():
                files[name] = File(path.read_bytes(), os.access(path, os.X_OK) and os.name != "nt")
        return files

    def ignored(self, paths: Iterable[str]) -> set[str]:
        listing = b"".join(os.fsencode(path) + b"\0" for path in paths)
        return set(_entries(self.ask("check-ignore", "--no-index", "-z", "--stdin", stdin=listing) or ""))

    def is_dirty(self) -> bool:
        return bool(self.git("status", "--porcelain", GIT_OPTIONAL_LOCKS="0"))

    def commit(self, parent: str | None, changes: Mapping[str, File | None], author: str, message: str) -> str:
        """A new commit on `parent`, or `parent` itself if nothing differs. None deletes a path. No branch moves."""
        entries = "".join(f"{self._store(file)}\t{path}\0" for path, file in changes.items())
        with tempfile.TemporaryDirectory() as scratch:
            index = str(Path(scratch, "index"))
            if parent:
                self.git("read-tree", parent, GIT_INDEX_FILE=index)
            self.git("update-index", "-z", "--index-info", stdin=os.fsencode(entries), GIT_INDEX_FILE=index)
            tree = self.git("write-tree", GIT_INDEX_FILE=index)
        if parent and tree == self._repo.commit(parent).tree.hexsha:
            return parent
        identity = {"GIT_AUTHOR_NAME": author, "GIT_AUTHOR_EMAIL": f"{author}@devteam.invalid"}
        identity |= {"GIT_COMMITTER_NAME": "devteam", "GIT_COMMITTER_EMAIL": "devteam@devteam.invalid"}
        parents = ["-p", parent] if parent else []
        return self.git("commit-tree", "--no-gpg-sign", *parents, tree, stdin=f"{message}\n".encode(), **identity)

    def point(self, reference: str, commit: str) -> None:
        """Only for devteam's own references, whose stale locks are ours to clear."""
        Path(self._repo.common_dir, f"{reference}.lock").unlink(missing_ok=True)
        self.git("update-ref", reference, commit)

    def show(self, commit: str) -> None:
        """Makes the branch and working tree of a generated app match `commit`, exactly as it was tested."""
        self.git("-c", "core.autocrlf=false", "reset", "--quiet", "--hard", commit)

    def clear_locks(self) -> None:
        for lock in (*self.git_folder.glob("*.lock"), *self.git_folder.glob("refs/**/*.lock")):
            lock.unlink()

    def fast_forward(self, branch: str | None, base: str, commit: str) -> str | None:
        """Lands `commit` on the user's branch. Returns why not, if that would disturb their work."""
        if self.resolve("HEAD") != base and self.ask("diff-tree", "--quiet", "HEAD", commit) is not None:
            return None  # It had landed before the run was cut short.
        if not branch or self.branch() != branch or self.resolve("HEAD") != base:
            return "your branch has moved or is not checked out"
        options = ("--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures")
        if self.ask("merge", *options, commit) is None:
            return "it would touch your uncommitted work, or git is busy"
        return None

    def _store(self, file: File | None) -> str:
        if file is None:
            return "0 " + "0" * 40
        from gitdb import IStream

        blob = self._repo.odb.store(IStream("blob", len(file.data), io.BytesIO(file.data))).hexsha.decode()
        return f"{_LINK if file.link else _EXECUTABLE if file.executable else _PLAIN} {blob}"


def project_at(folder: Path) -> str:
    with closing(Repository(folder)) as repository:
        return repository.project()


def texts_of(files: Files) -> dict[str, str]:
    return {path: file.text or "" for path, file in files.items()}


def rewritten(old: File | None, text: str) -> File:
    """`text` as a file that keeps the old one's encoding, line endings and mode."""
    if old is None or old.text is None:
        return File(text.encode(), executable=text.startswith("#!"))
    encoding = "utf-8-sig" if old.data.startswith(b"\xef\xbb\xbf") else "utf-8"
    if old.text.encode(encoding) != old.data and all(ord(character) < 256 for character in text):
        encoding = "latin-1"
    if "\r\n" in old.text:
        text = _with_endings_of(old.text, text.replace("\r\n", "\n"))
    return File(text.encode(encoding), old.executable)


def _with_endings_of(old: str, new: str) -> str:
    """Lines that stay keep their own ending; new ones get the file's usual one."""
    old_lines, new_lines = old.split("\n"), new.split("\n")
    usual = "\r" if old.count("\r\n") * 2 >= old.count("\n") else ""
    lines = [line + usual for line in new_lines]
    matcher = SequenceMatcher(None, [line.removesuffix("\r") for line in old_lines[:-1]], new_lines)
    for old_start, new_start, size in matcher.get_matching_blocks():
        lines[new_start : new_start + size] = old_lines[old_start : old_start + size]
    return "\n".join([*lines[:-1], new_lines[-1]])


def _entries(listing: str) -> list[str]:
    return [entry for entry in listing.split("\0") if entry]
