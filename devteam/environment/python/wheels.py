"""Unpacks wheels for the sandbox's Python, with uv. That runs none of their code, so it can happen on the host."""

import ast
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock
from packaging.version import Version

from devteam.core.errors import NotPrepared
from devteam.core.settings import cache_folder
from devteam.core.text import output_text, shorten
from devteam.environment.python.interpreter import Interpreter, scripts_in
from devteam.environment.python.needs import name_of

_OLDEST_UV = "0.13.15"
_SECONDS = 900
_GLIBC_TARGETS = (17, 28, *range(31, 41))
_NO_SOLUTION = "No solution found"


class NoSuchWheel(NotPrepared):
    """The index has no wheel that fits."""


@dataclass
class Wheels:
    """Fills the folder `target`, and never with an `excluded` package. `notes` say what had to give way."""

    python: Interpreter
    target: Path
    notes: list[str]
    excluded: Sequence[str] = ()

    def install(self, wanted: Sequence[str], required: Sequence[str] = (), pins: Sequence[str] = ()) -> None:
        """A locked version, and then one of the `wanted`, gives way if there is no solution with it."""
        lines, kept = [*required, *wanted], list(pins)
        while complaint := self._uv(lines, kept):
            named = set(re.findall(r"[\w.-]*\w", complaint)) & set(map(name_of, kept))
            if named:
                kept = [pin for pin in kept if name_of(pin) not in named]
            elif (possible := self._possible(wanted, required)) != lines:
                lines, kept = possible, list(pins)
            elif kept:
                kept = []
            else:
                raise _no_wheel(lines, complaint)
        installed = {name_of(path.name.partition("-")[0]) for path in self.target.glob("*.dist-info")}
        if freed := sorted({name_of(pin) for pin in pins if pin not in kept} & installed):
            self.notes.append(f"The locked versions of {', '.join(freed)} could not be had, so others are used.")
        _write_scripts(self.target)

    def _possible(self, wanted: Sequence[str], required: Sequence[str]) -> list[str]:
        lines = list(required)
        if complaint := self._uv(lines, (), "--dry-run"):
            raise _no_wheel(lines, complaint)
        for line in wanted:
            if complaint := self._uv([*lines, line], (), "--dry-run"):
                if (note := f"{line} is not installed: {_cause(complaint)}") not in self.notes:
                    self.notes.append(note)
            else:
                lines.append(line)
        return lines

    def _uv(self, lines: Sequence[str], pins: Sequence[str], *flags: str) -> str:
        """Runs `uv pip install`. Returns why there is no solution, or nothing if it succeeded."""
        if not lines:
            return ""
        command = [obtain_uv(), "pip", "install", "--quiet", "--color=never", "--only-binary=:all:", "--system-certs"]
        command += ["--python", sys.executable, "--python-version", self.python.version, "--link-mode=copy"]
        command += ["--python-platform", self._platform, "--target", str(self.target), *self._index_flags, *flags]
        command += ["--compile-bytecode"] if matches_host(self.python) else []
        ended = _run(command, {"--requirements": lines, "--constraints": pins, "--excludes": self.excluded})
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
        listing = _run([sys.executable, "-m", "pip", "config", "list"])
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


def obtain_uv() -> str:
    """The path of a recent uv: from devteam's environment, from the PATH, or else fetched once into the cache.

    It takes 39 MB and most users have it, so it is not installed with devteam.
    """
    for folder in (sysconfig.get_path("scripts"), *os.get_exec_path()):
        if program := _recent_uv_in(Path(folder)):
            return program
    own = cache_folder().absolute() / f"uv-{_OLDEST_UV}"
    own.mkdir(parents=True, exist_ok=True)
    with FileLock(own / "lock"):
        if program := _recent_uv_in(own / "bin"):
            return program
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--no-user", "--only-binary=:all:"]
        ended = _run([*command, "--target", str(own), f"uv>={_OLDEST_UV}"])
        if program := _recent_uv_in(own / "bin"):
            return program
    cause = output_text(ended.stderr).strip().rpartition("\n")[2]
    raise NotPrepared(
        f"Python packages are fetched with uv {_OLDEST_UV} or later, and pip could not fetch uv ({cause}). "
        "Install uv on your PATH, or give an --image that has the packages."
    )


def _recent_uv_in(folder: Path) -> str | None:
    program = shutil.which("uv", path=folder)
    if not program or not os.path.isabs(program):  # A relative path could lead into the project.
        return None
    try:
        version = re.match(r"uv (\d+(\.\d+)+)", output_text(_run([program, "--version"]).stdout))
    except OSError:
        return None
    return program if version and Version(version[1]) >= Version(_OLDEST_UV) else None


def _run(command: list[str], lists: Mapping[str, Sequence[str]] = {}) -> subprocess.CompletedProcess[bytes]:
    """Runs in an empty folder, so that no project's settings are found. Each flag of `lists` gets a file of lines."""
    with tempfile.TemporaryDirectory() as scratch:
        for flag, lines in lists.items():
            if lines:
                Path(scratch, f"{flag[2:]}.txt").write_text("\n".join(lines), encoding="utf-8")
                command = [*command, flag, f"{flag[2:]}.txt"]
        try:
            return subprocess.run(command, cwd=scratch, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
        except subprocess.TimeoutExpired as error:
            raise NotPrepared("Fetching the Python packages timed out. Check the network.") from error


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
