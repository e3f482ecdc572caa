"""Finds uv, or fetches it, and runs it away from any project."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from filelock import FileLock
from packaging.version import Version

from devteam.core.errors import NotPrepared
from devteam.core.settings import cache_folder
from devteam.core.text import output_text

_OLDEST_UV = "0.13.15"
_SECONDS = 900


def obtain_uv() -> str:
    """The path of a recent uv: from devteam's environment, from the PATH, or else fetched once into the cache.

    It takes 39 MB and most users have it, so it is not installed with devteam.
    """
    for folder in (sysconfig.get_path("scripts"), *os.get_exec_path()):
        if program := _recent_uv_in(Path(folder)):
            return program
    own = cache_folder().absolute() / f"uv-{_OLDEST_UV}"
    own.mkdir(parents=True, exist_ok=True)
    with FileLock(own / "lock"):
        if program := _recent_uv_in(own / "bin"):
            return program
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--no-user", "--only-binary=:all:"]
        ended = run_apart([*command, "--target", str(own), f"uv>={_OLDEST_UV}"])
        if program := _recent_uv_in(own / "bin"):
            return program
    cause = output_text(ended.stderr).strip().rpartition("\n")[2]
    raise NotPrepared(
        f"Python packages are fetched with uv {_OLDEST_UV} or later, and pip could not fetch uv ({cause}). "
        "Install uv on your PATH, or give an --image that has the packages."
    )


def _recent_uv_in(folder: Path) -> str | None:
    program = shutil.which("uv", path=folder)
    if not program or not os.path.isabs(program):  # A relative path could lead into the project.
        return None
    try:
        version = re.match(r"uv (\d+(\.\d+)+)", output_text(run_apart([program, "--version"]).stdout))
    except OSError:
        return None
    return program if version and Version(version[1]) >= Version(_OLDEST_UV) else None


def run_apart(command: list[str], lists: Mapping[str, Sequence[str]] = {}) -> subprocess.CompletedProcess[bytes]:
    """Runs in an empty folder, so that no project's settings are found. Each flag of `lists` gets a file of lines."""
    with tempfile.TemporaryDirectory() as scratch:
        for flag, lines in lists.items():
            if lines:
                Path(scratch, f"{flag[2:]}.txt").write_text("\n".join(lines), encoding="utf-8")
                command = [*command, flag, f"{flag[2:]}.txt"]
        try:
            return subprocess.run(command, cwd=scratch, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
        except subprocess.TimeoutExpired as error:
            raise NotPrepared("Fetching the Python packages timed out. Check the network.") from error
