"""What an owner sees each morning, and the offer that they make of it."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from devteam.agent.answers import at_most
from devteam.worlds.context import Importance, WorldContext, form, list_of, one_line, text_of
from devteam.worlds.market.books import Offer, policy_on
from devteam.worlds.market.schema import Dish, Market, Restaurant
from devteam.worlds.market.state import SHOWN_REVIEWS, Day, history

_SHOWN_DAYS = 2
Amount = Annotated[float, Field(ge=0, le=100_000)]


class ProposedDish(BaseModel):
    dish: Annotated[str, at_most(30)] = Field(min_length=1)
    price: Amount
    cost: Amount


def next_offer(world: WorldContext, market: Market, now: Day, me: Restaurant) -> Offer:
    world.reflect(me.key)
    offer = now.offers[me.name]
    choice = world.decide(
        me.key,
        "make_offer",
        form(importance=Importance, **decision_fields(market), chefs=Annotated[int, Field(ge=1, le=1000)]),
        world.render("trade", market=market),
        memories=world.recollect(me.key, world.render("recall_decisions")),
        rent=me.rent,
        chefs=offer.staff(me),
        **outlook(world, market, now, me),
    )
    if not choice:
        return offer
    why = one_line(choice.why)
    world.tell("managed", me.name, why)
    world.rate_waiting(me.key, choice.importance)
    world.remember(me.key, world.render("memory_decision", why=why), choice.importance, "plan")
    return offer_in(choice, market).model_copy(update={"chefs": choice.chefs})


def decision_fields(market: Market) -> dict[str, Any]:
    menu = list_of(ProposedDish, market.most_dishes)
    return {"why": text_of(160), "chef_pay": Amount, "advert": text_of(80), "menu": menu}


def offer_in(choice: Any, market: Market) -> Offer:
    menu = {one_line(item.dish) or "Dish of the day": item for item in choice.menu[: market.most_dishes]}
    dishes = [Dish(dish=name, price=item.price, cost=item.cost) for name, item in menu.items()]
    return Offer(chef_pay=choice.chef_pay, advert=one_line(choice.advert), menu=dishes)


def outlook(world: WorldContext, market: Market, now: Day, me: Restaurant) -> dict[str, Any]:
    rivals = [name for name in now.offers if name != me.name and market.rivals != "hidden"]
    return {
        "offer": now.offers[me.name],
        "books": history(world, "books", me.name, now)[-_SHOWN_DAYS:],
        "reviews": history(world, "reviewed", me.name, now)[-SHOWN_REVIEWS - 1 :],
        "rivals": [_seen_of(world, market, now, name) for name in rivals],
        "policy": policy_on(market, now.day),
    }


def _seen_of(world: WorldContext, market: Market, now: Day, name: str) -> dict[str, Any]:
    return {
        "name": name,
        "menu": [(dish.dish, dish.price) for dish in now.offers[name].menu],
        "customers": None if market.rivals == "menus" else history(world, "books", name, now)[-1]["customers"],
        "reviews": history(world, "reviewed", name, now)[-SHOWN_REVIEWS:] if market.rivals == "reviews" else [],
    }
