"""The two promises: what a release offered keeps working, and what it stored still opens."""

import json
import tarfile
from pathlib import Path

import pytest

import devteam
from devteam.web import documents
from devteam.web.library import Library
from tests.conftest import ROOT
from tests.released import SCENARIOS, go_on
from tests.samples import APPROVAL, UNGUARDED, file, git
from tests.surface import surface

RELEASES = sorted((ROOT / "tests/data/released").iterdir())


@pytest.fixture(params=RELEASES, ids=lambda folder: f"release {folder.name}")
def release(request):
    return request.param


@pytest.fixture
def unpack(release, tmp_path):
    """Puts stored work into the current folder, and returns what its release made of it."""

    def run(name):
        with tarfile.open(release / f"{name}.tar.xz") as archive:
            archive.extractall(tmp_path, filter="data")
        return json.loads(Path("expected.json").read_text())

    return run


def test_the_public_surface_only_grows(release):
    assert set((release / "surface.txt").read_text().splitlines()) - set(surface()) == set()


@pytest.mark.parametrize("name", SCENARIOS)
def test_stopped_work_goes_on_through_the_same_nodes_and_repeats_no_call(model, unpack, name):
    expected = unpack(name)
    assert "stopped" in [run["verdict"] for run in documents.index(Library(Path()))["runs"]]
    assert go_on(SCENARIOS[name], model) == expected


@pytest.mark.parametrize(
    ("name", "path", "text"), [("change", "shop.py", "count >= 10"), ("review", "stats.py", "float(")]
)
def test_stopped_work_lands(model, unpack, name, path, text):
    unpack(name)
    go_on(SCENARIOS[name], model)
    assert (text in Path("app", path).read_text(), git("app", "status", "--porcelain")) == (True, "")
    assert "devteam" not in git("app", "branch")


def test_a_stored_trials_evidence_runs_again(model, unpack):
    unpack("experiment")
    [folder] = Path("out/runs").glob("default-app0-*")
    result = devteam.check(folder)
    assert (result.verdict, result.examples.passed, result.tests.passed) == ("passed", 2, 2)


def test_a_memory_store_and_its_export_open_whole(unpack, cli, monkeypatch):
    records = unpack("files")
    assert cli("memory", "list", "--json").json == [record | {"recalled_by": "task"} for record in records]
    monkeypatch.setenv("DEVTEAM_HOME", "elsewhere")
    cli("memory", "import", "export.yaml")
    assert cli("memory", "export").out == Path("export.yaml").read_text(encoding="utf-8")


@pytest.mark.parametrize("team", ["mine.yaml", "shown.yaml"])
def test_a_team_file_builds_an_app(model, unpack, build, team):
    unpack("files")
    model.play(design=["1. Double it.\n\n```console\n$ python main.py 0\n```", "AGREED"], audit=APPROVAL)
    assert (build(team=team).verdict, model.phases.count("code")) == ("passed", 2)


def test_a_team_may_hold_copies_of_the_first_releases_prompts(model, build, team_file):
    prompts = json.loads((ROOT / "devteam/experiments/prompts-format-1.json").read_text())
    model.play(code=file(UNGUARDED))
    assert build(team=team_file(json.dumps({"extends": "default", "prompts": prompts}))).verdict == "passed"
    assert "The program must not crash" in model.prompts("fix")[0]
