"""Reads the report that inside/cargo/cargo writes for one run of `cargo test`."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from devteam.environment.ecosystem import SingleResult
from devteam.environment.manifests import joined

# It may follow a test's name on its line, if that test ended the program before.
_HEADING = r" {{5}}Running (?:.*/)?({programs})\b.*\n| {{3}}Doc-tests (\S+)\n"
_TEST = re.compile(r"(?m)^test (.+?)(?: - should panic| - compile fail| - compile)? \.\.\. ")
_RUN = re.compile(r"(?m)^running (\d+) tests?\n")
_CAPTURED = re.compile(r"(?ms)^---- ([^\n]+) stdout ----\n(.*?)(?=^---- [^\n]+ stdout ----$|^failures:$)")
_DOCTEST = re.compile(r"(.+?) - (?:(.*) )?\(line (\d+)\)")
_PATH_ATTRIBUTE = re.compile(r'(?m)^path\t(.+?\.rs): *#\[path *= *"([^"]+)"\](?:.*\n){0,2}?.*?\bmod (\w+) *;')
_CARGOS_ERROR = re.compile(r"(?m)^error: (?:doc)?test failed, to rerun")
# Every panic has this line, which would make the failure look like that of a test which lacks a variable.
_BACKTRACE_HINT = re.compile(r"note: run with `RUST_BACKTRACE=.*\n")
_TIMED_OUT = "(exit status: 124)"

Outcome = Literal["passed", "failed", "skipped"]


@dataclass
class _Build:
    root: str = ""  # The workspace's folder.
    programs: dict[str, dict[str, Any]] = field(default_factory=dict)  # The target of each test program, by its name.
    libraries: dict[str, str] = field(default_factory=dict)  # The package's folder, by the name of its library.
    sources: dict[str, set[str]] = field(default_factory=dict)  # By the test program's name.
    moved: dict[tuple[str, str], str] = field(default_factory=dict)  # By a file and a module of it with a `#[path]`.
    errors: list[tuple[str, str]] = field(default_factory=list)  # The target's file, and the compiler's message.
    test_files: list[str] = field(default_factory=list)
    has_failed: bool = False

    def file_of(self, program: str, test: str) -> str:
        """Follows the modules in a test's name, as far as they have files."""
        file: str = posixpath.normpath(self.programs[program]["src_path"])
        folder = posixpath.dirname(file)
        for module in test.replace("r#", "").split("::")[:-1]:
            if (file, module) in self.moved:
                file = self.moved[file, module]
                folder = posixpath.dirname(file)
            else:
                folder = f"{folder}/{module}"
                file = next(
                    (p for p in (f"{folder}.rs", f"{folder}/mod.rs") if p in self.sources.get(program, ())), file
                )
        return file


def read_cargo_test(report: str) -> Iterator[SingleResult]:
    output, _, facts = report.rpartition("\ndevteam-report\n")
    if not facts.endswith("end\n"):
        raise ValueError("cargo test did not finish")
    build = _read_build(output, facts)
    programs = "|".join(map(re.escape, build.programs)) or "(?!)"
    _, *parts = re.split(_HEADING.format(programs=programs), _BACKTRACE_HINT.sub("", output))
    if build.has_failed and build.errors:
        # Cargo runs no test unless all of them compile.
        for path in dict.fromkeys(build.test_files or [build.errors[0][0]]):
            nearest_first = sorted(build.errors, key=lambda error: error[0] != path)
            yield SingleResult(path, "not_run", "\n".join(dict.fromkeys(text for _, text in nearest_first)))
    elif not parts and re.search(r"(?m)^error\b", output):
        raise ValueError("cargo test did not start")
    for program, library, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if library:
            yield from _doctests(build, build.libraries.get(library.replace("-", "_"), build.root), text)
        else:
            yield from _tests(build, program, text)


def _read_build(output: str, facts: str) -> _Build:
    build = _Build()
    for kind, _, rest in (line.partition("\t") for line in facts.split("\n")):
        if kind == "root":
            build.root = rest
        elif kind == "tests":
            build.test_files.append(rest)
        elif kind == "sources":
            program, _, rule = rest.partition("\t")
            paths = re.split(r"(?<!\\) ", rule.partition(": ")[2])
            build.sources[program] = {joined(build.root, path.replace("\\ ", " ")) for path in paths}
    for file, path, module in _PATH_ATTRIBUTE.findall(facts):
        build.moved[file, module] = joined(posixpath.dirname(file), path)
    for line in re.findall(r'(?m)^\{"reason":".*', output):
        message = json.loads(line)
        target = message.get("target", {})
        if message["reason"] == "build-finished":
            build.has_failed = not message["success"]
            break  # What follows is the tests' own output.
        if message["reason"] == "compiler-message" and message["message"]["level"].startswith("error"):
            build.errors.append((target["src_path"], message["message"]["rendered"]))
        elif message["reason"] == "compiler-artifact" and message["executable"] and message["profile"]["test"]:
            build.programs[posixpath.basename(message["executable"])] = target
        elif message["reason"] == "compiler-artifact" and target.get("doctest"):
            folder = posixpath.dirname(message.get("manifest_path") or posixpath.dirname(target["src_path"]))
            if not target["src_path"].startswith("/environment/"):
                build.libraries[target["name"].replace("-", "_")] = folder
    return build


def _tests(build: _Build, program: str, text: str) -> Iterator[SingleResult]:
    target = build.programs[program]
    if not (run := _RUN.search(text)):  # It has a harness of its own, or it ended before its first test.
        outcome: Outcome = "failed" if _CARGOS_ERROR.search(text) else "passed"
        yield SingleResult(f"{target['src_path']}::{target['name']}", outcome, text if outcome == "failed" else "")
        return
    results = list(_results(text[run.end() :]))
    for name, outcome, details in results:
        yield SingleResult(f"{build.file_of(program, name)}::{name}", outcome, details)
    if (missing := int(run[1]) - len(results)) > 0:
        details = f"The run ended before {missing} more of its tests.\n{text[-600:]}"
        yield SingleResult(f"{target['src_path']}::(the other tests)", "not_run", details)
    elif _CARGOS_ERROR.search(text) and all(outcome != "failed" for _, outcome, _ in results):
        yield SingleResult(f"{target['src_path']}::{target['name']}", "failed", text[-2000:])


def _doctests(build: _Build, package: str, text: str) -> Iterator[SingleResult]:
    """A doctest is named after its item and not its line, so that an edit above it does not rename it."""
    found = []
    for run in _RUN.split(text)[2::2]:
        for name, outcome, details in _results(run):
            if parts := _DOCTEST.fullmatch(name):
                # Cargo once gave this path from the package's folder, and now gives it from the workspace's.
                path = joined(build.root, parts[1])
                path = path if path.startswith(f"{package}/") else joined(package, parts[1])
                found.append(
                    (int(parts[3]), SingleResult(f"{path}::doctest {parts[2] or ''}".strip(), outcome, details))
                )
    yield from (result for _, result in sorted(found, key=lambda entry: entry[0]))
    if _CARGOS_ERROR.search(text) and all(result.outcome != "failed" for _, result in found):
        yield SingleResult(f"{package}/Cargo.toml::doctests", "not_run", text[-2000:])


def _results(run: str) -> Iterator[tuple[str, Outcome, str]]:
    """The name, the outcome and the output of each test that a program started."""
    listing, *summary = re.split(r"\n(?=\n(?:failures:|successes:|test result: ))", run, maxsplit=1)
    _, *parts = _TEST.split(listing)
    captured: dict[str, str] = dict(_CAPTURED.findall("".join(summary)))
    failures = re.findall(r"(?m)^failures:\n((?: {4}.+\n)+)\ntest result: ", "".join(summary))
    failed = {line.strip() for line in "".join(failures[-1:]).splitlines()}
    for number, (name, text) in enumerate(zip(parts[::2], parts[1::2], strict=True), start=1):
        if text.startswith("ignored"):
            yield name, "skipped", text.partition("\n")[0]
        elif not summary and number == len(parts) // 2:
            cause = "It did not end within its time." if _TIMED_OUT in text else "The run ended during this test."
            yield name, "failed", f"{cause}\n{text}"
        elif name in failed or text.rstrip().endswith("FAILED"):
            yield name, "failed", captured.get(name) or text
        else:
            yield name, "passed", ""
