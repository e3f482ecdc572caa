"""Loads a world file, and casts its people as the roles of a team."""

from collections.abc import Mapping
from typing import Any

from devteam.core.errors import UsageError
from devteam.core.schema import suggest, validate
from devteam.core.settings import Settings
from devteam.core.trust import require_trust, sensitive_values
from devteam.storage.world_migrations import migrated_world
from devteam.team.files import SHIPPED, is_shipped, merge, overridden, own_files, read_extended, read_map
from devteam.team.load import does_harm
from devteam.team.messages import VARIABLES, literal, render, variables_in
from devteam.team.mistakes import prompt_problems, raise_first
from devteam.team.profiles import overlay, profile_of, shared_prompt_variables
from devteam.team.schema import Team
from devteam.worlds.market.schema import Market
from devteam.worlds.rehearsal.schema import Rehearsal
from devteam.worlds.scenario.schema import Scenario
from devteam.worlds.schema import World
from devteam.worlds.town.schema import Town

KINDS: dict[str, type[World]] = {"town": Town, "market": Market, "rehearsal": Rehearsal, "scenario": Scenario}
_DEFAULTS = {"role": {"prompt": ""}, "recall": {"limit": 200}}
_ATTEMPTS = 2


def load_world(name: str, changes: Mapping[str, Any]) -> World:
    """Reads a world by name or path, over the worlds that it extends. `changes` set dotted keys."""
    layers = read_extended(name, "worlds")
    source = str(layers[-1][0]) + (f" with {', '.join(changes)} set" if changes else "")
    document: dict[str, Any] = _DEFAULTS
    for _, layer in layers:
        document = merge(document, layer | {"extends": None})
    world = world_from(_without_nulls(overridden(document, changes)), source)
    raise_first(source, world.problems())
    if world.prompts:
        variables = {name: variables_in(text) for name, text in _shipped_prompts(world.kind).items()}
        raise_first(source, prompt_problems(world.prompts, shared_prompt_variables() | variables))
    own = own_files(name, layers, "worlds")
    for path, layer in layers:
        if not (path in own or is_shipped(path)):
            values = sensitive_values(layer, path.parent)
            require_trust(path, values, lambda value: value.key not in changes and does_harm([world.role], value))
    return world


def world_from(document: dict[str, Any], source: str) -> World:
    """Validates the contents of a world file, or the job of a stored run."""
    kind = document.get("kind")
    if not isinstance(kind, str) or kind not in KINDS:
        raise UsageError(f"{source}: kind: say whose rules apply, or extend a world. {suggest(str(kind), KINDS)}")
    return validate(KINDS[kind], migrated_world(document), source)


def team_of(world: World, settings: Settings) -> Team:
    """A team with a role for each agent of the world, and no chain."""
    profile = profile_of(settings, world.role)
    prompts = _shipped_prompts(world.kind) | overlay(profile, "worlds").get(world.kind, {}) | world.prompts
    roles = {}
    for key, (prompt_name, values) in world.personas().items():
        persona = render(prompts[prompt_name], **VARIABLES | values)
        prompt = literal(f"{persona} {world.role.prompt}".strip())
        roles[key] = world.role.model_copy(update={"prompt": prompt, "profile": profile})
    return Team(description=world.name, roles=roles, attempts=_ATTEMPTS, memory=world.recall, prompts=prompts, chain=[])


def _without_nulls(document: dict[str, Any]) -> dict[str, Any]:
    """Maps merge, so a null is how a world drops a place, a piece of news or a variant that it inherits."""
    return {k: _without_nulls(v) if isinstance(v, dict) else v for k, v in document.items() if v is not None}


def _shipped_prompts(kind: str) -> dict[str, str]:
    folder = SHIPPED / "worlds" / "prompts"
    return read_map(folder / "common.yaml") | read_map(folder / f"{kind}.yaml")
