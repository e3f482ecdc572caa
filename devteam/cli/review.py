from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import devteam
from devteam.cli.options import ENVIRONMENT, MODEL, AsJson, TeamName, with_flags
from devteam.cli.summary import outcome_of, print_result
from devteam.core.errors import UsageError
from devteam.core.schema import suggest
from devteam.reviewing.formats import FORMATS


@with_flags(*MODEL, *ENVIRONMENT, "allow_untested", "strict")
def review(
    base: Annotated[str, Option(metavar="REF", help="The branch that the change is to be merged into.")],
    directory: Annotated[Path, Argument(metavar="DIR", help="A git project.")] = Path(),
    fix: Annotated[bool, Option("--fix", help="Repair proven findings, and commit the repairs that pass.")] = False,
    fail_on: Annotated[
        str,
        Option(metavar="proven|critical|major|any|never", help="What blocks. A severity adds to the proven findings."),
    ] = "proven",
    output: Annotated[
        str, Option("--format", metavar="text|json|markdown|github|gitlab|sarif", help="What is printed.")
    ] = "text",
    post: Annotated[bool, Option("--post", help="Post the review to the job's GitHub pull request.")] = False,
    dismiss: Annotated[
        list[str] | None, Option(metavar="FINGERPRINT[=WHY]", help="Leave this finding out, now and later. Repeatable.")
    ] = None,
    team: TeamName = "review",
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Review a branch, and prove the findings with tests. It reads the commits since the merge base."""
    if output not in FORMATS:
        raise UsageError(f"--format {output} is unknown. {suggest(output, FORMATS)}")
    choices: dict[str, Any] = {"fix": fix, "fail_on": fail_on, "post": post, "dismiss": dismiss or (), "team": team}
    result = outcome_of(lambda terminal: devteam.review(directory, base=base, on_event=terminal, **choices, **options))
    print_result(result, "json" if as_json else output)
    raise typer.Exit(result.exit_code)
