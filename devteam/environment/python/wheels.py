"""Unpacks wheels for the sandbox's Python, with uv. That runs none of their code, so it can happen on the host."""

import ast
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from devteam.core.errors import NotPrepared
from devteam.core.text import output_text, shorten
from devteam.environment.python.interpreter import Interpreter, scripts_in
from devteam.environment.python.needs import name_of
from devteam.environment.python.uv import obtain_uv

_SECONDS = 900
_GLIBC_TARGETS = (17, 28, *range(31, 41))
_NO_SOLUTION = "No solution found"


class NoSuchWheel(NotPrepared):
    """The index has no wheel that fits."""


@dataclass
class Wheels:
    """`scratch` is an empty folder, so that no project's settings are found. `notes` say what had to give way."""

    python: Interpreter
    scratch: Path
    notes: list[str] = field(default_factory=list)

    def install(
        self,
        target: Path,
        wanted: Sequence[str],
        required: Sequence[str] = (),
        pins: Sequence[str] = (),
        excluded: Sequence[str] = (),
    ) -> None:
        """A locked version, and then one of the `wanted`, gives way if there is no solution with it."""
        lines, kept = [*required, *wanted], list(pins)
        while complaint := self._uv(target, lines, kept, excluded):
            named = set(re.findall(r"[\w.-]*\w", complaint)) & set(map(name_of, kept))
            if named:
                kept = [pin for pin in kept if name_of(pin) not in named]
            elif (possible := self._possible(target, wanted, required, excluded)) != lines:
                lines, kept = possible, list(pins)
            elif kept:
                kept = []
            else:
                raise _no_wheel(lines, complaint)
        installed = {name_of(path.name.partition("-")[0]) for path in target.glob("*.dist-info")}
        if freed := sorted({name_of(pin) for pin in pins if pin not in kept} & installed):
            self.notes.append(f"The locked versions of {', '.join(freed)} could not be had, so others are used.")
        _write_scripts(target)

    def _possible(
        self, target: Path, wanted: Sequence[str], required: Sequence[str], excluded: Sequence[str]
    ) -> list[str]:
        lines = list(required)
        if complaint := self._uv(target, lines, (), excluded, "--dry-run"):
            raise _no_wheel(lines, complaint)
        for line in wanted:
            if complaint := self._uv(target, [*lines, line], (), excluded, "--dry-run"):
                if (note := f"{line} is not installed: {_cause(complaint)}") not in self.notes:
                    self.notes.append(note)
            else:
                lines.append(line)
        return lines

    def _uv(self, target: Path, lines: Sequence[str], pins: Sequence[str], excluded: Sequence[str], *flags: str) -> str:
        """Runs `uv pip install`. Returns why there is no solution, or nothing if it succeeded."""
        if not lines:
            return ""
        command = [obtain_uv(), "pip", "install", "--quiet", "--color=never", "--only-binary=:all:", "--system-certs"]
        command += ["--python", sys.executable, "--python-version", self.python.version, "--link-mode=copy"]
        command += ["--python-platform", self._platform, "--target", str(target), *self._index_flags, *flags]
        command += ["--compile-bytecode"] if matches_host(self.python) else []
        for flag, listed in (("--requirements", lines), ("--constraints", pins), ("--excludes", excluded)):
            if listed:
                (self.scratch / f"{flag[2:]}.txt").write_text("\n".join(listed), encoding="utf-8")
                command += [flag, f"{flag[2:]}.txt"]
        try:
            ended = subprocess.run(
                command, cwd=self.scratch, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS
            )
        except subprocess.TimeoutExpired as error:
            raise NotPrepared("Fetching the Python packages timed out. Check the network.") from error
        complaint = output_text(ended.stderr)
        if ended.returncode and _NO_SOLUTION not in complaint:
            raise NotPrepared(
                f"Cannot fetch the Python packages: {_cause(complaint)} "
                "Check the network, or give an --image that has them."
            )
        return complaint if ended.returncode else ""

    @property
    def _platform(self) -> str:
        if not self.python.glibc:
            return f"{self.python.machine}-unknown-linux-musl"
        minor = int(self.python.glibc.split(".")[1])
        return f"{self.python.machine}-manylinux_2_{max((m for m in _GLIBC_TARGETS if m <= minor), default=17)}"

    @cached_property
    def _index_flags(self) -> list[str]:
        """uv does not read pip's settings, which is where most users have named their index."""
        listing = subprocess.run([sys.executable, "-m", "pip", "config", "list"], cwd=self.scratch, capture_output=True)
        found = re.findall(r"^(global|install|:env:)\.([\w-]+)=(.*)$", output_text(listing.stdout), re.MULTILINE)
        strongest_last = sorted(found, key=lambda entry: ["global", "install", ":env:"].index(entry[0]))
        settings = {key: ast.literal_eval(value.strip()) for _, key, value in strongest_last}
        flags = ["--index-strategy=unsafe-best-match"] if "extra-index-url" in settings else []  # As pip chooses.
        flags += ["--no-index"] if settings.get("no-index", "").lower() in ("1", "true", "yes", "on") else []
        if os.getenv("UV_DEFAULT_INDEX") or os.getenv("UV_INDEX_URL"):
            settings.pop("index-url", None)
        for key in ("index-url", "extra-index-url", "find-links", "trusted-host", "cert"):
            values = [value for value in settings.get(key, "").split() if key == "trusted-host" or _exists(value)]
            flags += [f"--{key}={value}" for value in values]
        return flags


def matches_host(python: Interpreter) -> bool:
    """Whether files that the host compiles are of use to this Python."""
    return python.minor == f"{sys.version_info.major}.{sys.version_info.minor}"


def index_variables() -> dict[str, str]:
    """The variables that choose the package index. Another index may have other packages under the same names."""
    return {name: value for name, value in os.environ.items() if re.fullmatch(r"(PIP|UV)_.*(INDEX|LINKS).*", name)}


def _exists(location: str) -> bool:
    """pip passes over a folder that is not there, and uv does not."""
    return location.startswith("http") or os.path.exists(location.removeprefix("file://"))


def _write_scripts(target: Path) -> None:
    """Replaces the scripts that uv wrote, since those name the host's Python."""
    for listing in target.glob("*.dist-info/entry_points.txt"):
        (target / "bin").mkdir(exist_ok=True)
        for name, launcher in scripts_in(output_text(listing.read_bytes())).items():
            (target / "bin" / name).write_bytes(launcher.data)
            (target / "bin" / name).chmod(0o755)


def _cause(complaint: str) -> str:
    text = re.sub(rf"(?s).*{_NO_SOLUTION}[^\n]*|\n\s*hint:.*|[\u2190-\u25ff]|\b(error|cause):", " ", complaint)
    return shorten(" ".join(text.split()), 400).replace("\n", " ").rstrip(".") + "."


def _no_wheel(lines: Sequence[str], complaint: str) -> NoSuchWheel:
    return NoSuchWheel(
        f"Cannot install {', '.join(lines)} as wheels: {_cause(complaint)} "
        "Check the names, or give an --image that has them."
    )
