"""Turns an experiment file into its arms and trials. Every mistake is found here, before any model is called."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from devteam.core.errors import UsageError
from devteam.core.schema import validate
from devteam.experiments.arms import Arm, arms_of
from devteam.experiments.results import Row
from devteam.experiments.schema import Experiment
from devteam.experiments.suites import load_suite
from devteam.experiments.tasks import Task, digest
from devteam.team.files import read_map
from devteam.team.profiles import shared_prompts
from devteam.team.schema import Call, enabled_in
from devteam.workflow.review_setup import require_review_phases

_DECISIVE_SETTINGS = {"model", "budget_tokens", "budget_cost", "budget_minutes", "memory", "test_command"}
_DECISIVE_SETTINGS |= {"setup_command", "strict", "memory_frozen"}


@dataclass(frozen=True)
class Trial:
    """One arm on one task with one seed.

    `fingerprint` covers all that decides the run, so an edited team makes new trials, and an edited hidden check none.
    `id` names the trial's files. It is the fingerprint, unless the trial has a stored row with another id.
    """

    arm: Arm
    task: Task
    seed: int
    fingerprint: str
    id: str
    cache: bool

    @property
    def folder(self) -> str:
        return f"runs/{_slug(self.arm.subject)}-{_slug(self.task.name)}-{self.seed}-{self.id[:8]}"

    @property
    def memory_file(self) -> str:
        """Each trial learns into a copy of its own, so running one again cannot see what came after it."""
        return f"memory/{self.id}.sqlite"

    @property
    def labels(self) -> dict[str, Any]:
        """The fields of the trial's row that are known before it runs."""
        return {
            "id": self.id,
            "fingerprint": self.fingerprint,
            "task": self.task.name,
            "team": self.arm.subject,
            "seed": self.seed,
            "arm": self.arm.name,
            "changes": to_jsonable_python(self.arm.changes),
            "endpoint": self.arm.endpoint,
            "buggy": self.task.buggy,
            "run": self.folder,
            "memory": self.memory_file if self.arm.learns else None,
        }


@dataclass(frozen=True)
class Design:
    title: str
    arms: list[Arm]
    lanes: list[list[Trial]]  # The trials of a lane run in order, and hand their memory on.

    @property
    def trials(self) -> list[Trial]:
        return [trial for lane in self.lanes for trial in lane]


def load_design(path: Path, options: Mapping[str, Any], stored: Sequence[Row] = ()) -> Design:
    """If a server is down, the `stored` rows say which model it served."""
    experiment = validate(Experiment, read_map(path), str(path))
    tasks = [task for suite in experiment.suite for task in load_suite(suite, path.parent)][: experiment.limit]
    arms = arms_of(experiment, path, options, stored)
    _refuse_mistakes(path, arms, tasks)
    if experiment.world:
        tasks = [Task(Path(experiment.world).stem, "")]
    lanes: dict[tuple[str, int, str], list[Trial]] = {}
    # Task by task, so that an experiment which is cut short has whole pairs.
    for seed, task, arm in product(experiment.seeds, tasks, arms):
        lane = lanes.setdefault((arm.name, seed, "" if arm.learns else task.name), [])
        fingerprint = _fingerprint(arm, task, seed, previous=lane[-1].fingerprint if lane else "")
        lane.append(Trial(arm, task, seed, fingerprint, id=fingerprint, cache=experiment.cache))
    return Design(path.stem, arms, list(lanes.values()))


def _refuse_mistakes(path: Path, arms: list[Arm], tasks: list[Task]) -> None:
    if reviews := sum(task.command == "review" for task in tasks):
        if reviews < len(tasks):
            raise UsageError(f"{path}: reviews need teams of their own. Put them in another experiment.")
        for arm in arms:
            require_review_phases(arm.team, arm.subject)
    for what, names in (("arms", [arm.name for arm in arms]), ("tasks", [task.name for task in tasks])):
        if repeats := [name for name, count in Counter(names).items() if count > 1]:
            raise UsageError(f"{path}: two {what} are called '{repeats[0]}'. Remove or rename one.")


def _fingerprint(arm: Arm, task: Task, seed: int, previous: str) -> str:
    # Defaults are left out, so that a key which a later release adds leaves stored results current.
    settings = arm.settings.model_dump(include=_DECISIVE_SETTINGS, exclude_defaults=True)
    files = [part.model_dump(exclude_defaults=True) for part in (arm.team, arm.world) if part]
    profiles = sorted({role.profile or "capable" for role in arm.team.roles.values()})
    prompts = [shared_prompts(profile) for profile in profiles]
    calls = [step for step in enabled_in(arm.team.chain) if isinstance(step, Call)]
    modules = [Path(step.file or "").read_bytes().hex() for step in calls]
    memory = [record.model_dump(exclude={"id", "created", "last_used"}) for record in arm.frozen_memory or ()]
    return digest([arm.name, settings, files, task.given, seed, prompts, previous, arm.models, modules, memory])


def _slug(name: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:40]
