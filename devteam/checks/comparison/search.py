"""Looks for inputs on which two versions differ. It varies those that reach the change, then shrinks and repeats."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from devteam.checks.comparison.changed_code import Target
from devteam.checks.comparison.differences import Group, Trial, grouped
from devteam.checks.comparison.program import Program
from devteam.checks.comparison.runner import InputRunner
from devteam.checks.comparison.slicing import inlined
from devteam.checks.comparison.variation import Variation, smaller_versions

_SEEDS_SHARE, _VARYING_SHARE, _SHRINKING_SHARE = 0.2, 0.6, 0.75  # Of the time, by the end of each stage.
_MOST_INPUTS, _FIRST_ROUND, _ROUND_SECONDS = 6_000, 300, 1.5
_MOST_GROUPS, _TRIED_OF_A_GROUP, _SHRUNK_AT_ONCE = 12, 3, 40
_FEWEST_NEW = 0.1  # Once fewer of the variations are new, the inputs are exhausted.
_REPEATS = range(1, 4)


@dataclass
class _Family:
    """Inputs that run the same lines, and end alike. One that is nearer to the change is varied more often."""

    weight: float
    programs: list[Program] = field(default_factory=list)


class Search:
    def __init__(self, runner: InputRunner, targets: Sequence[Target], seconds: float, *, only_code: bool) -> None:
        """`only_code` says that no file but those of the targets has changed."""
        self._runner, self._targets, self._seconds = runner, targets, seconds
        self._began, self._random = time.monotonic(), random.Random(0)
        self._near = {(target.path, line) for target in targets for line in target.near}
        has_removals = any(target.side == "base" and target.is_counted for target in targets)
        self._is_local = only_code and not has_removals and all(target.is_in_function for target in targets)
        self._families: dict[object, _Family] = {}
        self.trials: dict[Program, Trial] = {}

    def try_seeds(self, seeds: Sequence[Program]) -> list[Program]:
        """Runs the inputs that were read from the project, and returns those that run any changed file."""
        self._try(seeds, self._seconds * _SEEDS_SHARE / 2)
        return [program for family in self._families.values() for program in family.programs]

    def vary(self, variation: Variation, progress: Callable[[str], None]) -> None:
        count = _FIRST_ROUND
        while self._families and len(self.trials) < _MOST_INPUTS and (left := self._left(_VARYING_SHARE)) > 0:
            progress(f"comparing, after {len(self.trials):,} inputs")
            families = list(self._families.values())
            chosen = self._random.choices(families, [family.weight for family in families], k=count)
            programs = dict.fromkeys(variation.of(self._random.choice(family.programs)) for family in chosen)
            new = [program for program in programs if program not in self.trials]
            if len(new) < count * _FEWEST_NEW:
                return
            done = len(self._try(new, min(_ROUND_SECONDS, left / 2)))
            count = min(2 * count, 1_500) if done == len(new) else max(done + done // 2, 20)

    def differences(self) -> list[Group]:
        """The groups of which an input differs each time that it runs alone. Each keeps only that input."""
        groups = grouped(list(self.trials.values()), self._targets)[:_MOST_GROUPS]
        for group in groups:
            del group.trials[1 if group.is_slow else _TRIED_OF_A_GROUP :]
        shrinking = [group for group in groups if not group.is_slow]
        while shrinking and self._left(_SHRINKING_SHARE) > 0:
            shrinking = self._shrink(shrinking)
        # The plainest form comes first, even if there was no time to try it.
        choices = [[inlined(group.trials[0].program, containers=True), *group.programs] for group in groups]
        steady = self._steady(list(dict.fromkeys(program for programs in choices for program in programs)))
        found: dict[Program, Group] = {}
        for group, programs in zip(groups, choices, strict=True):
            if program := next(filter(steady.__contains__, programs), None):
                found.setdefault(program, Group(group.cause, [steady[program]]))
        return list(found.values())

    def _shrink(self, groups: list[Group]) -> list[Group]:
        """Puts a smaller input with the same kind of difference first, and returns the groups that got one."""
        versions = [sorted(smaller_versions(group.trials[0].program), key=lambda one: one.size) for group in groups]
        versions = [[*some[: _SHRUNK_AT_ONCE // 2], *some[-_SHRUNK_AT_ONCE // 2 :]] for some in versions]
        self._try(list(dict.fromkeys(one for some in versions for one in some if one not in self.trials)), 1)
        shrunk = []
        for group, some in zip(groups, versions, strict=True):
            first, tried = group.trials[0], [self.trials[one] for one in some if one in self.trials]
            alike = [one for one in tried if one.kind == first.kind and (any(one.kind[1:]) or one.shape == first.shape)]
            if alike:
                group.trials = [alike[0], *group.trials[-_TRIED_OF_A_GROUP:]]
                shrunk.append(group)
        return shrunk

    def _steady(self, programs: list[Program]) -> dict[Program, Trial]:
        """The inputs that differ alike under every seed. This rules out chance, sets' order and leftover state."""
        if not programs:
            return {}
        before, after = (self._runner.repeat(side, programs, _REPEATS) for side in ("base", "head"))
        steady = {}
        for program in programs:
            pairs = [(old.get(program), new.get(program)) for old, new in zip(before, after, strict=True)]
            trials = [Trial(program, old, new) for old, new in pairs if old and new]
            seen = {
                (trial.kind, trial.kind != ("time",) and trial.texts) if trial.differing else None for trial in trials
            }
            if len(trials) == len(_REPEATS) and len(seen) == 1 and None not in seen:
                steady[program] = trials[0]
        return steady

    def _try(self, programs: Sequence[Program], seconds: float) -> list[Trial]:
        """The base gets more time, so that it finishes all that the head did."""
        after = self._runner.explore("head", programs, seconds) if programs else {}
        # The versions do the same until one of them gets to a changed function, so the base can skip the other inputs.
        far = {one for one in after if self._is_local and after[one].lines and after[one].lines.isdisjoint(self._near)}
        wanted = [program for program in programs if program in after and program not in far]
        before = self._runner.explore("base", wanted, 2 * seconds) if wanted else {}
        before |= {program: after[program] for program in far}
        trials = [Trial(program, before[program], after[program]) for program in programs if program in before]
        for trial in trials:
            self.trials[trial.program] = trial
            self._keep(trial)
        return trials

    def _keep(self, trial: Trial) -> None:
        lines = trial.before.lines | trial.after.lines
        if not (lines or trial.differing):
            return
        reaches, near = any(map(trial.reaches, self._targets)), lines & self._near
        weight = 20 if reaches or trial.differing else 5 if near else 0.2
        weight /= (1 + 100 * trial.after.seconds) * (4 if trial.before.has_raised and trial.after.has_raised else 1)
        key = (near, trial.program.scope, trial.after.has_raised, trial.kind)
        self._families.setdefault(key, _Family(weight)).programs.append(trial.program)

    def _left(self, share: float) -> float:
        return self._began + share * self._seconds - time.monotonic()
