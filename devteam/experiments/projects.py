"""A suite file: changes to make to real projects, and changes to review."""

import re
from collections.abc import Iterator
from pathlib import Path

from devteam.core.errors import UsageError
from devteam.core.schema import validate
from devteam.experiments.functions import function_reviews
from devteam.experiments.schema import ChangeTask, ReviewTask, Suite
from devteam.experiments.sources import source_with
from devteam.experiments.tasks import Checkout, Task
from devteam.sandbox.protocol import File, Files
from devteam.team.files import read_map
from devteam.workspace.paths import is_runnable_test, is_test_path
from devteam.workspace.repository import Repository, file_at

_LARGEST_FILE = 20_000_000
_NOTES = re.compile(r"(?i)(^|/)(change(s|log)|history|news)[^/]*$")


def project_tasks(path: Path) -> Iterator[Task]:
    suite = validate(Suite, read_map(path, _LARGEST_FILE), str(path))
    entries: list[tuple[str, ChangeTask | ReviewTask]] = [(f"changes[{at}]", e) for at, e in enumerate(suite.changes)]
    for key, entry in [*entries, *((f"reviews[{at}]", e) for at, e in enumerate(suite.reviews))]:
        folder = path.parent / Path(entry.repository).expanduser()
        location = str(folder.resolve()) if folder.exists() else entry.repository
        try:
            yield _change(entry, location, path.parent) if isinstance(entry, ChangeTask) else _review(entry, location)
        except UsageError as error:
            raise UsageError(f"{path}: {key}: {error}") from error
    if suite.humanevalpack:
        yield from function_reviews(path.parent / Path(suite.humanevalpack).expanduser(), suite.skip)


def hidden_files_in(folder: Path) -> dict[str, File]:
    paths = [path for path in sorted(folder.rglob("*")) if not {"__pycache__", ".pytest_cache"} & set(path.parts)]
    return {path.relative_to(folder).as_posix(): file for path in paths if (file := file_at(path))}


def _change(entry: ChangeTask, location: str, beside: Path) -> Task:
    source, (commit, fix) = _resolved(location, entry.commit or f"{entry.fix}^", entry.fix or entry.commit or "")
    hidden = {
        path: file for path, file in _between(source.files(commit), source.files(fix)).items() if is_test_path(path)
    }
    for name in entry.tests:
        if not (given := beside / name).exists():
            raise UsageError(f"there is no {given}.")
        hidden |= (
            hidden_files_in(given)
            if given.is_dir()
            else {_place_for(given.name, source.files(commit)): File(given.read_bytes())}
        )
    if not any(file and is_test_path(path) for path, file in hidden.items()):
        raise UsageError("it has no hidden test, so any change would solve it. Give tests, or a fix that has some.")
    name = entry.name or _usual_name(location, fix)
    return Task(
        name, entry.request, hidden_files=hidden, project=Checkout(location, commit), fix=fix if entry.fix else ""
    )


def _review(entry: ReviewTask, location: str) -> Task:
    source, (base, head) = _resolved(location, entry.base or f"{entry.commit}^", entry.commit)
    project, changes = Checkout(location, base), _between(source.files(base), source.files(head))
    if entry.undo:
        # Neither side has the fix's tests or its entry in the changelog, which would give the bug away.
        back = _between(source.files(head), source.files(base))
        changes = {path: file for path, file in back.items() if not (is_test_path(path) or _NOTES.search(path))}
        project = Checkout(location, head, {path: file for path, file in back.items() if path not in changes})
    if not changes:
        raise UsageError("it changes no file to review.")
    messages = "" if entry.undo else source.text("log", "--no-show-signature", "--format=%B", f"{base}..{head}", "--")
    description = entry.description or messages.strip() or f"Update {', '.join(sorted(changes)[:3])}"
    name = entry.name or _usual_name(location, head) + ("-undone" if entry.undo else "")
    return Task(
        name, description, project=project, reviewed=changes, buggy=entry.undo if entry.buggy is None else entry.buggy
    )


def _resolved(location: str, *revisions: str) -> tuple[Repository, list[str]]:
    source = source_with(location, *revisions)
    return source, [source.resolve(revision) or "" for revision in revisions]


def _between(old: Files, new: Files) -> dict[str, File | None]:
    return {path: new.get(path) for path in sorted(old.keys() | new.keys()) if old.get(path) != new.get(path)}


def _place_for(name: str, files: Files) -> str:
    """In place of the project's test of that name, or else beside its topmost one."""
    tests = sorted(filter(is_runnable_test, files), key=lambda path: (Path(path).name != name, path.count("/"), path))
    return (Path(tests[0] if tests else "tests/_").parent / name).as_posix()


def _usual_name(location: str, commit: str) -> str:
    return f"{re.split('[/:]', location.rstrip('/'))[-1].removesuffix('.git')}-{commit[:7]}"
