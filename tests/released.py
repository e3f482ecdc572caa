"""Work that a release stored, and the scripts that go on with it.

To record a release, copy this file into a checkout of its commit, and run it there:

    uv run python -m tests.released FOLDER [SCENARIO ...]
    uv run python -m tests.surface > FOLDER/surface.txt

Each archive holds the stored work and `expected.json`, whose `outcome` is what the release itself made of that work.
A release has no archive for a scenario that uses a feature which it lacked.
"""

import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import devteam
from tests.reviewed import BEFORE, BUG, make_project, proof
from tests.samples import APPROVAL, GOOD, SCRIPT, SPEC, TESTS, UNGUARDED, WRONG, commit, file, findings, ruling, session
from tests.scripted import ScriptedModel, error
from tests.worldly import WORLD_SCRIPT

RULE = "prints twice the whole number N"
SHOP = "def price(count):\n    return 3 * count\n"
DISCOUNTED = SHOP.replace("3 * count", "3 * count - (count >= 10)")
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
RIVALS = """\
extends: default
roles: {second: {extends: programmer}}
chain:
  - {phase: write_tests, role: tester, produces: checks}
  - parallel:
      - {phase: code, role: programmer, produces: files}
      - {phase: code, role: second, produces: files}
  - {phase: review, role: reviewer, produces: findings}
"""
SUITE = """\
version: 1
changes:
  - {name: ten, repository: shop, fix: main, request: Take 1 off the price of ten or more.}
  - {name: twenty, repository: shop, commit: main^, request: Take 1 off the price of twenty., tests: test_twenty.py}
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


def price_test(name, count, price):
    return f"from shop import price\n\ndef test_{name}():\n    assert price({count}) == {price}\n"


def start_parallel():
    Path("rivals.yaml").write_text(RIVALS)
    return devteam.build(SPEC, out="app", team="rivals.yaml")


def start_change():
    commit(Path("app"), {"shop.py": SHOP, "tests/test_shop.py": price_test("one", 1, 3)})
    return devteam.change("app", "Take 1 off the price of ten or more.")


def start_review():
    with closing(ScriptedModel()) as unused:
        make_project(Path("app"), unused)
    return devteam.review("app", base="main", fix=True)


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


def start_suite_experiment():
    commit(Path("shop"), {"shop.py": SHOP, "tests/test_shop.py": price_test("one", 1, 3)})
    commit(Path("shop"), {"shop.py": DISCOUNTED, "tests/test_ten.py": price_test("ten", 10, 29)})
    Path("test_twenty.py").write_text(price_test("twenty", 20, 59))
    Path("suite.yaml").write_text(SUITE)
    Path("trial.yaml").write_text("suite: suite.yaml\nteams: [solo]\n")
    command("experiment", "trial.yaml", "--out", "out")


def experiment_rows():
    """A stored row names the server that answered it, and each scripted model listens on a port of its own."""
    results = Path("out/results.jsonl")
    results.write_text(re.sub(r"http://127\.0\.0\.1:\d+/v1", os.environ["OPENAI_BASE_URL"], results.read_text()))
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
            "harden": "Nothing to add.",
        },
        lambda: devteam.build(SPEC, out="app", profile="small"),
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
            "write_tests": file(price_test("ten", 10, 29), "test_ten.py"),
            "code": on_second_try(file(DISCOUNTED, "shop.py")),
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
    "build-after-parallel": Scenario(
        {"code": lambda seen: file(GOOD if seen.role == "second" else WRONG)},
        start_parallel,
        lambda seen, _: seen.phase == "review",
        resume(),
    ),
    "suite-experiment": Scenario(
        {"code": file(DISCOUNTED, "shop.py")},
        start_suite_experiment,
        lambda seen, _: "price of twenty" in seen.text,
        experiment_rows,
    ),
}
# The work of these scenarios is also stored as it is when nothing stops it.
FINISHED = {"finished-build": "build-in-repair", "finished-change": "change", "finished-review": "review"}


def go_on(scenario, model):
    """Resumes the work in the current folder. Returns a run's verdict, or an experiment's [id, solved] rows."""
    model.requests.clear()
    model.play(**SCRIPT | scenario.script)
    return scenario.go_on()


def _record_stopped(scenario, model, pack):
    model.play(**SCRIPT | scenario.script)
    model.before = lambda seen: error(401, "no") if scenario.stops_at(seen, len(model.requests)) else None
    scenario.start()
    model.before = None
    pack()
    return {"outcome": go_on(scenario, model), "new_calls": model.phases}


def _record_finished(scenario, model, pack):
    model.play(**SCRIPT | scenario.script)
    result = scenario.start()
    pack()
    return {"outcome": result.verdict}


def _record_files(model, pack):
    model.play(**SCRIPT | {"code": file(UNGUARDED)})
    devteam.build(SPEC, out=tempfile.mkdtemp())
    command("memory", "add", "reviewer", "Money is always whole cents, even in a café.", "--kind", "note")
    Path("export.yaml").write_text(command("memory", "export").stdout, encoding="utf-8")
    Path("mine.yaml").write_text(TEAM)
    Path("shown.yaml").write_text(command("team", "show", "default").stdout)
    pack()
    return json.loads(command("memory", "list", "--json").stdout)


def _anonymous(entry):
    return None if "/hooks/" in entry.name else entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def record(target, name):
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(ScriptedModel()) as model,
        tarfile.open(target / f"{name}.tar.xz", "w:xz") as archive,
    ):
        os.chdir(folder)
        os.environ.update(OPENAI_BASE_URL=model.url, DEVTEAM_HOME=f"{folder}/home")
        os.environ.update(XDG_CACHE_HOME=tempfile.mkdtemp(), HF_HUB_OFFLINE="1")
        pack = partial(archive.add, ".", filter=_anonymous)
        if name == "files":
            expected = _record_files(model, pack)
        elif name in FINISHED:
            expected = _record_finished(SCENARIOS[FINISHED[name]], model, pack)
        else:
            expected = _record_stopped(SCENARIOS[name], model, pack)
        Path("expected.json").write_text(json.dumps(expected))
        archive.add("expected.json", filter=_anonymous)
        print(name, expected)


if __name__ == "__main__":
    destination = Path(sys.argv[1]).resolve()
    for scenario_name in sys.argv[2:] or (*SCENARIOS, *FINISHED, "files"):
        record(destination, scenario_name)
