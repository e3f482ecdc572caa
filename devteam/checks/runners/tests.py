"""Runs a suite's command, and reads single results from our reporters' events, an ecosystem's report, JUnit or TAP."""

import json
import posixpath
import re
import secrets
import shlex
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from xml.etree import ElementTree

from devteam.checks.outcomes import CheckOutcome, Status, status_of, without_sandbox_paths
from devteam.checks.runners.results import Coverage, TestRun
from devteam.core.result import CheckKind
from devteam.core.text import shorten, well_formed
from devteam.environment.detect import ECOSYSTEMS, ecosystem_of
from devteam.environment.ecosystem import SingleResult, Suite
from devteam.environment.manifests import MALFORMED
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
_UNFINISHED = "The run ended before this test did."
_TAP_RESULT = re.compile(r"^( *+)(not ok|ok) \d++(?: - | |$)(.*+)$", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_DID_NOT_LOAD = re.compile(r"collection failure|\[(build|setup) failed\]|failed on setup|Test suite failed to run")


@dataclass(frozen=True)
class ReportReader:
    """Adds to a run. `root` is the repository's folder in the sandbox."""

    run: TestRun
    kind: CheckKind
    root: str

    def events(self, report: str) -> None:
        """Reads the lines of JSON that devteam's own reporters write, for pytest, unittest, node:test and Mocha."""
        run = self.run
        try:
            entries = [entry for entry in map(json.loads, report.splitlines()) if isinstance(entry, dict)]
        except ValueError:
            entries = []
        events = [entry.get("event") for entry in entries]
        run.names_files = True
        run.quit_early |= not events or min(events.count("end"), events.count("collected")) < events.count("start")
        for entry in entries:
            if entry.get("event") == "collected":
                run.used_workers |= bool(entry.get("by_worker"))
                for name in map(str, entry.get("ids", [])):
                    unfinished = CheckOutcome(name, self.kind, name, "not_run", _UNFINISHED, cause="unfinished")
                    run.tests.setdefault(name, unfinished)
            elif entry.get("event") == "result":
                self._result(entry)
            elif entry.get("event") == "imported":
                run.import_paths.update(map(str, entry.get("needed", [])))
            elif entry.get("event") == "calls":
                with suppress(*MALFORMED):
                    run.coverage.add(_coverage_in(entry))
            elif entry.get("event") == "opened":
                run.opened_by_tests.update(map(str, entry.get("by_tests", [])))
                run.opened_by_app.update(map(str, entry.get("by_app", [])))

    def ecosystems_report(self, read: Callable[[str], Iterable[SingleResult]], report: str) -> None:
        """`read` is one of an ecosystem's `report_readers`."""
        self.run.names_files = True
        try:
            for result in read(report):
                status = None if result.outcome == "skipped" else result.outcome
                self._add(self._relative(result.id), status, result.text)
        except MALFORMED:
            self.run.quit_early = True

    def junit(self, report: str) -> None:
        try:
            cases = list(ElementTree.fromstring(report.strip()).iter("testcase"))
        except ElementTree.ParseError:
            self.run.quit_early = True
            return
        for case in cases:
            place = self._relative(case.get("file") or case.get("classname") or "")
            name = "::".join(filter(None, [place, case.get("name")]))
            faults = [part for part in case if part.tag in ("failure", "error")]
            text = "\n".join(f"{fault.get('message', '')}\n{fault.text or ''}".strip() for fault in faults)
            if faults:
                self._add(name, "not_run" if _DID_NOT_LOAD.search(f"{name} {text}") else "failed", text)
            elif (skip := case.find("skipped")) is not None:
                self._add(name, None, skip.get("message") or skip.text or "")
            else:
                self._add(name, "passed", "")

    def tap(self, output: str) -> None:
        results = list(_TAP_RESULT.finditer(output))
        for number, (result, following) in enumerate(zip(results, [*results[1:], None], strict=False), start=1):
            title = re.sub(r" # time=[\d.]+m?s$", "", without_sandbox_paths(result[3]).strip())
            name, passed = title or f"test {number}", result[2] == "ok"
            details = "" if passed else output[result.end() : following.start() if following else None][:1500]
            if directive := re.search(r"(?i) *# (SKIP|TODO)", name):
                self._add(name[: directive.start()], None, name[directive.end() :])
            # Node reports a file that ran no test, or crashed, as one test named after the file.
            elif not re.fullmatch(r"\S+\.[cm]?[jt]s", name):
                self._add(name, status_of(passed), details)
            elif not passed:
                self._add(name, "not_run", details)
        planned = sum(map(int, re.findall(r"^1\.\.(\d{1,9})\b", output, re.MULTILINE)))
        is_short = planned > sum(not result[1] for result in results) or re.search(r"(?m)^Bail out!", output)
        self.run.quit_early |= bool(results) and bool(is_short or not (self.run.tests or self.run.skipped))

    def _result(self, entry: dict[str, Any]) -> None:
        run, outcome = self.run, entry.get("outcome")
        name = self._relative(str(entry.get("id")))
        if outcome == "empty":
            run.empty_files.add(name)
            return
        if not entry.get("is_final") and (earlier := run.tests.pop(name, None)) and earlier.ran and not earlier.passed:
            run.tests[name] = earlier  # pytest reports subtests and the teardown under the test's name.
            return
        status: Status | None = status_of(outcome == "passed", bool(entry.get("crashed")))
        if outcome in ("skipped", "not_run"):
            status = None if outcome == "skipped" else "not_run"
        name = self._add(name, status, str(entry.get("text" if status else "reason", "")))
        if name in run.tests and "error" in entry:
            source, error, in_app = str(entry.get("source", "")), str(entry["error"]), bool(entry.get("in_app"))
            run.tests[name] = replace(run.tests[name], source=source, error=error, raised_in_app=in_app)

    def _add(self, name: str, status: Status | None, text: str) -> str:
        """Returns the name that the test got. A test without a status was skipped for the reason in `text`."""
        name = self.run.unused_name(well_formed(name))
        if status:
            details = without_sandbox_paths(_COLOUR.sub("", well_formed(text)).replace("file:///", "/"))
            self.run.tests[name] = CheckOutcome(name, self.kind, name, status, shorten(details, 3_000))
        else:
            self.run.skipped.add(name)
            self.run.skip_reasons[name] = shorten(without_sandbox_paths(well_formed(text)).strip(), 300)
        return name

    def _relative(self, name: str) -> str:
        path, separator, rest = name.partition("::")
        return (posixpath.relpath(path, self.root) if path.startswith("/") else path) + separator + rest


def _coverage_in(entry: dict[str, Any]) -> Coverage:
    seconds = {str(test): float(time) for test, time in entry["seconds"].items()}
    tests, files = list(seconds), entry["functions"].items()
    return Coverage(seconds, {path: {name: [tests[at] for at in own[name]] for name in own} for path, own in files})


def run_tests(
    sandbox: Sandbox, suite: Suite, kind: CheckKind, seconds: float, only: Sequence[str] = (), test_seconds: float = 0
) -> TestRun:
    """The sandbox starts at the repository's root. A known runner runs `only` these files, if any are given."""
    script = test_script(suite, [f"{sandbox.app_folder}/{path}" for path in only], test_seconds)
    began = time.monotonic()
    run = TestRun(sandbox.run(script, seconds, _REPORT_LIMIT // 5))
    run.seconds = time.monotonic() - began
    if not run.outcome.exceeded:
        _read_results(sandbox, ReportReader(run, kind, sandbox.app_folder), seconds, only)
    return run


def test_script(suite: Suite, only: Sequence[str] = (), test_seconds: float = 0) -> str:
    """`only` has absolute paths in the sandbox."""
    owner = ecosystem_of(suite)
    script = in_folder(suite.folder, owner.command(suite, only) if owner else suite.command)
    for ecosystem in ECOSYSTEMS:
        script = ecosystem.instrument(suite, script)
    selection = "export DEVTEAM_ONLY=" + shlex.quote("\n".join(only)) + "\n" if only else ""
    return _BEGIN.format(seconds=test_seconds) + selection + script


def _read_results(sandbox: Sandbox, reader: ReportReader, seconds: float, only: Sequence[str]) -> None:
    run, failed_steps, blank = reader.run, [], []
    readers = {suffix: read for ecosystem in ECOSYSTEMS for suffix, read in ecosystem.report_readers.items()}
    for suffix, report in _printed_files(sandbox, _PRINT_REPORTS, seconds):
        if suffix == "steps":
            failed_steps += report.splitlines()
        elif suffix == "events":
            reader.events(report)
        elif suffix in readers and report.strip():
            reader.ecosystems_report(readers[suffix], report)
        elif suffix in readers:
            blank.append(suffix)
    # A script may start several runners, of which one finds nothing to do among the chosen files, and quits.
    if not (only and {test.path for test in run.tests.values()}.issuperset(only)):
        for suffix in blank:
            reader.ecosystems_report(readers[suffix], "")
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
