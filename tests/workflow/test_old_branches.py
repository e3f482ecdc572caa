"""What `devteam clean` does with the branches of runs."""

import pytest

import devteam
from devteam.storage.folder import RunFolder
from devteam.web.documents import Library
from devteam.web.page import export
from tests.samples import DISCOUNT_CHECK, DISCOUNTED, REQUEST, SHOP, commit, file, git


@pytest.fixture
def clean(cli, app, monkeypatch, tmp_path):
    def run(*names):
        with monkeypatch.context() as without_docker:
            without_docker.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
            return cli("clean", "--project", app, *names)

    return run


def branches(app):
    return set(git(app, "branch", "--format=%(refname:short)").split()) - {"main"}


def test_only_a_landed_branch_goes_unasked(app, clean, tmp_path):
    commit(app, {"a": "1"})
    landed = ["devteam/change-aaaaaa", "devteam/fix-aaaaaa-2", "devteam/kept-aaaaaaaa"]
    for name in (*landed, "devteam/my-idea"):
        git(app, "branch", name)
    git(app, "worktree", "add", "-q", "-b", "devteam/change-cccccc", tmp_path / "tree")
    git(app, "switch", "-qc", "devteam/change-bbbbbb")
    tip = commit(app, {"a": "2"})
    git(app, "branch", "devteam/change-bbbbbb-2")  # One run's branch does not vouch for another.
    git(app, "switch", "-q", "main")
    before = branches(app)

    assert (clean("--dry-run").code, branches(app)) == (0, before)
    assert "devteam/change-bbbbbb " in clean().out and branches(app) == before - set(landed)
    assert [clean(name).code for name in ("main", "devteam/my-idea", "devteam/change-cccccc")] == [2, 2, 1]
    assert tip[:12] in clean("devteam/change-bbbbbb").out
    assert branches(app) == {"devteam/my-idea", "devteam/change-cccccc", "devteam/change-bbbbbb-2"}


@pytest.mark.parametrize("folder", ["", "packages/api", ".git/devteam"])
def test_the_branch_of_a_stopped_run_stays_and_that_of_a_running_one_even_if_named(app, clean, folder):
    commit(app, {"packages/api/a": "1"})
    git(app, "branch", name := "devteam/change-abc123")
    run = RunFolder(app / folder)
    with run.locked():
        (run.path / "run.json").write_text('{"format": 99, "run": {"id": "abc123456789"}}')
        assert clean(name).code == 1
    assert (clean().code, branches(app)) == (0, {name})
    assert (clean(name).code, branches(app)) == (0, set())


def test_a_finished_run_opens_after_its_merged_branch_is_gone(model, shop, clean, tmp_path):
    def code(_):
        commit(shop, {"notes.txt": "Main has moved."})
        return file(DISCOUNTED, "shop.py")

    model.play(code=code)
    result = devteam.change(shop, REQUEST, team="solo", checks=[DISCOUNT_CHECK])
    clean()
    assert (branches(shop), (shop / "shop.py").read_text()) == ({result.branch}, SHOP)
    git(shop, "merge", "-q", "--no-edit", result.branch)
    clean()
    git(shop, "reflog", "expire", "--expire=now", "--all")
    git(shop, "gc", "-q", "--prune=now")
    assert (branches(shop), devteam.check(shop).verdict) == (set(), "passed")
    assert not export(Library(shop), tmp_path / "run.html") and "count >= 10" in (
        tmp_path / "run.html"
    ).read_text().replace("\\u003e", ">")
