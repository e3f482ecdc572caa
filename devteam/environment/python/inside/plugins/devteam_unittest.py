"""Records each test that unittest runs, in the pytest plugin's form. devteam_unittest.pth loads this as Python starts.

It watches the outermost suite, and so works under Django's runner, a project's own, and `python -m unittest`.
"""

from __future__ import annotations

import functools
import os
import re
import sys
import traceback
import unittest
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import devteam_events as events  # type: ignore[import-not-found]

_FOLDER = os.environ.get("DEVTEAM_UNITTEST", "")  # Where the suite's command starts.
_FIXTURE = re.compile(r"(setUp|tearDown)(Class|Module) \((.*)\)")
_run_suite = unittest.TestSuite.run
_is_running = False


class _Timeout(AssertionError):
    pass


def _time_out(text: str) -> None:
    raise _Timeout(text)


def _tests_in(suite: Any) -> Iterator[Any]:
    for test in suite:
        yield from _tests_in(test) if isinstance(test, unittest.BaseTestSuite) else [test]


def _did_not_load(test: Any) -> bool:
    """unittest makes a stand-in for a module that raises as it is imported, and names its one test after the module."""
    return type(test).__module__ == "unittest.loader"


def _file_of(module: str) -> str:
    """Also finds a module that failed to load, and is therefore not among the loaded ones."""
    if path := getattr(sys.modules.get(module), "__file__", None):
        return str(path)
    package, _, name = module.rpartition(".")
    folders = getattr(sys.modules.get(package), "__path__", None) or sys.path
    paths = (os.path.join(folder, name + ending) for folder in folders for ending in (".py", "/__init__.py"))
    return next(filter(os.path.isfile, paths), "")


def _id(test: Any) -> str:
    if _did_not_load(test):
        path = _file_of(test._testMethodName)
        return events.relative(path) if events.is_ours(path) and path else str(test._testMethodName)
    module = type(test).__module__
    path, name = _file_of(module), test.id()
    if doctest := getattr(test, "_dt_test", None):
        path = doctest.filename or ""
    elif name.startswith(f"{module}.{type(test).__qualname__}."):
        name = f"{type(test).__name__}::{name[len(module) + len(type(test).__qualname__) + 2 :]}"
    return f"{events.relative(path)}::{name}" if path and events.is_ours(path) else str(test.id())


def _keep_wanted(suite: Any, wanted: set[str]) -> None:
    """Prunes the suite in place, which keeps the order and the classes that its runner chose."""
    kept = []
    for test in suite:
        if isinstance(test, unittest.BaseTestSuite):
            _keep_wanted(test, wanted)
            kept.append(test)
        elif not wanted.isdisjoint([name := _id(test), name.partition("::")[0]]):
            kept.append(test)
    suite._tests = kept


class _Reporter:
    """Its methods are named after those of a `TestResult`, and are called before them."""

    def __init__(self, suite: Any, result: Any) -> None:
        self._result = result
        # Named now, as a test may change the working folder or the loaded modules.
        self._tests = [(test, _id(test)) for test in _tests_in(suite)]
        self._ids = {id(test): name for test, name in self._tests}
        events.collected.update(name.partition("::")[0] for _, name in self._tests)
        events.record(event="collected", ids=[name for _, name in self._tests])

    def startTest(self, test: Any) -> None:
        if "DEVTEAM_TRACE" in os.environ:
            path, mark, name = self._name(test).partition("::")
            os.environ["DEVTEAM_TEST"] = os.path.relpath(f"{events.ROOT}/{path}", _FOLDER) + mark + name
        events.start_timer(_time_out)

    def stopTest(self, test: Any) -> None:
        events.stop_timer()
        os.environ.pop("DEVTEAM_TEST", None)

    def addSuccess(self, test: Any) -> None:
        self._record(test, "passed")

    def addError(self, test: Any, error: Any) -> None:
        function = getattr(test, getattr(test, "_testMethodName", ""), None)
        text = "".join(traceback.format_exception(error[0], error[1], _without_runner(error[2]))).rstrip()
        details = events.failure(function, error[1], error[2], text)
        is_set_up = str(test).startswith("setUp") and not details["crashed"]
        has_not_run = _did_not_load(test) or is_set_up or details["error"] == "ModuleNotFoundError"
        self._record(test, "not_run" if has_not_run else "failed", **details)
        if events.MOST_FAILURES:
            self._result.stop()

    addFailure = addError

    def addSubTest(self, test: Any, subtest: Any, error: Any) -> None:
        if error:
            self.addError(test, error)

    def addSkip(self, test: Any, reason: str) -> None:
        error, trace = sys.exc_info()[1:]
        details = events.failure(None, error, trace, reason) if isinstance(error, unittest.SkipTest) else {}
        if details.get("in_app"):  # Only a test may skip itself.
            self._record(test, "failed", **details)
        elif hasattr(test, "_subDescription"):  # A subtest. unittest then reports no success for the test itself.
            self._record(test.test_case, "passed")
        else:
            self._record(test, "skipped", reason=str(reason))

    def addExpectedFailure(self, test: Any, error: Any) -> None:
        self._record(test, "skipped", reason="It is expected to fail.")

    def addUnexpectedSuccess(self, test: Any) -> None:
        self._record(test, "failed", text="It is marked as an expected failure, and passed.")

    def _name(self, test: Any) -> str:
        return self._ids.get(id(test)) or _id(test)

    def _record(self, test: Any, outcome: str, **details: Any) -> None:
        """What happens in the set-up of a class or a module is the result of each of its tests."""
        names = [self._name(test)]
        if id(test) not in self._ids and (fixture := _FIXTURE.fullmatch(test.id())):
            names = [name for one, name in self._tests if fixture[3] in _owners(one)]
            names = names if fixture[1] == "setUp" else names[-1:]
        for name in names:
            events.record(event="result", id=name, outcome=outcome, **details)


def _owners(test: Any) -> tuple[str, str]:
    return type(test).__module__, f"{type(test).__module__}.{type(test).__qualname__}"


def _without_runner(trace: Any) -> Any:
    while trace and "__unittest" in trace.tb_frame.f_globals:
        trace = trace.tb_next
    return trace


@contextmanager
def _listening(result: Any, reporter: _Reporter) -> Iterator[None]:
    def both(name: str) -> Any:
        ours, theirs = getattr(reporter, name), getattr(result, name)
        return lambda *arguments: ours(*arguments) or theirs(*arguments)

    names = [name for name in vars(_Reporter) if not name.startswith("_") and hasattr(result, name)]
    for name in names:
        setattr(result, name, both(name))
    try:
        yield
    finally:
        for name in names:
            with suppress(AttributeError):
                delattr(result, name)


def _run(suite: Any, result: Any, *arguments: Any, **options: Any) -> Any:
    global _is_running
    if _is_running or "devteam_report" in sys.modules:  # Under pytest, its plugin reports.
        return _run_suite(suite, result, *arguments, **options)
    events.claim()
    events.record(event="start")
    if events.ONLY:
        parts = (entry.partition("::") for entry in events.ONLY)
        _keep_wanted(suite, {events.relative(os.path.join(_FOLDER, path)) + mark + name for path, mark, name in parts})
    _is_running, result.failfast = True, False
    try:
        with _listening(result, _Reporter(suite, result)):
            _run_suite(suite, result, *arguments, **options)
    finally:
        _is_running = False
    events.record_opened_files()
    events.record(event="end")
    return result


def _watching(load: Any) -> Any:
    """A test's module may read its data as it is imported."""

    @functools.wraps(load)
    def watched(*arguments: Any, **options: Any) -> Any:
        events.watch_files()
        return load(*arguments, **options)

    return watched


unittest.TestSuite.run = _run  # type: ignore[method-assign, assignment]
for _name in ("discover", "loadTestsFromName", "loadTestsFromModule"):
    setattr(unittest.TestLoader, _name, _watching(getattr(unittest.TestLoader, _name)))
