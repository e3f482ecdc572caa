"""Finds the runs and experiments under a folder. Nothing else is ever opened."""

import os
from collections.abc import Iterator
from pathlib import Path

from devteam.core.errors import UsageError
from devteam.core.text import well_formed
from devteam.storage.folder import FOLDER_NAME, RunFolder

_DEEPEST = 4  # workspaces/EXPERIMENT/runs/TRIAL
_UNVISITED = {"node_modules", "__pycache__", "site-packages"}


class Library:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise UsageError(f"{root} is not a folder. Name a run, an experiment, or a folder that holds some.")
        self.root = root.resolve().parent if root.resolve().name == FOLDER_NAME else root.resolve()
        self._folders: dict[str, RunFolder] = {}

    def scan(self) -> dict[str, RunFolder]:
        """Every run and experiment by name. A name from a request is looked up here, and never becomes a path."""
        self._folders = dict(self._walk())
        return self._folders

    def folder(self, name: str, holding: str) -> RunFolder:
        folder = self._folders.get(name) or self.scan().get(name)
        if not folder or not folder.has(holding) or not self._is_contained(folder):
            raise LookupError(name)
        return folder

    def name_of(self, directory: Path) -> str:
        return well_formed(directory.relative_to(self.root).as_posix())

    def _walk(self) -> Iterator[tuple[str, RunFolder]]:
        for place, children, _ in os.walk(self.root):
            directory = Path(place)
            depth = len(directory.relative_to(self.root).parts)
            children[:] = sorted(c for c in children if depth < _DEEPEST and c[0] != "." and c not in _UNVISITED)
            name = self.name_of(directory)
            # A review keeps its run in the git folder.
            for label, home in ((name, directory), (f"{name}/@review", directory / ".git" / "devteam")):
                if os.path.isdir(home / FOLDER_NAME):
                    earlier = sorted((home / FOLDER_NAME).glob("earlier/*"))
                    folders = {label: RunFolder(directory, home / FOLDER_NAME)}
                    folders |= {f"{label}/@{path.name}": RunFolder(directory, path) for path in earlier}
                    yield from ((key, folder) for key, folder in folders.items() if self._is_contained(folder))

    def _is_contained(self, folder: RunFolder) -> bool:
        """False if a link leads out of the root."""
        try:
            return all(path.resolve().is_relative_to(self.root) for path in (folder.path, *folder.path.iterdir()))
        except OSError:
            return False
