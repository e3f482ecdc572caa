"""The main tables of an experiment's report, which the terminal and the viewer also show."""

from collections.abc import Callable, Iterable
from math import isfinite
from statistics import fmean

from devteam.experiments.results import Row
from devteam.experiments.statistics import Estimate, average, paired_rates, rate
from devteam.report.page import Cell, Link, Part, percent
from devteam.report.plots import with_intervals
from devteam.storage.folder import REPORT_FILE

Arms = dict[str, list[Row]]
_METHOD = (
    "Solved means that every hidden check holds. Intervals are 95%, over tasks; differences are paired on the trials "
    "that both arms finished. A false pass is the verdict 'passed' on an unsolved task, and a false failure is any "
    "other verdict on a solved one."
)


def by_arm(rows: list[Row], names: list[str]) -> Arms:
    """The finished rows of each arm. The first arm is the baseline."""
    return {name: [row for row in rows if row.arm == name and not row.error] for name in names}


def team_tables(arms: Arms) -> list[Part]:
    baseline = next(iter(arms.values()))
    quality = [[name, *_quality(rows, baseline)] for name, rows in arms.items() if rows]
    spending = [[name, *_spending(rows)] for name, rows in arms.items() if rows]
    columns = ["Arm", "Tokens per solved", "Cost per solved", "Seconds a trial", "Prompt cached", "Calls replayed"]
    return [
        Part("Quality", _METHOD, ["Arm", "Solved", "Against the baseline", "False passes", "False failures"], quality),
        Part("Spending", "A call replayed from the reply cache counts as it did when it was made.", columns, spending),
    ]


def _quality(rows: list[Row], baseline: list[Row]) -> list[str]:
    passed, not_passed = [row for row in rows if row.was_passed], [row for row in rows if not row.was_passed]
    return [
        f"{sum(bool(row.solved) for row in rows)}/{len(rows)}, {_with_interval(_solved_rate(rows), '.0%')}",
        "baseline" if rows is baseline else _difference(rows, baseline),
        f"{sum(not row.was_good for row in passed)} of {len(passed)}",
        f"{sum(row.was_good for row in not_passed)} of {len(not_passed)}",
    ]


def _spending(rows: list[Row]) -> list[str]:
    solved, cost = sum(bool(row.solved) for row in rows), _cost(rows)
    prompt_tokens = sum(row.prompt_tokens for row in rows)
    return [
        f"{sum(row.tokens for row in rows) / solved:,.0f}" if solved else "n/a",
        "unknown" if cost is None else f"${cost / solved:.4f}" if solved else "n/a",
        f"{fmean(row.seconds for row in rows):.0f}",
        percent(sum(row.cached_prompt_tokens for row in rows) / prompt_tokens if prompt_tokens else None),
        f"{sum(row.cached_calls for row in rows)} of {sum(row.calls for row in rows)}",
    ]


def cost_plot(arms: Arms) -> list[Part]:
    arms = {name: rows for name, rows in arms.items() if rows}
    in_money = all(_cost(rows) for rows in arms.values())
    points = {}
    for name, rows in arms.items():
        solved = _solved_rate(rows)
        spent = fmean((row.cost or 0) if in_money else row.tokens for row in rows)
        points[name] = (spent, solved.value, solved.low, solved.high)
    label = "US dollars a trial" if in_money else "tokens a trial"
    return [Part("Quality against cost", image=with_intervals(points, label, "share solved"))] if points else []


def world_tables(arms: Arms, preferences: dict[str, list[int]]) -> list[Part]:
    baseline = next(iter(arms.values()))
    table: list[list[Cell]] = []
    for figure in dict.fromkeys(figure for rows in arms.values() for row in rows for figure in row.figures):
        for name, rows in arms.items():
            if values := _by_seed(rows, figure):
                mean = _with_interval(average(list(values.values())), ".3g")
                difference = "baseline" if rows is baseline else _seed_difference(values, _by_seed(baseline, figure))
                table.append([figure, name, len(values), mean, difference])
    columns = ["Figure", "Arm", "Seeds", "Mean", "Against the baseline"]
    parts = [Part("Figures", "Means across seeds, with 95% intervals.", columns, table)]
    compared: list[list[Cell]] = [
        [name, scores.count(1), scores.count(-1), scores.count(0), with_noise(paired_rates(scores), "+.0%")]
        for name, scores in preferences.items()
        if scores
    ]
    method = (
        "A model with_noise pairs of interview answers, blind and in both orders. If the orders disagree, it is a tie."
    )
    columns = ["Arm", "Preferred", "Baseline preferred", "Ties", "Net preference"]
    return parts + ([Part("Believability", method, columns, compared)] if compared else [])


def trial_table(rows: list[Row], names: list[str]) -> Part:
    cells: dict[str, dict[str, list[Link]]] = {}
    for row in rows:
        cells.setdefault(row.task, {}).setdefault(row.arm, []).append(Link(outcome_of(row), _address(row)))
    table: list[list[Cell]] = [[task, *(links.get(name, []) for name in names)] for task, links in cells.items()]
    return Part("Trials", "One link for each seed.", ["Task", *names], table)


def _address(row: Row) -> str:
    """Where a trial's link leads: to a world's report, to a review, or to the run's folder."""
    if row.figures:
        return f"{row.run}/{REPORT_FILE}"
    return f"{row.run}/" if row.buggy is None else f"{row.run}/#review"


def outcome_of(row: Row) -> str:
    if row.error or row.solved is None:
        return "error" if row.error else f"seed {row.seed}"
    if row.buggy is not None:
        return f"solved ({'caught' if row.buggy else 'let through'})" if row.solved else f"unsolved ({row.cause})"
    if row.solved:
        return "solved" if row.verdict == "passed" else "solved (false failure)"
    return f"{'false pass' if row.verdict == 'passed' else 'unsolved'} {row.hidden.passed}/{row.hidden.total}"


def paired(rows: list[Row], baseline: list[Row]) -> list[tuple[Row, Row]]:
    """Each row, with the baseline's for the same task and seed."""
    base = {(row.task, row.seed): row for row in baseline}
    return [(row, base[row.task, row.seed]) for row in rows if (row.task, row.seed) in base]


def differences_per_task(pairs: list[tuple[Row, Row]], value: Callable[[Row], float]) -> list[float]:
    return _task_means((row.task, value(row) - value(base)) for row, base in pairs)


def _solved_rate(rows: list[Row]) -> Estimate:
    return rate(_task_means((row.task, bool(row.solved)) for row in rows))


def _task_means(values: Iterable[tuple[str, float]]) -> list[float]:
    tasks: dict[str, list[float]] = {}
    for task, value in values:
        tasks.setdefault(task, []).append(value)
    return [fmean(own) for own in tasks.values()]


def _difference(rows: list[Row], baseline: list[Row]) -> str:
    differences = differences_per_task(paired(rows, baseline), lambda row: bool(row.solved))
    return with_noise(paired_rates(differences), "+.0%") if differences else "no pairs"


def _seed_difference(values: dict[int, float], baseline: dict[int, float]) -> str:
    differences = [value - baseline[seed] for seed, value in values.items() if seed in baseline]
    return with_noise(average(differences), "+.3g") if differences else "no pairs"


def _by_seed(rows: list[Row], figure: str) -> dict[int, float]:
    return {row.seed: value for row in rows if (value := row.figures.get(figure)) is not None}


def _cost(rows: list[Row]) -> float | None:
    return None if any(row.cost is None for row in rows) else sum(row.cost or 0 for row in rows)


def _with_interval(estimate: Estimate, style: str) -> str:
    interval = f" ({estimate.low:{style}} to {estimate.high:{style}})" if isfinite(estimate.low) else ""
    return f"{estimate.value:{style}}{interval}"


def with_noise(estimate: Estimate, style: str) -> str:
    """A difference with its interval, and whether it is within noise. `style` is a format specification."""
    return f"{_with_interval(estimate, style)}, {'within' if estimate.within_noise else 'beyond'} noise"
