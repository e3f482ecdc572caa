"""What a rehearsal keeps from one step to the next."""

from pydantic import BaseModel

from devteam.worlds.context import WorldState
from devteam.worlds.rehearsal.calendar import Span
from devteam.worlds.rehearsal.schema import Occasion


class Terms(BaseModel):
    """A variant's description, as the game master reads it."""

    open: Span | None = None
    demand: str = ""


class Attempt(BaseModel):
    who: str
    variant: str
    occasion: Occasion
    day: int
    hour: int


class Day(WorldState):
    gone: list[str] = []  # These two hold agents' keys.
    aware: list[str] = []
    terms: dict[str, Terms] = {}
    attempts: list[Attempt] = []  # Those still to come.
