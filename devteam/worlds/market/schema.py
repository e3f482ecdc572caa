"""What a market's file may say, and the quantities that follow from it."""

from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal
from math import sqrt
from typing import Annotated, Literal

from pydantic import Field

from devteam.core.schema import Strict
from devteam.worlds.schema import Person, Personas, World, repeated_names

Money = Annotated[float, Field(ge=0, le=1e9)]


class Dish(Strict):
    dish: str = Field(min_length=1, description="Its name.")
    price: Money = Field(description="What a portion sells for.")
    cost: Money = Field(description="What a portion's ingredients cost.")


class Restaurant(Person):
    funds: Money = Field(description="Its money at the start.")
    rent: Money = Field(description="Paid each day.")
    chefs: int = Field(1, ge=1, description="How many chefs it starts with.")
    chef_pay: Money = Field(description="Each chef's pay for a day.")
    advert: str = Field("", description="Shown to customers. Each day with one costs `advert_price`.")
    menu: list[Dish] = Field(min_length=1, description="Its first menu.")


class Customer(Person):
    budget: Money = Field(description="The most that they pay for a dish.")
    group: str | None = Field(None, description="Customers with the same group eat at one restaurant.")


class Policy(Strict):
    from_day: int = Field(1, ge=1, description="The first day on which it applies.")
    tax: float = Field(0, ge=0, le=1, description="The share of each day's sales that a restaurant pays.")
    price_cap: Money | None = Field(None, description="No dish is sold for more.")


class Market(World):
    restaurants: list[Restaurant] = Field(min_length=2, description="The rivals. `about` describes the owner.")
    customers: list[Customer] = Field(min_length=1, description="`about` gives their tastes.")
    groups: bool = Field(True, description="Whether groups eat together. If not, everyone eats alone.")
    rivals: Literal["hidden", "menus", "customers", "reviews"] = Field(
        "customers", description="What owners see of each other. Each choice includes those before it."
    )
    policy: Policy | None = Field(None, description="A tax or a price cap.")
    advert_price: Money = Field(10, description="For one day.")
    most_dishes: int = Field(3, ge=1, le=20, description="The longest menu that an owner may write.")
    reviews_a_day: int = Field(5, ge=0, description="How many tables, drawn by lot, write a review each day.")
    fair_cost: float = Field(4, gt=0, description="With `fair_pay`, the ingredient cost that gives quality 5 of 10.")
    fair_pay: float = Field(100, gt=0, description="With `fair_cost`, the chef's pay that gives quality 5 of 10.")
    diners_per_chef: int = Field(20, ge=1, description="How many diners a chef serves in a day before service suffers.")

    @property
    def tables(self) -> dict[str, list[Customer]]:
        """The customers who eat together, by the name of the first, who speaks for the table."""
        groups: dict[tuple[bool, str], list[Customer]] = {}
        for customer in self.customers:
            group = customer.group if self.groups else None
            groups.setdefault((bool(group), group or customer.name), []).append(customer)
        return {members[0].name: members for members in groups.values()}

    def policy_on(self, day: int) -> Policy:
        return self.policy if self.policy and day >= self.policy.from_day else Policy()

    def quality(self, dish: Dish, chef_pay: float) -> float:
        """From 0 to 10. Each input brings less as it grows, and neither makes up for the other's absence."""
        return 10 * sqrt(dish.cost / (dish.cost + self.fair_cost) * chef_pay / (chef_pay + self.fair_pay))

    def service(self, chefs: int, diners: int) -> float:
        """From 0 to 10. It falls once the kitchen has more diners than it can serve."""
        return round(10 * min(1, chefs * self.diners_per_chef / (diners or 1)), 1)

    def personas(self) -> Personas:
        personas: Personas = {r.key: ("owner", {"me": r}) for r in self.restaurants}
        return personas | {members[0].key: ("table", {"members": members}) for members in self.tables.values()}

    def problems(self) -> Iterator[str]:
        yield from repeated_names("restaurants and customers", [one.name for one in self.restaurants + self.customers])
        for number, restaurant in enumerate(self.restaurants):
            yield from repeated_names(f"restaurants[{number}].menu", [dish.dish for dish in restaurant.menu])


def cents(dollars: float) -> int:
    return rounded_product(dollars, 100)


def rounded_product(amount: float, factor: float) -> int:
    return int((Decimal(str(amount)) * Decimal(str(factor))).to_integral_value(ROUND_HALF_UP))
