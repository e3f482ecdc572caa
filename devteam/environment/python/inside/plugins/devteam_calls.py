"""Records which of the project's functions each test calls, and how long the test takes."""

from __future__ import annotations

import sys
import time
from contextlib import suppress
from typing import Any

import devteam_events as events  # type: ignore[import-not-found]

_TOOL = 4  # A number of sys.monitoring that no debugger, profiler or coverage tool takes.
_PROFILED_SECONDS = (
    60  # Before Python 3.12, watching can nearly triple a test's time, so a long suite is watched in part.
)
_clock = time.monotonic  # Bound early, since a test may replace it.
_monitoring: Any = getattr(sys, "monitoring", None)


class Calls:
    """Tests that start within `after` seconds are not watched, so that a quick suite runs untouched."""

    def __init__(self, after: float) -> None:
        self._from = _clock() + after
        self._seconds: dict[str, float] = {}
        self._tests: dict[tuple[str, str], set[str]] = {}  # By a function's file and name.
        self._called: set[Any] = set()
        self._profile: Any = None

    def start(self, test: str) -> None:
        self._test, self._began = test, _clock()
        if self._began < self._from:
            return
        if _monitoring:
            self._monitor()
        elif not sys.getprofile() and self._began < self._from + _PROFILED_SECONDS:
            import cProfile

            self._profile = cProfile.Profile(subcalls=False, builtins=False)
            self._profile.enable()

    def stop(self) -> None:
        if self._profile:
            self._profile.disable()
            self._called.update(entry.code for entry in self._profile.getstats())
        self._seconds[self._test] = self._seconds.get(self._test, 0) + _clock() - self._began
        called, self._called, self._profile = self._called, set(), None
        for code in list(called):
            self._tests.setdefault((code.co_filename, code.co_name), set()).add(self._test)

    def record(self) -> None:
        """Tests are given by their positions, which keeps the report of a large suite small."""
        positions = {test: position for position, test in enumerate(self._seconds)}
        functions: dict[str, dict[str, list[int]]] = {}
        for (file, name), tests in self._tests.items():
            if events.is_app(file):
                functions.setdefault(events.relative(file), {})[name] = sorted(map(positions.__getitem__, tests))
        events.record(event="calls", seconds=self._seconds, functions=functions)

    def _monitor(self) -> None:
        """Each function reports only its first call in a test, so this costs next to nothing."""

        def on_call(code: Any, _: int) -> Any:
            self._called.add(code)
            return _monitoring.DISABLE

        with suppress(ValueError):  # The number is taken, from the second test on by this plugin itself.
            _monitoring.use_tool_id(_TOOL, "devteam")
            _monitoring.register_callback(_TOOL, _monitoring.events.PY_START, on_call)
            _monitoring.set_events(_TOOL, _monitoring.events.PY_START)
        _monitoring.restart_events()
