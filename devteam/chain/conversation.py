"""A conversation between the user and one role, which it remembers."""

import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from devteam.agent.agent import Agent, Cast
from devteam.agent.answers import parse_text
from devteam.agent.prompt import Prompt, newest_that_fit
from devteam.agent.reflection import reflect_if_due
from devteam.chain.runtime import RunRecord, secrets_of
from devteam.memory.store import Record
from devteam.memory.stream import Memory, default_store_path
from devteam.model.models import Models
from devteam.run.errors import UsageError
from devteam.run.events import EventLog, Listener
from devteam.run.folder import RunFolder
from devteam.run.schema import suggest, validate
from devteam.run.settings import resolve_settings
from devteam.team.load import load_role, load_team, role_files
from devteam.team.schema import Role

# Talk outside any project has a scope of its own, so that it never steers a build.
_CONVERSATIONS = "conversations"
_LATEST, _IMPORTANCE = 4, 4


class Conversation:
    def __init__(self, agent: Agent) -> None:
        self._agent, self.is_remembered = agent, agent.remembers
        memory = agent.cast.memory
        # "What did we talk about?" shares no words with its answer, so the latest lines are always at hand.
        earlier = memory.of_kind(agent.name, "observation")[-_LATEST:] if agent.remembers else []
        self._lines = [f"(earlier) {record.text[:500]}" for record in earlier]

    def answer(self, message: str) -> str:
        agent, cast, key = self._agent, self._agent.cast, f"talk-{len(self._lines)}"
        context, instruction = cast.words("talk_context", name=agent.name), cast.words("talk", message=message)
        prompt = Prompt(
            key, "talk", context, instruction, sections={"dialogue": newest_that_fit(self._lines)}, recall=message
        )
        reply = agent.ask(prompt, parse_text)
        self._lines = [*self._lines, f"user: {message}", f"{agent.name}: {reply}"]
        if agent.remembers:
            # The reply is not kept: it may be recalled text, or invented.
            said = Record(
                owner=agent.name,
                project=cast.memory.project,
                kind="observation",
                text=f"The user said: {message[:3_000]}",
                importance=_IMPORTANCE,
                sources=[time.strftime("a conversation on %Y-%m-%d")],
            )
            cast.memory.remember(said)
            reflect_if_due(agent, key)
        return reply


def open_conversation(
    name: str, team_name: str, run: Path | None, options: Mapping[str, Any], listener: Listener, resources: ExitStack
) -> Conversation:
    record = RunFolder(run).read("run", RunRecord) if run else None
    team = record.team if record else load_team(team_name)
    if name not in team.roles:
        if name not in role_files():
            raise UsageError(f"There is no role '{name}'. {suggest(name, {*team.roles, *role_files()})}")
        team.roles[name] = validate(Role, load_role(name), name)
    settings, log = resolve_settings(options), EventLog(None, listener, secrets_of(team))
    path, project = default_store_path() if settings.memory else None, record.project if record else _CONVERSATIONS
    memory = resources.enter_context(closing(Memory(path, project, team.memory, log)))
    cast = Cast(team, Models(settings, log, resources), memory, log, {})
    cast.models.endpoint(team.roles[name])
    return Conversation(cast[name])
