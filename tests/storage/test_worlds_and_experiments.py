"""World files, worlds' runs and experiments that earlier releases stored."""

import json
import re
import tarfile
from pathlib import Path

import pytest
import yaml

import devteam
from devteam.core.settings import Settings
from devteam.experiments.results import read_rows
from devteam.report.page import Conclusion
from devteam.storage.folder import RunFolder
from devteam.team.files import read_map
from devteam.worlds.load import load_world, team_of, world_from
from tests.conftest import ROOT
from tests.released import SCENARIOS, go_on
from tests.samples import session
from tests.worldly import always_talk

RELEASED = ROOT / "tests/data/released"
FIRST_PROMPTS = json.loads((RELEASED / "1/world-prompts.json").read_text())
KINDS = ["town", "market", "rehearsal"]


def unpack(release, name):
    with tarfile.open(RELEASED / f"{release}/{name}.tar.xz") as archive:
        archive.extractall(filter="data")
    return json.loads(Path("expected.json").read_text())["outcome"]


def holds(whole, part):
    """Whether `whole` has each value of `part`, at any depth."""
    if isinstance(part, dict):
        return all(holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("release", [1, 2])
@pytest.mark.parametrize("name", ["world", "market", "rehearsal"])
def test_the_job_of_a_stored_run_loads_whole_and_gives_a_team(release, name):
    unpack(release, name)
    job = json.loads(Path("app/.devteam/run.json").read_text())["run"]["job"]
    world = world_from(job, "run.json")
    assert holds(world.model_dump(mode="json"), {key: value for key, value in job.items() if key != "rules"})
    assert (world.ignored, team_of(world, Settings(profile="capable")).roles.keys()) == ([], world.personas().keys())


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_may_hold_copies_of_all_the_first_releases_prompts(kind):
    prompts = FIRST_PROMPTS["common"] | FIRST_PROMPTS[kind]
    Path("mine.yaml").write_text(yaml.safe_dump({"extends": kind, "prompts": prompts}))
    world = load_world("mine.yaml", {})
    retired = FIRST_PROMPTS[kind].keys() - read_map(ROOT / f"roles/worlds/prompts/{kind}.yaml").keys()
    assert set(world.ignored) == {f"prompts.{name}" for name in retired} != set()
    assert world.prompts == {name: text for name, text in prompts.items() if name not in retired}
    assert world_from(world.model_dump(mode="json"), "run.json") == world


@pytest.mark.parametrize(("rules", "ignored"), [(1, ["rules"]), (2, [])])
def test_a_file_may_name_the_rules_of_either_release(rules, ignored):
    assert load_world("town", {"rules": rules}).ignored == ignored


@pytest.mark.parametrize(("kind", "retired"), [("town", "react"), ("market", "manage"), ("rehearsal", "act")])
def test_a_world_with_the_first_releases_prompts_runs_and_names_those_that_it_ignores(
    simulate, model, cli, kind, retired
):
    model.play(approach=always_talk)
    smaller = {"town": {"population": 2}, "market": {"customers": [{"name": "Al", "about": "eats", "budget": 20}]}}
    world = {"extends": kind, "days": 2, "prompts": FIRST_PROMPTS[kind], **smaller.get(kind, {})}
    Path("mine.yaml").write_text(yaml.safe_dump(world))
    ran = cli("simulate", "mine.yaml", "--json")
    assert (ran.code, ran.json["fallbacks"], f"prompts.{retired}" in ran.err) == (0, 0, True)


EXPERIMENTS = [(1, "experiment"), (1, "world-experiment"), (2, "experiment"), (2, "world-experiment")]
EXPERIMENTS += [(2, "suite-experiment")]


@pytest.fixture
def stopped(model):
    """Unpacks an experiment whose first trial is finished, as if this test's server had answered it."""

    def run(release, name="experiment"):
        unpack(release, name)
        results = Path("out/results.jsonl")
        results.write_text(re.sub(r"http://127\.0\.0\.1:\d+/v1", model.url, results.read_text()))

    return run


def status(**options):
    return devteam.run_experiment("trial.yaml", out="out", dry_run=True, **options)


def keep_only_the_first_task():
    Path("trial.yaml").write_text(Path("trial.yaml").read_text() + "limit: 1\n")


@pytest.mark.parametrize(("release", "name"), EXPERIMENTS)
def test_an_experiments_files_open_and_its_finished_trials_count(stopped, release, name):
    stopped(release, name)
    before = Path("out/results.jsonl").read_bytes()
    stored, found = read_rows(Path("out/results.jsonl")), status()
    assert [row.id for row in found.rows] == [row.id for row in stored]
    assert (found.trials, found.missing, found.to_score_again) == (2, 1, 0)
    assert Path("out/results.jsonl").read_bytes() == before
    assert RunFolder(Path("out")).read("conclusion", Conclusion).page.parts[-1].heading == "Trials"


@pytest.mark.parametrize(("release", "name"), [(1, "experiment"), (1, "world-experiment"), (2, "suite-experiment")])
def test_a_stopped_experiment_goes_on_and_leaves_its_finished_trial_alone(model, release, name):
    expected = unpack(release, name)
    [finished] = [row for row in read_rows(Path("out/results.jsonl")) if not row.error]
    log = Path("out", finished.run, ".devteam/events.jsonl")
    before = log.read_bytes()
    assert go_on(SCENARIOS[name], model) == expected
    assert (status().missing, log.read_bytes(), len(list(Path("out/runs").iterdir()))) == (0, before, 2)
    assert "earlier release" in RunFolder(Path("out")).read("conclusion", Conclusion).page.notice


@pytest.mark.parametrize("release", [1, 2])
def test_once_a_row_is_migrated_it_notices_edits(stopped, model, release):
    stopped(release)
    keep_only_the_first_task()
    assert (devteam.run_experiment("trial.yaml", out="out").missing, model.requests) == (0, [])
    Path("apps/app0/hidden.md").write_text(session("$ python main.py 8", "16"))
    assert (status().missing, status().to_score_again) == (0, 1)
    Path("apps/app0/spec.md").write_text("# Tripler\n")
    assert status().rows == []


def test_a_row_that_was_set_aside_after_the_upgrade_comes_back(stopped):
    stopped(2)
    whole = Path("trial.yaml").read_text()
    keep_only_the_first_task()
    devteam.run_experiment("trial.yaml", out="out")
    Path("trial.yaml").write_text(whole)
    assert [row.task for row in status().rows] == ["app0", "app1"]


def test_a_row_that_an_earlier_release_set_aside_stays_aside(stopped):
    stopped(2)
    Path("out/results.jsonl").rename("out/superseded.jsonl")
    Path("out/results.jsonl").touch()
    assert status().rows == []


@pytest.mark.parametrize("release", [1, 2])
def test_a_row_of_another_model_is_not_taken(stopped, release):
    stopped(release)
    assert status(model="another").missing == 2


def test_a_row_of_another_server_is_not_taken(model):
    unpack(2, "experiment")
    assert status().rows == []
