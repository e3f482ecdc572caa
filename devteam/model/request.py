"""A request to a model and its reply, in terms that no provider owns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from devteam.core.events import Message, ToolCall

CHARACTERS_PER_TOKEN = 3  # Low for prose and about right for code, so that estimates err on the safe side.


@dataclass(frozen=True)
class Request:
    """Each of the `tools` is a function's name, description and parameters."""

    role: str
    phase: str
    messages: Sequence[Message]
    temperature: float | None = None
    max_tokens: int | None = None
    schema: dict[str, Any] | None = None
    grammar: str | None = None
    seed: int | None = None
    tools: Sequence[dict[str, Any]] = field(default=(), repr=False)
    parameters: Mapping[str, Any] = field(default_factory=dict, repr=False)
    draws: int = field(default=1, repr=False)  # How many replies to draw at once. Only the embedded engine can.
    logged: int = field(default=0, repr=False)  # How many leading messages earlier calls have logged.

    @property
    def texts(self) -> list[str]:
        return [m.content + "".join(call.arguments for call in m.tool_calls) for m in self.messages]

    @property
    def estimated_tokens(self) -> int:
        return sum(map(estimate_tokens, [*self.texts, *map(str, self.tools)]))


@dataclass
class Reply:
    """`finish` is in the provider's own words. The counts of tokens include the cached ones, and reasoning."""

    text: str = ""
    others: list[str] = field(default_factory=list)  # The further draws that were not cut off.
    finish: str | None = None
    tool_calls: list[ToolCall] = field(default_factory=list)
    kept: dict[str, Any] = field(default_factory=dict)
    refusal: str = ""
    prompt_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = None
    estimated: bool = False

    @property
    def hit_the_cap(self) -> bool:
        return self.finish in ("length", "max_tokens", "max_output_tokens")

    @property
    def cut_off(self) -> bool:
        return self.hit_the_cap or self.finish in ("content_filter", "model_length", "model_context_window_exceeded")


def estimate_tokens(text: str) -> int:
    # By bytes, since other scripts take about a token a character.
    return len(text.encode(errors="replace")) // CHARACTERS_PER_TOKEN + 1
