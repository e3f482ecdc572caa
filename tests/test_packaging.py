import re
import subprocess
import sys
import tomllib
import zipfile

from hatchling.builders.wheel import WheelBuilder

import devteam
from tests.conftest import ROOT
from tests.samples import SPEC


def test_the_wheel_builds_an_app_outside_the_checkout(model, tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        assert "devteam/sandbox/Dockerfile" in archive.namelist()
        archive.extractall(tmp_path / "site")
    code = "import sys; sys.path.insert(0, 'site'); import devteam.cli as c; assert 'site' in c.__file__; c.main()"
    assert subprocess.run([sys.executable, "-c", code, "build", SPEC], capture_output=True).returncode == 0


def test_the_lock_file_names_no_mirror():
    assert set(re.findall(r'"\w+://([^/]*)', (ROOT / "uv.lock").read_text())) == {"pypi.org", "files.pythonhosted.org"}


def test_help_does_not_import_the_heavy_libraries():
    code = (
        "import sys, devteam.cli; print(sorted({'langgraph', 'openai', 'docker', 'git', 'numpy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


def test_the_public_names():
    assert [name for name in devteam.__all__ if callable(getattr(devteam, name))] == [
        "DevteamError", "Event", "Question", "Result", "UsageError", "build", "change", "check", "resume", "review",
    ]  # fmt: skip


def test_the_version(cli):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert cli("--version").out == f"devteam {project['version']}\n"
