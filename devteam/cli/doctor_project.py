"""`devteam doctor DIR`: the environment that a project gets, and how its tests do there."""

import textwrap
from pathlib import Path

from devteam.cli.output import say
from devteam.cli.progress import Terminal
from devteam.core.errors import Unavailable, public_errors
from devteam.core.secrets import Secrets
from devteam.core.settings import Settings
from devteam.storage.event_log import EventLog

_SHOWN_FAILURES = 5


def show_project(directory: Path, settings: Settings) -> int:
    """Returns the exit code."""
    from devteam.checks.baseline import advice, listing
    from devteam.checks.runners.results import by_file
    from devteam.workflow.survey import survey

    with Terminal() as terminal, public_errors():
        found = survey(directory, settings, EventLog(None, terminal, Secrets()))
    environment, python, run = found.environment, found.environment.python, found.run
    _row("ok", "project", environment.folder or "the whole repository")
    if settings.image:
        _row("ok", "image", f"{settings.image}, into which nothing is installed")
    if python.requirements or python.sources:
        sources = ", ".join(["the project's dependencies", *python.sources])
        _row("ok", "python", f"{', '.join(python.requirements)}\nfrom {sources}")
    for project in python.projects:
        _row("ok", "install", f"{project.folder or 'the project itself'}, with {project.backend}")
    for needs in environment.node:
        _row("ok", "node", f"the packages of {needs.source}")
    if settings.setup_command:
        _row("ok", "set-up", settings.setup_command)
    for suite in environment.suites_with_tests:
        _row("ok", "runner", suite.shown + (f" (in {suite.folder})" if suite.folder else ""))
    for gap in found.gaps:
        _row("note", "lacks", gap)
    if not run:
        _row("note", "tests", "none were found")
        return 0
    failing = [test.id for test in run.tests.values() if test.ran and not test.passed]
    passed = len(run.passing)
    counts = f"{passed + len(failing)} run: {passed} pass, {len(failing)} fail; {len(run.skipped)} are skipped"
    _row(
        "ok" if run.passing else "problem",
        "tests",
        "\n".join([counts, *(f"fails: {n}" for n in failing[:_SHOWN_FAILURES])]),
    )
    if unclaimed := [path for path in environment.unclaimed if path not in run.tests]:
        _row(
            "note",
            "tests",
            f"No runner is known for {len(unclaimed)} files that look like tests, such as {unclaimed[0]}.",
        )
    if run.not_run:
        _row(
            "problem",
            "not run",
            "\n".join([textwrap.dedent(listing(by_file(run.not_run))), *advice(run.not_run, settings)]),
        )
    return Unavailable.exit_code if run.not_run or not run.passing else 0


def _row(state: str, name: str, text: str) -> None:
    line = f"{state:<8} {name:<8} {textwrap.indent(Secrets().redact(text), ' ' * 18).lstrip()}"
    say(line, {"ok": "green", "note": "yellow", "problem": "red"}[state])
