"""What a rehearsal's file may say."""

from collections.abc import Iterator

from pydantic import Field

from devteam.team.schema import Key
from devteam.worlds.schema import Person, World, repeated

ANALYST = "analyst"


class Rehearsal(World):
    feature: str = Field(description="What users are told in every variant.")
    variants: dict[Key, str] = Field(min_length=1, description="What they are also told in each.")
    users: list[Person] = Field(min_length=1, description="Each lives through every variant, with a separate memory.")
    occasions: list[str] = Field(min_length=1, description="Needs that the feature could meet.")
    chance: float = Field(0.4, gt=0, le=1, description="How likely a user is to have one on a given day.")

    def personas(self) -> dict[str, tuple[str, dict[str, object]]]:
        personas: dict[str, tuple[str, dict[str, object]]] = {ANALYST: ("analyst", {})}
        return personas | {
            key_in(user, variant): ("user", {"me": user}) for variant in self.variants for user in self.users
        }

    def problems(self) -> Iterator[str]:
        yield from repeated("users", [user.name for user in self.users])


def key_in(user: Person, variant: str) -> str:
    return f"{user.key}-{variant}"
