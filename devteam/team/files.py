"""Finds the files under `roles/`, the user's first. Reads YAML within limits, and with errors that name the line."""

import copy
import re
from collections.abc import Hashable, Mapping
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from devteam.core.errors import UsageError
from devteam.core.schema import pasting_advice, suggest
from devteam.core.text import read_text
from devteam.core.trust import is_tracked

_PACKAGE = Path(__file__).resolve().parents[1]
SHIPPED = _PACKAGE / "roles" if (_PACKAGE / "roles").is_dir() else _PACKAGE.parent / "roles"
USER_ROLES = Path("roles")
_SUFFIXES = (".yaml", ".yml")
_MAX_DEPTH = 64
_MAX_REPEATED = 1_000_000  # Characters, where each value also counts as ten.
_USUAL_ADVICE = " Indent with spaces, and quote text that holds ':' or '{'."


class _Mistake(yaml.MarkedYAMLError):
    """An error whose message already says how to fix it."""

    def __init__(self, problem: str, place: Any) -> None:
        super().__init__(problem=problem, problem_mark=place.start_mark)


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys, deep nesting, and aliases that would expand to a huge document."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = self._repeated = 0
        self._measures: dict[yaml.Node, tuple[int, int]] = {}  # Each node's size and height, with aliases expanded.

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        height = 1
        if isinstance(event, yaml.AliasEvent) and event.anchor in self.anchors:
            if self.anchors[event.anchor] not in self._measures:
                raise _Mistake(f"the alias *{event.anchor} stands inside itself", event)
            size, height = self._measures[self.anchors[event.anchor]]
            self._repeated += size
        if self._repeated > _MAX_REPEATED:
            raise _Mistake(f"aliases repeat too much: the limit is {_MAX_REPEATED:,} characters", event)
        if self._depth + height > _MAX_DEPTH:
            raise _Mistake(f"this is nested too deeply: the limit is {_MAX_DEPTH} levels", event)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if node not in self._measures:
            self._measures[node] = self._measure(node)
        return node

    def _measure(self, node: yaml.Node) -> tuple[int, int]:
        if isinstance(node, yaml.ScalarNode):
            return 10 + len(node.value), 1
        children = chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
        measures = [self._measures[child] for child in children]
        return 10 + sum(size for size, _ in measures), 1 + max((height for _, height in measures), default=0)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, KeyError, AttributeError, OverflowError) as error:
            kind = node.tag.rpartition(":")[2].replace("timestamp", "date")
            problem = f"{str(node.value)[:40]} is not a valid {kind}. Correct it, or put it in quotes"
            raise _Mistake(problem, node) from error

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise _Mistake(f"'{key.value}' is given twice", key)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, source: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        where = f"{source}, line {mark.line + 1}" if mark else source
        advice = "" if isinstance(error, _Mistake) else pasting_advice(text) or _USUAL_ADVICE
        raise UsageError(f"{where}: {problem}.{advice}") from error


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
