"""An experiment's arms: each team or world, on each model, with each combination of the sweep's values."""

import json
import tempfile
from collections.abc import Mapping, Sequence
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
from devteam.memory.export import import_file
from devteam.memory.store import Record, Store, records_in
from devteam.model.routing import named_endpoint, remote_endpoint
from devteam.team.files import overridden, read_map
from devteam.team.load import checked_team, does_harm, load_team, require_trusted_team
from devteam.team.profiles import local_name, profile_of
from devteam.team.schema import Call, Phase, Role, RunCommand, Team, walk
from devteam.worlds.load import load_world, team_of
from devteam.worlds.schema import World

_LONGEST_VALUE = 24
_BUDGETS = ("budget_tokens", "budget_cost", "budget_minutes")


@dataclass(frozen=True)
class Arm:
    name: str
    subject: str  # The name of the team or world.
    team: Team
    world: World | None
    settings: Settings
    changes: dict[str, Any]  # The sweep's values for this arm.
    factors: dict[str, str]  # How the arm can differ from others: its team, its model and each swept key.
    models: list[tuple[str, str]]  # The name and the endpoint of each model that serves it.
    frozen_memory: list[Record] | None

    @property
    def learns(self) -> bool:
        return self.settings.memory and not (self.world or self.settings.memory_frozen)

    @property
    def endpoint(self) -> str:
        return ", ".join(dict.fromkeys(url for _, url in self.models))


def arms_of(experiment: Experiment, path: Path, options: Mapping[str, Any], stored: Sequence[Row]) -> list[Arm]:
    reader = _ArmReader(experiment, path, options, stored)
    subjects = [experiment.world] if experiment.world else experiment.teams
    sweeps = [dict(zip(experiment.sweep, values, strict=True)) for values in product(*experiment.sweep.values())]
    models: list[str | None] = [*experiment.models] or [reader.users_settings.model]
    return [reader.arm(subject, model, changes) for subject, model, changes in product(subjects, models, sweeps)]


class _ArmReader:
    def __init__(self, experiment: Experiment, path: Path, options: Mapping[str, Any], stored: Sequence[Row]) -> None:
        self._experiment, self._path, self._options, self._stored = experiment, path, options, stored
        self.users_settings = resolve_settings(options)
        self._served: dict[str, str] = {}  # The model of each server that was asked for one.
        self._is_tracked = is_tracked(path)
        self._sensitive = sensitive_values(read_map(path), path.parent) if self._is_tracked else []
        self._require_trust(None, [])

    def arm(self, subject: str, model: str | None, changes: dict[str, Any]) -> Arm:
        experiment, stem = self._experiment, Path(subject).stem
        levels = {key: _level(value, experiment.sweep[key]) for key, value in changes.items()}
        labels = [stem, model] if model and len(experiment.models) > 1 else [stem]
        name = " ".join([*labels, *(f"{key}={level}" for key, level in levels.items())])
        place = f"{self._path}, arm '{name}'"
        beside = self._path.parent / subject
        source = str(beside) if beside.is_file() else subject

        # The keys that are the experiment's own are taken out. What is left edits the team or the world.
        edits = experiment.overrides | changes
        settings = self._settings(model, edits, place)
        frozen_file = edits.pop("frozen_memory", experiment.frozen_memory)
        world, frozen = None, None
        if experiment.world:
            if frozen_file:
                raise UsageError(f"{place}: frozen_memory is for teams. A world's people start with their own.")
            world = load_world(source, edits)
            team, settings.memory = team_of(world, settings), world.memory
        else:
            learns = edits.pop("memory") if isinstance(edits.get("memory"), bool) else experiment.memory
            frozen = _frozen_records(frozen_file, self._path, place)
            settings.memory, settings.memory_frozen = learns or frozen is not None, frozen is not None
            team = load_team(source, partial(profile_of, settings), edit=partial(_edited, edits, place))
            require_trusted_team(team, source, is_edited_by_project=self._is_tracked)
        self._require_trust(settings, list(team.roles.values()))

        speakers = team.roles if world else team.speakers
        models = sorted({self._model_of(team.roles[key], settings) for key in speakers})
        factors = {"team": stem, "model": model or "", **levels}
        return Arm(name, stem, team, world, settings, changes, factors, models, frozen)

    def _settings(self, model: str | None, edits: dict[str, Any], place: str) -> Settings:
        """Takes the budgets out of `edits`."""
        users, experiment = self.users_settings, self._experiment
        budgets = {key: edits.pop(key, getattr(users, key) or getattr(experiment, key)) for key in _BUDGETS}
        settings = resolve_settings({**self._options, "model": model}) if experiment.models else users
        return settings.model_copy(update=validate(Settings, budgets, place).model_dump(include=set(_BUDGETS)))

    def _require_trust(self, settings: Settings | None, roles: list[Role]) -> None:
        """Without an arm's settings, this checks what can be judged before any arm is loaded."""

        def is_harmful(value: Sensitive) -> bool:
            if value.key in _BUDGETS:
                return not getattr(self.users_settings, value.key)  # The user's own budget beats the file's.
            if value.name == "models" and settings and settings.redirects_a_key:
                return True
            return does_harm(roles, value)

        require_trust(self._path, self._sensitive, is_harmful)

    def _model_of(self, role: Role, settings: Settings) -> tuple[str, str]:
        """A server is asked only if no model is named. One that is down is taken to serve what it did last time."""
        if (local := local_name(role, settings)) is not None:
            from devteam.model.local.weights import DEFAULT_MODEL

            return f"local:{local or DEFAULT_MODEL}", "embedded"
        model, url = named_endpoint(role, settings)
        if not model and url not in self._served:
            finished = [row for row in self._stored if row.endpoint in (url, None) and not row.error]
            self._served[url] = (finished[-1].model or "") if finished else ""
            with suppress(DevteamError):  # The trials will say what is wrong.
                self._served[url] = remote_endpoint(role, settings).model
        return model or self._served[url], url


def _frozen_records(name: Any, path: Path, place: str) -> list[Record] | None:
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
    """How an arm's name shows a swept value. A long value is shown by its position."""
    text = value if isinstance(value, str) else json.dumps(value, default=str)
    return text if len(text) <= _LONGEST_VALUE and text.isprintable() else f"#{values.index(value) + 1}"
