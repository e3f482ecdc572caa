"""Intervals and comparisons, all at 95%. The unit is the task, since seeds of one task are not independent."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb, cos, pi, sin, sqrt, tan
from statistics import NormalDist, fmean, pstdev, stdev

_ALPHA = 0.05
_Z = NormalDist().inv_cdf(1 - _ALPHA / 2)


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    within_noise: bool = True


def rate(shares: Sequence[float]) -> Estimate:
    """Wilson's interval, written out because a task's share of solved seeds need not be whole."""
    share, count = fmean(shares), len(shares)
    centre = (share + _Z**2 / (2 * count)) / (1 + _Z**2 / count)
    margin = _Z * sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2)) / (1 + _Z**2 / count)
    return Estimate(share, max(centre - margin, 0), min(centre + margin, 1))


def paired_rates(differences: Sequence[float]) -> Estimate:
    """Bonett and Price's interval: it adds one win and one loss, for few tasks. A sign test must also agree."""
    padded = [*differences, 1, -1]
    centre, margin = fmean(padded), _Z * pstdev(padded) / sqrt(len(padded))
    wins, losses = sum(d > 0 for d in differences), sum(d < 0 for d in differences)
    is_clear = abs(centre) > margin and sign_test(wins, losses) < _ALPHA
    return Estimate(fmean(differences), max(centre - margin, -1), min(centre + margin, 1), not is_clear)


def pass_at(k: int, tries: int, solved: int) -> float:
    """The chance that k of the tries, drawn at random, include a solved one."""
    return 1 - comb(tries - solved, k) / comb(tries, k)


def average(values: Sequence[float]) -> Estimate:
    """Student's interval, for a world's figure across seeds. One seed gives none."""
    centre = fmean(values)
    if len(values) < 2:
        return Estimate(centre, float("-inf"), float("inf"))
    margin = critical_t(len(values) - 1) * stdev(values) / sqrt(len(values))
    return Estimate(centre, centre - margin, centre + margin, abs(centre) <= margin or len(values) < 3)


def sign_test(wins: int, losses: int) -> float:
    """The two-sided p-value, if wins and losses were equally likely."""
    tail = sum(comb(wins + losses, count) for count in range(min(wins, losses) + 1))
    return min(2 * tail / (1 << (wins + losses)), 1)


def critical_t(degrees: int) -> float:
    """The value that Student's t exceeds in size 5% of the time, found by bisection."""
    low, high = 0.0, pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        low, high = (angle, high) if _share_within(angle, degrees) < 1 - _ALPHA else (low, angle)
    return sqrt(degrees) * tan(low)


def _share_within(angle: float, degrees: int) -> float:
    """The chance that t is at most `sqrt(degrees) * tan(angle)` in size. For whole degrees, the series is finite."""
    is_odd = degrees % 2
    total, term = 0.0, cos(angle) if is_odd else 1.0
    for power in range(is_odd, degrees - 1, 2):
        total += term
        term *= cos(angle) ** 2 * (power + 1) / (power + 2)
    return 2 / pi * (angle + sin(angle) * total) if is_odd else sin(angle) * total
