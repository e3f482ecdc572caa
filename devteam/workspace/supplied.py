"""Reads the folder of files that a new app starts from."""

import os
import posixpath
import re
import shutil
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

from devteam.core.errors import UnusableReply, UsageError
from devteam.sandbox.protocol import File
from devteam.workspace.paths import folders_of, safe_path
from devteam.workspace.privacy import is_secret
from devteam.workspace.repository import Repository, file_at

_LEFT_OUT = {".git", ".devteam", ".venv", "venv", "node_modules", "__pycache__", ".pytest_cache", ".DS_Store"}
_MOST_BYTES = 50_000_000


def supplied_files(folder: Path) -> tuple[dict[str, File], list[str]]:
    """The folder's files, and the paths that are left out because they are secret, encrypted, ignored or links."""
    if not folder.is_dir():
        raise UsageError(f"--from {folder} is no folder.")
    paths, nested = [], []
    for place, folders, names in os.walk(folder):
        nested += [Path(place)] if ".git" in (*folders, *names) and Path(place) != folder else []
        links = [name for name in folders if Path(place, name).is_symlink()]
        folders[:] = [name for name in folders if name not in _LEFT_OUT]
        paths += [Path(place, name).relative_to(folder).as_posix() for name in names + links if name not in _LEFT_OUT]
    private = _ignored_or_filtered(folder, paths)
    for inner in nested:
        prefix = f"{inner.relative_to(folder).as_posix()}/"
        own = [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]
        private |= {prefix + path for path in _ignored_or_filtered(inner, own)}
    left_out = [path for path in paths if path in private or not _may_be_copied(folder, path)]
    paths = sorted(set(paths) - set(left_out))
    if not paths:
        raise UsageError(f"--from {folder} has no file to start with.")
    if sum((folder / path).stat().st_size for path in paths) > _MOST_BYTES:
        raise UsageError(f"--from {folder} holds more than {_MOST_BYTES // 10**6} MB. Give only what the app needs.")
    return {path: file for path in paths if (file := file_at(folder / path))}, sorted(left_out)


def _ignored_or_filtered(folder: Path, paths: list[str]) -> set[str]:
    """The paths that git would ignore or filter, by the folder's own rules and by any repository around it."""
    found, rules = set[str](), b""
    with suppress(UsageError):
        repository = Repository(folder)
        place = repository.folder_of(folder)
        rooted = {f"{place}/{path}" if place else path: path for path in paths}
        found |= {rooted[path] for path, name in repository.filters(None, rooted).items() if name != "lfs"}
        # The user named this folder. If git ignores all of it, only the rules for names can tell its files apart.
        if not (place and repository.ignored([place, f"{place}/{uuid.uuid4().hex}"])):
            return found | {rooted[path] for path in repository.ignored(rooted)}
        above = [repository.root / parent / ".gitignore" for parent in ["", *folders_of(place)]]
        rules = b"\n".join(path.read_bytes() for path in above if path.is_file())
    with tempfile.TemporaryDirectory() as scratch:
        alone = Repository.create(Path(scratch))
        for path in [path for path in paths if posixpath.basename(path) in (".gitignore", ".gitattributes")]:
            (alone.root / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / path, alone.root / path)
        (alone.git_folder / "info").mkdir()
        (alone.git_folder / "info" / "exclude").write_bytes(re.sub(rb"(?m)^/?\*+\r?$", b"", rules))
        filtered = {path for path, name in alone.filters(None, paths).items() if name != "lfs"}
        return found | filtered | alone.ignored(paths)


def _may_be_copied(folder: Path, path: str) -> bool:
    try:
        is_plain_file = safe_path(path) == path and not (folder / path).is_symlink()
    except UnusableReply:
        return False
    return is_plain_file and not is_secret(path, file_at(folder / path) or File(b""))
