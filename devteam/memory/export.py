"""Memory as a YAML file that a team can read, commit and load elsewhere."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import ConfigDict, field_validator

from devteam.core.schema import Strict, validate
from devteam.memory.store import Record, Store
from devteam.team.files import read_map

_CITATION = "record:"
_LARGEST_FILE = 200_000_000


class _Entry(Record):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @field_validator("created", "last_used", mode="before")
    @classmethod
    def _as_timestamp(cls, value: Any) -> Any:
        with suppress(ValueError):
            return float(str(value))
        try:
            moment = datetime.fromisoformat(str(value))
        except ValueError as error:
            raise ValueError(f"'{value}' should be a time such as 2024-01-31 09:30:00+00:00") from error
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


class _Export(Strict):
    version: Literal[1]
    records: list[_Entry]


def citation(record: Record) -> str:
    return f"{_CITATION}{record.id}"


def export_text(records: list[Record]) -> str:
    entries = [
        {"id": record.id, "owner": record.owner, "kind": record.kind}
        | record.model_dump(exclude_defaults=True)
        | {name: datetime.fromtimestamp(int(getattr(record, name)), UTC) for name in ("created", "last_used")}
        for record in records
    ]
    return yaml.safe_dump({"version": 1, "records": entries}, sort_keys=False, allow_unicode=True, width=120)


def import_file(store: Store, path: Path) -> tuple[int, int, list[str]]:
    """Adds a file's records, or none if one is invalid. Returns how many were new, how many known, and their owners."""
    entries = validate(_Export, read_map(path, _LARGEST_FILE), str(path)).records
    renumbered: dict[str, str] = {}
    added = 0
    with store.transaction():
        for entry in entries:
            # Ids belong to a store, so citations follow their records or are dropped with them.
            entry.sources = [
                renumbered.get(source, source)
                for source in entry.sources
                if source in renumbered or not source.startswith(_CITATION)
            ]
            identifier, is_new = store.add(entry)
            renumbered[citation(entry)] = f"{_CITATION}{identifier}"
            added += is_new
    return added, len(entries) - added, sorted({entry.owner for entry in entries})
