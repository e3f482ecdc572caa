"""A market's state: its money, in whole cents, and the quality and service that the money buys."""

from decimal import ROUND_HALF_UP, Decimal
from math import sqrt
from typing import Any

from pydantic import BaseModel

from devteam.worlds.context import WorldContext, WorldState
from devteam.worlds.market.schema import Dish, Market, Policy, Restaurant

SHOWN_REVIEWS = 2
_CUSTOMERS = "(customers)"  # Brackets keep these accounts apart from the restaurants'.
_PAYEES = {
    "ingredients": "(suppliers)",
    "chefs": "(chefs)",
    "rent": "(landlord)",
    "advert": "(press)",
    "tax": "(state)",
}


def cents(dollars: float) -> int:
    return _rounded_product(dollars, 100)


def _rounded_product(amount: float, factor: float) -> int:
    return int((Decimal(str(amount)) * Decimal(str(factor))).to_integral_value(ROUND_HALF_UP))


class Offer(BaseModel):
    """What an owner decides."""

    chef_pay: float
    advert: str
    menu: list[Dish]
    chefs: int


class MarketState(WorldState):
    offers: dict[str, Offer]  # Of the restaurants that are open.
    accounts: dict[str, int]


def history(world: WorldContext, what: str, restaurant: str, state: MarketState) -> list[dict[str, Any]]:
    """A restaurant's events before today. Today's are left out, as a step that runs again has logged them already."""
    events = [e for e in world.events(what) if e.day < state.day and e.facts["restaurant"] == restaurant]
    return [{"day": event.day, "text": event.text, **event.facts} for event in events]


def policy_on(market: Market, day: int) -> Policy:
    return market.policy if market.policy and day >= market.policy.from_day else Policy()


def capped_menu(menu: list[Dish], policy: Policy) -> list[Dish]:
    cap = float("inf") if policy.price_cap is None else policy.price_cap
    return [Dish(dish=dish.dish, price=cents(min(dish.price, cap)) / 100, cost=cents(dish.cost) / 100) for dish in menu]


def quality(market: Market, dish: Dish, chef_pay: float) -> float:
    """From 0 to 10. Each input brings less as it grows, and neither makes up for the other's absence."""
    return 10 * sqrt(dish.cost / (dish.cost + market.fair_cost) * chef_pay / (chef_pay + market.fair_pay))


def service(market: Market, chefs: int, diners: int) -> float:
    """From 0 to 10. It falls once the kitchen has more diners than it can serve."""
    return round(10 * min(1, chefs * market.diners_per_chef / (diners or 1)), 1)


def settle(
    accounts: dict[str, int], market: Market, restaurant: Restaurant, offer: Offer, portions: list[Dish], policy: Policy
) -> dict[str, int]:
    """Moves a day's money between the accounts, and returns the restaurant's sales, costs, profit and funds."""
    sales = sum(cents(dish.price) for dish in portions)
    costs = {
        "ingredients": sum(cents(dish.cost) for dish in portions),
        "chefs": cents(offer.chef_pay) * offer.chefs,
        "rent": cents(restaurant.rent),
        "advert": cents(market.advert_price) if offer.advert else 0,
        "tax": _rounded_product(sales, policy.tax),
    }
    payments = [(_CUSTOMERS, restaurant.name, sales)]
    payments += [(restaurant.name, _PAYEES[purpose], amount) for purpose, amount in costs.items()]
    for payer, payee, amount in payments:
        accounts[payer] = accounts.get(payer, 0) - amount
        accounts[payee] = accounts.get(payee, 0) + amount
    return {"sales": sales, **costs, "profit": sales - sum(costs.values()), "funds": accounts[restaurant.name]}
