"""Runs an app's commands in the sandbox. Their output is compared out here, where the app cannot interfere."""

import re
import secrets
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from devteam.checks.evidence import Evidence, example_id
from devteam.checks.outcomes import CheckOutcome, CommandOutcome, has_crashed, shows_a_crash, status_of
from devteam.sandbox.protocol import Files, Outcome, Sandbox
from devteam.spec.examples.reader import read_examples
from devteam.spec.sessions import UNLESS_IT_CRASHES, Command, Session, invokes_app, normal_output
from devteam.team.schema import App

Results = dict[str, Command | None]  # By command line. None is a crash.
_ON_A_COPY = """attempt() (
  export HOME="$TMPDIR/$1" TMPDIR="$TMPDIR/$1"
  mkdir "$HOME" && cp -R . "$HOME/app" && cd "$HOME/app" && sh -c "$2"
)"""
README_FILE = "README.md"
_KILLED = 137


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
    whole = sandbox.run("\n".join([_ON_A_COPY, *steps]), seconds)
    parts, errors = re.split(rf"{mark} (\d+)\n", whole.stdout), whole.stderr.split(f"{mark}\n")[:-1]
    results: Results = {}
    for line, stdout, code, stderr in zip(lines, parts[::2], parts[1::2], errors, strict=False):
        crashed = int(code) == _KILLED or has_crashed(Outcome(int(code), stdout, stderr)) or shows_a_crash(stdout)
        results[line] = None if crashed else Command(line=line, stdout=normal_output(stdout), exit_code=int(code))
    return results


def readme_session(evidence: Evidence, files: Files) -> Session:
    """The commands of a README that a role wrote, in order. One whose output is not shown merely must not crash."""
    text = files[README_FILE].text if evidence.project.checks_readme and README_FILE in files else None
    return _session_in(text, evidence.app.model_dump_json()) if text else []


def readme_check(checks: Sequence[CheckOutcome]) -> CheckOutcome:
    if failed := next((check for check in checks if not check.passed), None):
        details = f"{failed.details}\nThis example is in {README_FILE}, whose examples run in order in one folder."
        title = f"{README_FILE}: {failed.title}"
        return replace(failed, id=README_FILE, kind="smoke", title=title, details=details.strip())
    return CheckOutcome(README_FILE, "smoke", f"The examples in {README_FILE} hold ({len(checks)})", "passed")


@lru_cache(maxsize=16)
def _session_in(text: str, app_json: str) -> Session:
    reading = read_examples(text, app := App.model_validate_json(app_json))
    unshown = {line: [[Command(line=command + UNLESS_IT_CRASHES)]] for line, command in reading.without_output.items()}
    by_line = sorted([*zip(reading.lines, reading.sessions, strict=True), *unshown.items()], key=lambda pair: pair[0])
    examples, made = Session(), set[str]()
    for example in [] if app.kind == "window" else [example for _, session in by_line for example in session]:
        # An input file is made once, as the app may have changed it since.
        examples.append([command for command in example if command.line not in made])
        made |= reading.inputs.intersection(command.line for command in example)
    return list(filter(None, examples))
