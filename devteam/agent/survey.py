"""The functions and tests that a role with tools is shown first.

Every later call of a turn pays for its first prompt again. So only the best guesses are shown, and the others are
listed by their place, for the role to read if it agrees.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from devteam.agent.overview import Overview
from devteam.agent.parts import Lines, Part, parts_of_file
from devteam.agent.ranking import Query
from devteam.core.text import unix_lines
from devteam.environment.manifests import is_aside
from devteam.team.messages import message
from devteam.workspace.paths import SOURCE_SUFFIXES, is_named_after, is_runnable_test, is_test_path

_MOST_FILES, _MOST_SHOWN, _MOST_GUESSES, _MOST_LISTED, _MOST_TESTS, _MOST_USES = 12, 5, 4, 6, 2, 8
_SHOWN_SHARE, _LISTED_SHARE = 0.6, 0.3  # Of the best part's score.
_GUESSES_SIZE, _SHORT, _HEADING, _LONGEST_LINE = 3_000, 800, 100, 100  # In characters.
_MOST_IMPORT_LINES, _CHANGELOG_LINES = 40, 14
_OVERLOAD = re.compile(r"(?m)^\s*@[\w.]*overload\b")
_IMPORT = re.compile(r"(?:from|import|use|package)\b|.*\brequire\(|[)}]( from .*)?;?$")
_CHANGELOG = re.compile(r"(?i)(?:.*/)?(?:change(?:s|log)|history|news)(?:\.(?:md|rst|txt))?")


@dataclass(frozen=True)
class Clues:
    """`words` are the request, failures and earlier roles' replies."""

    words: str
    changed: Lines = field(default_factory=dict)
    read: Lines = field(default_factory=dict)  # What earlier roles asked to see.
    in_diff: Lines = field(default_factory=dict)  # What the prompt shows already.


class Survey:
    def __init__(self, texts: Mapping[str, str], clues: Clues) -> None:
        self._texts = {path: text for path, text in texts.items() if path.endswith(SOURCE_SUFFIXES)}
        self._changelogs = {path: text for path, text in texts.items() if _CHANGELOG.fullmatch(path)}
        self._clues, self._query = clues, Query(clues.words)
        self._ranked = Overview(self._texts, clues.words, [*clues.changed, *clues.read]).ranked
        self._code_paths = [path for path in self._ranked if not is_test_path(path)]

    def contents(
        self, limit: int, *, with_tests: bool = False, with_guesses: bool = True, with_changelog: bool = False
    ) -> str:
        """Tests, or the top of the changelog, get up to half of the room."""
        others = self._test_parts() if with_tests else self._changelog() if with_changelog else []
        others = _fitted(others, limit // 2)
        in_diff = [part for part in self._main_parts if set(part.lines) <= set(self._clues.in_diff.get(part.path, ()))]
        wanted = [part for part in [*self._main_parts, *self._helpers()] if part not in in_diff]
        code = _fitted(wanted, limit - sum(len(part.text) + _HEADING for part in others))
        in_prompt = code + in_diff
        guesses = [part for part in self._scores if part.title] if with_guesses else []
        listed = [part for part in dict.fromkeys([*self._main_parts, *guesses]) if part not in in_prompt]
        uses = [] if with_tests else self._uses_of([part for part in self._main_parts if part in in_prompt])
        places = message("overview.places", parts=listed[:_MOST_LISTED], uses=uses)
        return "\n\n".join([*_in_order(code), *_in_order(others), places]).strip()

    @cached_property
    def _candidates(self) -> list[Part]:
        """The parts of the files that define a name of the request, and of those that match it best."""
        code, names = self._code_paths, self._query.names
        defines = re.compile(rf"\b(def|class|function|func|fn|const) +({'|'.join(map(re.escape, names))})\b")
        defining = [path for path in code if names and defines.search(self._texts[path])]
        paths = dict.fromkeys([*defining[:_MOST_FILES], *code[:_MOST_FILES]])
        parts = [part for path in paths for part in parts_of_file(path, self._texts[path])]
        return [part for part in parts if not (part.name and _OVERLOAD.search(part.text))]

    @cached_property
    def _scores(self) -> dict[Part, float]:
        """The parts that are worth listing, the best first."""
        scores = self._query.scores(self._candidates)
        places = {path: place for place, path in enumerate(self._code_paths)}
        for part in scores:
            scores[part] += 4 / (1 + places[part.path]) - 2 * (not part.name)
        best = sorted(scores, key=lambda part: -scores[part])
        return {part: scores[part] for part in best if scores[part] >= _LISTED_SHARE * scores[best[0]]}

    @cached_property
    def _main_parts(self) -> list[Part]:
        """What has been changed, or else what an earlier role has read, or else the best guesses."""
        for lines in (self._clues.changed, self._clues.read):
            if parts := [part for part in self._candidates if part.touches(lines)]:
                return sorted(parts, key=lambda part: -self._scores.get(part, 0))[:_MOST_SHOWN]
        least = _SHOWN_SHARE * max(self._scores.values(), default=0)
        best = [part for part, score in self._scores.items() if score >= least][:_MOST_GUESSES]
        return best[:1] + _fitted(best[1:], _GUESSES_SIZE - sum(len(part.text) for part in best[:1]))

    def _helpers(self) -> list[Part]:
        """Short private functions that the best part calls, and whose names share a word with the request."""
        return [
            part
            for caller in self._main_parts[:1]
            for part in parts_of_file(caller.path, self._texts[caller.path])
            if part not in self._main_parts and len(part.text) < _SHORT and re.fullmatch(r"_[^_]\w*", part.name)
            if f"{part.name}(" in caller.text and self._query.shares_a_word_with(part.name)
        ][:2]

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
                if call.search(line) and not line.lstrip().startswith((">>>", "*", "#", "//"))
                if not any(part.path == path and number in part.lines for part in parts)
            ]
            found += uses if len(found) + len(uses) <= _MOST_USES else []
        return found

    def _changelog(self) -> list[Part]:
        """The start of the changelog that is nearest to the project's root."""
        if not self._changelogs:
            return []
        path = min(self._changelogs, key=lambda path: (path.count("/"), path))
        lines = unix_lines(self._changelogs[path]).rstrip().split("\n")[:_CHANGELOG_LINES]
        return [Part(path, range(1, len(lines) + 1), "\n".join(lines))]

    def _test_parts(self) -> list[Part]:
        """From the file that best tests the code: its imports, and its nearest tests."""
        own_names = {name for part in self._main_parts for name in (part.name, part.owner) if name}
        query = Query(" ".join([self._clues.words, *own_names]))

        def fit(path: str) -> float:
            counted = Counter(re.findall(r"\w+", self._texts[path]))
            mentions = sum(math.log1p(counted[name]) for name in self._query.names | own_names)
            is_namesake = any(is_named_after(path, part.path) for part in self._main_parts[:1])
            is_on_topic = query.shares_a_word_with(re.sub(r"(?i)tests?|spec|\.\w+$", " ", path.rpartition("/")[2]))
            return mentions + 6 * is_namesake + 3 * is_on_topic + 5 * (path in self._clues.read)

        if not (tests := [path for path in self._ranked if is_runnable_test(path)][: 5 * _MOST_FILES]):
            return []
        path = max(tests, key=fit)
        scores = query.scores(parts_of_file(path, self._texts[path]))
        for part in scores:
            scores[part] += 8 * (not own_names.isdisjoint(re.findall(r"\w+", part.text)))
        nearest = sorted(scores, key=lambda part: -scores[part])[:_MOST_TESTS]
        has_imports = any(part.lines.start == 1 for part in nearest)
        return nearest if has_imports else [_imports_of(path, self._texts[path]), *nearest]


def _imports_of(path: str, text: str) -> Part:
    lines = unix_lines(text).split("\n")[:_MOST_IMPORT_LINES]
    end = max((number for number, line in enumerate(lines, start=1) if _IMPORT.match(line)), default=1)
    return Part(path, range(1, end + 1), "\n".join(lines[:end]))


def _in_order(parts: Iterable[Part]) -> list[str]:
    return [str(part) for part in sorted(parts, key=lambda part: (part.path, part.lines.start))]


def _fitted(parts: Iterable[Part], room: int) -> list[Part]:
    kept = []
    for part in parts:
        if len(part.text) + _HEADING <= room:
            kept.append(part)
            room -= len(part.text) + _HEADING
    return kept
