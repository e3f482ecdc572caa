"""The parts of a report that explain a result: each factor's effect, pass@k, and what failed and why."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean

from devteam.experiments.arms import Arm
from devteam.experiments.results import Row
from devteam.experiments.statistics import average, paired_rates, pass_at
from devteam.experiments.summary import Arms, differences_per_task, paired, with_noise
from devteam.report.page import Cell, Part, percent

_KS = (1, 2, 3, 5, 10, 20, 50, 100)
_MOST_FAILED_CHECKS = 30


def factor_effects(design: Sequence[Arm], arms: Arms) -> list[Part]:
    table: list[list[Cell]] = []
    for factor in design[0].factors:
        first, *others = dict.fromkeys(arm.factors[factor] for arm in design)
        for level in others:
            pairs = [
                pair
                for arm in design
                for baseline in design
                if arm.factors[factor] == level and baseline.factors == arm.factors | {factor: first}
                for pair in paired(arms[arm.name], arms[baseline.name])
            ]
            if pairs:
                solved = with_noise(paired_rates(differences_per_task(pairs, lambda row: bool(row.solved))), "+.0%")
                calls = with_noise(average(differences_per_task(pairs, lambda row: row.calls)), "+.1f")
                tokens = with_noise(average(differences_per_task(pairs, lambda row: row.tokens)), "+,.0f")
                table.append([factor, f"{level} against {first}", len(pairs), solved, calls, tokens])
    method = "Each pair is two trials that differ in this factor alone. Their differences are averaged for each task."
    columns = ["Factor", "Level", "Pairs", "Solved", "Calls", "Tokens"]
    return [Part("Each factor's effect", method, columns, table)] if table else []


def pass_at_k(arms: Arms) -> list[Part]:
    tries = {name: Counter(row.task for row in rows) for name, rows in arms.items() if rows}
    if not tries:
        return []
    fewest = min(count for tasks in tries.values() for count in tasks.values())
    ks = sorted({fewest, *(k for k in _KS if k <= fewest)})
    table: list[list[Cell]] = []
    for name, tasks in tries.items():
        solved = Counter(row.task for row in arms[name] if row.solved)
        table.append([name, *(percent(fmean(pass_at(k, tasks[task], solved[task]) for task in tasks)) for k in ks)])
    method = "The chance that at least one of k seeds solves a task, estimated as by Chen et al. (2021)."
    return [Part("pass@k", method, ["Arm", *(f"pass@{k}" for k in ks)], table)]


def review_counts(arms: Arms) -> list[Part]:
    def share(rows: list[Row], buggy: bool, holds: Callable[[Row], object]) -> str:
        chosen = [row for row in rows if row.buggy is buggy]
        return f"{sum(bool(holds(row)) for row in chosen)} of {len(chosen)}"

    table: list[list[Cell]] = [
        [
            name,
            share(rows, True, lambda row: row.solved),
            share(rows, False, lambda row: not row.solved),
            *(share(rows, buggy, lambda row: row.findings) for buggy in (True, False)),
        ]
        for name, rows in arms.items()
        if any(row.buggy is not None for row in rows)
    ]
    columns = ["Arm", "Bugs caught", "Correct changes blocked", "Bugs with any finding", "Correct ones with any"]
    method = "A bug counts as caught if a finding blocks, whatever it says."
    return [Part("Reviews", method, columns, table)] if table else []


def failures(arms: Arms) -> list[Part]:
    unsolved = {name: [row for row in rows if row.solved is False] for name, rows in arms.items()}
    causes = _counted(unsolved, lambda row: [(row.cause or f"ended {row.verdict}",)])
    checks = _counted(unsolved, _failed_checks)
    more = f" Another {left} are in the results." if (left := len(checks) - _MOST_FAILED_CHECKS) > 0 else ""
    parts = [
        Part("Why trials failed", "The number of unsolved trials.", ["Cause", *arms], causes),
        Part(
            "Hidden checks that failed",
            f"The number of trials.{more}",
            ["Task", "Check", *arms],
            checks[:_MOST_FAILED_CHECKS],
        ),
    ]
    return [part for part in parts if part.rows]


def _failed_checks(row: Row) -> list[tuple[str, ...]]:
    """The cases of one parametrized test count as that test."""
    names = dict.fromkeys(re.sub(r"^(\S+::\w+)\[.*", r"\1", check) for check in row.failed_checks)
    return [(row.task, name) for name in names if row.buggy is None]


def _counted(arms: Arms, keys_of: Callable[[Row], list[tuple[str, ...]]]) -> list[list[Cell]]:
    """A line for each key, the most frequent first, with its count in each arm."""
    counts = [Counter(key for row in rows for key in keys_of(row)) for rows in arms.values()]
    return [[*key, *(count[key] for count in counts)] for key, _ in sum(counts, Counter()).most_common()]
