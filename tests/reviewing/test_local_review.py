"""A review on one's own machine: with no flags, before the commit, and with no model."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import devteam
from devteam.workflow.review_commits import commits_since
from devteam.workspace.repository import Repository
from devteam.workspace.uncommitted import commit_of_work
from tests.conftest import ROOT
from tests.reviewed import BEFORE, BUGGY, PROOF, make_project
from tests.samples import commit, git


def test_the_base_is_the_nearest_main_branch_or_else_the_upstream(app, tmp_path):
    commit(app, {"a.py": "A = 1\n"})
    with pytest.raises(devteam.UsageError, match="--base"):
        commits_since(Repository(app), None)
    git(app, "branch", "-m", "stable")
    git(tmp_path, "clone", "-q", app, clone := tmp_path / "clone")

    def base_after(*switch):
        git(clone, "switch", "-q", *switch)
        commit(clone, {f"{switch[-1]}.py": "B = 1\n"})
        return commits_since(Repository(clone), None).name

    assert base_after("stable") == "origin/stable"
    assert base_after("-c", "develop", "--track", "origin/stable") == "origin/stable"
    assert base_after("-c", "feature") == "develop"


def snapshot_of(folder, **options):
    repository = Repository(folder)
    head, left_out = commit_of_work(repository, repository.resolve("HEAD"), **options)
    return {path: file.text for path, file in repository.files(head).items()}, left_out


def test_uncommitted_work_is_taken_whole_and_left_untouched(app):
    commit(app, {"staged.py": "1", "unstaged.py": "1", "gone.py": "1", ".gitignore": "*.log"})
    texts = {"staged.py": "2", "unstaged.py": "2", "new [1].py": "2", "debug.log": "2", ".env": "KEY=2"}
    for name, text in texts.items():
        (app / name).write_text(text)
    git(app, "add", "staged.py")
    (app / "staged.py").write_text("3")
    (app / "gone.py").unlink()
    git(app, "init", "-q", "inner")
    before = (app / ".git/index").read_bytes(), git(app, "for-each-ref")

    whole = {"staged.py": "3", "unstaged.py": "2", "new [1].py": "2", ".gitignore": "*.log"}
    assert snapshot_of(app, only_staged=False) == (whole, [".env", "inner/"])
    staged = {"staged.py": "2", "unstaged.py": "1", "gone.py": "1", ".gitignore": "*.log"}
    assert snapshot_of(app, only_staged=True) == (staged, [])
    assert ((app / ".git/index").read_bytes(), git(app, "for-each-ref")) == before


def test_line_endings_that_git_converts_are_no_change(app):
    commit(app, {"a.py": "A = 1\nB = 1\n", ".gitattributes": "*.py text eol=crlf\n"})
    (app / "a.py").write_bytes(b"A = 1\r\nB = 2\r\n")
    assert snapshot_of(app, only_staged=False)[0]["a.py"] == "A = 1\nB = 2\n"


@pytest.fixture
def project(model, app):
    make_project(app, model, has_tests=False)
    git(app, "switch", "-q", "main")
    return app


@pytest.mark.runs_pytest
def test_uncommitted_work_is_reviewed_and_its_findings_are_proven(project, cli, usual_sandbox):
    (project / "stats.py").write_text(BUGGY)
    ran = cli("review", project, "--uncommitted", "--sandbox", usual_sandbox)
    assert (ran.code, "stats.py:3: proven" in ran.out, git(project, "status", "-s")) == (1, True, "M stats.py")
    assert cli("review", project, "--uncommitted", "--fix").code == 2


@pytest.mark.runs_pytest
@pytest.mark.parametrize("how", ["asked", "by default"])
def test_without_a_model_the_code_is_run_and_nobody_reads_it(project, model, monkeypatch, usual_sandbox, how):
    options = {"sandbox": usual_sandbox} | ({"model": "none"} if how == "asked" else {})
    if how == "by default":
        monkeypatch.delenv("OPENAI_BASE_URL")
    commit(project, {"test_stats.py": PROOF})
    git(project, "switch", "-qc", "work")
    commit(project, {"stats.py": BEFORE + "MORE = 1\n"})
    result = devteam.review(project, **options)
    assert (result.verdict, result.tests.passed, "Nobody read the code" in result.reason) == ("completed", 1, True)
    commit(project, {"stats.py": BUGGY})
    assert (devteam.review(project, **options).exit_code, model.requests) == (1, [])
    with pytest.raises(devteam.UsageError, match="needs a model"):
        devteam.review(project, fix=True, **options)


def test_no_other_command_runs_without_a_model(project):
    with pytest.raises(devteam.UsageError, match="Only `devteam review`"):
        devteam.change(project, "Round up.", model="none")


@pytest.mark.runs_pytest
def test_the_hook_tests_what_is_being_committed(model, app, usual_sandbox):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    git(app.parent, "init", "-q", app)
    script = app / ".git/hooks/pre-commit"
    script.parent.mkdir(exist_ok=True)
    script.write_text(f"#!/bin/sh\n{hook['entry']} {' '.join(hook['args'])} --sandbox {usual_sandbox}\n")
    script.chmod(0o755)
    variables = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def commits(*flags):
        command = ["git", "-c", "user.name=u", "-c", "user.email=u@a.invalid", "commit", "-m", "Work", *flags]
        return subprocess.run(command, cwd=app, env=variables, capture_output=True).returncode == 0

    settings = "strength_seconds = 0\ncompare_seconds = 0\n"
    for name, text in {"stats.py": BEFORE, "test_stats.py": PROOF, "devteam.toml": settings}.items():
        (app / name).write_text(text)
    git(app, "add", ".")
    assert commits()
    (app / "stats.py").write_text(BEFORE + "MORE = 1\n")
    git(app, "add", ".")
    (app / "stats.py").write_text(BUGGY)
    assert (commits("--all"), commits()) == (False, True)
