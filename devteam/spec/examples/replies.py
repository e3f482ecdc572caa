"""Reads the sessions in a model's reply. A model is told the form, so none of a spec's looser forms is accepted."""

from dataclasses import dataclass, field
from functools import partial

from devteam.core.fences import SHELL_LANGUAGES, fenced_blocks
from devteam.spec.examples.transcripts import entries_in
from devteam.spec.sessions import Session, as_session, command_of
from devteam.spec.shell_syntax import installs, invokes_app, starts_server
from devteam.team.schema import App

_LANGUAGES = (*SHELL_LANGUAGES, "", "text", "txt", "plaintext")


@dataclass
class Found:
    sessions: list[Session] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # The commands that are in no session.
    labels: list[str] = field(default_factory=list)  # The line above each session.


def sessions_in(reply: str, app: App) -> Found:
    found = Found()
    for block in [block for block in fenced_blocks(reply) if block.language in _LANGUAGES]:
        commands = []
        for entry in entries_in(list(enumerate(block.body.split("\n"))), partial(invokes_app, app=app)):
            if installs(entry.command) or starts_server(entry.command, app):
                found.left_out.append(entry.command)
            else:
                commands.append(command_of(entry.command, "\n".join(entry.output + entry.remarks)))
        if session := as_session(commands, app):
            found.sessions.append(session)
            found.labels.append(block.label)
        else:
            found.left_out += [command.line for command in commands]
    return found
