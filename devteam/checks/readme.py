"""A README's commands, run in order in one copy of the app, as its reader would type them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from devteam.checks.evidence import Evidence
from devteam.checks.outcomes import CheckOutcome
from devteam.sandbox.protocol import Files
from devteam.spec.examples.reader import read_examples
from devteam.spec.sessions import UNLESS_IT_CRASHES, Command, Session
from devteam.team.schema import App

README_FILE = "README.md"


def readme_session(evidence: Evidence, files: Files) -> Session:
    """The README's commands, if a role wrote it. A command whose output is not shown merely must not crash."""
    text = files[README_FILE].text if evidence.project.checks_readme and README_FILE in files else None
    return _session_in(text, evidence.app.model_dump_json()) if text else []


def as_one_check(checks: Sequence[CheckOutcome]) -> CheckOutcome:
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
