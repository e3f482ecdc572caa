"""Runs many commands whose right results nobody knows. One script runs them all, as each start of one is slow."""

import re
import secrets
import shlex
from collections.abc import Iterator, Sequence

from devteam.checks.outcomes import has_crashed, shows_a_crash
from devteam.sandbox.protocol import Outcome, Sandbox
from devteam.spec.sessions import Command, normal_output

Results = dict[str, Command | None]  # By command line. None is a crash.
_ON_A_COPY = """attempt() (
  export HOME="$TMPDIR/$1" TMPDIR="$TMPDIR/$1"
  mkdir "$HOME" && cp -R . "$HOME/app" && cd "$HOME/app" && sh -c "$2"
)"""


def try_cases(sandbox: Sandbox, lines: Sequence[str], seconds: float) -> Results:
    """The results of as many of the first lines as end within the limits, which they share."""
    mark = secrets.token_hex(8)
    steps = [f"attempt {at} {shlex.quote(line)}; echo {mark} $?; echo {mark} >&2" for at, line in enumerate(lines)]
    outcomes = _split(sandbox.run("\n".join([_ON_A_COPY, *steps]), seconds), mark)
    return {line: _result(line, outcome) for line, outcome in zip(lines, outcomes, strict=False)}


def _split(whole: Outcome, mark: str) -> Iterator[Outcome]:
    parts = re.split(rf"{mark} (\d+)\n", whole.stdout)
    errors = whole.stderr.split(f"{mark}\n")[:-1]
    for stdout, code, stderr in zip(parts[::2], parts[1::2], errors, strict=False):
        yield Outcome(int(code), stdout, stderr, "was killed" if code == "137" else None)


def _result(line: str, outcome: Outcome) -> Command | None:
    if has_crashed(outcome) or shows_a_crash(outcome.stdout):
        return None
    return Command(line=line, stdout=normal_output(outcome.stdout), exit_code=outcome.exit_code)
