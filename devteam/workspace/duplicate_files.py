"""Finds new files that are stray copies of old ones.

Asked to change `models/boat.py`, a model can write `src/models/boat.py`. Nothing uses the copy, so every old test still
passes and nothing is fixed. `tests/data/faults/shadow-copy.json` replays that case.
"""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from devteam.core.errors import UnusableReply
from devteam.sandbox.protocol import File, Files
from devteam.team.messages import message
from devteam.workspace.paths import SOURCE_SUFFIXES, is_named_in, is_test_path

_BACKUP = re.compile(r"(\.(bak|backup|orig|old|rej|tmp)|~)$")
_VERSION = re.compile(r"[_. -]?\(?(new|fixed|fix|updated|modified|copy|final|v?\d+)\)?$|^(new|fixed|updated)[_-]")


def refuse_copies(before: Files, after: Files, request: str) -> None:
    """Refuses `src/a/b.py` or `a/b_fixed.py` in place of `a/b.py`, unless something asks for it or uses it."""
    for path in sorted(after.keys() - before.keys()):
        original = _BACKUP.sub("", path)
        if original != path and original in before and not (is_test_path(path) or path in request):
            raise UnusableReply("copy", message("writes.backup", path=path, original=original))
    for path, original in _copies(before, after, request):
        is_misplaced = f"/{path}".endswith(f"/{original}") or f"/{original}".endswith(f"/{path}")
        is_version = PurePosixPath(path).parent == PurePosixPath(original).parent
        own_words = set(re.findall(r"[a-z]+", path.lower())) - set(re.findall(r"[a-z]+", original.lower()))
        changed = [file.text or "" for name, file in after.items() if name != path and file != before.get(name)]
        is_wanted = any(re.search(rf"(?i)\b{word}\b", text) for word in own_words for text in (request, *changed))
        if (is_misplaced or is_version) and not is_wanted:
            raise UnusableReply("copy", message("writes.copy", path=path, original=original))


def unused_files(before: Files, after: Files, request: str) -> list[str]:
    """Sentences for the verdict on new files that may have no effect."""
    copies = dict(_copies(before, after, request))
    remarks = [f"The new file {path} resembles {original}, which is unchanged." for path, original in copies.items()]
    for path in sorted(after.keys() - before.keys() - copies.keys()):
        stem = PurePosixPath(path).stem
        is_code = path.endswith(SOURCE_SUFFIXES) and not is_test_path(path) and "__" not in stem
        mentions = (stem.encode() in file.data for name, file in after.items() if name != path)
        if is_code and not is_named_in(request, path) and not any(mentions):
            remarks.append(f"Nothing refers to the new file {path}.")
    return remarks


def _copies(before: Files, after: Files, request: str) -> Iterator[tuple[str, str]]:
    """Each new file that is named and worded like an unchanged one, with that original."""
    for path in sorted(after.keys() - before.keys()):
        if is_test_path(path) or (re.search(rf"(?<![\w/.-]){re.escape(path)}(?![\w/-])", request) and "/" in path):
            continue
        name = _plain_name(path)
        for original, file in before.items():
            if _plain_name(original) == name and after.get(original) == file and _shares_most_words(after[path], file):
                yield path, original
                break


def _plain_name(path: str) -> str:
    """`a/Shop_fixed.py` is `shop.py`."""
    stem, _, suffix = _VERSION.sub("", path.rpartition("/")[2].lower()).partition(".")
    return f"{_VERSION.sub('', stem) or stem}.{suffix}"


def _shares_most_words(new: File, old: File) -> bool:
    words, known = (set(re.findall(r"[^\W\d]\w+", file.text or "")) for file in (new, old))
    return bool(words) and len(words & known) * 2 >= len(words)
