"""Decides whether two observations differ, and groups the differences by their cause."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from devteam.checks.comparison.changed_code import Target
from devteam.checks.comparison.program import Program
from devteam.checks.comparison.runner import HANGS, LONGEST_INPUT, Observation
from devteam.core.text import printable

_SLOW_SECONDS, _SLOWDOWN, _SUSPICIOUS = 0.25, 20, 5
_SHOWN, _LEAD = 160, 40  # The characters of a value that are shown, and how many of them precede the difference.
_MOST_SHAPES = 3  # For one line and one kind.
_MOST_ERRORS = 3  # The kinds with an error, for one line.
_PART, _SORT = re.compile(r"-?\d+(?:\.\d+)?|\w+|\S"), re.compile(r"^-?\d")
_MISSING_NAME = [f"raises {kind}Error" for kind in ("Import", "ModuleNotFound", "Attribute", "Syntax", "Type")]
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
        if self.after.has_raised and not (self.before.is_refusal and self.after.is_refusal):
            # What an input did before it crashed is of no use.
            return []
        names = [name for name in dict.fromkeys([*before, *after]) if before.get(name) != after.get(name)]
        return names or ["time"] * (self.after.seconds > self.before.seconds and self._is_uneven(_SLOW_SECONDS))

    def is_noise(self, again: Observation) -> bool:
        """Whether all that differs also differs between the base and its second run, which is `again`."""
        return all(self.before.aspects.get(name) != again.aspects.get(name) for name in self.differing)

    def _is_uneven(self, least: float) -> bool:
        quick, slow = sorted([self.before.seconds, self.after.seconds])
        if self.program.is_command and not quick:  # It was not timed.
            return not least
        # The search stops an input early. A suspect then runs again with the whole limit, and must be much slower.
        factor = _SLOWDOWN if least or slow > 0.9 * LONGEST_INPUT else _SUSPICIOUS
        return slow > least and (slow > factor * quick or "RecursionError" in self.before.result + self.after.result)

    @cached_property
    def kind(self) -> tuple[str, ...]:
        """What differs, and the error of each side."""
        errors = [side.result if side.has_raised or side.result == HANGS else "" for side in (self.before, self.after)]
        return (*self.differing[:1], *errors) if self.differing == ["result"] else tuple(self.differing[:1])

    @cached_property
    def shape(self) -> tuple[object, ...]:
        """Tells apart ways in which a value can change: it gains parts, loses some, or becomes another sort."""
        old, new = (len(_PART.findall(text)) for text in self.texts)
        sorts = [_SORT.sub("0", text)[:1].replace('"', "'") for text in self.texts]
        are_alike = sorts[0] == sorts[1] or {*self.texts} <= {"True", "False", "true", "false"}
        return ((new > old) - (new < old),) if are_alike else tuple(sorts)

    @cached_property
    def way(self) -> tuple[object, ...]:
        """The same for trials that differ alike: by their errors, or else by the shape of the change."""
        return (self.kind, self.shape) if self.differing and not any(self.kind[1:]) else (self.kind,)

    @property
    def has_worked(self) -> bool:
        """Whether either version got to the end of the input."""
        return any(
            not (side.has_raised or side.is_refusal or side.result == HANGS) for side in (self.before, self.after)
        )

    @property
    def is_unpromised(self) -> bool:
        """Whether both versions crash on the input, or it needs a private name that one of them lacks."""
        lacks_a_name = self.before.result in _MISSING_NAME or self.after.result in _MISSING_NAME
        uses_private_name = _PRIVATE_NAME.search(f"{self.program.preamble}\n{self.program.body}")
        do_both_crash = all(side.has_raised and not side.is_refusal for side in (self.before, self.after))
        never_worked = do_both_crash or (self.had_no_result and self.after.has_raised and not self._ends_a_hang)
        return self.differing == ["result"] and (never_worked or bool(lacks_a_name and uses_private_name))

    @property
    def _ends_a_hang(self) -> bool:
        return self.before.result in _RAN_OUT and self.after.is_refusal

    @property
    def had_no_result(self) -> bool:
        """Whether the base ran out of time or memory on the input, or lacked a name or a parameter that it uses."""
        return self.before.result in _RAN_OUT or (self.before.result in _MISSING_NAME and not self.before.is_refusal)

    @cached_property
    def core(self) -> tuple[str, str]:
        """Before and after, without the start and the end that they share. Those may hold a random token."""
        if self.differing == ["time"]:
            return "", ""
        start = _shared_start(*self.texts)
        before, after = (text[start:][::-1] for text in self.texts)
        end = _shared_start(before, after)
        return before[end:][::-1], after[end:][::-1]

    @cached_property
    def texts(self) -> tuple[str, str]:
        name = self.differing[0]
        if name == "time":
            return f"takes {self.before.seconds:.2g} s", f"takes {self.after.seconds:.2g} s"
        return self.before.aspects.get(name, "nothing"), self.after.aspects.get(name, "nothing")

    def shown(self) -> tuple[str, str]:
        """Before and after, each cut down to the place where they begin to differ."""
        is_long = max(map(len, self.texts)) > _SHOWN
        start = max(_shared_start(*self.texts) - _LEAD, 0) if is_long else 0
        label = "" if self.differing[0] in ("result", "time") else f"{self.differing[0]}: "
        before, after = (
            label + "…" * bool(start) + printable(text[start : start + _SHOWN]) + "…" * (len(text) > start + _SHOWN)
            for text in self.texts
        )
        return before, after

    def reaches(self, target: Target) -> bool:
        lines = target.near if target.owner and target.owner in self.program.body else target.triggers
        ran = self.before.lines if target.side == "base" else self.after.lines
        return any((target.path, line) in ran for line in lines)


@dataclass
class Group:
    """Trials that differ in one way. A small input comes first, and one of the project's own before a variation."""

    cause: Target | None
    trials: list[Trial]

    @property
    def programs(self) -> list[Program]:
        return [trial.program for trial in self.trials]

    def can_be_shown_by(self, trial: Trial) -> bool:
        reaches_cause = not self.cause or trial.reaches(self.cause) or not self.trials[0].reaches(self.cause)
        return reaches_cause and trial.is_unpromised == self.trials[0].is_unpromised

    @property
    def is_slow(self) -> bool:
        sides = self.trials[0].before, self.trials[0].after
        return any(side.seconds > _SLOW_SECONDS or side.result == HANGS for side in sides)


def grouped(trials: Sequence[Trial], targets: Sequence[Target], seeds: Collection[Program]) -> list[Group]:
    """A difference is laid to the changed line that the inputs with such a difference reach, and the others do not."""
    reached = [[target for target in targets if trial.reaches(target)] for trial in trials]
    everyone = Counter(target for some in reached for target in some)
    by_kind = Counter((trial.kind, target) for trial, some in zip(trials, reached, strict=True) for target in some)
    groups: dict[tuple[object, tuple[str, ...]], dict[object, Group]] = {}
    for trial, some in zip(trials, reached, strict=True):
        if trial.differing:
            # This is Ochiai's measure of suspicion. Of equal lines, the one that runs last made the result.
            scores = {one: by_kind[trial.kind, one] / math.sqrt(everyone[one]) for one in some}
            cause = max(scores, key=lambda one: (one.is_counted, scores[one], one.line), default=None)
            # Every use of a new function differs, so one stands for all.
            place: object = (cause.path, cause.near) if cause and trial.had_no_result else cause
            shapes = groups.setdefault((place, () if trial.is_unpromised else trial.kind), {})
            shapes.setdefault(() if trial.is_unpromised else trial.way, Group(cause, [])).trials.append(trial)
    ranked, firsts = (
        [],
        [(place, group.trials[0]) for (place, _), shapes in groups.items() for group in shapes.values()],
    )
    let_through = {place for place, trial in firsts if trial.before.has_raised and not trial.after.has_raised}
    new_errors = {(place, trial.after.result) for place, trial in firsts if not trial.before.has_raised}
    errors_at = Counter[object]()
    for (place, kind), shapes in sorted(
        groups.items(), key=lambda entry: -sum(len(one.trials) for one in entry[1].values())
    ):
        # An input that only one version lets through can fail there for any later reason. That is nothing new.
        if kind[1:] and all(kind[1:]) and (place in let_through or (place, kind[2]) in new_errors):
            continue
        # Once a line gives another value, the rest of an input can fail on that in endless ways.
        errors_at[place] += any(kind[1:])
        if any(kind[1:]) and errors_at[place] > _MOST_ERRORS:
            continue
        for group in shapes.values():
            group.trials.sort(key=lambda trial: trial.program.size / (2 if trial.program in seeds else 1))
        ranked += list(enumerate(sorted(shapes.values(), key=lambda group: -len(group.trials))[:_MOST_SHAPES]))
    ranked.sort(key=lambda entry: (entry[1].trials[0].is_unpromised, entry[0], -len(entry[1].trials)))
    return [group for _, group in ranked]


def _shared_start(one: str, other: str) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))
