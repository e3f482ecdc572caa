"""Keeps the runs of a slow suite on a user's commit, so that the next command on that commit need not wait for one."""

import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from pydantic import TypeAdapter

from devteam.checks.runners.results import TestRun
from devteam.core.settings import cache_folder

_RUN = TypeAdapter(TestRun)
_LIFETIME_SECONDS = 24 * 3600  # Some tests depend on the date.


def kept_run(key: str) -> TestRun | None:
    with suppress(OSError, ValueError):
        return _RUN.validate_json(_path(key).read_bytes()) if _is_fresh(_path(key)) else None
    return None


def keep_run(key: str, run: TestRun) -> None:
    """A run that a limit or a crash cut short says little about the next, and a cache may be read-only."""
    if run.outcome.exceeded or run.quit_early or run.not_run:
        return
    with suppress(OSError, ValueError):
        folder = _path(key).parent
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        _path(key).write_bytes(_RUN.dump_json(run))
        for old in [path for path in folder.iterdir() if not _is_fresh(path)]:
            old.unlink()


def _path(key: str) -> Path:
    return cache_folder() / "test-runs" / f"{version('devteam')}-{key}.json"


def _is_fresh(path: Path) -> bool:
    return time.time() - path.stat().st_mtime < _LIFETIME_SECONDS
