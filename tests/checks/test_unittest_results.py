"""A test command that starts unittest's runner gives single results."""

from contextlib import ExitStack

import pytest

from devteam.checks.evidence import Evidence
from devteam.checks.suite import open_suite
from devteam.core.secrets import Secrets
from devteam.core.settings import resolve_settings
from devteam.environment.detect import detect
from devteam.sandbox.protocol import plain_files
from devteam.storage.event_log import EventLog
from devteam.team.schema import App

pytestmark = pytest.mark.runs_pytest
TESTS = """import io, unittest
import calc

open("expected.txt").close()

class Plain(unittest.TestCase):
    def test_passes(self):
        inner = unittest.TestSuite([Plain("test_fails")])
        self.assertFalse(unittest.TextTestRunner(stream=io.StringIO()).run(inner).wasSuccessful())
    def test_fails(self):
        self.assertEqual(1, 2)
    def test_subtests(self):
        for number in (0, 1):
            with self.subTest(number):
                self.assertTrue(number)
    def test_skipped_by_the_app(self):
        calc.skip()
    @unittest.skip("no printer")
    def test_skipped(self):
        pass

class Unready(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        open("absent")
    def test_waits(self):
        pass
"""
QUITS = "import os, unittest\n\nclass T(unittest.TestCase):\n    def test_quits(self):\n        os._exit(0)\n"
FILES = {
    "calc.py": "import unittest\n\ndef skip():\n    raise unittest.SkipTest()\n",
    "expected.txt": "",
    "tests/test_a.py": TESTS,
    "tests/test_b.py": "import absent\n",
}


@pytest.mark.parametrize(
    "python", ["PYTHONPATH=. python", '"$(readlink -f "$(command -v python)")"'], ids=["usual", "named-by-path"]
)
def test_each_outcome_is_reported_and_single_files_can_run(usual_sandbox, python):
    files = plain_files(FILES)
    environment = detect(files, "", test_command=f"{python} -m unittest discover --failfast -s tests")
    with ExitStack() as resources:
        log = EventLog(None, None, Secrets())
        suite = open_suite(resolve_settings({"sandbox": usual_sandbox}), App(), log, resources)
        suite.prepare(Evidence(app=App(kind="terminal"), spec=""), environment, files, files)
        run = suite.project_tests.all(files)
        alone = suite.project_tests.only(files | plain_files({"tests/test_c.py": QUITS}), ["tests/test_c.py"])
    assert {name.removeprefix("tests/test_a.py::"): test.status for name, test in run.tests.items()} == {
        "Plain::test_passes": "passed",
        "Plain::test_fails": "failed",
        "Plain::test_subtests": "failed",
        "Plain::test_skipped_by_the_app": "failed",
        "Unready::test_waits": "not_run",
        "tests/test_b.py": "not_run",
    }
    assert run.skip_reasons == {"tests/test_a.py::Plain::test_skipped": "no printer"}
    assert "expected.txt" in run.opened_by_tests
    assert {name: test.status for name, test in alone.items()} == {"tests/test_c.py::T::test_quits": "not_run"}
