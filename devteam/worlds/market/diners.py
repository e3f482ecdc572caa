"""A table chooses a restaurant, orders, eats, and perhaps writes a review."""

from dataclasses import dataclass
from statistics import mean
from typing import Any, Literal

from devteam.worlds.context import Importance, WorldContext, map_of, one_line, one_of, reply_schema, text_of, values_in
from devteam.worlds.market.books import SHOWN_REVIEWS, MarketState, history, quality
from devteam.worlds.market.schema import Customer, Dish, Market

_STAY_HOME = "stay home"
_REASONS = ("taste", "price", "quality", "service", "reputation", "habit", "novelty")
_REVIEW = reply_schema(stars=Literal[1, 2, 3, 4, 5], text=text_of(140))


@dataclass(frozen=True)
class Visit:
    table: list[Customer]
    listed: list[str]  # The restaurants, in the order in which this table saw them.
    restaurant: str
    dishes: list[Dish]  # One for each at the table.
    reason: str
    why: str


def choose(world: WorldContext, state: MarketState, table: list[Customer], listed: list[str]) -> Visit | None:
    """The first at the table picks a restaurant that all can afford. None means that they stay home."""
    me, poorest = table[0], min(customer.budget for customer in table)
    affordable = [name for name in listed if min(dish.price for dish in state.offers[name].menu) <= poorest]
    meals = {
        f"{name}: {dish.dish}": (name, dish)
        for name in affordable
        for dish in state.offers[name].menu
        if dish.price <= me.budget
    }
    context = _listing(world, state, listed)
    world.rate_and_reflect(me.key)
    choice = meals and world.decide(
        me.key,
        "pick",
        reply_schema(
            reason=one_of(_REASONS), why=text_of(100), meal=one_of([*meals, _STAY_HOME]), importance=Importance
        ),
        context,
        memories=world.recollect(me.key, world.render("recall_meals", names=listed)),
        me=me,
        is_group=len(table) > 1,
        reasons=_REASONS,
    )
    if choice:
        world.rate_waiting(me.key, choice.importance)
    why = one_line(choice.why) if choice else ""
    if not choice or choice.meal == _STAY_HOME:
        world.record("stayed", me.name, why, diners=len(table), priced_out=not meals)
        return None
    name, dish = meals[choice.meal]
    return Visit(table, listed, name, [dish, *_orders(world, state, table, name, context)], choice.reason, why)


def eat(
    world: WorldContext, market: Market, state: MarketState, visit: Visit, service: float, *, writes_review: bool
) -> None:
    me, dish, name = visit.table[0], visit.dishes[0], visit.restaurant
    score = round(mean(quality(market, one, state.offers[name].chef_pay) for one in visit.dishes), 1)
    facts: dict[str, Any] = {
        "restaurant": name,
        "dish": dish.dish,
        "price": dish.price,
        "quality": score,
        "service": service,
    }
    orders = {customer.name: one.dish for customer, one in zip(visit.table, visit.dishes, strict=True)}
    event = world.record(
        "ate", me.name, visit.why, diners=len(orders), listed=visit.listed, reason=visit.reason, orders=orders, **facts
    )
    if writes_review:
        review = world.decide(me.key, "rate", _REVIEW, _listing(world, state, visit.listed), **facts)
        if review:
            text = one_line(review.text)
            world.record("reviewed", me.name, text, restaurant=name, stars=review.stars, service=service)
    world.remember(me.key, world.render("memory_meal", **facts), None, event=event)


def _listing(world: WorldContext, state: MarketState, restaurants: list[str]) -> str:
    return world.render("listing", restaurants=[_visible_to_diners(world, state, name) for name in restaurants])


def _visible_to_diners(world: WorldContext, state: MarketState, name: str) -> dict[str, Any]:
    offer, reviews = state.offers[name], history(world, "reviewed", name, state)
    return {
        "name": name,
        "advert": offer.advert,
        "menu": [(dish.dish, dish.price) for dish in offer.menu],
        "stars": round(mean(review["stars"] for review in reviews), 1) if reviews else None,
        "reviews": reviews[-SHOWN_REVIEWS:],
    }


def _orders(
    world: WorldContext, state: MarketState, table: list[Customer], restaurant: str, context: str
) -> list[Dish]:
    """The dishes of all but the first at the table. The fallback is the cheapest dish."""
    menu, others = {dish.dish: dish for dish in state.offers[restaurant].menu}, table[1:]
    if not others:
        return []
    schema = map_of({one.name: one_of([name for name in menu if menu[name].price <= one.budget]) for one in others})
    if orders := world.decide(table[0].key, "order", schema, context, restaurant=restaurant, others=others):
        return [menu[name] for name in values_in(orders).values()]
    return [min(menu.values(), key=lambda dish: dish.price)] * len(others)
