"""Looks for inputs on which two versions differ. It varies those that reach the change, then shrinks and repeats."""

import random
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest

from devteam.checks.comparison.changed_code import ChangedCode, Side
from devteam.checks.comparison.differences import Group, Trial, grouped
from devteam.checks.comparison.program import Program
from devteam.checks.comparison.runner import HANGS, LONGEST_INPUT, InputRunner
from devteam.checks.comparison.shrinking import joined_cuts, smaller_versions, strings_in
from devteam.checks.comparison.slicing import inlined
from devteam.checks.comparison.variation import Variation

_SEEDS_SHARE, _SHRINKING_SHARE = 0.1, 0.2  # Of the time. The seeds get theirs on each version.
_FIRST_SEEDS = 600
_MOST_INPUTS, _FIRST_ROUND, _LARGEST_ROUND, _ROUND_SECONDS = 6_000, 300, 1_000, 1.5
_MOST_GROUPS, _TRIED_OF_A_GROUP, _SHRUNK_AT_ONCE = 12, 3, 50
_MOST_SLOW_GROUPS, _SLOW_REPEATS = 2, 3 * LONGEST_INPUT  # The latter is the time that it takes to repeat one.
_SEEDS_LIMIT, _LEAST_LIMIT, _HEADROOM = 0.5, 0.04, 10  # A variation may take ten times as long as a usual seed.
_FEWEST_NEW = 0.1  # Once fewer of the variations are new, the inputs are exhausted.
# The base runs before and after the head, so that a clock which cannot be stopped makes it disagree with itself.
_REPEATS: tuple[tuple[Side, int], ...] = (("base", 1), ("head", 1), ("head", 2), ("head", 3), ("base", 2), ("base", 3))
_REPEATED_OF_A_GROUP = 2
_SHARES = {"reaches": 0.7, "near": 0.22, "far": 0.08}  # Of the variations, by how close their inputs came.


@dataclass
class _Family:
    """Inputs that run the same lines, and end alike. A slow one is varied less often."""

    distance: str
    weight: float
    programs: list[Program] = field(default_factory=list)


class Search:
    def __init__(self, runner: InputRunner, changed: ChangedCode, *, only_code: bool) -> None:
        """`only_code` says that no file but those of `changed` differs."""
        targets = changed.targets
        self._runner, self._targets, self._random = runner, targets, random.Random(0)
        self._near = {(target.path, line) for target in targets for line in target.near}
        has_removals = any(target.side == "base" and target.is_counted for target in targets)
        is_in_functions = targets and all(target.is_in_function for target in targets) and not changed.changes_imports
        self._is_local = only_code and is_in_functions and not has_removals
        self._only_code = only_code
        self._families: dict[object, _Family] = {}
        self._seeds: set[Program] = set()
        self._usual: set[str] = set()  # The strings of the seeds that reach the change.
        self._seconds, self._deadline, self._limit = 0.0, 0.0, _SEEDS_LIMIT
        self._is_noisy: bool | None = None  # Whether the base has disagreed with itself. None until it was asked twice.
        self.trials: dict[Program, Trial] = {}
        self.has_more = False

    def allow(self, seconds: float, deadline: float) -> None:
        """Gives the search `seconds` in all, which end at `deadline`."""
        self._seconds, self._deadline = seconds, deadline

    def try_seeds(self, seeds: Sequence[Program]) -> None:
        """The later seeds get their turn if a line is still unreached, or if many tests seem to use the change."""
        seeds, seconds = [seed for seed in seeds if seed not in self.trials], self._seconds * _SEEDS_SHARE
        self._seeds.update(seeds)
        self._limit = _SEEDS_LIMIT
        trials = self._try(seeds[:_FIRST_SEEDS], seconds)
        self._usual |= strings_in(one.program for one in trials if any(map(one.reaches, self._targets)))
        is_all_reached = all(any(one.reaches(line) for one in trials) for line in self._targets if line.is_counted)
        is_central = any(one.reaches(line) for one in trials[_FIRST_SEEDS * 3 // 4 :] for line in self._targets)
        if self._left() > self._seconds / 2 and (is_central or not (is_all_reached and self._targets)):
            self._try([seed for seed in seeds if seed not in self.trials and not seed.is_command], seconds / 2)
        near = [one for one in self.trials.values() if one.has_worked and one.after.lines & self._near]
        if times := [one.after.seconds for one in near if not one.program.is_command]:
            self._limit = min(max(_HEADROOM * statistics.median(times), _LEAST_LIMIT), LONGEST_INPUT)
        self._runner.overhead /= 3  # The seeds import much that their variations will not.

    def vary(self, variation: Variation, progress: Callable[[str], None], among: Sequence[Program] = ()) -> None:
        """With `among`, half of the first round is made from those inputs."""
        count, most = _FIRST_ROUND, len(self.trials) * bool(among) + _MOST_INPUTS
        while self._families and len(self.trials) < most and (left := self._left_to_vary()) > 0:
            progress(f"comparing, after {len(self.trials):,} inputs")
            parents = self._parents(count) + (self._random.choices(among, k=count) if among else [])
            new = [one for one in dict.fromkeys(map(variation.of, parents)) if one not in self.trials]
            if len(new) < count * _FEWEST_NEW:
                return
            self._random.shuffle(new)
            trials, among = self._try(new, min(_ROUND_SECONDS, left / 2)), ()
            for trial in [trial for trial in trials if trial.differing and not trial.is_unpromised]:
                variation.learn_from(trial.program, has_differed=True)
            count = min(2 * count, _LARGEST_ROUND) if len(trials) == len(new) else max(len(trials) * 3 // 2, 20)

    def differences(self, kept: Sequence[Program] = ()) -> list[Group]:
        """The groups of which an input differs each time that it runs alone. Each keeps only that input.

        A `kept` input was reported before. If it still differs, it stands for its group as it is.
        """
        groups, pending, slow = [], [], 0
        for number, group in enumerate(grouped(list(self.trials.values()), self._targets, self._seeds)):
            if known := [trial for trial in group.trials if trial.program in kept]:
                groups += [Group(group.cause, [trial]) for trial in known]
            elif number < _MOST_GROUPS and (slow < _MOST_SLOW_GROUPS or not group.is_slow):
                del group.trials[_TRIED_OF_A_GROUP:]
                groups.append(group)
                pending.append((group, list[Program]()))
                slow += group.is_slow
            else:
                self.has_more |= not group.trials[0].is_unpromised
        while pending and self._left() > 2 * self._runner.overhead + slow * _SLOW_REPEATS:
            pending = self._shrink(pending)
        # The plainest form comes first, even if there was no time to try it.
        choices = [[inlined(group.programs[0], containers=True), *group.programs] for group in groups]
        for some, group in zip(choices, groups, strict=True):
            if group.is_slow or group.programs[0] in kept:
                some[:] = group.programs[:1]
        steady = self._steady(choices)
        found, seen = [], set[object]()
        for group, programs in zip(groups, choices, strict=True):
            if trial := next((steady[program] for program in programs if program in steady), None):
                # A smaller input may reach a line that the group's others did not.
                group.cause = group.cause or next(filter(group.trials[0].reaches, self._targets), None)
                marks = {
                    trial.program,
                    (trial.texts, trial.kind),
                    (group.cause, trial.kind[1:] if any(trial.kind[1:]) else trial.shape),
                }
                if seen.isdisjoint(marks) or trial.program in kept:  # Shrinking can lead two groups to one difference.
                    found.append(Group(group.cause, [trial]))
                seen |= marks
        return found

    def _parents(self, count: int) -> list[Program]:
        families = list(self._families.values())
        totals = {name: sum(one.weight for one in families if one.distance == name) for name in _SHARES}
        weights = [_SHARES[family.distance] * family.weight / totals[family.distance] for family in families]
        return [self._random.choice(family.programs) for family in self._random.choices(families, weights, k=count)]

    def _shrink(self, pending: list[tuple[Group, list[Program]]]) -> list[tuple[Group, list[Program]]]:
        """Puts a smaller input with the same kind of difference first, and returns the groups that got one.

        Each group comes with guesses, which join the cuts that kept its difference in the round before.
        """
        versions = [smaller_versions(group.trials[0].program, self._usual) for group, _ in pending]
        wanted = [
            [*guesses, *sorted(some, key=lambda one: one.size)[:_SHRUNK_AT_ONCE]]
            for (_, guesses), some in zip(pending, versions, strict=True)
        ]
        self._try([one for one in _in_turns(wanted) if one not in self.trials], min(self._left() / 3, 1))
        shrunk = []
        for (group, _), some, programs in zip(pending, versions, wanted, strict=True):
            first, tried = group.trials[0], [self.trials[one] for one in programs if one in self.trials]
            smaller = [one for one in tried if one.differing and one.program.size < first.program.size]
            smaller = sorted(filter(group.can_be_shown_by, smaller), key=lambda trial: trial.program.size)
            if alike := [one for one in smaller if one.way == first.way]:
                group.trials = [alike[0], *group.trials[-_TRIED_OF_A_GROUP:]]
                cuts = filter(None, (some.get(one.program) for one in alike))
                shrunk.append((group, joined_cuts(first.program, cuts)))
        return shrunk

    def _steady(self, choices: list[list[Program]]) -> dict[Program, Trial]:
        """The inputs that differ alike under every seed. This rules out chance, sets' order and leftover state.

        Each list of `choices` shows one difference. Only its first few that differ once go on to the other seeds.
        """
        if not (programs := _in_turns(choices)):
            return {}
        self._runner.reload()
        began = time.monotonic()
        seen = {(side, seed): self._runner.repeat(side, programs, seed) for side, seed in _REPEATS[:2]}
        before, after = seen.values()
        differing = {one for one in before.keys() & after.keys() if Trial(one, before[one], after[one]).differing}
        has_time = self._deadline - time.monotonic() > (time.monotonic() - began) * (len(_REPEATS) - 2) / 2
        most = _REPEATED_OF_A_GROUP if has_time else 1
        programs = _in_turns([[one for one in dict.fromkeys(some) if one in differing][:most] for some in choices])
        seen |= {(side, seed): self._runner.repeat(side, programs, seed) for side, seed in _REPEATS[2:] if programs}
        seeds, steady = sorted({seed for _, seed in _REPEATS}), {}
        for program in [program for program in programs if all(program in run for run in seen.values())]:
            trials = [Trial(program, seen["base", seed][program], seen["head", seed][program]) for seed in seeds]
            if all(trial.differing for trial in trials) and len({(trial.kind, trial.core) for trial in trials}) == 1:
                steady[program] = trials[0]
        return steady

    def _try(self, programs: Sequence[Program], seconds: float) -> list[Trial]:
        """The base gets more time, so that it finishes all that the head did."""
        after = self._runner.explore("head", programs, seconds, self._limit) if programs else {}
        # The versions do the same until one of them gets to a changed function, so the base can skip the other inputs.
        far = {one for one in after if self._is_local and after[one].lines and after[one].lines.isdisjoint(self._near)}
        wanted = [program for program in programs if program in after and program not in far]
        before = self._runner.explore("base", wanted, 1.5 * seconds, self._limit) if wanted else {}
        before |= {program: after[program] for program in far}
        trials = [Trial(program, before[program], after[program]) for program in programs if program in before]
        trials = self._without_noise(trials, seconds)
        for trial in trials:
            self.trials[trial.program] = trial
            self._keep(trial)
        return trials

    def _without_noise(self, trials: list[Trial], seconds: float) -> list[Trial]:
        """Where the base disagrees with itself, as over a counter or a clock, nothing differs.

        The repeats would tell that too, but by then such inputs have crowded out the real differences.
        """
        suspects = [one.program for one in trials if one.differing and not (any(one.kind[1:]) or "time" in one.kind)]
        if not suspects or self._is_noisy is False:
            return trials
        again = self._runner.explore("base", suspects[::-1], seconds / 2, self._limit)
        noisy = {one.program for one in trials if one.program in again and one.is_noise(again[one.program])}
        self._is_noisy = self._is_noisy or bool(noisy)
        return [
            replace(one, after=replace(one.after, aspects=one.before.aspects)) if one.program in noisy else one
            for one in trials
        ]

    def _keep(self, trial: Trial) -> None:
        lines = trial.before.lines | trial.after.lines
        reaches, near = any(map(trial.reaches, self._targets)), lines & self._near
        distance = "reaches" if reaches or trial.differing else "near" if near else "far"
        # A command is slow, so it is varied only if it is near the change, or if nobody can tell.
        is_worth_it = trial.has_worked and not self._only_code if trial.program.is_command else bool(lines)
        if (distance == "far" and not is_worth_it) or trial.before.result == trial.after.result == HANGS:
            return
        weight = 1 / (1 + 100 * trial.after.seconds) / (4 if trial.before.has_raised and trial.after.has_raised else 1)
        key = (near, trial.program.scope.origin, trial.after.has_raised, trial.way)
        self._families.setdefault(key, _Family(distance, weight)).programs.append(trial.program)

    def _left(self) -> float:
        """The time that is left, apart from what repeating the differences will take."""
        has_differences = any(trial.differing for trial in self.trials.values())
        return self._deadline - time.monotonic() - (len(_REPEATS) + 2) * self._runner.overhead * has_differences

    def _left_to_vary(self) -> float:
        """Part of the time is kept for shrinking. Without a difference so far, only one that comes late needs any."""
        overhead = self._runner.overhead
        if any(trial.differing for trial in self.trials.values()):
            has_hang = any(HANGS in trial.kind for trial in self.trials.values())
            return self._left() - _SHRINKING_SHARE * self._seconds - 2 * overhead - has_hang * _SLOW_REPEATS
        return self._left() - (len(_REPEATS) + 4) * overhead


def _in_turns(lists: Sequence[Sequence[Program]]) -> list[Program]:
    """The first items of all the lists, then their second items, and so on. The time may not last for all."""
    return list(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*lists)))))
