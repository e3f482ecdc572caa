"""Turns the texts of a reply into changes to files. A line that the reply does not touch keeps its bytes."""

import codecs
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from devteam.agent.replies.edits import requested_removals
from devteam.agent.replies.losses import refuse_dropped_definitions, refuse_fragment, refuse_lost_lines
from devteam.agent.replies.reading import Reading, read_reply
from devteam.core.errors import UnusableReply
from devteam.core.secrets import Secrets
from devteam.core.text import unix_lines
from devteam.sandbox.protocol import File, Files, text_file
from devteam.team.messages import message
from devteam.workspace.repository import Changes


@dataclass(frozen=True)
class Proposal:
    """`left_out` has a sentence for each block of the reply that is no file."""

    changes: Changes
    left_out: list[str]


def proposal_in(
    reply: str,
    files: Files,
    settled: Files,
    request: str,
    entry: str,
    secrets: Secrets,
    folder: str = "",
    *,
    is_summary: bool = False,
) -> Proposal:
    """The reply's changes to the current `files`. What the `settled` files hold may go only if the request says so."""
    shown = shown_texts(files, secrets)
    reading = read_within(folder, reply, shown, entry, request, is_summary=is_summary)
    changes: dict[str, File | None] = {}
    for path, text in reading.texts.items():
        old = files.get(reading.origins.get(path, path))
        new = None if text is None else rewritten(path, old, text, secrets)
        if new != files.get(path):
            changes[path] = new
    _refuse_losses(reading, changes, shown, settled, request, secrets)
    return Proposal(changes, reading.left_out)


def read_within(
    folder: str, reply: str, shown: Mapping[str, str], entry: str, request: str = "", *, is_summary: bool = False
) -> Reading:
    """In a sub-folder's project, a path may be given from that folder or from the repository's root."""
    if not folder:
        return read_reply(reply, shown, entry, request, is_summary=is_summary)
    prefix = f"{folder}/"
    inner = {path.removeprefix(prefix): text for path, text in shown.items() if path.startswith(prefix)}
    reading = read_reply(reply, {**shown, **inner}, entry, request, is_summary=is_summary)

    def rooted(path: str) -> str:
        return path if path not in inner and (path in shown or path.startswith(prefix)) else prefix + path

    return replace(
        reading,
        texts={rooted(path): text for path, text in reading.texts.items()},
        origins={rooted(path): rooted(origin) for path, origin in reading.origins.items()},
        given_whole=set(map(rooted, reading.given_whole)),
    )


def shown_texts(files: Files, secrets: Secrets) -> dict[str, str]:
    """The files as a model sees them, with Unix line endings and without secrets."""
    return {path: _shown(file, secrets) for path, file in files.items()}


def as_changes(texts: Mapping[str, str], files: Files, secrets: Secrets) -> Changes:
    return {path: rewritten(path, files.get(path), text, secrets) for path, text in texts.items()}


def refuse_kept_files(files: Files, changes: Changes, request: str) -> None:
    for path in requested_removals(request, files):
        if changes.get(path, files[path]):
            raise UnusableReply("kept", message("replies.not_removed", path=path))


def rewritten(path: str, old: File | None, text: str, secrets: Secrets) -> File:
    """`text` as a file that keeps the old one's mode, encoding and line endings."""
    if old and text in (_shown(old, secrets), old.text):
        return old
    if not old or not old.decoded:
        return text_file(text)
    byte_order_mark = codecs.BOM_UTF8 if old.data.startswith(codecs.BOM_UTF8) else b""
    encoding = "utf-8" if byte_order_mark or old.data.isascii() else old.decoded.encoding
    old_lines = old.data.removeprefix(byte_order_mark).splitlines(keepends=True)
    endings = Counter(line[len(line.rstrip(b"\r\n")) :] for line in old_lines if line.endswith((b"\r", b"\n")))
    ending = endings.most_common(1)[0][0] if endings else b"\n"
    new_lines = text.removesuffix("\n").split("\n")
    shown_lines = _shown(old, secrets).removesuffix("\n").split("\n") if old_lines else []
    blocks = SequenceMatcher(None, shown_lines, new_lines, autojunk=len(new_lines) > 5_000).get_matching_blocks()
    # For each new line that was there before, its old index.
    unchanged = {block.b + step: block.a + step for block in blocks for step in range(block.size)}
    data = [byte_order_mark]
    for at, line in enumerate(new_lines):
        encoded = old_lines[unchanged[at]] if at in unchanged else _encoded(path, line, encoding)
        ends_as_it_is = at == len(new_lines) - 1 and (at in unchanged or not text.endswith("\n"))
        data.append(encoded if ends_as_it_is or encoded.endswith((b"\r", b"\n")) else encoded + ending)
    return File(b"".join(data), old.executable)


def _encoded(path: str, line: str, encoding: str) -> bytes:
    try:
        return line.encode(encoding)
    except UnicodeEncodeError as error:
        text = message("replies.encoding", path=path, encoding=encoding, character=repr(line[error.start]))
        raise UnusableReply("encoding", text) from error


def _shown(file: File, secrets: Secrets) -> str:
    return secrets.redact(unix_lines(file.text or ""))


def _refuse_losses(
    reading: Reading, changes: Changes, shown: dict[str, str], settled: Files, request: str, secrets: Secrets
) -> None:
    texts = {path: text for path, text in reading.texts.items() if text is not None and path in changes}
    sources = {path: reading.origins.get(path, path) for path in texts}
    originals = {path: _shown(settled[source], secrets) for path, source in sources.items() if source in settled}
    refuse_dropped_definitions(texts, originals, request, reading.prose)
    for path in sorted(reading.given_whole & texts.keys()):
        before = shown.get(sources[path], "")
        if path not in originals:
            refuse_fragment(path, texts[path], before)
        else:
            # What an earlier step of the team added or removed is not lost by this one.
            current = set(before.split("\n"))
            users_lines = "\n".join(line for line in originals[path].split("\n") if line in current)
            refuse_lost_lines(path, texts, users_lines, request, reading.prose)
