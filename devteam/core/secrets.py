"""Keeps keys out of everything that a run sends, stores or shows."""

import os
from collections.abc import Iterable

from devteam.core.providers import KEY_VARIABLES

BLANK = "[redacted]"
_ALWAYS_SECRET = (*KEY_VARIABLES, "ANTHROPIC_AUTH_TOKEN", "GITHUB_TOKEN", "GH_TOKEN", "GITLAB_TOKEN", "HF_TOKEN")


class Secrets:
    def __init__(self, variables: Iterable[str] = ()) -> None:
        values = {os.environ.get(name, "").strip() for name in (*_ALWAYS_SECRET, *variables)}
        self._values = sorted(filter(_could_be_a_key, values), key=len, reverse=True)

    def __bool__(self) -> bool:
        return bool(self._values)

    def redact(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, BLANK)
        return text

    def redact_bytes(self, data: bytes) -> bytes:
        for value in self._values:
            data = data.replace(os.fsencode(value), BLANK.encode())
        return data


def _could_be_a_key(value: str) -> bool:
    # Local servers take placeholders such as "ollama"; blanking ordinary words would corrupt specs and code.
    return len(value) >= 16 or (len(value) >= 8 and not value.isalpha())
