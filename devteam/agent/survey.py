"""The functions and tests that a role with tools is likeliest to need.

Every later call of a turn pays for its first prompt again. So code is shown only where it is known to matter, and a
guess is listed by its place, for the role to read if it agrees.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from devteam.agent.overview import Overview, terms_in
from devteam.core.fences import fence
from devteam.core.text import unix_lines
from devteam.environment.manifests import is_aside
from devteam.team.messages import message
from devteam.workspace.paths import SOURCE_SUFFIXES, is_named_after, is_runnable_test, is_test_path
from devteam.workspace.source import function_lines

_MOST_FILES, _MOST_SHOWN, _MOST_NAMED, _MOST_LISTED, _MOST_TESTS, _MOST_USES = 12, 5, 3, 8, 2, 8
_WHOLE_FILE, _LONGEST_PART, _BLOCK, _HEADER = 60, 130, 25, 20  # In lines.
_RARE = 3  # The most parts that have a rare word.
_LEAST_SHARE = 0.35  # Of the best part's score.
_LONGEST_LINE, _SHORT = 100, 800  # In characters.
_CODE_WORD = re.compile(r"(\w+)\(|`(\w+)|\.([A-Za-z_]\w+)|\b(\w+_\w+|[a-z]+[A-Z]\w+|[A-Z][a-z]+[A-Z]\w*)\b")
_DEFINES = re.compile(r"\b(?:def|function|func|fn|const|let)\s+(?:\([^)]*\)\s*)?(\w+)|(\w+)\s*\(")
_OVERLOAD = re.compile(r"\s*@[\w.]*overload\b")
_CLASS = re.compile(r"\s*(?:export |public |pub |final |abstract )*(?:class|impl|struct|interface) (\w+)")
_QUOTED = re.compile(r"""['"`]([^'"`\n]{8,80})['"`]|Error: ([^.\n]{8,80})""")


@dataclass(frozen=True)
class Part:
    """A function, or a run of lines outside any. `owner` is the class that it stands in."""

    path: str
    lines: range
    text: str
    name: str = ""
    owner: str = ""

    def __str__(self) -> str:
        return message("overview.part", part=self, code=fence(self.text))

    @property
    def title(self) -> str:
        first_line = self.text.strip().partition("\n")[0][:_LONGEST_LINE]
        return ".".join(filter(None, [self.owner, self.name])) if self.name else first_line


@dataclass(frozen=True)
class Clues:
    """`words` are the request, failures and earlier roles' replies. The lines are by path."""

    words: str
    changed: Mapping[str, Collection[int]] = field(default_factory=dict)
    read: Mapping[str, Collection[int]] = field(default_factory=dict)  # What earlier roles asked to see.


class Survey:
    def __init__(self, texts: Mapping[str, str], clues: Clues) -> None:
        self._texts = {path: text for path, text in texts.items() if path.endswith(SOURCE_SUFFIXES)}
        self._clues, self._terms = clues, set(terms_in(clues.words))
        self._names = {name for names in _CODE_WORD.findall(clues.words) for name in names if name}
        self._ranked = Overview(self._texts, clues.words, [*clues.changed, *clues.read]).ranked

    def contents(self, limit: int, *, with_tests: bool = False, with_guesses: bool = True) -> str:
        """Tests get up to half of the room."""
        tests = self._fitted(self._test_parts(), limit // 2) if with_tests else []
        code = self._fitted(self._known_parts, limit - sum(len(part.text) + 100 for part in tests))
        shown = [part for parts in (code, tests) for part in sorted(parts, key=lambda one: (one.path, one.lines.start))]
        listed = [part for part in self._code_parts if part not in code and (with_guesses or part in self._known_parts)]
        uses = [] if with_tests else self._uses_of(code)
        return "\n\n".join(
            [*map(str, shown), message("overview.places", parts=listed[:_MOST_LISTED], uses=uses)]
        ).strip()

    @cached_property
    def _known_parts(self) -> list[Part]:
        """What has been changed, or else what an earlier role has read, or else a guess that is named or short."""
        for lines in (self._clues.changed, self._clues.read):
            if parts := [part for part in self._code_parts if _touches(part, lines)]:
                return parts[:_MOST_SHOWN]
        return [part for part in self._code_parts[:_MOST_NAMED] if part.name in self._names or len(part.text) < _SHORT]

    def _uses_of(self, parts: list[Part]) -> list[str]:
        """The lines that call these functions. There are none for a function that has too many to list."""
        found: list[str] = []
        for name in dict.fromkeys(part.name for part in parts if part.name):
            call = re.compile(rf"(?<!def )(?<!function )\b{re.escape(name)}\(")
            uses = [
                f"{path}:{number}: {line.strip()[:_LONGEST_LINE]}"
                for path, text in self._texts.items()
                if name in text and not (is_test_path(path) or is_aside(path))
                for number, line in enumerate(unix_lines(text).split("\n"), start=1)
                if call.search(line) and not any(part.path == path and number in part.lines for part in parts)
            ]
            found += uses if len(found) + len(uses) <= _MOST_USES else []
        return found

    @cached_property
    def _code_parts(self) -> list[Part]:
        code = [path for path in self._ranked if not is_test_path(path)]
        defines = re.compile(rf"\b(def|class|function|func|fn|const) +({'|'.join(map(re.escape, self._names))})\b")
        defining = [path for path in code if self._names and defines.search(self._texts[path])]
        paths = dict.fromkeys([*defining[:_MOST_FILES], *code[:_MOST_FILES]])
        parts = [part for path in paths for part in parts_of_file(path, self._texts[path])]
        return self._best([part for part in parts if not _OVERLOAD.match(part.text)], _MOST_SHOWN + _MOST_LISTED)

    def _test_parts(self) -> list[Part]:
        """From the file that best tests the code: its start, and its nearest tests."""
        code = self._known_parts or self._code_parts[:1]
        own_names = {name for part in code for name in (part.name, part.owner) if name}

        def fit(path: str) -> float:
            counted = Counter(re.findall(r"\w+", self._texts[path]))
            is_namesake = any(is_named_after(path, part.path) for part in code[:1])
            mentions = sum(math.log1p(counted[name]) for name in self._names | own_names)
            return 3 * is_namesake + mentions + 5 * (path in self._clues.read)

        if not (tests := [path for path in self._ranked if is_runnable_test(path)][: 5 * _MOST_FILES]):
            return []
        path = max(tests, key=fit)
        first, *others = parts_of_file(path, self._texts[path], _HEADER) or [Part(path, range(1, 2), "")]
        near = [part for part in others if not own_names.isdisjoint(re.findall(r"\w+", part.text))]
        return [first, *self._best(near or others, _MOST_TESTS)]

    def _best(self, parts: list[Part], count: int) -> list[Part]:
        terms = [self._terms.intersection(terms_in(f"{part.owner} {part.text}")) for part in parts]
        frequency = Counter(term for some in terms for term in some)
        namesakes = Counter(part.name for part in parts)
        quoted = ["".join(texts) for texts in _QUOTED.findall(self._clues.words)]
        scores = {}
        for part, some in zip(parts, terms, strict=True):
            score = sum(math.log(1 + len(parts) / frequency[term]) for term in some) / math.log(20 + len(part.lines))
            is_owned = part.owner in self._names or part.owner in self._clues.words.split()
            score += 12 * (part.name in self._names) / math.sqrt(1 if is_owned else namesakes[part.name]) + 3 * is_owned
            score += 3 * len(self._terms.intersection(terms_in(part.name))) + 6 * any(
                one in part.text for one in quoted
            )
            # A rare word of the request that names the class, such as a language, says more than many common ones.
            score += 8 * any(frequency[term] <= _RARE for term in self._terms.intersection(terms_in(part.owner)))
            score += 30 * _touches(part, self._clues.changed) + 8 * _touches(part, self._clues.read)
            scores[part] = score
        best = sorted(parts, key=lambda part: -scores[part])[:count]
        least = _LEAST_SHARE * max(scores.values(), default=0)
        return [part for part in best if scores[part] >= least or _touches(part, self._clues.changed)]

    def _fitted(self, parts: Sequence[Part], room: int) -> list[Part]:
        kept = []
        for part in parts:
            if len(part.text) + 100 <= room:
                kept.append(part)
                room -= len(part.text) + 100
        return kept


def parts_of_file(path: str, text: str, block: int = _BLOCK) -> list[Part]:
    """Covers the file. A short file is one part, and a function that is too long to show is several."""
    lines = unix_lines(text).rstrip().split("\n")
    if len(lines) <= _WHOLE_FILE:
        return [Part(path, range(1, len(lines) + 1), "\n".join(lines))]
    spans, end = list[tuple[range, str]](), 1
    for function in [*function_lines(path, unix_lines(text)), range(len(lines) + 1, len(lines) + 1)]:
        if function.start < end or len(function) > _LONGEST_PART:
            continue
        start = _with_decorators(lines, function.start, end)
        spans += [(range(at, min(at + block, start)), "") for at in range(end, start, block)]
        named = _DEFINES.search("".join(lines[function.start - 1 : function.start]))
        spans.append((range(start, function.stop), (named[1] or named[2]) if named else ""))
        end = function.stop
    parts, owner = [], ""
    for span, name in spans:
        own = lines[span.start - 1 : span.stop - 1]
        for line in [line for line in own if line[:1].isalpha()]:
            owner = found[1] if (found := _CLASS.match(line)) else ""
        if (code := "\n".join(own)).strip():
            parts.append(Part(path, span, code, name, owner))
    return parts


def parts_at(texts: Mapping[str, str], lines: Mapping[str, Collection[int]]) -> str:
    """The functions that hold these lines."""
    parts = [part for path, text in texts.items() for part in parts_of_file(path, text)]
    return "\n\n".join(str(part) for part in parts if _touches(part, lines))


def _with_decorators(lines: list[str], start: int, earliest: int) -> int:
    """The line after the last blank one above a function, which takes in its decorators and its comment."""
    first = start
    while first > max(earliest, start - _LONGEST_PART // 2) and start <= len(lines) and lines[first - 2].strip():
        first -= 1
    return first


def _touches(part: Part, lines: Mapping[str, Collection[int]]) -> bool:
    return any(number in lines.get(part.path, ()) for number in part.lines)
