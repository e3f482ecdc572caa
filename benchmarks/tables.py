"""Prints the tables of an experiment from its stored rows, as in `python -m benchmarks.tables FILE.jsonl`."""

import sys
from pathlib import Path

from devteam.experiments.results import read_rows
from devteam.experiments.summary import by_arm, team_parts, world_parts


def main(path: Path) -> None:
    if not (rows := read_rows(path)):
        sys.exit(f"{path} has no rows.")
    arms = by_arm(rows, list(dict.fromkeys(row.arm for row in rows)))
    parts = world_parts(arms, {}) if rows[0].figures else team_parts(arms, {})
    for part in [part for part in parts if part.rows]:
        print(f"\n{part.heading}")
        for cells in [part.columns, *part.rows]:
            print(" | ".join(map(str, cells)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
