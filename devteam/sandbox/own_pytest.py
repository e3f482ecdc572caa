"""devteam's own pytest, lent to sandboxes that have none. It is pure Python."""

import importlib.util
from pathlib import Path

_MODULES = ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py")


def pytest_paths() -> list[Path]:
    specs = [spec for name in _MODULES if (spec := importlib.util.find_spec(name)) and spec.origin]
    return [
        Path(str(spec.origin)).parent if spec.submodule_search_locations else Path(str(spec.origin)) for spec in specs
    ]
