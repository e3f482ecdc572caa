"""The team's checks, written from the spec."""

import os
import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import pytest

APP = Path(__file__).resolve().parents[1]


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    """A fresh copy of the app."""
    skipped = shutil.ignore_patterns(".git", ".devteam", ".venv", "__pycache__")
    for source in APP.rglob("*"):
        target = tmp_path / source.relative_to(APP)
        if source.is_file() and not skipped("", list(source.relative_to(APP).parts)):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.touch(source.stat().st_mode & 0o777 | 0o600)
            target.write_bytes(source.read_bytes())
    return tmp_path


@pytest.fixture
def shell(folder: Path) -> Callable[..., None]:
    def run(command: str, stdout: str = "", exit_code: int = 0, disputed: str = "") -> None:
        __tracebackhide__ = True
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        result = subprocess.run(
            ["sh", "-c", command],
            cwd=folder,
            env={**os.environ, "PATH": path},
            input=b"",
            capture_output=True,
            timeout=60,
        )
        lines = result.stdout.decode(errors="replace").split("\n")
        printed = "\n".join(line.rstrip() for line in lines).rstrip("\n")
        assert b"Traceback (most recent call last)" not in result.stderr, result.stderr.decode(errors="replace")
        if disputed:
            warnings.warn(f"{command} is set aside, as the spec says: {disputed}", stacklevel=2)
        elif (printed, result.returncode) != (stdout, exit_code):
            expected, actual = f"{stdout}\n[exit {exit_code}]", f"{printed}\n[exit {result.returncode}]"
            raise AssertionError(f"$ {command}\nExpected:\n{expected}\nActual:\n{actual}")

    return run


def test_1(shell):
    shell('python main.py', 'error: bad year', exit_code=1)


def test_2(shell):
    shell('python main.py 0', 'error: bad year', exit_code=1)


def test_3(shell):
    shell('python main.py -1', 'error: bad year', exit_code=1)


def test_4(shell):
    shell('python main.py 2.5', 'error: bad year', exit_code=1)


def test_5(shell):
    shell('python main.py two', 'error: bad year', exit_code=1)
