"""Finds the program uv, or fetches it. It takes 39 MB and most users have it, so it is not installed with devteam."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from filelock import FileLock
from packaging.version import Version

from devteam.core.errors import NotPrepared
from devteam.core.settings import cache_folder
from devteam.core.text import output_text

OLDEST_VERSION = "0.13.15"
_FETCH_SECONDS = 600


def obtain_uv() -> str:
    """The path of a recent uv: from devteam's environment, from the PATH, or else fetched once into the cache."""
    for folder in (sysconfig.get_path("scripts"), *os.get_exec_path()):
        if program := _recent_uv_in(Path(folder)):
            return program
    own = cache_folder() / f"uv-{OLDEST_VERSION}"
    own.mkdir(parents=True, exist_ok=True)
    with FileLock(own / "lock"):
        return _recent_uv_in(own / "bin") or _fetch(own)


def _recent_uv_in(folder: Path) -> str | None:
    program = shutil.which("uv", path=folder)
    if not program or not os.path.isabs(program):  # A relative path could lead into the project.
        return None
    try:
        answer = subprocess.run([program, "--version"], stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return None
    version = re.match(r"uv (\d+(\.\d+)+)", output_text(answer.stdout))
    return program if version and Version(version[1]) >= Version(OLDEST_VERSION) else None


def _fetch(folder: Path) -> str:
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--no-user", "--only-binary=:all:"]
    command += ["--target", str(folder), f"uv>={OLDEST_VERSION}"]
    try:
        ended = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=_FETCH_SECONDS
        )
        cause = output_text(ended.stderr).strip().rpartition("\n")[2]
    except subprocess.TimeoutExpired:
        cause = "it timed out"
    if program := _recent_uv_in(folder / "bin"):
        return program
    raise NotPrepared(
        f"Python packages are fetched with uv {OLDEST_VERSION} or later, and pip could not fetch uv ({cause}). "
        "Install uv on your PATH, or give an --image that has the packages."
    )
