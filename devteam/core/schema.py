"""Validation of files that people write, with errors that name the file, the key and the likely fix."""

import difflib
import re
import typing
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from devteam.core.errors import UsageError


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, serialize_by_alias=True)


Schema = TypeVar("Schema", bound=BaseModel)


def validate(schema: type[Schema], data: Any, source: str) -> Schema:
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        problems = (f"{source}: {_explain(schema, detail)}" for detail in error.errors())
        raise UsageError("\n".join(problems)) from error


def suggest(word: str, choices: Iterable[str]) -> str:
    choices = sorted(choices)
    spellings = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), spellings, n=1)
    return f"Did you mean '{spellings[close[0]]}'?" if close else f"Choose from: {', '.join(choices)}."


def pasting_advice(text: str) -> str:
    """For a file that does not parse: what was copied along from a chat or a web page, if anything."""
    if text.lstrip().startswith("```"):
        return " Remove the Markdown fence around it."
    if found := re.search(r"(?m)(^[ -]*+|[:=] ?)\xa0|\xa0=", text):
        number = text.count("\n", 0, found.start()) + 1
        return f" Line {number} has a no-break space. Replace it with a plain one."
    return ""


def _explain(schema: type[BaseModel], detail: ErrorDetails) -> str:
    # Union tags, written <like this>, are not keys of the file.
    path = [part for part in detail["loc"] if not str(part).startswith(("<", "[key]"))]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
    if detail["type"] == "extra_forbidden":
        problem = f"unknown key. {suggest(str(path[-1]), _keys_at(schema, detail['loc'][:-1]))}"
    elif detail["type"] == "literal_error":
        choices = detail["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        fix = "Write it without quotes." if detail["input"] in choices else suggest(str(detail["input"]), choices)
        problem = f"{detail['input']!r} is not allowed. {fix}"
    elif detail["type"] == "missing":
        problem = "this key is required. Add it."
    elif detail["type"] == "string_type" and isinstance(detail["input"], int | float | date):
        problem = f"should be text, but was read as the value {detail['input']}. Put it in quotes."
    elif detail["type"] == "model_type":
        problem = "should be a map of keys to values."
    else:
        problem = detail["msg"].removeprefix("Value error, ").rstrip(".") + "."
    return f"{key}: {problem}" if key else problem


def _keys_at(schema: type[BaseModel], location: tuple[int | str, ...]) -> set[str]:
    """The keys that are allowed at a place in the file."""
    models = [schema]
    for part in location:
        fields = [field for model in models for name, field in model.model_fields.items() if name == part]
        if fields:
            models = [model for field in fields for model in _models_in(field.annotation)]
        elif str(part).startswith("<"):
            models = [model for model in models if str(part)[1:-1] in model.model_fields]
    return {field.alias or name for model in models for name, field in model.model_fields.items()}


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)
