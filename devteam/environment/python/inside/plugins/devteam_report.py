"""A pytest plugin that records each test as it ends, so that a process which quits early passes nothing."""

from __future__ import annotations

import inspect
import json
import os
import re
import signal
import sys
import traceback
import unittest
from os import getcwd as _getcwd
from os.path import normpath as _normpath
from pathlib import PurePath
from types import ModuleType
from typing import Any

import pytest

# Taken out of the environment, so that a pytest started by a test does not report too.
_REPORT = os.environ.pop("DEVTEAM_REPORT", "")
_SECONDS = float(os.environ.pop("DEVTEAM_TEST_SECONDS", 0))
_IMPORT_PATHS = os.environ.pop("DEVTEAM_IMPORT_PATHS", "").split()
_NO_COVERAGE = os.environ.pop("DEVTEAM_NO_COVERAGE", "")
_ONLY = list(filter(None, os.environ.pop("DEVTEAM_ONLY", "").split("\n")))
_MOST_FAILURES = int(os.environ.pop("DEVTEAM_MOST_FAILURES", 0))
_ROOT = os.environ.pop("DEVTEAM_ROOT", os.getcwd())
_TEST_PATH = re.compile(r"(^|/)(tests?/|test_[^/]*$|conftest\.py$|tests?\.py$)|_tests?\.py$|^testing/")
_folder = _ROOT  # What pytest's own ids are relative to.
_collected: set[str] = set()
_added: dict[str, str] = {}  # The folders that were put on the import path.
_opened: dict[str, set[str]] = {"by_app": set(), "by_tests": set()}
os.environ.pop("PYTEST_PLUGINS", None)


def _record(**entry: Any) -> None:
    if _REPORT:
        with open(_REPORT, "a") as file:
            file.write(json.dumps(entry) + "\n")


_record(event="start")


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any) -> Any:
    if _REPORT and (_ONLY or _NO_COVERAGE):  # Coverage is slow, and too little of it is no failed test.
        early_config.known_args_namespace.no_cov = True
    # Only now, so that the app's files cannot stand in for pytest or its plugins.
    _added.update({path: os.path.abspath(path) for path in _IMPORT_PATHS if os.path.isdir(path)})
    if "src" in _added and any(
        name[:-3] in getattr(sys, "stdlib_module_names", ()) for name in os.listdir("src") if name.endswith(".py")
    ):
        del _added["src"]  # It is a package then, whose modules would hide the standard library's.
    # The first entry makes pytest add its own, as it would without these.
    sys.path[:0] = [os.devnull, *_added.values()] if _added else []
    yield


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: Any) -> Any:
    global _folder
    _folder = str(getattr(config, "rootpath", None) or config.rootdir)
    if _REPORT and hasattr(config.option, "numprocesses"):  # The workers of xdist would not load this plugin.
        config.option.numprocesses, config.option.dist, config.option.tx = 0, "no", []
    if _ONLY:
        config.args[:], config.option.keyword, config.option.maxfail = _ONLY, "", _MOST_FAILURES
    yield


def pytest_pycollect_makeitem(collector: Any, name: str, obj: Any) -> Any:
    """pytest ignores unittest's `load_tests`, by which many projects add their doctests."""
    if name != "load_tests" or not inspect.isfunction(obj) or not _REPORT or "Doc" not in inspect.getsource(obj):
        return None

    def load_tests() -> None:
        tests, result = unittest.TestSuite(), unittest.TestResult()
        (obj(unittest.TestLoader(), tests, None) or tests).run(result)
        assert result.wasSuccessful(), "\n".join(text for _, text in result.failures + result.errors)

    return pytest.Function.from_parent(collector, name=name, callobj=load_tests)


def pytest_collectreport(report: Any) -> None:
    if report.failed or (report.skipped and _is_app(report.longrepr[0])):
        _record(event="result", id=_id(report.nodeid), outcome="not_run", text=report.longreprtext[-3000:])
    elif report.skipped:
        _record(event="result", id=_id(report.nodeid), outcome="skipped")


def pytest_sessionstart() -> None:
    if _REPORT and not _ONLY and hasattr(sys, "addaudithook"):
        sys.addaudithook(_watch)


def pytest_collection_finish(session: Any) -> None:
    tests = [item for item in session.items if hasattr(item, "function") and not hasattr(item, "dtest")]
    _collected.update(os.path.normpath(_id(item.nodeid).partition("::")[0]) for item in tests)
    _record(event="collected", ids=[_id(item.nodeid) for item in session.items])


def pytest_runtest_setup() -> None:
    if _SECONDS:
        signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"The test did not end within {_SECONDS:g} s."))
        signal.setitimer(signal.ITIMER_REAL, _SECONDS)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Any:
    report = (yield).get_result()
    if call.when == "call" and _SECONDS:
        signal.setitimer(signal.ITIMER_REAL, 0)
    if call.excinfo:
        report.devteam = _failure(item, call.excinfo, report.longreprtext)


def pytest_runtest_logreport(report: Any) -> None:
    """Only here is an outcome final: a plugin that tries a test again hides the first try, or calls it a rerun."""
    details = getattr(report, "devteam", None) or {"text": report.longreprtext[-3000:]}
    if report.outcome == "rerun" or (report.passed and report.when != "call"):
        return
    if hasattr(report, "context") and not report.failed:  # A subtest.
        return
    error = details.get("error")
    # Only a test may skip itself.
    outcome = "failed" if details.get("in_app") and error in ("Skipped", "XFailed", "SkipTest") else report.outcome
    is_set_up = report.when == "setup" and not details.get("crashed")
    if report.failed and (is_set_up or error == "ModuleNotFoundError"):
        outcome = "not_run"
    _record(event="result", id=_id(report.nodeid), outcome=outcome, **details)


def pytest_sessionfinish() -> None:
    _record(event="opened", **{reader: sorted(paths) for reader, paths in _opened.items()})
    _record(event="imported", needed=[name for name, folder in _added.items() if _was_needed(folder)])
    _record(event="end")


def _was_needed(folder: str) -> bool:
    """Whether a module came from a folder that is on the import path only because it was added here."""
    if [_whole(str(entry)) for entry in sys.path].count(folder) > 1:
        return False
    for name, module in list(sys.modules.items()):
        place = f"{folder}/{name.replace('.', '/')}"
        if isinstance(module, ModuleType) and vars(module).get("__file__") in (f"{place}.py", f"{place}/__init__.py"):
            return True
    return False


def _watch(event: str, arguments: tuple[Any, ...]) -> None:
    """Notes each data file that is opened, and whose code did that: the nearest of the project's on the stack."""
    path = str(arguments[0]) if event == "open" and isinstance(arguments[0], (str, PurePath)) else ""
    if not path or path.endswith(".pyc") or not _is_ours(path):
        return
    frame: Any = sys._getframe(1)
    while frame and not _is_ours(frame.f_code.co_filename):
        if path.endswith(".py") and "pathlib" not in frame.f_code.co_filename:
            return  # It is being imported or shown, and is no data.
        frame = frame.f_back
    reader = "by_app" if frame and _is_app(frame.f_code.co_filename) else "by_tests"
    _opened[reader].add(_relative(path))


def _id(nodeid: str) -> str:
    path, separator, name = nodeid.partition("::")
    return os.path.relpath(os.path.join(_folder, path), _ROOT) + separator + name


def _whole(path: str) -> str:
    """Without `abspath`, which a test may have patched or whose folder it may have removed."""
    try:
        return _normpath(path if path.startswith("/") else f"{_getcwd()}/{path}")
    except OSError:
        return ""


def _relative(path: str) -> str:
    return _whole(path)[len(_ROOT) + 1 :]


def _is_ours(path: str) -> bool:
    return not path.startswith("<") and _whole(path).startswith(f"{_ROOT}/")


def _is_app(path: str) -> bool:
    return _is_ours(path) and not _TEST_PATH.search(_relative(path)) and _relative(path) not in _collected


def _failure(item: Any, info: Any, text: str) -> dict[str, Any]:
    frames = [frame for frame in traceback.extract_tb(info.tb) if _is_ours(frame.filename)]
    in_app = bool(frames) and _is_app(frames[-1].filename)
    # An error that the app raises on purpose is an answer, which a wrong test may not have expected.
    deliberate = info.errisinstance(SystemExit) or (in_app and (frames[-1].line or "").startswith("raise "))
    hung = "did not end within" in str(info.value)
    try:
        source = inspect.getsource(item.function)
    except (AttributeError, OSError, TypeError):
        source = ""
    crashed = hung or (in_app and not deliberate) or "Traceback (most recent call last)" in str(info.value)
    return {"text": text[-3000:], "source": source, "crashed": crashed, "error": info.typename, "in_app": in_app}
