"""Three tiny calls that show whether replies, schemas and tools work on a server."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from devteam.core.errors import Unavailable
from devteam.core.events import Called, Message
from devteam.model.faults import ToolsRefused
from devteam.model.models import Models
from devteam.model.request import Request
from devteam.model.thinking import without_thinking
from devteam.team.profiles import shared_prompts
from devteam.team.schema import Role

_NUMBER = {
    "type": "object",
    "properties": {"number": {"type": "integer"}},
    "required": ["number"],
    "additionalProperties": False,
}
_CAP = 200


class CapabilityCheck:
    """Each of the `parts` returns a line on what works, or raises `Unavailable` if a run could not work."""

    def __init__(self, models: Models, role: Role) -> None:
        self._models, self._role, self._prompts = models, role, shared_prompts()

    @property
    def parts(self) -> dict[str, Callable[[], str]]:
        return {"replies": self._replies, "schemas": self._schemas, "tools": self._tools}

    def _replies(self) -> str:
        if not (text := without_thinking(self._call("reply", self._request("trial_reply")).reply).strip()):
            raise Unavailable("The model's reply is empty.")
        return f"it answered {text[:40]!r}"

    def _schemas(self) -> str:
        reply = without_thinking(self._call("schema", replace(self._request("trial_schema"), schema=_NUMBER)).reply)
        with suppress(ValueError, LookupError, TypeError):
            if isinstance(json.loads(reply[reply.index("{") : reply.rindex("}") + 1])["number"], int):
                is_refused = self._models.endpoint(self._role).refused & {"response_format", "json_schema"}
                return "the server takes none, but the model writes JSON" if is_refused else "the reply fits its schema"
        raise Unavailable(f"The model was asked for JSON, and answered {reply[:80]!r}.")

    def _tools(self) -> str:
        tool = {"name": "look_up", "description": self._prompts["trial_tool"], "parameters": _NUMBER}
        request = replace(self._request("trial_tools"), tools=[tool])
        try:
            first = self._call("tool", request)
        except ToolsRefused:
            return "the server takes none, so roles will answer in text"
        if not first.tool_calls:
            raise Unavailable("The model called no tool when it was told to. Use --profile small, which needs none.")
        results = [Message(role="tool", content="teal", tool_call_id=call.id) for call in first.tool_calls]
        second = self._call("result", replace(request, messages=[*request.messages, first.message, *results]))
        if "teal" not in second.reply.lower():
            raise Unavailable(f"The model did not use its tool's result, and answered {second.reply[:80]!r}.")
        return "it called one, and used the result"

    def _request(self, name: str) -> Request:
        context = Message(role="system", content=self._prompts["trial_context"])
        return Request("doctor", name, [context, Message(role="user", content=self._prompts[name])], max_tokens=_CAP)

    def _call(self, key: str, request: Request) -> Called:
        return self._models.call(key, self._role, request)
