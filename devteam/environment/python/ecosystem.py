"""Python projects: finds their tests, and makes pytest or Django run all of those and nothing else."""

import posixpath
import re
import shlex
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from devteam.environment.ecosystem import OWN_COMMAND, Ecosystem, Environment, Sources, Suite
from devteam.environment.manifests import (
    PYTHON_MANIFESTS,
    SIDE_FOLDERS,
    TASK_FILES,
    has_any,
    is_aside,
    joined,
    outermost_with,
    text_at,
    under,
    upwards,
)
from devteam.environment.python.declared import PYTEST_SETTINGS_FILES, declared_in
from devteam.environment.python.django import (
    DJANGO,
    STARTS_DJANGO,
    django_suite,
    needs_pytest_django,
    settings_for_pytest,
)
from devteam.environment.python.needs import name_of, python_needs
from devteam.environment.python.toolchain import PythonToolchain
from devteam.sandbox.protocol import Files
from devteam.team.messages import message
from devteam.team.schema import App
from devteam.workspace.paths import folders_of, is_test_path

PYTEST = "pytest"  # The `command` of a suite with this framework is only pytest's arguments.
_VERSIONS = ("3.12", "3.13", "3.14", "3.11", "3.15", "3.10")  # In order of preference.
_START_PYTEST = 'python "$DEVTEAM_TOOLS/checks/run_pytest.py" --continue-on-collection-errors'
_LOAD_PLUGIN = """export DEVTEAM_REPORT="$DEVTEAM_REPORTS/pytest.events"
export PYTEST_PLUGINS="devteam_report${PYTEST_PLUGINS:+,$PYTEST_PLUGINS}"
"""
# Django would start a worker for each of the host's cores.
_WATCH_UNITTEST = """export DEVTEAM_UNITTEST="$PWD"/{folder} DJANGO_TEST_PROCESSES=1
export PYTHONPATH="$PYTHONPATH:$DEVTEAM_TOOLS/checks/startup"
"""
_STARTS_UNITTEST = re.compile(r"-m +unittest\b")
_VALUE = r"""(?:"[^"]*"|'[^']*'|[^\s;&|()"'])*+"""
_ASSIGNMENT = re.compile(rf"(?:^|[ ;&(])([A-Z_]\w*={_VALUE})")
_OWN_PYTHON_PATH = re.compile(rf"""(?<![\w'"])PYTHONPATH={_VALUE}""")
_USUAL_NAME = re.compile(r"test_.*|.*_test\.py")
_UNITTEST_NAME = re.compile(r"test.*|.*_tests\.py")
_HOLDS_TESTS = re.compile(
    r"^[ \t]*+(async )?def test|^class Test|TestCase\b|^import (unittest|pytest|doctest)", re.MULTILINE
)
_DEFINES_TESTS = re.compile(r"^[ \t]++(async )?def test\w*\(\s*self|^(async )?def test_", re.MULTILINE)
_DOCTEST_COMMAND = re.compile(r"^[^#\n]*?\bpy\.?test\b(.*--doctest-.*)", re.MULTILINE)
_IMPORTS_PYTEST = re.compile(rb"^\s*(import|from) pytest\b", re.MULTILINE)
_DOCTEST = re.compile(r"^[ \t]*+>>> ", re.MULTILINE)


class Python(Ecosystem):
    name = "Python"
    languages = {"Python": (".py",)}
    frameworks = (PYTEST, DJANGO)
    tools = Path(__file__).with_name("inside")
    toolchain = PythonToolchain

    def detect(self, sources: Sources, environment: Environment) -> list[str]:
        """Always adds a suite for the project's own folder, so that a new Python test has a runner."""
        files, inner = sources.files, _inner_projects(sources, environment.folder)
        folders, has_tests = [], False
        for folder in [environment.folder, *inner]:
            foreign = [*sources.submodules, *(inner if folder == environment.folder else ())]
            tests = _python_tests(files, folder, foreign)
            environment.suites += _suites(files, folder, tests, foreign)
            has_tests |= bool(tests)
            if tests or has_any(files, folder, PYTHON_MANIFESTS):
                folders.append(folder)
        environment.has_only_unittest = has_tests and _only_unittest(files, sources.test_command, environment.suites)
        if environment.installs:
            environment.python = needs = python_needs(sources.all_files, folders)
            names = set(map(name_of, needs.requirements))
            if "pytest-django" not in names and any(needs_pytest_django(files, place) for place in folders):
                needs.requirements.append("pytest-django")
        return folders

    def command(self, suite: Suite, only: Sequence[str]) -> str:
        """The plugin finds `only` in `$DEVTEAM_ONLY`. A report that stays empty shows that no runner started."""
        if suite.framework == DJANGO:
            return f': >"$DEVTEAM_REPORT"\n{suite.command}'
        return (
            f': >"$DEVTEAM_REPORT"\n'
            f"export DEVTEAM_IMPORT_PATHS={shlex.quote(' '.join(suite.import_paths))} DEVTEAM_NO_COVERAGE=1\n"
            f"{suite.variables} {_START_PYTEST} {suite.command}"
        )

    def instrument(self, suite: Suite, script: str) -> str:
        runs_unittest = suite.framework in (DJANGO, OWN_COMMAND)
        if "pytest" in script or runs_unittest:
            # The sandbox's usual Python finds the plugin anyway. One that is named by its path needs PYTHONPATH.
            script = _OWN_PYTHON_PATH.sub(r'\g<0>:"$DEVTEAM_TOOLS/checks/plugins"', script)
        if runs_unittest:
            script = _WATCH_UNITTEST.format(folder=shlex.quote(suite.folder)) + script
        seed = f"export PYTHONHASHSEED={suite.hash_seed}\n" if suite.hash_seed else ""
        watch = "" if suite.watch_after is None else f"export DEVTEAM_WATCH_AFTER={suite.watch_after}\n"
        return _LOAD_PLUGIN + seed + watch + "export DEVTEAM_IN_PARALLEL=1\n" * suite.in_parallel + script

    def standalone_suite(self, path: str, folder: str, suite: Suite | None) -> Suite | None:
        """pytest, with the variables that the project's own command sets. It could not set Django up."""
        if not path.endswith(".py") or starts_django(suite):
            return None
        if suite and suite.framework == PYTEST:
            return suite
        return pytest_suite(folder, variables=" ".join(_ASSIGNMENT.findall(suite.command)) if suite else "")

    def test_folder(self, environment: Environment, files: Files) -> str:
        """Django looks only in packages, so a new `tests` folder would be passed over. Its first app is one."""
        if not (suite := next(filter(starts_django, environment.suites), None)):
            return joined(environment.folder, "tests")
        apps = sorted(posixpath.dirname(path) for path in under(suite.folder, files) if path.endswith("/apps.py"))
        return joined(suite.folder, apps[0] if apps else "")

    def test_name(self, language: str, sample: str) -> str:
        return "{}_test.py" if sample.endswith("_test.py") and not sample.startswith("test_") else "test_{}.py"

    def test_framework(self, environment: Environment, suite: Suite | None) -> str:
        if suite and starts_django(suite):
            return message("runners.django", command=suite.shown)
        return message("runners.only_unittest") if environment.has_only_unittest else PYTEST

    def app(self, language: str, files: Files, folder: str) -> App:
        return App()


def pytest_suite(folder: str, arguments: str = "", tests: Sequence[str] = (), variables: str = "") -> Suite:
    return Suite(
        folder, PYTEST, arguments, f"{variables} pytest {arguments}".strip(), tuple(tests), (".py",), variables
    )


def starts_django(suite: Suite | None) -> bool:
    """Whether a suite's tests are run by Django's own runner, which only takes unittest's classes."""
    if suite and suite.framework == OWN_COMMAND:
        return bool(STARTS_DJANGO.search(suite.command))
    return bool(suite and suite.framework == DJANGO)


def _suites(files: Files, folder: str, tests: list[str], foreign: Sequence[str]) -> list[Suite]:
    """Django's runner takes the tests below the folder in which it starts, and pytest takes any others."""
    django = django_suite(files, folder, [joined(folder, path) for path in tests], foreign)
    if django and django.folder == folder:
        return [django]
    if django:
        tests, foreign = [path for path in tests if not django.takes(joined(folder, path))], [*foreign, django.folder]
    arguments = shlex.join(_pytest_arguments(files, folder, tests, foreign))
    settings = settings_for_pytest(files, folder, foreign)
    return [
        pytest_suite(folder, arguments, [joined(folder, path) for path in tests], settings),
        *filter(None, [django]),
    ]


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
    places = outermost_with(files, ("pyproject.toml", "setup.py", "pytest.ini"), folder)
    if not has_any(files, folder, PYTHON_MANIFESTS):
        places += outermost_with(files, PYTHON_MANIFESTS, folder)
    inner: list[str] = []
    for place in places:
        is_project = has_any(files, place, PYTHON_MANIFESTS) and set(upwards(place)).isdisjoint(inner)
        if is_project and _python_tests(files, place, sources.submodules):
            inner.append(place)
    return inner


def _python_tests(files: Files, folder: str, foreign: Collection[str]) -> list[str]:
    """A project's test files, relative to its folder. `foreign` are the folders of other projects and repositories."""
    has_paths = _words_of(files, folder, "testpaths")
    paths = [path for path in under(folder, files) if path.endswith(".py") and (has_paths or not is_aside(path))]
    paths = [path for path in paths if set(folders_of(joined(folder, path))).isdisjoint(foreign)]
    documents = [path for path in under(folder, files) if path.endswith((".md", ".rst", ".txt"))]

    def matching(pattern: re.Pattern[str], candidates: list[str]) -> list[str]:
        return [path for path in candidates if pattern.search(files[joined(folder, path)].text or "")]

    usual = [path for path in paths if _USUAL_NAME.fullmatch(posixpath.basename(path))]
    others = [path for path in paths if is_test_path(path) and path not in usual and not path.endswith("conftest.py")]
    named = [path for path in others if _UNITTEST_NAME.fullmatch(posixpath.basename(path))]
    # Beside files with the usual names, any other in a folder of tests is a helper or a base class.
    found = matching(_HOLDS_TESTS, usual) + matching(_DEFINES_TESTS, named)
    globs = _words_of(files, folder, "python_files")
    found += [path for path in paths if path not in found and path not in usual and _fits(path, globs)]
    has_doctests = any("--doctest-" in text_at(files, folder, name) for name in (*PYTEST_SETTINGS_FILES, *TASK_FILES))
    if found := found or matching(_DEFINES_TESTS, others):
        return found
    if has_doctests and (found := matching(_DOCTEST, [*paths, *documents])):
        return found
    return [path for path in usual if "/" in path and is_test_path(posixpath.dirname(path) + "/")]


def _pytest_arguments(files: Files, folder: str, tests: list[str], foreign: Collection[str]) -> list[str]:
    arguments = [f"--ignore={path}" for path in under(folder, foreign)]
    if not _words_of(files, folder, "testpaths"):
        tops = {path.partition("/")[0] for path in under(folder, files) if "/" in path}
        arguments += [f"--ignore={name}" for name in sorted(tops & SIDE_FOLDERS)]
    unusual = [path for path in tests if not _USUAL_NAME.fullmatch(posixpath.basename(path)) and " " not in path]
    if unusual and not _words_of(files, folder, "python_files"):
        arguments += ["-o", f"python_files=test_*.py *_test.py {' '.join(f'*/{path}' for path in unusual)}"]
    return arguments + _doctest_arguments(files, folder, tests)


def _only_unittest(files: Files, test_command: str, suites: Sequence[Suite]) -> bool:
    """Whether the project's tests are unittest's, and either its runner is too or nothing in it names pytest."""
    with_tests = [suite for suite in suites if suite.tests]
    if test_command:
        has_own_runner = bool(STARTS_DJANGO.search(test_command) or _STARTS_UNITTEST.search(test_command))
    else:
        has_own_runner = all(map(starts_django, with_tests))
    if has_own_runner and "pytest" not in test_command:
        return not any(_IMPORTS_PYTEST.search(files[path].data) for suite in with_tests for path in suite.tests)
    texts = [file.data for path, file in files.items() if not path.endswith("ignore")]
    has_pytest = "pytest" in test_command or any(re.search(rb"pytest(?!_cache)", text) for text in texts)
    return not has_pytest and any(b"TestCase" in text for text in texts)


def _doctest_arguments(files: Files, folder: str, tests: list[str]) -> list[str]:
    """The doctest options and the paths of a pytest command that the project keeps in tox, a Makefile or a workflow."""
    workflows = [path for path in files if path.startswith(".github/workflows/")] if not folder else []
    texts = (text_at(files, folder, name) for name in (*TASK_FILES, "tox.ini", "tox.toml", *workflows))
    if not (command := next(filter(None, map(_DOCTEST_COMMAND.search, texts)), None)):
        return []
    unquoted = re.sub("['\"]", "", re.sub(r"(glob|ignore|deselect) ", r"\1=", command[1]))
    words = re.findall(r"[\w*./=-]+", unquoted)
    options = [word for word in words if word.startswith(("--doctest-", "--ignore", "--deselect"))]
    places = [word for word in words if under(joined(folder, word), files) or joined(folder, word) in files]
    if places:  # pytest then looks nowhere else, so the other tests must be named too.
        places += [path for path in tests if not any(under(joined("", place), [path]) for place in places)]
    return [*options, *dict.fromkeys(places)]


def testpaths_of(files: Files, folder: str) -> list[str]:
    """The only places in which pytest looks, if the project names any. They are relative to the repository's root."""
    return [joined(folder, word) for word in _words_of(files, folder, "testpaths")]


def _words_of(files: Files, folder: str, key: str) -> list[str]:
    """The list under one of pytest's keys, in an INI or a TOML file."""
    setting = re.compile(rf"^[ \t]*+[\w.]*\b{key}\s*[=:] *(\[[^]]*\]|.*(?:\n[ \t]+\S.*)*)", re.MULTILINE)
    values = [value for name in PYTEST_SETTINGS_FILES for value in setting.findall(text_at(files, folder, name))]
    return re.findall(r"[\w*?/.-]+", " ".join(values))


def _fits(path: str, globs: list[str]) -> bool:
    name = posixpath.basename(path)
    return any(fnmatchcase(f"/{path}", f"*/{glob}") if "/" in glob else fnmatchcase(name, glob) for glob in globs)


ECOSYSTEM = Python()
