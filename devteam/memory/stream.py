"""Memory as a run uses it: bound to one project. A damaged store turns memory off, and does not stop the run."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from devteam.core.home import home_folder
from devteam.core.settings import Settings, resolve_settings
from devteam.memory.failures import likeness
from devteam.memory.store import DamagedStore, Kind, Record, Store
from devteam.storage.event_log import EventLog
from devteam.team.schema import Recall

if TYPE_CHECKING:
    from devteam.memory.retrieval import Match, Retriever

_MOST_PROJECT_NOTES = 8


def store_path(settings: Settings | None = None) -> Path:
    settings = settings or resolve_settings({}, used=["memory_store"])
    return settings.memory_store.expanduser() if settings.memory_store else home_folder() / "memory.sqlite"


class Memory:
    """Without a path, memory is off: it recalls nothing and keeps nothing."""

    def __init__(
        self, path: Path | None, project: str, weights: Recall, log: EventLog, *, is_frozen: bool = False
    ) -> None:
        self._is_frozen = is_frozen
        self.project, self.weights, self._log = project, weights, log
        self.clock: Callable[[], float] = time.time  # A simulated world sets its own.
        self.refreshes = True  # Whether a record that is recalled counts as recent again.
        self._store: Store | None = None
        self._lock = threading.RLock()
        with self._unless_damaged():
            self._store = Store(path) if path else None

    @property
    def is_on(self) -> bool:
        return self._store is not None

    def close(self) -> None:
        with self._lock:
            if self._store:
                self._store.close()
                self._store = None

    @property
    def learns(self) -> bool:
        return self.is_on and not self._is_frozen

    def recall(
        self,
        owner: str,
        query: str,
        *,
        project: str | None = None,
        is_wanted: Callable[[Record], bool] = lambda _: True,
    ) -> list[Record]:
        project = self.project if project is None else project
        with self._unless_damaged():
            if self._store and self._store.has_any(owner, project):
                matches = self._retriever.search(owner, project, query, self.weights, self.clock(), is_wanted)
                return self._mark_used([match.record for match in matches])
        return []

    def ranked(self, owner: str, query: str) -> list["Match"]:
        """The records that have anything to do with the query, best first, whatever the floor and the limit."""
        with self._unless_damaged():
            if self._store and self._store.has_any(owner, self.project):
                weights = self.weights.model_copy(update={"floor": 0, "limit": sys.maxsize})
                return self._retriever.search(owner, self.project, query, weights, self.clock())
        return []

    def lesson_for(self, owner: str, failure: str) -> Record | None:
        """The lesson from the most alike failure. The newer wins a tie."""
        with self._unless_damaged():
            lessons = self._store.recalled_by(owner, self.project, "failure") if self._store else []
            scores = {lesson.id: likeness(lesson.cue, failure) * lesson.weight for lesson in lessons}
            best = max(lessons, key=lambda lesson: (scores[lesson.id], lesson.id), default=None)
            if best and scores[best.id]:
                return self._mark_used([best])[0]
        return None

    def about_project(self, owner: str, task: str) -> list[Record]:
        """Notes on the project. The notes that share most words with the task come first, and then the newest."""
        with self._unless_damaged():
            if notes := self._store.recalled_by(owner, self.project, "project") if self._store else []:
                from devteam.memory.retrieval import shared_words

                notes.sort(key=lambda note: (shared_words(note.text, task), note.last_used, note.id), reverse=True)
                return self._mark_used(notes[:_MOST_PROJECT_NOTES])
        return []

    def of_kind(self, owner: str, kind: Kind) -> list[Record]:
        """The owner's records of one kind about this project, oldest first."""
        with self._unless_damaged():
            return self._store.of_kind(owner, self.project, kind) if self._store else []
        return []

    def remember(self, record: Record) -> int | None:
        record = Record.model_validate_json(self._log.secrets.redact(record.model_dump_json()))
        record.created = record.last_used = self.clock()
        with self._unless_damaged():
            if not self._store or self._is_frozen:
                return None
            if record.kind in ("lesson", "reflection") and (paraphrase := self._retriever.paraphrase_of(record)):
                self._store.merge(paraphrase.id, record)
                return paraphrase.id
            return self._store.add(record)[0]
        return None

    def credit(self, identifiers: Iterable[int], run: str, succeeded: bool) -> None:
        with self._unless_damaged():
            for record in self._store.credit(identifiers, run, succeeded) if self._store and self.learns else []:
                self._log.notice(
                    f"The {record.owner}'s lesson {record.id} retires: the work that it was recalled for kept failing."
                )

    def due_for_reflection(self, owner: str, project: str) -> list[Record]:
        with self._unless_damaged():
            records = self._store.unreflected(owner, project) if self._store and self.learns else []
            if sum(record.importance for record in records) > self.weights.reflect_at:
                return records
        return []

    def mark_reflected(self, records: Iterable[Record]) -> None:
        with self._unless_damaged():
            if self._store:
                self._store.mark_reflected(record.id for record in records)

    def _mark_used(self, records: list[Record]) -> list[Record]:
        if self._store and self.learns and self.refreshes:
            self._store.touch([record.id for record in records], self.clock())
        return records

    @cached_property
    def _retriever(self) -> "Retriever":
        from devteam.memory.retrieval import Retriever  # numpy loads only if there is something to search.

        assert self._store
        return Retriever(self._store, self._log)

    @contextmanager
    def _unless_damaged(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except DamagedStore as error:
            self._log.notice(f"{error} Going on without memory.", warning=True)
            self.close()
