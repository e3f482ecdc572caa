"""Reads each way in which a Python project can declare and lock its dependencies. It runs none of its code."""

import ast
import configparser
import json
import posixpath
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from packaging.dependency_groups import resolve_dependency_groups
from packaging.markers import Marker
from packaging.utils import canonicalize_name
from packaging.version import Version

from devteam.environment.manifests import MALFORMED, joined, text_at, under, upwards
from devteam.sandbox.protocol import Files

LOCAL = "path:"  # Starts a line that names another folder of the repository, as in `path:libs/core[test]`.
CONSTRAINT = "constraint:"  # Starts a line that limits a package's version, and installs nothing.
PYTEST_SETTINGS_FILES = (
    "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg",
)  # fmt: skip
_REQUIREMENTS_FILE = re.compile(
    r"(?i)((tests?|testing|ci)/)?([^/]*req(uirement)?s[^/]*|req(uirement)?s[^/]*/[^/]+)\.(txt|in)"
)
_LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "Pipfile.lock")
_INCLUDE = re.compile(r"(-r|--requirement|-c|--constraint)[ =]*(.+)")
_PATH = re.compile(r"(?:(?:-e|--editable)[ =]*(?![\w+]+://)(?:file:)?|file:|(?=\.))([^\[\s;]+)(\[[^]]*\])?.*")
_TOX_CONDITION = re.compile(r"([\w!{},.-]+):\s+(.*)")


@dataclass(frozen=True)
class Group:
    """Optional dependencies. `name` says what they are for, and `source` where they were found."""

    name: str
    source: str
    lines: list[str]
    is_extra: bool = False


@dataclass
class Declared:
    name: str = ""
    python: str = ""
    runtime: list[str] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    pyproject: dict[str, Any] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    @property
    def scripts(self) -> set[str]:
        """The commands that `pyproject.toml` installs."""
        project = self.pyproject.get("project")
        tables = [project.get("scripts") if isinstance(project, dict) else None, self.tool("poetry", "scripts")]
        return {name for table in tables if isinstance(table, dict) for name in table}

    def tool(self, *keys: str) -> Any:
        table = self.pyproject.get("tool", {})
        for key in keys:
            table = table.get(key, {}) if isinstance(table, dict) else {}
        return table


def declared_in(files: Files, folder: str = "") -> Declared:
    reader = _Reader(files, folder)
    ways: list[tuple[str, Callable[[str], None]]] = [
        ("pyproject.toml", reader.pyproject),
        ("setup.cfg", reader.setup_cfg),
        ("setup.py", reader.setup_py),
        ("Pipfile", reader.pipfile),
        ("setup.cfg", reader.tox_ini),  # tox also reads its sections from there.
        ("tox.ini", reader.tox_ini),
        ("tox.toml", lambda text: reader.tox_table(tomllib.loads(text))),
    ]
    for name, read in ways:
        try:
            if text := text_at(files, folder, name):
                read(text)
        except (*MALFORMED, configparser.Error, ExceptionGroup) as error:
            reader.declared.problems.append(f"Cannot read the dependencies in {joined(folder, name)}: {error}.")
    reader.requirements_files()
    return reader.declared


class _Reader:
    def __init__(self, files: Files, folder: str) -> None:
        self._files, self._folder, self.declared = files, folder, Declared()

    def pyproject(self, text: str) -> None:
        declared = self.declared
        declared.pyproject = tomllib.loads(text)
        project, groups = declared.pyproject.get("project", {}), declared.pyproject.get("dependency-groups", {})
        declared.name, declared.python = str(project.get("name", "")), str(project.get("requires-python", ""))
        declared.runtime += self._lines(project.get("dependencies", []))
        declared.runtime += [CONSTRAINT + line for line in self._lines(declared.tool("uv", "constraint-dependencies"))]
        self._extras(project.get("optional-dependencies", {}))
        for name in groups:
            self._group(name, f"the group {name}", resolve_dependency_groups(groups, name))
        dynamic = declared.tool("setuptools", "dynamic")
        declared.runtime += self._lines(_includes(dynamic.get("dependencies", {})))
        self._extras({name: _includes(entry) for name, entry in dynamic.get("optional-dependencies", {}).items()})
        self._group("dev", "uv's dev-dependencies", declared.tool("uv", "dev-dependencies"))
        for name, lines in declared.tool("pdm", "dev-dependencies").items():
            self._group(name, f"the group {name}", lines)
        for name, table in declared.tool("hatch", "envs").items():
            lines = [*table.get("dependencies", []), *table.get("extra-dependencies", [])]
            lines += self._named(table.get("features", []), table.get("dependency-groups", []))
            self._group(name.removeprefix("hatch-"), f"hatch's environment {name}", lines)
        self._poetry(declared.tool("poetry"))
        self.tox_table(declared.tool("tox"))

    def setup_cfg(self, text: str) -> None:
        sections = _sections(text)
        options = sections.get("options", {})

        def listed(value: str) -> list[str]:
            if value.strip().startswith("file:"):
                return [f"-r {name.strip()}" for name in value.strip().removeprefix("file:").split(",")]
            return value.split("\n" if "\n" in value else ";")

        self.declared.name = self.declared.name or sections.get("metadata", {}).get("name", "")
        self.declared.python = self.declared.python or options.get("python_requires", "")
        self.declared.runtime += self._lines(listed(options.get("install_requires", "")))
        self._group("test", "tests_require", listed(options.get("tests_require", "")))
        self._extras({name: listed(value) for name, value in sections.get("options.extras_require", {}).items()})

    def setup_py(self, text: str) -> None:
        """Reads only literal values. A list that the script computes most often comes from a requirements file."""
        nodes = list(ast.walk(ast.parse(text)))
        names = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
        given = {node.arg: _literal(node.value, names) for node in nodes if isinstance(node, ast.keyword)}
        self.declared.name = self.declared.name or str(given.get("name") or "")
        self.declared.runtime += self._lines(given.get("install_requires") or [])
        self._group("test", "tests_require", given.get("tests_require") or [])
        self._extras({name: lines or [] for name, lines in (given.get("extras_require") or {}).items() if name})

    def pipfile(self, text: str) -> None:
        def lines(table: dict[str, Any]) -> Iterator[str]:
            for name, entry in table.items():
                entry = entry if isinstance(entry, dict) else {"version": entry}
                extras = f"[{','.join(entry['extras'])}]" if entry.get("extras") else ""
                if "path" in entry:
                    yield f"-e {entry['path']}{extras}"
                else:
                    source = f" @ git+{entry['git']}" if "git" in entry else entry.get("version", "").lstrip("*")
                    yield f"{name}{extras}{source}"

        tables = tomllib.loads(text)
        self.declared.runtime += self._lines(lines(tables.get("packages", {})))
        self._group("dev", "the Pipfile's dev-packages", lines(tables.get("dev-packages", {})))

    def tox_ini(self, text: str) -> None:
        sections = _sections(text)
        for name in [name for name in sections if re.fullmatch(r"testenv(:(unit-?)?tests?)?", name)]:
            values = {}
            for key in ("deps", "extras", "dependency_groups"):
                value = re.sub(
                    r"\{\[([^]]+)\](\w+)\}",
                    lambda match: sections.get(match[1], {}).get(match[2], ""),
                    sections[name].get(key, ""),
                )
                values[key] = value.split("\n") if key == "deps" else re.split(r"\n|,(?![^:\n]*:)", value)
            self._tox_environment(values)

    def tox_table(self, table: dict[str, Any]) -> None:
        self._tox_environment(table.get("env_run_base", {}))
        self.tox_ini(table.get("legacy_tox_ini", ""))

    def requirements_files(self) -> None:
        paths = sorted(filter(_REQUIREMENTS_FILE.fullmatch, under(self._folder, self._files)))
        for path in paths:
            stem, _, suffix = path.rpartition(".")
            if suffix == "in" and f"{stem}.txt" in paths:
                continue  # The compiled file lists the same packages, with versions.
            words = [word for word in re.split(r"[\W_]+", stem.lower()) if not word.startswith("req")]
            if set(words) <= {"base", "common", "main", "prod", "production", "runtime"}:
                self.declared.runtime += self._lines([f"-r {path}"])
            else:
                self._group("-".join(words), joined(self._folder, path), [f"-r {path}"])

    def _poetry(self, table: dict[str, Any]) -> None:
        if not table:
            return
        from poetry.core.factory import Factory  # Slow to import.

        main = table.get("dependencies", {})
        optional = {name: e for name, e in main.items() if isinstance(e, dict) and e.get("optional")}
        self.declared.name = self.declared.name or table.get("name", "")
        if not self.declared.python and "python" in main:
            requirement = Factory.create_dependency("python", main["python"]).to_pep_508()
            self.declared.python = requirement.removeprefix("python").strip(" ()")
        if "dependencies" not in self.declared.pyproject.get("project", {}):
            self.declared.runtime += self._lines(_poetry_lines({n: e for n, e in main.items() if n not in optional}))
        for extra, names in table.get("extras", {}).items():
            self._extras({extra: _poetry_lines({name: main[name] for name in names if name in main})})
        self._group("dev", "Poetry's dev-dependencies", _poetry_lines(table.get("dev-dependencies", {})))
        for name, group in table.get("group", {}).items():
            self._group(name, f"Poetry's group {name}", _poetry_lines(group.get("dependencies", {})))

    def _tox_environment(self, table: dict[str, Any]) -> None:
        """A line with a condition, such as `py38: mock`, is taken only if tests turn out to import it."""
        plain: dict[str, list[str]] = {}
        for key in ("deps", "extras", "dependency_groups"):
            plain[key] = []
            for line in [line.strip() for line in table.get(key, []) if isinstance(line, str) and line.strip()]:
                line = re.sub(r"\{(toxinidir|tox_root)\}(\{/\}|/)?", "./", line)
                condition = _TOX_CONDITION.fullmatch(line)
                if not condition or re.fullmatch(r"![\w.]+|tests?", condition[1]):
                    plain[key].append(condition[2] if condition else line)
                elif key == "deps":
                    self._group("matrix", "tox's deps", [condition[2]])
        self._group("tox", "tox's deps", plain["deps"] + self._named(plain["extras"], plain["dependency_groups"]))

    def _named(self, extras: Iterable[str], groups: Iterable[str]) -> list[str]:
        """The lines that stand for the extras and the groups which a tool's settings name."""
        lines = [f"{LOCAL}{self._folder}[{extra}]" for extra in extras]
        return lines + [line for name in groups for g in self.declared.groups if g.name == name for line in g.lines]

    def _extras(self, table: dict[str, Any]) -> None:
        for name, lines in table.items():
            self.declared.groups.append(Group(name, f"the extra {name}", self._lines(lines), is_extra=True))

    def _group(self, name: str, source: str, lines: Iterable[str]) -> None:
        if read := self._lines(lines):
            self.declared.groups.append(Group(name, source, read))

    def _lines(self, lines: Iterable[str], within: tuple[str, ...] = ()) -> list[str]:
        """Reads lines in the syntax of a requirements file. `within` are the files that include these lines."""
        read = []
        for line in lines.split("\n") if isinstance(lines, str) else lines:
            line = re.split(r"(?:^|\s)#|\s--(?=hash|config|global)", str(line or ""), maxsplit=1)[0].strip()
            if included := _INCLUDE.fullmatch(line):
                path = joined(posixpath.dirname(within[-1]) if within else self._folder, included[2])
                if path not in self._files:
                    name = re.sub(r"//[^/]*@", "//", included[2])  # A URL can hold a password.
                    self.declared.problems.append(f"The requirements file {name} is not in the repository.")
                elif path not in within:
                    inner = self._lines(text_at(self._files, "", path).replace("\\\n", " "), (*within, path))
                    is_constraint = included[1] in ("-c", "--constraint")
                    read += [CONSTRAINT + one.removeprefix(CONSTRAINT) for one in inner] if is_constraint else inner
            elif local := _PATH.fullmatch(line):
                read.append(f"{LOCAL}{joined(self._folder, local[1])}{local[2] or ''}")
            elif line and (not line.startswith("-") or line.startswith(("-e", "--editable"))):
                read.append(line)  # Other options choose an index, which is the user's to choose.
        return read


def _poetry_lines(entries: dict[str, Any]) -> Iterator[str]:
    """A table of Poetry's dependencies, in the syntax of a requirements file."""
    from poetry.core.factory import Factory  # Slow to import.

    for name, choices in entries.items():
        for entry in choices if isinstance(choices, list) else [choices]:
            if isinstance(entry, dict) and "path" in entry:
                yield f"-e {entry['path']}"
            elif name != "python":
                yield Factory.create_dependency(name, entry).to_pep_508(with_extras=False)


def _sections(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def _includes(entry: dict[str, Any]) -> list[str]:
    names = entry.get("file", [])
    return [f"-r {name}" for name in ([names] if isinstance(names, str) else names)]


def _literal(node: ast.expr | None, names: dict[str, ast.expr]) -> Any:
    """The value of an expression in setup.py, or None if it would have to be computed."""
    match node:
        case ast.Constant():
            return node.value
        case ast.Name() if node.id in names:
            return _literal(names[node.id], {name: value for name, value in names.items() if name != node.id})
        case ast.List() | ast.Tuple():
            return [_literal(item, names) for item in node.elts]
        case ast.Dict():
            pairs = zip(node.keys, node.values, strict=True)
            return {str(_literal(key, names) or ""): _literal(value, names) for key, value in pairs}
        case ast.BinOp(op=ast.Add()):
            sides = (_literal(node.left, names), _literal(node.right, names))
            return [item for side in sides if isinstance(side, list) for item in side]
    return None


def lock_file(files: Files, folder: str) -> str | None:
    """The lock file of a project, or of the workspace that it is a member of."""
    paths = (joined(place, name) for place in upwards(folder) for name in _LOCK_FILES)
    return next((path for path in paths if path in files), None)


def pins_in(files: Files, path: str) -> list[str]:
    """A lock file's versions, as constraints. A package can be locked at several versions, for different Pythons."""
    text, entries = text_at(files, "", path), defaultdict(list)
    if path.endswith("Pipfile.lock"):
        document = json.loads(text)
        packages = document.get("develop", {}) | document.get("default", {})
        locked = [{"name": name, "version": p["version"].lstrip("=")} for name, p in packages.items() if "version" in p]
    else:
        document = tomllib.loads(text)
        locked = document.get("package") or document.get("packages") or []
    for entry in locked:
        if "version" in entry:
            entries[canonicalize_name(entry["name"], validate=True)].append(entry)
    pins = []
    for name, choices in entries.items():
        versions = [Version(entry["version"]) for entry in choices]
        if len(set(versions)) == 1:
            pins.append(f"{name}=={versions[0]}")
        elif all(map(_marker, choices)):
            pins += [f"{name}=={Version(entry['version'])} ; {Marker(_marker(entry))}" for entry in choices]
        else:
            pins.append(f"{name}>={min(versions).public},<={max(versions).public}")
    return pins


def _marker(entry: dict[str, Any]) -> str:
    markers = entry.get("resolution-markers") or entry.get("markers") or entry.get("marker") or []
    if isinstance(markers, dict):
        markers = markers.values()
    elif isinstance(markers, str):
        markers = [markers]
    return " or ".join(f"({marker})" for marker in markers if "extra" not in marker)
