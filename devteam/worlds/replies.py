"""Builds the schemas of agents' replies, whose choices depend on the moment."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, create_model

from devteam.agent.answers import at_most

Importance = Literal[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
_LONGEST_TEXT = 600


def reply_schema(**fields: Any) -> type[Any]:
    return create_model("Reply", **{name: (kind, ...) for name, kind in fields.items()})  # type: ignore[call-overload,no-any-return]


def one_of(choices: Iterable[Any]) -> Any:
    return Literal[tuple(choices)]


def text_of(characters: int) -> Any:
    """A reply's text, which is put on one line."""
    return Annotated[str, at_most(characters), AfterValidator(one_line)]


def list_of(kind: Any, most: int, least: int = 1) -> Any:
    """A longer list is not refused: `most` only binds a server that follows schemas."""
    return Annotated[list[kind], Field(min_length=least, json_schema_extra={"maxItems": most})]


def map_of(kinds: Mapping[str, Any]) -> type[Any]:
    """A model whose keys a user chose, and which could clash with pydantic's own names."""
    fields = {f"field_{number}": (kind, Field(alias=name)) for number, (name, kind) in enumerate(kinds.items())}
    return create_model("Entries", __config__={"serialize_by_alias": True}, **fields)  # type: ignore[call-overload,no-any-return]


def one_line(text: str) -> str:
    return " ".join(text.split())[:_LONGEST_TEXT]
