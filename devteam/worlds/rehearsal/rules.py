"""A rehearsal's days. Every variant gets the same needs on the same days, so that they can be compared."""

from collections.abc import Callable
from typing import Literal

from devteam.report.page import Part
from devteam.worlds.context import Figures, Importance, WorldContext, form, one_line, one_of, text_of
from devteam.worlds.rehearsal.analyst import find_themes
from devteam.worlds.rehearsal.findings import findings
from devteam.worlds.rehearsal.game_master import obstacle, read_terms
from devteam.worlds.rehearsal.schema import Occasion, Rehearsal, User, key_in
from devteam.worlds.rehearsal.state import Attempt, Day

_REMARK = form(say=text_of(160), importance=Importance)


class RehearsalRules:
    def __init__(self, world: WorldContext, rehearsal: Rehearsal) -> None:
        self._world, self._rehearsal = world, rehearsal
        self._users = {user.name: user for user in rehearsal.users}

    def begin(self) -> Day:
        first = self._rehearsal.users[: self._rehearsal.first_users]
        return Day(next="read", aware=[key_in(user, name) for name in self._rehearsal.variants for user in first])

    def steps(self) -> dict[str, Callable[[Day], str | None]]:
        return {"read": self._read, "live": self._live, "analyse": self._analyse}

    def findings(self) -> tuple[Figures, list[Part]]:
        needy = [user.name for day in range(1, self._rehearsal.days + 1) for user, _ in self._needs(day)]
        return findings(self._rehearsal, self._world.told, needy)

    def _read(self, now: Day) -> str:
        now.terms = {name: read_terms(self._world, self._rehearsal, name) for name in self._rehearsal.variants}
        return "live"

    def _live(self, now: Day) -> str:
        """After the last day no need arises, but what users set out to do still happens."""
        for variant in self._rehearsal.variants:
            if now.day <= self._rehearsal.days:
                self._remind(now, variant)
                for user, occasion in self._needs(now.day):
                    self._meet_need(now, user, variant, occasion)
            due = [attempt for attempt in now.attempts if (attempt.day, attempt.variant) == (now.day, variant)]
            for attempt in sorted(due, key=lambda attempt: attempt.hour):
                now.attempts.remove(attempt)
                now.hour = attempt.hour
                self._try(now, self._users[attempt.who], attempt)
            now.hour = None
        if now.day >= self._rehearsal.days and not now.attempts:
            return "analyse"
        now.day += 1
        return "live"

    def _analyse(self, now: Day) -> None:
        for variant in self._rehearsal.variants:
            find_themes(self._world, variant)

    def _needs(self, day: int) -> list[tuple[User, Occasion]]:
        needs = []
        for user in self._rehearsal.users:
            dice = self._world.dice(day, user.name)
            if dice.random() < self._rehearsal.chance:
                occasion = dice.choice(self._rehearsal.occasions)
                needs.append((user, Occasion(need=occasion) if isinstance(occasion, str) else occasion))
        return needs

    def _offer(self, variant: str) -> str:
        return self._world.render("feature", feature=self._rehearsal.feature, variant=self._rehearsal.variants[variant])

    def _remind(self, now: Day, variant: str) -> None:
        reminder = self._rehearsal.reminders.get(variant)
        if reminder and now.day % reminder.every == 0:
            source = self._world.tell("reminded", "", reminder.text, variant=variant)
            for user in self._rehearsal.users:
                self._inform(
                    now, key_in(user, variant), self._world.render("memory_reminder", text=reminder.text), source
                )

    def _inform(self, now: Day, who: str, text: str, event: str) -> None:
        if who not in now.gone:
            now.aware += [] if who in now.aware else [who]
            self._world.remember(who, text, None, "note", f"event {event}")

    def _meet_need(self, now: Day, user: User, variant: str, occasion: Occasion) -> None:
        world, rehearsal, me, need = self._world, self._rehearsal, key_in(user, variant), occasion.need
        if me in now.gone or me not in now.aware:
            return
        world.take_stock(me)
        days = {day: rehearsal.weekday(day) for day in range(now.day, now.day + rehearsal.patience)}
        free = {day: [hour for hour in rehearsal.hours if user.is_free(days[day], hour)] for day in days}
        moments = {f"{days[day]} {hour}:00": (day, hour) for day in days for hour in free[day]}
        reply = form(
            thought=text_of(200),
            action=Literal["use", "skip", "quit"] if moments else Literal["skip", "quit"],
            **({"when": one_of(list(moments))} if moments else {}),
            bothered=bool,
            importance=Importance,
        )
        move = world.decide(
            me,
            "consider",
            reply,
            self._offer(variant),
            memories=world.recollect(me, need),
            need=need,
            weekday=days[now.day],
            free={days[day]: hours for day, hours in free.items()},
            has_time=bool(moments),
        )
        if not move:
            return
        thought = one_line(move.thought)
        source = world.tell(
            "acted", user.name, thought, variant=variant, need=need, action=move.action, bothered=move.bothered
        )
        memory = world.render("memory_act", need=need, action=move.action, thought=thought)
        world.remember(me, memory, move.importance, source=f"event {source}")
        if move.action == "use":
            day, hour = moments[move.when]
            now.attempts.append(Attempt(who=user.name, variant=variant, occasion=occasion, day=day, hour=hour))
        now.gone += [me] if move.action == "quit" else []

    def _try(self, now: Day, user: User, attempt: Attempt) -> None:
        world, variant, thing = self._world, attempt.variant, attempt.occasion.borrow
        lender = self._lender(now, user, attempt) if thing else None
        if thing and not lender:
            failure = world.render("no_lender", thing=thing)
        else:
            failure = obstacle(world, self._rehearsal, now.terms[variant], user, attempt)
        weekday, need = self._rehearsal.weekday(now.day), attempt.occasion.need
        lent_by = lender.name if lender and not failure else ""
        source = world.tell(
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
            self._inform(now, key_in(lender, variant), world.render("memory_lent", thing=thing, name=user.name), source)
        self._talk_of(
            now, user, variant, world.render("memory_attempt", weekday=weekday, need=need, failure=failure), source
        )

    def _lender(self, now: Day, user: User, attempt: Attempt) -> User | None:
        members = set(now.aware) - set(now.gone)
        owners = self._rehearsal.owners(attempt.occasion.borrow)
        able = [owner for owner in owners if owner != user and key_in(owner, attempt.variant) in members]
        return self._world.dice(now.day, user.name, "lender").choice(able) if able else None

    def _talk_of(self, now: Day, user: User, variant: str, outcome: str, event: str) -> None:
        """They tell another user, drawn by lot, who thereby knows of the feature."""
        world, me = self._world, key_in(user, variant)
        others = [other for other in self._rehearsal.users if other != user]
        listener = world.dice(now.day, user.name, "listener").choice(others) if others else None
        remark = listener and world.decide(
            me, "remark", _REMARK, self._offer(variant), outcome=outcome, other=listener.name
        )
        world.remember(me, outcome, remark.importance if remark else None, "note", f"event {event}")
        if listener and remark and (line := one_line(remark.say)):
            source = world.tell("said", user.name, line, variant=variant, to=listener.name)
            self._inform(
                now, key_in(listener, variant), world.render("memory_heard", name=user.name, line=line), source
            )
