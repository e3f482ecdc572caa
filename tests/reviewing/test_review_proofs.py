"""What makes a finding proven: the base for code that was there, and a second opinion for code that is new."""

import json
import threading

import pytest

import devteam
from devteam.core.text import is_backed
from devteam.reviewing.expectations import expectation_in
from devteam.reviewing.formats import FORMATS
from devteam.reviewing.regressions import ChangeUnderTest
from tests.projects import NODE_TEST, SCRIPT, package_json, with_branch
from tests.reviewed import BEFORE, BUG, BUGGY, PROOF, make_project, proof
from tests.samples import commit, findings, harm
from tests.scripted import use

pytestmark = pytest.mark.runs_pytest

SPREAD = """
def spread(values):
    "Return the largest value less the smallest one."
    return max(values) + min(values)
"""
SPREAD_PROOF = "from stats import spread\n\ndef test_spread():\n    values = [1, 4]\n    assert spread(values) == 3\n"
SPREAD_RULE = "Return the largest value less the smallest one.\n"


@pytest.fixture
def project(model, app):
    return make_project(app, model, has_tests=False)


@pytest.fixture
def review(app, usual_sandbox):
    return lambda **options: devteam.review(app, base="main", sandbox=usual_sandbox, **options)


PROMISE = "Return the arithmetic mean of the values."


def test_a_change_in_behaviour_blocks_if_the_project_promises_the_input(model, project, review):
    model.play(prove=proof(rule=""), harm=harm(quote=PROMISE))
    result = review()
    assert (result.exit_code, result.findings[0].proven, result.findings[0].rule) == (1, True, PROMISE)
    assert all(text in model.prompts("harm")[0] for text in ("Speed up mean", "It rounds down", PROMISE))


@pytest.mark.parametrize("ruling", [harm("side_effect"), harm(quote="Halves are always kept.")], ids=["so", "invented"])
def test_a_proof_on_an_input_that_nothing_promises_is_listed_and_does_not_block(model, project, review, ruling):
    model.play(harm=ruling)
    result = review()
    [effect] = result.side_effects
    assert (result.exit_code, result.findings, effect.place, effect.snippet) == (0, [], "stats.py:3", PROOF)
    assert "**What else changed**\n- stats.py:3: The result is worse." in FORMATS["markdown"](result)


@pytest.mark.parametrize(("label", "is_proven"), [("regression", True), ("side_effect", False)])
def test_a_finding_is_never_proven_by_a_test_of_something_else(model, project, review, label, is_proven):
    model.play(harm=harm(label, PROMISE, shows_finding=False, reason="Halves are lost."))
    [finding] = review().findings
    assert (finding.proven, finding.problem) == (is_proven, "Halves are lost." if is_proven else "It rounds down.")


def test_the_name_of_a_test_can_be_quoted_as_a_promise():
    assert is_backed("def test_halves():", ["def test_halves():"]) and not is_backed("def mean", ["def mean(values)"])


def test_a_proof_stands_if_its_judge_gives_no_usable_answer(model, project, review):
    model.play(harm="Hm.")
    assert review().exit_code == 1


def test_two_findings_in_one_small_edit_are_one_cause_and_get_one_proof(model, project, review):
    commit(project, {"stats.py": BUGGY.replace("    return sum", "    values = list(values)\n    return sum")})
    both = [
        json.loads(findings(quote, "Wrong.", "stats.py"))["findings"][0] for quote in (BUG, "values = list(values)")
    ]
    model.play(review=json.dumps({"findings": both}))
    result = review()
    assert (len(result.findings), len(result.dropped), model.phases.count("prove")) == (1, 1, 1)


def test_advice_is_given_three_times_at_most_and_is_neither_proven_nor_blocking(model, project, review):
    remarks = [
        {"path": "stats.py", "severity": "advice", "quote": f"LIMIT_{n} = {n}", "problem": "Name it."} for n in range(5)
    ]
    model.play(review=json.dumps({"findings": remarks}))
    result = review(fail_on="any")
    assert (result.exit_code, len(result.advice), model.phases) == (0, 3, ["review"])
    assert all("stats.py:6: Name it." in FORMATS[name](result) for name in ("text", "markdown"))


def test_the_guides_of_the_changed_folders_are_read_from_the_base(model, app, review):
    guides = {
        "REVIEW.md": "Rule one.",
        "CLAUDE.md": "Rule two.",
        "a/AGENTS.md": "Rule three.",
        "b/AGENTS.md": "Rule four.",
    }
    with_branch(app, guides | {"a/deep/x.py": "X = 1\n"}, {"a/deep/x.py": "X = 2\n"})
    review()
    assert [text in model.prompts("review")[0] for text in guides.values()] == [True, True, True, False]


def test_the_reviewer_reads_while_the_tests_run_and_is_asked_once(model, project, review, monkeypatch):
    has_read, compare = threading.Event(), ChangeUnderTest.compare
    model.before = lambda seen: has_read.set()
    monkeypatch.setattr(ChangeUnderTest, "compare", lambda self: has_read.wait(60) and compare(self))
    assert (review().exit_code, model.phases.count("review")) == (1, 1)


@pytest.mark.parametrize(
    ("files", "quote", "code"),
    [
        ({"CHANGES.md": "The mean is now rounded down.\n"}, "mean is now rounded down", 0),
        ({"stats.py": BUGGY.replace("of the values.", "of the values, rounded down.")}, "values, rounded down", 0),
        ({}, "The mean is now rounded down.", 1),
        ({}, BUG, 1),
    ],
    ids=["changelog", "docstring", "invented", "the code itself"],
)
def test_only_the_changes_own_words_show_that_it_is_intended(model, project, review, files, quote, code):
    commit(project, files)
    model.play(harm=[harm("requested", quote), harm(quote=PROMISE)])
    result = review()
    assert (result.exit_code, len(result.findings), len(result.dropped)) == (code, code, 1 - code)


def test_an_exception_on_input_that_worked_blocks_whichever_line_raised_it(model, project, review):
    commit(project, {"stats.py": BEFORE.replace("sum(values) / len(values)", "(sum(values) // 2) or None")})
    model.play(review=findings("or None", "A zero mean is None.", "stats.py"))
    model.play(prove=proof("from stats import mean\n\ndef test_zero():\n    mean([0, 0]) + 1\n", rule=""))
    [finding] = [finding for finding in review().findings if finding.blocking]
    assert "TypeError" in finding.evidence


@pytest.mark.parametrize(
    ("rule", "value", "why"),
    [(SPREAD_RULE, "3", "5 == 3"), (SPREAD_RULE, "5", "saw no code gave 5"), ("", "3", "quotes no docstring")],
)
def test_new_code_blocks_only_if_a_blind_call_expects_the_same(model, project, review, rule, value, why):
    commit(project, {"stats.py": BEFORE + SPREAD})
    model.play(review=findings("max(values) + min(values)", "It adds.", "stats.py"), prove=proof(SPREAD_PROOF, rule))
    model.play(derive=json.dumps({"reason": "By the docstring.", "value": value}))
    result = review()
    assert (result.exit_code, why in result.findings[0].evidence) == (int(why == "5 == 3"), True)
    assert len(model.prompts("derive")) == bool(rule)
    for question in model.prompts("derive"):
        assert all(text in question for text in ("less the smallest", "values = [1, 4]", "spread(values)"))
        assert not [text for text in ("max(values)", "== 3", "It adds") if text in question]


@pytest.mark.parametrize(
    ("path", "statement", "expression", "right", "wrong"),
    [
        ("t.py", "assert [1, 2] == f(1)", "f(1)", "[1,2]", "[2, 1]"),
        ("t.py", "assert f(1) == pytest.approx(0.5)", "f(1)", "0.5000000001", "0.6"),
        ("t.py", "assert not f(1)", "bool(f(1))", "false", "True"),
        ("t.py", "assert f(1) == 'tea'", "f(1)", "tea", "unknown"),
        ("t.py", "with pytest.raises(ValueError):\n        f(1)", "f(1)", "raises ValueError", "raises KeyError"),
        ("t.js", "assert.deepEqual(f(1), {a: true});", "f(1)", '{"a": true}', "{}"),
        ("t.ts", "expect(f(1)).toBe(null);", "f(1)", "null", "0"),
    ],
)
def test_an_assertion_splits_into_a_question_and_its_answer(path, statement, expression, right, wrong):
    test = f"def test_f():\n    {statement}\n" if path.endswith(".py") else f"test('f', () => {{ {statement} }});"
    found = expectation_in(path, test, "")
    assert (found.expression, found.agrees_with(right), found.agrees_with(wrong)) == (expression, True, False)


def test_the_tester_runs_its_proof_before_handing_it_in(model, project, review):
    def write(request):
        path = request.text.partition("Write the test to ")[2].split()[0].rstrip(",")
        return use(("write", {"path": path, "content": PROOF}), ("run", {"command": f"python -m pytest {path}"}))

    model.play(review=[use(("search", {"pattern": "mean"})), findings(BUG, "It rounds down.", "stats.py")])
    model.play(prove=[write, "It fails."])
    assert review().findings[0].test == PROOF
    assert "stats.py:1" in model.prompts("review")[1]
    assert "assert 1 == 1.5" in model.prompts("prove")[1]


def test_a_proof_in_javascript(model, app, review):
    base = {"package.json": package_json(), "index.js": SCRIPT, "test/calc.test.js": NODE_TEST}
    with_branch(app, base, {"index.js": SCRIPT.replace("2 * n", "n * n")})
    test = NODE_TEST.replace("double(2), 4", "double(3), 6")
    model.play(review=findings("n * n", "It squares.", "index.js"), prove=f"```js\n{test}```")
    result = review()
    assert (result.exit_code, result.findings[0].proven, "9 == 6" in result.findings[0].evidence) == (1, True, True)
