"""Whole runs with no setting changed. Other tests plant no bugs and try one odd input, to save time."""

import pytest

import devteam
from tests.checks.gate.shop import change
from tests.reviewed import make_project
from tests.samples import commit, git

pytestmark = pytest.mark.odd_inputs


@pytest.fixture(autouse=True)
def no_settings(model, docker, tmp_path):
    (tmp_path / "devteam.toml").unlink()
    model.play(harden="Nothing is left to test.")


def test_a_build(build):
    result = build()
    assert (result.verdict, result.sandbox, result.examples.passed) == ("passed", "docker", 2)
    assert 0 < result.strength.caught <= result.strength.total


def test_a_change(model, app):
    result = change(model, app)
    assert (result.verdict, result.branch, result.request_kind) == ("passed", "main", "new-behaviour")
    assert 0 < result.strength.caught <= result.strength.total


def test_a_review_that_fixes(model, app):
    make_project(app, model)
    git(app, "switch", "-q", "main")
    commit(app, {"devteam.toml": None})
    git(app, "rebase", "-q", "main", "feature")
    result = devteam.review(app, base="main", fix=True)
    assert (result.exit_code, [finding.fixed for finding in result.findings]) == (0, [True])
    assert result.strength.total > 0
