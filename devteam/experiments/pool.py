"""Runs the trials that an experiment still lacks, side by side, and keeps each result as it comes."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from devteam.core.errors import UsageError
from devteam.core.events import Event, Listener
from devteam.experiments.cluster import Cluster
from devteam.experiments.design import Design, Trial
from devteam.experiments.results import RESULTS_FILE, SUPERSEDED_FILE, Row, stored_rows, write_rows
from devteam.experiments.trial import run_trial
from devteam.storage.experiment_migrations import with_fingerprints
from devteam.storage.folder import FOLDER_NAME, RunFolder

TrialRunner = Callable[[Trial, Trial | None, Path, Listener], Row]  # Takes the trial, and the one before it.
_MOST_ERRORS_IN_A_ROW = 3  # By then the service is down, or the key is wrong.
_FEWEST_SUBMITTED = 32  # Workers may join a cluster later.


class TrialPool:
    def __init__(self, design: Design, root: Path) -> None:
        self._design, self._root = design, root
        self._lock, self._interrupted, self._errors_in_a_row = threading.Lock(), threading.Event(), 0
        if _holds_something_else(root):
            raise UsageError(f"{root} is not empty, and holds no experiment. Give --out a new folder.")
        self._load()

    @property
    def rows(self) -> list[Row]:
        return [row for trial in self._design.trials if (row := self._rows.get(trial.fingerprint))]

    @property
    def missing(self) -> list[Trial]:
        done = {row.fingerprint for row in self.rows if not row.error}
        return [trial for trial in self._design.trials if trial.fingerprint not in done]

    @property
    def to_score_again(self) -> list[Trial]:
        """The trials whose hidden checks have changed since they were scored. Their runs stand."""
        scored_by = {row.fingerprint: row.scored_by for row in self.rows}
        return [t for t in self._design.trials if scored_by.get(t.fingerprint) not in (None, t.task.checks_digest)]

    def run(self, workers: int, scheduler: str | None, on_row: Callable[[Row], None], on_event: Listener) -> None:
        def listen(event: Event) -> None:
            if self._interrupted.is_set():
                raise KeyboardInterrupt  # Only the main thread gets the signal.
            on_event(event)

        with ExitStack() as resources:
            resources.enter_context(RunFolder(self._root).locked())
            self._load()
            self._save()
            due = {trial.fingerprint for trial in self.missing + self.to_score_again}
            runner: TrialRunner = run_trial
            if scheduler and due:
                cluster = resources.enter_context(closing(Cluster(scheduler)))
                runner, workers = cluster.run, max(2 * cluster.slots, _FEWEST_SUBMITTED)
            threads = resources.enter_context(ThreadPoolExecutor(workers))
            run_lane = partial(self._run_lane, due, runner, on_row, listen)
            try:
                for lane in as_completed([threads.submit(run_lane, lane) for lane in self._design.lanes]):
                    lane.result()
            finally:
                self._interrupted.set()

    def _run_lane(
        self, due: set[str], runner: TrialRunner, on_row: Callable[[Row], None], listener: Listener, lane: list[Trial]
    ) -> None:
        lane = [self._with_stored_id(trial) for trial in lane]
        for previous, trial in zip([None, *lane], lane, strict=False):
            if self._interrupted.is_set() or self._errors_in_a_row >= _MOST_ERRORS_IN_A_ROW:
                return
            if trial.fingerprint not in due:
                continue
            row = runner(trial, previous, self._root, listener)
            with self._lock:
                self._rows[trial.fingerprint] = row
                self._errors_in_a_row = self._errors_in_a_row + 1 if row.error else 0
                write_rows(self._root / RESULTS_FILE, self.rows)
                on_row(row)
            if row.error:
                return

    def _with_stored_id(self, trial: Trial) -> Trial:
        row = self._rows.get(trial.fingerprint)
        return replace(trial, id=row.id) if row else trial

    def _load(self) -> None:
        trials = [
            trial.labels | {"models": [name for name, _ in trial.arm.models], "scored_by": trial.task.checks_digest}
            for trial in self._design.trials
        ]
        latest = {row.id: row.model_dump() for row in stored_rows(self._root)}
        rows = map(Row.model_validate, with_fingerprints(list(latest.values()), trials))
        self._rows = {row.fingerprint or row.id: row for row in rows}

    def _save(self) -> None:
        """Rows that the file no longer asks for are set aside, and come back if it does again."""
        current = {row.id for row in self.rows}
        if superseded := [row for row in self._rows.values() if row.id not in current]:
            write_rows(self._root / SUPERSEDED_FILE, superseded)
        write_rows(self._root / RESULTS_FILE, self.rows)


def _holds_something_else(root: Path) -> bool:
    if not root.is_dir():
        return root.exists()
    return not (root / RESULTS_FILE).exists() and any(path.name != FOLDER_NAME for path in root.iterdir())
