import subprocess
import sys

import pytest

import devteam
from devteam.core.events import Checked
from tests.samples import GOOD, SPEC, UNGUARDED, WRONG, file, git, ruling, session
from tests.scripted import error

RULE = "prints twice the whole number N"
CASES = "1. Double the number.\n\n" + session("$ python main.py 0", "$ python main.py 500", "$ python main.py 2")
# Both pass the examples and the tester's tests.
CAPPED = GOOD.replace("* 2", "* (2 if sys.argv[1] != '500' else 1)")
FRAGILE = GOOD.replace("try:", 'assert sys.argv[1:] != ["0"]\ntry:')


@pytest.fixture(autouse=True)
def designer_lists_cases(model, configure):
    configure(profile="small")
    model.play(design=CASES, dispute=ruling(RULE, output="1000"))


def drafts(*codes):
    return [file(code) for code in codes]


def test_two_drafts_that_agree_end_the_drafting(model, build):
    result = build()

    assert (result.verdict, result.tests.total) == ("passed", 2)
    assert model.phases == ["design", "write_tests", "code", "code", "review"]
    first, second = (request for request in model.requests if request.phase == "code")
    assert ("Double the number" in first.text, "Double the number" in second.text) == (True, False)
    assert (first.body["temperature"], second.body["temperature"] > 0) == (0, True)
    assert "main.py 500" not in "".join(request.text for request in model.requests)


def test_the_kept_drafts_checks_are_announced_once(model, build):
    model.play(code=drafts(WRONG, GOOD))
    events = []
    result = build(on_event=events.append)

    [checked] = [event for event in events if isinstance(event, Checked)]
    assert (checked.commit, [check.passed for check in checked.checks]) == (result.commit, [True] * 4)


def test_a_case_on_which_drafts_differ_is_put_to_the_judge_and_becomes_a_test(model, build, app):
    model.play(code=drafts(CAPPED, GOOD))
    result = build()

    assert (result.verdict, result.tests.passed, (app / "main.py").read_text()) == ("passed", 3, GOOD)
    [question] = model.prompts("dispute")
    assert ("main.py 500" in question, "1000" in question, "import sys" in question) == (True, False, False)
    assert git(app, "log", "--format=%an", "--", "main.py") == "programmer"
    (app / "main.py").write_text(CAPPED)
    ran = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=app, capture_output=True, text=True)
    assert "FAILED tests/test_cases.py" in ran.stdout


@pytest.mark.parametrize("answer", [ruling(RULE, output="77"), "I cannot tell."])
def test_an_answer_that_no_draft_gives_makes_no_test(model, build, answer):
    model.play(code=drafts(GOOD, CAPPED), dispute=answer)
    result = build()
    assert (result.verdict, result.tests.total) == ("passed", 2)


def test_agreement_breaks_a_tie(model, build, app):
    third = GOOD + "# The same.\n"
    model.play(
        write_tests=session("$ python main.py 3", "7"),
        code=drafts(CAPPED, GOOD, third, WRONG),
        fix=file(WRONG),
        dispute="I cannot tell.",
    )
    build()
    assert (app / "main.py").read_text() == GOOD


def test_a_disputed_test_that_one_draft_passes_breaks_a_tie(model, build, app):
    model.play(
        write_tests=session("$ python main.py 500", "1000"),
        code=drafts(GOOD.replace("* 2", "* (2 if sys.argv[1] != '500' else 3)"), GOOD, WRONG),
        dispute=ruling(RULE, output="1500"),
    )
    result = build()
    assert (result.disputed, (app / "main.py").read_text()) == ([], GOOD)


def test_a_crash_on_a_case_fails_the_run_until_it_is_repaired(model, build, tmp_path):
    model.play(code=file(FRAGILE), fix=file(FRAGILE))
    result = build()
    assert (result.verdict, "`python main.py 0` crashes" in result.reason) == ("failed", True)
    assert "AssertionError" in model.prompts("fix")[0] and "/dev/null" not in model.prompts("fix")[0]

    model.play(fix=file(GOOD))
    assert build(out=tmp_path / "repaired").verdict == "passed"


@pytest.mark.parametrize("crash", ["1 / 0", "__import__('os').abort()", "__import__('time').sleep(99)"])
def test_a_repair_that_brings_a_crash_on_a_case_does_not_pass(model, build, crash):
    model.play(code=file(WRONG), fix=file(GOOD.replace("try:", f'sys.argv[1:] == ["500"] and {crash}\ntry:')))
    result = build(check_seconds=3)
    assert (result.verdict, result.reason.startswith("`python main.py 500` crashes")) == ("failed", True)


def test_each_case_runs_on_a_fresh_copy(model, build):
    once = "import os\nopen('mark', 'x')\nopen(os.path.expanduser('~/mark'), 'x')\n"
    only_on_cases = "import sys\nif sys.argv[1:] in (['0'], ['500']):\n    exec(%r)\n"
    model.play(code=file(only_on_cases % once + GOOD))
    result = build()
    assert (result.verdict, result.tests.total, model.phases.count("code")) == ("passed", 2, 2)


def test_variations_of_the_examples_are_tried_too(model, build, app):
    model.play(code=drafts(GOOD.replace("IndexError, ", ""), GOOD))
    assert (build().verdict, (app / "main.py").read_text(), model.phases.count("code")) == ("passed", GOOD, 3)


def test_a_judge_does_not_overrule_a_majority(model, build, app):
    unmet = session("$ python main.py 3", "7")  # It keeps the drafting going.
    model.play(write_tests=unmet, code=drafts(GOOD, GOOD, CAPPED, WRONG), dispute=ruling("", output="500"))
    build()
    assert (app / "main.py").read_text() == GOOD


def test_the_best_of_failing_drafts_is_the_one_that_is_repaired(model, build):
    half_right = GOOD.replace("* 2", "+ 2")
    model.play(code=drafts(WRONG, half_right, WRONG))

    assert build().verdict == "passed"
    assert model.phases.count("code") == 6
    assert "+ 2" in model.prompts("fix")[0]


def test_a_losing_drafts_files_are_not_delivered(model, build, app):
    model.play(code=[file(UNGUARDED) + file("X = 1\n", "extra.py"), file(GOOD)])
    assert build().verdict == "passed"
    assert not (app / "extra.py").exists()


def test_an_unusable_rival_costs_only_its_turn(model, build):
    model.play(code=[file(GOOD), "No.", "No.", "No.", file(GOOD)])
    assert (build().verdict, model.phases.count("code")) == ("passed", 5)


def test_a_run_that_stops_between_drafts_keeps_the_best_and_repeats_no_call(model, build, app):
    model.play(code=[file(CAPPED), error(401, "bad key")])
    assert (build().verdict, (app / "main.py").read_text()) == ("stopped", CAPPED)

    model.requests.clear()
    model.play(code=file(GOOD))
    assert (devteam.resume(app).verdict, (app / "main.py").read_text()) == ("passed", GOOD)
    assert model.phases == ["code", "dispute", "code", "review"]


@pytest.mark.parametrize("spec", [SPEC + "It is a fine app. " * 70, "Print twice the whole number that is given."])
def test_a_large_spec_or_one_without_examples_gets_one_draft(model, build, spec):
    assert build(spec).verdict == "passed"
    assert model.phases.count("code") == 1
    assert "commands that would find bugs" not in model.prompts("design")[0]


@pytest.mark.parametrize(
    ("chain", "problem"),
    [
        ("{phase: code, role: programmer, produces: files, drafts: 2}", "nothing to compare them on"),
        ("{phase: design, role: designer, cases: true, drafts: 2}", "only a phase that produces files"),
        ("{phase: code, role: programmer, produces: files, parts: true}", "Set 'drafts' to 2 or more"),
        ("{phase: code, role: programmer, produces: files, cases: true}", "only a phase that produces a note"),
    ],
)
def test_a_misplaced_key_is_named(build, team_file, chain, problem):
    with pytest.raises(devteam.UsageError, match=problem):
        build(team=team_file(f"extends: default\nchain: [{chain}]"))
