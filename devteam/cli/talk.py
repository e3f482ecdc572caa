import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from devteam.cli.options import MODEL, TeamName, with_flags
from devteam.cli.output import plain, say, stderr, tell
from devteam.core.events import Event, Notice


@with_flags(*MODEL)
def talk(
    role: Annotated[str, Argument(help="A role, such as programmer, or with --run a simulated person.")],
    run: Annotated[
        Path | None, Option(metavar="DIR", help="Take the role from this run, with that project's memory.")
    ] = None,
    team: TeamName = "default",
    **options: Any,
) -> None:
    """Talk with a role and its memory. Each line of input is one message."""
    from devteam.talk import open_conversation

    with ExitStack() as resources:
        conversation = open_conversation(role, team, run, options, _show_notice, resources)
        about_memory = "It remembers this conversation" if conversation.is_remembered else "Its memory is off"
        if conversation.is_interview:
            about_memory = "The interview changes nothing in the run"
        tell(f"You are talking with a language model that plays {role}. {about_memory}. End with Ctrl-D.", "cyan")
        while True:
            if sys.stdin.isatty():
                stderr.print(plain("you> ", "bold"), end="")
            line = sys.stdin.readline()
            if not line or line.strip() in ("exit", "quit"):
                return
            if line.strip():
                say(f"{role}> {conversation.answer(line.strip())}")


def _show_notice(event: Event) -> None:
    if isinstance(event, Notice):
        tell(event.text, "dim")
