"""The first release's market, in which a table shares one dish and nobody hires."""

from typing import Any

from devteam.worlds.context import form, one_line, one_of
from devteam.worlds.market.books import Offer, quality
from devteam.worlds.market.diners import REVIEW, STAY_HOME, listing, meals_within
from devteam.worlds.market.owners import decision_fields, offer_in, outlook
from devteam.worlds.market.rules import MarketRules, Portions
from devteam.worlds.market.schema import Customer, Dish, Restaurant
from devteam.worlds.market.state import Day

_MEAL, _DECISION = 3, 6  # Their importance in memory.


class FirstMarketRules(MarketRules):
    def _next_offer(self, now: Day, me: Restaurant) -> Offer:
        world, market = self._world, self._market
        world.reflect(me.key)
        choice = world.decide(
            me.key,
            "manage",
            form(**decision_fields(market)),
            world.render("trade", market=market),
            recall=world.render("recall_decisions"),
            **outlook(world, market, now, me),
        )
        if not choice:
            return now.offers[me.name]
        why = one_line(choice.why)
        world.tell("managed", me.name, why)
        world.remember(me.key, world.render("memory_decision", why=why), _DECISION, "plan")
        return offer_in(choice, market)

    def _feed(self, now: Day, listings: dict[str, list[str]], critics: list[str]) -> Portions:
        served: Portions = {name: [] for name in now.offers}
        for name, listed in listings.items():
            table = self._market.tables[name]
            if meal := self._eat(now, table, listed, name in critics):
                served[meal[0]] += [meal[1]] * len(table)
        return served

    def _remember_result(self, me: Restaurant, text: str) -> None:
        self._world.remember(me.key, text, _DECISION)

    def _eat(self, now: Day, table: list[Customer], order: list[str], reviews: bool) -> tuple[str, Dish] | None:
        world, me, budget = self._world, table[0], min(customer.budget for customer in table)
        meals = meals_within(budget, now, order)
        context = listing(world, now, order)
        choice = meals and world.decide(
            me.key,
            "choose",
            form(meal=one_of([*meals, STAY_HOME])),
            context,
            recall=world.render("recall_meals", names=order),
            budget=budget,
        )
        if not choice or choice.meal == STAY_HOME:
            world.tell("stayed", me.name, diners=len(table), priced_out=not meals)
            return None
        name, dish = meals[choice.meal]
        score = round(quality(self._market, dish, now.offers[name].chef_pay), 1)
        facts: dict[str, Any] = {"restaurant": name, "dish": dish.dish, "price": dish.price, "quality": score}
        source = world.tell("ate", me.name, diners=len(table), listed=order, **facts)
        if reviews and (review := world.decide(me.key, "rate", REVIEW, context, **facts)):
            world.tell("reviewed", me.name, one_line(review.text), restaurant=name, stars=review.stars)
        world.remember(me.key, world.render("memory_meal", **facts), _MEAL, source=f"event {source}")
        return name, dish
