"""Unpacks wheels for the sandbox's Python, with uv. That runs none of their code, so it can happen on the host."""

import ast
import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from packaging.specifiers import SpecifierSet

from devteam.core.errors import NotPrepared
from devteam.core.text import output_text, shorten
from devteam.environment.python.interpreter import Interpreter, scripts_in
from devteam.environment.python.needs import name_of, requirement_in
from devteam.environment.python.source_index import Release, SourceIndex
from devteam.environment.python.uv import obtain_uv, run_apart

_MOST_BUILDS = 3  # Of one package. A conflict would otherwise have every release of it compiled.
_GLIBC_TARGETS = (17, 28, *range(31, 41))
_NO_SOLUTION = "No solution found"
# As in `a==1.0 has no usable wheels`, `all versions of a have no ...` and `all of: a<1 a>2 have no ...`.
_WITHOUT_WHEELS = re.compile(r"(all of:(?:\s+[\w.-]+[<>=!~]\S*)+|\S+)\s+ha(?:s|ve) no (?:usable )?wheels")


class NoSuchWheel(NotPrepared):
    """The index has no wheel that fits, and none could be built."""

    def __init__(self, lines: Sequence[str], cause: str) -> None:
        super().__init__(
            f"Cannot install {', '.join(lines)}: {cause} Check the names, or give an --image that has them."
        )
        self.cause = cause


class NotBuilt(Exception):
    """A source package's build failed. The text is the cause, in a line."""


@dataclass
class Wheels:
    """Fills the folder `target`, and never with an `excluded` package. `notes` say what had to give way.

    A package that has no wheel goes to `build`, if that is given, which puts one into the folder `built`.
    """

    python: Interpreter
    target: Path
    notes: list[str]
    excluded: Sequence[str] = ()
    build: Callable[[Release, bytes, Path], None] | None = None
    built: Path = Path()
    _tried: set[Release] = field(default_factory=set)
    _failures: dict[str, str] = field(default_factory=dict)  # Why a package could not be built, by its name.

    def install(self, wanted: Sequence[str], required: Sequence[str] = (), pins: Sequence[str] = ()) -> None:
        """A locked version, and then one of the `wanted`, gives way if there is no solution with it."""
        lines, kept = [*required, *wanted], list(pins)
        while complaint := self._solve(lines, kept):
            named = set(re.findall(r"[\w.-]*\w", complaint)) & set(map(name_of, kept))
            if named:
                kept = [pin for pin in kept if name_of(pin) not in named]
            elif (possible := self._possible(wanted, required)) != lines:
                lines, kept = possible, list(pins)
            elif kept:
                kept = []
            else:
                raise NoSuchWheel(lines, self._why(complaint))
        installed = {name_of(path.name.partition("-")[0]) for path in self.target.glob("*.dist-info")}
        if freed := sorted({name_of(pin) for pin in pins if pin not in kept} & installed):
            note = f"The locked versions of {', '.join(freed)} could not be had, so others are used."
            self.notes.append(" ".join([note, *(self._failures[name] for name in freed if name in self._failures)]))
        _write_scripts(self.target)

    def _possible(self, wanted: Sequence[str], required: Sequence[str]) -> list[str]:
        lines = list(required)
        if complaint := self._solve(lines, (), "--dry-run"):
            raise NoSuchWheel(lines, self._why(complaint))
        for line in wanted:
            if complaint := self._solve([*lines, line], (), "--dry-run"):
                if (note := f"{line} is not installed: {self._why(complaint)}") not in self.notes:
                    self.notes.append(note)
            else:
                lines.append(line)
        return lines

    def _solve(self, lines: Sequence[str], pins: Sequence[str], *flags: str) -> str:
        """Runs uv, and again after each wheel that is built. A new wheel may need more packages that have none."""
        while (complaint := self._uv(lines, pins, *flags)) and self._build_one(complaint, lines, pins):
            pass
        return complaint

    def _build_one(self, complaint: str, lines: Sequence[str], pins: Sequence[str]) -> bool:
        """Builds the newest fitting release of a package for which uv found no wheel. Returns whether it has."""
        if not self.build:
            return False
        for name, ranges in _without_wheels(complaint).items():
            release = (
                None if name in self._failures else _choose(self._sources.releases(name, self.python.version), ranges)
            )
            if not release or release in self._tried:
                continue
            is_only_locked = name in map(name_of, pins) and not any(
                name_of(one) == name and "==" in one for one in lines
            )
            if release.has_linux_wheels and is_only_locked:
                continue  # The release is older than this Python and would rarely compile, so the lock gives way.
            if sum(one.name == release.name for one in self._tried) >= _MOST_BUILDS:
                self._failures[name] = f"{name} has no wheel, and its last {_MOST_BUILDS} releases do not fit the rest."
                continue
            self._tried.add(release)
            try:
                self.build(release, self._sources.download(release), self.built)
                return True
            except NotBuilt as error:
                cause = str(error).rstrip(".")
                self._failures[name] = f"{name} {release.version} has no wheel, and could not be built: {cause}."
        return False

    def _why(self, complaint: str) -> str:
        failures = [self._failures[name] for name in _without_wheels(complaint) if name in self._failures]
        return " ".join(failures) or _cause(complaint)

    @cached_property
    def _sources(self) -> SourceIndex:
        """uv itself says where it looks, since its own settings count too."""
        command = [obtain_uv(), "pip", "compile", "-", "--offline", "--emit-index-url", "--emit-find-links"]
        listing = output_text(run_apart([*command, "--python", sys.executable, *self._index_flags]).stdout)

        def values(flag: str, text: str) -> list[str]:
            return re.findall(rf"(?m)^--{flag}[ =](.+)", text)

        flags = "\n".join(self._index_flags)
        return SourceIndex(
            [] if "--no-index" in flags else values("extra-index-url", listing) + values("index-url", listing),
            values("find-links", listing),
            searches_all=bool(values("index-strategy", flags)),
            certificates="".join(values("cert", flags)),
            trusted_hosts=values("trusted-host", flags),
        )

    def _uv(self, lines: Sequence[str], pins: Sequence[str], *flags: str) -> str:
        """Runs `uv pip install`. Returns why there is no solution, or nothing if it succeeded."""
        if not lines:
            return ""
        command = [obtain_uv(), "pip", "install", "--quiet", "--color=never", "--only-binary=:all:", "--system-certs"]
        command += ["--python", sys.executable, "--python-version", self.python.version, "--link-mode=copy"]
        command += ["--python-platform", self._platform, "--target", str(self.target), *self._index_flags, *flags]
        command += ["--compile-bytecode"] if matches_host(self.python) else []
        if self._tried:  # The flag replaces any folders that uv's own settings name.
            command += [f"--find-links={place}" for place in (self.built, *self._sources.flat)]
        ended = run_apart(command, {"--requirements": lines, "--constraints": pins, "--excludes": self.excluded})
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
        listing = run_apart([sys.executable, "-m", "pip", "config", "list"])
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


def _without_wheels(complaint: str) -> dict[str, list[SpecifierSet]]:
    """The ranges of versions that uv would have taken if they had wheels, by the package's name."""
    ranges: dict[str, list[SpecifierSet]] = {}
    for subject in _WITHOUT_WHEELS.findall(complaint):
        for requirement in filter(None, map(requirement_in, subject.removeprefix("all of:").split())):
            ranges.setdefault(name_of(requirement.name), []).append(requirement.specifier)
    return ranges


def _choose(releases: list[Release], ranges: list[SpecifierSet]) -> Release | None:
    """The newest that fits. A yanked release or a pre-release is taken only if nothing else does."""
    fitting = [one for one in releases if any(wanted.contains(one.version, prereleases=True) for wanted in ranges)]
    return min(fitting, key=lambda release: (release.is_yanked, release.version.is_prerelease), default=None)
