"""Which failures and skips are the sandbox's doing."""

import pytest

from devteam.checks.baseline import without_obstructed
from devteam.checks.outcomes import CheckOutcome
from devteam.checks.runners.results import TestRun
from devteam.sandbox.protocol import Outcome, plain_files

NAME = "test_a.py::test_a"


@pytest.mark.parametrize(
    ("error", "has_run"),
    [
        ("KeyError: 'SHOP_DATABASE'", False),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'local.cfg'", False),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'nowhere.cfg'", True),
        ("ModuleNotFoundError: No module named 'absent'", False),
        ("ConnectionRefusedError: [Errno 111] Connection refused", False),
        ("assert 3 == 4", True),
    ],
)
def test_a_failure_that_the_sandbox_is_likely_to_cause_has_not_run(tmp_path, error, has_run):
    (tmp_path / "local.cfg").touch()
    run = TestRun(Outcome(1, "", ""), {NAME: CheckOutcome(NAME, "existing", NAME, "failed", f"E   {error}")})
    assert without_obstructed(run, [], plain_files({"test_a.py": ""}), tmp_path, "").tests[NAME].ran is has_run


@pytest.mark.parametrize(
    ("condition", "not_run"),
    [
        ("not os.getenv('SHOP_DB')", [NAME]),
        ("not shutil.which('shop-tool')", [NAME]),
        ("not os.path.isdir('.git')", [NAME]),
        ("not os.getenv('SHOP_CACHE')", []),
        ("sys.platform != 'win32' or not shutil.which('shop-tool')", []),
    ],
)
def test_a_test_that_is_skipped_only_in_the_sandbox_has_not_run(tmp_path, monkeypatch, condition, not_run):
    (tmp_path / "shop-tool").touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("SHOP_DB", "x")
    files = plain_files({"test_a.py": f"@pytest.mark.skipif({condition}, reason='')\ndef test_a(): 0\n"})
    run = without_obstructed(TestRun(Outcome(0, "", ""), skipped={NAME}), [], files, tmp_path, "")
    assert [test.id for test in run.not_run] == not_run
