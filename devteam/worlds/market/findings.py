"""Shares, prices and quality, worked out from a market's events."""

from collections import Counter
from collections.abc import Callable
from itertools import combinations
from statistics import mean
from typing import Any

from devteam.core.events import Happened
from devteam.report.page import Cell, Part, percent
from devteam.report.plots import by_day
from devteam.worlds.context import Figures, Told
from devteam.worlds.market.schema import Market

# Winner-take-all, as CompeteAI defines it.
_WINNING_SHARE, _WINNING_DAYS = 0.8, range(6, 16)
_MOVES = {1: "imitation", -1: "differentiation", 0: "unmoved"}
_METHOD = (
    "An offer is an imitation if it is closer to the rivals' offers of the day before than the owner's last one was, "
    "and a differentiation if it is further away. Closeness is the mean of the share of dish names in common and the "
    "ratio of the mean prices."
)


def findings(market: Market, told: Told) -> tuple[Figures, list[Part]]:
    books = told("books")
    diners = {page.day: sum(other.facts["customers"] for other in books if other.day == page.day) for page in books}

    def series(value: Callable[[Happened], float]) -> dict[str, dict[int, float]]:
        return {r.name: {page.day: value(page) for page in books if page.who == r.name} for r in market.restaurants}

    shares = series(lambda page: page.facts["customers"] / (diners[page.day] or 1))
    prices, qualities = series(lambda page: page.facts["price"]), series(lambda page: page.facts["quality"])
    funds, customers = series(lambda page: page.facts["funds"] / 100), series(lambda page: page.facts["customers"])
    overall = {name: sum(days.values()) / (sum(diners.values()) or 1) for name, days in customers.items()}
    winners = [name for name, days in shares.items() if all(days.get(day, 0) > _WINNING_SHARE for day in _WINNING_DAYS)]
    is_long_enough = market.days >= _WINNING_DAYS[-1]
    last, closed = max(diners), {event.who: event.day for event in told("closed")}
    opening = sum(round(restaurant.funds * 100) for restaurant in market.restaurants)
    figures: Figures = {
        "top_share": max(overall.values()),
        "winner_take_all": float(bool(winners)) if is_long_enough else None,
        "menu_overlap": _overlap([page for page in books if page.day == last]),
        "closed": len(closed),
    }
    moves, reasons = _moves(books), _reasons(told("ate"))
    figures |= {kind: moves[kind] / moves.total() if moves else None for kind in _MOVES.values()}
    figures |= {f"reason_{name}": sum(by.values()) / sum(diners.values()) for name, by in reasons.items()}
    for name, values in (("price", prices), ("quality", qualities)):
        for label, day in (("first", 1), ("last", last)):
            figures[f"{name}_{label}"] = round(mean(days[day] for days in values.values() if day in days), 2)

    def span(days: dict[int, float]) -> str:
        return f"{days[1]:,.2f} to {days[max(days)]:,.2f}"

    standings: list[list[Cell]] = [
        [name, percent(share), span(prices[name]), span(qualities[name]), span(funds[name]), closed.get(name, "")]
        for name, share in overall.items()
    ]
    winner = ", ".join(winners) or "nobody" if is_long_enough else "not measured, as the run is shorter"
    imbalance = sum(told("ledger")[-1].facts["accounts"].values()) - opening
    summary: list[list[Cell]] = [
        ["Over 80% of customers on each of days 6 to 15", winner],
        ["Dishes that the last menus share", percent(figures["menu_overlap"])],
        ["Offers that imitated a rival", f"{moves['imitation']} of {moves.total()}"],
        ["Offers that moved away from the rivals", f"{moves['differentiation']} of {moves.total()}"],
        ["Meals eaten out", f"{sum(diners.values())} of {len(market.customers) * last}"],
        ["The ledger's imbalance", f"{imbalance} cents"],
        ["Policy", ", ".join(f"{k} {v}" for k, v in market.policy if v) if market.policy else "none"],
    ]
    reviews = [[e.day, e.facts["restaurant"], e.who, e.facts["stars"], e.text] for e in told("reviewed")]
    choices: list[list[Cell]] = [
        [reason, *(by[name] for name in overall), percent(figures[f"reason_{reason}"])]
        for reason, by in reasons.items()
    ]
    columns = ["Restaurant", "Share", "Mean price", "Quality of 10", "Funds after a day", "Closed on day"]
    return figures, [
        Part("Findings", _METHOD, ["Measure", "Result"], summary),
        Part("Restaurants", "From the first day to the last.", columns, standings),
        Part("Why diners chose a restaurant", "In diners.", ["Reason", *overall, "Share"], choices),
        Part("Share of customers", image=by_day(shares, "share")),
        Part("Mean menu price", image=by_day(prices, "price")),
        Part("Quality", image=by_day(qualities, "quality of 10")),
        Part("Funds", image=by_day(funds, "funds")),
        Part("The owners' reasons", "", ["Day", "Owner of", "Why"], [[e.day, e.who, e.text] for e in told("managed")]),
        Part("Reviews", "", ["Day", "Restaurant", "By", "Stars", "Text"], reviews),
    ]


def _reasons(meals: list[Happened]) -> dict[str, Counter[str]]:
    """For each reason, the commonest first, how many diners it brought to each restaurant."""
    reasons: dict[str, Counter[str]] = {}
    for meal in meals:
        if reason := meal.facts.get("reason"):  # The first release asked for none.
            reasons.setdefault(reason, Counter())[meal.facts["restaurant"]] += meal.facts["diners"]
    return dict(sorted(reasons.items(), key=lambda pair: -pair[1].total()))


def _moves(books: list[Happened]) -> Counter[str]:
    moves: Counter[str] = Counter()
    for page in books:
        before = {other.who: other.facts for other in books if other.day == page.day - 1}
        own = before.pop(page.who, None)
        if own and before:
            change = round(sum(_closeness(page.facts, rival) - _closeness(own, rival) for rival in before.values()), 6)
            moves[_MOVES[(change > 0) - (change < 0)]] += 1
    return moves


def _closeness(one: dict[str, Any], other: dict[str, Any]) -> float:
    low, high = sorted((one["price"], other["price"]))
    return float(_dishes_in_common(one, other) + (low / high if high else 1)) / 2


def _overlap(pages: list[Happened]) -> float | None:
    return mean(_dishes_in_common(a.facts, b.facts) for a, b in combinations(pages, 2)) if len(pages) > 1 else None


def _dishes_in_common(*pages: dict[str, Any]) -> float:
    """The dish names that both menus have, among those that either has."""
    one, other = ({dish["dish"].casefold() for dish in page["offer"]["menu"]} for page in pages)
    return len(one & other) / len(one | other)
