"""How the time of the reply and example parsers grows on hostile text. Linear is a factor of about 8."""

import itertools
import timeit
from contextlib import suppress
from functools import partial

from devteam.agent.replies.reading import read_reply
from devteam.core.errors import UnusableReply
from devteam.model.thinking import without_thinking
from devteam.spec.examples.transcripts import sessions_in
from devteam.team.schema import App

STARTS = ("", "a.py\n```python\n", "a.md\n```markdown\n", "```console\n$ python main.py ", "```python\n#", "```")
UNITS = (
    "`",
    " ",
    "\n",
    "```\n",
    "```a\n",
    "a.py ",
    "a/",
    "'",
    '"""\n',
    "$ a\n",
    "> a\n",
    "<think>",
    "# ...",
    "*",
    "1. ",
)
SMALL, FACTOR = 10_000, 8


def parse(text: str) -> None:
    sessions_in(text, App())
    with suppress(UnusableReply):
        read_reply(without_thinking(text), {}, "main.py")


def main() -> None:
    rows = []
    for start, unit in itertools.product(STARTS, UNITS):
        texts = [start + unit * (size // len(unit)) for size in (SMALL, SMALL * FACTOR)]
        small, large = (min(timeit.repeat(partial(parse, text), number=1, repeat=3)) for text in texts)
        rows.append((large / small, large, start + unit))
    factor, _, pattern = max(rows)
    print(f"{len(rows)} patterns: {FACTOR} times the text takes at most {factor:.1f} times as long ({pattern!r})")
    print(f"slowest: {max(row[1] for row in rows) * 1000:.0f} ms for {SMALL * FACTOR:,} characters")


if __name__ == "__main__":
    main()
