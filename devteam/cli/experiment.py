"""`devteam experiment`."""

import json
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich.console import Console
from rich.table import Table
from typer import Argument, Exit, Option

from devteam.cli.options import MODEL, AsJson, with_flags
from devteam.cli.output import plain, report_error, say, stdout, tell
from devteam.core.errors import Unavailable
from devteam.core.events import Event, Notice
from devteam.report.page import Conclusion, Page
from devteam.storage.folder import RunFolder

if TYPE_CHECKING:
    from devteam.experiments.results import Row
    from devteam.experiments.running import ExperimentResult


@with_flags(
    *(flag for flag in MODEL if flag != "memory"),
    "sandbox",
    "image",
    "allow_packages",
    "test_command",
    "allow_untested",
)
def experiment(
    file: Annotated[Path, Argument(help="The experiment's YAML file.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where results gather. By default, workspaces/ and the file's name.")
    ] = None,
    workers: Annotated[int | None, Option(metavar="N", min=1, max=256, help="Trials to run side by side.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run the trials on this Dask cluster.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count the trials.")] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Compare teams or worlds. Running it again does only the missing trials; budgets are for one trial."""
    from devteam.experiments.running import ExperimentRun

    prepared = ExperimentRun(file, out, workers, scheduler, options)
    plan = prepared.status
    again = f", {plan.to_score_again} to score again" if plan.to_score_again else ""
    line = f"{plan.trials} trials in {len(plan.arms)} arms, {plan.missing} to run{again}: {'; '.join(plan.arms)}"
    if dry_run:
        say(json.dumps({"trials": plan.trials, "missing": plan.missing}) if as_json else line)
        return
    tell(line)
    result = prepared.run(_show_row, _show_notice)
    if as_json:
        print(json.dumps(result.model_dump(mode="json")))
    else:
        _show_tables(RunFolder(result.dir).read("conclusion", Conclusion).page)
        say(f"Report: {result.report}")
    if result.missing:
        cause = next((row.error for row in result.rows if row.error), "")
        report_error(f"{result.missing} trials are not finished. {cause} Run this command again to retry them.")
        raise Exit(Unavailable.exit_code)


def _show_row(row: "Row", status: "ExperimentResult") -> None:
    from devteam.experiments.summary import outcome_of

    done = f"[{status.trials - status.missing - status.to_score_again}/{status.trials}]"
    tell(f"{done} {row.arm}, {row.task}, seed {row.seed}: {row.error or outcome_of(row)} ({row.seconds:.0f} s)")


def _show_notice(event: Event) -> None:
    if isinstance(event, Notice) and event.about_machine:
        _tell_once(event.text)


@cache
def _tell_once(text: str) -> None:
    tell(text, "dim")


def _show_tables(page: Page) -> None:
    console = Console(highlight=False, width=None if stdout.is_terminal else 200)
    for part in page.parts[:-1]:  # The last part holds the links to the runs.
        if part.rows:
            table = Table(*part.columns, title=part.heading, title_justify="left", box=None)
            for column in table.columns:
                column.overflow = "fold"
            for row in part.rows:
                table.add_row(*(plain(str(cell)) for cell in row))
            console.print(table, "")
    say(page.notice)
