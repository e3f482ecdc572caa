"""results.jsonl: a row for each trial."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from devteam.run.errors import UsageError
from devteam.run.result import Tally, Verdict
from devteam.run.text import write_whole

RESULTS_FILE, SUPERSEDED_FILE = "results.jsonl", "superseded.jsonl"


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
    solved: bool | None = None
    hidden: Tally = Tally()
    verdict: Verdict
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
