"""Works out a project's environment from its files, by asking each ecosystem."""

import posixpath
import re
from collections.abc import Collection, Mapping
from importlib import import_module
from pathlib import Path

import yaml

from devteam.core.settings import Settings
from devteam.environment.ecosystem import OWN_COMMAND, Ecosystem, Environment, Sources, Suite
from devteam.environment.manifests import is_aside, joined, under, upwards
from devteam.environment.python.ecosystem import python_version
from devteam.sandbox.protocol import Files
from devteam.workspace.paths import is_runnable_test

# Each folder here that has an `ecosystem.py` is one, and sees what those before it found. Python comes first, so that
# a project that shows no language is taken for Python.
_FOLDERS = sorted(
    (path.parent.name for path in Path(__file__).parent.glob("*/ecosystem.py")),
    key=lambda name: (name != "python", name),
)
ECOSYSTEMS: list[Ecosystem] = [import_module(f"{__package__}.{name}.ecosystem").ECOSYSTEM for name in _FOLDERS]

OTHER_LANGUAGES = yaml.safe_load(Path(__file__).with_name("languages.yaml").read_bytes())
_TEST_MARKERS = {suffix: text for key, text in OTHER_LANGUAGES["test_markers"].items() for suffix in key.split()}


def detect(
    files: Files,
    folder: str,
    *,
    test_command: str | None = None,
    installs: bool = True,
    submodules: Collection[str] = (),
    node_packages: Mapping[str, str] | None = None,
    trusted: Files | None = None,
) -> Environment:
    """A folder that is no project itself stands for those inside it. Without `installs`, the image has it all."""
    own = {path: file for path, file in files.items() if set(upwards(path)).isdisjoint(submodules)}
    sources = Sources(
        own, files, submodules, test_command or "", node_packages or {}, files if trusted is None else trusted
    )
    environment = Environment(folder, installs)
    for ecosystem in ECOSYSTEMS:
        if folders := ecosystem.detect(sources, environment):
            environment.projects[ecosystem.name] = folders
    if not installs:
        environment.fetches = []

    inner = under(folder, own)
    named_as_tests = [joined(folder, path) for path in inner if is_runnable_test(path) and not is_aside(path)]
    if test_command:
        found = [path for suite in environment.suites for path in suite.tests] or named_as_tests
        environment.suites = [Suite(folder, OWN_COMMAND, test_command, test_command, tuple(found))]
        environment.notes = []
    else:
        marked_as_tests = [joined(folder, path) for path in inner if _has_test_marker(joined(folder, path), own)]
        tests = dict.fromkeys(named_as_tests + marked_as_tests)
        environment.unclaimed = [path for path in tests if not environment.suite_for(path)]
    return environment


def ecosystem_of(suite: Suite) -> Ecosystem | None:
    """None for a command of the user's or the team's."""
    return next((ecosystem for ecosystem in ECOSYSTEMS if suite.framework in ecosystem.frameworks), None)


def standalone_suite(path: str, folder: str, suite: Suite | None = None) -> Suite | None:
    """A suite that can run a test file without the project's help, if any ecosystem has one."""
    return next(filter(None, (ecosystem.standalone_suite(path, folder, suite) for ecosystem in ECOSYSTEMS)), None)


def fitted_settings(settings: Settings, files: Files, folder: str) -> Settings:
    """The defaults for an existing project: more room than a new app gets, and the Python that it pins or allows."""
    base_image = f"python:{python_version(files, folder)}-slim-bookworm"
    defaults = {"memory_mb": 2048, "max_processes": 1024, "base_image": base_image}
    return settings.model_copy(update={key: defaults[key] for key in defaults.keys() - settings.model_fields_set})


def _has_test_marker(path: str, files: Files) -> bool:
    marker = _TEST_MARKERS.get(posixpath.splitext(path)[1])
    above_sources = re.split(r"(?:^|(?<=/))src/", path)[0]  # Below src/, `example` is only a package's name.
    return bool(marker and not is_aside(above_sources) and re.search(marker.encode(), files[path].data))
