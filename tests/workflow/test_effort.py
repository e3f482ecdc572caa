"""How much work a change gets, and what a second solution asks."""

import json

import pytest

import devteam
from devteam.workflow.effort import is_small_request
from tests.samples import DISCOUNT_CHECK, DISCOUNTED, NEW_TEST, REQUEST, SHOP, UPHELD, commit, file, findings, ruling
from tests.scripted import use

HINTED = SHOP.replace("count)", "count: int)")
FIRST = HINTED.replace("3 * count", "3 * count - (count >= 10)")
SECOND = HINTED.replace("3 * count", "3 * count - (abs(count) >= 10)")
TEST_OF_REFUND = "from shop import price\n\ndef test_refund():\n    assert price(-10) == -31\n"
QUESTION = "Does a refund get the discount?"
EDIT = ("edit", {"path": "shop.py", "old": "3 * count", "new": "3 * count - (count >= 10)"})
FINISH = ("finish", {"reply": "COMMIT: Take 1 off"})


@pytest.fixture
def change(shop, model):
    model.play(write_tests=file(NEW_TEST, "tests/test_shop.py"))
    return lambda request=REQUEST, **options: devteam.change(shop, request, **{"effort": "auto"} | options)


@pytest.mark.parametrize(
    ("text", "is_small"),
    [
        (REQUEST, True),
        (f"{REQUEST}\n```\n{'a long traceback ' * 200}\n```", True),
        ("Add these:\n- a flag\n- a file\n- a page", False),
        (REQUEST * 20, False),
    ],
)
def test_a_request_is_small_by_its_prose(text, is_small):
    assert is_small_request(text) is is_small


@pytest.mark.parametrize(
    ("options", "level"), [({}, "quick"), ({"effort": "standard"}, "standard"), ({"strict": True}, "standard")]
)
def test_a_small_request_gets_a_design_only_if_more_is_asked_for(change, model, options, level):
    assert change(**options).effort == level
    work = ["code", "write_tests"] if level == "quick" else ["design", "write_tests", "code"]
    assert model.phases == [*work, "review"]
    assert ("tools" in model.requests[-1].body) is (level != "quick")
    offered = next(request.body["tools"] for request in model.requests if request.phase == "code")
    assert ("run_base" in [tool["function"]["name"] for tool in offered]) is (level != "quick")


def test_a_tester_who_comes_second_gets_the_old_code_and_the_programmers_account(change, model, shop):
    filler = "".join(f"def other_{number}():\n    return {number}\n\n\n" for number in range(40))
    commit(shop, {"shop.py": filler + SHOP})
    model.play(code=use(EDIT, ("finish", {"reply": "It is called a rebate."})))
    model.play(write_tests=[use(("run", {"command": "tail shop.py"})), file(NEW_TEST, "tests/test_shop.py")])
    assert change("Ten or more should be cheaper by 1.").verdict == "passed"
    first, second = model.prompts("write_tests")
    assert "return 3 * count" in first and "a rebate" in first and "other_17" not in first
    assert second.count("return 3 * count") == 2 and "count >= 10" not in second


@pytest.mark.runs_pytest
def test_a_tester_who_comes_second_must_show_a_failure_at_the_base_too(shop, model):
    passing = file("from shop import price\n\ndef test_two():\n    assert price(2) == 6\n", "tests/test_shop.py")
    model.play(write_tests=[passing, file(NEW_TEST, "tests/test_shop.py")])
    assert devteam.change(shop, REQUEST, effort="quick").verdict == "passed"
    assert ["Every test passes" in prompt for prompt in model.prompts("write_tests")] == [False, True]


@pytest.mark.runs_pytest
def test_an_outdated_test_is_revised_with_the_testers_new_tests_in_its_file(shop, model):
    old = "from shop import price\n\ndef test_ten():\n    assert price(10) == 30\n"
    commit(shop, {"test_shop.py": old})
    added = ("write", {"path": "test_shop.py", "content": f"{old}\ndef test_more():\n    assert price(20) == 59\n"})
    model.play(
        code=use(EDIT, ("finish", {"reply": "OUTDATED: test_ten has the old price."})),
        write_tests=use(added, FINISH),
        update_tests=use(("edit", {"path": "test_shop.py", "old": "== 30", "new": "== 29"}), FINISH),
    )
    assert devteam.change(shop, REQUEST, effort="quick").proposed_tests and "fix" not in model.phases
    assert devteam.resume(shop, accept_tests=True).verdict == "passed"
    assert all(text in (shop / "test_shop.py").read_text() for text in ("== 29", "== 59"))


@pytest.mark.parametrize(
    ("severity", "expected", "is_fixed"), [("minor", "Tea", False), ("major", "tea", False), ("major", "Tea", True)]
)
@pytest.mark.runs_pytest
def test_an_unproven_finding_is_fixed_only_if_it_is_major_and_its_test_fails(
    change, model, severity, expected, is_fixed
):
    test = f"from shop import label\n\ndef test_label():\n    assert label() == '{expected}'\n"
    finding = findings("return 'tea'", "It has no capital.", "shop.py").replace("major", severity)
    model.play(review=finding, reproduce=f"```python\n{test}```", fix="NO CHANGE: it is as it was.")
    result = change()
    assert (result.verdict, "fix" in model.phases) == ("passed", is_fixed) and "It has no capital." in result.reason


def test_a_failed_repair_raises_the_effort(change, model):
    wrong = [file(SHOP.replace("3 *", f"{factor} *"), "shop.py") for factor in (4, 5)]
    model.play(code=wrong[0], fix=[wrong[1], file(DISCOUNTED, "shop.py")])
    result = change()
    assert (result.verdict, result.effort) == ("passed", "standard")


def test_an_unknown_level_is_refused(change):
    with pytest.raises(devteam.UsageError, match="effort"):
        change(effort="huge")


def test_an_older_bug_is_reported_with_its_test_and_left_alone(change, model, shop):
    test = "from shop import label\n\ndef test_label():\n    assert label() == 'Tea'\n"
    older = findings("return 'tea'", "It has no capital.", "shop.py").replace("major", "older")
    model.play(review=older, reproduce=f"```python\n{test}```")
    result = change()
    [finding] = result.findings
    assert (result.verdict, finding.is_older, finding.test) == ("passed", True, test)
    assert "fix" not in model.phases and (shop / "shop.py").read_text() == DISCOUNTED


def test_finish_ends_a_turn_with_its_edits_unless_a_call_before_it_failed(change, model, shop):
    model.play(code=[use(("run", {"command": "exit 3"}), FINISH), use(EDIT, FINISH)])
    assert (change().verdict, model.phases.count("code")) == ("passed", 2)
    assert "count >= 10" in (shop / "shop.py").read_text()


def test_a_finish_that_is_refused_goes_back_to_the_role(change, model):
    model.play(code=[use(FINISH), use(EDIT, FINISH)])
    assert (change().verdict, model.phases.count("code")) == ("passed", 2)


def test_a_role_is_told_of_old_failures_and_of_its_last_turn(change, model, shop):
    commit(shop, {"tests/test_old.py": "def test_fine():\n    assert 1\n\ndef test_broken():\n    assert 0\n"})
    wrong = ("edit", {"path": "shop.py", "old": "3 * count", "new": "3 * count - 0"})
    model.play(code=use(wrong, ("finish", {"reply": "I took nothing off."})), fix=file(DISCOUNTED, "shop.py"))
    change(effort="standard")
    assert "test_old.py::test_broken" in model.prompts("code")[0] and "def test_discount" in model.prompts("code")[0]
    assert "I took nothing off." in model.prompts("fix")[0]


@pytest.fixture
def thorough(change, model, shop, configure, few_inputs):
    def run(better, quote="", **options):
        point = {"number": 1, "question": QUESTION, "reason": "So.", "better": better, "quote": quote}
        model.play(questions=json.dumps({"points": [point]}))
        return change(effort="thorough", **options)

    configure(compare_seconds=300)
    commit(shop, {"shop.py": HINTED, "NOTES.md": "A refund mirrors its sale."})
    model.play(
        code=[file(FIRST, "shop.py"), file(SECOND, "shop.py")],
        label='{"differences": []}',
        test_answers=file(TEST_OF_REFUND, "tests/test_refund.py"),
        fix=file(SECOND, "shop.py"),
    )
    return run


def test_where_two_solutions_differ_the_result_asks_and_the_answer_is_tested(thorough, model, shop):
    result = thorough("after")
    [question] = result.questions
    assert (result.verdict, question.text, question.chosen) == ("passed", QUESTION, question.options[1])
    first, second = model.prompts("code")
    assert "price(-" in question.input and "count >= 10" not in second
    assert all(shared in first and shared not in second for shared in ("def test_discount", "## Notes", "smallest"))
    assert ((shop / "shop.py").read_text(), (shop / "tests/test_refund.py").exists()) == (SECOND, True)


def test_a_point_that_the_project_decides_is_no_question(thorough, model):
    result = thorough("after", "A refund mirrors its sale.")
    assert (result.verdict, result.questions, QUESTION in model.prompts("test_answers")[0]) == ("passed", [], True)


def test_a_point_that_the_project_decides_for_the_first_solution_gets_no_test(thorough, model):
    assert thorough("before", "A refund mirrors its sale.").verdict == "passed"
    assert "test_answers" not in model.phases and "## Notes" in model.prompts("questions")[0]


def test_an_answer_reaches_the_judge_and_replaces_the_testers_earlier_test(thorough, model, shop):
    old = f"{NEW_TEST}\ndef test_refund():\n    assert price(-10) == -30\n"
    rewrite = ("edit", {"path": "tests/test_shop.py", "old": "== -30", "new": "== -31"})
    model.play(write_tests=file(old, "tests/test_shop.py"), test_answers=[use(rewrite), "Changed."])
    assert thorough("after").verdict == "passed"
    assert "== -31" in (shop / "tests/test_shop.py").read_text() and QUESTION in model.prompts("dispute")[0]


def test_the_programmers_account_reaches_the_user_and_says_if_it_may_be_outdated(change, model):
    wrong = ("edit", {"path": "shop.py", "old": "3 * count", "new": "3 * count - 0"})
    reply = "I left\nrefunds alone.\n\nCOMMIT: Take 1 off"
    model.play(code=use(wrong, ("finish", {"reply": reply})), fix=file(DISCOUNTED, "shop.py"))
    assert change().account == "I left refunds alone. (The code was changed again after that.)"


def test_an_interactive_user_answers_the_question(thorough, model):
    model.play(clarify='{"questions": []}', propose_examples="None.")
    answers = {"approve": "y", "choice": "2", "feedback": ""}
    [question] = thorough("before", ask=lambda asked: answers[asked.kind]).questions
    assert question.chosen == question.options[1] and model.phases.count("questions") == 1


@pytest.mark.runs_pytest
def test_a_programmer_who_finds_no_fault_in_the_code_ends_the_repairs(shop, model):
    model.play(
        code=file(SHOP + "# Looked at.\nPRICE = 3\n", "shop.py"), fix=["All is well.", "NO CHANGE: the check is odd."]
    )
    result = devteam.change(shop, REQUEST, checks=[DISCOUNT_CHECK], effort="quick")
    assert (result.verdict, model.phases.count("fix")) == ("failed", 2)
    assert "the check is odd" in result.reason and "changed no file" in model.prompts("fix")[1]


@pytest.mark.runs_pytest
def test_a_tester_hears_of_its_tests_only_if_they_fail_otherwise_than_it_said(shop, model):
    tests = "from shop import price\n\ndef test_ten():\n    assert price(10) == 29\n\n"
    tests += "def test_one():\n    assert price(1) == 4\n\ndef test_twenty():\n    assert price(20) == 59\n"
    finish = ("finish", {"reply": "FAILS: `test_ten`\nCOMMIT: Test the discount"})
    write = ("write", {"path": "tests/test_shop.py", "content": tests})
    mend = ("edit", {"path": "tests/test_shop.py", "old": "== 4", "new": "== 3"})
    model.play(write_tests=[use(write, finish), use(mend, finish)])
    assert devteam.change(shop, REQUEST, effort="quick").verdict == "passed"
    first, second = model.prompts("write_tests")
    assert "::test_twenty" not in second
    assert "::test_one" in second and "::test_ten" not in second and "::test_one" not in first


@pytest.mark.runs_pytest
def test_tests_that_are_added_to_a_file_of_the_users_must_fail_first_too(shop, model):
    old = "from shop import price\n\ndef test_one():\n    assert price(1) == 3\n"
    commit(shop, {"test_shop.py": old})
    added = [f"{old}\ndef test_more():\n    assert price({count}) == {total}\n" for count, total in ((2, 6), (10, 29))]
    finish = ("finish", {"reply": "FAILS: test_more"})
    model.play(write_tests=[use(("write", {"path": "test_shop.py", "content": text}), finish) for text in added])
    assert devteam.change(shop, REQUEST, effort="quick").verdict == "passed"
    assert ["Every test passes" in prompt for prompt in model.prompts("write_tests")] == [False, True]


@pytest.mark.runs_pytest
def test_the_judge_of_a_test_hears_why_the_programmer_declined_to_meet_it(shop, model):
    tests = file(NEW_TEST + "\ndef test_many():\n    assert price(20) == 58\n", "tests/test_shop.py")
    model.play(write_tests=tests, fix="NO CHANGE: only 1 comes off.")
    model.play(dispute=lambda seen: ruling(REQUEST) if "only 1 comes off" in seen.text else UPHELD)
    result = devteam.change(shop, REQUEST, effort="quick")
    assert (result.verdict, len(result.disputed), model.phases.count("fix")) == ("passed", 1, 1)
