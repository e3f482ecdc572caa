"""What a town keeps from one step to the next."""

from pydantic import BaseModel

from devteam.worlds.context import WorldState


class Activity(BaseModel):
    spot: str
    doing: str = ""


class Appointment(BaseModel):
    who: str
    day: int
    hour: int
    place: str


class Day(WorldState):
    schedules: dict[str, dict[int, Activity]] = {}
    appointments: list[Appointment] = []
    talked: dict[str, list[str]] = {}  # Today, in public.
    talked_at_home: list[str] = []
    discussed: list[tuple[str, str, str]] = []  # Today: who, with whom, and which of their own notes.
    states: dict[str, str] = {}  # By spot, of the objects that are not as usual.
    noticed: dict[str, list[str]] = {}  # By spot, who has reacted to its latest incident.

    def promised(self, name: str, day: int) -> dict[int, str]:
        """The places at which a resident is expected, by the hour."""
        return {one.hour: one.place for one in self.appointments if (one.who, one.day) == (name, day)}
