"""Names the packages that the build files of Go, Rust and Java take from outside the repository."""

import posixpath
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_PATTERNS = {
    "go.mod": r"(?m)(?:^\s*(?:require\s+)?|=>\s*)([\w-]+\.[\w./~-]+)\s+v\d",
    "pom.xml": r"(?s)<(?:dependency|plugin|extension)>.*?<artifactId>\s*([^<\s]+)",
    ".gradle": r"""['"][\w.-]+\.[\w-]+:([\w.-]+)[:'"]|['"]junit:(junit)|\bname\s*[:=]\s*['"]([\w.-]+)['"],\s*version""",
}
_PATTERNS |= dict.fromkeys((".gradle.kts", ".versions.toml"), _PATTERNS[".gradle"])


def outside_packages(path: str, text: str) -> set[str]:
    """It is empty for any other file. A crate from git or from another registry is named by that address."""
    name = posixpath.basename(path)
    if name == "Cargo.toml":
        with suppress(ValueError, RecursionError):
            return set(_crates(tomllib.loads(text)))
    pattern = next((pattern for ending, pattern in _PATTERNS.items() if name.endswith(ending)), None)
    return set(map("".join, re.findall(pattern, text))) if pattern else set()


def is_build_file(path: str) -> bool:
    return path.endswith(("Cargo.toml", *_PATTERNS))


def _crates(table: dict[str, Any], lists_crates: bool = False) -> Iterator[str]:
    for key, value in table.items():
        details = value if isinstance(value, dict) else {}
        if not lists_crates:
            for inner in details.values() if key == "patch" else [details]:
                if isinstance(inner, dict):
                    yield from _crates(inner, key.endswith("dependencies") or key in ("patch", "replace"))
        elif source := details.get("git") or details.get("registry-index") or details.get("registry"):
            yield str(source)
        elif not ("path" in details or details.get("workspace")):
            yield str(details.get("package", key))
