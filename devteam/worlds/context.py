"""What the steps of a world work with: its agents, its clock, its random numbers and its event log."""

from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, create_model

from devteam.agent.answers import at_most
from devteam.agent.prompt import SECTION_SIZES, Prompt, Section
from devteam.agent.reflection import reflect_if_due
from devteam.core.errors import Unavailable, UnusableReply
from devteam.core.events import Called, Finished, Happened
from devteam.memory.store import Kind, Record
from devteam.team.profiles import limits_of
from devteam.workflow.run_context import RunContext
from devteam.worlds.recollection import recollection, relevant_memories
from devteam.worlds.schema import World

Answer = TypeVar("Answer", bound=BaseModel)
Figures = dict[str, float | None]
Events = Callable[[str], list[Happened]]  # Gives a run's events of one kind.
Importance = Literal[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
_LONGEST_TEXT = 600
_FEWEST_DECISIONS = 10  # Before a run can be stopped for its share of fallbacks.
_UNRATED_IMPORTANCE = 1
_RATING_BATCH = 6


class WorldState(BaseModel):
    """The state that every world has. `next` names the step to come."""

    next: str
    step: int = 0  # Each node adds one. The keys of model calls are made from it.
    day: int = 1
    hour: int | None = None
    unrated: dict[str, list[tuple[Kind, str]]] = {}  # Each agent's memories that wait for their importance.

    def advance_within(self, hours: Sequence[int]) -> bool:
        """Moves the clock to the next of `hours`. Returns False if the day has none left."""
        later = [hour for hour in hours if hour > (self.hour or 0)]
        if later:
            self.hour = later[0]
        return bool(later)


def reply_schema(**fields: Any) -> type[Any]:
    """A model with these required fields, for a reply whose choices depend on the moment."""
    return create_model("Reply", **{name: (kind, ...) for name, kind in fields.items()})  # type: ignore[call-overload,no-any-return]


def one_of(choices: Sequence[Any]) -> Any:
    return Literal[tuple(choices)]


def text_of(characters: int) -> Any:
    return Annotated[str, at_most(characters)]


def list_of(kind: Any, most: int, least: int = 1) -> Any:
    """A longer list is not refused: `most` only binds a server that follows schemas."""
    return Annotated[list[kind], Field(min_length=least, json_schema_extra={"maxItems": most})]


def map_of(kinds: Mapping[str, Any]) -> type[Any]:
    """A model whose keys a user chose, and which could clash with pydantic's own names. Read it with `values_in`."""
    fields = {f"field_{number}": (kind, Field(alias=name)) for number, (name, kind) in enumerate(kinds.items())}
    return create_model("Entries", **fields)  # type: ignore[call-overload,no-any-return]


def values_in(entries: BaseModel) -> dict[str, Any]:
    return entries.model_dump(by_alias=True)


def one_line(text: str) -> str:
    return " ".join(text.split())[:_LONGEST_TEXT]


class WorldContext:
    """`who` is an agent's key in every method but `record`, which takes a person's name."""

    def __init__(self, run: RunContext, world: World) -> None:
        self._run, self._world, self._log = run, world, run.log
        self._recorded_keys = {event.key for event in self._log.of(Happened)}
        self._state, self._keys_in_step = WorldState(next=""), 0
        self._last_refusal = ""

    def start_step(self, state: WorldState) -> None:
        """Keys count from the step's start, so a step that runs again finds its own calls and events."""
        self._state, self._keys_in_step = state, 0
        self._run.agents.memory.clock = lambda: ((state.day - 1) * 24 + (state.hour or 0)) * 3600.0
        self._run.agents.memory.refreshes = False

    def random(self, *purpose: object) -> Random:
        """A generator that gives the same numbers for the same seed and purpose."""
        return Random(repr((self._run.settings.seed, *purpose)))

    def render(self, name: str, /, **values: Any) -> str:
        return self._run.agents.render(name, day=self._state.day, hour=self._state.hour, **values)

    def recollect(self, who: str, query: str, *, relevant_only: bool = False) -> Section | None:
        """The memories to show in a prompt, or None if the agent has no memory."""
        agent = self._run.agents[who]
        if not agent.remembers:
            return None
        select = relevant_memories if relevant_only else recollection
        section = select(self._run.agents.memory, who, query)
        most = SECTION_SIZES["memories"] * limits_of(agent.role).section_scale
        return lambda room: section(min(room, most))

    def notes(self, who: str, least_importance: int) -> list[str]:
        """What an agent has learned, the most important first. Among equals, the earliest is first."""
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
        deterministic: bool = False,
        **values: Any,
    ) -> Answer | None:
        """Asks an agent the prompt named `phase`. If the reply stays unusable, counts a fallback and returns None."""
        agent = self._run.agents[who]
        prompt = Prompt(
            self._next_key(),
            phase,
            context,
            self.render(phase, **values),
            # A person has little else to go on, so their memories take the larger room that a team's notes get.
            sections={"notes": memories} if memories else {},
            temperature=0 if deterministic and agent.role.temperature is not None else None,
        )
        try:
            return agent.ask_for(schema, prompt)
        except UnusableReply as error:
            self.record("fallback", who, phase)
            self._last_refusal = str(error)
            self.stop_if_mostly_fallbacks(_FEWEST_DECISIONS)
            return None

    def count_decisions(self, since_seconds: float = -1) -> int:
        """A call and its retries are one decision."""
        return len({call.key.rpartition("#")[0] for call in self._log.of(Called) if call.seconds > since_seconds})

    def stop_if_mostly_fallbacks(self, fewest_decisions: int) -> None:
        """A run of fallbacks would show our defaults, and not the model. After a resume, the count starts again."""
        last_stop = max((event.seconds for event in self._log.of(Finished)), default=-1)
        decisions = self.count_decisions(last_stop)
        fallbacks = sum(event.seconds > last_stop for event in self.events("fallback"))
        if decisions >= fewest_decisions and fallbacks > decisions * self._run.settings.max_fallback_share:
            raise Unavailable(
                f"{fallbacks} of {decisions} decisions fell back to a default. {self._last_refusal} "
                "Use another --model, or raise max_fallback_share in devteam.toml."
            )

    def remember(
        self, who: str, text: str, importance: int | None, kind: Kind = "observation", event: str = ""
    ) -> None:
        """Without an importance, the memory waits to be rated. `event` is the key of the event that it comes from."""
        if not self._run.agents[who].remembers or not text:
            return
        if importance is None:
            self._state.unrated.setdefault(who, []).append((kind, text))
        record = Record(
            owner=who,
            project=self._run.record.project,
            kind=kind,
            text=text,
            importance=importance or _UNRATED_IMPORTANCE,
            sources=[f"event {event}"] if event else [],
        )
        self._run.agents.memory.remember(record)

    def rate_waiting(self, who: str, importance: int) -> None:
        """Gives all of an agent's unrated memories an importance that came with another reply."""
        for kind, text in self._state.unrated.pop(who, []):
            self.remember(who, text, importance, kind)

    def rate_and_reflect(self, who: str) -> None:
        """Has the unrated memories rated once they fill a batch, and reflects if enough has happened."""
        if len(self._state.unrated.get(who, ())) >= _RATING_BATCH:
            waiting = self._state.unrated.pop(who)
            schema = reply_schema(ratings=list_of(Importance, len(waiting), len(waiting)))
            texts = [text for _, text in waiting]
            rated = self.decide(who, "weigh", schema, self.render("reflect_context"), deterministic=True, texts=texts)
            for (kind, text), importance in zip(waiting, rated.ratings if rated else (), strict=False):
                self.remember(who, text, importance, kind)
        self.reflect(who)

    def reflect(self, who: str) -> None:
        if self._world.reflection and not reflect_if_due(self._run.agents[who], self._next_key()):
            self.record("fallback", who, "reflect")

    def record(self, what: str, who: str = "", text: str = "", /, **facts: Any) -> str:
        """Logs an event, unless the step logged it before it was cut short. Returns the event's key."""
        key, day, hour = self._next_key(), self._state.day, self._state.hour
        if key not in self._recorded_keys:
            self._log.emit(Happened(key=key, what=what, day=day, hour=hour, who=who, text=text, facts=facts))
        return key

    def events(self, what: str) -> list[Happened]:
        return [event for event in self._log.of(Happened) if event.what == what]

    def _next_key(self) -> str:
        self._keys_in_step += 1
        return f"{self._state.step}.{self._keys_in_step}"
