"""Writes settings into a project's devteam.toml, and leaves the rest of that file as the user saved it."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from devteam.core.errors import UsageError
from devteam.core.settings import project_settings_file
from devteam.core.text import decode, read_text
from devteam.core.trust import TRUST_VARIABLE, grant, refusal, sensitive_values


class SettingsFile:
    """The file at `place`. A new one starts from the nearest file above it, whose settings it would otherwise hide."""

    def __init__(self, place: Path) -> None:
        if place.is_symlink():
            raise UsageError(f"{place} is a link, and init writes only inside the project. Edit that file by hand.")
        self.place, self.source = place, project_settings_file(place.parent)

    def write(self, changes: Mapping[str, Any], heading: str) -> None:
        """`heading` is the comment at the top of a new file."""
        before = read_text(self.source) if self.source else ""
        text = with_settings(before if self.source else heading, changes)
        encoding = "utf-8"
        if self.source:
            saved = decode(self.source.read_bytes())
            if saved and "\r\n" in saved.text:
                text = text.replace("\n", "\r\n")
            if self.source.read_bytes().startswith(b"\xef\xbb\xbf"):
                encoding = "utf-8-sig"
        was_trusted = self._is_trusted_apart_from(before, changes)
        self.place.write_bytes(text.encode(encoding))
        if was_trusted and (values := sensitive_values(tomllib.loads(text), self.place.parent)):
            grant(self.place, values)

    def needs_trust(self) -> bool:
        values = sensitive_values(tomllib.loads(read_text(self.place)), self.place.parent)
        return bool(refusal(self.place, values, lambda value: not value.needs_a_key))

    def _is_trusted_apart_from(self, text: str, changes: Mapping[str, Any]) -> bool:
        """The user has agreed to the `changes`. That must not give trust to the other values in the file."""
        if not self.source:
            return True
        values = sensitive_values(tomllib.loads(text), self.source.parent)
        others = [value for value in values if re.split(r"[.\[]", value.key)[0] not in changes]
        is_trusted = os.getenv(TRUST_VARIABLE) != "1" and not refusal(self.source, values, lambda _: True)
        return is_trusted or not others


def with_settings(text: str, changes: Mapping[str, Any]) -> str:
    """The document with these settings. Their old values stay in it as comments."""
    top: list[str] = []
    tables: list[str] = []
    table = None
    for statement, key in _statements(text):
        if statement.lstrip().startswith("["):
            table = key
        if key and (table or key) in changes:
            statement = re.sub(r"(?m)^(?=.)", "# ", statement)
        (tables if table else top).append(statement)
    # The comment above the first table belongs to that table.
    while tables and top and top[-1].lstrip().startswith("#"):
        tables.insert(0, top.pop())
    opening = "".join(top).rstrip("\n") + "\n" if "".join(top).strip() else ""
    return opening + as_toml(changes) + ("\n" + "".join(tables) if tables else "")


def as_toml(settings: Mapping[str, Any]) -> str:
    """Without table headers, so that more settings can follow."""
    lines = []
    for key, value in settings.items():
        if isinstance(value, dict) and value:
            lines += [f"{_key(key)}.{_key(name)} = {_value(inner)}\n" for name, inner in value.items()]
        else:
            lines.append(f"{_key(key)} = {_value(value)}\n")
    return "".join(lines)


def _statements(text: str) -> Iterator[tuple[str, str | None]]:
    """Each assignment, table header or other line, with the first part of its key. A value may take several lines."""
    statement = ""
    for line in text.removesuffix("\n").split("\n"):
        statement += f"{line}\n"
        with suppress(tomllib.TOMLDecodeError):
            yield statement, next(iter(tomllib.loads(statement)), None)
            statement = ""
    if statement:
        raise UsageError("devteam.toml is no longer valid TOML. Correct it, and run init again.")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _quoted(name)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_key(name)} = {_value(inner)}" for name, inner in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if not isinstance(value, str):
        return json.dumps(value)
    # A shell command reads best in a literal string, which has no escapes.
    if value.replace("\n", "").isprintable() and "'''" not in value and not value.endswith("'"):
        if "\n" in value:
            return f"'''\n{value}'''"
        if re.search(r'["\\]', value):
            return f"'''{value}'''" if "'" in value else f"'{value}'"
    return _quoted(value)


def _quoted(text: str) -> str:
    """Escapes all that a terminal would hide, so that the user sees what they agree to."""
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08x}" for letter in quoted)
