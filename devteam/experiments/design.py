"""Turns an experiment file into its arms and trials. Every mistake is found here, before any model is called."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from devteam.core.errors import UsageError
from devteam.core.schema import validate
from devteam.core.settings import resolve_settings
from devteam.experiments.arms import Arm, arms_of
from devteam.experiments.results import RESULTS_FILE, SUPERSEDED_FILE, Row, read_rows
from devteam.experiments.schema import Experiment
from devteam.experiments.suites import load_suite
from devteam.experiments.tasks import Task
from devteam.review.steps import refuse_unusable_steps
from devteam.team.files import read_map
from devteam.team.profiles import shared_prompts
from devteam.team.schema import Call, enabled_in

# The shared prompts that went into the identities of the first release's trials.
_FORMAT_1_PROMPTS = Path(__file__).with_name("prompts-format-1.json")
_LATER_GLOBS = ["*.spec.*", "testing/*", "*__tests__/*"]  # The first release's tester could not write these.
_LATER_PHASES = ("reproduce", "harden")
_DECISIVE_SETTINGS = {"model", "budget_tokens", "budget_cost", "budget_minutes", "memory", "test_command"}


@dataclass(frozen=True)
class Trial:
    """`identity` covers all that decides its run. An edited team makes new trials, and an edited hidden check none."""

    arm: Arm
    task: Task
    seed: int
    identity: str
    cache: bool

    @property
    def folder(self) -> str:
        return f"runs/{_slug(self.arm.subject)}-{_slug(self.task.name)}-{self.seed}-{self.identity[:8]}"


@dataclass(frozen=True)
class Design:
    title: str
    arms: list[Arm]
    lanes: list[list[Trial]]  # The trials of a lane run in order, and hand their memory on.

    @property
    def trials(self) -> list[Trial]:
        return [trial for lane in self.lanes for trial in lane]


def load_design(path: Path, options: Mapping[str, Any], root: Path | None = None) -> Design:
    """An experiment that began in `root` before profiles existed goes on as it was, if its models are the same."""
    stored = (
        [row for name in (SUPERSEDED_FILE, RESULTS_FILE) for row in read_rows(root / name)]
        if root and root.is_dir()
        else []
    )
    experiment = validate(Experiment, read_map(path), str(path))
    tasks = [task for suite in experiment.suite for task in load_suite(suite, path.parent)][: experiment.limit]
    if root and root.is_dir() and resolve_settings(options).profile != "capable":
        # What is wrong with the file is said below. A world may also use what the first release lacked.
        with suppress(UsageError):
            rules = {"rules": 1} if experiment.world else {}
            first = experiment.model_copy(update={"overrides": experiment.overrides | rules})
            arms = list(arms_of(first, path, {**options, "profile": "small"}, stored))
            earlier, rows = _design(path, first, arms, tasks, predates_profiles=True), {row.id: row for row in stored}
            begun = [trial for trial in earlier.trials if trial.identity in rows or (root / trial.folder).exists()]
            if begun and all(_could_be_from(rows.get(trial.identity), trial.arm) for trial in begun):
                return earlier
    return _design(path, experiment, list(arms_of(experiment, path, options, stored)), tasks, predates_profiles=False)


def _could_be_from(row: Row | None, arm: Arm) -> bool:
    """The first release stored the model's name, and no endpoint."""
    names = {model for model, _ in arm.answerers}
    if not (row and row.model) or "" in names:
        return True
    return row.endpoint in (None, arm.endpoint) and names.issuperset(row.model.split(", "))


def _design(
    path: Path, experiment: Experiment, arms: list[Arm], tasks: Sequence[Task], predates_profiles: bool
) -> Design:
    if reviews := sum(task.command == "review" for task in tasks):
        if reviews < len(tasks):
            raise UsageError(f"{path}: reviews need teams of their own. Put them in another experiment.")
        for arm in arms:
            refuse_unusable_steps(arm.team, arm.subject)
    for what, names in (("arms", [arm.name for arm in arms]), ("tasks", [task.name for task in tasks])):
        if repeats := [name for name, count in Counter(names).items() if count > 1]:
            raise UsageError(f"{path}: two {what} are called '{repeats[0]}'. Remove or rename one.")
    lanes: dict[tuple[str, int, str], list[Trial]] = {}
    first_prompts = json.loads(_FORMAT_1_PROMPTS.read_bytes()) if predates_profiles else None
    # Task by task, so that an experiment which is cut short has whole pairs.
    for seed, task, arm in product(experiment.seeds, tasks or [Task(Path(experiment.world or "").stem, "")], arms):
        lane = lanes.setdefault((arm.name, seed, "" if arm.learns else task.name), [])
        identity = _identity(arm, task, seed, lane[-1].identity if lane else "", first_prompts)
        lane.append(Trial(arm, task, seed, identity, experiment.cache))
    return Design(path.stem, arms, list(lanes.values()))


def _identity(arm: Arm, task: Task, seed: int, previous: str, first_prompts: dict[str, str] | None) -> str:
    # Without defaults, so that a key which a later release adds leaves stored results current.
    settings = arm.settings.model_dump(include=_DECISIVE_SETTINGS)
    settings |= arm.settings.model_dump(include={"setup_command", "strict", "memory_frozen"}, exclude_defaults=True)
    files = [part.model_dump(exclude_defaults=True) for part in (arm.team, arm.world) if part]
    for role in files[0]["roles"].values() if first_prompts else ():
        del role["profile"]
        for phase in _LATER_PHASES:
            role.get("phases", {}).pop(phase, None)
        if role.get("writes", [])[-len(_LATER_GLOBS) :] == _LATER_GLOBS:
            del role["writes"][-len(_LATER_GLOBS) :]
    if first_prompts:
        for step in files[0]["chain"]:
            step.pop("parts", None)
        stored_task = {"name": task.name, "spec": task.spec, "hidden": task.hidden}
        return _digest([arm.name, settings, files, stored_task, seed, first_prompts, previous])
    prompts = [shared_prompts(name) for name in sorted({role.profile or "capable" for role in arm.team.roles.values()})]
    modules = [
        _digest(Path(s.file or "").read_bytes().hex()) for s in enabled_in(arm.team.chain) if isinstance(s, Call)
    ]
    memory = [record.model_dump(exclude={"id", "created", "last_used"}) for record in arm.frozen_memory or ()]
    return _digest([arm.name, settings, files, task.given, seed, prompts, previous, arm.answerers, modules, memory])


def _digest(parts: Any) -> str:
    return hashlib.sha256(to_json(parts)).hexdigest()[:16]


def _slug(name: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:40]
