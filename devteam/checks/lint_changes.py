"""Tells what a change brings from what was there before: errors, unformatted lines and silencing comments."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cached_property

from devteam.environment.linters.output import Problem
from devteam.sandbox.protocol import File, Files

_NUMBER = re.compile(r"\b\d+\b")  # Messages name lines and counts.
_NEAR = 3  # Lines.
_SAME_FILE = 0.5  # The share of its lines that a renamed file keeps.


class FileChanges:
    """Two versions of a project. Paths and line numbers are those of the later one, unless they are called old."""

    def __init__(self, before: Files, after: Files) -> None:
        self.before, self.after = before, after
        self.paths = sorted(path for path in after if after[path] != before.get(path))
        self.removed = sorted(before.keys() - after.keys())
        self._matchers: dict[str, SequenceMatcher[bytes]] = {}

    def old_path(self, path: str) -> str | None:
        return path if path in self.before else self._renamed.get(path)

    def new_lines(self, path: str) -> set[int]:
        edits = self._matcher(path).get_opcodes()
        return {number + 1 for tag, _, _, start, end in edits if tag != "equal" for number in range(start, end)}

    def new_problems(self, old: Sequence[Problem], now: Sequence[Problem]) -> list[Problem]:
        """Each old problem excuses one present problem: the same one, wherever its line has gone."""
        new_path = {old_path: path for path, old_path in self._renamed.items()}
        waiting = [(replace(one, path=new_path.get(one.path, one.path)), _line(self.before, one)) for one in old]
        left = [(one, _line(self.after, one)) for one in now]
        # From the surest match to the loosest: a line that stayed, one that was edited, and one that moved.
        rounds: list[tuple[Callable[[Problem, bytes], Hashable], int | None]] = [
            (lambda one, line: (one.path, kind_of(one), line), 0),
            (lambda one, line: (one.path, _wording(one)), _NEAR),
            (lambda one, line: (_wording(one), line), None),
            (lambda one, line: (one.path, kind_of(one), line), None),
        ]
        for key, reach in rounds:
            candidates, unmatched = defaultdict(list), []
            for entry in waiting:
                candidates[key(*entry)].append(entry)
            for problem, line in left:
                twins = candidates[key(problem, line)]
                if twin := next((one for one in twins if reach is None or self._is_near(one[0], problem, reach)), None):
                    twins.remove(twin)
                else:
                    unmatched.append((problem, line))
            waiting, left = [entry for twins in candidates.values() for entry in twins], unmatched
        return [problem for problem, _ in left]

    def new_comments(self, pattern: str, paths: Collection[str]) -> Iterator[Problem]:
        """The lines that bring a comment which the pattern matches. One that is only edited or moved is not new."""

        def comments(files: Files, names: Collection[str]) -> list[Problem]:
            lines = [(name, *entry) for name in names for entry in enumerate((files[name].text or "").split("\n"), 1)]
            return [
                Problem(name, at, line[found.start() :].strip())
                for name, at, line in lines
                if (found := re.search(pattern, line))
            ]

        suffixes = {posixpath.splitext(path)[1] for path in paths}
        earlier = [
            path for path in [*paths, *self.removed] if path in self.before and posixpath.splitext(path)[1] in suffixes
        ]
        yield from self.new_problems(comments(self.before, earlier), comments(self.after, paths))

    def formatted_where_new(self, path: str, formatted: File) -> File:
        """The file with only those of a formatter's edits that lie within the lines which the change brings."""
        lines, wanted, own = _lines(self.after[path]), _lines(formatted), self.new_lines(path)
        result: list[bytes] = []
        for _, start, end, first, last in SequenceMatcher(None, lines, wanted, autojunk=False).get_opcodes():
            if end - start == last - first:  # Such lines pair up, so old ones among them can stay as they are.
                result += [wanted[first + at - start] if at + 1 in own else lines[at] for at in range(start, end)]
            else:
                is_own = (
                    own.issuperset(range(start + 1, end + 1)) if end > start else not own.isdisjoint((start, start + 1))
                )
                result += wanted[first:last] if is_own else lines[start:end]
        return replace(formatted, data=b"".join(result))

    def _is_near(self, old: Problem, problem: Problem, reach: int) -> bool:
        """A problem of the whole file is at line 1, whatever is put there."""
        if self.before.get(problem.path) == self.after[problem.path] or (reach and old.line == problem.line == 1):
            return old.line == problem.line
        for tag, start, end, first, last in self._matcher(problem.path).get_opcodes():
            if start < old.line <= end:
                lowest, highest = (old.line - start + first,) * 2 if tag == "equal" else (first + 1, last)
                return lowest - reach <= problem.line <= highest + reach
        return False

    def _matcher(self, path: str) -> SequenceMatcher[bytes]:
        if path not in self._matchers:
            old = self.before.get(self.old_path(path) or "", File(b""))
            self._matchers[path] = SequenceMatcher(None, _lines(old), _lines(self.after[path]), autojunk=False)
        return self._matchers[path]

    @cached_property
    def _renamed(self) -> dict[str, str]:
        """The old path of each renamed file."""
        gone, renamed = {path: set(_lines(self.before[path])) for path in self.removed}, {}
        for path in [path for path in self.paths if path not in self.before]:
            lines, name = set(_lines(self.after[path])), posixpath.basename(path)
            shares = [
                (len(lines & old) / max(len(lines), len(old), 1), other.endswith(name), other)
                for other, old in gone.items()
            ]
            if shares and max(shares)[0] >= _SAME_FILE:
                renamed[path] = max(shares)[2]
                del gone[renamed[path]]
        return renamed


def kind_of(problem: Problem) -> str:
    return problem.rule or _wording(problem)


def _wording(problem: Problem) -> str:
    return _NUMBER.sub("", problem.text)


def _lines(file: File) -> list[bytes]:
    return file.data.splitlines(keepends=True)


def _line(files: Files, problem: Problem) -> bytes:
    lines = files[problem.path].data.split(b"\n", problem.line) if problem.path in files else []
    return b"".join(b"".join(lines[problem.line - 1 : problem.line]).split())
