"""A role at work: its prompts fitted, its memories recalled, and its replies checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from devteam.agent.answers import json_schema, parse_json
from devteam.agent.prompt import SECTION_SIZES, Prompt, Section, cut_to_fit, fit, newest_that_fit, sizes_for
from devteam.agent.recalling import recalled
from devteam.agent.tools.loop import Turn
from devteam.core.errors import Unavailable, UnusableReply
from devteam.core.events import Called, Message, Recalled
from devteam.core.schema import Schema
from devteam.core.text import shorten, well_formed
from devteam.memory.stream import Memory
from devteam.model.exchange import Request
from devteam.model.faults import ContextOverflow, ToolsRefused
from devteam.model.models import Models
from devteam.model.thinking import without_thinking
from devteam.storage.event_log import EventLog
from devteam.team.profiles import limits_of, shared_prompts
from devteam.team.schema import Phase, Role, Team
from devteam.team.templates import VARIABLES, render

Answer = TypeVar("Answer")
_RETRY_TEMPERATURE = 0.5
_SHRINK = 0.7
_LONGEST_MEMORY = 300


@dataclass(frozen=True)
class Agents:
    """A team's roles, with what they share. `variables` fill their prompts."""

    team: Team
    models: Models
    memory: Memory
    log: EventLog
    variables: Mapping[str, Any] = field(default_factory=dict)

    def __getitem__(self, name: str) -> "Agent":
        return Agent(name, self.team.roles[name], self)

    def with_variables(self, **variables: Any) -> "Agents":
        return replace(self, variables=variables)

    def fill(self, template: str, /, **values: Any) -> str:
        return render(template, **{**VARIABLES, **self.variables, **values})

    def render(self, name: str, role: Role | None = None, /, **values: Any) -> str:
        """An entry of the shared prompts, in the wording of that role's profile. One that it lacks is empty."""
        shared = shared_prompts(role.profile if role else None)
        return self.fill(self.team.prompts.get(name, shared.get(name, "")), **values)


@dataclass(frozen=True)
class Agent:
    name: str
    role: Role
    agents: Agents

    def render(self, name: str, /, **values: Any) -> str:
        return self.agents.render(name, self.role, **values)

    def instruction(self, phase: Phase) -> str:
        return self.agents.fill(phase.prompt or self.role.phases.get(phase.phase, ""))

    def warmed(self, prompt: Prompt, least: float) -> Prompt:
        """At zero, a model would give the same reply again. A temperature that is left to the server stays so."""
        usual = self.role.temperature if prompt.temperature is None else prompt.temperature
        return replace(prompt, temperature=None if usual is None else max(usual, least))

    @property
    def remembers(self) -> bool:
        return self.role.memory and self.agents.memory.is_on

    @property
    def learns(self) -> bool:
        return self.role.memory and self.agents.memory.learns

    def ask(self, prompt: Prompt, parse: Callable[[str], Answer], attempts: int | None = None) -> Answer:
        """Asks again, saying why, while `parse` refuses the reply. Raises the last refusal."""
        attempts = attempts or self.agents.team.attempts
        if prompt.scratch and self._takes_tools(prompt):
            try:
                return Turn[Answer](self, prompt, prompt.scratch).run(parse, attempts)
            except ToolsRefused:
                prompt = replace(prompt, key=f"{prompt.key}/text")
        elif prompt.scratch and self.role.tools:
            prompt = replace(prompt, key=f"{prompt.key}/text")
        sections = prompt.sections | self._memories(prompt)
        refusal = None
        for attempt in range(attempts):
            call = self._call(f"{prompt.key}#{attempt}", prompt, sections, refusal)
            try:
                return parse(self.usable_text(call))
            except UnusableReply as error:
                self.note_refusal(refusal := error)
                sections["rejected"] = cut_to_fit("" if call.cut_off else without_thinking(call.reply))
        assert refusal
        raise refusal

    @property
    def most_draws(self) -> int:
        return self.agents.models.endpoint(self.role).most_draws

    def draw(self, prompt: Prompt, parse: Callable[[str], Answer]) -> list[Answer]:
        """The usable replies of one batch. None is asked for again."""
        call, answers = self.first_call(prompt), []
        replies = [] if call.cut_off else [call.reply, *call.other_replies]
        if lost := prompt.draws - len(replies):
            self.agents.log.notice(f"{lost} of {prompt.draws} replies were cut off before their end.")
        for reply in replies:
            try:
                answers.append(parse(reply))
            except UnusableReply as refusal:
                self.note_refusal(refusal)
        return answers

    def first_call(self, prompt: Prompt) -> Called:
        return self._call(f"{prompt.key}#0", prompt, prompt.sections | self._memories(prompt), None)

    def usable_text(self, call: Called) -> str:
        if call.refusal:
            raise UnusableReply("declined", f"The model declined: {shorten(call.refusal, 300)}")
        if call.cut_off:
            raise UnusableReply("truncated", "The reply was cut off before its end. Write a shorter one.")
        return without_thinking(call.reply)

    def note_refusal(self, refusal: UnusableReply) -> None:
        self.agents.log.notice(f"The {self.name}'s reply was refused. {refusal}", warning=True)

    def request_of(self, prompt: Prompt, messages: Sequence[Message], least_temperature: float = 0) -> Request:
        temperature = self.warmed(prompt, least_temperature).temperature
        return Request(
            self.name,
            prompt.phase,
            list(messages),
            temperature,
            prompt.max_tokens or self.role.max_tokens,
            prompt.schema,
            prompt.grammar,
            tools=prompt.tools,
            draws=prompt.draws,
        )

    def ask_for(self, schema: type[Schema], prompt: Prompt, attempts: int | None = None) -> Schema:
        return self.ask(replace(prompt, schema=json_schema(schema)), partial(parse_json, schema), attempts)

    def _takes_tools(self, prompt: Prompt) -> bool:
        """A resumed turn goes on in the way that it began."""
        models = self.agents.models
        if not self.role.tools or models.finished(f"{prompt.key}/text#0"):
            return False
        return bool(models.finished(f"{prompt.key}#0")) or "tools" not in models.endpoint(self.role).refused

    def _memories(self, prompt: Prompt) -> dict[str, Section]:
        if not (prompt.recall and self.remembers):
            return {}
        records, checks = recalled(self.agents.memory, self.name, prompt.recall, prompt.work)
        if records:
            shown = {record.id: record.text for record in records}
            self.agents.log.emit(
                Recalled(role=self.name, phase=prompt.phase, records=shown, key=prompt.key, checks=checks)
            )
        lines = [f"- {' '.join(record.text.split())[:_LONGEST_MEMORY]}" for record in reversed(records)]
        return {"memories": newest_that_fit(lines, "\n")}

    def _call(self, key: str, prompt: Prompt, sections: dict[str, Section], refusal: UnusableReply | None) -> Called:
        models = self.agents.models
        if finished := models.finished(key):
            return finished
        build = partial(self._request, prompt, refusal)
        room = models.prompt_room(self.role)
        explores = bool(prompt.tools and prompt.scratch and prompt.scratch.policy.base)
        while True:
            sizes = sizes_for(room, limits_of(self.role).section_scale, explores)
            texts = fit(sections, build, room, sizes)
            if (
                not texts["files"].count("```")
                and "files" in sections
                and not prompt.tools
                and "```" in sections["files"](SECTION_SIZES["files"])
            ):
                # A role that cannot see the code could only guess at a repair, or approve it unread.
                raise Unavailable(
                    f"No file fits the window of {models.endpoint(self.role).model} beside the {self.name}'s prompt. "
                    "Use a model with a larger one, or raise context_window in devteam.toml."
                )
            request = build(texts)
            try:
                return models.call(key, self.role, request)
            except ContextOverflow as error:
                if not any(texts.values()):
                    raise
                room = min(int(request.estimated_tokens * _SHRINK), models.prompt_room(self.role))
                self.agents.log.notice(f"The {self.name}'s prompt was too long; sending a shorter one. {error}")

    def _request(self, prompt: Prompt, refusal: UnusableReply | None, texts: dict[str, str]) -> Request:
        body = self.render(
            "layout",
            persona=self.agents.fill(self.role.prompt) if prompt.with_persona else "",
            instruction=prompt.instruction,
            form=prompt.form,
            refusal=str(refusal or ""),
            **texts,
        )
        body, redact = well_formed(body), self.agents.log.secrets.redact  # A file's name may be in any encoding.
        messages = [Message(role="system", content=redact(prompt.context)), Message(role="user", content=redact(body))]
        messages += [Message(role="assistant", content=redact(prompt.opening))] if prompt.opening else []
        return self.request_of(prompt, messages, _RETRY_TEMPERATURE if refusal else 0)
