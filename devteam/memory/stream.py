"""Memory as a run uses it: for one project, and never a reason to stop."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from devteam.memory.store import DamagedStore, Kind, Record, Store
from devteam.run.events import EventLog
from devteam.run.settings import Settings, home_folder, resolve_settings
from devteam.team.schema import Recall

if TYPE_CHECKING:
    from devteam.memory.retrieval import Retriever


def store_path(settings: Settings | None = None) -> Path:
    settings = settings or resolve_settings({})
    return settings.memory_store.expanduser() if settings.memory_store else home_folder() / "memory.sqlite"


class Memory:
    """Without a path, or once its store proves damaged, it recalls nothing and keeps nothing."""

    def __init__(self, path: Path | None, project: str, weights: Recall, log: EventLog) -> None:
        self.project, self.weights, self._log = project, weights, log
        self.clock: Callable[[], float] = time.time  # A simulated world sets its own.
        self._store: Store | None = None
        with self._unless_damaged():
            self._store = Store(path) if path else None

    @property
    def is_on(self) -> bool:
        return self._store is not None

    def close(self) -> None:
        if self._store:
            self._store.close()
            self._store = None

    def recall(
        self, owner: str, query: str, *, kinds: Collection[str] = (), project: str | None = None
    ) -> list[Record]:
        project = self.project if project is None else project
        with self._unless_damaged():
            if self._store and self._store.has_any(owner, project):
                now = self.clock()
                records = [m.record for m in self._retriever.search(owner, project, query, self.weights, now, kinds)]
                self._store.touch([record.id for record in records], now)
                return records
        return []

    def of_kind(self, owner: str, kind: Kind) -> list[Record]:
        """All such records about this project, oldest first."""
        with self._unless_damaged():
            return self._store.of_kind(owner, self.project, kind) if self._store else []
        return []

    def remember(self, record: Record) -> int | None:
        record = Record.model_validate_json(self._log.secrets.redact(record.model_dump_json()))
        record.created = record.last_used = self.clock()
        with self._unless_damaged():
            if not self._store:
                return None
            if record.kind in ("lesson", "reflection") and (twin := self._retriever.paraphrase_of(record)):
                self._store.merge(twin.id, record)
                return twin.id
            return self._store.add(record)[0]
        return None

    def credit(self, identifiers: Iterable[int], run: str, succeeded: bool) -> None:
        with self._unless_damaged():
            for record in self._store.credit(identifiers, run, succeeded) if self._store else []:
                self._log.notice(f"The {record.owner}'s lesson {record.id} retires: it kept coming before failures.")

    def due_for_reflection(self, owner: str, project: str) -> list[Record]:
        with self._unless_damaged():
            records = self._store.unreflected(owner, project) if self._store else []
            if sum(record.importance for record in records) > self.weights.reflect_at:
                return records
        return []

    def mark_reflected(self, records: Iterable[Record]) -> None:
        with self._unless_damaged():
            if self._store:
                self._store.mark_reflected(record.id for record in records)

    @cached_property
    def _retriever(self) -> "Retriever":
        from devteam.memory.retrieval import Retriever  # numpy and ONNX load only if there is something to search.

        assert self._store
        return Retriever(self._store, self._log)

    @contextmanager
    def _unless_damaged(self) -> Iterator[None]:
        try:
            yield
        except DamagedStore as error:
            self._log.notice(f"{error} Going on without memory.", warning=True)
            self.close()
