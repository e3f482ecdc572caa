"""Installs linters into the layer. Each gets a folder of its own, where the project's tests cannot import from."""

import json
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from devteam.core.errors import NotPrepared
from devteam.environment.conda import Choice, install_from_conda
from devteam.environment.ecosystem import Environment, Layer, Toolchain
from devteam.environment.linters.tools import Linter
from devteam.environment.node.packages import node_fetch
from devteam.environment.python.interpreter import NoPython
from devteam.environment.python.needs import name_of
from devteam.environment.python.toolchain import PythonToolchain
from devteam.environment.python.wheels import NoSuchWheel, Wheels, index_variables, matches_host
from devteam.sandbox.protocol import Files, LayerBuilder, digest_of, text_file

# The sandbox's usual Python runs the tool, so that a type checker finds the project's packages behind the tool's own.
_PYTHON_LAUNCHER = """#!/bin/sh
own="$DEVTEAM_LAYER/{folder}"
PYTHONPATH="$own${{PYTHONPATH:+:$PYTHONPATH}}" PYRIGHT_PYTHON_IGNORE_WARNINGS=1 exec "$own/bin/{program}" "$@"
"""
_LAUNCHER = '#!/bin/sh\nexec "$DEVTEAM_LAYER/{folder}/{program}" "$@"\n'


class LintersNotFetched(NotPrepared):
    """A download failed that may succeed next time, so the layer must not be cached without it."""


class LintToolchain(Toolchain):
    """With a `failure`, it installs nothing."""

    def __init__(self, python: PythonToolchain) -> None:
        super().__init__(python.sandbox, python.log)
        self._python, self.failure = python, ""

    def layer_key(self, environment: Environment, files: Files) -> object:
        wanted = [(one.tool.program, one.packages) for one in environment.linters if one.packages]
        if self.failure or not wanted:
            return None
        return wanted, environment.python.pins, sorted(index_variables().items()), _PYTHON_LAUNCHER

    def fill_layer(self, environment: Environment, files: Files, builder: LayerBuilder, layer: Layer) -> None:
        launchers: dict[str, str] = {}
        for linter in [one for one in environment.linters if one.packages]:
            if (path := f"{launchers_of(linter)}/{linter.tool.program}") in launchers:
                continue
            self.log.progress(f"fetching {linter.packages[0]}")
            try:
                launchers[path] = self._install(linter, environment, builder)
            except (NoSuchWheel, NoPython) as error:
                launchers[path] = _refusal(str(error))
            except NotPrepared as error:
                raise LintersNotFetched(f"{linter.tool.program} is not installed. {error}") from error
            launchers.setdefault(f"bin/{linter.tool.program}", launchers[path])  # For the roles' commands.
        _add_programs(builder, launchers)

    def _install(self, linter: Linter, environment: Environment, builder: LayerBuilder) -> str:
        """Returns the script that starts the tool."""
        folder, program = _folder_of(linter), linter.tool.program
        if linter.tool.family == "python":
            self._install_wheels(linter.packages, environment, folder, builder)
            return _PYTHON_LAUNCHER.format(folder=folder, program=program)
        if self.sandbox.name != "docker":
            return _refusal(f"Fetching {program} needs Docker.")
        if linter.tool.family == "node":
            _install_from_npm(linter.packages, folder, builder)
            return _LAUNCHER.format(folder=f"{folder}/node_modules/.bin", program=program)
        if install_from_conda(builder, folder, [Choice(linter.packages)], program):
            return _LAUNCHER.format(folder=f"{folder}/bin", program=program)
        return _refusal(f"conda-forge has no {linter.packages[0]}.")

    def _install_wheels(
        self, lines: Sequence[str], environment: Environment, folder: str, builder: LayerBuilder
    ) -> None:
        """What the tool shares with the project, such as Django for its stubs, keeps the project's version."""
        needs, exact = environment.python, {name_of(line) for line in lines if "==" in line}
        pins = [line for line in [*needs.pins, *needs.requirements] if name_of(line) not in exact]
        notes: list[str] = []
        with tempfile.TemporaryDirectory() as scratch:
            wheels = Wheels(self._python.interpreter, Path(scratch, folder), notes, needs.local_names)
            wheels.install(lines[1:], lines[:1], pins)
            builder.add(Path(scratch))
        if not matches_host(self._python.interpreter):  # The layer is read-only later, so each run would compile it.
            builder.run(
                f'$(command -v python || command -v python3) -I -m compileall -qq "$DEVTEAM_LAYER/{folder}"', {}, {}
            )
        for note in notes:
            self.log.notice(f"For {name_of(lines[0])}: {note}", warning=True)


def launchers_of(linter: Linter) -> str:
    """The folder of the layer whose one program starts this linter. A project may use two versions of a tool."""
    return f"{_folder_of(linter)}-start"


def _folder_of(linter: Linter) -> str:
    return f"linters/{linter.tool.program}-{digest_of({}, linter.packages)[:8]}"


def _install_from_npm(packages: Sequence[str], folder: str, builder: LayerBuilder) -> None:
    parts = [package.rpartition("@") if "@" in package[1:] else (package, "", "latest") for package in packages]
    manifest = json.dumps({"dependencies": {name: version for name, _, version in parts}})
    fetch = node_fetch({f".devteam-{folder}/package.json": text_file(manifest)}, f".devteam-{folder}", {})
    assert fetch
    keep = f'mkdir -p "$DEVTEAM_LAYER/linters" && mv .devteam-{folder} "$DEVTEAM_LAYER/{folder}"'
    command = f"({fetch.command}) && {keep} && rm -rf .devteam-linters .devteam-certificates /tmp/devteam"
    if (outcome := builder.run(command, fetch.files, fetch.variables)).exit_code:
        raise NotPrepared(f"Cannot fetch {', '.join(packages)}:\n{outcome.ending}")


def _refusal(cause: str) -> str:
    return f"#!/bin/sh\necho {shlex.quote(cause)} >&2\nexit 127\n"


def _add_programs(builder: LayerBuilder, scripts: Mapping[str, str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for name, script in scripts.items():
            path = Path(scratch, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(script, encoding="utf-8")
            path.chmod(0o755)
        builder.add(Path(scratch))
