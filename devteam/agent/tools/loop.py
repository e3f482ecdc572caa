"""A turn with tools: call the model, run what it asks for, and call again until it answers.

The history only grows at its end, so a provider's cache serves it. Each call and each result is logged once under
its own key, and a resumed turn reads them back.
"""

import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Generic, TypeVar

from devteam.agent.prompt import Prompt
from devteam.agent.recalling import without_notes
from devteam.agent.tools.by_products import kept_in
from devteam.agent.tools.scratch import Scratch
from devteam.agent.tools.toolbox import Toolbox
from devteam.core.errors import UnusableReply
from devteam.core.events import Called, Message, ToolCall, ToolUsed
from devteam.core.text import shorten, well_formed
from devteam.model.exchange import CHARACTERS_PER_TOKEN, Request
from devteam.model.faults import ContextOverflow
from devteam.workspace.repository import GitRefused

if TYPE_CHECKING:
    from devteam.agent.agent import Agent

Answer = TypeVar("Answer")
_NOTICED_REPEATS, _MOST_REPEATS, _CALLS_AFTER_THE_END = 3, 5, 2
_CUT_DOWN_TO = 0.6  # Of the window, so that the next cut, which costs the cache, is far off.
_CALL_AS_TEXT = (
    r"""<(?:function|tool|(?:\w+:)?invoke)(?:_call)?(?:=| name=)['"]?(?:NAMES)\b"""
    r"""|<(?:tool_call|function_call|tool_use)>|\[TOOL_CALLS\]"""
    r"""|<\|(?:tool_call|python_tag)|tool\u2581call|to=functions\.(?:NAMES)\b"""
    r"""|"(?:name|tool)":\s*+"(?:NAMES)",\s*+"(?:arguments|parameters|input|args)":"""
    r"""|(?m:^(?:NAMES)\(\s*+(?:path|command|pattern)=)"""
)


class Turn(Generic[Answer]):
    def __init__(self, agent: "Agent", prompt: Prompt, scratch: Scratch) -> None:
        self._agent, self._scratch, self._log = agent, scratch, agent.agents.log
        self._room = agent.agents.models.prompt_room(agent.role)
        self._toolbox = Toolbox(scratch, agent.role.tools, self._room * CHARACTERS_PER_TOKEN // 5)
        tools = self._toolbox.definitions({name: agent.render(f"tool_{name}") for name in agent.role.tools})
        note = agent.render(
            "tools",
            tools=agent.role.tools,
            may_write=bool(scratch.writes),
            folder=scratch.policy.folder,
            test_command=scratch.test_command,
        )
        form = prompt.form if prompt.form_with_tools is None else prompt.form_with_tools
        self._takes_notes = bool(prompt.work and prompt.work.is_in_project and agent.learns and not prompt.schema)
        form += f"\n{agent.render('form_remember')}" if self._takes_notes else ""
        self._prompt = replace(prompt, form=f"{note}\n{form}".strip(), tools=tools, grammar=None)
        self._logged = {event.key: event for event in self._log.of(ToolUsed)}
        self._history: list[Message] = []
        self._seen: Counter[tuple[str, str, str]] = Counter()
        self._edited: set[str] = set()
        self._used, self._is_over = 0, False

    def run(self, parse: Callable[[str], Answer], attempts: int) -> Answer:
        """Raises the last refusal if the model's answers stay unusable."""
        call = self._agent.first_call(self._prompt)
        self._history, number, overtime = list(call.messages), 0, 0
        while True:
            news: list[Message] = []
            is_last = overtime >= _CALLS_AFTER_THE_END
            if call.tool_calls and not call.cut_off and not is_last:
                overtime += self._is_over
                results = [self._result(f"{call.key}.{at}", asked) for at, asked in enumerate(call.tool_calls)]
                if self._has_call_as_text(call.reply):
                    news = [Message(role="user", content=self._say("tool_call_as_text"))]
                self._history += [call.message, *results, *news]
            else:
                try:
                    # One that will not stop has still done its edits.
                    reply = "" if call.tool_calls and not call.cut_off else self._agent.usable_text(call)
                    return parse(self._concluded(reply))
                except UnusableReply as refusal:
                    self._agent.note_refusal(refusal)
                    if not (attempts := attempts - 1):
                        raise
                    news = [Message(role="user", content=self._say("refused", refusal=str(refusal)))]
                    said = shorten(call.reply, 200) if call.cut_off else call.reply
                    self._history += [Message(role="assistant", content=said.strip() or "..."), *news]
            number += 1
            call = self._call(f"{self._prompt.key}#{number}", len(news))

    def _concluded(self, reply: str) -> str:
        """Takes from a final reply what is addressed to devteam, and returns the rest."""
        if self._has_call_as_text(reply):
            raise UnusableReply("tool", self._say("tool_call_as_text"))
        kept, reply = kept_in(reply)
        if dropped := self._scratch.drop_by_products(kept):
            self._log.notice(
                f"Left out what the {self._agent.name}'s commands left behind: {shorten(', '.join(dropped), 300)}"
            )
        return without_notes(reply) if self._takes_notes else reply

    def _has_call_as_text(self, reply: str) -> bool:
        """Some servers pass on a tool call that they could not parse as part of the reply."""
        return bool(re.search(_CALL_AS_TEXT.replace("NAMES", "|".join(self._agent.role.tools)), reply))

    def _call(self, key: str, unlogged: int) -> Called:
        agent, prompt = self._agent, self._prompt
        while True:
            request = replace(agent.request_of(prompt, self._history), logged=len(self._history) - unlogged)
            if request.estimated_tokens > self._room and self._cut_old_results(request):
                continue
            try:
                return agent.agents.models.call(key, agent.role, request)
            except ContextOverflow:
                self._room = min(self._room, request.estimated_tokens)
                if not self._cut_old_results(request):
                    raise

    def _cut_old_results(self, request: Request) -> bool:
        excess = (request.estimated_tokens - self._room * _CUT_DOWN_TO) * CHARACTERS_PER_TOKEN
        stub, has_cut = self._say("tool_output_cut"), False
        for at, message in enumerate(self._history):
            is_newest = at == len(self._history) - 1
            if (
                excess > 0
                and message.role == "tool"
                and len(message.content) > 2 * len(stub)
                and not (is_newest and has_cut)
            ):
                excess -= len(message.content) - len(stub)
                self._history[at], has_cut = message.model_copy(update={"content": stub}), True
        return has_cut

    def _result(self, key: str, call: ToolCall) -> Message:
        self._used += 1
        if self._is_over or self._used > self._agent.role.max_tool_calls:
            self._end(f"has used its {self._agent.role.max_tool_calls} tool calls")
            return Message(role="tool", content=self._say("tools_used_up"), tool_call_id=call.id)
        event = self._replayed(key) or self._use(key, call)
        if event.changes:
            self._seen.clear()
        if call.name != "run":
            self._edited.update(event.changes)
        self._scratch.commands |= dict.fromkeys(event.changes, call.arguments.replace("\\n", " "))
        for path in self._edited:
            self._scratch.commands.pop(path, None)
        self._seen[signature := (call.name, call.arguments, event.result)] += 1
        if self._seen[signature] >= _MOST_REPEATS:
            self._end("keeps repeating one tool call")
        remark = f"\n{self._say('tool_repeated')}" if self._seen[signature] >= _NOTICED_REPEATS else ""
        return Message(role="tool", content=event.result + remark, tool_call_id=call.id)

    def _replayed(self, key: str) -> ToolUsed | None:
        with suppress(KeyError, GitRefused):  # In time, git drops files that no commit has.
            event, kept = self._logged[key], self._scratch.policy.repository.kept
            self._scratch.replay({path: kept(name) if name else None for path, name in event.changes.items()})
            return event
        return None

    def _use(self, key: str, call: ToolCall) -> ToolUsed:
        before, subject = self._scratch.files, _subject(call)
        self._log.progress(f"{call.name} {subject[:60]}")
        try:
            result, failed = self._toolbox.use(call), False
        except UnusableReply as refusal:
            result, failed = f"Refused: {str(refusal).replace(' Send your reply again without that file.', '')}", True
        after, keep = self._scratch.files, self._scratch.policy.repository.keep
        changed = (
            [p for p in before.keys() | after.keys() if before.get(p) is not after.get(p)]
            if after is not before
            else []
        )
        return self._log.emit(
            ToolUsed(
                key=key,
                role=self._agent.name,
                phase=self._prompt.phase,
                tool=call.name,
                subject=subject,
                result=well_formed(result),
                failed=failed,
                changes={path: keep(after[path]) if path in after else None for path in sorted(changed)},
            )
        )

    def _end(self, reason: str) -> None:
        if not self._is_over:
            self._log.notice(f"The {self._agent.name} {reason}, so its turn ends.", warning=True)
        self._is_over = True

    def _say(self, name: str, **values: str) -> str:
        return self._log.secrets.redact(self._agent.render(name, **values))


def _subject(call: ToolCall) -> str:
    with suppress(ValueError, AttributeError, RecursionError):
        given = json.loads(call.arguments, strict=False)
        words = [str(given[key]) for key in ("command", "pattern", "path", "start", "end") if given.get(key)]
        return shorten(" ".join(words), 300).encode(errors="replace").decode()
    return ""
