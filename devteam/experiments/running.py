"""An experiment from its file to its report, for the command line and for Python."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Unpack

from pydantic import BaseModel

from devteam.api import WORKSPACES
from devteam.core.errors import UsageError, callers_code, public_errors
from devteam.core.events import Listener, Notice
from devteam.core.secrets import Secrets
from devteam.core.settings import Options
from devteam.experiments import analysis, summary
from devteam.experiments.believability import believability
from devteam.experiments.design import load_design
from devteam.experiments.pool import TrialPool
from devteam.experiments.results import CSV_FILE, Row, stored_rows, write_csv
from devteam.report.page import SIMULATED, Page, publish
from devteam.storage.folder import RunFolder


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


class ExperimentRun:
    """An experiment in its output folder. The constructor finds every mistake in the file, and runs nothing."""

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
        self._design = load_design(path, options, stored_rows(self._root))
        self._pool = TrialPool(self._design, self._root)

    @property
    def status(self) -> ExperimentResult:
        return ExperimentResult(
            trials=len(self._design.trials),
            missing=len(self._pool.missing),
            to_score_again=len(self._pool.to_score_again),
            arms=[arm.name for arm in self._design.arms],
            dir=self._root.resolve(),
            rows=self._pool.rows,
        )

    def run(self, on_row: OnRow | None, on_event: Listener | None) -> ExperimentResult:
        def tell_row(row: Row) -> None:
            with callers_code():
                if on_row:
                    on_row(row, self.status)

        listener = on_event or (lambda _: None)
        if caveat := self._caveat():
            advice = "If you have edited the experiment since, or want one release's results, give --out a new folder."
            listener(Notice(text=f"{caveat} {advice}", warning=True, about_machine=True))
        self._pool.run(self._workers, self._scheduler, tell_row, listener)
        write_csv(self._root / CSV_FILE, self._pool.rows)
        report = publish(self._report(listener), RunFolder(self._root), "conclusion", Secrets())
        return self.status.model_copy(update={"report": report})

    def _caveat(self) -> str:
        earlier = sum(row.is_from_earlier_release for row in self._pool.rows)
        return f"{earlier} trials were begun by an earlier release, with its own prompts." if earlier else ""

    def _report(self, listener: Listener) -> Page:
        design, rows = self._design, self._pool.rows
        names = [arm.name for arm in design.arms]
        arms, finished = summary.by_arm(rows, names), sum(not row.error for row in rows)
        notice = f"{finished} of {len(design.trials)} trials are finished. {self._caveat()}".strip()
        if design.arms[0].world:
            notice += f" {SIMULATED}"
            is_complete = finished == len(design.trials)
            parts = summary.world_tables(arms, believability(design, rows, self._root, listener) if is_complete else {})
        else:
            parts = [
                *summary.team_tables(arms),
                *analysis.review_counts(arms),
                *analysis.factor_effects(design.arms, arms),
                *analysis.pass_at_k(arms),
                *analysis.failures(arms),
                *summary.cost_plot(arms),
            ]
        return Page(f"Experiment: {design.title}", notice, [*parts, summary.trial_table(rows, names)])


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
    prepared = ExperimentRun(file, out, workers, scheduler, options)
    return prepared.status if dry_run else prepared.run(on_row, on_event)
