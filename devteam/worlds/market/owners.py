"""What an owner sees each morning, and the offer that they make of it."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from devteam.agent.answers import at_most
from devteam.worlds.context import Importance, WorldContext, list_of, one_line, reply_schema, text_of
from devteam.worlds.market.books import SHOWN_REVIEWS, MarketState, Offer, history, policy_on
from devteam.worlds.market.schema import Dish, Market, Restaurant

_SHOWN_DAYS = 2
Amount = Annotated[float, Field(ge=0, le=100_000)]


class ProposedDish(BaseModel):
    dish: Annotated[str, at_most(30)] = Field(min_length=1)
    price: Amount
    cost: Amount


def next_offer(world: WorldContext, market: Market, state: MarketState, me: Restaurant) -> Offer:
    """The owner's offer for today. Without a usable reply, it is yesterday's."""
    world.reflect(me.key)
    offer = state.offers[me.name]
    rivals = [] if market.rivals == "hidden" else [name for name in state.offers if name != me.name]
    schema = reply_schema(
        importance=Importance,
        why=text_of(160),
        chef_pay=Amount,
        advert=text_of(80),
        menu=list_of(ProposedDish, market.most_dishes),
        chefs=Annotated[int, Field(ge=1, le=1000)],
    )
    choice = world.decide(
        me.key,
        "make_offer",
        schema,
        world.render("trade", market=market),
        memories=world.recollect(me.key, world.render("recall_decisions")),
        rent=me.rent,
        chefs=offer.chefs,
        offer=offer,
        books=history(world, "books", me.name, state)[-_SHOWN_DAYS:],
        reviews=history(world, "reviewed", me.name, state)[-SHOWN_REVIEWS - 1 :],
        rivals=[_visible_to_rivals(world, market, state, name) for name in rivals],
        policy=policy_on(market, state.day),
    )
    if not choice:
        return offer
    why = one_line(choice.why)
    world.record("managed", me.name, why)
    world.rate_waiting(me.key, choice.importance)
    world.remember(me.key, world.render("memory_decision", why=why), choice.importance, "plan")
    by_name = {one_line(item.dish) or "Dish of the day": item for item in choice.menu[: market.most_dishes]}
    menu = [Dish(dish=name, price=item.price, cost=item.cost) for name, item in by_name.items()]
    return Offer(chef_pay=choice.chef_pay, advert=one_line(choice.advert), menu=menu, chefs=choice.chefs)


def _visible_to_rivals(world: WorldContext, market: Market, state: MarketState, name: str) -> dict[str, Any]:
    return {
        "name": name,
        "menu": [(dish.dish, dish.price) for dish in state.offers[name].menu],
        "customers": None if market.rivals == "menus" else history(world, "books", name, state)[-1]["customers"],
        "reviews": history(world, "reviewed", name, state)[-SHOWN_REVIEWS:] if market.rivals == "reviews" else [],
    }
