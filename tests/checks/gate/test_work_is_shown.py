"""A run passes only if the work was done."""

import json

import pytest

import devteam
from devteam.agent.answers import Remark
from tests.checks.gate.shop import PROJECT, SOLO, STEADY, UNTESTED, change, has_landed
from tests.projects import NODE_TEST, SCRIPT, package_json, with_branch
from tests.reviewed import BUG, make_project
from tests.samples import APPROVAL, DISCOUNT_CHECK, DISCOUNTED, GOOD, NEW_TEST, SHOP, SPEC, file, findings, git, session
from tests.scripted import use


def test_a_todo_does_not_pass_for_new_behaviour(model, app):
    result = change(
        model, app, f"{SHOP}# TODO: discount\n", UNTESTED, "Add a discount argument.", team="solo", checks=["true"]
    )
    assert (result.verdict, result.request_kind, has_landed(app)) == ("failed", "new-behaviour", False)
    assert result.reason.startswith("Nothing shows that the change does what was asked")


@pytest.mark.runs_pytest
def test_a_tester_whose_tests_pass_already_is_asked_again(model, app):
    tests = [file(text, "tests/test_new.py") for text in (STEADY.replace("one", "other"), NEW_TEST)]
    assert (change(model, app, files=UNTESTED, tests=tests).verdict, model.phases.count("write_tests")) == ("passed", 2)


@pytest.mark.runs_pytest
def test_a_refactor_needs_no_new_test(model, app):
    code = SHOP.replace("3 * count", "count * 3")
    result = change(model, app, code, request="Refactor price().", tests="No test is needed.")
    assert (result.verdict, result.request_kind, result.fallbacks) == ("passed", "same-behaviour", 0)
    assert (model.phases.count("write_tests"), git(app, "diff", "--name-only", "HEAD~")) == (1, "shop.py")


@pytest.mark.runs_pytest
@pytest.mark.parametrize("whose", ["user", "model"])
def test_a_mended_old_failure_or_the_programmers_own_test_shows_the_change(model, app, whose):
    files, code = PROJECT | {"tests/test_ten.py": NEW_TEST}, file(DISCOUNTED, "shop.py")
    if whose == "model":
        files, code = PROJECT, code + file(NEW_TEST, "tests/test_ten.py")
    result = change(model, app, code, files, team="solo")
    assert (result.verdict, result.evidence) == ("passed", whose)


def critical(quote="print(int(sys.argv[1]) * 2)"):
    return findings(quote, "It loses large numbers.").replace("major", "critical")


@pytest.mark.parametrize(
    "fix", [file(GOOD), [file(f"{GOOD}# One.\n"), file(f"{GOOD}# Two.\n")]], ids=["unchanged", "cosmetic"]
)
def test_a_critical_finding_that_stays_open_fails_the_run(model, build, fix):
    model.play(review=critical(), fix=fix)
    result = build()
    assert (result.verdict, "It loses large numbers." in result.reason) == ("failed", True)


def test_a_critical_finding_is_closed_once_its_reviewer_has_seen_the_fix(model, build):
    model.play(review=[critical(), critical(), APPROVAL], fix=[file(f"{GOOD}# One.\n"), file(f"{GOOD}# Two.\n")])
    assert (build().verdict, model.phases.count("review")) == ("passed", 3)


def test_a_reviewer_whose_quote_is_off_is_asked_again(model, build):
    off, exact = (findings(quote, "It loses large numbers.") for quote in ("print(int(argv[1])*2)", "import sys"))
    model.play(review=[off, exact, APPROVAL], fix=file(f"{GOOD}# Mended.\n"))
    build()
    assert "It loses large numbers." in model.prompts("fix")[0]


@pytest.mark.runs_pytest
def test_a_review_asks_again_too(model, app):
    make_project(app, model)
    model.play(review=[findings(quote, "It rounds.", "stats.py") for quote in ("return total // count", BUG)])
    assert devteam.review(app, base="main").exit_code == 1


TRIPLE = "Add --triple.\n\n" + session("$ python main.py --triple 7", "21")
MAIN = "import sys\n\nargv = sys.argv[1:]\n"
RECITED = MAIN + 'if argv == ["--triple", "7"]:\n    print("21")\n'
GENERAL = MAIN + 'if argv[:1] == ["--triple"]:\n    print(3 * int(argv[1]))\n'


def test_the_requests_one_example_as_a_literal_does_not_pass(model, app):
    assert change(model, app, file(RECITED), {"main.py": MAIN}, TRIPLE, team="solo").verdict == "failed"


@pytest.mark.runs_pytest
@pytest.mark.parametrize(
    ("fresh", "fix", "verdict"),
    [("5", GENERAL, "passed"), ("5", RECITED, "failed"), ("7", GENERAL, "failed")],
    ids=["mended", "kept", "no fresh input"],
)
def test_suspect_code_meets_a_fresh_input(model, app, fresh, fix, verdict):
    model.play(fresh_inputs=session(f"$ python main.py --triple {fresh}", str(3 * int(fresh))))
    replies = lambda seen: file(fix if seen.phase == "fix" else RECITED)  # noqa: E731
    result = change(model, app, replies, {"main.py": MAIN}, TRIPLE, session("$ python main.py --triple 7", "21"))
    assert (result.verdict, "argv ==" in model.prompts("fresh_inputs")[0]) == (verdict, False)


@pytest.mark.runs_pytest
def test_a_special_case_in_right_code_is_cleared_by_a_fresh_input(model, build):
    test = "import main\n\ndef test_{0}():\n    assert main.triple({0}) == {1}\n"
    model.play(write_tests=file(test.format(7, 21), "tests/test_a.py"))
    model.play(fresh_inputs=file(test.format(5, 15), "tests/test_b.py"))
    model.play(code=file("def triple(n):\n    return 21 if n == 7 else 3 * n\n"))
    assert (build("`triple(n)` in main.py triples n.").verdict, "fresh_inputs" in model.phases) == ("passed", True)


ENTRIES = "".join(f'  "item{number}": {number},\n' for number in range(6))
EDIT = ("edit", {"path": "shop.py", "old": "3 * count", "new": "3 * count - (count >= 10)"})
ELIDED = "  // ... rest of the entries unchanged ...\n"


@pytest.mark.parametrize(
    "first",
    [
        use(("edit", {"path": "items.js", "old": ENTRIES, "new": ELIDED})),
        use(("run", {"command": f"printf 'const items = {{\\n{ELIDED}}};\\n' > items.js"})),
        file(f"<<<<<<< SEARCH\n{ENTRIES}=======\n{ELIDED}>>>>>>> REPLACE\n", "items.js", "js"),
    ],
    ids=["edit", "command", "text"],
)
def test_no_way_of_editing_takes_a_placeholder(model, app, first):
    files = {"shop.py": SHOP, "items.js": f"const items = {{\n{ENTRIES}}};\n"}
    assert change(model, app, [first, use(EDIT), "Done."], files, **SOLO).verdict == "passed"
    assert (app / "items.js").read_text() == files["items.js"]


@pytest.mark.parametrize(
    "text",
    [
        "<function=edit>\n<parameter=path>shop.py</parameter>\n</function>",
        '<tool_call>{"name": "edit"}</tool_call>',
        json.dumps({"name": "edit", "arguments": {"path": "shop.py"}}),
    ],
)
def test_a_tool_call_that_arrives_as_text_does_not_end_the_turn(model, app, text):
    second = use(("edit", {"path": "shop.py", "old": "'tea'", "new": "'cheap tea'"}))
    change(model, app, [use(EDIT), text, second, "Done."], UNTESTED, **SOLO)
    assert "cheap tea" in (app / "shop.py").read_text()


def test_what_a_command_leaves_behind_lands_only_if_the_role_means_it_to(model, app):
    commands = [
        "cp shop.py shop.py.bak; echo '<testsuite/>' > junit.xml; echo 'print(1)' > debug.py; sh log.sh",
        "echo 'REBATE = 1' > offers.py; echo '# Offers' > OFFERS.md; mv old.txt new.txt",
        "printf 'from offers import REBATE\\ndef price(n): return 3 * n - REBATE * (n > 9)\\n' > shop.py",
    ]
    files = {"shop.py": SHOP, "old.txt": "Old.\n", "log.sh": "echo ran >> runs.txt\n", "runs.txt": ""}
    reply = "Done.\nKEEP: OFFERS.md\nCOMMIT: Add offers"
    change(model, app, [use(*(("run", {"command": line}) for line in commands)), reply], files, **SOLO)
    changed = git(app, "diff", "--no-renames", "--name-only", "HEAD~").split()
    assert changed == ["OFFERS.md", "new.txt", "offers.py", "old.txt", "shop.py"]


def test_what_the_app_writes_on_a_trial_does_not_land(model, app):
    code = f"import sys\n{DISCOUNTED}for path in ['trial.log', *sys.argv[1:]]:\n    open(path, 'a').write('x')\n"
    calls = ("write", {"path": "shop.py", "content": code}), ("run", {"command": "python shop.py orders.csv"})
    change(model, app, [use(*calls), "Done."], {"shop.py": SHOP, "orders.csv": "tea\n"}, **SOLO)
    assert git(app, "diff", "--name-only", "HEAD~") == "shop.py"


def test_a_comment_is_no_refactor(model, app):
    options = {"team": "solo", "checks": ["true"]}
    assert change(model, app, f"{SHOP}# Later.\n", UNTESTED, "Refactor price().", **options).verdict == "failed"


def test_a_severity_counts_by_its_first_word():
    assert Remark(path="", quote="", problem="", severity="Critical (security)").level == "critical"


@pytest.mark.runs_pytest
def test_a_request_to_mend_the_failing_tests_needs_them_all(model, app):
    failing = "\ndef test_ten():\n    assert price(10) == 29\n\ndef test_negative():\n    assert price(-1) == 0\n"
    files = PROJECT | {"tests/test_shop.py": STEADY + failing}
    assert change(model, app, files=files, request="Make the failing tests pass.", team="solo").verdict == "failed"


@pytest.mark.runs_pytest
def test_mending_an_unrelated_test_does_not_show_the_request(model, app):
    files = PROJECT | {"test_name.py": "import shop\n\ndef test_label():\n    assert shop.label() == 'Tea'\n"}
    assert change(model, app, SHOP.replace("tea", "Tea"), files, team="solo").verdict == "failed"


@pytest.mark.runs_pytest
def test_a_test_that_fails_only_by_an_unused_import_shows_nothing(model, app):
    tests = "from shop import BULK, price\n\ndef test_small():\n    assert price(2) == 6\n"
    assert change(model, app, f"BULK = 10\n{SHOP}", UNTESTED, tests=tests).verdict == "failed"


@pytest.mark.runs_pytest
def test_a_file_that_a_test_run_deletes_stays(model, app):
    files = PROJECT | {"out.txt": "mine\n", "test_out.py": "import os\n\ndef test_out():\n    os.remove('out.txt')\n"}
    calls = [use(("write", {"path": "shop.py", "content": DISCOUNTED}), ("run", {"command": "pytest"})), "Done."]
    assert change(model, app, calls, files, team="solo", checks=[DISCOUNT_CHECK]).verdict == "passed"
    assert (app / "out.txt").exists()


ALARM = {"path": "shop.py", "severity": "critical", "problem": "It loses money.", "line": "2-3", "quote": None}


@pytest.mark.parametrize("reply", [json.dumps({"findings": [ALARM]}), "**CRITICAL**: It loses money."])
def test_a_critical_finding_counts_whatever_its_form(model, app, reply):
    model.play(review=reply)
    tests = session('$ python -c "import shop; print(shop.price(10))"', "29")
    result = change(model, app, files=UNTESTED, tests=tests)
    assert (result.verdict, "It loses money" in result.reason) == ("failed", True)


@pytest.mark.runs_pytest
def test_a_review_keeps_a_critical_finding_whose_quote_is_off(model, app):
    with_branch(app, PROJECT, {"shop.py": f"{SHOP}#\n"})
    model.play(review=json.dumps({"findings": [ALARM | {"quote": "return 3 * amount"}]}))
    result = devteam.review(app, base="main")
    assert (result.verdict != "passed", [finding.severity for finding in result.findings]) == (True, ["critical"])


def test_a_node_test_must_assert_something(model, app, docker):
    test = 'require("node:test")("halves", () => { require("../index.js").half(4) === 2; });\n'
    files = {"index.js": SCRIPT, "test/calc.test.js": NODE_TEST, "package.json": package_json()}
    code = file(f"{SCRIPT}exports.half = (n) => n * 7;\n", "index.js", "js")
    result = change(model, app, code, files, "Add half(n).", file(test, "test/half.test.js", "js"), sandbox=docker)
    assert result.verdict == "failed"


@pytest.mark.runs_pytest
def test_a_build_can_start_from_a_folder_with_a_test(model, app, tmp_path):
    (seed := tmp_path / "seed").mkdir()
    (seed / "test_a.py").write_text("import os\n\ndef test_entry():\n    assert os.path.exists('main.py')\n")
    assert devteam.build(SPEC, out=app, start_from=seed).verdict == "passed"
