"""Turns files as git stores them into files as a checkout on Linux has them, and back. It runs no filter program."""

import hashlib
import re
from contextlib import suppress
from dataclasses import replace

from devteam.sandbox.protocol import FILE_LIMIT_MB, File, Files
from devteam.workspace.repository import Repository

_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize (\d+)\n")
_LFS_TOTAL_MB = 512  # The sandbox keeps its files in memory.


class Checkout:
    """Converts files by the attributes of one commit. Converting a file twice does no harm."""

    def __init__(self, repository: Repository, commit: str) -> None:
        self._repository, self._commit = repository, commit
        self._attributes: dict[str, dict[str, str]] = {}
        self._converted: dict[tuple[str, bytes], File] = {}
        self._lfs_room = _LFS_TOTAL_MB * 2**20

    def of(self, files: Files) -> dict[str, File]:
        if unknown := files.keys() - self._attributes.keys():
            self._attributes |= self._repository.attributes(self._commit, unknown)
        for path, file in files.items():
            if (path, file.digest) not in self._converted:
                self._converted[path, file.digest] = file if file.link else self._convert(path, file)
        return {path: self._converted[path, file.digest] for path, file in files.items()}

    def stored(self, path: str, file: File) -> File:
        """What `git add` would store for a file that a command wrote."""
        attributes, data = self._repository.attributes(self._commit, [path])[path], file.data
        if encoding := attributes.get("working-tree-encoding"):
            with suppress(LookupError, UnicodeError):
                data = data.decode(encoding.removesuffix("-BOM")).removeprefix("\ufeff").encode()
        is_text = attributes.get("text") != "unset" and attributes.keys() & {"text", "eol"} and b"\0" not in data
        return replace(file, data=data.replace(b"\r\n", b"\n") if is_text else data)

    def unfetched(self) -> list[str]:
        """The files in Git LFS that stay pointers."""
        files = self._repository.files(self._commit)
        return sorted(
            path
            for path, file in self.of(files).items()
            if self._attributes[path].get("filter") == "lfs" and _LFS_POINTER.match(file.data)
        )

    def _convert(self, path: str, file: File) -> File:
        attributes, data = self._attributes[path], file.data
        if pointer := _LFS_POINTER.match(data):
            content = self._lfs_content(path, pointer[1].decode(), int(pointer[2]))
            return file if content is None else replace(file, data=content)
        if not attributes or b"\0" in data:
            return file
        text = attributes.get("text")
        if attributes.get("eol") == "crlf" and text != "unset" and not (text == "auto" and b"\r" in data):
            data = re.sub(rb"(?<!\r)\n", b"\r\n", data)
        if encoding := attributes.get("working-tree-encoding"):
            with suppress(LookupError, UnicodeError):
                mark = "\ufeff" if encoding.endswith("-BOM") else ""
                data = (mark + data.decode()).encode(encoding.removesuffix("-BOM"))
        return file if data == file.data else replace(file, data=data)

    def _lfs_content(self, path: str, digest: str, size: int) -> bytes | None:
        """A file's content from LFS's store, or else from the working tree if it is this very version there."""
        if size > min(FILE_LIMIT_MB * 2**20, self._lfs_room):
            return None
        store = self._repository.common_folder / "lfs" / "objects"
        for source in (store / digest[:2] / digest[2:4] / digest, self._repository.root / path):
            with suppress(OSError):
                if source.stat().st_size == size and hashlib.sha256(data := source.read_bytes()).hexdigest() == digest:
                    self._lfs_room -= size
                    return data
        return None
