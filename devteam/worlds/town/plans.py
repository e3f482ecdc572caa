"""A resident's day: planned in the morning, bound by promises, and changed by what they see."""

from devteam.worlds.context import Importance, WorldContext, form, one_line, one_of, text_of
from devteam.worlds.town.schema import Resident, Town, place_of
from devteam.worlds.town.state import Activity, Appointment, Day

KEEP = "keep my plan"


class Plans:
    def __init__(self, world: WorldContext, town: Town, context: str) -> None:
        self._world, self._town, self._context = world, town, context

    def for_today(self, now: Day, me: Resident) -> dict[int, Activity]:
        """Without a plan, a resident keeps to their routine and their promises."""
        world, town, promised = self._world, self._town, now.promised(me.name, now.day)
        usual = {
            hour: Activity(spot=town.first_spot(promised.get(hour) or me.usual_place(hour))) for hour in town.hours
        }
        if not town.planning:
            return usual
        hours = {
            f"{hour}:00": form(
                at=one_of([spot for spot in town.spots if promised.get(hour) in (None, place_of(spot))]),
                doing=text_of(40),
            )
            for hour in town.hours
        }
        reply = world.decide(
            me.key,
            "schedule",
            form(plan=text_of(200), importance=Importance, **hours),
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
        world.tell("planned", me.name, plan, hours={str(hour): slot.model_dump() for hour, slot in schedule.items()})
        world.remember(me.key, world.render("memory_plan", plan=plan), reply.importance, "plan")
        return schedule

    def promise(self, now: Day, appointment: Appointment, importance: int, source: str) -> None:
        """An earlier promise for the same hour stands."""
        me, when = self._town.people[appointment.who], (appointment.day, appointment.hour)
        if when <= (now.day, now.hour or 0) or appointment.hour in now.promised(me.name, appointment.day):
            return
        now.appointments.append(appointment)
        text = self._world.render("memory_promise", promise=appointment)
        self._world.tell("promised", me.name, text, place=appointment.place, on=when)
        self._world.remember(me.key, text, importance, "plan", source)
        if appointment.day == now.day:
            self.move(now, me, appointment.hour, appointment.place)

    def open_hours(self, now: Day, me: Resident) -> dict[int, str]:
        """The rest of the day's plan, as far as it may still change."""
        promised = now.promised(me.name, now.day)
        return {
            hour: place_of(activity.spot)
            for hour, activity in now.schedules[me.name].items()
            if self._town.planning and hour > (now.hour or 0) and hour not in promised
        }

    def move(self, now: Day, me: Resident, hour: int, place: str) -> None:
        if place != place_of(now.schedules[me.name][hour].spot):
            now.schedules[me.name][hour] = Activity(spot=self._town.first_spot(place))
            self._world.tell("replanned", me.name, f"{hour}:00 {place}")
