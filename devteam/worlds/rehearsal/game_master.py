"""Whether an attempt works. The model reads the variant and weighs the person; code compares the times."""

from pydantic import BaseModel

from devteam.worlds.context import WorldContext, list_of, one_line, one_of, reply_schema, text_of
from devteam.worlds.rehearsal.calendar import WEEK, Span, Weekday
from devteam.worlds.rehearsal.schema import Occasion, Rehearsal, User
from devteam.worlds.schema import GAME_MASTER

_CLOCK = one_of(range(25))
_OPENING = reply_schema(limited=bool, days=list_of(Weekday, len(WEEK)), start=_CLOCK, end=_CLOCK)
_DEMAND = reply_schema(has_demand=bool, demand=text_of(160))
_RULING = reply_schema(reason=text_of(200), can=bool)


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


def read_terms(world: WorldContext, rehearsal: Rehearsal, variant: str) -> Terms:
    context, terms = _context(world, rehearsal, variant), Terms()
    opening = world.decide(GAME_MASTER, "read_hours", _OPENING, context, deterministic=True)
    if opening and opening.limited:
        terms.open = Span(days=[day for day in WEEK if day in opening.days], start=opening.start, end=opening.end)
    demand = world.decide(GAME_MASTER, "read_demand", _DEMAND, context, deterministic=True)
    if demand and demand.has_demand:
        terms.demand = one_line(demand.demand)
    hours = world.render("opening", open=terms.open)
    world.record("terms", "", f"{hours} {terms.demand}".strip(), variant=variant, hours=hours, demand=terms.demand)
    return terms


def obstacle(world: WorldContext, rehearsal: Rehearsal, terms: Terms, user: User, attempt: Attempt) -> str:
    """Why the attempt fails, or an empty string if it works."""
    weekday = rehearsal.weekday(attempt.day)
    if terms.open and not terms.open.covers(weekday, attempt.hour):
        return world.render("closed", opening=world.render("opening", open=terms.open))
    if not terms.demand:
        return ""
    ruling = world.decide(
        GAME_MASTER,
        "rule",
        _RULING,
        _context(world, rehearsal, attempt.variant),
        deterministic=True,
        user=user,
        need=attempt.occasion.need,
        weekday=weekday,
        demand=terms.demand,
    )
    if not ruling or ruling.can:
        return ""
    return one_line(ruling.reason) or terms.demand


def _context(world: WorldContext, rehearsal: Rehearsal, variant: str) -> str:
    return world.render("offer", feature=rehearsal.feature, variant=rehearsal.variants[variant])
