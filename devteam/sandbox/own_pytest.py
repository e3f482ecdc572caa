"""devteam's own pytest, lent to sandboxes that have none. It is pure Python."""

from importlib.metadata import distribution
from pathlib import Path

_DISTRIBUTIONS = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")


def pytest_paths() -> list[Path]:
    """Their modules and their metadata, which pytest reads too."""
    paths = set()
    for installed in map(distribution, _DISTRIBUTIONS):
        tops = {file.parts[0] for file in installed.files or []} - {"..", "__pycache__"}
        paths |= {Path(str(installed.locate_file(top))) for top in tops}
    return sorted(paths)
