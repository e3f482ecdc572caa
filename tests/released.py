"""Work that a release stored, and the scripts that go on with it.

To record a release, run this file with that release's own code and tests, in a checkout of its commit:

    uv run python -m tests.released FOLDER [SCENARIO ...]

Each archive holds the stopped work, and in `expected.json` what that release did when it resumed.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import devteam
from tests.reviewed import BEFORE, BUG, make_project, proof
from tests.samples import APPROVAL, GOOD, SCRIPT, SPEC, TESTS, UNGUARDED, WRONG, commit, file, findings, ruling, session
from tests.scripted import ScriptedModel, error
from tests.worldly import WORLD_SCRIPT

RULE = "prints twice the whole number N"
SHOP = "def price(count):\n    return 3 * count\n"
TEAM = """\
version: 1
extends: default
roles:
  auditor: {prompt: You look for unsafe input., temperature: 0.2}
prompts:
  failure: "{{ check.title }} gave {{ check.actual }} and not {{ check.expected }}"
  grammar_files: ""
  approach: Try way {{ number }}.
chain:
  - {phase: design, role: designer, with: programmer, cases: true}
  - {phase: code, role: programmer, produces: files, drafts: 2}
  - loop: {until: green, max: 3}
    steps:
      - {check: all}
      - {phase: audit, role: auditor, produces: findings, when: checks_hold, prompt: Audit it.}
      - {phase: fix, role: programmer, produces: files}
"""


def command(*words):
    return subprocess.run([sys.executable, "-m", "devteam", *words], capture_output=True, text=True)


def on_second_try(reply):
    """The first try is refused, so a run can stop inside a step with a call already paid."""
    return lambda seen: reply if "was refused" in seen.text else "Let me think."


def is_second_try(phase):
    return lambda seen, _: seen.phase == phase and "was refused" in seen.text


def call_number(number):
    return lambda _, count: count == number


def draft(seen):
    capped = GOOD.replace("* 2", "* (2 if sys.argv[1] != '500' else 1)")
    if "flat script" in seen.text:
        return on_second_try(file(GOOD + "# A third draft.\n"))(seen)
    return file(capped if "Double the number" in seen.text else GOOD)


def pilot_code(seen):
    return on_second_try(file(GOOD))(seen) if "Refuse bad input" in seen.text else file(UNGUARDED)


def start_change():
    old_test = "from shop import price\n\ndef test_one():\n    assert price(1) == 3\n"
    commit(Path("app"), {"shop.py": SHOP, "tests/test_shop.py": old_test})
    devteam.change("app", "Take 1 off the price of ten or more.")


def start_review():
    with closing(ScriptedModel()) as unused:
        make_project(Path("app"), unused)
    devteam.review("app", base="main", fix=True)


def start_interactive():
    def answer_once(question):
        if question.kind != "clarify":
            raise KeyboardInterrupt
        return "Print error."

    with suppress(KeyboardInterrupt):
        devteam.build("Print twice the number that is given.", out="app", ask=answer_once)


def start_experiment():
    for number in range(2):
        Path(f"apps/app{number}").mkdir(parents=True)
        Path(f"apps/app{number}/spec.md").write_text(SPEC.replace("Doubler", f"Doubler {number}"))
        Path(f"apps/app{number}/hidden.md").write_text(session("$ python main.py 9", "18"))
    Path("trial.yaml").write_text("suite: apps\nteams: [default]\nmemory: true\noverrides:\n  chain[2].drafts: 2\n")
    command("experiment", "trial.yaml", "--out", "out")


def start_world_experiment():
    Path("trial.yaml").write_text("world: rehearsal\noverrides: {days: 1}\nsweep:\n  reflection: [true, false]\n")
    command("experiment", "trial.yaml", "--out", "out")


def experiment_rows():
    rows = json.loads(command("experiment", "trial.yaml", "--out", "out", "--json").stdout)["rows"]
    return [[row["id"], row["solved"]] for row in rows]


def resume(folder="app", **options):
    return lambda: devteam.resume(folder, **options).verdict


@dataclass
class Scenario:
    script: dict
    start: Callable
    stops_at: Callable
    go_on: Callable


SCENARIOS = {
    "build-in-drafts": Scenario(
        {
            "design": "1. Double the number.\n\n" + session("$ python main.py 0", "$ python main.py 500"),
            "code": draft,
            "dispute": ruling(RULE, output="1000"),
        },
        lambda: devteam.build(SPEC, out="app"),
        is_second_try("code"),
        resume(),
    ),
    "build-in-repair": Scenario(
        {
            "write_tests": TESTS + session("$ python main.py 3", "7"),
            "code": file(UNGUARDED),
            "fix": lambda seen: on_second_try(file(GOOD))(seen) if "was dropped" in seen.text else file(WRONG),
            "dispute": ruling(RULE),
        },
        lambda: devteam.build(SPEC, out="app"),
        is_second_try("fix"),
        resume(),
    ),
    "build-in-tasks": Scenario(
        {
            "plan": json.dumps(
                {"tasks": [{"title": "Double", "goal": "Print it."}, {"title": "Errors", "goal": "Refuse bad input."}]}
            ),
            "write_tests": lambda seen: (
                TESTS if "Refuse bad input" in seen.text else session("$ python main.py 5", "10")
            ),
            "code": pilot_code,
        },
        lambda: devteam.build(SPEC, out="app", team="pilot"),
        is_second_try("code"),
        resume(),
    ),
    "change": Scenario(
        {
            "write_tests": file(
                "from shop import price\n\ndef test_ten():\n    assert price(10) == 29\n", "test_ten.py"
            ),
            "code": on_second_try(file(SHOP.replace("3 * count", "3 * count - (count >= 10)"), "shop.py")),
        },
        start_change,
        is_second_try("code"),
        resume(),
    ),
    "review": Scenario(
        {
            "review": lambda seen: findings(BUG, "It rounds.", "stats.py") if f"+    {BUG}" in seen.text else APPROVAL,
            "prove": proof(),
            "fix": on_second_try(file(BEFORE.replace("sum(values) /", "float(sum(values)) /"), "stats.py")),
        },
        start_review,
        is_second_try("fix"),
        resume("app/.git/devteam"),
    ),
    "world": Scenario(
        WORLD_SCRIPT,
        lambda: command("simulate", "town", "--days", "1", "--set", "population=3", "--out", "app"),
        call_number(8),
        resume(),
    ),
    "market": Scenario(
        WORLD_SCRIPT, lambda: command("simulate", "market", "--days", "2", "--out", "app"), call_number(20), resume()
    ),
    "rehearsal": Scenario(
        WORLD_SCRIPT, lambda: command("simulate", "rehearsal", "--days", "2", "--out", "app"), call_number(6), resume()
    ),
    "world-experiment": Scenario(WORLD_SCRIPT, start_world_experiment, call_number(3), experiment_rows),
    "interactive": Scenario(
        {
            "clarify": json.dumps({"questions": ["What about words?"]}),
            "propose_examples": session("$ python main.py 4", "8"),
        },
        start_interactive,
        lambda *_: False,
        resume(ask=lambda question: "y" if question.kind == "approve" else ""),
    ),
    "experiment": Scenario(
        {"code": on_second_try(file(GOOD))},
        start_experiment,
        call_number(9),
        experiment_rows,
    ),
}


def go_on(scenario, model):
    """Finishes the work in the current folder, and says which calls that took and what the runs then hold."""
    model.requests.clear()
    model.play(**SCRIPT | scenario.script)
    outcome, runs = scenario.go_on(), sorted(path.parent for path in Path().rglob("checkpoints.sqlite"))
    events = [json.loads(line) for run in runs for line in (run / "events.jsonl").read_bytes().splitlines()]
    keys = [event["key"] for event in events if event["kind"] == "call"]
    return {"outcome": outcome, "new_calls": model.phases, "keys": keys, "nodes": [_nodes(run) for run in runs]}


def _nodes(run):
    with closing(sqlite3.connect(run / "checkpoints.sqlite")) as database:
        rows = database.execute("select channel from writes where channel like 'branch:to:%' order by checkpoint_id")
        return [channel.removeprefix("branch:to:") for (channel,) in rows]


def _record_scenario(scenario, model):
    model.requests.clear()
    model.play(**SCRIPT | scenario.script)
    model.before = lambda seen: error(401, "no") if scenario.stops_at(seen, len(model.requests)) else None
    scenario.start()
    model.before = None


def _record_files(model):
    model.play(**SCRIPT | {"code": file(UNGUARDED)})
    devteam.build(SPEC, out=tempfile.mkdtemp())
    command("memory", "add", "reviewer", "Money is always whole cents, even in a café.", "--kind", "note")
    Path("export.yaml").write_text(command("memory", "export").stdout, encoding="utf-8")
    Path("mine.yaml").write_text(TEAM)
    Path("shown.yaml").write_text(command("team", "show", "default").stdout)


def _anonymous(entry):
    return None if "/hooks/" in entry.name else entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def record(target, names):
    for name in names or (*SCENARIOS, "files"):
        with tempfile.TemporaryDirectory() as folder, closing(ScriptedModel()) as model:
            os.chdir(folder)
            os.environ.update(OPENAI_BASE_URL=model.url, DEVTEAM_HOME=f"{folder}/home")
            os.environ.update(XDG_CACHE_HOME=tempfile.mkdtemp(), HF_HUB_OFFLINE="1")
            _record_files(model) if name == "files" else _record_scenario(SCENARIOS[name], model)
            with tarfile.open(target / f"{name}.tar.xz", "w:xz") as archive:
                archive.add(".", filter=_anonymous)
                if name == "files":
                    expected = json.loads(command("memory", "list", "--json").stdout)
                else:
                    expected = go_on(SCENARIOS[name], model)
                Path("expected.json").write_text(json.dumps(expected))
                archive.add("expected.json", filter=_anonymous)
            print(name, expected)


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve(), sys.argv[2:])
