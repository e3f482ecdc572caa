"""Shows a model the files that matter, in a size that does not grow with the repository."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from devteam.core.fences import fence
from devteam.core.text import unix_lines
from devteam.team.messages import message
from devteam.workspace.paths import SOURCE_SUFFIXES, is_test_path
from devteam.workspace.source import signatures

_LARGE_FILE = 8_000
_LISTING_SIZE = 2_000  # For the names of the files that are not shown.
_MOST_FILES = 8
_LARGEST_SEARCHED = 500_000
_EXCERPT_LINES = 30
_NAMED = 100  # The score of a file that the request or a failure names.
_WORD = re.compile(r"[A-Z]?[a-z]{3,}")
_LANGUAGES = {".py": "python", ".js": "javascript", ".md": "markdown"}


class Overview:
    """`ranked` is every path, the best match first. `relevant` is those that are worth showing."""

    def __init__(self, texts: Mapping[str, str], request: str, first: Collection[str] = (), failures: str = "") -> None:
        """Files in `first` lead; the rest are ranked by the words that they share with `request` and `failures`."""
        self._texts = texts
        self._terms = set(terms_in(f"{request}\n{failures}"))
        scores, matching = self._scores(request, failures)
        self.ranked = sorted(texts, key=lambda path: (path not in first, -scores[path], path))
        others = [path for path in self.ranked if path not in first and texts[path]]
        cutoff = min(scores[others[0]], _NAMED) / 4 if others and len(texts) > _MOST_FILES else 0
        best_code = max((_NAMED if p in first else min(scores[p], _NAMED) for p in texts if _is_code(p)), default=0)

        def is_relevant(path: str) -> bool:
            # Tests and documents repeat the request's words, and would bury the code that has to change.
            is_test_or_document = is_test_path(path) or path.endswith((".md", ".rst"))
            return scores[path] >= best_code or (not is_test_or_document and (_is_code(path) or path in matching))

        self.relevant = [path for path in self.ranked if path in first]
        self.relevant += [path for path in others if scores[path] >= cutoff and is_relevant(path)][:_MOST_FILES]

    @property
    def has_large_file(self) -> bool:
        return any(len(self._texts[path]) > _LARGE_FILE for path in self.relevant)

    def contents(self, limit: int, *, to_edit: bool = True) -> str:
        """Shows a small file whole or not at all, since a model would rewrite a cut one without its end."""
        shown: dict[str, str] = {}
        listing_room = min(_LISTING_SIZE, limit // 8)
        room = limit - listing_room
        for path in self.relevant:
            heading, text = path, unix_lines(self._texts[path])
            if len(text) > max(_LARGE_FILE, room * 0.7):
                heading = message("overview.excerpts", path=path, to_edit=to_edit)
                text = self._excerpts(text, room // 2)
            elif len(text) > _LARGE_FILE:
                heading = message("overview.large_file", path=path, to_edit=to_edit)
            part = f"{heading}\n{fence(text, _LANGUAGES.get(PurePosixPath(path).suffix, ''))}"
            if text and len(part) + 2 <= room:
                shown[path] = part
                room -= len(part) + 2
        parts = list(shown.values())
        if others := _listing([path for path in self.ranked if path not in shown], listing_room):
            parts.append(message("overview.other_files", paths=others))
        return "\n\n".join(parts)

    def outline(self, limit: int) -> str:
        """Names and signatures, for a role that must not see the code."""
        entries = []
        for path in self.ranked:
            lines = signatures(unix_lines(self._texts[path]))[:40] if path in self.relevant[:4] else []
            entries.append("\n  ".join([path, *lines]))
        return _listing(entries, min(limit, 2 * _LISTING_SIZE))

    def _scores(self, request: str, failures: str) -> tuple[dict[str, float], set[str]]:
        """Each file's score, in which rare words and those in its path weigh most, and the files that share a word."""
        in_text, in_path = {}, {}
        request_terms = set(terms_in(request))
        for path, text in self._texts.items():
            # A failure is full of a test's own words, and already quotes the test.
            wanted = self._terms if _is_code(path) else request_terms
            in_text[path] = self._shared_terms(text) & wanted
            in_path[path] = wanted.intersection(terms_in(path))
        frequency = Counter(term for path in self._texts for term in in_text[path] | in_path[path])
        rarity = {term: math.log(1 + len(self._texts) / count) for term, count in frequency.items()}
        scores = {}
        for path in self._texts:
            words = math.fsum([*(rarity[term] for term in in_text[path]), *(3 * rarity[t] for t in in_path[path])])
            name = PurePosixPath(path).name
            is_named = name in request or (name in failures and not is_test_path(path))
            scores[path] = _NAMED * is_named + (words + 0.1) * (1 if _is_code(path) else 0.2)
        return scores, {path for path in self._texts if in_text[path] or in_path[path]}

    def _shared_terms(self, text: str) -> set[str]:
        lowered = text.lower() if len(text) < _LARGEST_SEARCHED else ""
        return {term for term in self._terms if term in lowered}

    def _excerpts(self, text: str, limit: int) -> str:
        """The chunks that share the rarest words with the request, their neighbours, and the file's start."""
        lines = text.split("\n")
        chunks = ["\n".join(lines[at : at + _EXCERPT_LINES]) for at in range(0, len(lines), _EXCERPT_LINES)]
        shared = [self._shared_terms(chunk) for chunk in chunks]
        frequency = Counter(term for terms in shared for term in terms)
        best = sorted(range(len(chunks)), key=lambda at: -sum(1 / frequency[term] for term in shared[at]))
        chosen: set[int] = set()
        for at in (near for hit in best[:6] for near in (hit, hit + 1, hit - 1, 0)):
            if 0 <= at < len(chunks) and at not in chosen and len(chunks[at]) + 8 <= limit:
                chosen.add(at)
                limit -= len(chunks[at]) + 8
        return "\n".join(("[...]\n" if at and at - 1 not in chosen else "") + chunks[at] for at in sorted(chosen))


def _is_code(path: str) -> bool:
    return path.endswith(SOURCE_SUFFIXES) and not is_test_path(path)


def terms_in(text: str) -> list[str]:
    return [word.lower().removesuffix("s") for word in _WORD.findall(text)]


def _listing(entries: list[str], limit: int) -> str:
    kept: list[str] = []
    for entry in entries:
        limit -= len(entry) + 1
        if limit < 20:
            return "\n".join([*kept, message("overview.more_files", count=len(entries) - len(kept))]) if kept else ""
        kept.append(entry)
    return "\n".join(kept)
