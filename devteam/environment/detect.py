"""Works out a project's environment from its files: the packages that it needs, and how its tests run."""

import posixpath
import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from devteam.core.settings import Settings
from devteam.environment.manifests import (
    MALFORMED,
    NODE_MANIFEST,
    PYTHON_MANIFESTS,
    folders_with,
    has_any,
    is_aside,
    joined,
    text_at,
    under,
    upwards,
)
from devteam.environment.node.packages import NodeNeeds, manifest_at, node_needs
from devteam.environment.node.script import has_test_script, script_tests, test_script
from devteam.environment.python.declared import declared_in
from devteam.environment.python.needs import PythonNeeds, python_needs
from devteam.environment.python.tests import only_unittest, pytest_arguments, python_tests
from devteam.sandbox.protocol import Files
from devteam.workspace.paths import SCRIPT_SUFFIXES, is_runnable_test

PYTEST, OWN_COMMAND = "pytest", "your test command"
USUAL_IMPORT_PATHS = (".", "src")  # Nothing says how the user starts pytest, so both are tried.
_PYTHONS = ("3.12", "3.13", "3.14", "3.11", "3.15", "3.10")  # In order of preference.
_OWN_TEST_SCRIPT = re.compile(r'"test":\s*+"(?!.*no test specified)')
_TEST_MARKERS = {
    suffix: marker
    for suffixes, marker in {
        ".java .kt .scala .groovy": rb"@(Parameterized)?Test\b|extends \w*(TestCase|Suite|Spec|Specification)\b",
        ".rs": rb"#\[(\w+::)?test\]",
        ".cs .fs": rb"\[<?(Fact|Theory|Test|TestCase|TestMethod)\b",
        ".php .swift .rb": rb"(extends|:|<) [\w\\:]*(TestCase|Minitest::Test)\b",
        ".c .cc .cpp .cxx": rb"(?m)^(TEST|TEST_F|TEST_CASE|BOOST_AUTO_TEST_CASE)\(",
        ".exs": rb"use ExUnit\.Case",
        ".dart": rb"package:(flutter_)?test/",
    }.items()
    for suffix in suffixes.split()
}


@dataclass(frozen=True)
class Suite:
    """One way to run tests, in its folder. For pytest, `command` is only the arguments."""

    folder: str
    framework: str
    command: str
    shown: str
    tests: tuple[str, ...] = ()  # The files that it was found to have.
    variables: str = ""  # Assignments that go before pytest.
    import_paths: tuple[str, ...] = USUAL_IMPORT_PATHS
    hash_seed: int = 0

    def takes(self, path: str) -> bool:
        suffixes = (".py",) if self.framework == PYTEST else SCRIPT_SUFFIXES
        return self.framework == OWN_COMMAND or (self.folder in upwards(path) and path.endswith(suffixes))


@dataclass
class Environment:
    """`unclaimed` are files that look like tests, but that no suite would run."""

    folder: str = ""
    suites: list[Suite] = field(default_factory=list)
    unclaimed: list[str] = field(default_factory=list)
    python: PythonNeeds = field(default_factory=PythonNeeds)
    node: list[NodeNeeds] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  # Notes on what it lacks.
    has_only_unittest: bool = False  # The project's own test command cannot import pytest.
    version: str = "0.1"  # What the project's last tag says.

    @property
    def suites_with_tests(self) -> list[Suite]:
        return [suite for suite in self.suites if suite.tests or suite.framework == OWN_COMMAND]

    def suite_for(self, path: str) -> Suite | None:
        fitting = [suite for suite in self.suites if suite.takes(path)]
        return max(fitting, key=lambda suite: len(suite.folder), default=None)


def detect(
    files: Files,
    folder: str,
    *,
    test_command: str | None = None,
    installs: bool = True,
    submodules: Collection[str] = (),
    node_packages: Mapping[str, str] | None = None,
) -> Environment:
    """A folder that is no project itself stands for those inside it. Without `installs`, the image has it all."""
    environment = Environment(folder)
    own = {path: file for path, file in files.items() if not set(upwards(path)).intersection(submodules)}
    python_folders = _add_python(environment, own, submodules)
    node_folders = _add_node(environment, own, bool(python_folders))
    environment.has_only_unittest = any(s.tests for s in environment.suites if s.framework == PYTEST) and only_unittest(
        own, test_command or ""
    )
    if installs:
        environment.python = python_needs(files, python_folders)
        for place in node_folders:
            needs = node_needs(files, place, (node_packages or {}) if place == folder else {})
            if needs and all(needs.folder != other.folder for other in environment.node):
                environment.node.append(needs)
    if node_folders and (pins := [name for name in (".nvmrc", ".node-version") if joined(folder, name) in own]):
        environment.notes.append(f"The tests run on the sandbox's own Node.js, whichever version {pins[0]} names.")
    tests = [joined(folder, path) for path in under(folder, own) if is_runnable_test(path) and not is_aside(path)]
    if test_command:
        found = tuple(path for suite in environment.suites for path in suite.tests) or tuple(tests)
        environment.suites, environment.notes = [Suite(folder, OWN_COMMAND, test_command, test_command, found)], []
    else:
        tests += [path for path in (joined(folder, p) for p in under(folder, own)) if _holds_tests(path, own)]
        environment.unclaimed = [p for p in dict.fromkeys(tests) if not (p.endswith(".py") or environment.suite_for(p))]
    return environment


def _holds_tests(path: str, files: Files) -> bool:
    """For the languages whose tests are known by their content, and not by the file's name."""
    marker = _TEST_MARKERS.get(posixpath.splitext(path)[1])
    above_sources = re.split(r"(?:^|(?<=/))src/", path)[0]  # Below it, `example` is only a package's name.
    return bool(marker and not is_aside(above_sources) and re.search(marker, files[path].data))


def fitted_settings(settings: Settings, files: Files, folder: str) -> Settings:
    """The defaults for an existing project: more room than a new app gets, and the Python that it pins or allows."""
    try:
        allowed = SpecifierSet(declared_in(files, folder).python)
    except InvalidSpecifier:
        allowed = SpecifierSet()
    pinned = re.findall(r"^3\.\d+", "".join(text_at(files, place, ".python-version") for place in upwards(folder)))
    version = next((minor for minor in (*pinned, *_PYTHONS) if f"{minor}.99" in allowed), _PYTHONS[0])
    defaults = {"memory_mb": 2048, "max_processes": 1024, "base_image": f"python:{version}-slim-bookworm"}
    return settings.model_copy(update={key: defaults[key] for key in defaults.keys() - settings.model_fields_set})


def _add_python(environment: Environment, files: Files, submodules: Collection[str]) -> list[str]:
    """Returns the folders whose packages are needed."""
    folder = environment.folder
    is_project = has_any(files, folder, PYTHON_MANIFESTS)
    # A folder with both packages and test settings of its own is a project too, even if it is never installed.
    inner = [
        place
        for place in _outermost(files, (*PYTHON_MANIFESTS[:2], "pytest.ini"), folder)
        if has_any(files, place, PYTHON_MANIFESTS) and python_tests(files, place, submodules)
    ]
    if not is_project:
        inner += [
            p
            for p in _outermost(files, PYTHON_MANIFESTS, folder)
            if not set(upwards(p)) & {*inner} and python_tests(files, p, submodules)
        ]
    folders = []
    for place in [folder, *inner]:
        foreign = [*submodules, *(inner if place == folder else ())]
        tests = python_tests(files, place, foreign)
        arguments = shlex.join(pytest_arguments(files, place, tests, foreign))
        paths = tuple(joined(place, path) for path in tests)
        environment.suites.append(Suite(place, PYTEST, arguments, f"pytest {arguments}".strip(), paths))
        folders += [place] if tests or has_any(files, place, PYTHON_MANIFESTS) else []
    return folders


def _add_node(environment: Environment, files: Files, has_python: bool) -> list[str]:
    folder, folders = environment.folder, []
    places = [folder]
    inner = [place for place in _outermost(files, [NODE_MANIFEST], folder) if script_tests(files, place)]
    manifest_text = text_at(files, folder, NODE_MANIFEST)
    if '"test"' not in manifest_text:
        places += inner
    elif '"workspaces"' not in manifest_text and joined(folder, "pnpm-workspace.yaml") not in files:
        places += [place for place in inner if _OWN_TEST_SCRIPT.search(text_at(files, place, NODE_MANIFEST))]
    for place in places:
        tests = [joined(place, path) for path in script_tests(files, place)]
        tests = [path for path in tests if place != folder or not set(upwards(path)).intersection(places[1:])]
        try:
            manifest = manifest_at(files, place)
            is_tested, script = has_test_script(manifest), test_script(files, place, manifest)
        except MALFORMED as error:
            environment.gaps.append(f"Cannot read {joined(place, NODE_MANIFEST)}: {error}.")
            continue
        # A Python project may keep a package.json for its tools, and scripts among its tests' data.
        if not is_tested and (has_python and place == folder):
            continue
        if not is_tested and not manifest:
            tests = [path for path in tests if re.search("node:test", files[path].text or "")]
        if manifest or tests:
            tests = tests or (
                [joined(place, NODE_MANIFEST)]
                if is_tested and not has_python and _runs_files(script.steps, files, place)
                else []
            )
            shown = "; ".join(script.steps)
            environment.suites.append(Suite(place, script.framework, script.command(place), shown, tuple(tests)))
            environment.notes += [
                f"`{step}` is left out of the test script, as it runs no test." for step in script.left_out
            ]
            folders.append(place)
    return folders


def _runs_files(steps: list[str], files: Files, folder: str) -> bool:
    """For a script whose tests have no telling name, as in `node check.js`."""
    return any(joined(folder, word) in files for step in steps for word in step.split())


def _outermost(files: Files, names: Collection[str], folder: str) -> list[str]:
    found = [place for place in folders_with(files, names, folder) if place != folder]
    return [place for place in found if not set(upwards(posixpath.dirname(place))).intersection(found)]
