"""Print the league table for a file of results: python main.py FILE."""

import sys
from pathlib import Path

from league import BadLine, build_table, format_table, parse_results

CANNOT_READ = "cannot read file"


def main(argv: list[str]) -> int:
    """Run with the arguments after the program name; return the exit code."""
    if not argv:
        return _fail(CANNOT_READ)
    try:
        data = Path(argv[0]).read_bytes()
    except OSError:
        return _fail(CANNOT_READ)
    try:
        # Invalid bytes become U+FFFD, which is no letter, so their line is bad.
        matches = parse_results(data.decode("utf-8-sig", errors="replace"))
    except BadLine as error:
        return _fail(str(error))
    print(format_table(build_table(matches)))
    return 0


def _fail(message: str) -> int:
    print(f"error: {message}")
    return 1


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    sys.exit(main(sys.argv[1:]))
