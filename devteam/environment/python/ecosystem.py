"""Python projects: their tests run under pytest, with packages that are fetched as wheels."""

import re
import shlex
import sys
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from devteam.core.text import shorten
from devteam.environment.ecosystem import Built, Ecosystem, Environment, Layer, Sources, Suite, Toolchain
from devteam.environment.manifests import PYTHON_MANIFESTS, has_any, joined, outermost_with, text_at, upwards
from devteam.environment.python.build import Installed, install_projects
from devteam.environment.python.declared import declared_in
from devteam.environment.python.interpreter import Interpreter, NoPython, interpreter_of, venv_files
from devteam.environment.python.needs import python_needs
from devteam.environment.python.tests import only_unittest, pytest_arguments, python_tests
from devteam.environment.python.wheels import Wheels, index_variables, matches_host
from devteam.sandbox.own_pytest import pytest_files
from devteam.sandbox.protocol import Files, LayerBuilder, Sandbox, digest_of
from devteam.storage.event_log import EventLog
from devteam.team.messages import message
from devteam.team.schema import App

PYTEST = "pytest"  # The `command` of a suite with this framework is only pytest's arguments.
_VERSIONS = ("3.12", "3.13", "3.14", "3.11", "3.15", "3.10")  # In order of preference.
_START_PYTEST = 'python "$DEVTEAM_TOOLS/checks/run_pytest.py" --continue-on-collection-errors'
_LOAD_PLUGIN = """export DEVTEAM_REPORT="$DEVTEAM_REPORTS/pytest.events"
export PYTEST_PLUGINS="devteam_report${PYTEST_PLUGINS:+,$PYTEST_PLUGINS}"
"""
_VALUE = r"""(?:"[^"]*"|'[^']*'|[^\s;&|()"'])*+"""
_ASSIGNMENT = re.compile(rf"(?:^|[ ;&(])([A-Z_]\w*={_VALUE})")
_OWN_PYTHON_PATH = re.compile(rf"""(?<![\w'"])PYTHONPATH={_VALUE}""")


class PythonToolchain(Toolchain):
    """The sandbox's Python, with a virtual environment that holds the packages and the project itself."""

    def __init__(self, sandbox: Sandbox, log: EventLog) -> None:
        super().__init__(sandbox, log)
        self._layer = Layer()
        self._builds: dict[str, Installed] = {}
        self._project_files: Files = {}  # What the project's build puts into site-packages.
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
        return lists, sorted(index_variables().items()), sys.platform

    def fill_layer(self, environment: Environment, files: Files, builder: LayerBuilder, layer: Layer) -> None:
        needs, python = environment.python, self.interpreter
        wanted = ", ".join(needs.asked_for + needs.requirements) or "the build tools"
        self.log.progress(f"fetching {shorten(wanted, 200)}")
        with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as folder:
            wheels = Wheels(python, Path(scratch), layer.gaps)
            wheels.install(Path(folder, "python"), needs.requirements, needs.asked_for, needs.pins, needs.local_names)
            wheels.install(Path(folder, "build"), needs.build_requirements)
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
        installed = self._install(environment, files) if layer and environment.python.projects else Installed()
        self._project_files = installed.site_files
        if environment.python.has_packages or self._linked is not None:
            self._link()
        return Built(installed.generated, installed.error)

    def before_tests(self, suite: Suite) -> None:
        if suite.framework == PYTEST or "pytest" in suite.command or any(path.endswith(".py") for path in suite.tests):
            self.provide_pytest(is_required=suite.framework == PYTEST)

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
        self._link()

    def _install(self, environment: Environment, files: Files) -> Installed:
        projects, version, layer = environment.python.projects, environment.version, self._layer.key or ""
        key = digest_of(files, layer, version, projects)
        if key not in self._builds:
            self._project_files = {}
            self._link()
            self._builds[key] = install_projects(projects, files, version, layer, self.sandbox, self.log)
        return self._builds[key]

    def _link(self) -> None:
        if self._linked != self._project_files:
            self.sandbox.install("venv", venv_files(self.interpreter, self.sandbox, self._project_files))
            self._linked = self._project_files


class Python(Ecosystem):
    name = "Python"
    languages = {"Python": (".py",)}
    frameworks = (PYTEST,)
    tools = Path(__file__).with_name("inside")
    toolchain = PythonToolchain

    def detect(self, sources: Sources, environment: Environment) -> list[str]:
        """Always adds a suite for the project's own folder, so that a new Python test has a runner."""
        files, inner = sources.files, _inner_projects(sources, environment.folder)
        folders, has_tests = [], False
        for folder in [environment.folder, *inner]:
            foreign = [*sources.submodules, *(inner if folder == environment.folder else ())]
            tests = python_tests(files, folder, foreign)
            arguments = shlex.join(pytest_arguments(files, folder, tests, foreign))
            environment.suites.append(pytest_suite(folder, arguments, [joined(folder, path) for path in tests]))
            has_tests |= bool(tests)
            if tests or has_any(files, folder, PYTHON_MANIFESTS):
                folders.append(folder)
        environment.has_only_unittest = has_tests and only_unittest(files, sources.test_command)
        if environment.installs:
            environment.python = python_needs(sources.all_files, folders)
        return folders

    def command(self, suite: Suite, only: Sequence[str]) -> str:
        """The plugin finds `only` in `$DEVTEAM_ONLY`. A report that stays empty shows that pytest did not start."""
        return (
            f': >"$DEVTEAM_REPORT"\n'
            f"export DEVTEAM_IMPORT_PATHS={shlex.quote(' '.join(suite.import_paths))} DEVTEAM_NO_COVERAGE=1\n"
            f"{suite.variables} {_START_PYTEST} {suite.command}"
        )

    def instrument(self, suite: Suite, script: str) -> str:
        if "pytest" in script:
            # The sandbox's usual Python finds the plugin anyway. One that is named by its path needs PYTHONPATH.
            script = _OWN_PYTHON_PATH.sub(r'\g<0>:"$DEVTEAM_TOOLS/checks/plugins"', script)
        seed = f"export PYTHONHASHSEED={suite.hash_seed}\n" if suite.hash_seed else ""
        return _LOAD_PLUGIN + seed + script

    def standalone_suite(self, path: str, folder: str, suite: Suite | None) -> Suite | None:
        """pytest, with the variables that the project's own command sets."""
        if not path.endswith(".py"):
            return None
        if suite and suite.framework == PYTEST:
            return suite
        return pytest_suite(folder, variables=" ".join(_ASSIGNMENT.findall(suite.command)) if suite else "")

    def test_name(self, language: str, sample: str) -> str:
        return "{}_test.py" if sample.endswith("_test.py") and not sample.startswith("test_") else "test_{}.py"

    def test_framework(self, environment: Environment, suite: Suite | None) -> str:
        return message("runners.only_unittest") if environment.has_only_unittest else PYTEST

    def app(self, language: str, files: Files, folder: str) -> App:
        return App()


def pytest_suite(folder: str, arguments: str = "", tests: Sequence[str] = (), variables: str = "") -> Suite:
    return Suite(folder, PYTEST, arguments, f"pytest {arguments}".strip(), tuple(tests), (".py",), variables)


def python_version(files: Files, folder: str) -> str:
    """The minor version that the project pins, or else the most preferred one that it allows."""
    try:
        allowed = SpecifierSet(declared_in(files, folder).python)
    except InvalidSpecifier:
        allowed = SpecifierSet()
    pinned = re.findall(r"^3\.\d+", "".join(text_at(files, place, ".python-version") for place in upwards(folder)))
    return next((minor for minor in (*pinned, *_VERSIONS) if f"{minor}.99" in allowed), _VERSIONS[0])


def _inner_projects(sources: Sources, folder: str) -> list[str]:
    """The Python projects below a folder that have tests of their own."""
    files = sources.files
    # A folder with both packages and test settings of its own is a project too, even if it is never installed.
    marked = outermost_with(files, ("pyproject.toml", "setup.py", "pytest.ini"), folder)
    inner = [
        place
        for place in marked
        if has_any(files, place, PYTHON_MANIFESTS) and python_tests(files, place, sources.submodules)
    ]
    if not has_any(files, folder, PYTHON_MANIFESTS):
        for place in outermost_with(files, PYTHON_MANIFESTS, folder):
            if set(upwards(place)).isdisjoint(inner) and python_tests(files, place, sources.submodules):
                inner.append(place)
    return inner
