"""Finds a suite, and reads the kind that is a folder of apps."""

from collections.abc import Iterator
from pathlib import Path

from devteam.core.errors import UsageError
from devteam.core.schema import suggest
from devteam.core.text import read_text
from devteam.experiments.functions import function_tasks
from devteam.experiments.projects import hidden_files_in, project_tasks
from devteam.experiments.tasks import Task
from devteam.sandbox.protocol import File
from devteam.spec.app_kind import fitted_app
from devteam.spec.examples.reader import SETS_UP, read_examples
from devteam.spec.reading import read_spec
from devteam.spec.sessions import Session
from devteam.team.schema import App
from devteam.workspace.paths import is_runnable_test

SHIPPED = Path(__file__).with_name("suites")


def load_suite(name: str, beside: Path) -> list[Task]:
    """A path is taken from the experiment's folder, then from the current one."""
    path = next((p for p in (beside / Path(name).expanduser(), Path(name), SHIPPED / name) if p.exists()), None)
    if not path:
        shipped = [suite.name for suite in SHIPPED.iterdir() if suite.is_dir()]
        raise UsageError(f"suite: there is no folder, file or shipped suite '{name}'. {suggest(name, shipped)}")
    reader = _apps if path.is_dir() else project_tasks if path.suffix.lower() in (".yaml", ".yml") else function_tasks
    if not (tasks := list(reader(path))):
        raise UsageError(f"suite: {path} holds no task. Give each app a folder with spec.md and hidden.md.")
    return tasks


def _apps(folder: Path) -> Iterator[Task]:
    for app in [folder] if (folder / "spec.md").exists() else sorted(folder.iterdir()):
        if (app / "spec.md").exists() or (app / "hidden.md").exists():
            spec, tests = read_spec(app / "spec.md"), _hidden_tests(app)
            hidden = _hidden_sessions(app / "hidden.md", spec) if (app / "hidden.md").exists() or not tests else []
            yield Task(app.resolve().name, spec, hidden, hidden_files=tests)


def _hidden_sessions(path: Path, spec: str) -> list[Session]:
    reading = read_examples(read_text(path), fitted_app(App(), spec), is_literal=True)
    for unread in [entry for entry in reading.not_taken if entry.reason != SETS_UP]:
        raise UsageError(f"{path}, line {unread.line}: `{unread.text}` is no check, as {unread.reason}.")
    if not reading.sessions:
        raise UsageError(f"{path} has no shell session that runs the app. Add one.")
    return reading.sessions


def _hidden_tests(app: Path) -> dict[str, File]:
    files = hidden_files_in(app / "hidden") if (app / "hidden").is_dir() else {}
    for path in sorted(app.glob("*hidden*.py")):
        files[path.name if is_runnable_test(path.name) else f"test_{path.name}"] = File(path.read_bytes())
    if files and not any(is_runnable_test(path) and path.endswith(".py") for path in files):
        raise UsageError(f"{app / 'hidden'} has no pytest file. Name one test_NAME.py.")
    return {f"tests/{path}": file for path, file in files.items()}
