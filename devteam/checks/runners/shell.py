"""Runs a shell session in the sandbox. The comparison happens out here, where the app cannot reach it."""

from collections.abc import Iterator

from devteam.checks.evidence import Evidence, example_id
from devteam.checks.outcomes import CheckOutcome, CommandOutcome, status_of
from devteam.sandbox.protocol import Sandbox
from devteam.spec.sessions import Session
from devteam.spec.shell_syntax import invokes_app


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
