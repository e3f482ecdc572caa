"""An experiment from its file to its report, for the command line and for Python."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Unpack

from pydantic import BaseModel

from devteam.api import WORKSPACES
from devteam.core.errors import UsageError, callers_code, public_errors
from devteam.core.events import Listener, Notice
from devteam.core.settings import Options
from devteam.experiments.conclusion import conclude
from devteam.experiments.design import load_design
from devteam.experiments.lab import Lab, Watcher
from devteam.experiments.results import Row
from devteam.storage.folder import REPORT_FILE


class ExperimentResult(BaseModel):
    """`missing` counts the trials that are not finished. Running the experiment again retries them."""

    trials: int
    missing: int
    to_score_again: int
    arms: list[str]
    dir: Path
    report: Path | None = None
    rows: list[Row]


OnRow = Callable[[Row, ExperimentResult], None]


class Experimenter:
    """Making one finds every mistake in the file, and runs nothing."""

    def __init__(
        self,
        file: str | Path,
        out: str | Path | None,
        workers: int | None,
        scheduler: str | None,
        options: Mapping[str, Any],
    ) -> None:
        if workers and scheduler:
            raise UsageError("Give --workers or --scheduler, not both: a cluster has its own workers.")
        if workers is not None and workers < 1:
            raise UsageError("workers must be at least 1.")
        self._workers, self._scheduler, path = workers or 1, scheduler, Path(file).expanduser()
        self._root = Path(out).expanduser() if out else WORKSPACES / path.stem
        self._design = load_design(path, options, self._root)
        self._lab = Lab(self._design, self._root)

    @property
    def standing(self) -> ExperimentResult:
        return ExperimentResult(
            trials=len(self._design.trials),
            missing=len(self._lab.missing),
            to_score_again=len(self._lab.to_score_again),
            arms=[arm.name for arm in self._design.arms],
            dir=self._root.resolve(),
            rows=self._lab.rows,
        )

    def run(self, on_row: OnRow | None, on_event: Listener | None) -> ExperimentResult:
        def tell_row(row: Row) -> None:
            with callers_code():
                if on_row:
                    on_row(row, self.standing)

        listener = on_event or (lambda _: None)
        if unplaced := sum(not (row.endpoint or row.error) for row in self._lab.rows):
            text = f"{unplaced} stored results name no endpoint. If another server gave them, give --out a new folder."
            listener(Notice(text=text, warning=True, about_machine=True))
        self._lab.run(self._workers, self._scheduler, Watcher(tell_row, listener))
        conclude(self._design, self._lab.rows, self._root, listener)
        return self.standing.model_copy(update={"report": self._root / REPORT_FILE})


@public_errors()
def run_experiment(
    file: str | Path,
    *,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
    on_row: OnRow | None = None,
    on_event: Listener | None = None,
    **options: Unpack[Options],
) -> ExperimentResult:
    """Runs the trials that `out` still lacks. `on_row` gets each new row, and where the experiment then stands."""
    experimenter = Experimenter(file, out, workers, scheduler, options)
    return experimenter.standing if dry_run else experimenter.run(on_row, on_event)
