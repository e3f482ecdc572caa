"""World files, worlds' runs and experiments that earlier releases stored."""

import json
import tarfile
from pathlib import Path

import pytest
import yaml

from devteam.core.settings import Settings
from devteam.team.files import read_map
from devteam.worlds.load import load_world, team_of, world_from
from tests.conftest import ROOT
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
    smaller = {"town": {"population": 3}, "market": {"customers": [{"name": "Al", "about": "eats", "budget": 20}]}}
    world = {"extends": kind, "days": 2, "prompts": FIRST_PROMPTS[kind], **smaller.get(kind, {})}
    Path("mine.yaml").write_text(yaml.safe_dump(world))
    ran = cli("simulate", "mine.yaml", "--json")
    assert (ran.code, ran.json["fallbacks"], f"prompts.{retired}" in ran.err) == (0, 0, True)
