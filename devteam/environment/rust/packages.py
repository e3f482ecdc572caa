"""Reads Cargo.toml and rust-toolchain: where the packages and workspaces are, and which Rust they need."""

import posixpath
import re
import tomllib
from collections.abc import Sequence
from typing import Any

from devteam.environment.compilers import Wanted, dotted, numbers_in
from devteam.environment.conda import Choice
from devteam.environment.manifests import MALFORMED, joined, text_at, under, upwards
from devteam.sandbox.protocol import Files

MANIFEST = "Cargo.toml"
_PIN_FILES = ("rust-toolchain", "rust-toolchain.toml")  # In rustup's order.


def table_at(files: Files, folder: str, name: str = MANIFEST) -> dict[str, Any]:
    """A file that is missing or unreadable gives an empty table. Cargo says best what is wrong with it."""
    try:
        return tomllib.loads(text_at(files, folder, name))
    except MALFORMED:
        return {}


def entry_of(table: object, *keys: str) -> Any:
    """The value under these keys, or None."""
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def package_of(files: Files, folder: str) -> str | None:
    """The nearest folder with a manifest, at or above this one."""
    return next((place for place in upwards(folder) if joined(place, MANIFEST) in files), None)


def workspace_of(files: Files, package: str) -> str:
    """The folder of a package's lock file and `target`, which is its own unless it is a workspace's member."""
    if isinstance(named := entry_of(table_at(files, package), "package", "workspace"), str):
        return joined(package, named)
    for place in upwards(package):
        workspace = table_at(files, place).get("workspace")
        if workspace is None:
            continue
        excluded, members = (
            {joined(place, str(p)) for p in entry_of(workspace, k) or []} for k in ("exclude", "members")
        )
        if package in members or excluded.isdisjoint(upwards(package)):
            return place
    return package


def packages_in(files: Files, folder: str) -> list[str]:
    """The folders with a manifest at or below a folder, without vendored crates."""
    found = [joined(folder, posixpath.dirname(p)) for p in under(folder, files) if posixpath.basename(p) == MANIFEST]
    vendored = {place for place in found if joined(place, ".cargo-checksum.json") in files}
    return sorted(place for place in found if vendored.isdisjoint(upwards(place)))


def members_of(files: Files, root: str) -> list[str]:
    return [package for package in packages_in(files, root) if workspace_of(files, package) == root]


def channel_of(files: Files, folder: str) -> tuple[str, str]:
    """The toolchain that rustup would use in a folder, and the file that names it. Both are empty if none does."""
    for path in (joined(place, name) for place in upwards(folder) for name in _PIN_FILES):
        if path in files:
            lines = re.findall(r"(?m)^\s*([\w.-]+)\s*$", text_at(files, "", path))  # The older form is only a name.
            return str(entry_of(table_at(files, "", path), "toolchain", "channel") or "".join(lines[:1])), path
    return "", ""


def wanted_rust(files: Files, folders: Sequence[str]) -> Wanted:
    """A toolchain file names the version. `rust-version` is only the least, so without such a file the newest runs."""
    pins = sorted({pin for folder in folders if (pin := channel_of(files, folder))[0] not in ("", "stable")})
    minimums = []
    for root in {workspace_of(files, package_of(files, folder) or "") for folder in folders}:
        for member in members_of(files, root):
            table = table_at(files, member)
            for text in (entry_of(part, "package", "rust-version") for part in (table, table.get("workspace"))):
                if isinstance(text, str):
                    minimums.append((numbers_in(text), f"{text} or later ({joined(member, MANIFEST)})"))
    least, shown = max(minimums, default=((), ""))

    floor = f">={dotted(least or (1,))}"
    choices = [Choice((f"rust {floor}",))]
    if named := max((numbers_in(channel) for channel, _ in pins), default=()):
        series, following = dotted(named[:2]), dotted((named[0], named[1] + 1))
        exact = [Choice((f"rust =={dotted(named)},{floor}",))] * any(c.count(".") == 2 for c, _ in pins)
        # An earlier release stands in before a later one, so that no newer API passes by mistake.
        earlier, later = f"rust <{following},{floor}", f"rust >={series},{floor}"
        choices = [*exact, Choice((earlier,)), Choice((later,), "lowest-direct")]
    if pins:
        shown = " and ".join(f"{channel} ({path})" for channel, path in pins)
    pin_files = {path: files[path] for _, path in pins}
    return Wanted(shown, least, choices, lambda version: all(_is_of(version, c) for c, _ in pins), pin_files)


def _is_of(version: str, channel: str) -> bool:
    """Another patch release has the same features."""
    if numbers := numbers_in(channel):
        return numbers_in(version)[:2] == numbers[:2]
    return channel.partition("-")[0] in version
