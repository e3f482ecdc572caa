"""A market's days: owners adapt, customers choose, and the books are closed."""

from collections import Counter
from collections.abc import Callable
from statistics import mean

from langgraph.graph import END

from devteam.report.page import Part
from devteam.worlds.context import Figures, WorldContext
from devteam.worlds.market.books import MarketState, Offer, capped_menu, cents, policy_on, quality, service, settle
from devteam.worlds.market.diners import Visit, choose, eat
from devteam.worlds.market.findings import findings
from devteam.worlds.market.owners import next_offer
from devteam.worlds.market.schema import Dish, Market, Restaurant


class MarketRules:
    def __init__(self, world: WorldContext, market: Market) -> None:
        self._world, self._market = world, market
        self._restaurants = {restaurant.name: restaurant for restaurant in market.restaurants}
        self.successors = {"serve": ["manage", END], "manage": ["serve"]}

    def begin(self) -> MarketState:
        offers, accounts = {}, {}
        for name, me in self._restaurants.items():
            offers[name] = Offer(chef_pay=me.chef_pay, advert=me.advert, menu=me.menu, chefs=me.chefs)
            accounts[name] = cents(me.funds)
        return MarketState(next="serve", offers=offers, accounts=accounts)

    def steps(self) -> dict[str, Callable[[MarketState], str]]:
        return {"manage": self._manage, "serve": self._serve}

    def findings(self) -> tuple[Figures, list[Part]]:
        return findings(self._market, self._world.events)

    def _manage(self, state: MarketState) -> str:
        # Nobody sees a rival's new offer before making their own.
        state.offers = {
            name: next_offer(self._world, self._market, state, self._restaurants[name]) for name in state.offers
        }
        return "serve"

    def _serve(self, state: MarketState) -> str:
        world, market = self._world, self._market
        for offer in state.offers.values():
            offer.menu = capped_menu(offer.menu, policy_on(market, state.day))
        # Everyone chooses before anyone eats, as the service depends on how many came.
        visits = self._choose_restaurants(state)
        portions: dict[str, list[Dish]] = {name: [] for name in state.offers}
        for visit in visits:
            portions[visit.restaurant] += visit.dishes
        tables = list(market.tables)
        reviewers = world.random(state.day).sample(tables, min(market.reviews_a_day, len(tables)))
        for visit in visits:
            score = service(market, state.offers[visit.restaurant].chefs, len(portions[visit.restaurant]))
            eat(world, market, state, visit, score, writes_review=visit.table[0].name in reviewers)
        for name, served in portions.items():
            self._close_books(state, self._restaurants[name], served)
        world.record("ledger", accounts=state.accounts)
        state.day += 1
        return "manage" if state.offers and state.day <= market.days else END

    def _choose_restaurants(self, state: MarketState) -> list[Visit]:
        """Each table sees the restaurants in its own order. Tables with the same order go in a row, for the cache."""
        world, tables, restaurants = self._world, self._market.tables, list(state.offers)
        listed = {name: world.random(state.day, name).sample(restaurants, len(restaurants)) for name in tables}
        visits = [choose(world, state, tables[name], listed[name]) for name in sorted(tables, key=listed.__getitem__)]
        return [visit for visit in visits if visit]

    def _close_books(self, state: MarketState, me: Restaurant, portions: list[Dish]) -> None:
        world, market, offer = self._world, self._market, state.offers[me.name]
        page = settle(state.accounts, market, me, offer, portions, policy_on(market, state.day))
        world.record(
            "books",
            me.name,
            restaurant=me.name,
            customers=len(portions),
            sold=Counter(dish.dish for dish in portions),
            price=round(mean(dish.price for dish in offer.menu), 2),
            quality=round(mean(quality(market, dish, offer.chef_pay) for dish in offer.menu), 2),
            service=service(market, offer.chefs, len(portions)),
            staff=offer.chefs,
            offer=offer.model_dump(exclude={"chefs"}),
            **page,
        )
        memory = world.render("memory_result", customers=len(portions), profit=page["profit"])
        world.remember(me.key, memory, None, "note")
        if page["funds"] < 0:
            del state.offers[me.name]
            world.record("closed", me.name, "It could not pay its bills.")
