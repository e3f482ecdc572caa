"""The comparison with the base inside `change` and `review`."""

import json

import pytest

import devteam
from tests.samples import APPROVAL, commit, file, git
from tests.scripted import use

pytestmark = pytest.mark.usefixtures("few_inputs")

PROMISE = "No tea costs nothing at all."
SHOP = f'''def price(count: int):
    """{PROMISE}

    >>> price(0)
    0
    """
    return 3 * count


def _tax(code):
    return 1


def total(order):
    return _tax(order) if hash(order) == hash(tuple(range(3))) else 0
'''
REQUEST = "Take 1 off the price of ten or more."
RIGHT = SHOP.replace("3 * count", "3 * count - (count >= 10)")
HARMFUL = SHOP.replace("3 * count", "3 * count - (count >= 10) if count else None")
CHECK = 'python -c "import shop; assert shop.price(10) == 29"'
PROBE = "```python\nfrom shop import total\nprint(total((0, 1, 2)))\n```"
TEAM = """roles: {programmer: , reviewer: }
chain:
  - {phase: code, role: programmer, produces: files}
  - {phase: fix, role: programmer, produces: files, loop: {until: checks_hold, max: 3}}
  - {phase: review, role: reviewer, produces: findings}
"""


def labels(for_none="regression", quote=PROMISE):
    """Labels a difference by whether the new code gives None."""

    def answer(request):
        results = [line for line in request.text.split("\n") if line.startswith("after: ")]
        chosen = [(for_none, quote) if "None" in line else ("requested", REQUEST) for line in results]
        entries = [{"number": n, "reason": "So.", "label": a, "quote": b} for n, (a, b) in enumerate(chosen, start=1)]
        return json.dumps({"differences": entries})

    return answer


@pytest.fixture
def project(model, app):
    commit(app, {"shop.py": SHOP, "devteam.toml": "strength_seconds = 0\ncompare_seconds = 300\n"})
    model.play(label=labels(), probe="NO PROBE: it is private.", review=APPROVAL)
    return app


@pytest.fixture
def change(project, model, team_file, usual_sandbox):
    def run(code, request=REQUEST, checks=(CHECK,), chain=TEAM, **options):
        model.play(code=file(code, "shop.py") if isinstance(code, str) else code)
        usual = {"team": team_file(chain), "checks": list(checks), "sandbox": usual_sandbox}
        return devteam.change(project, request, **usual | options)

    return run


@pytest.fixture(autouse=True)
def settings_of_the_project(model, tmp_path):
    (tmp_path / "devteam.toml").unlink()


def test_a_regression_that_no_test_shows_goes_back_to_the_programmer(change, model, project):
    model.play(fix=file(RIGHT, "shop.py"))
    result = change(HARMFUL)
    assert (result.verdict, (project / "shop.py").read_text()) == ("passed", RIGHT)
    assert "price(0)" in model.prompts("fix")[0] and PROMISE in model.prompts("fix")[0]
    assert {one.label for one in result.differences} == {"requested"}
    assert "labelled requested" in model.prompts("review")[0]


def test_a_comparison_that_misses_the_requested_change_gives_no_comfort(change, model):
    code = SHOP.replace("3 * count", "3 * count - (str(count).encode().hex() == '34373131')")
    result = change(
        code, "Take 1 off one special count.", ['python -c "import shop; assert shop.price(4711) == 14132"']
    )
    assert (result.verdict, result.differences) == ("passed", [])
    assert "Nothing else" not in result.reason and "No difference" not in model.prompts("review")[0]


REVIEW_FIRST = """roles: {programmer: , reviewer: }
chain:
  - {phase: code, role: programmer, produces: files}
  - {check: all}
  - {phase: review, role: reviewer, produces: findings}
  - {phase: fix, role: programmer, produces: files, when: checks_fail}
"""


@pytest.mark.parametrize(("quote", "calls"), [(PROMISE, []), ("Nothing is ever None here.", ["label"])])
def test_a_review_gives_the_labels_and_only_one_without_a_quote_costs_a_call(change, model, quote, calls):
    model.play(review=lambda seen: labels(quote=quote)(seen).replace("{", '{"findings": [], ', 1))
    model.play(fix=file(RIGHT, "shop.py"))
    assert change(HARMFUL, chain=REVIEW_FIRST).verdict == "passed"
    assert model.phases[: 3 + len(calls)] == ["code", "review", *calls, "fix"]


def test_differences_are_labelled_although_the_review_is_skipped(change, model):
    result = change(HARMFUL, chain=REVIEW_FIRST.replace("findings}", "findings, effort: thorough}"))
    assert (result.verdict, model.phases) == ("failed", ["code", "label"])


def test_a_regression_that_stays_fails_the_change_and_its_check(change, model, project):
    model.play(fix=file(HARMFUL + "# Tried.\n", "shop.py"), code=file(HARMFUL, "shop.py"))
    result = change(HARMFUL, team="solo", request="Refactor price().", checks=["true"])
    assert (result.verdict, (project / "shop.py").read_text(), model.phases) == ("failed", SHOP, ["code"])
    assert "behaviour" in {check.kind for check in result.checks if not check.passed}


def test_a_label_whose_quote_stands_nowhere_fails_nothing_and_hides_nothing(change, model):
    model.play(label=labels(quote="Nothing is ever None here."))
    result = change(HARMFUL)
    assert (result.verdict, "fix" in model.phases) == ("passed", False)
    assert [(one.input, one.after) for one in result.side_effects] == [("price(0)", "None")]


def test_the_judge_hears_the_programmers_objection_once(change, model):
    model.play(fix="REQUESTED: It must be None.")
    assert change(HARMFUL).verdict == "failed"
    assert ["It must be None." in prompt for prompt in model.prompts("label")] == [False, True]


def test_an_objection_that_the_judge_accepts_ends_the_regression(change, model):
    model.play(fix="REQUESTED: It must be None.", label=[labels(), labels("side_effect")])
    result = change(HARMFUL)
    assert (result.verdict, len(result.side_effects)) == ("passed", 1)


def test_a_refactor_says_how_much_gave_the_same_results(change):
    result = change(SHOP.replace("3 * count", "count * 3"), "Refactor price().", ["true"], team="solo")
    assert (result.verdict, result.differences, result.compared.lines_reached) == ("passed", [], 1)
    assert f"{result.compared.inputs:,} inputs give the same results" in result.reason


def test_a_refactor_that_nothing_reaches_does_not_pass(change):
    result = change(SHOP.replace("return 1", "return 2"), "Refactor _tax().", ["true"], team="solo")
    assert (result.verdict, result.compared.unreached) == ("failed", ["shop.py:11"])


def test_a_rename_that_is_asked_for_is_no_regression(change, project):
    commit(project, {"README.md": "```python\nfrom shop import price\nprice(2)\n```\n"})
    result = change(SHOP.replace("price", "cost"), "Rename the function price to cost.", ["true"], team="solo")
    assert result.verdict == "passed" and "requested" in {one.label for one in result.differences}


def test_a_role_can_run_the_base_and_the_comparison(change, model):
    show = {"command": "python -c 'import shop; print(shop.price(10))'"}
    edit = ("edit", {"path": "shop.py", "old": "3 * count", "new": "3 * count - (count >= 10)"})
    result = change(
        [use(edit, ("run_base", show), ("run", show), ("compare", {})), "COMMIT: Take 1 off"], effort="standard"
    )
    _, base, head, compared = [m["content"] for m in model.requests[1].body["messages"] if m["role"] == "tool"]
    assert (base, head, result.verdict) == ("30", "29", "passed")
    assert result.differences[0].input in compared


@pytest.fixture
def review(project, usual_sandbox):
    def run(code, **options):
        git(project, "switch", "-qc", "feature")
        commit(project, {"shop.py": code}, REQUEST)
        return devteam.review(project, base="main", sandbox=usual_sandbox, **options)

    return run


def test_in_a_review_a_regression_is_a_proven_finding_with_no_test_written(review, model, project, usual_sandbox):
    result = review(HARMFUL)
    [finding] = result.findings
    assert (result.exit_code, finding.proven, finding.input, finding.line) == (1, True, "price(0)", 7)
    assert "prove" not in model.phases and "price(0)" in model.prompts("review")[0]
    again = devteam.review(project, base="main", sandbox=usual_sandbox, dismiss=[finding.fingerprint])
    assert (again.exit_code, again.findings) == (0, [])


def test_a_review_fixes_a_regression(review, model, project):
    commit(project, {"tests/test_shop.py": "import shop\n\ndef test_one():\n    assert shop.price(1) == 3\n"})
    model.play(fix=[file(HARMFUL.replace("if count ", "if count != 0 "), "shop.py"), file(RIGHT, "shop.py")])
    result = review(HARMFUL, fix=True)
    assert (result.exit_code, [one.fixed for one in result.findings]) == (0, [True])
    assert (project / "shop.py").read_text() == RIGHT


def test_the_tester_probes_the_lines_that_no_input_reached(review, model, cli):
    model.play(probe=PROBE, label=labels("side_effect"))
    result = review(SHOP.replace("return 1", "return None"))
    assert "shop.py:11" in model.prompts("probe")[0]
    assert [(one.input, one.before, one.after) for one in result.side_effects] == [("total((0, 1, 2))", "1", "None")]
    assert (result.exit_code, result.compared.unreached) == (0, [])
