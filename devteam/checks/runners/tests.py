"""Runs a suite's command, and collects the reports that its runner wrote."""

import re
import secrets
import shlex
from collections.abc import Sequence

from devteam.checks.outcomes import CheckOutcome
from devteam.checks.runners.reports import ReportReader
from devteam.checks.runners.results import TestRun
from devteam.core.result import CheckKind
from devteam.environment.detect import ECOSYSTEMS, ecosystem_of
from devteam.environment.ecosystem import Suite
from devteam.sandbox.protocol import Sandbox, in_folder

_REPORT_LIMIT = 100_000_000
# File times are coarse. The pause makes even a report that is written at once newer than the marker.
_BEGIN = """export DEVTEAM_ROOT="$PWD" DEVTEAM_REPORTS="$TMPDIR/devteam-reports" DEVTEAM_TEST_SECONDS={seconds:g}
mkdir "$DEVTEAM_REPORTS"; : >"$TMPDIR/devteam-began"; sleep 0.02 2>/dev/null
"""
_PRINT_REPORTS = """
for file in "$TMPDIR"/devteam-reports/*; do [ -f "$file" ] && echo "$mark ${file##*.}" && cat "$file"; done
"""
_PRINT_NEW_XML = """
find . "$TMPDIR" {tmp} -name node_modules -prune -o -type f -name '*.xml' -newer "$TMPDIR/devteam-began" -print |
while IFS= read -r file; do grep -q '<testsuite' "$file" && echo "$mark xml" && cat "$file"; done
"""
_PRINTED_XML = re.compile(r"<(testsuites?)[ >].*?</\1>", re.DOTALL)


def run_tests(
    sandbox: Sandbox, suite: Suite, kind: CheckKind, seconds: float, only: Sequence[str] = (), test_seconds: float = 0
) -> TestRun:
    """The sandbox starts at the repository's root. A known runner runs `only` these files, if any are given."""
    script = test_script(suite, [f"{sandbox.app_folder}/{path}" for path in only], test_seconds)
    run = TestRun(sandbox.run(script, seconds, _REPORT_LIMIT // 5))
    if not run.outcome.exceeded:
        _read_results(sandbox, ReportReader(run, kind, sandbox.app_folder), seconds)
    return run


def test_script(suite: Suite, only: Sequence[str] = (), test_seconds: float = 0) -> str:
    """`only` is as the runner would take it in the suite's folder."""
    owner = ecosystem_of(suite)
    script = in_folder(suite.folder, owner.command(suite, only) if owner else suite.command)
    for ecosystem in ECOSYSTEMS:
        script = ecosystem.instrument(suite, script)
    selection = "export DEVTEAM_ONLY=" + shlex.quote("\n".join(only)) + "\n" if only else ""
    return _BEGIN.format(seconds=test_seconds) + selection + script


def _read_results(sandbox: Sandbox, reader: ReportReader, seconds: float) -> None:
    run, failed_steps = reader.run, []
    readers = {suffix: read for ecosystem in ECOSYSTEMS for suffix, read in ecosystem.report_readers.items()}
    for suffix, report in _printed_files(sandbox, _PRINT_REPORTS, seconds):
        if suffix == "steps":
            failed_steps += report.splitlines()
        elif suffix == "events":
            reader.events(report)
        elif suffix in readers:
            reader.ecosystems_report(readers[suffix], report)
    if not run.names_files:
        _read_standard_formats(sandbox, reader, seconds)
    if run.failing:  # The exit code then says nothing about the other steps of a test script.
        for step in failed_steps:
            run.tests[step] = CheckOutcome(step, reader.kind, step, "failed", "This step of the test script fails.")


def _read_standard_formats(sandbox: Sandbox, reader: ReportReader, seconds: float) -> None:
    """Reads JUnit XML that the command wrote or printed, or else TAP."""
    stdout = reader.run.outcome.stdout
    script = _PRINT_NEW_XML.format(tmp="/tmp" if sandbox.name == "docker" else "")
    reports = [report for _, report in _printed_files(sandbox, script, seconds)]
    if not reports and "</testsuite" in stdout:
        reports = [match[0] for match in _PRINTED_XML.finditer(stdout)]
    for report in reports:
        reader.junit(report)
    if not reports:
        reader.tap(stdout)


def _printed_files(sandbox: Sandbox, script: str, seconds: float) -> list[tuple[str, str]]:
    """The suffix and the text of each file. The script prints `$mark` and the suffix before each."""
    mark = secrets.token_hex(8)
    parts = re.split(rf"{mark} (\w+)\n", sandbox.run(f"mark={mark}{script}", seconds, _REPORT_LIMIT).stdout)
    return list(zip(parts[1::2], parts[2::2], strict=True))
