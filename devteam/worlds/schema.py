"""What every world file may say."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from devteam.core.schema import Strict
from devteam.team.schema import Recall, Role, key_of


def _rising(hours: list[int]) -> list[int]:
    if hours != sorted(set(hours)):
        raise ValueError("should rise. Sort them, and give each once")
    return hours


GAME_MASTER = "game_master"
Hour = Annotated[int, Field(ge=1, le=23)]
Hours = Annotated[list[Hour], Field(min_length=1), AfterValidator(_rising)]
Personas = dict[str, tuple[str, dict[str, object]]]


class Person(Strict):
    name: str = Field(min_length=1, description="A name that nobody else in the world has.")
    about: str = Field(description="Who they are. Only they, and a game master, are shown it.")

    @property
    def key(self) -> str:
        return key_of(self.name)


class World(Strict):
    version: Literal[1] = Field(1, description="The format's version.")
    kind: Literal["town", "market", "rehearsal", "scenario"] = Field(description="Whose rules apply.")
    extends: str | None = Field(None, description="A world to start from. Maps merge; a list replaces.")
    name: str = Field(description="The report's title.")
    days: int = Field(ge=1, le=1000, description="How long it runs.")
    role: Role = Field(Role(prompt=""), description="The model settings of every agent, as in a role file.")
    memory: bool = Field(True, description="Whether agents remember.")
    reflection: bool = Field(True, description="Whether agents reflect on their memories.")
    recall: Recall = Field(Recall(), description="How memories are chosen. Hours are simulated ones.")
    prompts: dict[str, str] = Field({}, description="Replaces entries of `roles/worlds/prompts/`.")
    ignored: list[str] = Field(
        [], description="The file's keys that no longer have an effect. Loading fills it in, and the run names them."
    )

    def personas(self) -> Personas:
        """For each agent's key, the prompt that introduces it and the values for the prompt."""
        raise NotImplementedError

    def problems(self) -> Iterator[str]:
        """Mistakes that take more than one key to see."""
        raise NotImplementedError


def repeated_names(key: str, names: Iterable[str]) -> Iterator[str]:
    for name, count in Counter(map(key_of, names)).items():
        if count > 1:
            yield f"{key}: the name '{name}' is given {count} times. Make each name different."
