"""Finds and reads the YAML files under `roles/`: the user's first, then the shipped ones."""

import copy
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from devteam.core.errors import UsageError
from devteam.core.schema import suggest
from devteam.core.text import read_text
from devteam.core.trust import is_tracked
from devteam.team.yaml_reader import parse_yaml

_PACKAGE = Path(__file__).resolve().parents[1]
SHIPPED = _PACKAGE / "roles" if (_PACKAGE / "roles").is_dir() else _PACKAGE.parent / "roles"
USER_ROLES = Path("roles")
_SUFFIXES = (".yaml", ".yml")
_parse_shipped = cache(parse_yaml)  # One run reads the same files several times.


def read_map(path: Path, max_bytes: int = 1_000_000) -> dict[str, Any]:
    text = read_text(path, max_bytes)
    document = copy.deepcopy(_parse_shipped(text, path)) if path.is_relative_to(SHIPPED) else parse_yaml(text, path)
    if not isinstance(document, dict):
        raise UsageError(f"{path} should hold a map of keys to values.")
    return document


def named_files(subfolder: str, user_roles: Path = USER_ROLES) -> dict[str, list[Path]]:
    """The files of each name in a subfolder of `roles/`. The user's come before the shipped one."""
    found: dict[str, list[Path]] = {}
    for root in dict.fromkeys((user_roles.resolve(), SHIPPED)):
        for path in sorted((root / subfolder).glob("*")):
            if path.suffix in _SUFFIXES:
                found.setdefault(path.stem, []).append(path)
    return found


def read_extended(name: str, subfolder: str, user_roles: Path = USER_ROLES) -> list[tuple[Path, dict[str, Any]]]:
    """Reads a file by its name or path, and the files that it extends. The named file comes last."""
    layers: list[tuple[Path, dict[str, Any]]] = []
    named = named_files(subfolder, user_roles)
    wanted: Any = name
    while wanted is not None:
        source = f"{layers[0][0]}: extends: " if layers else ""
        if not isinstance(wanted, str):
            raise UsageError(f"{source}should be one name or path.")
        beside = layers[0][0].parent if layers else Path()
        candidates = [beside / wanted] if is_path(wanted) else named.get(wanted, [])
        if not candidates:
            raise UsageError(f"{source}there is no '{wanted}' among the {subfolder}. {suggest(wanted, named)}")
        # A user's file may extend the shipped one that it hides.
        already_read = {path.resolve() for path, _ in layers}
        unread = [path for path in candidates if path.resolve() not in already_read]
        if not unread:
            raise UsageError(f"{source}'{wanted}' leads back to this file. Remove one of the extends keys.")
        layers.insert(0, (unread[0], read_map(unread[0])))
        wanted = layers[0][1].get("extends")
    return layers


def is_path(name: str) -> bool:
    return name.endswith(_SUFFIXES) or "/" in name


def is_shipped(path: Path) -> bool:
    return path.resolve().is_relative_to(SHIPPED)


def own_files(name: str, layers: list[tuple[Path, dict[str, Any]]], subfolder: str) -> list[Path]:
    """The layers that are the user's own: untracked, and named by the user or by another such file."""
    own = []
    for path, layer in reversed(layers):
        # By a shipped file's name, the user may have meant the shipped file, or have taken a command's default.
        hides_shipped = not is_path(name) and (SHIPPED / subfolder / f"{name}.yaml").exists()
        if hides_shipped or is_shipped(path) or is_tracked(path):
            break
        own.append(path)
        name = layer.get("extends", "")
    return own


def merge(base: Any, override: Any) -> Any:
    """Maps merge at every depth. Any other value, such as a list, replaces."""
    if isinstance(base, dict) and isinstance(override, dict):
        return base | {key: merge(base.get(key), value) for key, value in override.items()}
    return override


def overridden(document: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A copy with a value set at each dotted key, such as `roles.tester.temperature` or `chain[3].loop.max`."""
    document = copy.deepcopy(document)
    for key, value in changes.items():
        *path, last = [int(part) if part.isdecimal() else part for part in re.split(r"[.\[\]]+", key.strip("]"))]
        place: Any = document
        try:
            for part in path:
                if isinstance(place, dict) and place.get(part) is None:
                    place[part] = {}
                place = place[part]
            place[last] = value
        except (IndexError, TypeError) as error:
            raise UsageError(f"Cannot set {key}: the file has no such place. Lists count from 0.") from error
    return document
