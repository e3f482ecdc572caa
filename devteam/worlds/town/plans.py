"""A town's state, and a resident's day: planned in the morning, bound by promises, and changed by what they see."""

from pydantic import BaseModel

from devteam.worlds.context import Importance, WorldContext, WorldState, one_line, one_of, reply_schema, text_of
from devteam.worlds.town.schema import Resident, Town, place_of

KEEP = "keep my plan"


class Activity(BaseModel):
    spot: str
    doing: str = ""


class Appointment(BaseModel):
    who: str
    day: int
    hour: int
    place: str


class TownState(WorldState):
    schedules: dict[str, dict[int, Activity]] = {}  # Today's, by resident and hour.
    appointments: list[Appointment] = []
    talked: dict[str, list[str]] = {}  # Whom each resident has talked to in public today.
    talked_at_home: list[str] = []
    discussed: list[tuple[str, str, str]] = []  # Today's topics, each as speaker, listener and note.
    object_states: dict[str, str] = {}  # By spot, for the objects that an incident has changed.
    noticed: dict[str, list[str]] = {}  # By spot, who has reacted to its latest incident.

    def promised(self, name: str, day: int) -> dict[int, str]:
        """The places at which a resident is expected, by the hour."""
        return {one.hour: one.place for one in self.appointments if (one.who, one.day) == (name, day)}


class Plans:
    def __init__(self, world: WorldContext, town: Town, context: str) -> None:
        self._world, self._town, self._context = world, town, context

    def for_today(self, state: TownState, me: Resident) -> dict[int, Activity]:
        """Without a plan, a resident keeps to their routine and their promises."""
        world, town, promised = self._world, self._town, state.promised(me.name, state.day)
        usual = {
            hour: Activity(spot=town.first_spot(promised.get(hour) or me.usual_place(hour))) for hour in town.hours
        }
        if not town.planning:
            return usual
        hours = {
            f"{hour}:00": reply_schema(
                at=one_of([spot for spot in town.spots if promised.get(hour) in (None, place_of(spot))]),
                doing=text_of(40),
            )
            for hour in town.hours
        }
        reply = world.decide(
            me.key,
            "schedule",
            reply_schema(plan=text_of(200), importance=Importance, **hours),
            self._context,
            memories=world.recollect(me.key, world.render("recall_plans")),
            usual={hour: place_of(activity.spot) for hour, activity in usual.items()},
            promised=promised,
        )
        if not reply:
            return usual
        slots = {hour: getattr(reply, f"{hour}:00") for hour in town.hours}
        schedule = {hour: Activity(spot=slot.at, doing=one_line(slot.doing)) for hour, slot in slots.items()}
        plan = one_line(reply.plan)
        world.record("planned", me.name, plan, hours={str(hour): slot.model_dump() for hour, slot in schedule.items()})
        world.remember(me.key, world.render("memory_plan", plan=plan), reply.importance, "plan")
        return schedule

    def promise(self, state: TownState, appointment: Appointment, importance: int, event: str) -> None:
        """Adds an appointment, unless it is in the past or the resident has already promised that hour."""
        me, when = self._town.people[appointment.who], (appointment.day, appointment.hour)
        if when <= (state.day, state.hour or 0) or appointment.hour in state.promised(me.name, appointment.day):
            return
        state.appointments.append(appointment)
        text = self._world.render("memory_promise", promise=appointment)
        self._world.record("promised", me.name, text, place=appointment.place, on=when)
        self._world.remember(me.key, text, importance, "plan", event)
        if appointment.day == state.day:
            self.move(state, me, appointment.hour, appointment.place)

    def open_hours(self, state: TownState, me: Resident) -> dict[int, str]:
        """The rest of the day's plan, as far as it may still change."""
        promised = state.promised(me.name, state.day)
        return {
            hour: place_of(activity.spot)
            for hour, activity in state.schedules[me.name].items()
            if self._town.planning and hour > (state.hour or 0) and hour not in promised
        }

    def move(self, state: TownState, me: Resident, hour: int, place: str) -> None:
        if place != place_of(state.schedules[me.name][hour].spot):
            state.schedules[me.name][hour] = Activity(spot=self._town.first_spot(place))
            self._world.record("replanned", me.name, f"{hour}:00 {place}")
