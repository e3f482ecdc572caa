"""A town's days. What one resident knows reaches another only as words said to them."""

from collections import Counter
from typing import Any

from devteam.worlds.context import Importance, form, one_line, one_of, text_of
from devteam.worlds.town.days import MOST_SEEN, TownDays
from devteam.worlds.town.interviews import interview
from devteam.worlds.town.plans import KEEP, Plans
from devteam.worlds.town.schema import HOME, Resident, place_of, thing_of
from devteam.worlds.town.state import Activity, Appointment, Day
from devteam.worlds.town.talk import LONGEST_LINE, Talk, topic_for

_OWN_NEWS = 10  # Its importance.
Scene = dict[str, Activity]  # What each resident at one place is doing.


class TownRules(TownDays[Day]):
    def begin(self) -> Day:
        return Day(next="arrive")

    @property
    def _sources(self) -> set[str]:
        return {news.source for news in self._town.news.values()}

    @property
    def _plans(self) -> Plans:
        return Plans(self._world, self._town, self._context)

    @property
    def _stops(self) -> list[int]:
        """Those who share a home meet there once the day is over."""
        households = Counter(me.household for me in self._people.values() if me.household)
        is_shared = any(size > 1 for size in households.values())
        return [*self._town.hours, *([self._town.hours[-1] + 1] if is_shared else [])]

    def _arrive(self, now: Day) -> str:
        for news in self._town.news.values():
            self._world.remember(self._people[news.source].key, news.text, _OWN_NEWS, "note")
            if news.gathering and self._town.planning:
                now.appointments.append(Appointment(who=news.source, **news.gathering.model_dump()))
        return super()._arrive(now)

    def _plan(self, now: Day) -> str:
        for name, me in self._people.items():
            now.schedules[name], now.talked[name] = self._plans.for_today(now, me), []
            self._world.take_stock(me.key)
        now.hour, now.talked_at_home, now.discussed = self._town.hours[0], [], []
        return "meet"

    def _meet(self, now: Day) -> str:
        assert now.hour
        for incident in self._town.incidents:
            if (incident.day, incident.hour) == (now.day, now.hour):
                now.states[incident.spot], now.noticed[incident.spot] = incident.state, []
                self._world.tell("changed", text=f"{incident.spot}: {incident.state}")
        doing = {name: schedule.get(now.hour, Activity(spot=HOME)) for name, schedule in now.schedules.items()}
        self._world.tell(
            "moved",
            spots={name: activity.spot for name, activity in doing.items()},
            doing={name: activity.doing for name, activity in doing.items()},
            states=self._states(now, doing),
        )
        scenes: dict[tuple[str, str], Scene] = {}
        for name, activity in doing.items():
            place, household = place_of(activity.spot), self._people[name].household
            if place != HOME or household:
                scenes.setdefault((place, household or "" if place == HOME else ""), {})[name] = activity
        for (place, _), scene in scenes.items():
            self._gather(now, place, scene)
        return self._after_meeting(now, self._stops)

    def _states(self, now: Day, scene: Scene) -> dict[str, str]:
        """An object is in use by whoever is at it, unless something has happened to it."""
        busy = {one.spot: self._world.render("in_use", doing=one.doing) for one in scene.values() if one.spot != HOME}
        return busy | now.states

    def _gather(self, now: Day, place: str, scene: Scene) -> None:
        for name in scene:
            self._look_around(now, self._people[name], place, scene)
        present = list(scene)
        self._world.dice(now.step, place).shuffle(present)
        present.sort(key=self._sources.__contains__)  # Those with something to announce speak first.
        while self._town.dialogue and present:
            if partner := self._approach(now, self._people[present.pop()], present, place, scene):
                present.remove(partner)

    def _look_around(self, now: Day, me: Resident, place: str, scene: Scene) -> None:
        others = [(name, one.doing or thing_of(one.spot)) for name, one in scene.items() if name != me.name]
        if others:
            sight = self._world.render("memory_sight", place=place, others=others[:MOST_SEEN])
            self._world.remember(me.key, sight, None)
        for spot, witnesses in now.noticed.items():
            if place_of(spot) == place and me.name not in witnesses:
                witnesses.append(me.name)
                self._notice(now, me, spot)
        self._world.take_stock(me.key)

    def _notice(self, now: Day, me: Resident, spot: str) -> None:
        world, rest = self._world, self._plans.open_hours(now, me)
        moves = {f"{hour}:00 {place}": (hour, place) for hour in rest for place in (HOME, *self._town.places)}
        seen: dict[str, Any] = {"place": place_of(spot), "thing": thing_of(spot), "state": now.states[spot]}
        memory = world.render("memory_object", **seen)
        reply = form(importance=Importance, state=text_of(80), change=one_of([KEEP, *moves]))
        memories = world.recollect(me.key, memory)
        reaction = world.decide(me.key, "notice", reply, self._context, memories=memories, rest=rest, **seen)
        world.remember(me.key, memory, reaction.importance if reaction else None, "note")
        if reaction and (state := one_line(reaction.state)) and state != now.states[spot]:
            now.states[spot] = state
            world.tell("changed", me.name, f"{spot}: {state}")
        if reaction and reaction.change != KEEP:
            self._plans.move(now, me, *moves[reaction.change])

    def _may_talk(self, now: Day, me: str, other: str, place: str) -> bool:
        if place == HOME:
            return not {me, other} <= set(now.talked_at_home)
        if any(now.hour in now.promised(name, now.day) for name in (me, other)):
            return True
        has_time = all(len(now.talked[name]) < self._town.talks_a_day for name in (me, other))
        return other not in now.talked[me] and (has_time or not self._sources.isdisjoint((me, other)))

    def _approach(self, now: Day, me: Resident, present: list[str], place: str, scene: Scene) -> str | None:
        """Returns whom they talked to."""
        world, plans = self._world, self._plans
        free = [name for name in present if self._may_talk(now, me.name, name, place)][:MOST_SEEN]
        if not free:
            return None
        then, topic = next(iter(plans.open_hours(now, me).items()), None), topic_for(world, now, me, free)
        reply = form(
            talk_to=one_of(free),
            say=text_of(LONGEST_LINE),
            **({"then": one_of([KEEP, HOME, *self._town.places])} if then else {}),
        )
        choice = world.decide(
            me.key,
            "approach",
            reply,
            self._context,
            memories=world.recollect(me.key, world.render("recall_news", names=free)),
            place=place,
            others=[(name, me.knows.get(name, ""), scene[name].doing) for name in free],
            things={thing_of(spot): state for spot, state in now.states.items() if place_of(spot) == place},
            then=then,
            topic=topic,
        )
        if choice and then and choice.then != KEEP:
            plans.move(now, me, then[0], choice.then)
        if not choice or not choice.say.strip():
            return None
        other = self._people[choice.talk_to]
        now.discussed.append((me.name, other.name, topic))
        Talk(world, self._town, self._context, plans).hold(now, (me, other), one_line(choice.say), place)
        if place == HOME:
            now.talked_at_home += [me.name, other.name]
        else:
            now.talked[me.name].append(other.name)
            now.talked[other.name].append(me.name)
        return other.name

    def _interview(self, now: Day) -> None:
        interview(self._world, self._town, self._context)
