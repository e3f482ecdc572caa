"""Finds the runs and experiments under a folder, and reads what the page is sent, as plain JSON values."""

import base64
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from devteam.core.errors import DevteamError, UsageError
from devteam.core.events import Called, Committed, Event, Finished, Happened
from devteam.core.text import well_formed
from devteam.experiments.results import RESULTS_FILE, read_rows
from devteam.experiments.summary import outcome_of
from devteam.memory.store import records_in
from devteam.report.page import Conclusion
from devteam.scaffold.readme import SCREENSHOT
from devteam.spec.reading import title_of
from devteam.storage.event_log import last_event, read_events
from devteam.storage.folder import FOLDER_NAME, RunFolder
from devteam.storage.migrations import migrated_event
from devteam.team.schema import EachTask, Loop, Parallel, Phase, Step, inner_steps, key_of, walk
from devteam.web.code import diff_of, file_of
from devteam.workflow.record import RunRecord
from devteam.workspace.paths import is_test_path
from devteam.workspace.repository import Repository
from devteam.workspace.source import app_sources
from devteam.worlds.load import world_from
from devteam.worlds.town.findings import tellings
from devteam.worlds.town.schema import Town

_DEEPEST = 4  # workspaces/EXPERIMENT/runs/TRIAL
_UNVISITED = {"node_modules", "__pycache__", "site-packages"}
Document = dict[str, Any]
_MOST_FILES = 60


class Library:
    """Most methods give the document of their name. Nothing but the runs and experiments under `root` is opened."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise UsageError(f"{root} is not a folder. Name a run, an experiment, or a folder that holds some.")
        self.root = root.resolve().parent if root.resolve().name == FOLDER_NAME else root.resolve()
        self._folders: dict[str, RunFolder] = {}

    def index(self) -> Document:
        runs, experiments = [], []
        for name, folder in self._scan().items():
            try:
                if folder.has("conclusion"):
                    page = folder.read("conclusion", Conclusion).page
                    experiments.append({"name": name, "title": page.title, "notice": page.notice})
                elif folder.has("run"):
                    last = last_event(folder.events)
                    run = _heading(name, folder.read("run", RunRecord)) | {"time": last.time if last else 0}
                    if isinstance(last, Finished):
                        runs.append(run | last.result.model_dump(include={"verdict", "reason"}))
                    else:
                        runs.append(run | {"is_running": folder.is_locked()})
            except DevteamError as error:
                runs.append({"name": name, "title": name, "verdict": "unreadable", "reason": str(error), "time": 0})
        return {"runs": sorted(runs, key=lambda run: -run["time"]), "experiments": experiments}

    def run(self, name: str) -> Document:
        folder = self.folder(name)
        is_running = folder.is_locked()  # First, or a run that ends meanwhile would look killed.
        record = folder.read("run", RunRecord)
        events, offset = events_of(folder)
        return _heading(name, record) | {
            "id": record.id,
            "is_running": is_running,
            "folder": well_formed(str(folder.directory)),
            "spec": record.job.get("spec", ""),
            "world": record.job.get("kind") if record.command == "simulate" else None,
            "chain": _diagram(record.team.chain),
            "events": [brief(event) for event in events],
            "offset": offset,
            "tellings": _tellings(record, events),
        }

    def delivery(self, name: str) -> Document:
        """The files at the verdict's commit that differ from the base, with the app's own code first."""
        folder = self.folder(name)
        if not isinstance(ending := last_event(folder.events), Finished):
            raise LookupError(name)
        repository = _repository_of(folder)
        base = folder.read("run", RunRecord).job.get("base")
        commit, start = (repository.resolve(ref) if ref else None for ref in (ending.result.commit, base))
        if not commit or (base and not start):
            raise UsageError("The run's commits are no longer in its repository, so its code cannot be shown.")
        files, before = repository.files(commit), repository.files(start)
        own = {path: file for path, file in files.items() if file != before.get(path)}
        picture, sources = own.pop(SCREENSHOT, None), app_sources(own)
        paths = sorted(own, key=lambda path: (path not in sources, not is_test_path(path), path))
        return {
            "files": [file_of(path, own[path]) for path in paths[:_MOST_FILES]],
            "more": len(paths[_MOST_FILES:]),
            "diff": diff_of(repository, start, commit) if start else None,
            "screenshot": picture and f"data:image/png;base64,{base64.b64encode(picture.data).decode()}",
        }

    def report(self, name: str) -> Document:
        folder = self.folder(name)
        if not folder.has("report"):
            raise UsageError("An earlier devteam made this run. Its findings are in the report.html of its folder.")
        return folder.read("report", Conclusion).model_dump(mode="json")

    def trial(self, name: str) -> Document:
        """The run's hidden checks. It is empty unless the run is a trial of an experiment that the library holds."""
        folder = self.folder(name)
        root = folder.directory.parent.parent
        if not (root / RESULTS_FILE).resolve().is_relative_to(self.root):
            return {}
        for row in read_rows(root / RESULTS_FILE):
            if root / row.run == folder.directory:
                facts = row.model_dump(include={"task", "arm", "seed", "solved", "hidden", "failed_checks", "cause"})
                experiment = self._name_of(root) if RunFolder(root).has("conclusion") else None
                return facts | {"outcome": outcome_of(row), "experiment": experiment}
        return {}

    def prompts(self, name: str) -> dict[str, list[Document]]:
        calls = [event for event in events_of(self.folder(name))[0] if isinstance(event, Called)]
        return {call.key: [message.model_dump() for message in call.messages] for call in calls}

    def diff(self, name: str, item: str) -> list[Document]:
        folder = self.folder(name)
        commits = [event.commit for event in events_of(folder)[0] if isinstance(event, Committed)]
        if not (item.isalnum() and item in commits):
            raise LookupError(item)
        return diff_of(_repository_of(folder), item)

    def experiment(self, name: str) -> Document:
        return self.folder(name, "conclusion").read("conclusion", Conclusion).model_dump(mode="json")

    def memory(self, name: str) -> list[Document]:
        return memories_in(self.folder(name).memory)

    def folder(self, name: str, holding: str = "run") -> RunFolder:
        """A name from a request is looked up, and never becomes a path."""
        folder = self._folders.get(name) or self._scan().get(name)
        if not folder or not folder.has(holding) or not self._is_contained(folder):
            raise LookupError(name)
        return folder

    def _name_of(self, directory: Path) -> str:
        return well_formed(directory.relative_to(self.root).as_posix())

    def _scan(self) -> dict[str, RunFolder]:
        """Every run and experiment, by name."""
        found = {}
        for place, children, _ in os.walk(self.root):
            directory = Path(place)
            depth = len(directory.relative_to(self.root).parts)
            children[:] = sorted(c for c in children if depth < _DEEPEST and c[0] != "." and c not in _UNVISITED)
            name = self._name_of(directory)
            # A review keeps its run in the git folder.
            for label, home in ((name, directory), (f"{name}/@review", directory / ".git" / "devteam")):
                if os.path.isdir(home / FOLDER_NAME):
                    found[label] = RunFolder(directory, home / FOLDER_NAME)
                    for earlier in sorted((home / FOLDER_NAME).glob("earlier/*")):
                        found[f"{label}/@{earlier.name}"] = RunFolder(directory, earlier)
        self._folders = {name: folder for name, folder in found.items() if self._is_contained(folder)}
        return self._folders

    def _is_contained(self, folder: RunFolder) -> bool:
        """False if a link leads out of the root."""
        try:
            return all(path.resolve().is_relative_to(self.root) for path in (folder.path, *folder.path.iterdir()))
        except OSError:
            return False


def brief(event: Event) -> Document:
    """The event without its prompt. Prompts are most of a log, so each is sent only when it is opened."""
    document = event.model_dump(mode="json", exclude={"messages", "kept"})
    if isinstance(event, Happened) and event.who:
        document["role"] = "-".join(filter(None, [key_of(event.who), event.facts.get("variant")]))
    return document


def memories_in(store: Path) -> list[Document]:
    return [record.model_dump(exclude={"cue"}) for record in records_in(store)] if store.exists() else []


def state(folder: RunFolder) -> Document:
    """What a page that follows the run has to know besides its events. Between two runs there is no id."""
    try:
        return {"id": folder.read("run", RunRecord).id, "is_running": folder.is_locked()}
    except DevteamError:
        return {"id": None}


def events_of(folder: RunFolder, offset: int = 0) -> tuple[list[Event], int]:
    """The run's events from a byte offset on, and the offset at which they end."""
    events, end = read_events(folder.events, offset) if folder.events.exists() else ([], offset)
    record = folder.read("run", RunRecord).model_dump() if events else {}
    return [migrated_event(event, record) for event in events], end


def _heading(name: str, record: RunRecord) -> Document:
    title = record.job.get("name") or title_of(record.job.get("spec") or f"Review of {Path(record.project).name}")
    return {"name": name, "title": title, "command": record.command}


def _diagram(chain: Sequence[Step]) -> list[Document]:
    """The enabled steps as a tree. A step's event names it by the same `key`."""
    keys = {id(step): key for key, step in walk(chain)}

    def drawn(step: Step) -> Document:
        node = {"key": keys[id(step)], "when": step.when}
        if isinstance(step, Phase):
            return node | {"phase": step.phase, "role": step.role, "partner": step.partner}
        if inner_steps(step):
            inner = [drawn(inner) for inner in inner_steps(step) if inner.enabled]
            return node | {"label": _group_label(step), "steps": inner, "is_parallel": isinstance(step, Parallel)}
        return node | {"phase": step.label}

    return [drawn(step) for step in chain if step.enabled]


def _group_label(step: Step) -> str:
    if isinstance(step, Loop):
        rounds = "once" if step.loop.max == 1 else f"up to {step.loop.max} rounds"
        return rounds + (f", until {step.loop.until}" if step.loop.until else "")
    return "for each task" if isinstance(step, EachTask) else step.label


def _tellings(record: RunRecord, events: list[Event]) -> Document:
    """For each piece of a town's news, its source and the events in which it was passed on."""
    if record.command != "simulate" or not isinstance(town := world_from(record.job, "The run's world"), Town):
        return {}
    lines = [event for event in events if isinstance(event, Happened) and event.what == "said"]
    return {
        key: {"source": news.source, "events": [line.key for line in tellings(news, lines).values()]}
        for key, news in town.news.items()
    }


def _repository_of(folder: RunFolder) -> Repository:
    if not (folder.directory / ".git").exists():  # Without this check, git would look in the folders above.
        raise UsageError("The run's git repository is gone, so its code cannot be shown.")
    return Repository(folder.directory)
