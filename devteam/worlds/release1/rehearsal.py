"""The first release's rehearsal, in which every use succeeds."""

from collections.abc import Callable
from typing import Literal

from devteam.worlds.context import form, one_line, text_of
from devteam.worlds.rehearsal.rules import RehearsalRules
from devteam.worlds.rehearsal.schema import Occasion, User, key_in
from devteam.worlds.rehearsal.state import Day

_IMPORTANCE = 5
_MOVE = form(steps=text_of(140), thought=text_of(160), action=Literal["use", "skip", "quit"], bothered=bool)


class FirstRehearsalRules(RehearsalRules):
    def begin(self) -> Day:
        return Day(next="live")

    def steps(self) -> dict[str, Callable[[Day], str | None]]:
        return {"live": self._live, "analyse": self._analyse}

    def _remind(self, now: Day, variant: str) -> None:
        pass

    def _meet_need(self, now: Day, user: User, variant: str, occasion: Occasion) -> None:
        world, me, need = self._world, key_in(user, variant), occasion.need
        if me in now.gone:
            return
        world.reflect(me)
        if move := world.decide(me, "act", _MOVE, self._offer(variant), recall=need, need=need):
            thought = one_line(f"{move.steps.rstrip('. ')}. {move.thought}")
            source = world.tell(
                "acted", user.name, thought, variant=variant, need=need, action=move.action, bothered=move.bothered
            )
            memory = world.render("memory_act", need=need, action=move.action, thought=thought)
            world.remember(me, memory, _IMPORTANCE, source=f"event {source}")
            now.gone += [me] if move.action == "quit" else []
