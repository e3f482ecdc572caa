"""Reads the report that inside/java/run.sh writes: the JUnit XML of Maven or Gradle, their log, and the test sources.

The XML names only classes, so each is traced to the file that declares it.
"""

import os.path
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element, ParseError, fromstring

from devteam.environment.ecosystem import SingleResult
from devteam.environment.java.builds import MAVEN

_PART = re.compile(r"^devteam-java-part (\w+) ?(.*)\n", re.MULTILINE)
_DECLARATION = re.compile(r"^(.+?\.(?:java|kt|groovy|scala)):(.*)$", re.MULTILINE)
_SUREFIRE_RUNS = re.compile(r"Test\w*|\w*(Test|Tests|TestCase)")
_ENDED_EARLY = re.compile(r"(?:The forked VM terminated|The test JVM of .* ended|Gradle Test Executor.* exit value).*")
_ENDED_IN = re.compile(r"The test JVM of (.*) ended")
_SKIPPED_MODULE = re.compile(r"\. SKIPPED$", re.MULTILINE)
_MAVENS_PLACE = re.compile(r"^\[ERROR\] (\S+):\[(\d+)[,\d]*\]( error:)?")
_COMPILER_ERROR = re.compile(
    r"^(?:\[ERROR\] \S+\.\w+:\[\d.*|\S+\.\w+:\d+: error: .*|e: .*)(?:\n(?![\[>\n]|\S+:\d+: |\d+ errors?|e: ).*){0,4}",
    re.MULTILINE,
)
_BUILD_ERROR = re.compile(r"^\[ERROR\] .*\w.*|^\* What went wrong:\n(?:.+\n)+", re.MULTILINE)
_ADVICE = re.compile(r"Help \d\] http|To see the full|Re-run Maven|For more information|After correcting|mvn <")
_FRAMEWORK_FRAME = re.compile(
    r"^\s+at (\S+/)?(org\.(junit|testng|gradle|apache\.maven)|junit\.|worker\.|java\.|jdk\.|(com\.)?sun\.).*\n?", re.M
)
# What the frameworks call the failure of a whole class, whose tests then do not run.
_WHOLE_CLASS = ("", "initializationError", "classMethod", "executionError")
_OBJECT_ADDRESS = re.compile(r"(?<=[\w;])@[0-9a-f]{5,8}\b|\$\$Lambda[$/\w]*")
_SHOWN_ERRORS = 10


@dataclass
class _Source:
    classes: set[str]
    package: str = ""
    has_tests: bool = False
    is_abstract: bool = False


def read_report(report: str) -> Iterator[SingleResult]:
    pieces = _PART.split(report)
    parts = list(zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True))
    texts = {kind: argument + text for kind, argument, text in parts}
    if "end" not in texts:
        raise ValueError("The report is cut off.")
    sources, log = _sources(texts["sources"]), re.sub(r"\x1b\[[\d;]*m", "", texts["log"])
    ended_in = tuple(f"{folder}/src/" for folder in _ENDED_IN.findall(log))

    reported, has_failures, is_whole = set(), False, True
    for path, xml in [(argument, text) for kind, argument, text in parts if kind == "xml"]:
        try:
            cases = list(fromstring(xml.strip()).iter("testcase"))
        except ParseError:
            cases, is_whole = [], False
        for case in cases:
            result = _result(case, path, sources)
            if result.outcome == "skipped" and result.id.startswith(ended_in):
                result = SingleResult(result.id, "not_run", "The JVM ended before this test did.")
            reported.add(result.id.partition("::")[0])
            has_failures |= result.outcome in ("failed", "not_run")
            yield result

    # devteam's own commands succeed although tests fail, so any other exit code means that the build broke.
    is_cut_short = _COMPILER_ERROR.search(log) or _ENDED_EARLY.search(log) or _SKIPPED_MODULE.search(log)
    if texts["exit"] != "0" and (texts["tool"] or is_cut_short or not has_failures):
        wanted = texts["wanted"].strip().splitlines()
        missing = [path for path in wanted or _test_files(sources, texts["tool"]) if path not in reported]
        causes = {module: _cause(log, module) for module in set(map(_module_of, missing))}
        yield from (SingleResult(path, "not_run", causes[_module_of(path)]) for path in missing)
        is_whole &= bool(missing or wanted)
    if not is_whole:
        raise ValueError("The build ended early.")


def _sources(listing: str) -> dict[str, _Source]:
    sources: dict[str, _Source] = {}
    for path, line in _DECLARATION.findall(listing):
        source, words = sources.setdefault(path, _Source({_stem(path)})), line.replace("\ufeff", "").split()
        if len(words) == 1 or words[0] == "extends":
            source.has_tests = True
        elif words[-2] == "package":
            source.package = source.package or words[-1]
        else:
            source.classes.add(words[-1])
            source.is_abstract |= "abstract" in words and words[-1] == _stem(path)
    return sources


def _test_files(sources: dict[str, _Source], tool: str) -> list[str]:
    found = sorted(path for path, source in sources.items() if source.has_tests and not source.is_abstract)
    return [path for path in found if tool != MAVEN or _SUREFIRE_RUNS.fullmatch(_stem(path))]


def _result(case: Element, report: str, sources: dict[str, _Source]) -> SingleResult:
    # Where the class goes by a display name, the report's file still has the real one.
    candidates = [case.get("classname", ""), _stem(report).removeprefix("TEST-")]
    found = ((path, name) for name in candidates if (path := _file_of(name, report, sources)))
    path, full_name = next(found, (candidates[0], candidates[0]))
    classes = full_name.rpartition(".")[2].split("$")
    name = _OBJECT_ADDRESS.sub("", case.get("name", "")).removesuffix("()")
    faults = [part for part in case if part.tag in ("failure", "error")]
    text = _FRAMEWORK_FRAME.sub("", "\n".join(part.text or part.get("message", "") for part in faults)).strip()
    outcome: Literal["passed", "failed", "skipped", "not_run"] = "passed"
    if faults:
        outcome = "not_run" if name in (*_WHOLE_CLASS, full_name) else "failed"
    elif (skip := case.find("skipped")) is not None:
        outcome, text = "skipped", skip.get("message") or (skip.text or "").strip().partition("\n")[0]
    title = " > ".join(filter(None, [*(classes[1:] if classes[0] == _stem(path) else classes), name]))
    return SingleResult(f"{path}::{title or classes[0]}", outcome, text)


def _file_of(full_name: str, report: str, sources: dict[str, _Source]) -> str:
    """Modules may have classes of one name, so the file that is nearest to the report is taken."""
    package, _, name = full_name.partition("$")[0].rpartition(".")
    declaring = [path for path, source in sources.items() if source.package == package and name in source.classes]
    return max(declaring, key=lambda path: (len(os.path.commonpath([path, report])), _stem(path) == name), default="")


def _cause(log: str, module: str) -> str:
    """The module's own compiler errors, or else all that went wrong, since it may depend on the module that broke."""
    found = _COMPILER_ERROR.findall(log.replace("[ERROR]   ", "  "))
    errors = list(dict.fromkeys(_MAVENS_PLACE.sub(r"\1:\2: error:", error) for error in found))
    if own := [error for error in errors if module in error]:
        return "\n".join(own[:_SHOWN_ERRORS])
    if not (errors := [*dict.fromkeys(_ENDED_EARLY.findall(log)), *errors]):
        errors = [error for error in _BUILD_ERROR.findall(log) if not _ADVICE.search(error)]
        errors = [error for error in errors if "Failed to execute" in error] or errors
    return "\n".join(errors[:_SHOWN_ERRORS]) or log.strip()[-1500:]


def _module_of(path: str) -> str:
    return "".join(path.rpartition("/src/")[:2])


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]
