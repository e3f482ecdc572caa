"""A test script can start a runner twice, and each start writes a report."""

import json
from contextlib import closing

import pytest

from devteam.checks.runners.tests import run_tests
from devteam.core.secrets import Secrets
from devteam.core.settings import resolve_settings
from devteam.environment.ecosystem import Suite
from devteam.sandbox.choose import open_sandbox
from devteam.sandbox.protocol import plain_files
from devteam.storage.event_log import EventLog

PASSED = {"ancestorTitles": [], "title": "adds", "status": "passed"}
REPORT = json.dumps({"testResults": [{"name": "a.test.js", "status": "passed", "assertionResults": [PASSED]}]})
SCRIPT = ': >"$DEVTEAM_REPORTS/1.jest"; cp report "$DEVTEAM_REPORTS/2.jest"'


@pytest.mark.parametrize(("only", "quit_early"), [(["a.test.js"], False), (["b.test.js"], True), ([], True)])
def test_a_runner_may_quit_without_a_report_if_another_ran_the_chosen_files(usual_sandbox, only, quit_early):
    settings = resolve_settings({"sandbox": usual_sandbox})
    with closing(open_sandbox(settings, "runners", EventLog(None, None, Secrets()))) as sandbox:
        sandbox.load(plain_files({"report": REPORT}))
        run = run_tests(sandbox, Suite("", "plain", SCRIPT, SCRIPT), "test", 60, only)
    assert (run.passing, run.quit_early) == (["a.test.js::adds"], quit_early)
