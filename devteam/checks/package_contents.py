"""Checks that a project's package holds the files that its code needs.

Tests run in the project's folder, where a file that the package leaves out is found all the same.
"""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from devteam.checks.evaluator import Evaluator
from devteam.checks.evidence import Evidence
from devteam.checks.outcomes import CheckOutcome
from devteam.environment.manifests import MALFORMED, NODE_MANIFEST, PYTHON_MANIFESTS, joined, under
from devteam.environment.node.packages import manifest_at
from devteam.environment.python.build import wheel_contents
from devteam.environment.python.needs import LocalProject
from devteam.sandbox.protocol import Files
from devteam.workspace.paths import SCRIPT_SUFFIXES, folders_of, is_named_in, is_test_path
from devteam.workspace.source import imports_name, script_imports, text_of

_ADVICE = "so it would be missing once the project is installed. Add it to the package's settings."


def check_package(evaluator: Evaluator, evidence: Evidence, files: Files) -> list[CheckOutcome]:
    """Returns a failed check for each needed file that the wheel or the npm package leaves out."""
    before = evaluator.repository.files(evidence.origin)
    problems = list(_left_out_by_npm(evidence.project.folder, files, before))
    for project in evaluator.environment(evidence).python.projects:
        problems += _left_out_of_wheel(evaluator, evidence, project, files, before)
    return [
        CheckOutcome(f"(package)::{path}", "smoke", f"The package holds {path}", "failed", problem)
        for path, problem in problems
    ]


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
            yield path, f"The project's wheel leaves out {path}, {_ADVICE}"
    for path in sorted(earlier.intersection(files) - packaged):
        yield path, f"The project's wheel now leaves out {path}, {_ADVICE}"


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
                    yield used, f"`files` in {NODE_MANIFEST} leaves out {used}, {_ADVICE}"
