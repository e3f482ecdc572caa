"""Runs trials on a Dask cluster. A trial's files travel with it both ways, so no disk is shared."""

import io
import shutil
import tarfile
import tempfile
from collections.abc import Iterable
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

from devteam.core.errors import Unavailable, UsageError
from devteam.core.events import Listener, Progress
from devteam.experiments.design import Trial
from devteam.experiments.results import Row
from devteam.experiments.trial import run_trial

_CONNECT_SECONDS, _POLL_SECONDS = 15, 0.5


class Cluster:
    def __init__(self, address: str) -> None:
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

    @property
    def slots(self) -> int:
        return int(sum(self._client.nthreads().values()))

    def close(self) -> None:
        self._client.close()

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
