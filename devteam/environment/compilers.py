"""What the toolchains of Go and Rust share: the versions that a project accepts, and a C compiler."""

import posixpath
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from devteam.core.errors import NotPrepared
from devteam.environment.conda import Choice
from devteam.environment.ecosystem import Built, Environment, Layer, Toolchain
from devteam.environment.network import users_variables
from devteam.sandbox.protocol import Files, LayerBuilder, Sandbox, text_file
from devteam.storage.event_log import EventLog

Version = tuple[int, ...]
# Debian's compiler and not conda-forge's, which would not see the libraries that a set-up command installs.
INSTALL_C = """command -v cc && command -v c++ && command -v pkg-config || {
  apt-get update -qq && apt-get install -y -qq --no-install-recommends gcc g++ libc6-dev pkg-config &&
  rm -rf /var/lib/apt/lists/*
}"""
# Shell code that fills a writable build cache from the layer's. The large files, which are never rewritten, are links.
SEED_CACHE = """seed_cache() (
  from=$1 to=$2; shift 2
  [ -d "$from" ] && mkdir "$to" 2>/dev/null || exit 0
  cp -rs "$from/." "$to" && cd "$from" && find . -type f ! \\( "$@" \\) | tar -cf - -T - | tar -xf - -C "$to"
)
"""


@dataclass(frozen=True)
class Wanted:
    """The versions of a compiler that a project accepts."""

    shown: str  # As in "1.22 (go.mod)". It is empty if the project names no version.
    least: Version  # No earlier version may run.
    choices: Sequence[Choice]
    is_named: Callable[[str], bool]  # Whether a version is one that the project names, and so no stand-in.
    files: Files  # The files by which a version manager in the image chooses a version.


class CompilerToolchain(Toolchain):
    """Checks the compiler's version. A stand-in is named, and a version that the project rules out refuses to run."""

    name: str
    program: str
    version_command: str

    def __init__(self, sandbox: Sandbox, log: EventLog) -> None:
        super().__init__(sandbox, log)
        self._versions: dict[tuple[str | None, str], str] = {}  # By the layer's key and the wanted versions.
        self._refusal = ""

    def wanted(self, environment: Environment, files: Files) -> Wanted | None:
        """None if the project does not need this compiler."""
        raise NotImplementedError

    def to_install(self, environment: Environment, files: Files) -> Wanted | None:
        return self.wanted(environment, files) if environment.installs and self.sandbox.name == "docker" else None

    def activate(self, environment: Environment, files: Files, layer: Layer | None) -> Built:
        gap, refusal = "", ""
        if wanted := self.wanted(environment, files):
            version, needed = self._version(wanted, layer), f"{self.name} {wanted.shown}".strip()
            if not version or numbers_in(version) < wanted.least:
                gap = (
                    f"The project needs {needed}, but the sandbox has {version or 'none'}. {self._remedy(environment)}"
                )
                refusal = gap
            elif not wanted.is_named(version):
                gap = f"The project names {needed}, but {self.name} {version} runs in its place."
        if refusal != self._refusal:
            script = text_file(f"#!/bin/sh\necho {shlex.quote(refusal)} >&2\nexit 127\n")
            self.sandbox.install(f"refused-{self.program}", {self.program: script} if refusal else {})
            self._refusal = refusal
        return Built(gaps=[gap] if gap else [])

    def _remedy(self, environment: Environment) -> str:
        if self.sandbox.name != "docker":
            return "With Docker, devteam would fetch it."
        cause = "It could not be had from conda-forge. " if environment.installs else ""
        return f"{cause}Give an --image that has it, or install it with --setup-command."

    def _version(self, wanted: Wanted, layer: Layer | None) -> str:
        key = layer.key if layer else None, wanted.shown
        if key not in self._versions:
            self.sandbox.load(wanted.files, posixpath.dirname(next(iter(wanted.files), "")))
            printed = self.sandbox.run(self.version_command, 60).stdout
            found = re.search(r"\d+\.\d+\S*", printed)
            self._versions[key] = found[0] if found else ""
        return self._versions[key]


def reporting_path(program: str) -> str:
    """Shell code that puts the program's reporting script first on the path, or its refusal if there is one."""
    return (
        f'command -v {program} >/dev/null && PATH="$DEVTEAM_TOOLS/checks/{program}:$PATH"\n'
        f'[ -f "$DEVTEAM_TOOLS/refused-{program}/{program}" ] && PATH="$DEVTEAM_TOOLS/refused-{program}:$PATH"\n'
    )


def numbers_in(version: str) -> Version:
    """`go1.22.3` gives (1, 22, 3), and `1.23rc1` gives (1, 23, 0). A text with no version gives ()."""
    found = re.search(r"(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?", version)
    return tuple(map(int, found.groups("0"))) if found else ()


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def install_c_compiler(builder: LayerBuilder) -> None:
    if (outcome := builder.run(INSTALL_C, {}, users_variables())).exit_code:
        raise NotPrepared(
            f"Cannot install a C compiler:\n{outcome.ending}\nCheck the network, or give an --image that has the tools."
        )


def run_or_raise(builder: LayerBuilder, script: str, files: Files, purpose: str) -> None:
    if (outcome := builder.run(script, files, {})).exit_code:
        raise NotPrepared(f"Cannot {purpose}:\n{outcome.ending}")
