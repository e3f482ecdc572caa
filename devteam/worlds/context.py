"""What the steps of a world work with: its agents, its clock, its dice and its record."""

import random
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, create_model

from devteam.agent.answers import at_most
from devteam.agent.prompt import Prompt, Section
from devteam.agent.reflection import reflect_if_due
from devteam.core.errors import Unavailable, UnusableReply
from devteam.core.events import Called, Finished, Happened
from devteam.memory.store import Kind, Record
from devteam.workflow.langgraph_ import WorkflowState
from devteam.workflow.run_context import RunContext
from devteam.worlds.recollection import answer_from_memory, recollection
from devteam.worlds.schema import World

Answer = TypeVar("Answer", bound=BaseModel)
Figures = dict[str, float | None]
Told = Callable[[str], list[Happened]]
Importance = Literal[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
_LONGEST_TEXT, _FEWEST_DECISIONS = 600, 10
_UNRATED, _RATED_AT_ONCE = 1, 6


class WorldState(WorkflowState):
    """The part of its state that every world has. `next` names the step to come."""

    next: str
    day: int = 1
    hour: int | None = None
    unrated: dict[str, list[tuple[Kind, str]]] = {}  # Each person's memories that wait for their importance.

    def advance_within(self, hours: Sequence[int]) -> bool:
        """Moves the clock to the next of these hours. False if the day has none left."""
        later = [hour for hour in hours if hour > (self.hour or 0)]
        self.hour = later[0] if later else self.hour
        return bool(later)


def one_of(choices: Sequence[Any]) -> Any:
    return Literal[tuple(choices)]


def text_of(characters: int) -> Any:
    return Annotated[str, at_most(characters)]


def list_of(kind: Any, most: int, least: int = 1) -> Any:
    """As with `at_most`, only a server that follows schemas is held to the upper end."""
    return Annotated[list[kind], Field(min_length=least, json_schema_extra={"maxItems": most})]


def form(**fields: Any) -> type[Any]:
    """A reply's schema, for choices that only the moment decides."""
    return create_model("Reply", **{name: (kind, ...) for name, kind in fields.items()})  # type: ignore[call-overload,no-any-return]


def map_of(kinds: Mapping[str, Any]) -> type[Any]:
    """The same for keys that users chose, which could clash with pydantic's own names. `values_in` reads it."""
    fields = {f"field_{number}": (kind, Field(alias=name)) for number, (name, kind) in enumerate(kinds.items())}
    return create_model("Entries", **fields)  # type: ignore[call-overload,no-any-return]


def values_in(entries: BaseModel) -> dict[str, Any]:
    return entries.model_dump(by_alias=True)


def one_line(text: str) -> str:
    return " ".join(text.split())[:_LONGEST_TEXT]


class WorldContext:
    def __init__(self, run: RunContext, world: World) -> None:
        self._run, self._world, self._log = run, world, run.log
        self._told = {event.key for event in self._log.of(Happened)}
        self._now, self._count = WorldState(next=""), 0
        self._last_cause = ""

    def enter(self, now: WorldState) -> None:
        """Keys count from the step's start, so a step that runs again finds its own calls and events."""
        self._now, self._count = now, 0
        self._run.agents.memory.clock = lambda: ((now.day - 1) * 24 + (now.hour or 0)) * 3600.0
        self._run.agents.memory.refreshes = self._world.rules == 1

    def dice(self, *about: object) -> random.Random:
        return random.Random(repr((self._run.settings.seed, *about)))

    def render(self, name: str, /, **values: Any) -> str:
        return self._run.agents.render(name, day=self._now.day, hour=self._now.hour, **values)

    def recollect(self, who: str, query: str, *, as_answer: bool = False) -> Section | None:
        if not self._run.agents[who].remembers:
            return None
        return (answer_from_memory if as_answer else recollection)(self._run.agents.memory, who, query)

    def notes(self, who: str, least_importance: int) -> list[str]:
        """What a person has learned, the most important first. Among equals, the earliest."""
        records = self._run.agents.memory.of_kind(who, "note") if self._run.agents[who].remembers else []
        records.sort(key=lambda record: (-record.importance, record.id))
        return [record.text for record in records if record.importance >= least_importance]

    def decide(
        self,
        who: str,
        phase: str,
        schema: type[Answer],
        context: str,
        /,
        *,
        memories: Section | None = None,
        recall: str = "",
        is_exact: bool = False,
        **values: Any,
    ) -> Answer | None:
        """None, and a counted fallback, if the reply stays unusable. What `is_exact` is not left to chance."""
        agent = self._run.agents[who]
        # Notes get a far larger share of the window, which a slow model would take minutes to read.
        section = "memories" if agent.role.profile == "small" else "notes"
        prompt = Prompt(
            self._key(),
            phase,
            context,
            self.render(phase, **values),
            sections={section: memories} if memories else {},
            recall=recall,
            temperature=0 if is_exact and agent.role.temperature is not None else None,
        )
        answer = None
        try:
            answer = agent.ask_for(schema, prompt)
        except UnusableReply as error:
            self.tell("fallback", who, phase)
            self._last_cause = str(error)
            self.stop_if_mostly_fallbacks(_FEWEST_DECISIONS)
        return answer

    def stop_if_mostly_fallbacks(self, fewest_decisions: int) -> None:
        """Such a run would show our defaults, and not the model. After a resume, the count starts again."""
        since = max((event.seconds for event in self._log.of(Finished)), default=-1)
        decisions = len({call.key.rpartition("#")[0] for call in self._log.of(Called) if call.seconds > since})
        fallbacks = sum(event.seconds > since for event in self.told("fallback"))
        if decisions >= fewest_decisions and fallbacks > decisions * self._run.settings.max_fallback_share:
            raise Unavailable(
                f"{fallbacks} of {decisions} decisions fell back to a default. {self._last_cause} "
                "Use another --model, or raise max_fallback_share in devteam.toml."
            )

    def reflect(self, who: str) -> None:
        if self._world.reflection and not reflect_if_due(self._run.agents[who], self._key()):
            self.tell("fallback", who, "reflect")

    def remember(
        self, who: str, text: str, importance: int | None, kind: Kind = "observation", source: str = ""
    ) -> None:
        """Without an importance, the memory waits for `take_stock` to have it rated."""
        if not self._run.agents[who].remembers or not text:
            return
        if importance is None:
            self._now.unrated.setdefault(who, []).append((kind, text))
        project, sources = self._run.record.project, [source] if source else []
        self._run.agents.memory.remember(
            Record(owner=who, project=project, kind=kind, text=text, importance=importance or _UNRATED, sources=sources)
        )

    def rate_waiting(self, who: str, importance: int) -> None:
        """For a score that came with another reply."""
        for kind, text in self._now.unrated.pop(who, []):
            self.remember(who, text, importance, kind)

    def take_stock(self, who: str) -> None:
        """Rates the waiting memories once they fill a batch, and reflects if enough has happened."""
        if len(self._now.unrated.get(who, ())) >= _RATED_AT_ONCE:
            waiting = self._now.unrated.pop(who)
            reply = form(ratings=list_of(Importance, len(waiting), len(waiting)))
            texts = [text for _, text in waiting]
            rated = self.decide(who, "weigh", reply, self.render("reflect_context"), is_exact=True, texts=texts)
            for (kind, text), importance in zip(waiting, rated.ratings if rated else (), strict=False):
                self.remember(who, text, importance, kind)
        self.reflect(who)

    def tell(self, what: str, who: str = "", text: str = "", /, **facts: Any) -> str:
        """Logs an event, and returns its key."""
        key, now = self._key(), self._now
        if key not in self._told:
            self._log.emit(Happened(key=key, what=what, day=now.day, hour=now.hour, who=who, text=text, facts=facts))
        return key

    def told(self, what: str) -> list[Happened]:
        return [event for event in self._log.of(Happened) if event.what == what]

    @property
    def decisions(self) -> int:
        return len({call.key.rpartition("#")[0] for call in self._log.of(Called)})

    def _key(self) -> str:
        self._count += 1
        return f"{self._now.step}.{self._count}"
