"""Reads YAML that people wrote, within limits, and with errors that name the line."""

from collections.abc import Hashable
from itertools import chain
from typing import Any

import yaml

from devteam.core.errors import UsageError
from devteam.core.schema import pasting_advice

_MAX_DEPTH = 64
_MAX_REPEATED = 1_000_000  # Characters, where each value also counts as ten.
_USUAL_ADVICE = " Indent with spaces, and quote text that holds ':' or '{'."


class _Mistake(yaml.MarkedYAMLError):
    """An error whose message already says how to fix it."""

    def __init__(self, problem: str, place: Any) -> None:
        super().__init__(problem=problem, problem_mark=place.start_mark)


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys, deep nesting, and aliases that would expand to a huge document."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = self._repeated = 0
        self._measures: dict[yaml.Node, tuple[int, int]] = {}  # Each node's size and height, with aliases expanded.

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        height = 1
        if isinstance(event, yaml.AliasEvent) and event.anchor in self.anchors:
            if self.anchors[event.anchor] not in self._measures:
                raise _Mistake(f"the alias *{event.anchor} stands inside itself", event)
            size, height = self._measures[self.anchors[event.anchor]]
            self._repeated += size
        if self._repeated > _MAX_REPEATED:
            raise _Mistake(f"aliases repeat too much: the limit is {_MAX_REPEATED:,} characters", event)
        if self._depth + height > _MAX_DEPTH:
            raise _Mistake(f"this is nested too deeply: the limit is {_MAX_DEPTH} levels", event)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if node not in self._measures:
            self._measures[node] = self._measure(node)
        return node

    def _measure(self, node: yaml.Node) -> tuple[int, int]:
        if isinstance(node, yaml.ScalarNode):
            return 10 + len(node.value), 1
        children = chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
        measures = [self._measures[child] for child in children]
        return 10 + sum(size for size, _ in measures), 1 + max((height for _, height in measures), default=0)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, KeyError, AttributeError, OverflowError) as error:
            kind = node.tag.rpartition(":")[2].replace("timestamp", "date")
            problem = f"{str(node.value)[:40]} is not a valid {kind}. Correct it, or put it in quotes"
            raise _Mistake(problem, node) from error

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise _Mistake(f"'{key.value}' is given twice", key)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, source: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        where = f"{source}, line {mark.line + 1}" if mark else source
        advice = "" if isinstance(error, _Mistake) else pasting_advice(text) or _USUAL_ADVICE
        raise UsageError(f"{where}: {problem}.{advice}") from error
