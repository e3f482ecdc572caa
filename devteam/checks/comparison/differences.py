"""Decides whether two observations differ, and groups the differences by their cause."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from devteam.checks.comparison.changed_code import Target
from devteam.checks.comparison.program import Program
from devteam.checks.comparison.runner import HANGS, Observation
from devteam.core.text import printable

_SLOW_SECONDS, _SLOWDOWN = 0.25, 20
_SHOWN, _LEAD = 160, 40  # The characters of a value that are shown, and how many of them precede the difference.
_MOST_SHAPES = 3  # For one line and one kind.
_MISSING_NAME = ("raises ImportError", "raises AttributeError", "raises SyntaxError", "raises TypeError")
_PRIVATE_NAME = re.compile(r"(?:\.|import |import \{ )_(?!_)\w")
_RAN_OUT = ("raises MemoryError", "raises RecursionError", HANGS)


@dataclass(frozen=True)
class Trial:
    """One input on both versions."""

    program: Program
    before: Observation
    after: Observation

    @cached_property
    def differing(self) -> list[str]:
        """The names of the aspects that differ. A result that differs explains the rest."""
        before, after = self.before.aspects, self.after.aspects
        if self.before.result in _RAN_OUT or self.after.result in _RAN_OUT:
            # Near a limit, chance decides which side meets it.
            return ["result"] if before != after and self._is_uneven(0) else []
        if self.before.result != self.after.result:
            return ["result"]
        names = [name for name in dict.fromkeys([*before, *after]) if before.get(name) != after.get(name)]
        return names or ["time"] * (self.after.seconds > self.before.seconds and self._is_uneven(_SLOW_SECONDS))

    def _is_uneven(self, least: float) -> bool:
        quick, slow = sorted([self.before.seconds, self.after.seconds])
        return slow > least and (slow > _SLOWDOWN * quick or "RecursionError" in self.before.result + self.after.result)

    @cached_property
    def kind(self) -> tuple[str, ...]:
        """What differs, and the error of each side."""
        errors = [side.result if side.has_raised or side.result == HANGS else "" for side in (self.before, self.after)]
        return (*self.differing[:1], *errors) if self.differing == ["result"] else tuple(self.differing[:1])

    @cached_property
    def shape(self) -> tuple[object, ...]:
        """Tells apart ways in which a value can change: by the marks that it gains and loses, and by its length."""
        before, after = self.texts
        old, new = (Counter(re.findall(r"\W", text)) for text in (before, after))
        return frozenset(new - old), frozenset(old - new), (len(after) > len(before)) - (len(after) < len(before))

    @property
    def is_unpromised(self) -> bool:
        """Whether both versions refuse the input, or it needs a private name that one of them lacks."""
        lacks_a_name = self.before.result in _MISSING_NAME or self.after.result in _MISSING_NAME
        uses_private_name = _PRIVATE_NAME.search(f"{self.program.preamble}\n{self.program.body}")
        are_both_errors = self.before.has_raised and self.after.has_raised
        return self.differing == ["result"] and (are_both_errors or bool(lacks_a_name and uses_private_name))

    @cached_property
    def texts(self) -> tuple[str, str]:
        name = self.differing[0]
        if name == "time":
            return f"takes {self.before.seconds:.2g} s", f"takes {self.after.seconds:.2g} s"
        return self.before.aspects.get(name, "nothing"), self.after.aspects.get(name, "nothing")

    def shown(self) -> tuple[str, str]:
        """Before and after, each cut down to the place where they begin to differ."""
        is_long = max(map(len, self.texts)) > _SHOWN
        same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(*self.texts, strict=False)))
        start = max(same - _LEAD, 0) if is_long else 0
        label = "" if self.differing[0] in ("result", "time") else f"{self.differing[0]}: "
        before, after = (
            label + "…" * bool(start) + printable(text[start : start + _SHOWN]) + "…" * (len(text) > start + _SHOWN)
            for text in self.texts
        )
        return before, after

    def reaches(self, target: Target) -> bool:
        return self.runs(target, target.triggers)

    def runs(self, target: Target, lines: frozenset[int]) -> bool:
        ran = self.before.lines if target.side == "base" else self.after.lines
        return any((target.path, line) in ran for line in lines)


@dataclass
class Group:
    """Trials that differ in one way. The smallest input comes first."""

    cause: Target | None
    trials: list[Trial]

    @property
    def programs(self) -> list[Program]:
        return [trial.program for trial in self.trials]

    @property
    def is_slow(self) -> bool:
        return max(self.trials[0].before.seconds, self.trials[0].after.seconds) > _SLOW_SECONDS


def grouped(trials: Sequence[Trial], targets: Sequence[Target]) -> list[Group]:
    """A difference is laid to the changed line that the inputs with such a difference reach, and the others do not."""
    reached = [[target for target in targets if trial.reaches(target)] for trial in trials]
    everyone = Counter(target for some in reached for target in some)
    by_kind = Counter((trial.kind, target) for trial, some in zip(trials, reached, strict=True) for target in some)
    groups: dict[tuple[object, ...], dict[object, Group]] = {}
    for trial, some in zip(trials, reached, strict=True):
        if trial.differing:
            # This is Ochiai's measure of suspicion. Of equal lines, the one that runs last made the result.
            scores = {one: by_kind[trial.kind, one] / math.sqrt(everyone[one]) for one in some}
            cause = max(scores, key=lambda one: (one.is_counted, scores[one], one.line), default=None)
            shapes = groups.setdefault((cause, () if trial.is_unpromised else trial.kind), {})
            shapes.setdefault(None if any(trial.kind[1:]) else trial.shape, Group(cause, [])).trials.append(trial)
    ranked = []
    for shapes in groups.values():
        for group in shapes.values():
            group.trials.sort(key=lambda trial: (trial.program.size, trial.program.body))
        ranked += list(enumerate(sorted(shapes.values(), key=lambda group: -len(group.trials))[:_MOST_SHAPES]))
    ranked.sort(key=lambda entry: (entry[1].trials[0].is_unpromised, entry[0], -len(entry[1].trials)))
    return [group for _, group in ranked]
