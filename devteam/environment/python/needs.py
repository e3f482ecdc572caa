"""Chooses, from all that a Python project declares, what its tests need."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cache, cached_property, partial

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from devteam.environment.manifests import MALFORMED, folders_with, joined, text_at, under, upwards
from devteam.environment.python.declared import CONSTRAINT, LOCAL, Declared, Group, declared_in, lock_file, pins_in
from devteam.sandbox.protocol import Files
from devteam.workspace.paths import is_test_path

_FOR_TESTS = re.compile(r"((dev|ci)-)?(unit-?|py)?test(s|ing)?(-(dev|ci|base|core|deps))?")
_FOR_DEVELOPMENT = re.compile(r"dev|devel|develop|development|default|ci|local")
_ONLY_FOR_DEVELOPERS = re.compile(r"dev|devel|develop|development|ci|tox|matrix|docs?|lint")
_NO_USE_TO_TESTS = re.compile(
    r"(ruff|black|isort|flake8|pylint|pyflakes|pycodestyle|pydocstyle|autopep8|autoflake|yapf|bandit|mypy|pyright|"
    r"basedpyright|ty|types|pre-commit|prek|tox|nox|twine|sphinx\w*|furo|myst|mkdoc\w+|pdoc|doc8|towncrier|codespell|"
    r"ipython|ipdb|ipykernel|jupyter\w*|notebook|bump2?version|commitizen|coveralls|codecov|uv|poetry|hatch)(-.*)?"
)
_IMPORT = re.compile(r"""^[ \t]*+(?:from|import) +(\w+)|importorskip\(['"](\w+)""", re.MULTILINE)
_READS_METADATA = re.compile(rb"importlib\.metadata|importlib import metadata|pkg_resources")
# Where a package's name does not give away its module.
_MODULES = {"attrs": "attr", "beautifulsoup4": "bs4", "pillow": "pil", "scikit-learn": "sklearn", "gitpython": "git"}
_ARCHIVES = (".whl", ".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz")
DEFAULT_BACKEND = "setuptools.build_meta:__legacy__"


@dataclass(frozen=True)
class LocalProject:
    """A folder of the repository that is installed in the sandbox, by its own build backend."""

    folder: str
    backend: str
    backend_path: tuple[str, ...]
    compiles: bool = False  # It has an extension in C, C++ or Cython.


@dataclass
class PythonNeeds:
    """One of the `requirements` may be left out if it cannot be had. One that was `asked_for` may not."""

    requirements: list[str] = field(default_factory=list)
    asked_for: list[str] = field(default_factory=list)
    pins: list[str] = field(default_factory=list)
    local_names: list[str] = field(default_factory=list)
    projects: list[LocalProject] = field(default_factory=list)
    build_requirements: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def has_packages(self) -> bool:
        return bool(self.requirements or self.asked_for or self.build_requirements)

    def ask_for(self, lines: Iterable[str]) -> None:
        """A line that the project does not declare replaces what it declares, and locks, for that package."""
        self.asked_for = [one for one in lines if one not in self.requirements and name_of(one) not in self.local_names]
        replaced = set(map(name_of, self.asked_for))
        self.requirements = [line for line in self.requirements if name_of(line) not in replaced]
        self.pins = [line for line in self.pins if name_of(line) not in replaced]

    def do_without(self, names: Collection[str]) -> None:
        self.requirements = [line for line in self.requirements if name_of(line) not in names]


def python_needs(files: Files, folders: Sequence[str]) -> PythonNeeds:
    chooser = _Chooser(files)
    for folder in folders:
        chooser.take_project(folder)
    return chooser.needs


def requirement_in(line: str) -> Requirement | None:
    """None for anything but a package of the index."""
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        return None
    return None if requirement.url or requirement.name.lower().endswith(_ARCHIVES) else requirement


def name_of(line: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", line, maxsplit=1)[0])


class _Chooser:
    def __init__(self, files: Files) -> None:
        self._files, self.needs = files, PythonNeeds()
        self._declared = cache(partial(declared_in, files))
        self._taken: set[tuple[str, str]] = set()

    def take_project(self, folder: str) -> None:
        self._take_local(folder, ())
        # A member of a workspace may leave its tools to the root.
        owner = next((place for place in upwards(folder) if self._declared(place).groups), folder)
        groups, imported = self._declared(owner).groups, self._imported_by_tests(folder)
        for group in groups:
            if group.name == "tox" or _FOR_TESTS.fullmatch(canonicalize_name(group.name)):
                self._take_group(group)
        if not any(name.startswith("pytest") for name in self._names):
            for group in [group for group in groups if _FOR_DEVELOPMENT.fullmatch(canonicalize_name(group.name))]:
                self._take_group(group)
        for group in reversed(groups):  # The last line of a matrix has the newest version.
            names = self._names
            # An extra is often named after the module that it provides.
            is_named = group.is_extra and group.name in imported and not _FOR_TESTS.fullmatch(group.name)
            lines = [line for line in group.lines if is_named or modules_of(line) & imported]
            self._take_group(group, [line for line in lines if name_of(line) not in names])
        self._take_lock(folder)

    @property
    def _names(self) -> set[str]:
        return set(map(name_of, self.needs.requirements))

    @cached_property
    def _folders_by_name(self) -> dict[str, str]:
        folders = folders_with(self._files, ("pyproject.toml", "setup.py"))
        return {canonicalize_name(self._declared(folder).name): folder for folder in reversed(folders)}

    def _take_group(self, group: Group, lines: list[str] | None = None) -> None:
        """By default, takes all of the group's lines but those of linters and other tools."""
        if lines is None:
            lines = [line for line in group.lines if not _NO_USE_TO_TESTS.fullmatch(name_of(line))]
        count = len(self.needs.requirements)
        self._take(lines)
        if len(self.needs.requirements) > count:
            _add_new(self.needs.sources, group.source)

    def _take(self, lines: Iterable[str]) -> None:
        for line in lines:
            if line.startswith(LOCAL):
                folder, _, extras = line.removeprefix(LOCAL).rstrip("]").partition("[")
                self._take_local(folder, extras.split(","))
            elif line.startswith(CONSTRAINT):
                if pin := requirement_in(line.removeprefix(CONSTRAINT)):
                    _add_new(self.needs.pins, str(pin))
            elif not (requirement := requirement_in(line)):
                # A URL can hold a password.
                self._note(f"{re.sub(r'//[^/]*@', '//', line)} is not installed, as it is no package of the index.")
            elif (own := self._folders_by_name.get(name_of(line))) is not None:
                self.needs.local_names.append(name_of(line))
                self._take_local(own, requirement.extras)
            else:
                _add_new(self.needs.requirements, str(requirement))

    def _take_local(self, folder: str, extras: Iterable[str]) -> None:
        declared = self._declared(folder)
        if not under(folder, self._files):
            self._note(f"{folder} is not installed, as it is no folder of the repository.")
        elif self._take_once(folder, ""):
            _add_new(self.needs.notes, *declared.problems)
            self._take_build(folder, declared)
            self._take(declared.runtime)
            members = declared.tool("uv", "workspace", "members")
            for member in self._folders_by_name.values() if members else ():
                if any(fnmatch(member, joined(folder, str(pattern))) for pattern in members):
                    self._take_local(member, ())
        for extra in [canonicalize_name(extra.strip()) for extra in extras if extra]:
            if self._take_once(folder, extra):
                for group in declared.groups:
                    if group.is_extra and canonicalize_name(group.name) == extra:
                        self._take_group(group)

    def _take_build(self, folder: str, declared: Declared) -> None:
        if not self._is_package(folder, declared):
            return
        try:
            system = declared.pyproject.get("build-system", {})
            backend, lines = str(system.get("build-backend", DEFAULT_BACKEND)), [*system.get("requires", [])]
            for hook in declared.tool("hatch", "build", "hooks").values():
                lines += hook.get("dependencies", [])
            paths = tuple(map(str, system.get("backend-path", [])))
            # A backend asks for these only once it runs, and by then there is no network.
            lines += ["setuptools", "wheel"] if backend.startswith("setuptools") else []
            lines += ["editables"] if backend.startswith(("hatchling", "pdm")) else []
            requirements = [str(found) for found in map(requirement_in, lines) if found]
        except MALFORMED as error:
            self._note(f"Cannot read the build system in {joined(folder, 'pyproject.toml')}: {error}.")
            return
        names_extension = "ext_modules" in text_at(self._files, folder, "setup.py") or declared.tool("setuptools").get(
            "ext-modules"
        )
        compiles = bool(names_extension) or backend.startswith(("mesonpy", "scikit_build"))
        self.needs.projects.append(LocalProject(folder, backend, paths, compiles))
        self.needs.local_names += [canonicalize_name(declared.name)] if declared.name else []
        _add_new(self.needs.build_requirements, *requirements)

    def _is_package(self, folder: str, declared: Declared) -> bool:
        if declared.tool("uv", "package") is False or declared.tool("poetry", "package-mode") is False:
            return False
        if "build-system" in declared.pyproject or declared.tool("setuptools"):
            return True
        if "setup(" in text_at(self._files, folder, "setup.py"):
            return True
        # With no build system it is most often an app, which is installed only if something depends on that.
        project = declared.pyproject.get("project")
        if not isinstance(project, dict):
            return False
        if folder or project.keys() & {"scripts", "entry-points"}:
            return True
        return any(_READS_METADATA.search(file.data) for path, file in self._files.items() if path.endswith(".py"))

    def _take_lock(self, folder: str) -> None:
        if (path := lock_file(self._files, folder)) and self._take_once(path, ""):
            try:
                pinned = set(map(name_of, self.needs.pins))
                self.needs.pins += [pin for pin in pins_in(self._files, path) if name_of(pin) not in pinned]
                self.needs.sources.append(path)
            except MALFORMED as error:
                self._note(f"Cannot read the versions in {path}: {error}.")

    def _imported_by_tests(self, folder: str) -> set[str]:
        tests = [path for path in under(folder, self._files) if path.endswith(".py") and is_test_path(path)]
        texts = (self._files[joined(folder, path)].text or "" for path in tests)
        return {"".join(groups).lower() for text in texts for groups in _IMPORT.findall(text)}

    def _take_once(self, place: str, part: str) -> bool:
        """Marks a project, one of its extras or a lock file as taken, and returns whether that is the first time."""
        is_new = (place, part) not in self._taken
        self._taken.add((place, part))
        return is_new

    def _note(self, sentence: str) -> None:
        _add_new(self.needs.notes, sentence)


def _add_new(known: list[str], *lines: str) -> None:
    for line in lines:
        if line not in known:
            known.append(line)


def is_for_development(group: Group) -> bool:
    """Whether only the project's developers install the group."""
    name = canonicalize_name(group.name)
    return bool(_FOR_TESTS.fullmatch(name) or _ONLY_FOR_DEVELOPERS.fullmatch(name))


def modules_of(line: str) -> set[str]:
    """The names, in lower case, under which a package is likely to be imported."""
    name = name_of(line)
    spellings = {name, _MODULES.get(name, name), re.sub(r"^py(thon-)?|-py(thon)?$|-binary$", "", name)}
    return {spelling.replace("-", "_") for spelling in spellings}
