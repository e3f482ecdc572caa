"""A town's days. What one resident knows reaches another only as words said to them."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from langgraph.graph import END

from devteam.report.page import Part
from devteam.worlds.context import Figures, Importance, WorldContext, one_line, one_of, reply_schema, text_of
from devteam.worlds.town.findings import findings, residents_named
from devteam.worlds.town.plans import KEEP, Activity, Appointment, Plans, TownState
from devteam.worlds.town.schema import HOME, Resident, Town, place_of, thing_of
from devteam.worlds.town.talk import LONGEST_LINE, Talk, topic_for

_OWN_NEWS_IMPORTANCE = 10
_MOST_SEEN = 5  # Of the others at one place.
# The interview offers no names, as a model would pick one of them.
_RECOLLECTION = reply_schema(remembered=text_of(240), known=bool, answer=text_of(40))
_OPEN_ANSWER = reply_schema(answer=text_of(300))
Scene = dict[str, Activity]  # What each resident at one place is doing.


class TownRules:
    def __init__(self, world: WorldContext, town: Town) -> None:
        self._world, self._town, self._people = world, town, town.people
        self._news_sources = {news.source for news in town.news.values()}
        self.successors = {
            "arrive": ["plan"],
            "plan": ["meet"],
            "meet": ["meet", "plan", "interview"],
            "interview": [END],
        }

    def begin(self) -> TownState:
        return TownState(next="arrive")

    def steps(self) -> dict[str, Callable[[TownState], str]]:
        return {"arrive": self._arrive, "plan": self._plan, "meet": self._meet, "interview": self._interview}

    def findings(self) -> tuple[Figures, list[Part]]:
        return findings(self._town, self._world.events)

    @property
    def _context(self) -> str:
        return self._world.render("town", name=self._town.name, places=self._town.places)

    @property
    def _plans(self) -> Plans:
        return Plans(self._world, self._town, self._context)

    @property
    def _meeting_hours(self) -> list[int]:
        """Residents who share a home meet there an hour after the town's last stop."""
        hours = self._town.hours
        households = Counter(me.household for me in self._people.values() if me.household)
        return [*hours, hours[-1] + 1] if any(size > 1 for size in households.values()) else hours

    def _arrive(self, state: TownState) -> str:
        for news in self._town.news.values():
            self._world.remember(self._people[news.source].key, news.text, _OWN_NEWS_IMPORTANCE, "note")
            if news.gathering and self._town.planning:
                state.appointments.append(Appointment(who=news.source, **news.gathering.model_dump()))
        self._world.record("map", places=self._town.places, people=list(self._people))
        return "plan"

    def _plan(self, state: TownState) -> str:
        for name, me in self._people.items():
            state.schedules[name] = self._plans.for_today(state, me)
            state.talked[name] = []
            self._world.rate_and_reflect(me.key)
        state.hour, state.talked_at_home, state.discussed = self._town.hours[0], [], []
        return "meet"

    def _meet(self, state: TownState) -> str:
        assert state.hour
        for incident in self._town.incidents:
            if (incident.day, incident.hour) == (state.day, state.hour):
                state.object_states[incident.spot], state.noticed[incident.spot] = incident.state, []
                self._world.record("changed", "", f"{incident.spot}: {incident.state}")
        activities = {name: day.get(state.hour, Activity(spot=HOME)) for name, day in state.schedules.items()}
        self._record_moves(state, activities)
        for (place, _), scene in self._scenes(activities).items():
            self._gather(state, place, scene)
        if state.advance_within(self._meeting_hours):
            return "meet"
        if state.day == self._town.days:
            return "interview"
        state.day, state.hour = state.day + 1, None
        return "plan"

    def _record_moves(self, state: TownState, activities: dict[str, Activity]) -> None:
        """An object is in use by whoever is at it, unless an incident has changed it."""
        in_public = [activity for activity in activities.values() if activity.spot != HOME]
        in_use = {activity.spot: self._world.render("in_use", doing=activity.doing) for activity in in_public}
        self._world.record(
            "moved",
            spots={name: activity.spot for name, activity in activities.items()},
            doing={name: activity.doing for name, activity in activities.items()},
            states=in_use | state.object_states,
        )

    def _scenes(self, activities: dict[str, Activity]) -> dict[tuple[str, str], Scene]:
        """Who is together, by place and, at home, by household."""
        scenes: dict[tuple[str, str], Scene] = {}
        for name, activity in activities.items():
            place, household = place_of(activity.spot), self._people[name].household
            if place != HOME:
                scenes.setdefault((place, ""), {})[name] = activity
            elif household:
                scenes.setdefault((HOME, household), {})[name] = activity
        return scenes

    def _gather(self, state: TownState, place: str, scene: Scene) -> None:
        for name in scene:
            self._look_around(state, self._people[name], place, scene)
        present = list(scene)
        self._world.random(state.step, place).shuffle(present)
        # Speakers are taken from the end, so residents with news to announce speak first.
        present.sort(key=lambda name: name in self._news_sources)
        while self._town.dialogue and present:
            if partner := self._approach(state, self._people[present.pop()], present, place, scene):
                present.remove(partner)

    def _look_around(self, state: TownState, me: Resident, place: str, scene: Scene) -> None:
        others = [(name, one.doing or thing_of(one.spot)) for name, one in scene.items() if name != me.name]
        if others:
            sight = self._world.render("memory_sight", place=place, others=others[:_MOST_SEEN])
            self._world.remember(me.key, sight, None)
        for spot, witnesses in state.noticed.items():
            if place_of(spot) == place and me.name not in witnesses:
                witnesses.append(me.name)
                self._notice(state, me, spot)
        self._world.rate_and_reflect(me.key)

    def _notice(self, state: TownState, me: Resident, spot: str) -> None:
        world, rest = self._world, self._plans.open_hours(state, me)
        moves = {f"{hour}:00 {place}": (hour, place) for hour in rest for place in (HOME, *self._town.places)}
        seen: dict[str, Any] = {"place": place_of(spot), "thing": thing_of(spot), "state": state.object_states[spot]}
        memory = world.render("memory_object", **seen)
        schema = reply_schema(importance=Importance, state=text_of(80), change=one_of([KEEP, *moves]))
        memories = world.recollect(me.key, memory)
        reaction = world.decide(me.key, "notice", schema, self._context, memories=memories, rest=rest, **seen)
        world.remember(me.key, memory, reaction.importance if reaction else None, "note")
        if not reaction:
            return
        if (changed := one_line(reaction.state)) and changed != state.object_states[spot]:
            state.object_states[spot] = changed
            world.record("changed", me.name, f"{spot}: {changed}")
        if reaction.change != KEEP:
            self._plans.move(state, me, *moves[reaction.change])

    def _may_talk(self, state: TownState, me: str, other: str, place: str) -> bool:
        if place == HOME:
            return not {me, other} <= set(state.talked_at_home)
        if any(state.hour in state.promised(name, state.day) for name in (me, other)):
            return True
        has_time = all(len(state.talked[name]) < self._town.talks_a_day for name in (me, other))
        return other not in state.talked[me] and (has_time or not self._news_sources.isdisjoint((me, other)))

    def _approach(self, state: TownState, me: Resident, present: list[str], place: str, scene: Scene) -> str | None:
        """A resident may start a talk with one of `present`. Returns the partner's name."""
        world, plans = self._world, self._plans
        free = [name for name in present if self._may_talk(state, me.name, name, place)][:_MOST_SEEN]
        if not free:
            return None
        next_stop = next(iter(plans.open_hours(state, me).items()), None)
        topic = topic_for(world, state, me, free)
        schema = reply_schema(
            talk_to=one_of(free),
            say=text_of(LONGEST_LINE),
            **({"then": one_of([KEEP, HOME, *self._town.places])} if next_stop else {}),
        )
        choice = world.decide(
            me.key,
            "approach",
            schema,
            self._context,
            memories=world.recollect(me.key, world.render("recall_news", names=free)),
            place=place,
            others=[(name, me.knows.get(name, ""), scene[name].doing) for name in free],
            things={thing_of(spot): text for spot, text in state.object_states.items() if place_of(spot) == place},
            then=next_stop,
            topic=topic,
        )
        if choice and next_stop and choice.then != KEEP:
            plans.move(state, me, next_stop[0], choice.then)
        if not choice or not choice.say.strip():
            return None
        other = self._people[choice.talk_to]
        state.discussed.append((me.name, other.name, topic))
        Talk(world, self._town, self._context, plans).hold(state, (me, other), one_line(choice.say), place)
        if place == HOME:
            state.talked_at_home += [me.name, other.name]
        else:
            state.talked[me.name].append(other.name)
            state.talked[other.name].append(me.name)
        return other.name

    def _interview(self, state: TownState) -> str:
        """Measures what each resident knows at the end."""
        for number, me in enumerate(self._people.values()):
            for key, news in self._town.news.items():
                self._ask_about_news(me, key, news.question)
            if number < self._town.interviewed:
                for question in self._town.questions:
                    self._ask_open_question(me, question)
        return END

    def _ask_about_news(self, me: Resident, news: str, question: str) -> None:
        world = self._world
        memories = world.recollect(me.key, question, relevant_only=True)
        said = world.decide(
            me.key, "recollect", _RECOLLECTION, self._context, memories=memories, deterministic=True, question=question
        )
        claim = one_line(said.answer) if said and said.known else ""
        remembered = one_line(said.remembered) if said else ""
        names = residents_named(claim, me.name, list(self._people))
        world.record("recounted", me.name, claim, news=news, names=names, remembered=remembered)

    def _ask_open_question(self, me: Resident, question: str) -> None:
        world = self._world
        memories = world.recollect(me.key, question)
        if said := world.decide(me.key, "interview", _OPEN_ANSWER, self._context, memories=memories, question=question):
            world.record("answered", me.name, one_line(said.answer), question=question, about=me.about)
