"""A rehearsal's days. Every variant gets the same needs on the same days, so that they can be compared."""

from collections.abc import Callable
from typing import Literal

from langgraph.graph import END

from devteam.core.events import Happened
from devteam.report.page import Part
from devteam.worlds.context import (
    Figures,
    Importance,
    WorldContext,
    WorldState,
    list_of,
    one_line,
    one_of,
    reply_schema,
    text_of,
)
from devteam.worlds.rehearsal.findings import complaints_about, findings
from devteam.worlds.rehearsal.game_master import Attempt, Terms, obstacle, read_terms
from devteam.worlds.rehearsal.schema import ANALYST, Occasion, Rehearsal, User, agent_key

_REMARK = reply_schema(say=text_of(160), importance=Importance)
_MOST_THEMES, _MOST_CITED = 3, 6


class RehearsalState(WorldState):
    aware: list[str] = []  # The keys of the agents who know of the feature.
    quit: list[str] = []  # The keys of the agents who have quit it.
    terms: dict[str, Terms] = {}  # By variant.
    attempts: list[Attempt] = []  # Planned, and still to come.


class RehearsalRules:
    def __init__(self, world: WorldContext, rehearsal: Rehearsal) -> None:
        self._world, self._rehearsal = world, rehearsal
        self._users = {user.name: user for user in rehearsal.users}
        self.successors = {"read": ["live"], "live": ["live", "analyse"], "analyse": [END]}

    def begin(self) -> RehearsalState:
        first = self._rehearsal.users[: self._rehearsal.first_users]
        return RehearsalState(
            next="read", aware=[agent_key(user, name) for name in self._rehearsal.variants for user in first]
        )

    def steps(self) -> dict[str, Callable[[RehearsalState], str]]:
        return {"read": self._read, "live": self._live, "analyse": self._analyse}

    def findings(self) -> tuple[Figures, list[Part]]:
        needy = [user.name for day in range(1, self._rehearsal.days + 1) for user, _ in self._needs(day)]
        return findings(self._rehearsal, self._world.events, needy)

    def _read(self, state: RehearsalState) -> str:
        state.terms = {name: read_terms(self._world, self._rehearsal, name) for name in self._rehearsal.variants}
        return "live"

    def _live(self, state: RehearsalState) -> str:
        """After the last day no need arises, but what users set out to do still happens."""
        for variant in self._rehearsal.variants:
            if state.day <= self._rehearsal.days:
                self._remind(state, variant)
                for user, occasion in self._needs(state.day):
                    self._meet_need(state, user, variant, occasion)
            due = [attempt for attempt in state.attempts if (attempt.day, attempt.variant) == (state.day, variant)]
            for attempt in sorted(due, key=lambda attempt: attempt.hour):
                state.attempts.remove(attempt)
                state.hour = attempt.hour
                self._try(state, self._users[attempt.who], attempt)
            state.hour = None
        if state.day >= self._rehearsal.days and not state.attempts:
            return "analyse"
        state.day += 1
        return "live"

    def _analyse(self, state: RehearsalState) -> str:
        for variant in self._rehearsal.variants:
            if complaints := complaints_about(variant, self._world.events):
                self._find_themes(variant, complaints)
        return END

    def _find_themes(self, variant: str, complaints: list[Happened]) -> None:
        """The analyst reads what happened to users and never the variant, so a theme has to come from the users."""
        world = self._world
        numbers = list_of(one_of(range(1, len(complaints) + 1)), _MOST_CITED)
        schema = reply_schema(themes=list_of(reply_schema(theme=text_of(240), remarks=numbers), _MOST_THEMES))
        remarks = [world.render("failure", failure=one) if one.what == "attempted" else one.text for one in complaints]
        analysis = world.decide(ANALYST, "analyse", schema, world.render("study"), remarks=remarks)
        for found in analysis.themes if analysis else []:
            cited = [complaints[number - 1].key for number in dict.fromkeys(found.remarks)]
            world.record("theme", ANALYST, one_line(found.theme), variant=variant, events=cited)

    def _needs(self, day: int) -> list[tuple[User, Occasion]]:
        needs = []
        for user in self._rehearsal.users:
            random = self._world.random(day, user.name)
            if random.random() < self._rehearsal.chance:
                occasion = random.choice(self._rehearsal.occasions)
                needs.append((user, Occasion(need=occasion) if isinstance(occasion, str) else occasion))
        return needs

    def _offer(self, variant: str) -> str:
        return self._world.render("feature", feature=self._rehearsal.feature, variant=self._rehearsal.variants[variant])

    def _remind(self, state: RehearsalState, variant: str) -> None:
        reminder = self._rehearsal.reminders.get(variant)
        if reminder and state.day % reminder.every == 0:
            event = self._world.record("reminded", "", reminder.text, variant=variant)
            memory = self._world.render("memory_reminder", text=reminder.text)
            for user in self._rehearsal.users:
                self._inform(state, agent_key(user, variant), memory, event)

    def _inform(self, state: RehearsalState, who: str, text: str, event: str) -> None:
        """Tells an agent something about the feature, unless they have quit it."""
        if who in state.quit:
            return
        if who not in state.aware:
            state.aware.append(who)
        self._world.remember(who, text, None, "note", event)

    def _meet_need(self, state: RehearsalState, user: User, variant: str, occasion: Occasion) -> None:
        world, rehearsal, me, need = self._world, self._rehearsal, agent_key(user, variant), occasion.need
        if me in state.quit or me not in state.aware:
            return
        world.rate_and_reflect(me)
        days = {day: rehearsal.weekday(day) for day in range(state.day, state.day + rehearsal.patience)}
        free = {day: [hour for hour in rehearsal.hours if user.is_free(days[day], hour)] for day in days}
        moments = {f"{days[day]} {hour}:00": (day, hour) for day in days for hour in free[day]}
        schema = reply_schema(
            thought=text_of(200),
            action=Literal["use", "skip", "quit"] if moments else Literal["skip", "quit"],
            **({"when": one_of(list(moments))} if moments else {}),
            bothered=bool,
            importance=Importance,
        )
        choice = world.decide(
            me,
            "consider",
            schema,
            self._offer(variant),
            memories=world.recollect(me, need),
            need=need,
            weekday=days[state.day],
            free={days[day]: hours for day, hours in free.items()},
            has_time=bool(moments),
        )
        if not choice:
            return
        thought = one_line(choice.thought)
        event = world.record(
            "acted", user.name, thought, variant=variant, need=need, action=choice.action, bothered=choice.bothered
        )
        memory = world.render("memory_act", need=need, action=choice.action, thought=thought)
        world.remember(me, memory, choice.importance, event=event)
        if choice.action == "use":
            day, hour = moments[choice.when]
            state.attempts.append(Attempt(who=user.name, variant=variant, occasion=occasion, day=day, hour=hour))
        elif choice.action == "quit":
            state.quit.append(me)

    def _try(self, state: RehearsalState, user: User, attempt: Attempt) -> None:
        world, variant, thing = self._world, attempt.variant, attempt.occasion.borrow
        lender = self._lender(state, user, attempt) if thing else None
        if thing and not lender:
            failure = world.render("no_lender", thing=thing)
        else:
            failure = obstacle(world, self._rehearsal, state.terms[variant], user, attempt)
        weekday, need = self._rehearsal.weekday(state.day), attempt.occasion.need
        lent_by = lender.name if lender and not failure else ""
        event = world.record(
            "attempted",
            user.name,
            failure,
            variant=variant,
            need=need,
            weekday=weekday,
            worked=not failure,
            lender=lent_by,
        )
        if lender and not failure:
            self._inform(
                state, agent_key(lender, variant), world.render("memory_lent", thing=thing, name=user.name), event
            )
        outcome = world.render("memory_attempt", weekday=weekday, need=need, failure=failure)
        self._tell_another_user(state, user, variant, outcome, event)

    def _lender(self, state: RehearsalState, user: User, attempt: Attempt) -> User | None:
        members = set(state.aware) - set(state.quit)
        owners = self._rehearsal.owners(attempt.occasion.borrow)
        able = [owner for owner in owners if owner != user and agent_key(owner, attempt.variant) in members]
        return self._world.random(state.day, user.name, "lender").choice(able) if able else None

    def _tell_another_user(self, state: RehearsalState, user: User, variant: str, outcome: str, event: str) -> None:
        """The listener is drawn by lot, and from then on knows of the feature."""
        world, me = self._world, agent_key(user, variant)
        others = [other for other in self._rehearsal.users if other != user]
        listener = world.random(state.day, user.name, "listener").choice(others) if others else None
        remark = listener and world.decide(
            me, "remark", _REMARK, self._offer(variant), outcome=outcome, other=listener.name
        )
        world.remember(me, outcome, remark.importance if remark else None, "note", event)
        if listener and remark and (line := one_line(remark.say)):
            said = world.record("said", user.name, line, variant=variant, to=listener.name)
            memory = world.render("memory_heard", name=user.name, line=line)
            self._inform(state, agent_key(listener, variant), memory, said)
