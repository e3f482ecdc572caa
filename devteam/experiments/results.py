"""results.jsonl, with a row for each trial, and the same as CSV."""

import csv
import io
import json
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter, ValidationError

from devteam.core.errors import UsageError
from devteam.core.result import Tally, Verdict
from devteam.core.text import write_whole
from devteam.storage.experiment_migrations import migrated_row

RESULTS_FILE, SUPERSEDED_FILE, CSV_FILE = "results.jsonl", "superseded.jsonl", "results.csv"
_JSON_OBJECT = TypeAdapter(dict[str, Any])


class Row(BaseModel):
    """With an `error`, the trial says nothing about the team, and runs again next time."""

    format: Literal[2] = 2
    id: str  # Names the trial's run and its memory.
    fingerprint: str | None = None  # A digest of all that decides the run. A trial finds its row by it.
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
    scored_by: str | None = None  # A digest of the hidden checks.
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
        """Whether the team's verdict let the code through."""
        return self.verdict == "passed" if self.buggy is None else self.verdict in ("passed", "completed")

    @property
    def was_good(self) -> bool:
        """Whether the code deserved to pass."""
        return bool(self.solved) if self.buggy is None else not self.buggy


def read_rows(path: Path) -> list[Row]:
    rows = []
    for number, line in enumerate(path.read_bytes().splitlines() if path.exists() else [], start=1):
        if not line.strip():
            continue
        try:
            document = migrated_row(_JSON_OBJECT.validate_json(line), is_superseded=path.name == SUPERSEDED_FILE)
            rows.append(Row.model_validate(document))
        except ValidationError as error:
            raise UsageError(
                f"{path}, line {number} is damaged, or from a newer devteam. Remove it to run that trial again."
            ) from error
    return rows


def stored_rows(root: Path) -> list[Row]:
    """All rows in an experiment's folder, the current ones last."""
    return read_rows(root / SUPERSEDED_FILE) + read_rows(root / RESULTS_FILE) if root.is_dir() else []


def write_rows(path: Path, rows: list[Row]) -> None:
    write_whole(path, "".join(f"{row.model_dump_json()}\n" for row in rows))


def write_csv(path: Path, rows: list[Row]) -> None:
    """The sweep's keys and a world's figures are columns of their own."""
    records = [
        row.model_dump(exclude={"format", "fingerprint", "changes", "figures", "hidden"})
        | {"hidden_passed": row.hidden.passed, "hidden_total": row.hidden.total}
        | {f"{part}.{key}": value for part in ("changes", "figures") for key, value in getattr(row, part).items()}
        for row in rows
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(chain(*records))), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: _cell(value) for key, value in record.items()} for record in records)
    write_whole(path, text.getvalue())


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    # A spreadsheet would run a text that starts with one of these signs as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
