"""An experiment's report, and the copy of its tables that the viewer reads."""

from pathlib import Path

from devteam.core.events import Listener
from devteam.core.secrets import Secrets
from devteam.experiments.analysis import factor_effects, failures, pass_at_k, review_counts
from devteam.experiments.believability import believability
from devteam.experiments.design import Design
from devteam.experiments.results import CSV_FILE, Row, write_csv
from devteam.experiments.summary import by_arm, cost_plot, file_address, team_tables, trial_table, world_tables
from devteam.report.page import SIMULATED, Page, publish
from devteam.storage.folder import RunFolder


def conclude(design: Design, rows: list[Row], root: Path, listener: Listener) -> None:
    names = [arm.name for arm in design.arms]
    arms, finished = by_arm(rows, names), sum(not row.error for row in rows)
    notice = f"{finished} of {len(design.trials)} trials are finished."
    if design.arms[0].world:
        notice += f" {SIMULATED}"
        is_whole = finished == len(design.trials)
        parts = world_tables(arms, believability(design, rows, root, listener) if is_whole else {})
    else:
        parts = team_tables(arms) + review_counts(arms) + factor_effects(design.arms, arms) + pass_at_k(arms)
        parts += failures(arms) + cost_plot(arms)
    page = Page(f"Experiment: {design.title}", notice, [*parts, trial_table(rows, names, file_address)])
    write_csv(root / CSV_FILE, rows)
    publish(page, RunFolder(root), "conclusion", Secrets())
