"""Reads the files in which projects describe themselves, and finds the projects in a repository."""

import posixpath
from collections.abc import Iterable

from devteam.core.text import decode, unix_lines
from devteam.sandbox.protocol import Files
from devteam.workspace.paths import is_test_path

PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "tox.ini", "tox.toml", "requirements.txt")
NODE_MANIFEST = "package.json"
OTHER_MANIFESTS = ("go.mod", "Cargo.toml", "pom.xml", "build.gradle", "build.gradle.kts", "Gemfile", "composer.json")
# Folders that hold something other than the project itself.
SIDE_FOLDERS = {
    "bench", "benchmark", "benchmarks", "demo", "demos", "doc", "docs", "example", "examples", "fixtures",
    "node_modules", "samples", "site-packages", "templates", "third_party", "vendor", "vendored", "_vendor",
}  # fmt: skip
TASK_FILES = ("Makefile", "justfile", "noxfile.py")
_MEMBER_FOLDERS = ("packages", "apps", "libs", "services")
# A file that is not what its name promises raises one of these, somewhere on the way.
MALFORMED = (ValueError, TypeError, AttributeError, LookupError, SyntaxError, RecursionError)


def text_at(files: Files, folder: str, name: str) -> str:
    file = files.get(joined(folder, name))
    decoded = decode(file.data) if file and not file.link else None
    return unix_lines(decoded.text).removeprefix("\ufeff") if decoded else ""


def joined(folder: str, path: str) -> str:
    """Paths are relative to the repository's root, which is the empty folder."""
    normal = posixpath.normpath(posixpath.join(folder, path))
    return "" if normal == "." else normal


def under(folder: str, paths: Iterable[str]) -> list[str]:
    """The paths that lie inside a folder, made relative to it."""
    prefix = f"{folder}/" if folder else ""
    return [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]


def upwards(folder: str) -> list[str]:
    """The folder, and then each of its parents up to the repository's root."""
    return [folder, *upwards(posixpath.dirname(folder))] if folder else [""]


def has_any(files: Files, folder: str, names: Iterable[str]) -> bool:
    return any(joined(folder, name) in files for name in names)


def is_aside(path: str) -> bool:
    """Whether a file is in a hidden folder or one of the SIDE_FOLDERS. A monorepo's `packages/templates` is none."""
    folders = path.split("/")[:-1]
    pairs = zip(["", *folders], folders, strict=False)
    return any(
        (part in SIDE_FOLDERS and parent not in _MEMBER_FOLDERS) or part.startswith(".") for parent, part in pairs
    )


def folders_with(files: Files, names: Iterable[str], folder: str = "") -> list[str]:
    """The projects at or below a folder, leaving out those that are a test's data or an example."""
    wanted = set(names)
    found = [p for p in under(folder, files) if posixpath.basename(p) in wanted and not is_aside(p)]
    return sorted({joined(folder, posixpath.dirname(path)) for path in found if not is_test_path(path)})


def outermost_with(files: Files, names: Iterable[str], folder: str) -> list[str]:
    """The projects below a folder that lie inside no other project below it."""
    found = [place for place in folders_with(files, names, folder) if place != folder]
    return [place for place in found if set(upwards(posixpath.dirname(place))).isdisjoint(found)]


def project_folder(files: Files, folder: str) -> str:
    """The project that a folder is part of."""
    names = (*PYTHON_MANIFESTS[:4], NODE_MANIFEST, *OTHER_MANIFESTS)
    return next((place for place in upwards(folder) if has_any(files, place, names)), "")
