"""`doctor` gives the cause of each failure and skip."""

import pytest

from devteam.checks.outcomes import CheckOutcome
from devteam.checks.runners.results import cause_of
from tests.samples import commit

TESTS = """import pytest

def test_passes():
    pass

@pytest.mark.parametrize("number", range(3))
def test_alike(number):
    raise LookupError("no such shelf")

def test_other():
    assert 1 + 1 == 3

@pytest.mark.skip(reason="no printer")
def test_skipped():
    pass
"""


@pytest.mark.runs_pytest
def test_tests_that_share_a_cause_share_a_line(cli, app, usual_sandbox):
    files = {"tests/test_it.py": TESTS, "pytest.ini": "[pytest]\ntestpaths = tests", "old/test_old.py": TESTS}
    commit(app, files)
    lines = cli("doctor", app, "--sandbox", usual_sandbox).out.splitlines()
    for name, cause in [("test_alike", "no such shelf"), ("test_other", "== 3"), ("test_skipped", "no printer")]:
        assert [cause in line for line in lines if name in line] == [True]
    assert any("old/test_old.py" in line for line in lines)


def test_a_project_whose_tests_are_not_found_is_a_problem(cli, app):
    commit(app, {"calc.py": ""})
    ran = cli("doctor", app)
    assert (ran.code, "--test-command" in ran.out) == (3, True)


@pytest.mark.parametrize(
    ("details", "cause"),
    [
        (
            'Traceback (most recent call last):\n  File "a.py", line 1\n    f()\nKeyError: 1\n\nDuring that:\n\n'
            'Traceback (most recent call last):\n  File "a.py", line 3\n    g()\nshop.DoesNotExist: No book.',
            "shop.DoesNotExist: No book.",
        ),
        ("a.py:2: in test\n    f()\nE   assert 'x' == 'y'\nE     + ValueError: text", "assert 'x' == 'y'"),
        ("a.js:1\n" + "e={error:1};" * 99 + "\n\nTypeError: no cache\n    at a.js:1:1", "TypeError: no cache"),
        ("TypeError: f is no function\n    at a.js:1:1", "TypeError: f is no function"),
    ],
)
def test_the_cause_is_the_exception_that_ended_the_test(details, cause):
    assert cause_of(CheckOutcome("a.py::test", "existing", "", "failed", details)) == cause
