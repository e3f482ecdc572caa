"""Reads a typed answer out of a reply."""

import json
import re
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from devteam.core.errors import UnusableReply
from devteam.core.schema import Schema
from devteam.core.text import well_formed

_MOST_STARTS = 50


def parse_json(schema: type[Schema], reply: str) -> Schema:
    """The last whole JSON object that fits. Nothing is repaired: a cut-off review could become an approval."""
    decoder = json.JSONDecoder(strict=False)
    answers, problem, end = [], "there is no JSON object", 0
    for start in [match.start() for match in re.finditer(r'\{\s*+"', reply)][:_MOST_STARTS]:
        if start < end:
            continue
        try:
            value, end = decoder.raw_decode(reply, start)
            answers.append(schema.model_validate_json(well_formed(json.dumps(value, ensure_ascii=False))))
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        except (ValueError, RecursionError) as error:
            problem = f"the JSON is not valid ({error})"
    if not answers:
        raise UnusableReply("json", f"The reply does not have the form that was asked for: {problem}.")
    return answers[-1]


def parse_text(reply: str) -> str:
    if not reply.strip():
        raise UnusableReply("empty", "The reply is empty.")
    return reply.strip()


def json_schema(schema: type[BaseModel]) -> dict[str, Any]:
    """With every key required, so that a server which follows schemas makes the model fill them all."""
    document = schema.model_json_schema()
    for definition in (document, *document.get("$defs", {}).values()):
        definition.pop("description", None)
        definition["required"] = list(definition.get("properties", {}))
        definition["additionalProperties"] = False
    return document


def at_most(characters: int) -> Any:
    """Stops a server that follows schemas from writing for minutes. A longer text from another is still taken."""
    return Field(json_schema_extra={"maxLength": characters})
