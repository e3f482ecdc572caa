"""Kinds of fault that users of other tools have reported, each with a small case in data/faults."""

import json
from hashlib import sha256
from pathlib import Path
from shlex import quote

import pytest

from tests.projects import with_branch
from tests.samples import APPROVAL, SPEC, commit
from tests.scripted import Http

CASES = {
    path.stem: json.loads(path.read_bytes()) for path in sorted((Path(__file__).parents[1] / "data/faults").iterdir())
}


def as_bytes(content):
    return content[0].encode(content[1]) if isinstance(content, list) else content and content.encode()


def holds(outcome, ran, app):
    def read(path):
        return (app / path).read_bytes() if (app / path).exists() else None

    return (
        ran.code in outcome["exit"]
        and all(read(path) == as_bytes(content) for path, content in outcome.get("files", {}).items())
        and all(as_bytes(content) in read(path) for path, content in outcome.get("keeps", {}).items())
        and outcome.get("reason_names", "") in ran.json["reason"]
    )


def is_refused(server, seen, model):
    if "seconds" in server:
        return seen.time - model.requests[0].time < server["seconds"]
    return seen.body["messages"][0]["role"] == "system" or "Doubler" not in seen.text


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_reported_fault_has_one_of_its_right_outcomes(model, app, cli, case):
    if server := case.get("server"):
        model.before = lambda seen: Http(server["status"], server["body"]) if is_refused(server, seen, model) else None
    else:
        model.play(code=case["replies"].get("programmer"), review=case["replies"].get("reviewer", APPROVAL))
    if case["command"] == "review":
        model.play(prove="No idea.")
        with_branch(app, case["files"], case["topic"])
        ran = cli("review", app, "--base", "main", *case["args"], "--json")
    elif case["command"] == "change":
        commit(app, {path: as_bytes(content) for path, content in case["files"].items()})
        # A plain command stands in for the case's pytest file, which takes longer to run. The cases have no tester,
        # so a check that some file has changed stands in for its test.
        sums = "".join(f"{sha256(as_bytes(content)).hexdigest()}  {path}\n" for path, content in case["files"].items())
        tests = ["--test-command", "python main.py 5 | grep 10", "--check", f"! printf %s {quote(sums)} | sha256sum -c"]
        ran = cli("change", app, case["request"], "--team", "solo", *tests, "--json")
    else:
        ran = cli("build", case.get("spec", SPEC), "--out", app, *case["args"], "--json")
    assert any(holds(outcome, ran, app) for outcome in case["right"]), ran.json["reason"]
