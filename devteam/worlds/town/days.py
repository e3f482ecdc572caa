"""The course of a town's days, which every release's rules share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from devteam.report.page import Part
from devteam.worlds.context import Figures, WorldContext, WorldState
from devteam.worlds.town.findings import findings
from devteam.worlds.town.schema import Town

State = TypeVar("State", bound=WorldState)
MOST_SEEN = 5  # Of the others at one place.


class TownDays(ABC, Generic[State]):
    def __init__(self, world: WorldContext, town: Town) -> None:
        self._world, self._town, self._people = world, town, town.people

    def steps(self) -> dict[str, Callable[[State], str | None]]:
        return {"arrive": self._arrive, "plan": self._plan, "meet": self._meet, "interview": self._interview}

    def findings(self) -> tuple[Figures, list[Part]]:
        return findings(self._town, self._world.told)

    @property
    def _context(self) -> str:
        return self._world.render("town", name=self._town.name, places=self._town.places)

    def _arrive(self, now: State) -> str:
        self._world.tell("map", places=self._town.places, people=list(self._people))
        return "plan"

    def _after_meeting(self, now: State, stops: Sequence[int]) -> str:
        if now.advance_within(stops):
            return "meet"
        if now.day == self._town.days:
            return "interview"
        now.day, now.hour = now.day + 1, None
        return "plan"

    @abstractmethod
    def _plan(self, now: State) -> str: ...

    @abstractmethod
    def _meet(self, now: State) -> str: ...

    @abstractmethod
    def _interview(self, now: State) -> None: ...
