"""Reads a suite's tasks: from a folder of apps, or from a suite file of apps, changes and reviews."""

import re
from collections.abc import Iterator
from pathlib import Path

from devteam.core.errors import UsageError
from devteam.core.schema import suggest, validate
from devteam.core.text import read_text
from devteam.experiments.functions import function_reviews, function_tasks
from devteam.experiments.schema import ChangeTask, ReviewTask, Suite
from devteam.experiments.tasks import Checkout, Task, source_with
from devteam.sandbox.protocol import File, Files
from devteam.spec.app_kind import fitted_app
from devteam.spec.examples.reader import SETS_UP, read_examples
from devteam.spec.reading import read_spec
from devteam.spec.sessions import Session
from devteam.team.files import read_map
from devteam.team.schema import App
from devteam.workspace.paths import is_runnable_test, is_test_path
from devteam.workspace.repository import file_at

_SHIPPED = Path(__file__).with_name("suites")
_LARGEST_FILE = 20_000_000
_CHANGELOG = re.compile(r"(?i)(^|/)(change(s|log)|history|news)[^/]*$")


def load_suite(name: str, beside: Path) -> list[Task]:
    """A path is taken from the experiment's folder, then from the current one."""
    path = next((path for path in (beside / Path(name).expanduser(), Path(name)) if path.exists()), None)
    if not path:
        return _shipped_tasks(name)
    if path.is_dir():
        tasks = list(_folder_tasks(path))
    else:
        tasks = list(_file_tasks(path) if path.suffix.lower() in (".yaml", ".yml") else function_tasks(path))
    if not tasks:
        raise UsageError(f"suite: {path} holds no task. Give each app a folder with spec.md and hidden.md.")
    return tasks


def _shipped_tasks(name: str) -> list[Task]:
    """`small` names a shipped suite, and `small/roman` one of its apps."""
    shipped = {path.stem: path for path in _SHIPPED.glob("*.yaml")}
    suite, _, app = name.partition("/")
    if suite in shipped and (tasks := [task for task in _file_tasks(shipped[suite]) if app in ("", task.name)]):
        return tasks
    raise UsageError(f"suite: there is no folder, file or shipped suite '{name}'. {suggest(name, shipped)}")


def _folder_tasks(folder: Path) -> Iterator[Task]:
    for app in [folder] if (folder / "spec.md").exists() else sorted(folder.iterdir()):
        spec_file, hidden_file = app / "spec.md", app / "hidden.md"
        if spec_file.exists() or hidden_file.exists():
            spec, tests, sessions = read_spec(spec_file), _hidden_tests(app), []
            if hidden_file.exists() or not tests:
                sessions = _hidden_sessions(read_text(hidden_file), spec, str(hidden_file))
            yield Task(app.resolve().name, spec, sessions, hidden_files=tests)


def _file_tasks(path: Path) -> Iterator[Task]:
    suite = validate(Suite, read_map(path, _LARGEST_FILE), str(path))
    for number, app in enumerate(suite.apps):
        spec = f"{app.spec.strip()}\n"
        yield Task(app.name, spec, _hidden_sessions(app.hidden, spec, f"{path}: apps[{number}].hidden"))
    for number, change in enumerate(suite.changes):
        yield _project_task(change, path.parent, f"{path}: changes[{number}]")
    for number, review in enumerate(suite.reviews):
        yield _project_task(review, path.parent, f"{path}: reviews[{number}]")
    if suite.humanevalpack:
        yield from function_reviews(path.parent / Path(suite.humanevalpack).expanduser(), suite.skip)


def _project_task(entry: ChangeTask | ReviewTask, beside: Path, place: str) -> Task:
    folder = beside / Path(entry.repository).expanduser()
    location = str(folder.resolve()) if folder.exists() else entry.repository
    try:
        return _change(entry, location, beside) if isinstance(entry, ChangeTask) else _review(entry, location)
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from error


def _hidden_sessions(text: str, spec: str, place: str) -> list[Session]:
    reading = read_examples(text, fitted_app(App(), spec), is_literal=True)
    for unread in reading.not_taken:
        if unread.reason != SETS_UP:
            raise UsageError(f"{place}, line {unread.line}: `{unread.text}` is no check, as {unread.reason}.")
    if not reading.sessions:
        raise UsageError(f"{place} has no shell session that runs the app. Add one.")
    return reading.sessions


def _hidden_tests(app: Path) -> dict[str, File]:
    files = _files_in(app / "hidden") if (app / "hidden").is_dir() else {}
    for path in sorted(app.glob("*hidden*.py")):
        files[path.name if is_runnable_test(path.name) else f"test_{path.name}"] = File(path.read_bytes())
    if files and not any(is_runnable_test(path) and path.endswith(".py") for path in files):
        raise UsageError(f"{app / 'hidden'} has no pytest file. Name one test_NAME.py.")
    return {f"tests/{path}": file for path, file in files.items()}


def _files_in(folder: Path) -> dict[str, File]:
    paths = [path for path in sorted(folder.rglob("*")) if not {"__pycache__", ".pytest_cache"} & set(path.parts)]
    return {path.relative_to(folder).as_posix(): file for path in paths if (file := file_at(path))}


def _change(entry: ChangeTask, location: str, beside: Path) -> Task:
    source, (commit, fix) = source_with(location, entry.commit or f"{entry.fix}^", entry.fix or entry.commit or "")
    before = source.files(commit)
    hidden = {path: file for path, file in _changes_between(before, source.files(fix)).items() if is_test_path(path)}
    for name in entry.tests:
        given = beside / name
        if given.is_dir():
            hidden |= _files_in(given)
        elif given.exists():
            hidden[_path_for_test(given.name, before)] = File(given.read_bytes())
        else:
            raise UsageError(f"there is no {given}.")
    if not any(file and is_test_path(path) for path, file in hidden.items()):
        raise UsageError("it has no hidden test, so any change would solve it. Give tests, or a fix that has some.")
    name, project = entry.name or _default_name(location, fix), Checkout(location, commit)
    return Task(name, entry.request, hidden_files=hidden, project=project, fix=fix if entry.fix else "")


def _review(entry: ReviewTask, location: str) -> Task:
    source, (base, head) = source_with(location, entry.base or f"{entry.commit}^", entry.commit)
    project, changes = Checkout(location, base), _changes_between(source.files(base), source.files(head))
    if entry.undo:
        # Neither side has the fix's tests or its entry in the changelog, which would give the bug away.
        undoing = _changes_between(source.files(head), source.files(base))
        changes = {path: file for path, file in undoing.items() if not (is_test_path(path) or _CHANGELOG.search(path))}
        project = Checkout(location, head, {path: file for path, file in undoing.items() if path not in changes})
    if not changes:
        raise UsageError("it changes no file to review.")
    messages = "" if entry.undo else source.text("log", "--no-show-signature", "--format=%B", f"{base}..{head}", "--")
    description = entry.description or messages.strip() or f"Update {', '.join(sorted(changes)[:3])}"
    name = entry.name or _default_name(location, head) + ("-undone" if entry.undo else "")
    buggy = entry.undo if entry.buggy is None else entry.buggy
    return Task(name, description, project=project, reviewed=changes, buggy=buggy)


def _changes_between(old: Files, new: Files) -> dict[str, File | None]:
    return {path: new.get(path) for path in sorted(old.keys() | new.keys()) if old.get(path) != new.get(path)}


def _path_for_test(name: str, files: Files) -> str:
    """A hidden test file replaces the project's test of the same name, or else goes beside its topmost test."""
    tests = sorted(filter(is_runnable_test, files), key=lambda path: (Path(path).name != name, path.count("/"), path))
    return (Path(tests[0] if tests else "tests/_").parent / name).as_posix()


def _default_name(location: str, commit: str) -> str:
    return f"{re.split('[/:]', location.rstrip('/'))[-1].removesuffix('.git')}-{commit[:7]}"
