"""Runs an app's commands in the sandbox. Their output is compared out here, where the app cannot interfere."""

import re
import secrets
import shlex
from collections.abc import Iterator, Sequence

from devteam.checks.evidence import Evidence, example_id
from devteam.checks.outcomes import CheckOutcome, CommandOutcome, has_crashed, shows_a_crash, status_of
from devteam.sandbox.protocol import Outcome, Sandbox
from devteam.spec.sessions import Command, Session, invokes_app, normal_output

Results = dict[str, Command | None]  # By command line. None is a crash.
_ON_A_COPY = """attempt() (
  export HOME="$TMPDIR/$1" TMPDIR="$TMPDIR/$1"
  mkdir "$HOME" && cp -R . "$HOME/app" && cd "$HOME/app" && sh -c "$2"
)"""


def run_session(
    sandbox: Sandbox, evidence: Evidence, path: str, number: int, session: Session, seconds: float
) -> Iterator[CheckOutcome]:
    stopped = False
    for position, example in enumerate(session):
        commands = []
        for command in example:
            outcome = None if stopped else sandbox.run(command.line, seconds)
            stopped = not outcome or bool(outcome.exceeded)
            commands.append(CommandOutcome(command, outcome))
        mismatches = {command.mismatch for command in commands}
        yield CheckOutcome(
            id=example_id(path, number, position + 1),
            kind="example" if path == evidence.user.examples_file else "test",
            title=next((command for command in example if invokes_app(command.line, evidence.app)), example[0]).title,
            status=status_of(mismatches == {None}, "crash" in mismatches),
            commands=commands,
            earlier=[command for earlier in session[:position] for command in earlier],
        )


def try_cases(sandbox: Sandbox, lines: Sequence[str], seconds: float) -> Results:
    """Runs commands whose right results nobody knows, in one script, since each start of the sandbox is slow.

    They share the limits, so the results cover only as many of the first lines as end within those.
    """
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
