"""A pytest plugin that records each test as it ends, so that a process which quits early passes nothing."""

from __future__ import annotations

import inspect
import os
import sys
import unittest
from types import ModuleType
from typing import Any

import devteam_events as events  # type: ignore[import-not-found]
import pytest
from devteam_calls import Calls  # type: ignore[import-not-found]
from devteam_events import MOST_FAILURES, ONLY, REPORT, ROOT, record

_IMPORT_PATHS = os.environ.pop("DEVTEAM_IMPORT_PATHS", "").split()
_NO_COVERAGE = os.environ.pop("DEVTEAM_NO_COVERAGE", "")
_WATCH_AFTER = os.environ.pop("DEVTEAM_WATCH_AFTER", "")
_IN_PARALLEL = os.environ.pop("DEVTEAM_IN_PARALLEL", "")
_IS_OURS = bool(os.environ.pop("DEVTEAM_WORKER", "") or REPORT)  # A worker of xdist reports through its controller.
_MOST_WORKERS = 4  # More might not fit into the sandbox's memory.
_calls = Calls(float(_WATCH_AFTER)) if _WATCH_AFTER else None
_folder = ROOT  # What pytest's own ids are relative to.
_added: dict[str, str] = {}  # The folders that were put on the import path.
events.claim()
record(event="start")


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any) -> Any:
    if _IS_OURS and (ONLY or _NO_COVERAGE):  # Coverage is slow, and too little of it is no failed test.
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
    if REPORT and hasattr(config.option, "numprocesses"):
        _limit_workers(config.option)
    if ONLY:
        config.args[:], config.option.keyword, config.option.maxfail = ONLY, "", MOST_FAILURES
    yield


def _limit_workers(option: Any) -> None:
    """Workers do not tell which files and functions their tests use, so they serve only where results are enough."""
    if _IN_PARALLEL and option.numprocesses and not ONLY and option.dist != "loadgroup":  # That changes the names.
        asked = option.numprocesses if isinstance(option.numprocesses, int) else len(os.sched_getaffinity(0))
        option.numprocesses = min(asked, _MOST_WORKERS)
        own = {"WORKER": "1", "ROOT": ROOT, "IMPORT_PATHS": " ".join(_IMPORT_PATHS), "NO_COVERAGE": _NO_COVERAGE}
        os.environ.update({f"DEVTEAM_{name}": value for name, value in own.items()}, PYTEST_PLUGINS=__name__)
    else:
        option.numprocesses, option.dist, option.tx = 0, "no", []


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(ids: list[str]) -> None:
    record(event="collected", ids=list(map(_id, ids)), by_worker=True)


def pytest_pycollect_makeitem(collector: Any, name: str, obj: Any) -> Any:
    """pytest ignores unittest's `load_tests`, by which many projects add their doctests."""
    if name != "load_tests" or not inspect.isfunction(obj) or not _IS_OURS or "Doc" not in inspect.getsource(obj):
        return None

    def load_tests() -> None:
        tests, result = unittest.TestSuite(), unittest.TestResult()
        (obj(unittest.TestLoader(), tests, None) or tests).run(result)
        assert result.wasSuccessful(), "\n".join(text for _, text in result.failures + result.errors)

    return pytest.Function.from_parent(collector, name=name, callobj=load_tests)


def pytest_collectreport(report: Any) -> None:
    if report.failed or (report.skipped and events.is_app(report.longrepr[0])):
        record(event="result", id=_id(report.nodeid), outcome="not_run", text=report.longreprtext[-3000:])
    elif report.skipped:
        record(event="result", id=_id(report.nodeid), outcome="skipped", reason=_reason(report))


def pytest_sessionstart() -> None:
    events.watch_files()


def pytest_collection_finish(session: Any) -> None:
    tests = [item for item in session.items if hasattr(item, "function") and not hasattr(item, "dtest")]
    events.collected.update(os.path.normpath(_id(item.nodeid).partition("::")[0]) for item in tests)
    record(event="collected", ids=[_id(item.nodeid) for item in session.items])


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: Any) -> Any:
    if _calls:
        path, separator, name = _id(item.nodeid).partition("::")
        _calls.start(path + separator + name.partition("[")[0])
    yield
    if _calls:
        _calls.stop()


def pytest_runtest_setup() -> None:
    events.start_timer(pytest.fail)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Any:
    report = (yield).get_result()
    if call.when == "call":
        events.stop_timer()
    if info := call.excinfo:
        report.devteam = events.failure(getattr(item, "function", None), info.value, info.tb, report.longreprtext)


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
    record(event="result", id=_id(report.nodeid), outcome=outcome, reason=_reason(report), **details)


def pytest_sessionfinish() -> None:
    events.record_opened_files()
    if _calls:
        _calls.record()
    record(event="imported", needed=[name for name, folder in _added.items() if _was_needed(folder)])
    record(event="end")


def _was_needed(folder: str) -> bool:
    """Whether a module came from a folder that is on the import path only because it was added here."""
    if [events.whole(str(entry)) for entry in sys.path].count(folder) > 1:
        return False
    for name, module in list(sys.modules.items()):
        place = f"{folder}/{name.replace('.', '/')}"
        if isinstance(module, ModuleType) and vars(module).get("__file__") in (f"{place}.py", f"{place}/__init__.py"):
            return True
    return False


def _reason(report: Any) -> str:
    """Why a test was skipped."""
    if hasattr(report, "wasxfail"):
        return "It is expected to fail."
    return str(report.longrepr[2]).replace("Skipped: ", "", 1) if isinstance(report.longrepr, tuple) else ""


def _id(nodeid: str) -> str:
    path, separator, name = nodeid.partition("::")
    return os.path.relpath(os.path.join(_folder, path), ROOT) + separator + name
