"""Reads a typed answer out of a reply."""

import json
import re
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from devteam.core.errors import UnusableReply
from devteam.core.schema import Schema
from devteam.core.text import well_formed
from devteam.team.messages import message

_MOST_OBJECTS = 50


def parse_json(schema: type[Schema], reply: str) -> Schema:
    """The last whole JSON object that fits. Nothing is repaired: a cut-off review could become an approval."""
    decoder = json.JSONDecoder(strict=False)
    answers: list[Schema] = []
    problem, end = message("replies.no_json"), 0
    for start in [match.start() for match in re.finditer(r'\{\s*+"', reply)][:_MOST_OBJECTS]:
        if start < end:
            continue
        try:
            value, end = decoder.raw_decode(reply, start)
            answers.append(schema.model_validate_json(well_formed(json.dumps(value, ensure_ascii=False))))
        except ValidationError as error:
            first = error.errors()[0]
            problem = message("replies.wrong_field", place=first["loc"], problem=first["msg"])
        except (ValueError, RecursionError) as error:
            problem = message("replies.invalid_json", error=error)
    if not answers:
        raise UnusableReply("json", problem)
    return answers[-1]


def parse_text(reply: str) -> str:
    if not reply.strip():
        raise UnusableReply("empty", message("replies.empty"))
    return reply.strip()


def json_schema(schema: type[BaseModel]) -> dict[str, Any]:
    """The JSON schema with every key required, so that a server which follows schemas has the model fill them all."""
    document = schema.model_json_schema()
    for definition in (document, *document.get("$defs", {}).values()):
        definition.pop("description", None)
        definition["required"] = list(definition.get("properties", {}))
        definition["additionalProperties"] = False
    return document


def at_most(characters: int) -> Any:
    """Caps a text field, so that a server which follows schemas does not write for minutes. Longer text is accepted."""
    return Field(json_schema_extra={"maxLength": characters})
