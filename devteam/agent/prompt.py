"""A prompt's parts, and how they are fitted to a model's window."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from devteam.agent.recalling import CodeTask
from devteam.agent.tools.scratch import Scratch
from devteam.core.text import shorten
from devteam.model.request import CHARACTERS_PER_TOKEN, Request

Section = Callable[[int], str]  # Gives its text in at most that many characters.
# Each section and its usual size, in the order in which they give way. The spec is not among them.
SECTION_SIZES = {
    "dialogue": 12_000,
    "rejected": 3_000,
    "failures": 6_000,
    "memories": 1_500,
    "background": 3_000,
    "notes": 12_000,
    "outline": 4_000,
    "stubs": 1_500,
    "findings": 4_000,
    "gaps": 10_000,
    "diff": 12_000,
    "files": 40_000,
    "options": 40_000,
}
_FILES_TO_START_WITH = 10_000
# A repair needs something to go on, so these keep a little until everything else has gone.
_LEAST_SIZES = {"failures": 600, "findings": 600, "dialogue": 400}


@dataclass(frozen=True)
class Prompt:
    key: str  # Names the call within its run.
    phase: str
    context: str  # The system message. It is the same for all roles, so that a prompt cache serves it.
    instruction: str
    form: str = ""  # Says what form the reply must have.
    sections: dict[str, Section] = field(default_factory=dict)
    recall: str = ""  # What the role's memory is searched for.
    work: CodeTask | None = None
    schema: dict[str, Any] | None = None
    grammar: str | None = None
    temperature: float | None = None
    with_persona: bool = True
    max_tokens: int | None = None
    # Only the embedded engine goes on from the `opening` of a reply, and writes several `draws` at once.
    opening: str = ""
    draws: int = 1
    # With a scratch copy, a role that has tools may use them. It is then told `form_with_tools`, if there is one.
    scratch: Scratch | None = None
    form_with_tools: str | None = None
    tools: Sequence[dict[str, Any]] = ()


def cut_to_fit(text: str) -> Section:
    return lambda limit: shorten(text, limit)


def newest_that_fit(entries: list[str], separator: str = "\n\n") -> Section:
    """Drops the oldest entries first, and cuts the newest only if it does not fit alone."""

    def section(limit: int) -> str:
        kept: list[str] = []
        for entry in reversed(entries):
            limit -= len(entry) + len(separator)
            if limit < 0:
                return separator.join(kept) or shorten(entry, limit + len(entry))
            kept.insert(0, entry)
        return separator.join(kept)

    return section


def sizes_for(tokens: int, largest_scale: int, explores: bool) -> dict[str, int]:
    """The sections grow to half of the window. A role that explores a project picks its files."""
    usual = sum(size for name, size in SECTION_SIZES.items() if name != "options")  # A vote is shown no files.
    scale = min(max(tokens * CHARACTERS_PER_TOKEN / 2 / usual, 1), largest_scale)
    sizes = {name: int(size * scale) for name, size in SECTION_SIZES.items()}
    return sizes | ({"files": min(_FILES_TO_START_WITH, tokens)} if explores else {})


def fit(
    sections: dict[str, Section], build: Callable[[dict[str, str]], Request], tokens: int, sizes: Mapping[str, int]
) -> dict[str, str]:
    """Each section's text, cut until the request fits `tokens`. If it never does, the server has the last word."""
    texts = {name: sections[name](size) if name in sections else "" for name, size in sizes.items()}
    for least_sizes in (_LEAST_SIZES, {}):
        for name, text in texts.items():
            if text and (excess := (build(texts).estimated_tokens - tokens) * CHARACTERS_PER_TOKEN) > 0:
                texts[name] = sections[name](max(len(text) - excess, least_sizes.get(name, 0)))
    return texts
