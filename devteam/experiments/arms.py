"""An experiment's arms: each team or world, on each model, with each combination of the sweep's values."""

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from devteam.core.errors import DevteamError, Unavailable, UsageError
from devteam.core.schema import suggest, validate
from devteam.core.settings import Settings, resolve_settings
from devteam.core.trust import Sensitive, is_tracked, require_trust, sensitive_values
from devteam.experiments.results import Row
from devteam.experiments.schema import Experiment
from devteam.memory.exchange import import_file
from devteam.memory.store import Record, Store, records_in
from devteam.model.choice import local_name, profile_of
from devteam.model.routing import named_endpoint, remote_endpoint
from devteam.team.files import overridden, read_map
from devteam.team.load import checked_team, load_team, require_trusted_team
from devteam.team.roles import does_harm
from devteam.team.schema import Call, Phase, Role, RunCommand, Team, walk
from devteam.worlds.load import load_world, team_of
from devteam.worlds.schema import World

_LONGEST_VALUE = 24
_BUDGETS = ("budget_tokens", "budget_cost", "budget_minutes")


@dataclass(frozen=True)
class Arm:
    """`factors` say how it differs from other arms. `answerers` are the models that serve it, with their endpoints."""

    name: str
    subject: str
    team: Team
    world: World | None
    settings: Settings
    changes: dict[str, Any]
    factors: dict[str, str]
    answerers: list[tuple[str, str]]
    frozen_memory: list[Record] | None

    @property
    def learns(self) -> bool:
        return self.settings.memory and not (self.world or self.settings.memory_frozen)

    @property
    def endpoint(self) -> str:
        return ", ".join(dict.fromkeys(url for _, url in self.answerers))


def arms_of(experiment: Experiment, path: Path, options: Mapping[str, Any], stored: Sequence[Row]) -> Iterator[Arm]:
    sweep, usual = experiment.sweep, resolve_settings(options)
    subjects = [experiment.world] if experiment.world else experiment.teams
    models: list[str | None] = [*experiment.models] or [usual.model]
    served: dict[str, str] = {}
    is_projects = is_tracked(path)
    sensitive = sensitive_values(read_map(path), path.parent) if is_projects else []
    require_trust(path, sensitive, partial(_does_harm, usual, usual, []))
    for subject, model, values in product(subjects, models, product(*sweep.values())):
        changes = dict(zip(sweep, values, strict=True))
        levels = {key: _level(value, sweep[key]) for key, value in changes.items()}
        labels = [Path(subject).stem, *([model] if model and len(experiment.models) > 1 else [])]
        name = " ".join([*labels, *(f"{key}={level}" for key, level in levels.items())])
        wanted, place = experiment.overrides | changes, f"{path}, arm '{name}'"
        budgets = {key: wanted.pop(key, getattr(usual, key) or getattr(experiment, key)) for key in _BUDGETS}
        settings = resolve_settings({**options, "model": model}) if experiment.models else usual
        settings = settings.model_copy(update=validate(Settings, budgets, place).model_dump(include=set(_BUDGETS)))
        source = str(path.parent / subject) if (path.parent / subject).is_file() else subject
        if experiment.world:
            if wanted.pop("frozen_memory", experiment.frozen_memory):
                raise UsageError(
                    f"{place}: frozen_memory is for teams. A world's people start with their own memories."
                )
            world, frozen = load_world(source, wanted), None
            team, settings.memory = team_of(world, settings), world.memory
        else:
            settings.memory = wanted.pop("memory") if isinstance(wanted.get("memory"), bool) else experiment.memory
            world, frozen = None, _frozen(wanted.pop("frozen_memory", experiment.frozen_memory), path, place)
            settings.memory, settings.memory_frozen = settings.memory or frozen is not None, frozen is not None
            team = load_team(source, partial(profile_of, settings), edit=partial(_edited, wanted, place))
            require_trusted_team(team, source, is_edited_by_project=is_projects)
        require_trust(path, sensitive, partial(_does_harm, usual, settings, [*team.roles.values()]))
        roles = [team.roles[key] for key in (team.roles if world else team.speakers)]
        answerers = sorted({_answerer(role, settings, served, stored) for role in roles})
        factors = {"team": Path(subject).stem, "model": model or "", **levels}
        yield Arm(name, Path(subject).stem, team, world, settings, changes, factors, answerers, frozen)


def _does_harm(usual: Settings, settings: Settings, roles: list[Role], value: Sensitive) -> bool:
    if value.key in _BUDGETS:
        return not getattr(usual, value.key)  # The user's own budget beats the file's.
    is_arms_model = value.name == "models" and settings is not usual
    return (is_arms_model and settings.redirects_a_key) or does_harm(roles, value)


def _answerer(role: Role, settings: Settings, served: dict[str, str], stored: Sequence[Row]) -> tuple[str, str]:
    """A server is asked only if no model is named. One that is down is taken to serve what it did last time."""
    if (local := local_name(role, settings)) is not None:
        from devteam.model.local.weights import DEFAULT_MODEL

        return f"local:{local or DEFAULT_MODEL}", "embedded"
    model, url = named_endpoint(role, settings)
    if not model and url not in served:
        served[url] = next((row.model or "" for row in reversed(stored) if row.endpoint == url and not row.error), "")
        with suppress(DevteamError):  # The trials will say what is wrong.
            served[url] = remote_endpoint(role, settings).model
    return model or served[url], url


def _frozen(name: Any, path: Path, place: str) -> list[Record] | None:
    if name in (None, False):
        return None
    file = path.parent / Path(str(name)).expanduser()
    if not file.is_file():
        raise UsageError(f"{place}: frozen_memory: there is no file {file}.")
    if file.suffix.lower() in (".yaml", ".yml"):
        with tempfile.TemporaryDirectory() as scratch, closing(Store(Path(scratch, file.name))) as store:
            import_file(store, file)
            return store.records()
    try:
        return records_in(file)
    except Unavailable as error:
        raise UsageError(f"{place}: frozen_memory: {file} is neither a memory store nor a .yaml export.") from error


def _edited(changes: Mapping[str, Any], source: str, team: Team) -> Team:
    """`phases.NAME.KEY` stands for that key of every step with the name, and `phases.NAME` for its `enabled`."""
    places: dict[str, list[str]] = {}
    for key, step in walk(team.chain):
        if isinstance(step, Phase | RunCommand | Call):
            places.setdefault(step.phase if isinstance(step, Phase) else step.title, []).append(key)
    spelled_out = {}
    for key, value in changes.items():
        if not key.startswith("phases."):
            spelled_out[key] = value
            continue
        name, _, own_key = key.removeprefix("phases.").partition(".")
        if name not in places:
            raise UsageError(f"{source}: {key}: the team has no phase '{name}'. {suggest(name, places)}")
        spelled_out |= {f"{place}.{own_key or 'enabled'}": value for place in places[name]}
    return checked_team(overridden(team.model_dump(mode="json"), spelled_out), source)


def _level(value: Any, values: list[Any]) -> str:
    text = value if isinstance(value, str) else json.dumps(value, default=str)
    return text if len(text) <= _LONGEST_VALUE and text.isprintable() else f"#{values.index(value) + 1}"
