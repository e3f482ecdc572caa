"""What code can read from a spec's sentences."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

_NOT_PROSE = re.compile(r"(?ms)^ *(```|~~~).*?^ *\1|^(#|\$ |    |\t)[^\n]*")
_PRINTED = re.compile(r"\b(?:prints?|outputs?|says?|shows?) (?:only |just )?`([^`\n]+)`", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\b[A-Z][A-Z_]*\b|<[^<>]+>|\{[^{}]+\}|\.\.\.")


@dataclass(frozen=True)
class Message:
    """Text that the spec tells the app to print. A word in capitals or in brackets may stand for a value."""

    text: str

    def is_in(self, output: str) -> bool:
        """Only as a whole line, so that `valid` is not found in `invalid`."""
        pieces = [piece.replace("[", "[[]").replace("?", "[?]") for piece in _PLACEHOLDER.split(self.text.strip())]
        return any(fnmatchcase(line.strip(), "*".join(pieces)) for line in output.split("\n"))


def prose_of(spec: str) -> str:
    """Without its headings and examples, on one line."""
    return " ".join(_NOT_PROSE.sub("", spec).split())


def messages_in(spec: str) -> list[Message]:
    return [Message(words) for words in dict.fromkeys(_PRINTED.findall(prose_of(spec)))]


def never_printed(spec: str, outputs: Sequence[str]) -> list[Message]:
    return [message for message in messages_in(spec) if not any(map(message.is_in, outputs))]


def is_spelled_out(spec: str, output: str) -> bool:
    return any(message.is_in(output) for message in messages_in(spec))
