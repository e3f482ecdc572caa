"""Sends a role's prompt to its model, fitted to the model's window. Each call is made once, and logged by its key."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from devteam.agent.prompt import SECTION_SIZES, Prompt, fit, sizes_for
from devteam.core.errors import Unavailable, UnusableReply
from devteam.core.events import Called, Message
from devteam.core.text import shorten, well_formed
from devteam.model.faults import ContextOverflow
from devteam.model.models import Models
from devteam.model.request import Request
from devteam.model.thinking import without_thinking
from devteam.storage.event_log import EventLog
from devteam.team.messages import message
from devteam.team.profiles import limits_of
from devteam.team.schema import Role

Answer = TypeVar("Answer")
_SHRINK = 0.7  # What is left of a prompt that the server found too long.


@dataclass(frozen=True)
class Caller:
    """`render` fills in an entry of the shared prompts, and `persona` is the role's own prompt."""

    name: str
    role: Role
    persona: str
    render: Callable[..., str]
    models: Models
    log: EventLog

    def call(self, key: str, prompt: Prompt, refusal: UnusableReply | None = None) -> Called:
        """`refusal` tells the model what was wrong with its last reply."""
        if finished := self.models.finished(key):
            return finished
        build = partial(self._first_request, prompt, refusal)
        room = self.models.prompt_room(self.role)
        explores = bool(prompt.tools and prompt.scratch and prompt.scratch.policy.base)
        while True:
            sizes = sizes_for(room, limits_of(self.role).section_scale, explores)
            texts = fit(prompt.sections, build, room, sizes)
            self._require_code(prompt, texts["files"])
            request = build(texts)
            try:
                return self.models.call(key, self.role, request)
            except ContextOverflow as error:
                if not any(texts.values()):
                    raise
                room = min(int(request.estimated_tokens * _SHRINK), self.models.prompt_room(self.role))
                self.log.notice(f"The {self.name}'s prompt was too long; sending a shorter one. {error}")

    def request(self, prompt: Prompt, messages: Sequence[Message]) -> Request:
        return Request(
            role=self.name,
            phase=prompt.phase,
            messages=list(messages),
            temperature=self.role.temperature if prompt.temperature is None else prompt.temperature,
            max_tokens=prompt.max_tokens or self.role.max_tokens,
            schema=prompt.schema,
            grammar=prompt.grammar,
            tools=prompt.tools,
            draws=prompt.draws,
        )

    def usable_text(self, call: Called) -> str:
        if call.refusal:
            raise UnusableReply("declined", message("replies.declined", refusal=shorten(call.refusal, 300)))
        if call.cut_off:
            raise UnusableReply("truncated", message("replies.truncated"))
        return without_thinking(call.reply)

    def note_refusal(self, refusal: UnusableReply) -> None:
        self.log.notice(f"The {self.name}'s reply was refused. {refusal}", warning=True)

    def _require_code(self, prompt: Prompt, shown_files: str) -> None:
        """A role that can neither see the code nor look it up could only guess at a repair, or approve it unread."""
        if prompt.tools or "files" not in prompt.sections or "```" in shown_files:
            return
        if "```" in prompt.sections["files"](SECTION_SIZES["files"]):
            raise Unavailable(
                f"No file fits the window of {self.models.endpoint(self.role).model} beside the {self.name}'s prompt. "
                "Use a model with a larger one, or raise context_window in devteam.toml."
            )

    def _first_request(self, prompt: Prompt, refusal: UnusableReply | None, texts: dict[str, str]) -> Request:
        body = self.render(
            "layout",
            persona=self.persona if prompt.with_persona else "",
            instruction=prompt.instruction,
            form=prompt.form,
            refusal=str(refusal or ""),
            **texts,
        )
        redact = self.log.secrets.redact
        messages = [
            Message(role="system", content=redact(prompt.context)),
            Message(role="user", content=redact(well_formed(body))),  # A file's name may be in any encoding.
        ]
        if prompt.opening:
            messages.append(Message(role="assistant", content=redact(prompt.opening)))
        return self.request(prompt, messages)
