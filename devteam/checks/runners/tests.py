"""Runs a test command, and collects the reports that its runner wrote."""

import re
import secrets
import shlex
from collections.abc import Sequence

from devteam.checks.outcomes import CheckOutcome
from devteam.checks.runners.reports import ReportReader
from devteam.checks.runners.results import TestRun
from devteam.core.result import CheckKind
from devteam.environment.detect import PYTEST, Suite
from devteam.sandbox.protocol import Sandbox, in_folder

PLAIN_COMMAND = "a plain command"  # A suite's framework, if the command must run exactly as it is.
_PYTEST = 'python "$DEVTEAM_TOOLS/checks/run_pytest.py" --continue-on-collection-errors'
_REPORT_LIMIT = 100_000_000
_BEGIN = """export DEVTEAM_ROOT="$PWD" DEVTEAM_REPORTS="$TMPDIR/devteam-reports" DEVTEAM_TEST_SECONDS={seconds:g}
export DEVTEAM_REPORT="$DEVTEAM_REPORTS/pytest.events" PYTEST_PLUGINS={plugins}
mkdir "$DEVTEAM_REPORTS"; : >"$TMPDIR/devteam-began"
"""
_WATCH_NODE = 'command -v node >/dev/null && PATH="$DEVTEAM_TOOLS/checks/reporting:$PATH"\n'
_COLLECT = """
for file in "$TMPDIR"/devteam-reports/*; do [ -f "$file" ] && echo "{mark} ${{file##*.}}" && cat "$file"; done
"""
_COLLECT_XML = """
find . "$TMPDIR" {tmp} -name node_modules -prune -o -type f -name '*.xml' -newer "$TMPDIR/devteam-began" -print |
while IFS= read -r file; do grep -q '<testsuite' "$file" && echo "{mark} junit" && cat "$file"; done
"""
# The sandbox's usual Python finds our plugin anyway. One that is named by its path needs PYTHONPATH for that.
_OWN_PYTHON_PATH = re.compile(r"""(?<![\w'"])PYTHONPATH=(?:"[^"]*"|'[^']*'|[^\s;&|()"'])*+""")
_PRINTED_XML = re.compile(r"<(testsuites?)[ >].*?</\1>", re.DOTALL)


def run_tests(
    sandbox: Sandbox, suite: Suite, kind: CheckKind, seconds: float, only: Sequence[str] = (), test_seconds: float = 0
) -> TestRun:
    """The sandbox starts at the repository's root. A known runner runs `only` these files, if any are given."""
    script = test_script(suite, [f"{sandbox.app_folder}/{path}" for path in only], test_seconds)
    run = TestRun(sandbox.run(script, seconds, _REPORT_LIMIT // 5))
    if not run.outcome.exceeded:
        _read_reports(sandbox, run, kind, seconds, suite.framework == PYTEST)
    return run


def test_script(
    suite: Suite, only: Sequence[str] = (), test_seconds: float = 0, plugins: str = "devteam_report"
) -> str:
    """`only` is as the runner would take it in the suite's folder."""
    script, is_pytest = _BEGIN.format(seconds=test_seconds, plugins=plugins), suite.framework == PYTEST
    if suite.hash_seed:
        script += f"export PYTHONHASHSEED={suite.hash_seed}\n"
    if only:
        script += "export DEVTEAM_ONLY=" + shlex.quote("\n".join(only)) + "\n"
    if is_pytest:
        script += f"export DEVTEAM_IMPORT_PATHS={shlex.quote(' '.join(suite.import_paths))} DEVTEAM_NO_COVERAGE=1\n"
    else:
        script += "sleep 0.02 2>/dev/null\n"  # File times are coarse, and a quick report must count as new.
        script += "" if suite.framework == PLAIN_COMMAND else _WATCH_NODE
    command = f"{suite.variables} {_PYTEST} {suite.command}" if is_pytest else suite.command
    command = (
        _OWN_PYTHON_PATH.sub(r'\g<0>:"$DEVTEAM_TOOLS/checks/plugins"', command) if "pytest" in command else command
    )
    return script + in_folder(suite.folder, command)


def _read_reports(sandbox: Sandbox, run: TestRun, kind: CheckKind, seconds: float, is_pytest: bool) -> None:
    mark, reader = secrets.token_hex(8), ReportReader(run, kind, sandbox.app_folder)
    collect = (_COLLECT + ("" if is_pytest else _COLLECT_XML)).format(
        mark=mark, tmp="/tmp" if sandbox.name == "docker" else ""
    )
    parts = re.split(rf"{mark} (\w+)\n", sandbox.run(collect, seconds, _REPORT_LIMIT).stdout)
    reports = list(zip(parts[1::2], parts[2::2], strict=True))
    failed_steps = [step for form, report in reports if form == "steps" for step in report.splitlines()]
    reports = [(form, report) for form, report in reports if form != "steps"]
    for form, report in reports:
        if form != "junit":
            (reader.jest if form == "jest" else reader.events)(report)
    if is_pytest and not reports:
        run.quit_early = True
    elif not run.names_files:
        printed = (
            [match[0] for match in _PRINTED_XML.finditer(run.outcome.stdout)]
            if "</testsuite" in run.outcome.stdout
            else []
        )
        for report in [report for _, report in reports] or printed:
            reader.junit(report)
        if not (reports or printed):
            reader.tap(run.outcome.stdout)
    for step in failed_steps if run.failing else ():
        run.tests[step] = CheckOutcome(step, kind, step, "failed", "This step of the test script fails.")
