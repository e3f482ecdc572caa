"""What a market keeps from one step to the next."""

from typing import Any

from devteam.worlds.context import WorldContext, WorldState
from devteam.worlds.market.books import Offer

SHOWN_REVIEWS = 2


class Day(WorldState):
    offers: dict[str, Offer]  # Of the restaurants that are open.
    accounts: dict[str, int]


def history(world: WorldContext, what: str, restaurant: str, now: Day) -> list[dict[str, Any]]:
    """Only earlier days: a step that runs again finds its own events in the log already."""
    events = [e for e in world.told(what) if e.day < now.day and e.facts["restaurant"] == restaurant]
    return [{"day": event.day, "text": event.text, **event.facts} for event in events]
