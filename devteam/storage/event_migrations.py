"""Brings the events that an earlier release logged to today's form."""

import re
from collections.abc import Iterator
from typing import Any

from devteam.core.events import Event, StepStarted

Document = dict[str, Any]

_POSITION = re.compile(r"(step|talk)((?:\.\d+)+)")
# A review had four fixed nodes. Each stood for the team's first step that has this key and value.
_REVIEW_NODES = {
    "tests": ("check", "all"),
    "review": ("produces", "findings"),
    "prove": ("produces", "checks"),
    "fix": ("produces", "files"),
}


def migrated_event(event: Event, run: Document) -> Event:
    """Gives a step's event its `key`, the step's place in the team file. `run` is the run's stored record."""
    if not isinstance(event, StepStarted) or event.key:
        return event
    return event.model_copy(update={"key": key_of_node(event.node, run)})


def key_of_node(node: str, run: Document) -> str:
    """The place in the team file of a node that was named by its position. Empty for any other node."""
    chain, key = run["team"]["chain"], ""
    if run["command"] == "review" and node in _REVIEW_NODES:
        name, value = _REVIEW_NODES[node]
        key = next((place for place, step in _enabled_steps(chain, "chain") if step.get(name) == value), "")
    elif position := _POSITION.fullmatch(node):
        indexes = [int(number) - 1 for number in position[2].split(".")[1:]]
        if position[1] == "step" and run["job"].get("interactive"):
            # The steps before the user's approval were `talk.N`, and `step.N` counted from the approval.
            indexes[0] += next((index for index, step in enumerate(chain) if not _came_before_approval(step)), 0)
        key = _key_at(chain, indexes)
    return key


def _key_at(steps: list[Document], indexes: list[int]) -> str:
    parts, name = [], "chain"
    for index in indexes:
        if not 0 <= index < len(steps):
            return ""
        parts.append(f"{name}[{index}]")
        name, steps = _inner_steps(steps[index])
    return ".".join(parts)


def _inner_steps(step: Document) -> tuple[str, list[Document]]:
    name = "parallel" if "parallel" in step else "steps"
    return name, step.get(name, [])


def _enabled_steps(steps: list[Document], prefix: str) -> Iterator[tuple[str, Document]]:
    for index, step in enumerate(steps):
        if step.get("enabled", True):
            yield f"{prefix}[{index}]", step
            name, inner = _inner_steps(step)
            yield from _enabled_steps(inner, f"{prefix}[{index}].{name}")


def _came_before_approval(step: Document) -> bool:
    return _only_talks(step) and ("loop" not in step or step["loop"].get("until") == "agreed")


def _only_talks(step: Document) -> bool:
    if "loop" in step or "parallel" in step:
        return all(map(_only_talks, _inner_steps(step)[1]))
    return "phase" in step and step.get("produces", "text") == "text"
