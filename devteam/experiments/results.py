"""results.jsonl, with a row for each trial, and the same as CSV."""

import csv
import io
import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from devteam.core.errors import UsageError
from devteam.core.result import Tally, Verdict
from devteam.core.text import write_whole

RESULTS_FILE, SUPERSEDED_FILE, CSV_FILE = "results.jsonl", "superseded.jsonl", "results.csv"


class Row(BaseModel):
    """With an `error`, the trial says nothing about the team, and runs again next time."""

    format: Literal[1] = 1
    id: str
    task: str
    team: str
    seed: int
    arm: str
    changes: dict[str, Any] = {}
    model: str | None = None
    endpoint: str | None = None
    solved: bool | None = None
    hidden: Tally = Tally()
    failed_checks: list[str] = []
    scored_by: str | None = None  # A digest of the hidden checks. The first release's ids included them instead.
    buggy: bool | None = None
    findings: int | None = None
    verdict: Verdict
    cause: str | None = None
    reason: str | None = None
    error: str | None = None
    figures: dict[str, float | None] = {}
    calls: int = 0
    cached_calls: int = 0
    tokens: int = 0
    prompt_tokens: int = 0
    cached_prompt_tokens: int = 0
    cost: float | None = 0.0
    seconds: float = 0.0
    run: str
    memory: str | None = None

    @property
    def was_passed(self) -> bool:
        """For a review, whether the change was let through."""
        return self.verdict == "passed" if self.buggy is None else self.verdict in ("passed", "completed")

    @property
    def was_good(self) -> bool:
        """Whether the code deserved to pass."""
        return bool(self.solved) if self.buggy is None else not self.buggy


def read_rows(path: Path) -> list[Row]:
    rows = []
    for number, line in enumerate(path.read_bytes().splitlines() if path.exists() else [], start=1):
        try:
            rows += [Row.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            raise UsageError(
                f"{path}, line {number} is damaged, or from a newer devteam. Remove it to run that trial again."
            ) from error
    return rows


def write_rows(path: Path, rows: list[Row]) -> None:
    write_whole(path, "".join(f"{row.model_dump_json()}\n" for row in rows))


def write_csv(path: Path, rows: list[Row]) -> None:
    """The sweep's keys and a world's figures are columns of their own."""
    records = [
        row.model_dump(exclude={"format", "changes", "figures", "hidden"})
        | {"hidden_passed": row.hidden.passed, "hidden_total": row.hidden.total}
        | {f"{part}.{key}": value for part in ("changes", "figures") for key, value in getattr(row, part).items()}
        for row in rows
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, list({key: None for record in records for key in record}), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: _cell(value) for key, value in record.items()} for record in records)
    write_whole(path, text.getvalue())


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    # A spreadsheet would run it as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
