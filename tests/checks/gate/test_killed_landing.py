"""A landing that is killed halfway is repaired, without loss."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

import devteam
from tests.samples import DISCOUNT_CHECK, DISCOUNTED, REQUEST, commit, file, git

# Does a part of what a merge does, and then kills the whole process group.
DYING_GIT = """#!/bin/sh
case " $* " in *" merge "*)
  cd "$2"; : >.git/index.lock; rm shop.py; printf 'def pr' >shop.py; rm README.md; echo 'RATE = 1' >rates.py
  kill -9 0 ;;
esac
exec {git} "$@"
"""


@pytest.fixture
def killed(model, shop, tmp_path):
    commit(shop, {"README.md": "# Shop\n", "other.txt": "Mine.\n"})
    (shop / "other.txt").write_text("Uncommitted.\n")
    model.play(
        code=file(DISCOUNTED, "shop.py") + file("RATE = 1\n", "rates.py") + file("# Shop\nNew.\n", "README.md", "")
    )
    (program := tmp_path / "git").write_text(DYING_GIT.format(git=shutil.which("git")))
    program.chmod(0o755)
    command = [sys.executable, "-m", "devteam", "change", shop, REQUEST, "--team", "solo", "--check", DISCOUNT_CHECK]
    variables = os.environ | {"GIT_PYTHON_GIT_EXECUTABLE": str(program)}
    assert subprocess.run(command, env=variables, start_new_session=True).returncode == -signal.SIGKILL
    return shop


def test_resume_completes_the_landing(killed):
    result = devteam.resume(killed)
    assert (result.verdict, result.branch, git(killed, "status", "--porcelain")) == ("passed", "main", "M other.txt")
    assert ((killed / "shop.py").read_text(), list(killed.glob(".git/*.lock"))) == (DISCOUNTED, [])


def test_what_the_user_has_edited_since_stays(killed):
    (killed / "shop.py").write_text("# Mine.\n")
    assert devteam.resume(killed).branch != "main"
    assert git(killed, "status", "--porcelain").split() == ["M", "other.txt", "M", "shop.py"]
    assert (killed / "shop.py").read_text() == "# Mine.\n"
