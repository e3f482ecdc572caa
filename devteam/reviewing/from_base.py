"""The change under review is untrusted, so what a team's `run` and `call` steps execute comes from the base branch."""

import importlib.abc
import re
import sys
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from devteam.environment.manifests import under
from devteam.sandbox.protocol import File, Files
from devteam.workspace.check_inputs import CheckFiles
from devteam.workspace.repository import applied

# A tool reads its settings from these, and some of them are programs.
_TOOL_SETTINGS = re.compile(r"\..+|.+\.config\.\w+|.+\.(toml|ini|cfg)|package\.json")


def with_scripts_from_base(command: str, files: Files, base_files: Files, folder: str) -> dict[str, File]:
    """The change's `files`, but with the base's version of the command's scripts and of tools' settings."""
    inputs = CheckFiles([command], base_files, (), folder)
    beside = {f"{folder}/{name}".lstrip("/") for name in under(folder, {*files, *base_files}) if _is_settings(name)}
    return applied({path: base_files.get(path) for path in {*inputs.frozen, *inputs.doubtful, *beside}}, files)


@contextmanager
def module_from_base(path: str, base_files: Files) -> Iterator[Path]:
    """A temporary copy of the base's version of a module, with the files that are in its folder."""
    folder = path.rpartition("/")[0]
    with tempfile.TemporaryDirectory() as scratch:
        for other, file in base_files.items():
            if other.rpartition("/")[0] == folder and not file.link:
                Path(scratch, other.rpartition("/")[2]).write_bytes(file.data)
        yield Path(scratch, path.rpartition("/")[2])


@contextmanager
def imports_refused(paths: Collection[Path]) -> Iterator[None]:
    """Python cannot import these files meanwhile, although the project's folder may be on its path."""
    finder = _RefusingFinder(paths)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


class _RefusingFinder(importlib.abc.MetaPathFinder):
    def __init__(self, paths: Collection[Path]) -> None:
        self._paths = paths

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        others = (finder for finder in list(sys.meta_path) if not isinstance(finder, _RefusingFinder))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.origin and {Path(spec.origin).absolute(), Path(spec.origin).resolve()} & {*self._paths}:
            raise ImportError(f"{spec.origin} is part of the change under review, so it is not imported")
        return None


def _is_settings(name: str) -> bool:
    return "/" not in name and bool(_TOOL_SETTINGS.fullmatch(name))
