"""A market's money, in whole cents, and the quality and service that it buys."""

from decimal import ROUND_HALF_UP, Decimal
from math import sqrt

from pydantic import BaseModel

from devteam.worlds.market.schema import Dish, Market, Policy, Restaurant

CUSTOMERS = "(customers)"  # Brackets keep these accounts apart from the restaurants'.
_PAYEES = {
    "ingredients": "(suppliers)",
    "chefs": "(chefs)",
    "rent": "(landlord)",
    "advert": "(press)",
    "tax": "(state)",
}


def cents(amount: float, times: float = 100) -> int:
    return int((Decimal(str(amount)) * Decimal(str(times))).to_integral_value(ROUND_HALF_UP))


class Offer(BaseModel):
    """What an owner decides."""

    chef_pay: float
    advert: str
    menu: list[Dish]
    chefs: int | None = None  # Until the owner hires or dismisses, those of the file.

    def staff(self, restaurant: Restaurant) -> int:
        return self.chefs or restaurant.chefs


def policy_on(market: Market, day: int) -> Policy:
    return market.policy if market.policy and day >= market.policy.from_day else Policy()


def within_the_law(menu: list[Dish], policy: Policy) -> list[Dish]:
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
    """Moves a day's money between the accounts, and returns the restaurant's page."""
    sales = sum(cents(dish.price) for dish in portions)
    costs = {
        "ingredients": sum(cents(dish.cost) for dish in portions),
        "chefs": cents(offer.chef_pay) * offer.staff(restaurant),
        "rent": cents(restaurant.rent),
        "advert": cents(market.advert_price) if offer.advert else 0,
        "tax": cents(sales, policy.tax),
    }
    payments = [
        (CUSTOMERS, restaurant.name, sales),
        *((restaurant.name, _PAYEES[k], sum_) for k, sum_ in costs.items()),
    ]
    for payer, payee, amount in payments:
        accounts[payer] = accounts.get(payer, 0) - amount
        accounts[payee] = accounts.get(payee, 0) + amount
    return {"sales": sales, **costs, "profit": sales - sum(costs.values()), "funds": accounts[restaurant.name]}
