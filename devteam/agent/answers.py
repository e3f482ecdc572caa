"""Reads typed answers out of a reply: JSON, plain text, a reviewer's remarks, and notes for the role's memory."""

import json
import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from devteam.core.errors import UnusableReply
from devteam.core.result import Severity
from devteam.core.schema import Schema
from devteam.core.text import well_formed
from devteam.team.messages import message

_MOST_OBJECTS = 50
_CRITICAL = ("critical", "blocker", "blocking")
_MINOR = ("minor", "low", "info", "note", "nit", "warning", "suggestion", "style", "older")
_NOTE = re.compile(r"^[ *`-]{0,4}REMEMBER[*`]{0,2}:[*`]{0,2} *(\S.*)\n?", re.MULTILINE)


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


def _first_number(line: object) -> int | None:
    """A model may give a range, such as "2-3". That is no reason to lose its finding."""
    return int(found[0]) if (found := re.search(r"\d{1,9}", str(line))) else None


class Remark(BaseModel):
    path: str
    line: Annotated[int | None, BeforeValidator(_first_number)] = None
    severity: str = "major"
    quote: Annotated[str, BeforeValidator(lambda quote: quote or "")]
    problem: str

    @property
    def is_older(self) -> bool:
        return self.severity.strip().lower() == "older"

    @property
    def is_advice(self) -> bool:
        return self.severity.strip().lower() == "advice"

    @property
    def level(self) -> Severity:
        """The severity, whatever word the model used for it."""
        word = "".join(re.findall(r"[a-z-]+", self.severity.lower())[:1])
        return "critical" if word in _CRITICAL else "minor" if word in _MINOR else "major"


class Remarks(BaseModel):
    findings: list[Remark]


def ask_for_remarks(
    ask: Callable[[Callable[[str], Remarks]], Remarks],
    parse: Callable[[str], Remarks],
    is_there: Callable[[Remark], bool],
) -> list[Remark]:
    """Asks once more if a finding quotes code that is not there, since the finding itself may be true."""
    misquoted: list[Remarks] = []

    def parse_and_locate(reply: str) -> Remarks:
        remarks = parse(reply)
        lost = [remark for remark in remarks.findings if not is_there(remark)]
        if lost and not misquoted:
            misquoted.append(remarks)
            raise UnusableReply("quote", message("replies.misquoted", remarks=lost[:5]))
        return remarks

    try:
        return ask(parse_and_locate).findings
    except UnusableReply:
        if not misquoted:
            raise
        return misquoted[0].findings


def notes_in(reply: str) -> list[str]:
    return [note.strip() for note in _NOTE.findall(reply)]


def without_notes(reply: str) -> str:
    return _NOTE.sub("", reply)
