"""A slow suite runs whole twice, and in between only the tests that the change can affect run."""

import threading

import pytest

import devteam
from devteam.checks import kept_runs, suite
from devteam.checks.outcomes import CheckOutcome
from devteam.checks.runners.results import Coverage, TestRun
from devteam.checks.selection import affected_tests
from devteam.checks.selection import tests_apart as apart
from devteam.sandbox.protocol import Outcome, plain_files
from tests.samples import commit, file, git

CALC = "LIMIT = 9\n\n\ndef double(n):\n    return 2 * n\n\n\ndef half(n):\n    return n // 2\n"
FIXED = CALC.replace("//", "/")
TESTS = """import calc, pytest

def test_double():
    assert calc.double(2) == 4

@pytest.mark.parametrize("n", [2, 4])
def test_half(n):
    assert 2 * calc.half(n) == n
"""
# It calls another function, so coverage cannot show that it depends on `half`.
BLIND = "import calc\n\ndef test_whole():\n    assert calc.double(1) and 'float' not in calc.half.__code__.co_names\n"
NEW_TEST = file("import calc\n\ndef test_odd():\n    assert calc.half(3) == 1.5\n", "tests/test_new.py")
REQUEST, WHOLE, HALF = "half(3) must be 1.5.", [], ["tests/test_a.py::test_half"]


def chosen(after, seconds=None, **callers):
    names = {name: f"tests/test_{name[0]}.py::test_{name}" for name in ("double", "half", "calc")}
    names["calc"] = "tests/test_calc.py::test_calc"
    callers = {"double": ["double", "calc"], "half": ["half"]} | callers
    coverage = Coverage(
        {names[name]: (seconds or {}).get(name, 1) for name in names},
        {"calc.py": {function: [names[name] for name in tests] for function, tests in callers.items()}},
    )
    tests = {name: CheckOutcome(name, "existing", name, "passed") for name in names.values()}
    run = TestRun(Outcome(0, "", ""), tests, seconds=100, coverage=coverage)
    found = affected_tests(run, plain_files({"calc.py": CALC}), plain_files({"calc.py": after}))
    return [name.rpartition("test_")[2] for name in found]


def test_the_callers_of_a_changed_function_are_chosen():
    assert chosen(FIXED) == ["half"]
    assert chosen(CALC + "\n\n# More.\ndef third(n):\n    return n / 3\n") == []
    assert chosen(CALC.replace("9", "8")) == ["double", "half", "calc"]


def test_a_test_that_was_seen_to_call_nothing_is_chosen_too():
    assert chosen(FIXED, double=["calc"]) == ["double", "half"]


def test_of_too_many_tests_the_namesakes_and_then_the_quickest_are_kept():
    assert chosen(CALC.replace("9", "8"), {"calc": 4, "double": 2, "half": 1}) == ["half", "calc"]


def test_only_a_watched_test_that_calls_no_changed_function_is_apart_from_the_change():
    run = TestRun(Outcome(0, "", ""), coverage=Coverage({}, {"calc.py": {"double": ["a", "b"], "half": ["b"]}}))
    before = plain_files({"calc.py": CALC, "rates.json": "1"})
    assert apart(run, before, before | plain_files({"calc.py": FIXED, "NEWS.md": "New."})) == {"a"}
    for other in ({"calc.py": FIXED.replace("9", "8")}, {"rates.json": "2"}):
        assert apart(run, before, before | plain_files(other)) == set()


def test_without_coverage_the_files_that_are_named_after_the_changed_ones_are_chosen():
    names = ["test/calc.test.js::adds", "test/other.test.js::adds"]
    run = TestRun(Outcome(0, "", ""), {name: CheckOutcome(name, "existing", name, "passed") for name in names})
    files = {"test/calc.test.js": "", "test/other.test.js": ""}
    before, after = (plain_files(files | {"src/calc/index.js": code}) for code in ("1", "2"))
    assert affected_tests(run, before, after) == ["test/calc.test.js"]


def test_a_kept_run_expires_and_a_broken_one_is_not_kept(monkeypatch):
    run = TestRun(Outcome(0, "", ""), {"a": CheckOutcome("a", "existing", "a", "passed")}, skipped={"b"})
    kept_runs.keep_run("whole", run)
    kept_runs.keep_run("cut", TestRun(Outcome(0, "", ""), quit_early=True))
    assert (kept_runs.kept_run("whole").passing, kept_runs.kept_run("cut")) == (["a"], None)
    monkeypatch.setattr(kept_runs, "_LIFETIME_SECONDS", -5)
    assert kept_runs.kept_run("whole") is None


@pytest.fixture
def slow(model, app, runs, monkeypatch):
    """Any suite counts as slow. This lists each run of the project's tests, as what it was limited to."""
    monkeypatch.setattr("devteam.checks.selection.SLOW_SUITE_SECONDS", 0)
    monkeypatch.setattr("devteam.checks.selection.UNWATCHED_SECONDS", 0)
    commit(app, {"calc.py": CALC, "tests/test_a.py": TESTS, "tests/test_b.py": BLIND})
    model.play(write_tests=NEW_TEST, code=file(FIXED, "calc.py"))
    return runs


@pytest.mark.runs_pytest
def test_the_whole_suite_runs_twice_and_the_next_change_of_that_commit_reuses_the_first_run(slow, app):
    base = git(app, "rev-parse", "HEAD")
    result = devteam.change(app, REQUEST, strength_seconds=120, effort="quick")
    assert (result.verdict, result.tests.passed, result.tests.total, slow) == ("passed", 5, 5, [WHOLE, HALF, WHOLE])
    assert result.strength.caught == result.strength.possible > 0
    git(app, "reset", "--hard", base)
    slow.clear()
    assert (devteam.change(app, REQUEST).verdict, slow) == ("passed", [HALF, WHOLE])


@pytest.mark.runs_pytest
def test_a_test_that_the_selection_missed_goes_back_to_the_programmer(slow, model, app):
    model.play(code=file(CALC.replace("n // 2", "float(n) / 2"), "calc.py"), fix=file(FIXED, "calc.py"))
    assert devteam.change(app, REQUEST).verdict == "passed"
    assert slow[:3] + slow[-2:] == [WHOLE, HALF, WHOLE, [*HALF, "tests/test_b.py"], WHOLE]
    assert (app / "calc.py").read_text() == FIXED


@pytest.mark.runs_pytest
def test_a_failure_that_only_the_whole_suite_shows_fails_a_team_without_a_step_for_it(slow, model, app):
    model.play(code=file(CALC.replace("n // 2", "float(n) / 2"), "calc.py"))
    result = devteam.change(app, REQUEST, team="solo", checks=["python -c 'import calc; assert calc.half(3) == 1.5'"])
    assert result.verdict == "failed" and "test_whole" in result.reason


@pytest.mark.runs_pytest
def test_the_roles_begin_before_the_baseline_has_ended(slow, model, app, monkeypatch):
    has_code, run_tests = threading.Event(), suite.run_tests

    def held_back(sandbox, chosen, kind, seconds, only, test_seconds):
        assert kind != "existing" or has_code.wait(120)
        return run_tests(sandbox, chosen, kind, seconds, only, test_seconds)

    monkeypatch.setattr(suite, "run_tests", held_back)
    model.play(code=lambda _: has_code.set() or file(FIXED, "calc.py"))
    assert devteam.change(app, REQUEST).verdict == "passed"


@pytest.mark.runs_pytest
def test_tests_that_cannot_run_still_stop_the_run_and_it_can_be_resumed(slow, model, app):
    commit(app, {"tests/test_c.py": "import absent\n"})
    result = devteam.change(app, REQUEST)
    assert (result.verdict, result.exit_code) == ("stopped", 3) and "absent" in result.reason
    assert devteam.resume(app, allow_untested=True).verdict == "passed"


@pytest.mark.runs_pytest
def test_a_test_that_fails_only_while_it_is_watched_still_guards_the_change(slow, app):
    test = "import calc, sys\n\ndef test_alone():\n    assert calc.double(1) and not sys.getprofile()\n"
    commit(
        app, {"tests/test_c.py": test + "    assert not (hasattr(sys, 'monitoring') and sys.monitoring.get_tool(4))\n"}
    )
    assert devteam.change(app, REQUEST).tests.total == 6


@pytest.mark.download
@pytest.mark.parametrize(("minds_workers", "whole_runs"), [(False, 2), (True, 3)])
def test_the_last_run_tries_the_workers_that_the_project_asks_for(slow, app, docker, minds_workers, whole_runs):
    test = f"import calc, os\n\ndef test_it():\n    assert not ({minds_workers} and os.getenv('PYTEST_XDIST_WORKER'))\n"
    files = {"requirements.txt": "pytest-xdist\npytest-cov\n", "pytest.ini": "[pytest]\naddopts = -n 2 --cov\n"}
    commit(app, files | {"tests/test_c.py": test})
    assert (devteam.change(app, REQUEST, sandbox=docker).verdict, slow.count(WHOLE)) == ("passed", whole_runs)
