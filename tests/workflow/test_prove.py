"""A finding in a build or a change is proven as in a review, and its proof then ships."""

import json
import re

import pytest

import devteam
from tests.checks.gate.shop import PROJECT, change
from tests.samples import APPROVAL, DISCOUNTED, GOOD, REQUEST, file, findings, git, harm, session
from tests.scripted import use

pytestmark = pytest.mark.runs_pytest

LOUD = DISCOUNTED.replace("'tea'", "'TEA'")
LABEL_TEST = "```python\nfrom shop import label\n\ndef test_label():\n    assert label() == 'tea'\n```\n"


@pytest.fixture
def reviewed_change(model, app):
    """The programmer also changes the label, which no test covers and the reviewer notices."""

    def run(severity="major", request=REQUEST, **replies):
        finding = findings("return 'TEA'", "It changes the label.", "shop.py").replace("major", severity)
        model.play(
            review=lambda seen: finding if "'TEA'" in seen.text else APPROVAL,
            harm=harm(quote="def label(): return 'tea'"),
        )
        model.play(**replies)
        code = [file(LOUD, "shop.py"), file(DISCOUNTED, "shop.py")]
        return change(model, app, lambda seen: code[seen.phase == "fix"], PROJECT, request)

    return run


def test_a_regression_is_proven_on_the_base_and_fixed_and_its_proof_lands(model, app, reviewed_change):
    result = reviewed_change(reproduce=LABEL_TEST)
    [finding] = result.findings
    assert (result.verdict, finding.proven, finding.fixed, finding.raised_by) == (
        "passed",
        True,
        True,
        "review/reviewer",
    )
    assert model.phases[3:8] == ["review", "reproduce", "harm", "fix", "review"]
    assert (app / "shop.py").read_text() == DISCOUNTED
    assert "label() == 'tea'" in (app / f"tests/test_review_{finding.fingerprint[:8]}.py").read_text()


def test_a_test_that_fails_without_the_change_too_proves_nothing_and_does_not_land(model, app, reviewed_change):
    assert reviewed_change(reproduce=LABEL_TEST.replace("== 'tea'", "== 'milk'")).verdict == "passed"
    assert "test_review" not in git(app, "ls-files")
    assert "Its test fails without this change too" in model.prompts("fix")[0]


def test_a_proven_difference_that_harms_nobody_is_reported_and_does_not_widen_the_change(model, app, reviewed_change):
    result = reviewed_change(reproduce=LABEL_TEST, harm=harm("side_effect"))
    assert (result.verdict, "fix" in model.phases, len(result.side_effects)) == ("passed", False, 1)
    assert "test_review" not in git(app, "ls-files")


def test_a_proof_that_was_not_run_and_never_gets_to_the_code_goes_back_once(model, reviewed_change):
    def write(seen):
        test = LABEL_TEST.strip("`\n").removeprefix("python\n")
        test = test if "before it gets to the code" in seen.text else test.replace("label()", "lable()", 2)
        path = re.search(r"tests/test_review_\w+\.py", seen.text)[0]
        return use(("write", {"path": path, "content": test}), ("finish", {"reply": "Done."}))

    [finding] = reviewed_change(reproduce=write).findings
    assert (finding.proven, model.phases.count("reproduce")) == (True, 2)


def test_a_finding_that_the_request_asks_for_is_dropped_and_said(model, reviewed_change):
    result = reviewed_change(
        request=f"{REQUEST} Put the label in capitals.", reproduce="ANNOUNCED: the label in capitals"
    )
    assert (result.verdict, [entry.path for entry in result.dropped], "fix" in model.phases) == (
        "passed",
        ["shop.py"],
        False,
    )


def test_a_tester_cannot_talk_a_critical_finding_away(model, reviewed_change):
    result = reviewed_change("critical", reproduce="ANNOUNCED: the price of ten")
    assert (result.dropped, model.phases[-2:]) == ([], ["fix", "review"])


def test_a_new_apps_finding_needs_a_quoted_rule_and_a_second_opinion(model, app, build):
    test = "def test_code(run):\n    assert run('python main.py x').returncode == 1\n"
    model.play(
        write_tests=session("$ python main.py -5", "-10"),
        code=file(GOOD.replace("exit(1)", "exit(3)")),
        review=[findings("sys.exit(3)", "The exit code is wrong."), APPROVAL],
        reproduce=f"For anything else it prints `error` and exits with code 1.\n```python\n{test}```\n",
        derive=json.dumps({"reason": "The spec says so.", "value": "1"}),
    )
    result = build()
    assert (result.verdict, [(one.proven, one.fixed) for one in result.findings]) == ("passed", [(True, True)])
    assert "assert 3 == 1" in model.prompts("fix")[0] and "The exit code is wrong." in model.prompts("fix")[0]
    assert devteam.check(app).tests.passed == 2
