"""Runs a shell session in the sandbox. The comparison happens out here, where the app cannot reach it."""

import re
from collections.abc import Iterator

from devteam.checks.plan import Plan, example_id
from devteam.checks.sessions import Command, Session, invokes_app, normal_output, transcript
from devteam.run.result import Check
from devteam.run.text import shorten
from devteam.sandbox.protocol import Outcome, Sandbox

SHOWN_OUTPUT = 3_000
_TRACEBACK = re.compile(
    r"Traceback \(most recent call last\)|^(Syntax|Indentation|Tab)Error: |^Node\.js v\d|^ {4}at .*:\d+:\d+\)?$", re.M
)
_FATAL_SIGNALS = (132, 134, 135, 136, 139)
STDERR_HEADING = "[stderr, which does not count as output]"
NOT_RUN = "[not run: an earlier command had to be stopped]"


def run_session(
    sandbox: Sandbox, plan: Plan, path: str, number: int, session: Session, seconds: float
) -> Iterator[Check]:
    stopped = False
    for position, example in enumerate(session, start=1):
        check = Check(
            id=example_id(path, number, position),
            kind="example" if path == plan.examples_file else "test",
            title=next((command for command in example if invokes_app(command.line, plan.app)), example[0]).title,
            passed=not stopped,
            source=transcript([command for earlier in session[:position] for command in earlier]),
            expected=transcript(example),
        )
        happened = []
        for command in example:
            if stopped:
                happened.append(f"{command.typed}\n{NOT_RUN}")
                continue
            outcome = sandbox.run(command.line, seconds)
            stopped = bool(outcome.exceeded)
            check.crashed |= has_crashed(outcome)
            check.passed &= _matches(command, outcome) and not check.crashed
            happened.append(f"{command.typed}\n{describe(outcome)}".rstrip())
        check.actual = "\n".join(happened)
        yield check


def has_crashed(outcome: Outcome) -> bool:
    if outcome.exceeded or outcome.exit_code in _FATAL_SIGNALS:
        return True
    # A reader such as `head` that leaves early is not the app's fault.
    return bool(_TRACEBACK.search(outcome.stderr)) and "BrokenPipeError" not in outcome.stderr[-300:]


def describe(outcome: Outcome) -> str:
    ending = f"[exit {outcome.exit_code}]" if outcome.exit_code else ""
    parts = [
        shorten(normal_output(outcome.stdout), SHOWN_OUTPUT),
        f"[stopped: it {outcome.exceeded}]" if outcome.exceeded else ending,
        f"{STDERR_HEADING}\n{shorten(outcome.stderr.strip(), SHOWN_OUTPUT)}" if outcome.stderr.strip() else "",
    ]
    return without_sandbox_paths("\n".join(filter(None, parts)))


def without_sandbox_paths(text: str) -> str:
    """They differ from run to run, which would make the same failure look new."""
    return re.sub(r'(?<![^\s"\'(])/(?:[^\s"\']{0,200}/work|sandbox)/app/', "", text)


def _matches(command: Command, outcome: Outcome) -> bool:
    return (normal_output(outcome.stdout), outcome.exit_code) == (command.stdout, command.exit_code)
