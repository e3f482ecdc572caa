"""What is delivered passes as its user will run it."""

import pytest

import devteam
from devteam.checks import suite
from tests.checks.gate.shop import PROJECT, SOLO, STEADY, change, failing, has_landed
from tests.projects import NODE_TEST, SCRIPT, package_json, use_index, wheel, with_branch
from tests.reviewed import BEFORE, make_project
from tests.samples import DISCOUNTED, NEW_TEST, SHOP, commit, file, git, ruling, session

pytestmark = pytest.mark.runs_pytest

CACHED = (
    "_cache = {}\n\n\ndef price(count, member=False):\n"
    "    return _cache.setdefault(count, 3 * count - member)\n\n\ndef label():\n    return 'tea'\n"
)
MEMBER_TEST = "from shop import price\n\ndef test_member():\n    assert price(1, member=True) == 2\n"


def test_a_test_that_passes_alone_and_fails_with_the_others_goes_back_to_the_programmer(model, app):
    right = CACHED.replace("setdefault(count,", "setdefault((count, member),")
    commit(app, PROJECT)
    model.play(write_tests=file(MEMBER_TEST, "tests/test_z.py"), code=file(CACHED, "shop.py"))
    model.play(fix=file(right, "shop.py"))
    assert devteam.change(app, "Members pay 1 less.").verdict == "passed"
    assert (app / "shop.py").read_text() == right


def test_a_new_app_whose_tests_fail_together_does_not_pass(model, build):
    test = "import main\n\ndef test_{0}():\n    assert main.add('{0}') == ['{0}']\n"
    code = file("def add(word, words=[]):\n    words.append(word)\n    return words\n")
    tests = file(test.format("a"), "tests/test_a.py") + file(test.format("b"), "tests/test_b.py")
    model.play(write_tests=tests, code=code, fix=code)
    result = build("`add(word)` in main.py returns a new list of that word.")
    assert (result.verdict, ["test_b" in check.id for check in failing(result)]) == ("failed", [True])


def test_a_review_commits_no_fix_whose_proof_breaks_the_suite(model, app):
    make_project(app, model)
    cached = BEFORE.replace("return sum(values) / len(values)", "return _seen.setdefault(2, sum(values) / len(values))")
    model.play(fix=file(f"_seen = {{}}\n{cached}", "stats.py"))
    result = devteam.review(app, base="main", fix=True)
    assert (result.exit_code, has_landed(app)) == (1, False)


def test_neither_the_name_of_an_old_test_file_nor_a_name_in_another_encoding_stops_a_change(model, app):
    result = change(model, app, files=PROJECT | {"caf\udce9.txt": "x"}, tests=file(NEW_TEST, "tests/unit/test_shop.py"))
    assert (result.verdict, git(app, "ls-files", "tests/unit")) == ("passed", "tests/unit/test_shop_2.py")


def test_a_failing_test_that_the_programmer_adds_fails_the_change(model, app):
    files = PROJECT | {"pytest.ini": "[pytest]\naddopts = --doctest-modules\n"}
    code = DISCOUNTED.replace("def label():\n", 'def label():\n    """\n    >>> label()\n    \'coffee\'\n    """\n')
    assert change(model, app, code, files).verdict == "failed"


def test_a_disputed_node_test_ships_as_skipped(model, app, docker):
    tests = NODE_TEST.partition("describe(")[0].replace("describe, ", "")
    tests += 'test("halves", () => assert.equal(calc.half(8), 4));\ntest("odd", () => assert.equal(calc.half(3), 1));\n'
    commit(app, {"package.json": package_json(), "index.js": SCRIPT, "test/calc.test.js": NODE_TEST})
    code = file(SCRIPT + "exports.half = (n) => n / 2;\n", "index.js", "js")
    model.play(write_tests=file(tests, "test/half.test.js", "js"), code=code, dispute=ruling("returns exactly half"))
    result = devteam.change(app, "Add half(n), which returns exactly half of n.", sandbox=docker)
    assert (result.verdict, len(result.disputed)) == ("passed", 1)
    assert "test.skip" in next(line for line in (app / "test/half.test.js").read_text().split("\n") if "odd" in line)


@pytest.fixture
def unlucky(monkeypatch):
    """The starts of the project's tests, counted from 0, in which `$TMPDIR/unlucky` exists."""
    numbers, started, run_tests = set(), [], suite.run_tests

    def run(sandbox, chosen, kind, *arguments):
        if kind == "existing":
            started.append(len(started) in numbers and sandbox.run("touch $TMPDIR/unlucky", 10))
        return run_tests(sandbox, chosen, kind, *arguments)

    monkeypatch.setattr(suite, "run_tests", run)
    monkeypatch.setattr(suite, "_REPEAT_SECONDS", 0)
    monkeypatch.setattr(suite, "_RETRY_SECONDS", 600)
    return numbers


IS_UNLUCKY = "__import__('os').path.exists(__import__('os').environ['TMPDIR'] + '/unlucky')"
UNRELIABLE = DISCOUNTED.replace("    return 3 *", f"    assert not {IS_UNLUCKY}\n    return 3 *")


def test_a_steady_test_that_the_change_makes_flaky_fails_it(model, app, unlucky):
    unlucky.add(1)
    result = change(model, app, UNRELIABLE, **SOLO)
    assert (result.verdict, [check.id for check in failing(result)]) == ("failed", ["tests/test_shop.py::test_one"])


def test_a_steady_test_that_the_change_makes_flaky_is_a_finding(model, app, unlucky):
    unlucky.add(1)
    with_branch(app, PROJECT, {"shop.py": UNRELIABLE})
    assert [found.failing_test for found in devteam.review(app, base="main").findings] == [
        "tests/test_shop.py::test_one"
    ]


def test_a_repair_that_is_only_lucky_does_not_pass(model, app, unlucky):
    unlucky.update({1, 2, 3, 4, *range(7, 100)})
    commit(app, PROJECT)
    model.play(write_tests=file(NEW_TEST, "tests/test_new.py"), code=file(UNRELIABLE, "shop.py"))
    model.play(fix=file(f"{UNRELIABLE}# Tried again.\n", "shop.py"))
    assert devteam.change(app, "Take 1 off the price of ten or more.").verdict == "failed"


@pytest.mark.parametrize("failing_runs", [{1, 4}, {1, 2, 3, 5}], ids=["once", "three times in a row"])
def test_a_test_that_is_flaky_at_the_base_too_does_not_sink_a_change_and_is_named(model, app, unlucky, failing_runs):
    unlucky.update(failing_runs)
    files = PROJECT | {"tests/test_luck.py": f"def test_luck(): assert not {IS_UNLUCKY}\n"}
    result = change(model, app, files=files, **SOLO)
    assert (result.verdict, "tests/test_luck.py::test_luck" in result.reason) == ("passed", True)


def test_a_test_that_fails_by_chance_does_not_turn_an_edited_file_into_evidence(model, app, unlucky):
    unlucky.add(3)  # The run with the file as it was.
    files = PROJECT | {"tests/test_luck.py": f"def test_luck(): assert not {IS_UNLUCKY}\n", "notes.txt": "Old.\n"}
    result = change(model, app, file(DISCOUNTED, "shop.py") + file("New.\n", "notes.txt", "text"), files, **SOLO)
    assert (result.verdict, result.proposed_tests) == ("passed", None)


@pytest.fixture
def index(tmp_path, monkeypatch):
    (folder := tmp_path / "index").mkdir()
    wheel(folder, "inner")
    wheel(folder, "outer", requires=["inner"])
    wheel(folder, "testtool")
    use_index(folder, monkeypatch)


DECLARED = {"requirements.txt": "outer\n", "requirements-test.txt": "testtool\n"}
GUARDED = "try:\n    import absent\nexcept ImportError:\n    absent = None\n"


def test_an_import_of_pytests_own_package_of_a_test_tool_or_in_untested_code_must_be_declared(model, app, index):
    code = f"import packaging\nimport testtool\ndef later():\n    import absent\n{DISCOUNTED}"
    result = change(model, app, code, PROJECT | DECLARED, **SOLO)
    undeclared = {check.id.removeprefix("(dependencies)::") for check in failing(result)}
    assert (result.verdict, undeclared) == ("failed", {"packaging", "testtool", "absent"})


def test_code_may_import_what_is_declared_brought_along_or_optional(model, app, index):
    code = f"import inner, outer, json\n{GUARDED}{DISCOUNTED}"
    assert change(model, app, code, PROJECT | DECLARED, **SOLO).verdict == "passed"


@pytest.mark.parametrize("listed", ["testtool-free\nouter\n", "# Nothing.\n"], ids=["made up", "still used"])
def test_the_declared_packages_are_those_that_were_tested(model, app, index, listed):
    later = "\n\ndef later():\n    import outer\n"
    files = PROJECT | DECLARED | {"shop.py": SHOP + later}
    edit = f"<<<<<<< SEARCH\nouter\n=======\n{listed}>>>>>>> REPLACE\n"
    code = file(DISCOUNTED + later, "shop.py") + file(edit, "requirements.txt", "")
    result = change(model, app, code, files, **SOLO)
    assert (result.verdict, [check.id.startswith("(dependencies)") for check in failing(result)]) == ("failed", [True])


def test_a_new_app_does_not_lean_on_pytests_packages(model, build):
    model.play(code=file("import sys\nimport packaging\nprint(int(sys.argv[1]) * 2)\n"))
    test = file("def test_nothing_much():\n    assert len('a') == 1\n", "tests/test_a.py")
    model.play(write_tests=test, fix=model.script["code"])
    assert build("Double it.\n\n" + session("$ python main.py 2", "4")).verdict == "failed"


MODULES = '[project]\nname = "shop"\nversion = "1"\n\n[tool.setuptools]\npy-modules = ["shop"]\n'


@pytest.mark.download
@pytest.mark.parametrize(("modules", "verdict"), [('"shop"', "failed"), ('"shop", "offers"', "passed")])
def test_a_new_module_is_part_of_the_package(model, app, modules, verdict):
    code = file("from offers import rebate\n" + SHOP.replace("3 * count", "3 * count - rebate(count)"), "shop.py")
    code += file("def rebate(count):\n    return int(count >= 10)\n", "offers.py")
    code += file(MODULES.replace('["shop"]', f"[{modules}]"), "pyproject.toml", "toml")
    assert change(model, app, code, PROJECT | {"pyproject.toml": MODULES}, **SOLO).verdict == verdict


def test_a_new_script_is_part_of_the_npm_package(model, app, docker):
    files = {"package.json": package_json(files=["index.js"]), "index.js": SCRIPT, "test/calc.test.js": NODE_TEST}
    code = file(SCRIPT + 'exports.half = require("./half");\n', "index.js", "js")
    code += file("module.exports = (n) => n / 2;\n", "half.js", "js")
    check = "node -e \"require('assert').equal(require('./index').half(8), 4)\""
    result = change(model, app, code, files, "Add half.", team="solo", checks=[check], sandbox=docker)
    assert [check.id for check in failing(result)] == ["(package)::half.js"]


def test_check_runs_the_tests_together_too(model, app):
    assert change(model, app).verdict == "passed"
    (app / "tests/test_a.py").write_text("import shop\n\ndef test_a():\n    assert shop\n")
    (app / "tests/unit").mkdir()
    (app / "tests/unit/test_new.py").write_text(STEADY)
    assert devteam.check(app).verdict == "failed"
