"""Runs or resumes one trial, here or on a cluster, and scores it on its task's hidden checks."""

import io
import shutil
import tarfile
import tempfile
from collections.abc import Iterable
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from devteam import api
from devteam.core.errors import BudgetReached, Unavailable, UsageError, public_errors
from devteam.core.events import Called, Finished, Listener, Progress
from devteam.core.result import Result, Tally
from devteam.core.settings import cache_folder
from devteam.core.text import shorten
from devteam.experiments.design import Trial
from devteam.experiments.results import Row
from devteam.experiments.scoring import score
from devteam.experiments.tasks import check_out
from devteam.memory.store import Store, copy_store
from devteam.storage.event_log import last_event, read_events
from devteam.storage.folder import RunFolder
from devteam.team.profiles import local_name
from devteam.workflow.record import CommandName, Job

_MOST_NAMED_CHECKS = 50
_CONNECT_SECONDS, _POLL_SECONDS = 15, 0.5


def run_trial(trial: Trial, previous: Trial | None, root: Path, listener: Listener | None = None) -> Row:
    arm, task = trial.arm, trial.task
    folder = RunFolder(root / trial.folder / (".git/devteam" if task.command == "review" else ""))
    result = _run_or_resume(trial, previous, root, folder, listener)
    calls = [event for event in read_events(folder.events)[0] if isinstance(event, Called)]
    row = Row(
        **trial.labels,
        findings=len(result.findings) if task.command == "review" else None,
        cached_calls=sum(call.from_cache for call in calls),
        tokens=result.prompt_tokens + result.completion_tokens,
        cached_prompt_tokens=sum(call.cached_tokens for call in calls),
        seconds=round(result.seconds + sum(call.duration for call in calls if call.from_cache), 2),
        **result.model_dump(include={"verdict", "reason", "model", "figures", "calls", "prompt_tokens", "cost"}),
    )
    if not _is_over(trial, result):
        row.error = result.reason
    elif not arm.world:
        try:
            total, failed = score(trial, folder, result)
        except Unavailable as error:
            row.error = str(error)
        else:
            row.hidden = Tally(passed=total - len(failed), total=total)
            row.solved, row.scored_by = not failed, task.checks_digest
            row.failed_checks = [" ".join(shorten(name, 200).split()) for name in failed[:_MOST_NAMED_CHECKS]]
            row.cause = None if row.solved else _cause(row, result)
    return row


def _run_or_resume(
    trial: Trial, previous: Trial | None, root: Path, folder: RunFolder, listener: Listener | None
) -> Result:
    arm, task, store = trial.arm, trial.task, root / trial.memory_file
    options = arm.settings.model_dump(exclude_defaults=True)
    options.update(seed=trial.seed, memory=arm.settings.memory, memory_store=store.resolve())
    if trial.cache:
        options.setdefault("reply_cache", cache_folder() / "replies")
    if folder.has("run"):
        ending = last_event(folder.events)
        if isinstance(ending, Finished) and not arm.world and _is_over(trial, ending.result):
            return ending.result
        return api.resume(folder.directory, on_event=listener, **options)
    with public_errors():
        _copy_memory_in(trial, previous, root)
        if not task.project:
            command: CommandName = "simulate" if arm.world else "build"
            job = arm.world or Job(spec=task.spec)
            return api.start_new(command, job, arm.team, "", folder.directory, options, listener)
        base = check_out(task, root / trial.folder)
    if task.command == "review":
        if all(local_name(role, arm.settings) is not None for role in arm.team.roles.values()):
            options.setdefault("model", "local")  # The arm is named after it, and a review would go without.
        return api.review(root / trial.folder, base=base, team=arm.team, on_event=listener, **options)
    return api.change(folder.directory, f"{task.spec.strip()}\n", team=arm.team, on_event=listener, **options)


def _copy_memory_in(trial: Trial, previous: Trial | None, root: Path) -> None:
    if previous and (root / previous.memory_file).exists():
        copy_store(root / previous.memory_file, root / trial.memory_file)
    if trial.arm.frozen_memory:
        with closing(Store(root / trial.memory_file)) as store, store.transaction():
            for record in trial.arm.frozen_memory:
                store.add(record)


def _is_over(trial: Trial, result: Result) -> bool:
    """A team that reaches its budget is scored on what it has. A world has nothing to score."""
    return result.verdict != "stopped" or (result.exit_code == BudgetReached.exit_code and not trial.arm.world)


def _cause(row: Row, result: Result) -> str:
    """Why a trial is unsolved."""
    if result.verdict == "stopped":
        return "ran out of budget"
    if row.buggy is not None:
        missed = "suspected a bug, and proved none" if result.findings else "missed the bug"
        return missed if row.buggy else "blocked a correct change"
    if result.verdict == "passed":
        return "its own checks missed the fault"
    if any(not check.passed for check in result.checks):
        return "repairs did not make its own checks hold"
    return "replies stayed unusable" if result.fallbacks else "no code, or no evidence for it"


class Cluster:
    """Runs trials on a Dask cluster. A trial's files travel with it both ways, so no disk is shared."""

    def __init__(self, address: str, resources: ExitStack) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise UsageError("--scheduler needs Dask. Install devteam with its extra: devteam[cluster].") from error
        try:
            self._client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except ValueError as error:
            raise UsageError(f"--scheduler {address} should be an address such as tcp://host:8786.") from error
        except OSError as error:
            raise Unavailable(f"No Dask scheduler answers at {address}. Start one with 'dask scheduler'.") from error
        resources.callback(self._client.close)
        self.slots: int = sum(self._client.nthreads().values())

    def run(self, trial: Trial, previous: Trial | None, root: Path, heartbeat: Listener) -> Row:
        from distributed import KilledWorker

        files = _pack(root, [trial.folder, *(one.memory_file for one in (trial, previous) if one)])
        future = self._client.submit(_run_remotely, trial, previous, files, pure=False)
        while True:
            try:
                row, files = future.result(_POLL_SECONDS)
                break
            except TimeoutError:
                heartbeat(Progress(text="on the cluster"))
            except (KilledWorker, CancelledError) as error:
                raise Unavailable(f"The cluster lost the trial {trial.folder}: {error}. Run this again.") from error
        shutil.rmtree(root / trial.folder, ignore_errors=True)  # The returned files replace the run's folder.
        _unpack(files, root)
        return Row.model_validate(row)


def _run_remotely(trial: Trial, previous: Trial | None, files: bytes) -> tuple[Row, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        _unpack(files, Path(folder))
        return run_trial(trial, previous, Path(folder)), _pack(Path(folder), [trial.folder, trial.memory_file])


def _pack(root: Path, names: Iterable[str]) -> bytes:
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name in names:
            if (root / name).exists():
                archive.add(root / name, name)
    return data.getvalue()


def _unpack(data: bytes, root: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        archive.extractall(root, filter="data")
