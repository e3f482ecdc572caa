"""The CI files that users copy: linted, and their commands run."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.conftest import ROOT, lacking
from tests.reviewed import make_project
from tests.samples import git


@pytest.fixture
def shell(model, app, tmp_path, usual_sandbox):
    make_project(app, model)

    def run(script, folder, **variables):
        variables = {
            **os.environ,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            **variables,
        }
        if usual_sandbox == "process":
            variables["DOCKER_HOST"] = f"unix://{tmp_path}/none.sock"
        return subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script], cwd=folder, env=variables, capture_output=True, text=True
        )

    return run


@pytest.mark.parametrize("name", ["github", "github-commands", "github-forks"])
def test_a_github_workflow_fits_the_action(tmp_path, name):
    if not shutil.which("actionlint"):
        lacking("actionlint is not installed.")
    git(tmp_path, "init")
    (tmp_path / ".github/workflows").mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    # A local action has its inputs checked too.
    workflow = (ROOT / f"examples/ci/{name}.yml").read_text().replace("OWNER/devteam@main", "./")
    for text, code in ((workflow, 0), (workflow.replace("api-key:", "api-kye:"), 1)):
        (tmp_path / ".github/workflows/review.yml").write_text(text)
        lint = subprocess.run(["actionlint"], capture_output=True, text=True)
        assert lint.returncode == code, lint.stdout


def test_the_actions_script_reviews_the_workspace(shell, app):
    if not shutil.which("uv"):
        lacking("uv is not installed.")
    step = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][2]
    inputs = {"BASE": "main", "FAIL_ON": "proven", "TEST_COMMAND": "python -m pytest -k whole", "POST": "false"}
    assert inputs.keys() <= step["env"].keys()
    this_python = {"UV_NO_SYNC": "1", "UV_PROJECT_ENVIRONMENT": sys.prefix}
    ran = shell(step["run"], app, **inputs, **this_python, GITHUB_ACTION_PATH=str(ROOT), GITHUB_WORKSPACE=str(app))
    assert (ran.returncode, ran.stdout[:21], "1 of 1 tests" in ran.stdout) == (1, "::error file=stats.py", True), (
        ran.stderr
    )


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        (
            {"GITHUB_EVENT_NAME": "pull_request", "IS_FORK": "true"},
            "review /w/. --fail-on proven --format github --model none",
        ),
        ({"GITHUB_EVENT_NAME": "pull_request", "IS_FORK": "false"}, "review /w/. --fail-on proven --format github"),
        ({"GITHUB_EVENT_NAME": "issues", "ISSUE": "URL"}, "change /w/. URL --pr"),
        ({"GITHUB_EVENT_NAME": "push"}, "doctor /w/."),
    ],
)
def test_the_action_chooses_its_command_by_the_event(variables, words):
    step = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][2]
    usual = {"PATH": os.environ["PATH"], "GITHUB_WORKSPACE": "/w", "DIRECTORY": ".", "FAIL_ON": "proven"}
    script = f'uv() {{ echo "$*"; }}\n{step["run"]}'
    ran = subprocess.run(["bash", "-ec", script], env=usual | variables, capture_output=True, text=True)
    assert ran.stdout.rpartition("--no-dev devteam ")[2] == f"{words}\n"


def test_the_gitlab_job_writes_its_report(shell, app, tmp_path):
    job = yaml.safe_load((ROOT / "examples/ci/gitlab.yml").read_text())["review"]
    git(tmp_path, "clone", "-q", app, "job")
    ran = shell("\n".join(job["script"]), tmp_path / "job", CI_MERGE_REQUEST_TARGET_BRANCH_NAME="main")
    [issue] = json.loads((tmp_path / "job" / job["artifacts"]["reports"]["codequality"]).read_text())
    assert (ran.returncode, issue["severity"]) == (1, "blocker")
