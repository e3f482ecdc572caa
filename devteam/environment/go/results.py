"""Reads the report that inside/go/go writes for one run of `go test`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from devteam.environment.ecosystem import SingleResult

_FUNCTION = re.compile(r"func +(\w+)")
_ALWAYS_RUNS = re.compile(r"(Test|Fuzz)(?![a-z])\w*")  # An example runs only if it has an output.
_NOT_BUILT = re.compile(r"FAIL\s+(\S+) \[(?:build|setup) failed\]")
_PROGRESS = re.compile(r"(?m)^ *(=== (RUN|PAUSE|CONT|NAME)|--- (PASS|SKIP|FAIL):) .*\n")
_STATES = {
    "run": "running",
    "cont": "running",
    "pause": "paused",
    "pass": "passed",
    "fail": "failed",
    "skip": "skipped",
}


@dataclass
class _Package:
    states: dict[str, str] = field(default_factory=dict)  # By the test's name. The empty name is the package's own.
    outputs: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    failed_build: str | None = None  # The package that did not compile, which may be one that this one imports.
    sources: list[str] = field(default_factory=list)
    test_files: list[str] = field(default_factory=list)
    functions: dict[str, str] = field(default_factory=dict)  # The file of each test function.

    def output_of(self, test: str) -> str:
        """With that of its subtests, unless they passed."""
        names = [name for name in self.outputs if name == test or name.startswith(f"{test}/")]
        text = "".join(part for name in names if self.states.get(name) != "passed" for part in self.outputs[name])
        return _PROGRESS.sub("", text)


def read_go_test(report: str) -> Iterator[SingleResult]:
    packages: dict[str, _Package] = defaultdict(_Package)
    messages: dict[str, list[str]] = defaultdict(list)  # The compiler's, by package. The empty name has standard error.
    chosen: list[str] | None = None  # If only some tests were to run, the files of which all were.
    listed = _Package()
    lines = report.rstrip("\n").split("\n")
    for line in lines:
        kind, _, rest = line.partition("\t")
        if line.startswith('{"'):
            _add_event(json.loads(line), packages, messages)
        elif not_built := _NOT_BUILT.match(line):  # Before Go 1.24, this is no event.
            packages[not_built[1]].failed_build = not_built[1]
        elif kind == "stderr":
            messages[""].append(f"{rest}\n")
        elif kind == "filter":
            chosen = [*(chosen or []), rest]
        elif kind in ("source", "tests"):
            name, _, path = rest.partition("\t")
            listed = packages[name]
            (listed.sources if kind == "source" else listed.test_files).append(path)
        elif function := _FUNCTION.match(line):
            listed.functions[function[1]] = listed.test_files[-1]
    if lines[-1] != "end" or (not packages and messages):
        raise ValueError("go test did not start, or did not finish")
    for name, package in packages.items():
        if package.failed_build is None:
            yield from _results(name, package, chosen)
        else:
            message = "".join(messages.get(package.failed_build, [])) or _errors_of(name, "".join(messages[""]))
            for path in package.test_files or package.sources[:1] or [name]:
                yield SingleResult(path, "not_run", message or package.output_of(""))


def _add_event(event: dict[str, Any], packages: dict[str, _Package], messages: dict[str, list[str]]) -> None:
    action, test = event["Action"], event.get("Test", "")
    if action == "build-output":
        messages[event["ImportPath"]].append(event["Output"])
    elif "Package" in event and not test.startswith("Benchmark"):
        package = packages[event["Package"]]
        if action == "output":
            package.outputs[test].append(event["Output"])
            if not test and _NOT_BUILT.match(event["Output"]):
                package.failed_build = event["Package"]
        elif action in _STATES and package.states.get(test) != "failed":  # With -count, one failure decides.
            package.states[test] = _STATES[action]
        package.failed_build = event.get("FailedBuild", package.failed_build)


def _errors_of(package: str, stderr: str) -> str:
    """The compiler's messages on one package, or else all of them."""
    own = re.findall(rf"(?m)^# {re.escape(package)}(?:_test)?(?: .*)?\n(?:(?!# [^\[]).*\n)*", stderr)
    return "".join(own) or stderr


def _results(name: str, package: _Package, chosen: list[str] | None) -> Iterator[SingleResult]:
    states = {test: state for test, state in package.states.items() if test}
    has_passed, ending = package.states.get("") in ("passed", "skipped"), package.output_of("")
    first_file = package.functions.get("TestMain") or next(iter(package.test_files), name)
    culprits = [test for test, state in states.items() if state in ("failed", "running")]
    crashes = [text for text in map(package.output_of, culprits) if re.search(r"(?m)^(panic|fatal error): ", text)]
    unfinished = f"The run ended before this test did.\n{''.join(crashes[:1])[:600]}{ending}"

    for test, state in states.items():
        test_id = f"{package.functions.get(test.partition('/')[0], first_file)}::{test}"
        if state == "passed":
            yield SingleResult(test_id, "passed")
        elif state in ("failed", "skipped"):
            yield SingleResult(test_id, "failed" if state == "failed" else "skipped", package.output_of(test))
        elif state == "running":
            yield SingleResult(test_id, "failed", f"The run ended during this test.\n{package.output_of(test)}{ending}")
        else:
            yield SingleResult(test_id, "not_run", unfinished)

    expected = [test for test, path in package.functions.items() if chosen is None or path in chosen]
    missing = [test for test in expected if _ALWAYS_RUNS.fullmatch(test) and test not in (*states, "TestMain")]
    if re.search(r"(?m)^(PASS|FAIL)$", ending):  # All have run, so any others lie in comments or strings.
        missing = []
    is_skipped_by_main = has_passed and not states and "TestMain" in package.functions
    for test in missing:
        yield SingleResult(
            f"{package.functions[test]}::{test}", "skipped" if is_skipped_by_main else "not_run", unfinished
        )
    if not (has_passed or culprits or missing):
        yield SingleResult(f"{first_file}::TestMain", "failed" if states else "not_run", ending)
