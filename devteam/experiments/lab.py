"""Runs the trials that an experiment still lacks, side by side, and keeps each result as it comes."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from devteam.core.errors import UsageError
from devteam.core.events import Event, Listener
from devteam.experiments.cluster import Cluster
from devteam.experiments.design import Design, Trial
from devteam.experiments.results import RESULTS_FILE, SUPERSEDED_FILE, Row, read_rows, write_rows
from devteam.experiments.trial import run_trial
from devteam.storage.folder import FOLDER_NAME, RunFolder

TrialRunner = Callable[[Trial, Trial | None, Path, Listener], Row]
_ERRORS_IN_A_ROW = 3  # The service is down, or the key is wrong.
_FEWEST_SUBMITTED = 32  # Workers may join a cluster later.


@dataclass(frozen=True)
class Watcher:
    on_row: Callable[[Row], None]
    on_event: Listener


class Lab:
    def __init__(self, design: Design, root: Path) -> None:
        self._design, self._root = design, root
        self._lock, self._interrupted, self._errors = threading.Lock(), threading.Event(), 0
        if root.is_file() or (root.is_dir() and not (root / RESULTS_FILE).exists() and self._holds_other_files()):
            raise UsageError(f"{root} is not empty, and holds no experiment. Give --out a new folder.")
        self._load()

    @property
    def rows(self) -> list[Row]:
        return [self._rows[trial.identity] for trial in self._design.trials if trial.identity in self._rows]

    @property
    def missing(self) -> list[Trial]:
        done = {row.id for row in self.rows if not row.error}
        return [trial for trial in self._design.trials if trial.identity not in done]

    @property
    def to_score_again(self) -> list[Trial]:
        """Those whose hidden checks have changed since. Their runs stand."""
        scored = {row.id: row.scored_by for row in self.rows if row.scored_by}
        return [t for t in self._design.trials if scored.get(t.identity, t.task.checks_digest) != t.task.checks_digest]

    def run(self, workers: int, scheduler: str | None, watcher: Watcher) -> None:
        with ExitStack() as resources:
            resources.enter_context(RunFolder(self._root).locked())
            self._load()
            self._save()
            runner: TrialRunner = run_trial
            if scheduler and (self.missing or self.to_score_again):
                cluster = resources.enter_context(closing(Cluster(scheduler)))
                runner, workers = cluster.run, max(2 * cluster.slots, _FEWEST_SUBMITTED)
            missing = {trial.identity for trial in self.missing + self.to_score_again}
            pool = resources.enter_context(ThreadPoolExecutor(workers))
            try:
                lanes = [pool.submit(self._run_lane, lane, missing, runner, watcher) for lane in self._design.lanes]
                for lane in as_completed(lanes):
                    lane.result()
            finally:
                self._interrupted.set()

    def _run_lane(self, lane: list[Trial], missing: set[str], runner: TrialRunner, watcher: Watcher) -> None:
        def listen(event: Event) -> None:
            if self._interrupted.is_set():
                raise KeyboardInterrupt  # Only the main thread gets the signal.
            watcher.on_event(event)

        for previous, trial in zip([None, *lane], lane, strict=False):
            if self._interrupted.is_set() or self._errors >= _ERRORS_IN_A_ROW:
                return
            if trial.identity not in missing:
                continue
            row = runner(trial, previous, self._root, listen)
            with self._lock:
                self._rows[row.id], self._errors = row, self._errors + 1 if row.error else 0
                write_rows(self._root / RESULTS_FILE, self.rows)
                watcher.on_row(row)
            if row.error:
                return

    def _holds_other_files(self) -> bool:
        return any(path.name != FOLDER_NAME for path in self._root.iterdir())

    def _load(self) -> None:
        self._rows = {row.id: row for name in (SUPERSEDED_FILE, RESULTS_FILE) for row in read_rows(self._root / name)}

    def _save(self) -> None:
        """Rows that the file no longer asks for are set aside, and come back if it does again."""
        current = {row.id for row in self.rows}
        if superseded := [row for row in self._rows.values() if row.id not in current]:
            write_rows(self._root / SUPERSEDED_FILE, superseded)
        write_rows(self._root / RESULTS_FILE, self.rows)
