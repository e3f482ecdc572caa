"""Loads a world file, and casts its people as the roles of a team."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from devteam.core.errors import UsageError
from devteam.core.schema import suggest, validate
from devteam.core.settings import Settings
from devteam.core.trust import require_trust, sensitive_values
from devteam.model.choice import profile_of
from devteam.team import profiles
from devteam.team.files import SHIPPED, is_shipped, merge, overridden, own_files, read_extended, read_map
from devteam.team.mistakes import prompt_problems, raise_first
from devteam.team.profiles import shared_prompt_variables
from devteam.team.roles import does_harm
from devteam.team.schema import Team
from devteam.team.templates import VARIABLES, literal, render, variables_in
from devteam.worlds.market.schema import Market
from devteam.worlds.rehearsal.schema import Rehearsal
from devteam.worlds.scenario.schema import Scenario
from devteam.worlds.schema import World
from devteam.worlds.town.schema import Town

KINDS: dict[str, type[World]] = {"town": Town, "market": Market, "rehearsal": Rehearsal, "scenario": Scenario}
_FOLDERS = {1: Path(__file__).with_name("release1"), 2: SHIPPED / "worlds"}
_USUAL: dict[int, dict[str, Any]] = {1: {}, 2: {"recall": {"limit": 200}}}
_ATTEMPTS = 2


def load_world(name: str, changes: Mapping[str, Any]) -> World:
    layers = read_extended(name, "worlds")
    source = f"{layers[-1][0]}" + (f" with {', '.join(changes)} set" if changes else "")
    world = world_from(_merged(layers, changes, rules=2), source)
    if world.rules == 1 or outdated_prompts(world):
        if not _has_first_rules(world):
            raise UsageError(f"{source}: rules: the first release had no {world.kind}. Remove the key.")
        world = world_from(_merged(layers, changes, rules=1) | {"rules": 1}, source)
    raise_first(source, world.problems())
    if world.prompts:
        variables = {name: variables_in(text) for name, text in _shipped_prompts(world.kind, world.rules).items()}
        raise_first(source, prompt_problems(world.prompts, shared_prompt_variables() | variables))
    own = own_files(name, layers, "worlds")
    for path, layer in layers:
        if not (path in own or is_shipped(path)):
            values = sensitive_values(layer, path.parent)
            require_trust(path, values, lambda value: value.key not in changes and does_harm([world.role], value))
    return world


def world_from(document: dict[str, Any], source: str) -> World:
    kind = document.get("kind")
    if not isinstance(kind, str) or kind not in KINDS:
        raise UsageError(f"{source}: kind: say whose rules apply, or extend a world. {suggest(str(kind), KINDS)}")
    return validate(KINDS[kind], document, source)


def outdated_prompts(world: World) -> list[str]:
    """The world's own prompts that only the first release's rules use."""
    if not world.prompts or not _has_first_rules(world):
        return []
    return sorted(
        world.prompts.keys() & _shipped_prompts(world.kind, 1).keys() - _shipped_prompts(world.kind, 2).keys()
    )


def team_of(world: World, settings: Settings) -> Team:
    profile = profile_of(settings, world.role)
    overlay = profiles.overlay(profile, "worlds").get(world.kind, {}) if world.rules > 1 else {}
    prompts = _shipped_prompts(world.kind, world.rules) | overlay | world.prompts
    roles = {
        key: world.role.model_copy(
            update={
                "prompt": literal(f"{render(prompts[name], **VARIABLES | values)} {world.role.prompt}".strip()),
                "profile": profile,
            }
        )
        for key, (name, values) in world.personas().items()
    }
    return Team(description=world.name, roles=roles, attempts=_ATTEMPTS, memory=world.recall, prompts=prompts, chain=[])


def _merged(layers: list[tuple[Path, dict[str, Any]]], changes: Mapping[str, Any], rules: int) -> dict[str, Any]:
    merged: dict[str, Any] = {"role": {"prompt": ""}, **_USUAL[rules]}
    for path, layer in layers:
        is_replaced = rules == 1 and path.parent == _FOLDERS[2]
        merged = merge(merged, (read_map(_FOLDERS[1] / path.name) if is_replaced else layer) | {"extends": None})
    return {"rules": rules} | _without_nulls(overridden(merged, changes))


def _without_nulls(document: dict[str, Any]) -> dict[str, Any]:
    """Maps merge, so this is how a world drops a place, a piece of news or a variant that it inherits."""
    return {k: _without_nulls(v) if isinstance(v, dict) else v for k, v in document.items() if v is not None}


def _has_first_rules(world: World) -> bool:
    return not isinstance(world, Scenario)


def _shipped_prompts(kind: str, rules: int) -> dict[str, str]:
    folder = _FOLDERS[rules] / "prompts"
    return read_map(folder / "common.yaml") | read_map(folder / f"{kind}.yaml")
