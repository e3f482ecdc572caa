"""Checks that the delivered code declares what it imports, and that what it declares was installed for the tests.

The sandbox has more than a user's fresh install would: pytest's own packages, and those that the base declared.
"""

import json
import posixpath
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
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
from devteam.environment.python.needs import is_for_development, modules_of, name_of, requirement_in
from devteam.sandbox.protocol import Files
from devteam.workspace.paths import SCRIPT_SUFFIXES, is_test_path
from devteam.workspace.source import app_sources, required_modules

_TOOLING = re.compile(r"(^|/)((scripts?|tools?|ci)/|(noxfile|setup|tasks|fabfile)\.py$)")
_Packages = Mapping[str, Mapping[str, list[str]]]


def dependency_faults(evaluator: Evaluator, evidence: Evidence, files: Files) -> list[CheckOutcome]:
    before = evaluator.repository.files(evidence.origin)
    changed = [path for path in files.keys() | before.keys() if files.get(path) != before.get(path)]
    problems = [(module, problem) for _, module, problem in undeclared_imports(evaluator, evidence, files, before)]
    for path in changed if evaluator.environment(evidence).has_only_unittest else ():
        if path in files and path.endswith(".py") and "pytest" in required_modules(files[path].text or ""):
            problems.append(("pytest", f"{path} imports pytest, which the project does not use."))
    for folder in {evidence.project.folder, *map(posixpath.dirname, _changed_manifests(files, before))}:
        problems += _removed_but_used(folder, files, before)
        if evaluator.installs:
            problems += _not_installed(evidence, folder, files, before)
    return [
        CheckOutcome(f"(dependencies)::{name}", "smoke", f"{name} is declared and installed", "failed", problem)
        for name, problem in dict(problems).items()
    ]


def undeclared_imports(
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
        lines = _lines_for(path, evaluator, evidence, files, packages)
        if providers := {name for name, package in packages.items() if module in package["modules"]}:
            is_available = not providers.isdisjoint(_with_requirements(lines, packages))
        else:
            is_available = (
                module in {*own, *found["standard"]}
                or any(module.lower() in modules_of(line) for line in lines)
                or _imports(module, app_sources(before).values())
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


def _new_imports(files: Files, before: Files) -> Iterator[tuple[str, str]]:
    changed = {path: file for path, file in files.items() if path.endswith(".py") and file != before.get(path)}
    for path, text in app_sources(changed).items():
        old = required_modules(before[path].text or "") if path in before else set()
        project = project_folder(files, posixpath.dirname(path))
        places = (project, joined(project, "src"), posixpath.dirname(path))
        for module in sorted(required_modules(text) - old - sys.stdlib_module_names):
            if not any(joined(place, module + end) in files for place in places for end in (".py", "/__init__.py")):
                yield path, module


def _lines_for(path: str, evaluator: Evaluator, evidence: Evidence, files: Files, packages: _Packages) -> list[str]:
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
    modules = "|".join(
        re.escape(m) for group in groups if group.is_extra for line in group.lines for m in modules_of(line)
    )
    statement = re.compile(rf"(?im)^(from|import) ({modules})\b")
    return bool(modules and path in before and not statement.search(before[path].text or "")) and bool(
        statement.search(files[path].text or "")
    )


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


def _removed_but_used(folder: str, files: Files, before: Files) -> Iterator[tuple[str, str]]:
    def names(version: Files) -> set[str]:
        declared = declared_in(version, folder)
        return {name_of(line) for line in [*declared.runtime, *(x for group in declared.groups for x in group.lines)]}

    for name in sorted(names(before) - names(files)):
        texts = [files[joined(folder, path)].text or "" for path in under(folder, files) if path.endswith(".py")]
        if any(_imports(module, texts) for module in modules_of(name)):
            yield name, f"{name} is no longer declared, but the project still imports it."
    for name in sorted(_node_packages(before, folder).keys() - _node_packages(files, folder).keys()):
        use = re.compile(rf"""(from|require\(|import\(?)\s*['"]{re.escape(name)}['"/]""")
        scripts = [joined(folder, path) for path in under(folder, files) if path.endswith(SCRIPT_SUFFIXES)]
        if any(use.search(files[path].text or "") for path in scripts):
            yield name, f"{name} is no longer declared, but the project still imports it."


def _not_installed(evidence: Evidence, folder: str, files: Files, before: Files) -> Iterator[tuple[str, str]]:
    """Nobody knows whether such a package exists, or works."""
    advice = "so no test shows that the project installs with it. Take it out, or have the user pass --allow-package."
    old, installed = needed_packages(before, folder), {name_of(line): line for line in evidence.project.packages}
    for name, line in (needed_packages if evidence.project.base else runtime_packages)(files, folder).items():
        if line != old.get(name) and installed.get(name) in (None, old.get(name)):
            yield name, f"{line} is declared but was not installed, {advice}"
    old = _node_packages(before, folder)
    for name, wanted in _node_packages(files, folder).items():
        if wanted not in (old.get(name), evidence.project.node_packages.get(name)):
            yield name, f"{name}@{wanted} is declared but was not installed, {advice}"


def _node_packages(files: Files, folder: str) -> dict[str, str]:
    with suppress(*MALFORMED):
        return dependencies_of(manifest_at(files, folder))
    return {}


def _imports(module: str, texts: Iterable[str]) -> bool:
    statement = re.compile(rf"(?im)^[ \t]*+(from|import) +{re.escape(module)}\b")
    return any(map(statement.search, texts))
