"""Text as people save it, and as it is safe to show."""

import os
import re
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from devteam.core.errors import UsageError

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]{0,32}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\))")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Decoded:
    text: str
    encoding: str


def decode(data: bytes) -> Decoded | None:
    """The one place where a file's bytes become text. None means that they are binary."""
    import chardet  # Its tables take a moment to load, which `devteam --help` should not pay.

    encoding = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"]
    return Decoded(output_text(data, encoding), encoding) if encoding else None


def output_text(data: bytes | bytearray, encoding: str = "utf-8") -> str:
    """Decodes bytes whose encoding is known, such as a program's output."""
    return data.decode(encoding, errors="replace")


def read_text(path: Path, max_bytes: int = 1_000_000) -> str:
    try:
        with path.open("rb") as file:
            return document_text(file.read(max_bytes + 1), str(path), max_bytes)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error


def document_text(data: bytes, name: str, max_bytes: int = 1_000_000) -> str:
    """Decodes a file that a person wrote, such as a spec, and gives it Unix line endings."""
    if len(data) > max_bytes:
        raise UsageError(f"{name} is too large: the limit is {max_bytes:,} bytes.")
    if not (decoded := decode(data)) or "\0" in decoded.text:
        raise UsageError(f"{name} is not a text file. Save it as plain text (UTF-8, UTF-16 or Windows-1252).")
    return unix_lines(decoded.text).lstrip("\ufeff").rstrip("\x1a")


def well_formed(text: str) -> str:
    """The text without lone surrogates, which JSON escapes and file names can bring, and which cannot be stored."""
    return re.sub(r"[\ud800-\udfff]", "\ufffd", text)


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def printable(text: str) -> str:
    """The text without escape sequences and control characters, which a terminal would obey."""
    return _CONTROL.sub("", _ESCAPE_SEQUENCE.sub("", text))


def defused(text: str) -> str:
    """The printable text, with no line that a CI runner would take for a command."""
    return re.sub(r"(?m)(^[^\S\n]*+:(?=:)|#(?=#\[))", "\\1\u200b", printable(text))


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters, keeping both ends: errors tend to come last."""
    gap = "\n[... cut ...]\n"
    if len(text) <= limit:
        return text
    if limit <= 2 * len(gap):
        return ""
    head = (limit - len(gap)) // 3
    return text[:head] + gap + text[-(limit - len(gap) - head) :]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def is_quoted(quote: str, source: str) -> bool:
    """Whether `quote` stands in `source`, apart from spacing, emphasis and the kind of quotation marks."""
    words = _bare(quote).strip(" .")
    return bool(words) and words in _bare(source)


def is_backed(quote: str, sources: Iterable[str]) -> bool:
    """Whether a model's quote stands in one of the sources, and is long enough to mean something."""
    return len(re.findall(r"[^\W_]+", quote)) >= 3 and any(is_quoted(quote, source) for source in sources)


def _bare(text: str) -> str:
    return " ".join(re.sub(r"[`'\"\u2018\u2019\u201c\u201d]|\*\*", "", text).split())


def write_whole(path: Path, text: str) -> None:
    """Writes atomically: a reader finds the old file or the new one, even after a crash or beside another writer."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
