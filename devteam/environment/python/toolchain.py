"""Provides a sandbox's Python with the packages, with pytest, and with the project itself."""

import base64
import json
import posixpath
import shlex
import sys
import tempfile
from functools import cached_property
from pathlib import Path

from devteam.core.settings import cache_folder
from devteam.core.text import shorten, write_whole
from devteam.environment.ecosystem import Built, Environment, Layer, Toolchain
from devteam.environment.manifests import joined
from devteam.environment.python.interpreter import Interpreter, NoPython, interpreter_of, venv_files
from devteam.environment.python.needs import LocalProject, name_of
from devteam.environment.python.source_builds import SourceBuilder
from devteam.environment.python.wheels import Wheels, index_variables, matches_host
from devteam.sandbox.own_pytest import pytest_files
from devteam.sandbox.protocol import File, Files, LayerBuilder, Sandbox, digest_of
from devteam.storage.event_log import EventLog
from devteam.workspace.paths import is_runnable_test

_SCRIPT = Path(__file__).with_name("inside") / "build_project.py"
_SECONDS, _OUTPUT_LIMIT = 600, 200_000_000
_APP_FOLDER = b"<devteam: the app's folder>"  # It differs between sandboxes.
# The sandbox has no .git for these tools to take a version from.
_VERSION_VARIABLES = (
    "SETUPTOOLS_SCM_PRETEND_VERSION PDM_BUILD_SCM_VERSION POETRY_DYNAMIC_VERSIONING_BYPASS "
    "UV_DYNAMIC_VERSIONING_BYPASS PBR_VERSION"
)


class PythonToolchain(Toolchain):
    """The sandbox's Python, with a virtual environment that holds the packages and the project itself."""

    def __init__(self, sandbox: Sandbox, log: EventLog) -> None:
        super().__init__(sandbox, log)
        self._layer = Layer()
        self._builds: dict[str, tuple[Files, Built]] = {}
        self._linked: Files | None = None  # The project's files that the virtual environment has, if there is one.
        self._has_lent_pytest = False

    @cached_property
    def interpreter(self) -> Interpreter:
        return interpreter_of(self.sandbox)

    def layer_key(self, environment: Environment, files: Files) -> object:
        needs = environment.python
        if not needs.has_packages:
            return None
        lists = (needs.requirements, needs.asked_for, needs.pins, needs.local_names, needs.build_requirements)
        return lists, sorted(index_variables().items()), sys.platform, any(one.compiles for one in needs.projects)

    def fill_layer(self, environment: Environment, files: Files, builder: LayerBuilder, layer: Layer) -> None:
        needs, python = environment.python, self.interpreter
        wanted = ", ".join(needs.asked_for + needs.requirements) or "the build tools"
        self.log.progress(f"fetching {shorten(wanted, 200)}")
        sources = SourceBuilder(self.sandbox, python, self._layer.key, self.log)
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as built:
            packages = Wheels(python, Path(folder, "python"), layer.gaps, needs.local_names, sources.build, Path(built))
            packages.install(needs.requirements, needs.asked_for, needs.pins)
            tools = Wheels(python, Path(folder, "build"), layer.gaps, (), sources.build, Path(built))
            tools.install(needs.build_requirements)
            sources.add_libraries(
                sorted(name_of(path.name.partition("-")[0]) for path in Path(built).iterdir()), builder
            )
            if any(project.compiles for project in needs.projects):
                sources.add_compiler(builder)
            builder.add(Path(folder))
            layer.packages += sorted(path.stem.replace("-", " ") for path in Path(folder).glob("python/*.dist-info"))
        if not matches_host(python):  # The layer is read-only later, and each run would compile it all anew.
            builder.run('$(command -v python || command -v python3) -I -m compileall -qq -j0 "$DEVTEAM_LAYER"', {}, {})

    def activate(self, environment: Environment, files: Files, layer: Layer | None) -> Built:
        if layer and layer.key != self._layer.key:
            self._layer = layer
            if layer.has_setup:  # The set-up command may have installed another Python, or pytest.
                self.__dict__.pop("interpreter", None)
                self._linked = None
        site_files, built = self._install(environment, files) if layer else ({}, Built())
        if environment.python.has_packages or site_files or self._linked is not None:
            self._link(site_files)
        return built

    def provide_pytest(self, is_required: bool) -> None:
        """devteam lends its own pytest, where neither the project nor the image has one."""
        try:
            has_pytest = self.interpreter.has_pytest or any(name.startswith("pytest ") for name in self._layer.packages)
        except NoPython:
            if is_required:
                raise
            return
        if not has_pytest and not self._has_lent_pytest:
            self.sandbox.install("lent", pytest_files())
            self._has_lent_pytest = True
        self._link(self._linked or {})

    def _install(self, environment: Environment, files: Files) -> tuple[Files, Built]:
        """Builds the local projects, offline and once. Also returns the files that go into site-packages."""
        projects, setting = environment.python.projects, (environment.version, self._layer.key, self.sandbox.name)
        if not projects:
            return {}, Built()
        if (key := digest_of(files, projects, setting)) in self._builds:
            return self._builds[key]
        self._link({})
        site_files: dict[str, File] = {}
        built = Built()
        # The cache's key covers all files but the tests, since a build may read any of them.
        sources = {path: file for path, file in files.items() if not is_runnable_test(path)}
        for project in projects:
            name = digest_of(sources, project, setting, _SCRIPT.read_bytes())[:32]
            cached = cache_folder() / "environments" / "builds" / f"{name}.json"
            if not cached.exists():
                self.log.progress(f"installing {project.folder or 'the project'}")
                answer, error = _build(project, files, environment.version, self.sandbox, "editable")
                if error:
                    built.error = f"{project.folder or 'The project'} could not be installed in the sandbox:\n{error}"
                    continue
                write_whole(cached, answer)
            parts = json.loads(cached.read_bytes())
            site_files |= _decoded(parts["installed"], "", self.sandbox)
            built.generated |= _decoded(parts["generated"], project.folder, self.sandbox)
        self._builds[key] = site_files, built
        return site_files, built

    def _link(self, site_files: Files) -> None:
        if self._linked != site_files:
            self.sandbox.install("venv", venv_files(self.interpreter, self.sandbox, site_files))
            self._linked = site_files


def wheel_contents(project: LocalProject, files: Files, version: str, sandbox: Sandbox) -> tuple[list[str], str]:
    """The files of the wheel that a user would install, and why none could be built."""
    answer, error = _build(project, files, version, sandbox, "wheel")
    return [] if error else list(json.loads(answer)["installed"]), error


def _build(project: LocalProject, files: Files, version: str, sandbox: Sandbox, form: str) -> tuple[str, str]:
    """Returns the JSON that the build script prints, or else why it failed."""
    sandbox.load(files)
    variables = " ".join(f"{name}={shlex.quote(version)}" for name in _VERSION_VARIABLES.split())
    arguments = shlex.join([form, _APP_FOLDER.decode(), f"./{project.folder}", project.backend, *project.backend_path])
    outcome = sandbox.run(
        f'{variables} PYTHONPATH="$DEVTEAM_LAYER/build" PATH="$DEVTEAM_LAYER/build/bin:$PATH" '
        f'python "$DEVTEAM_TOOLS/checks/{_SCRIPT.name}" {arguments}',
        _SECONDS,
        _OUTPUT_LIMIT,
    )
    if outcome.exit_code or not outcome.stdout.startswith('{"installed"'):
        return "", f"It {outcome.exceeded}." if outcome.exceeded else outcome.stderr.strip()[-600:] or "It quit."
    return outcome.stdout, ""


def _decoded(encoded: dict[str, str], folder: str, sandbox: Sandbox) -> dict[str, File]:
    files = {}
    for path, text in encoded.items():
        if posixpath.normpath(path) == path and not path.startswith(("/", "..")):
            data = base64.b64decode(text).replace(_APP_FOLDER, sandbox.app_folder.encode())
            files[joined(folder, path)] = File(data, executable=data.startswith((b"#!", b"\x7fELF")))
    return files
