"""Reads YAML that people wrote, within limits, and with errors that name the line."""

from collections.abc import Hashable
from typing import Any

import yaml

from devteam.core.errors import UsageError
from devteam.core.schema import pasting_advice

_MAX_DEPTH = 64
_MAX_REPEATED = 1_000_000  # Characters, where each value also counts as ten.
_USUAL_ADVICE = " Indent with spaces, and quote text that holds ':' or '{'."


class _Mistake(yaml.MarkedYAMLError):
    """An error whose message already says how to fix it."""


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys, deep nesting, and aliases that would expand to a huge document."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = self._deepest = self._size = self._repeated = 0
        self._anchored: dict[str, tuple[int, int]] = {}  # The size and the height of what each anchor names.

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if isinstance(event, yaml.AliasEvent):
            self._count_alias(event)
            return super().compose_node(parent, index)
        size_before, deepest_before = self._size, self._deepest
        self._size += 10 + len(getattr(event, "value", ""))
        self._depth = self._deepest = self._depth + 1
        self._refuse_excess(event)
        node = super().compose_node(parent, index)
        self._depth -= 1
        if event.anchor:
            self._anchored[event.anchor] = self._size - size_before, self._deepest - self._depth
        self._deepest = max(self._deepest, deepest_before)
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, KeyError, AttributeError, OverflowError) as error:
            kind = node.tag.rpartition(":")[2].replace("timestamp", "date")
            problem = f"{str(node.value)[:40]} is not a valid {kind}. Correct it, or put it in quotes"
            raise _Mistake(problem=problem, problem_mark=node.start_mark) from error

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise _Mistake(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def _count_alias(self, event: Any) -> None:
        if event.anchor in self.anchors and event.anchor not in self._anchored:
            raise _Mistake(problem=f"the alias *{event.anchor} stands inside itself", problem_mark=event.start_mark)
        size, height = self._anchored.get(event.anchor, (0, 0))
        self._size, self._repeated = self._size + size, self._repeated + size
        self._deepest = max(self._deepest, self._depth + height)
        self._refuse_excess(event)

    def _refuse_excess(self, event: Any) -> None:
        if self._deepest > _MAX_DEPTH:
            problem = f"this is nested too deeply: the limit is {_MAX_DEPTH} levels"
        elif self._repeated > _MAX_REPEATED:
            problem = f"aliases repeat too much: the limit is {_MAX_REPEATED:,} characters"
        else:
            return
        raise _Mistake(problem=problem, problem_mark=event.start_mark)


def parse_yaml(text: str, source: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        where = f"{source}, line {mark.line + 1}" if mark else source
        advice = "" if isinstance(error, _Mistake) else pasting_advice(text) or _USUAL_ADVICE
        raise UsageError(f"{where}: {problem}.{advice}") from error
