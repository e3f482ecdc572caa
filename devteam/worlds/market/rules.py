"""A market's days: owners adapt, customers choose, and the books are closed."""

from collections import Counter
from collections.abc import Callable
from statistics import mean

from devteam.report.page import Part
from devteam.worlds.context import Figures, WorldContext
from devteam.worlds.market.books import Offer, cents, policy_on, quality, service, settle, within_the_law
from devteam.worlds.market.diners import choose, eat
from devteam.worlds.market.findings import findings
from devteam.worlds.market.owners import next_offer
from devteam.worlds.market.schema import Dish, Market, Restaurant
from devteam.worlds.market.state import Day

Portions = dict[str, list[Dish]]  # By restaurant.


class MarketRules:
    def __init__(self, world: WorldContext, market: Market) -> None:
        self._world, self._market = world, market
        self._restaurants = {restaurant.name: restaurant for restaurant in market.restaurants}

    def begin(self) -> Day:
        offers = {r.name: Offer(chef_pay=r.chef_pay, advert=r.advert, menu=r.menu) for r in self._market.restaurants}
        return Day(next="serve", offers=offers, accounts={r.name: cents(r.funds) for r in self._market.restaurants})

    def steps(self) -> dict[str, Callable[[Day], str | None]]:
        return {"manage": self._manage, "serve": self._serve}

    def findings(self) -> tuple[Figures, list[Part]]:
        return findings(self._market, self._world.told)

    def _manage(self, now: Day) -> str:
        # Nobody sees a rival's new offer before making their own.
        now.offers = {name: self._next_offer(now, self._restaurants[name]) for name in now.offers}
        return "serve"

    def _next_offer(self, now: Day, me: Restaurant) -> Offer:
        return next_offer(self._world, self._market, now, me)

    def _serve(self, now: Day) -> str | None:
        world, market, policy = self._world, self._market, policy_on(self._market, now.day)
        for offer in now.offers.values():
            offer.menu = within_the_law(offer.menu, policy)
        listings = {name: world.dice(now.day, name).sample(list(now.offers), len(now.offers)) for name in market.tables}
        critics = world.dice(now.day).sample(list(listings), min(market.reviews_a_day, len(listings)))
        # No table sees another's choice, so those with one listing go together, for the prompt cache.
        listings = dict(sorted(listings.items(), key=lambda pair: pair[1]))
        for name, portions in self._feed(now, listings, critics).items():
            self._close_books(now, self._restaurants[name], portions)
        world.tell("ledger", accounts=now.accounts)
        now.day += 1
        return "manage" if now.offers and now.day <= market.days else None

    def _feed(self, now: Day, listings: dict[str, list[str]], critics: list[str]) -> Portions:
        """Everyone chooses before anyone eats, as the service depends on how many came."""
        world, market = self._world, self._market
        visits = [one for name, listed in listings.items() if (one := choose(world, now, market.tables[name], listed))]
        served = {name: [d for one in visits if one.restaurant == name for d in one.dishes] for name in now.offers}
        for visit in visits:
            score = self._service(now, self._restaurants[visit.restaurant], served[visit.restaurant])
            eat(world, market, now, visit, score, reviews=visit.table[0].name in critics)
        return served

    def _service(self, now: Day, me: Restaurant, portions: list[Dish]) -> float:
        return service(self._market, now.offers[me.name].staff(me), len(portions))

    def _remember_result(self, me: Restaurant, text: str) -> None:
        self._world.remember(me.key, text, None, "note")

    def _close_books(self, now: Day, me: Restaurant, portions: list[Dish]) -> None:
        world, market, offer = self._world, self._market, now.offers[me.name]
        page = settle(now.accounts, market, me, offer, portions, policy_on(market, now.day))
        world.tell(
            "books",
            me.name,
            restaurant=me.name,
            customers=len(portions),
            sold=Counter(dish.dish for dish in portions),
            price=round(mean(dish.price for dish in offer.menu), 2),
            quality=round(mean(quality(market, dish, offer.chef_pay) for dish in offer.menu), 2),
            service=self._service(now, me, portions),
            staff=offer.staff(me),
            offer=offer.model_dump(exclude={"chefs"}),
            **page,
        )
        self._remember_result(me, world.render("memory_result", customers=len(portions), profit=page["profit"]))
        if page["funds"] < 0:
            del now.offers[me.name]
            world.tell("closed", me.name, "It could not pay its bills.")
