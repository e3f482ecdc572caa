"""Checks what a fresh install would have: the packages that the code imports, and the project's own files.

The tests cannot show either. The sandbox also has pytest's packages and the ones that the base declared, and tests run
in the project's folder, where a file that the package leaves out is found all the same.
"""

import json
import posixpath
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from packaging.utils import canonicalize_name

from devteam.checks.evaluator import Evaluator
from devteam.checks.evidence import Evidence
from devteam.checks.outcomes import CheckOutcome
from devteam.environment.manifests import (
    MALFORMED,
    NODE_MANIFEST,
    PYTHON_MANIFESTS,
    is_aside,
    joined,
    project_folder,
    under,
)
from devteam.environment.node.packages import dependencies_of, manifest_at
from devteam.environment.packages import needed_packages, runtime_packages
from devteam.environment.python.declared import Group, declared_in
from devteam.environment.python.needs import LocalProject, is_for_development, modules_of, name_of, requirement_in
from devteam.environment.python.toolchain import wheel_contents
from devteam.sandbox.protocol import Files
from devteam.workspace.paths import SCRIPT_SUFFIXES, folders_of, is_named_in, is_test_path
from devteam.workspace.source import (
    app_sources,
    imported_modules,
    imports_name,
    required_modules,
    script_imports,
    text_of,
)

_TOOLING = re.compile(r"(^|/)((scripts?|tools?|ci)/|(noxfile|setup|tasks|fabfile)\.py$)")
_CODE = (".py", *SCRIPT_SUFFIXES)
_Packages = Mapping[str, Mapping[str, list[str]]]
_PACKAGE_ADVICE = "so it would be missing once the project is installed. Add it to the package's settings."


def check_install(evaluator: Evaluator, evidence: Evidence, files: Files) -> list[CheckOutcome]:
    """Returns a failed check for each package or file that a fresh install would lack, or that no test has run with."""
    before, environment = evaluator.repository.files(evidence.origin), evaluator.environment(evidence)
    packages = {module: problem for _, module, problem in find_undeclared_imports(evaluator, evidence, files, before)}
    if environment.has_only_unittest:
        for path, file in _changed_python(files, before).items():
            if "pytest" in required_modules(file.text or ""):
                packages["pytest"] = f"{path} imports pytest, which the project does not use."
    for folder in {evidence.project.folder, *map(posixpath.dirname, _changed_manifests(files, before))}:
        packages.update(_removed_but_used(folder, files, before))
        if evaluator.installs:
            packages.update(_not_installed(evidence, folder, files, before))
    left_out = list(_left_out_by_npm(evidence.project.folder, files, before))
    for project in environment.python.projects:
        left_out += _left_out_of_wheel(evaluator, evidence, project, files, before)
    faults = [(f"(dependencies)::{name}", f"{name} is declared and installed", why) for name, why in packages.items()]
    faults += [(f"(package)::{path}", f"The package holds {path}", why) for path, why in left_out]
    return [CheckOutcome(name, "smoke", title, "failed", why) for name, title, why in faults]


def find_undeclared_imports(
    evaluator: Evaluator, evidence: Evidence, files: Files, before: Files
) -> Iterator[tuple[str, str, str]]:
    """The path, the module and a sentence for each import that is new since `before`, and that nothing declares."""
    if not (imports := list(_new_imports(files, before))):
        return
    evaluator.suite.load(evaluator.prepare(evidence, evaluator.shareable(evidence, files)))
    listed = evaluator.suite.sandbox.run('python "$DEVTEAM_TOOLS/checks/list_packages.py"', 60, 20_000_000)
    if listed.exit_code:  # Without Python, no test ran this code either.
        return
    found: dict[str, Any] = json.loads(listed.stdout)
    packages: _Packages = {canonicalize_name(name): package for name, package in found["packages"].items()}
    own = {part.partition(".")[0] for path in files if path.endswith((".py", ".pyx", ".c")) for part in path.split("/")}
    for path, module in imports:
        lines = _requirements_for(path, evaluator, evidence, files, packages)
        if providers := {name for name, package in packages.items() if module in package["modules"]}:
            is_available = not providers.isdisjoint(_with_requirements(lines, packages))
        else:
            is_available = (
                module in {*own, *found["standard"]}
                or any(module.lower() in modules_of(line) for line in lines)
                or _is_imported(module, app_sources(before))
            )
        if not is_available:
            advice = "Do without it, or add it to the project's dependencies."
            yield path, module, f"{path} imports {module}, which the project does not declare. {advice}"


def removed_dependencies(files: Files, before: Files) -> Iterator[tuple[str, str, str]]:
    """The manifest, the package and a sentence for each dependency that is gone while code still imports it."""
    for folder, path in {posixpath.dirname(path): path for path in _changed_manifests(files, before)}.items():
        yield from ((path, *problem) for problem in _removed_but_used(folder, files, before))


def _changed_manifests(files: Files, before: Files) -> list[str]:
    paths = [p for p in sorted({*files, *before}) if posixpath.basename(p) in (*PYTHON_MANIFESTS, NODE_MANIFEST)]
    return [
        path for path in paths if files.get(path) != before.get(path) and not (is_aside(path) or is_test_path(path))
    ]


def _changed_python(files: Files, before: Files) -> Files:
    return {path: file for path, file in files.items() if path.endswith(".py") and file != before.get(path)}


def _new_imports(files: Files, before: Files) -> Iterator[tuple[str, str]]:
    """Each file's new imports, apart from the standard library and the modules that lie beside it."""
    for path, text in app_sources(_changed_python(files, before)).items():
        old = required_modules(text_of(path, before))
        project = project_folder(files, posixpath.dirname(path))
        places = (project, joined(project, "src"), posixpath.dirname(path))
        for module in sorted(required_modules(text) - old - sys.stdlib_module_names):
            if not any(joined(place, module + end) in files for place in places for end in (".py", "/__init__.py")):
                yield path, module


def _requirements_for(
    path: str, evaluator: Evaluator, evidence: Evidence, files: Files, packages: _Packages
) -> list[str]:
    """The requirements that are installed wherever this file runs."""
    project = declared_in(files, project_folder(files, posixpath.dirname(path)))
    is_tooling = is_aside(path) or _TOOLING.search(path)
    lines = [*evidence.app.packages, *([] if evidence.project.base else evidence.project.packages)]
    for declared in (project, declared_in(files, evidence.project.folder)):
        groups = [group for group in declared.groups if is_tooling or not is_for_development(group)]
        if _gains_a_first_extra(path, evaluator.repository.files(evidence.origin), files, groups):
            groups = [group for group in groups if not group.is_extra]
        lines += [*declared.runtime, *(line for group in groups for line in group.lines)]
    lines += evaluator.environment(evidence).python.local_names
    lines += project.pyproject.get("build-system", {}).get("requires", ["setuptools"]) if is_tooling else []
    if not evaluator.installs or evaluator.suite.settings.setup_command:  # The user supplies the packages.
        lines += packages.keys() - _with_requirements(["pytest"], packages)
    return [line for line in lines if is_tooling or not name_of(line).startswith("pytest")]


def _gains_a_first_extra(path: str, before: Files, files: Files, groups: list[Group]) -> bool:
    """Whether a module that loaded without any extra now imports one as it loads."""
    lines = [line for group in groups if group.is_extra for line in group.lines]
    modules = {module for line in lines for module in modules_of(line)}

    def loads_an_extra(version: Files) -> bool:
        unindented = re.findall(r"(?m)^(?:from|import) (\w+)", text_of(path, version))
        return any(module.lower() in modules for module in unindented)

    return path in before and loads_an_extra(files) and not loads_an_extra(before)


def _with_requirements(lines: Iterable[str], packages: _Packages) -> set[str]:
    """The names of these packages, and of all that they bring."""
    waiting, seen = list(filter(None, map(requirement_in, lines))), set[tuple[str, frozenset[str]]]()
    while waiting:
        wanted = waiting.pop()
        if (key := (canonicalize_name(wanted.name), frozenset(wanted.extras))) in seen:
            continue
        seen.add(key)
        for needed in filter(None, map(requirement_in, packages.get(key[0], {}).get("requires", ()))):
            extras = set(re.findall(r'extra == "([^"]+)"', str(needed.marker)))
            waiting += [needed] if not extras or extras & wanted.extras else []
    return {name for name, _ in seen}


def _removed_but_used(folder: str, files: Files, before: Files) -> list[tuple[str, str]]:
    texts = {path: text_of(joined(folder, path), files) for path in under(folder, files) if path.endswith(_CODE)}
    used = []
    for name in sorted(_python_packages(before, folder) - _python_packages(files, folder)):
        if any(_is_imported(module, texts) for module in modules_of(name)):
            used.append(name)
    for name in sorted(_node_packages(before, folder).keys() - _node_packages(files, folder).keys()):
        scripts = (text for path, text in texts.items() if path.endswith(SCRIPT_SUFFIXES))
        if any(f"{imported}/".startswith(f"{name}/") for text in scripts for imported in script_imports(text)):
            used.append(name)
    return [(name, f"{name} is no longer declared, but the project still imports it.") for name in used]


def _not_installed(evidence: Evidence, folder: str, files: Files, before: Files) -> Iterator[tuple[str, str]]:
    """The newly declared packages that the tests ran without. Nobody knows whether they exist, or work."""
    advice = "so no test shows that the project installs with it. Take it out, or have the user pass --allow-package."
    old, installed = needed_packages(before, folder), {name_of(line): line for line in evidence.project.packages}
    for name, line in (needed_packages if evidence.project.base else runtime_packages)(files, folder).items():
        if line != old.get(name) and installed.get(name) in (None, old.get(name)):
            yield name, f"{line} is declared but was not installed, {advice}"
    old = _node_packages(before, folder)
    for name, wanted in _node_packages(files, folder).items():
        if wanted not in (old.get(name), evidence.project.node_packages.get(name)):
            yield name, f"{name}@{wanted} is declared but was not installed, {advice}"


def _python_packages(files: Files, folder: str) -> set[str]:
    declared = declared_in(files, folder)
    optional = [line for group in declared.groups for line in group.lines]
    return {name_of(line) for line in [*declared.runtime, *optional]}


def _node_packages(files: Files, folder: str) -> dict[str, str]:
    with suppress(*MALFORMED):
        return dependencies_of(manifest_at(files, folder))
    return {}


def _is_imported(module: str, texts: Mapping[str, str]) -> bool:
    """Whether any Python file imports a top-level module. Case is ignored, as a package's name does not give it."""
    module = module.lower()
    candidates = (text for path, text in texts.items() if path.endswith(".py") and module in text.lower())
    return any(name.lower().partition(".")[0] == module for text in candidates for name in imported_modules(text))


def _left_out_of_wheel(
    evaluator: Evaluator, evidence: Evidence, project: LocalProject, files: Files, before: Files
) -> Iterator[tuple[str, str]]:
    inner = [joined(project.folder, path) for path in under(project.folder, files)]
    added = [path for path in inner if path not in before and not is_test_path(path)]
    settings = [joined(project.folder, name) for name in (*PYTHON_MANIFESTS[:3], "MANIFEST.in")]
    are_settings_changed = any(files.get(path) != before.get(path) for path in settings)
    if not (added or are_settings_changed):
        return
    packaged, error = _build_wheel(evaluator, evidence, project, files)
    earlier = _build_wheel(evaluator, evidence, project, before)[0] if error or are_settings_changed else set()
    if error:
        if earlier:
            yield "its files", f"The project's wheel can no longer be built:\n{error}"
        return
    importers = [path for path in files if path in packaged or (is_test_path(path) and path not in before)]
    folders = {posixpath.dirname(path) for path in packaged}
    # Such a plugin adds the data files that git tracks, and the sandbox has no git.
    asks_git = any("scm" in line for line in evaluator.environment(evidence).python.build_requirements)
    for path in [path for path in added if path not in packaged and folders & {"", *folders_of(path)}]:
        if path.endswith(".py"):
            module = posixpath.basename(path.removesuffix(".py").removesuffix("/__init__"))
            is_needed = any(imports_name(text_of(other, files), module) for other in importers if other.endswith(".py"))
        elif asks_git or path.endswith((".md", ".rst")) or folders.isdisjoint(folders_of(path)):
            is_needed = False
        else:
            is_needed = any(is_named_in(text_of(other, files), path) for other in packaged)
        if is_needed:
            yield path, f"The project's wheel leaves out {path}, {_PACKAGE_ADVICE}"
    for path in sorted(earlier.intersection(files) - packaged):
        yield path, f"The project's wheel now leaves out {path}, {_PACKAGE_ADVICE}"


def _build_wheel(evaluator: Evaluator, evidence: Evidence, project: LocalProject, files: Files) -> tuple[set[str], str]:
    """Returns the paths of the repository's files that the wheel holds, and the error if it cannot be built."""
    loaded = evaluator.suite.safe(evaluator.prepare(evidence, evaluator.shareable(evidence, files)))
    evaluator.suite.loads += 1
    names, error = wheel_contents(project, loaded, evaluator.environment(evidence).version, evaluator.suite.sandbox)
    places: dict[str, list[str]] = {}  # A wheel may drop leading folders, such as `src/`.
    for path in [joined(project.folder, path) for path in under(project.folder, files)]:
        for start in [0, *(len(folder) + 1 for folder in folders_of(path))]:
            places.setdefault(path[start:], []).append(path)
    return {min(places[name], key=len) for name in names if name in places}, error


def _left_out_by_npm(folder: str, files: Files, before: Files) -> Iterator[tuple[str, str]]:
    globs: list[str] = []
    with suppress(*MALFORMED):
        manifest = manifest_at(files, folder)
        globs = [joined(folder, glob.strip("/")) for glob in manifest.get("files") or () if not glob.startswith("!")]
        globs += [joined(folder, manifest.get("main") or "index.js")] if globs else []

    def is_published(path: str) -> bool:
        forms = {form for glob in globs for form in (glob, glob.replace("**/", ""))}
        return any(fnmatchcase(place, form) or "{" in form for place in (path, *folders_of(path)) for form in forms)

    for path in [path for path in files if path.endswith(SCRIPT_SUFFIXES) and is_published(path)]:
        for name in [name for name in script_imports(text_of(path, files)) if name.startswith(".")]:
            stem = joined(posixpath.dirname(path), name)
            for used in [stem + end for end in ("", ".json", "/index.js", *SCRIPT_SUFFIXES)]:
                if used in files and used not in before and not is_published(used):
                    yield used, f"`files` in {NODE_MANIFEST} leaves out {used}, {_PACKAGE_ADVICE}"
