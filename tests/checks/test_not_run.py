"""A test that did not run is never a green, and never an old failure."""

import pytest

import devteam
from devteam.reviewing.formats import FORMATS
from tests.projects import BUG, CODE, PLAIN_TEST, with_branch
from tests.samples import commit, file

pytestmark = pytest.mark.runs_pytest
GOOD = {"calc.py": CODE, "tests/test_calc.py": PLAIN_TEST}
OLD_FAILURE = "def test_old():\n    assert False\n"
UNLOADABLE = {"tests/test_more.py": f"import absent\n{PLAIN_TEST}"}
EDIT = {"calc.py": CODE + "# Tidied.\n"}
HALF = CODE + "\n\ndef half(n):\n    return n / 2\n"
# By name: the files, the test command, and the path, cause and advice that the message must have.
CASES = {
    "file": (UNLOADABLE, None, "tests/test_more.py", "No module named 'absent'", "--setup-command"),
    "fixture": ({"tests/test_more.py": "def test_a(mocker): pass"}, None, "tests/test_more.py", "mocker", "Declare"),
    "runner": ({"pytest.ini": "[pytest]\naddopts = --absent"}, None, ".", "unrecognized arguments", "--test-command"),
    "conftest": ({"tests/conftest.py": "import absent"}, None, ".", "absent", "--setup-command"),
    "first-failure": (
        {"tests/test_a.py": OLD_FAILURE},
        "python -m pytest -x",
        "tests/test_calc.py",
        "ended",
        "without -x",
    ),
    "one-result": ({}, "echo broken; false", ".", "broken", "JUnit XML"),
    "all-skipped": (
        {"pytest.ini": "", "conftest.py": "import pytest\ndef pytest_runtest_setup(): pytest.skip()"},
        None,
        ".",
        "skipped",
        "--",
    ),
    "no-runner": ({"tests/test_calc.py": None, "calc_test.go": ""}, None, "calc_test.go", "No runner", "--image"),
}


@pytest.mark.parametrize("case", CASES)
def test_review_and_change_stop_before_any_call(model, app, case):
    files, command, path, cause, advice = CASES[case]
    with_branch(app, {name: text for name, text in (GOOD | files).items() if text is not None}, EDIT)
    results = [devteam.review(app, base="main", test_command=command)]
    if case in ("file", "one-result"):  # A change finds the causes by the same function.
        results.append(devteam.change(app, "Add half.", test_command=command))
    for result in results:
        assert (result.exit_code, [entry.path for entry in result.not_run], model.requests) == (3, [path], [])
        assert all(words in result.reason for words in (cause, advice, "--allow-untested")), result.reason


def test_a_review_with_no_passing_test_stops(model, app):
    with_branch(app, {"calc.py": CODE, "test_old.py": OLD_FAILURE}, EDIT)
    assert devteam.review(app, base="main").exit_code == 3


def test_going_on_is_said_in_every_format(model, app, cli):
    with_branch(app, GOOD | UNLOADABLE, EDIT)
    stopped = devteam.review(app, base="main")
    result = devteam.resume(stopped.dir, allow_untested=True)
    assert (result.exit_code, result.verdict) == (0, "completed")
    for name, show in FORMATS.items():
        assert "tests/test_more.py" in show(result).replace("\\_", "_") and "absent" in show(result), name
    model.play(code=file(HALF, "calc.py"))
    ran = cli("change", app, "Add half.", "--team", "solo", "--allow-untested", "--check", "grep half calc.py")
    assert (ran.code, "did not run: tests/test_more.py" in ran.out, "absent" in ran.out) == (0, True, True)


@pytest.mark.parametrize(("code", "verdict"), [(HALF, "passed"), (HALF.replace("/ 2", "/ 3"), "failed")])
def test_tests_of_code_that_the_request_creates_must_then_pass(model, app, code, verdict):
    commit(app, GOOD | {"tests/test_half.py": "from calc import half\n\ndef test_half():\n    assert half(4) == 2\n"})
    model.play(code=file(code, "calc.py"), fix=file(code, "calc.py"))
    result = devteam.change(app, "Add half.", team="solo")
    assert (result.verdict, result.evidence, result.not_run, result.tests.total) == (verdict, "user", [], 2)


def test_a_failure_in_a_file_that_did_not_load_before_is_not_old(model, app):
    with_branch(app, GOOD | {"tests/test_old.py": f"import absent\n{OLD_FAILURE}"}, {"tests/test_old.py": OLD_FAILURE})
    assert devteam.review(app, base="main").exit_code == 1


def test_a_change_that_keeps_a_file_from_loading_is_a_finding(model, app):
    with_branch(app, GOOD, {"calc.py": CODE.replace("double", "twice")})
    result = devteam.review(app, base="main")
    assert (result.exit_code, [found.failing_test for found in result.findings]) == (1, ["tests/test_calc.py"])


def test_a_renamed_file_keeps_its_old_failures_and_lost_tests_are_reported(model, app, runs):
    two = "def test_one(): pass\n\ndef test_two(): pass\n"
    skipped = "import pytest\n\n@pytest.mark.skip\ndef test_one(): pass\n"
    change = {"tests/test_a.py": None, "tests/test_b.py": OLD_FAILURE, "tests/test_two.py": skipped}
    with_branch(app, GOOD | {"tests/test_a.py": OLD_FAILURE, "tests/test_two.py": two}, change)
    result = devteam.review(app, base="main")
    said = [found.problem.partition("change ")[2] for found in result.findings]
    assert said == ["skips them: tests/test_two.py::test_one.", "removes them: tests/test_two.py::test_two."]
    assert (result.exit_code, runs) == (0, [[], []])


def test_the_projects_own_stop_at_a_first_failure_is_overridden(model, app, runs):
    with_branch(app, GOOD | {"tests/test_a.py": OLD_FAILURE, "pytest.ini": "[pytest]\naddopts = -x"}, {"calc.py": BUG})
    assert (devteam.review(app, base="main").exit_code, runs[:2]) == (1, [[], []])
    assert {tuple(paths) for paths in runs[2:]} == {("tests/test_calc.py",)}  # Only the failing file is retried.


def test_a_failure_that_needs_the_tests_before_it_is_not_flaky(model, app):
    files = {"calc.py": "seen = []\ndef use(): pass\n", "test_a.py": "import calc\ndef test_a(): calc.use()\n"}
    files["test_b.py"] = "import calc\ndef test_b(): assert not calc.seen\n"
    with_branch(app, files, {"calc.py": "seen = []\ndef use(): seen.append(1)\n"})
    assert devteam.review(app, base="main").exit_code == 1


def test_random_parameters_and_failing_subtests_are_told_apart(model, app):
    test = "import os, pytest\n\n@pytest.mark.parametrize('x', [os.urandom(4).hex()])\ndef test_x(x): pass\n"
    subtest = "import unittest, calc\nclass T(unittest.TestCase):\n  def test_s(self):\n"
    subtest += "    with self.subTest(): self.assertEqual(calc.double(1), 2)\n"
    with_branch(app, {"calc.py": CODE, "test_x.py": test, "test_s.py": subtest}, {"calc.py": BUG})
    assert [found.failing_test for found in devteam.review(app, base="main").findings] == ["test_s.py::T::test_s"]
