"""Shows a model the files that matter, in a size that does not grow with the repository."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from devteam.core.fences import fence
from devteam.core.text import unix_lines
from devteam.workspace.paths import SOURCE_SUFFIXES, is_test_path
from devteam.workspace.source import signatures

LARGE_FILE = 8_000
_MAP_SIZE, _MOST_FILES, _LARGEST_SEARCHED, _EXCERPT_LINES = 2_000, 8, 500_000, 30
_WORD = re.compile(r"[A-Z]?[a-z]{3,}")
_LANGUAGES = {".py": "python", ".js": "javascript", ".md": "markdown"}


class Overview:
    def __init__(self, texts: Mapping[str, str], request: str, first: Collection[str] = (), failures: str = "") -> None:
        """Files in `first` lead; the rest are ranked by the words that they share with `request` and `failures`."""
        query = f"{request}\n{failures}"
        self._texts, self._terms = texts, set(_terms(query))
        # A failure is full of a test's own words, and already quotes the test.
        asked = set(_terms(request))
        wanted = {path: self._terms if _is_code(path) else asked for path in texts}
        shared = {path: self._shared_terms(text) & wanted[path] for path, text in texts.items()}
        in_path = {path: wanted[path].intersection(_terms(path)) for path in texts}
        spread = Counter(term for path in texts for term in shared[path] | in_path[path])

        def rarity(terms: set[str]) -> float:
            return math.fsum(math.log(1 + len(texts) / spread[term]) for term in terms)

        def score(path: str) -> float:
            words = rarity(shared[path]) + 3 * rarity(in_path[path])
            named = PurePosixPath(path).name in (request if is_test_path(path) else query)
            return 1e6 * (path in first) + 100 * named + (words + 0.1) * (1 if _is_code(path) else 0.2)

        scores = {path: score(path) for path in texts}
        self.ranked = sorted(texts, key=lambda path: (-scores[path], path))
        others = [path for path in self.ranked if path not in first and texts[path]]
        cutoff = min(scores[others[0]], 100) / 4 if others and len(texts) > _MOST_FILES else 0
        self.relevant = [path for path in self.ranked if path in first]
        best_code = max((min(scores[path], 100) for path in texts if _is_code(path)), default=0)

        def earns_its_place(path: str) -> bool:
            # Tests and documents repeat the request's words, and would bury the code that has to change.
            if is_test_path(path) or path.endswith((".md", ".rst")):
                return scores[path] >= best_code
            return _is_code(path) or bool(shared[path] | in_path[path]) or scores[path] >= best_code

        self.relevant += [p for p in others if scores[p] >= cutoff and earns_its_place(p)][:_MOST_FILES]

    @property
    def has_large_file(self) -> bool:
        return any(len(self._texts[path]) > LARGE_FILE for path in self.relevant)

    def contents(self, limit: int, *, to_edit: bool = True) -> str:
        """Small files whole or not at all, as a model would rewrite a cut one without its end."""
        parts: list[str] = []
        shown: set[str] = set()
        room = limit - min(_MAP_SIZE, limit // 8)
        for path in self.relevant:
            text = unix_lines(self._texts[path])
            heading = path
            if len(text) > LARGE_FILE:
                heading += " (large: change it with edits)" if to_edit else ""
                if len(text) > room * 0.7:
                    heading = f"{path} (excerpts{': change it with edits' if to_edit else ''})"
                    text = self._excerpts(text, room // 2)
            part = f"{heading}\n{fence(text, _LANGUAGES.get(PurePosixPath(path).suffix, ''))}"
            if text and len(part) + 2 <= room:
                parts.append(part)
                shown.add(path)
                room -= len(part) + 2
        others = _fitted([path for path in self.ranked if path not in shown], min(_MAP_SIZE, limit // 8))
        return "\n\n".join(parts + ([f"Other files, not shown:\n{others}"] if others else []))

    def outline(self, limit: int) -> str:
        """Names and signatures, for a role that must not see the code."""
        entries = []
        for path in self.ranked:
            lines = signatures(unix_lines(self._texts[path]))[:40] if path in self.relevant[:4] else []
            entries.append("\n  ".join([path, *lines]))
        return _fitted(entries, min(limit, 2 * _MAP_SIZE))

    def _shared_terms(self, text: str) -> set[str]:
        lowered = text.lower() if len(text) < _LARGEST_SEARCHED else ""
        return {term for term in self._terms if term in lowered}

    def _excerpts(self, text: str, limit: int) -> str:
        lines = text.split("\n")
        chunks = ["\n".join(lines[at : at + _EXCERPT_LINES]) for at in range(0, len(lines), _EXCERPT_LINES)]
        shared = [self._shared_terms(chunk) for chunk in chunks]
        spread = Counter(term for terms in shared for term in terms)
        best = sorted(range(len(chunks)), key=lambda at: -sum(1 / spread[term] for term in shared[at]))
        chosen: set[int] = set()
        for at in (near for hit in best[:6] for near in (hit, hit + 1, hit - 1, 0)):
            if 0 <= at < len(chunks) and at not in chosen and len(chunks[at]) + 8 <= limit:
                chosen.add(at)
                limit -= len(chunks[at]) + 8
        return "\n".join(("[...]\n" if at and at - 1 not in chosen else "") + chunks[at] for at in sorted(chosen))


def _is_code(path: str) -> bool:
    return path.endswith(SOURCE_SUFFIXES) and not is_test_path(path)


def _terms(text: str) -> list[str]:
    return [word.lower().removesuffix("s") for word in _WORD.findall(text)]


def _fitted(entries: list[str], limit: int) -> str:
    kept: list[str] = []
    for entry in entries:
        limit -= len(entry) + 1
        if limit < 20:
            return "\n".join([*kept, f"and {len(entries) - len(kept)} more"]) if kept else ""
        kept.append(entry)
    return "\n".join(kept)
