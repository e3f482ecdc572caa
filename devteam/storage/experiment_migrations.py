"""Brings the rows that an earlier release wrote to an experiment's results to today's format.

A row of format 2 is found by its `fingerprint`, a digest of all that decides its trial. A row of format 1 has only an
`id`, a digest of its release's own teams and prompts, which cannot be worked out again. Such a row keeps the `id`,
which names its run's folder, and takes the fingerprint of the first trial that agrees with all that the row records.
"""

from typing import Any

Document = dict[str, Any]


def migrated_row(row: Document, *, is_superseded: bool) -> Document:
    """A superseded row came from a team or task that was edited since, so it gets a fingerprint that no trial has."""
    if row.get("format", 1) != 1:
        return row
    return row | {"format": 2, "fingerprint": row.get("id") if is_superseded else None}


def with_fingerprints(rows: list[Document], trials: list[Document]) -> list[Document]:
    """Gives rows that lack a fingerprint one of the trials'. A trial has the keys of a row, and its `models`."""
    taken = {row["fingerprint"] for row in rows}
    unclaimed: dict[tuple[str, str, int], list[Document]] = {}
    rows = [dict(row) for row in rows]
    for row in rows:
        if not row["fingerprint"]:
            unclaimed.setdefault((row["arm"], row["task"], row["seed"]), []).append(row)
    for trial in trials:
        for row in unclaimed.get((trial["arm"], trial["task"], trial["seed"]), []):
            if trial["fingerprint"] not in taken and row["changes"] == trial["changes"] and _same_model(row, trial):
                row["fingerprint"] = trial["fingerprint"]
                if row["solved"] is not None and not row["scored_by"]:  # Release 1 did not record its hidden checks.
                    row["scored_by"] = trial["scored_by"]
    return rows


def _same_model(row: Document, trial: Document) -> bool:
    """Release 1 recorded no endpoint, a trial that made no call recorded no model, and a server may name none."""
    if row["endpoint"] not in (None, trial["endpoint"]):
        return False
    return not row["model"] or "" in trial["models"] or set(row["model"].split(", ")) <= set(trial["models"])
