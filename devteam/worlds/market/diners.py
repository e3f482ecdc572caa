"""A table chooses a restaurant, orders, eats, and perhaps writes a review."""

from dataclasses import dataclass
from statistics import mean
from typing import Any, Literal

from devteam.worlds.context import Importance, WorldContext, form, map_of, one_line, one_of, text_of, values_in
from devteam.worlds.market.books import quality
from devteam.worlds.market.schema import Customer, Dish, Market
from devteam.worlds.market.state import SHOWN_REVIEWS, Day, history

STAY_HOME = "stay home"
REASONS = ("taste", "price", "quality", "service", "reputation", "habit", "novelty")
REVIEW = form(stars=Literal[1, 2, 3, 4, 5], text=text_of(140))


@dataclass(frozen=True)
class Visit:
    table: list[Customer]
    listed: list[str]  # The restaurants, in the order in which this table saw them.
    restaurant: str
    dishes: list[Dish]  # One for each at the table.
    reason: str
    why: str


def choose(world: WorldContext, now: Day, table: list[Customer], listed: list[str]) -> Visit | None:
    """Only a restaurant where each of them can afford something is on offer."""
    me, poorest = table[0], min(customer.budget for customer in table)
    affordable = [name for name in listed if min(dish.price for dish in now.offers[name].menu) <= poorest]
    meals = meals_within(me.budget, now, affordable)
    context = listing(world, now, listed)
    world.take_stock(me.key)
    choice = meals and world.decide(
        me.key,
        "pick",
        form(reason=one_of(REASONS), why=text_of(100), meal=one_of([*meals, STAY_HOME]), importance=Importance),
        context,
        memories=world.recollect(me.key, world.render("recall_meals", names=listed)),
        me=me,
        is_group=len(table) > 1,
        reasons=REASONS,
    )
    if choice:
        world.rate_waiting(me.key, choice.importance)
    why = one_line(choice.why) if choice else ""
    if not choice or choice.meal == STAY_HOME:
        world.tell("stayed", me.name, why, diners=len(table), priced_out=not meals)
        return None
    name, dish = meals[choice.meal]
    return Visit(table, listed, name, [dish, *_orders(world, now, table, name, context)], choice.reason, why)


def eat(world: WorldContext, market: Market, now: Day, visit: Visit, service: float, *, reviews: bool) -> None:
    me, dish, name = visit.table[0], visit.dishes[0], visit.restaurant
    score = round(mean(quality(market, one, now.offers[name].chef_pay) for one in visit.dishes), 1)
    facts: dict[str, Any] = {"restaurant": name, "dish": dish.dish, "price": dish.price}
    facts |= {"quality": score, "service": service}
    orders = {customer.name: one.dish for customer, one in zip(visit.table, visit.dishes, strict=True)}
    source = world.tell(
        "ate", me.name, visit.why, diners=len(orders), listed=visit.listed, reason=visit.reason, orders=orders, **facts
    )
    if reviews and (review := world.decide(me.key, "rate", REVIEW, listing(world, now, visit.listed), **facts)):
        world.tell("reviewed", me.name, one_line(review.text), restaurant=name, stars=review.stars, service=service)
    world.remember(me.key, world.render("memory_meal", **facts), None, source=f"event {source}")


def meals_within(budget: float, now: Day, restaurants: list[str]) -> dict[str, tuple[str, Dish]]:
    return {f"{name}: {d.dish}": (name, d) for name in restaurants for d in now.offers[name].menu if d.price <= budget}


def listing(world: WorldContext, now: Day, restaurants: list[str]) -> str:
    return world.render("listing", restaurants=[_in_public(world, now, name) for name in restaurants])


def _in_public(world: WorldContext, now: Day, name: str) -> dict[str, Any]:
    """Never a cost, a wage or the books."""
    offer, reviews = now.offers[name], history(world, "reviewed", name, now)
    return {
        "name": name,
        "advert": offer.advert,
        "menu": [(dish.dish, dish.price) for dish in offer.menu],
        "stars": round(mean(review["stars"] for review in reviews), 1) if reviews else None,
        "reviews": reviews[-SHOWN_REVIEWS:],
    }


def _orders(world: WorldContext, now: Day, table: list[Customer], restaurant: str, context: str) -> list[Dish]:
    """For all but the first at the table. The default is the cheapest dish."""
    menu, others = {dish.dish: dish for dish in now.offers[restaurant].menu}, table[1:]
    if not others:
        return []
    reply = map_of({one.name: one_of([name for name in menu if menu[name].price <= one.budget]) for one in others})
    if orders := world.decide(table[0].key, "order", reply, context, restaurant=restaurant, others=others):
        return [menu[name] for name in values_in(orders).values()]
    return [min(menu.values(), key=lambda dish: dish.price)] * len(others)
