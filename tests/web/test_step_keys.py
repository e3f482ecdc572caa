"""The viewer finds a step in the chain by its key, which the events of earlier releases lack."""

import tarfile

import pytest

from devteam.core.events import StepStarted
from devteam.storage.migrations import migrated_event
from devteam.web.documents import Library
from tests.conftest import ROOT

CHAIN = [
    {"phase": "design", "produces": "text"},
    {"loop": {"until": "agreed"}, "steps": [{"phase": "debate", "produces": "text"}]},
    {"parallel": [{"phase": "code", "produces": "files", "enabled": False}, {"phase": "draft", "produces": "files"}]},
    {"loop": {"until": "review_clean"}, "steps": [{"check": "all"}, {"phase": "audit", "produces": "findings"}]},
]


@pytest.mark.parametrize(
    ("command", "interactive", "node", "key"),
    [
        ("build", False, "step.1", "chain[0]"),
        ("build", False, "step.3.2", "chain[2].parallel[1]"),
        ("build", False, "step.4.2", "chain[3].steps[1]"),
        ("build", False, "step.9", ""),
        ("build", False, "fix", ""),
        ("build", True, "talk.2.1", "chain[1].steps[0]"),
        ("build", True, "step.2.1", "chain[3].steps[0]"),
        ("review", False, "tests", "chain[3].steps[0]"),
        ("review", False, "review", "chain[3].steps[1]"),
        ("review", False, "fix", "chain[2].parallel[1]"),
        ("review", False, "prove", ""),
    ],
)
def test_an_old_node_gets_its_place_in_the_team_file(command, interactive, node, key):
    run = {"command": command, "team": {"chain": CHAIN}, "job": {"interactive": interactive}}
    assert migrated_event(StepStarted(node=node, phase="any"), run).key == key


def test_an_event_that_has_a_key_keeps_it():
    event = StepStarted(node="fix", phase="fix", key="chain[7]")
    assert migrated_event(event, {"command": "review", "team": {"chain": CHAIN}, "job": {}}).key == "chain[7]"


def leaves(nodes):
    return [leaf for node in nodes for leaf in (leaves(node["steps"]) if "steps" in node else [node])]


@pytest.mark.parametrize("name", ["build-in-repair", "build-in-tasks", "interactive", "review"])
def test_each_step_of_a_stored_run_is_found_in_its_diagram(tmp_path, name):
    with tarfile.open(ROOT / f"tests/data/released/1/{name}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    library = Library(tmp_path)
    run = library.run(library.index()["runs"][0]["name"])
    drawn = {leaf["key"]: leaf["phase"] for leaf in leaves(run["chain"])}
    steps = [event for event in run["events"] if event["kind"] == "step"]
    assert steps
    for step in steps:
        assert drawn[step["key"]] == {"tests": "check"}.get(step["phase"], step["phase"])
