"""devteam's own pytest, lent to sandboxes that have none. It is pure Python."""

from importlib.metadata import distribution
from pathlib import Path

from devteam.sandbox.protocol import File, Files

PYTESTS_PACKAGES = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")


def pytest_paths() -> list[Path]:
    """The modules of pytest and its dependencies, and their metadata, which pytest reads too."""
    paths = set()
    for installed in map(distribution, PYTESTS_PACKAGES):
        tops = {file.parts[0] for file in installed.files or []} - {"..", "__pycache__"}
        paths |= {Path(str(installed.locate_file(top))) for top in tops}
    return sorted(paths)


def pytest_files() -> Files:
    return {
        file.relative_to(path.parent).as_posix(): File(file.read_bytes())
        for path in pytest_paths()
        for file in ([path] if path.is_file() else path.rglob("*"))
        if file.is_file() and file.suffix != ".pyc"
    }
