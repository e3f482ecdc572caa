import json

import pytest

from tests.samples import GOOD, UNGUARDED, WRONG, file, git, session
from tests.scripted import error

TASKS = [{"title": "Double", "goal": "Print twice N."}, {"title": "Errors", "goal": "Refuse bad input."}]
TASKS.append({"title": "Help", "goal": "Explain the usage."})
HELPFUL = GOOD.replace("try:", 'if "-h" in sys.argv:\n    sys.exit(print("usage"))\ntry:')


@pytest.fixture(autouse=True)
def planned(model):
    tests = [
        ("$ python main.py 5", "10"),
        ("$ python main.py x", "error", "[exit 1]"),
        ("$ python main.py -h", "usage"),
    ]
    model.play(
        plan=json.dumps({"tasks": TASKS}),
        write_tests=[session(*lines) for lines in tests],
        code=[file(UNGUARDED), file(GOOD), file(HELPFUL)],
    )


def test_each_task_is_tested_debugged_and_committed_before_the_next(model, build, app):
    model.play(code=[file(UNGUARDED.replace("2", "3")), file(GOOD), file(HELPFUL)], fix=file(UNGUARDED))

    result = build(team="pilot", memory=False)

    assert (result.verdict, [task.done for task in result.tasks]) == ("passed", [True] * 3)
    assert git(app, "log", "--reverse", "--format=%s").split("\n")[2:] == [
        "Write tests: Double", "Code: Double", "Fix: Double", "Write tests: Errors", "Code: Errors",
        "Write tests: Help", "Code: Help",
    ]  # fmt: skip
    assert "Refuse bad input." in model.prompts("code")[1]


def test_a_task_that_breaks_an_earlier_one_ends_the_run_and_it_says_what_is_done(model, cli, app):
    model.play(code=[file(UNGUARDED), file(WRONG)], fix=file(WRONG))

    ran = cli("build", "Double a number.", "--out", app, "--team", "pilot")

    assert ran.code == 1
    assert all(line in ran.out for line in ("1 of 3 tasks are done", "[x] Double", "[ ] Errors", "[ ] Help"))
    assert (app / "main.py").read_text() == UNGUARDED


def test_a_run_that_is_stopped_says_what_is_done(model, build):
    model.play(code=[file(UNGUARDED), error(401, "No.")])

    result = build(team="pilot")

    assert (result.verdict, [task.done for task in result.tasks]) == ("stopped", [True, False, False])
    assert result.reason.endswith("1 of 3 tasks are done: Double.")


@pytest.mark.parametrize("body", ["pass", "...", "raise NotImplementedError", "return 1  # TODO: really"])
def test_stubs_are_found_and_completed(model, build, body):
    stubbed = f"def unfinished():\n    {body}\n\n{UNGUARDED}"
    model.play(code=[file(stubbed), file(GOOD), file(HELPFUL)], complete=file(UNGUARDED))
    assert build(team="pilot").verdict == "passed"
    [prompt] = model.prompts("complete")
    assert "main.py:" in prompt.partition("## Unfinished")[2]


def test_declarations_are_no_stubs(model, build):
    declared = (
        "from typing import Protocol\n\nclass A(Protocol):\n    def f(self): ...\n\nclass E(Exception):\n    pass\n"
    )
    model.play(code=[file(declared + code) for code in (UNGUARDED, GOOD, HELPFUL)])
    assert (build(team="pilot").verdict, "complete" in model.phases) == ("passed", False)
