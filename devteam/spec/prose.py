"""Reads a spec's sentences, and the messages that they tell the app to print."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from devteam.core.fences import prose_of

_NOT_PROSE = re.compile(r"(?m)^(#|\$ |    |\t).*")
_SENTENCE = re.compile(r"(?:`[^`\n]*`|[^.!?]|[.!?](?!\s))+[.!?]?")
_PRINTED = re.compile(r"\b(?:prints?|outputs?|says?|shows?) (?:only |just )?`([^`\n]+)`", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\b[A-Z][A-Z_]*\b|<[^<>]+>|\{[^{}]+\}|\.\.\.")


@dataclass(frozen=True)
class SpecMessage:
    """Text that the spec tells the app to print. A word in capitals or in brackets may stand for a value."""

    text: str

    @property
    def is_fixed(self) -> bool:
        return not _PLACEHOLDER.search(self.text)

    @property
    def start(self) -> str:
        """The text up to its first placeholder."""
        return _PLACEHOLDER.split(self.text)[0]

    def is_in(self, output: str) -> bool:
        """Whether the message is a whole line of the output, so that `valid` is not found in `invalid`."""
        pieces = [piece.replace("[", "[[]").replace("?", "[?]") for piece in _PLACEHOLDER.split(self.text.strip())]
        return any(fnmatchcase(line.strip(), "*".join(pieces)) for line in output.split("\n"))


def sentences_by_paragraph(spec: str) -> list[list[str]]:
    """The sentences of each paragraph, without headings and examples."""
    paragraphs = (" ".join(text.split()) for text in re.split(r"\n\s*\n", _NOT_PROSE.sub("", prose_of(spec))))
    return [[sentence.strip() for sentence in _SENTENCE.findall(text)] for text in paragraphs if text]


def joined_sentences(spec: str) -> str:
    return " ".join(sentence for paragraph in sentences_by_paragraph(spec) for sentence in paragraph)


def messages_in(spec: str) -> list[SpecMessage]:
    return [SpecMessage(words) for words in dict.fromkeys(_PRINTED.findall(joined_sentences(spec)))]


def never_printed(spec: str, outputs: Sequence[str]) -> list[SpecMessage]:
    return [message for message in messages_in(spec) if not any(map(message.is_in, outputs))]
