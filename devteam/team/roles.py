"""Puts a role together: the role that it extends, its files, and then what its team says of it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from devteam.core.errors import UsageError
from devteam.core.providers import split_model
from devteam.core.schema import suggest, validate
from devteam.core.settings import Profile
from devteam.core.trust import Sensitive, is_loopback, leaves
from devteam.team.files import SHIPPED, USER_ROLES, merge, named_files, read_map
from devteam.team.mistakes import raise_first, role_problems
from devteam.team.profiles import overlay
from devteam.team.schema import Role


def role_files(user_roles: Path = USER_ROLES) -> dict[str, list[Path]]:
    return {name: paths for name, paths in named_files("", user_roles).items() if name != "prompts"}


def files_of_roles(names: Iterable[str], user_roles: Path = USER_ROLES) -> dict[Path, dict[str, Any]]:
    """The files of these roles, and of the roles that those files extend."""
    files, waiting, found = role_files(user_roles), list(names), {}
    while waiting:
        for path in files.pop(waiting.pop(), []):
            found[path] = read_map(path)
            waiting += extended_in(found[path])
    return found


def extended_in(document: Mapping[str, Any]) -> list[str]:
    """The values of a document's `extends` keys, at any depth."""
    return [str(value) for key, value in leaves(document) if key.rpartition(".")[2] == "extends"]


def does_harm(roles: Collection[Role], value: Sensitive) -> bool:
    """Whether a value needs trust. A loopback URL or a provider's prefix does only if a role's key would go there."""
    if not value.needs_a_key:
        return True
    keyed = [role for role in roles if role.api_key_env]
    without_endpoint = [role for role in keyed if not role.base_url]
    if value.name == "base_url":
        return any(is_loopback(role.base_url) for role in keyed) if value.value else bool(without_endpoint)
    provider = split_model(value.value)[0]
    return any(not role.model or split_model(role.model)[0] is provider for role in without_endpoint)


@dataclass(frozen=True)
class RoleLoader:
    """Loads roles as plain maps. `in_team` is the `roles` key of the team file `source`."""

    user_roles: Path = USER_ROLES
    in_team: Mapping[str, Any] = field(default_factory=dict)
    source: Path | str = "roles"

    def load(self, name: str, *, profile: Profile | None = None, heirs: tuple[str, ...] = ()) -> Any:
        """`heirs` are the roles that are being loaded and extend this one, by which a circle is found."""
        role = merge(self._from_files(name, profile), self.in_team.get(name, {}))
        if not isinstance(role, dict):
            return role  # The schema says what is wrong with it.
        known = {*role_files(self.user_roles), *self.in_team} - {name}
        place = f"{self.source}: roles.{name}"
        if not isinstance(parent := role.get("extends"), str) or parent == name:
            if "prompt" not in role and "extends" not in role:
                raise UsageError(
                    f"{place}: a new role needs a prompt, or roles/{name}.yaml. {suggest(str(name), known)}"
                )
            return role
        if parent not in known:
            raise UsageError(f"{place}.extends: there is no role '{parent}'. {suggest(parent, known)}")
        if parent in heirs:
            raise UsageError(f"{place}.extends: '{parent}' leads back to this role. Remove one of the extends keys.")
        inherited = self.load(parent, profile=profile, heirs=(*heirs, name))
        has_own_server = role.get("base_url") or split_model(str(role.get("model")))[0]
        if isinstance(inherited, dict) and has_own_server:
            # A key goes only to the server that it was named for.
            inherited = {key: value for key, value in inherited.items() if key not in ("base_url", "api_key_env")}
        role = merge(inherited, role)
        del role["extends"]
        return role

    def _from_files(self, name: str, profile: Profile | None) -> dict[str, Any]:
        """The shipped role of this name, then the profile's overlay, then the user's file."""
        role: dict[str, Any] = {}
        for path in reversed(role_files(self.user_roles).get(name, [])):
            role = merge(role, read_map(path))
            if path.parent == SHIPPED:
                role = merge(role, overlay(profile, "roles").get(name, {}))
            whole = {"prompt": ""} | role if "extends" in role else role  # The parent supplies the prompt later.
            raise_first(path, role_problems("", validate(Role, whole, str(path))))
        return role
