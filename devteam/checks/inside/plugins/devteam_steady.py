"""Makes a Python process repeatable for a comparison, with a clock that stands still and seeded chance."""

from __future__ import annotations

import ctypes
import datetime
import gc
import inspect
import json
import os
import random
import sys
import threading
import time
from typing import Any

_NOON = 1_718_366_400.0  # 12:00 UTC on 14 June 2024.
_UTC = datetime.timezone(datetime.timedelta())
_now = _NOON
_chance = random.Random()


def install() -> None:
    """Sleeping moves the clock on at once."""

    def sleep(seconds: float) -> None:
        global _now
        _now += seconds
        real_sleep(min(seconds, 0.001))

    def urandom(size: int) -> bytes:
        return _chance.getrandbits(8 * size + 8).to_bytes(size + 1, "big")[1:]

    real_sleep = time.sleep
    time.time, time.time_ns, time.sleep = lambda: _now, lambda: int(_now * 1e9), sleep  # type: ignore[assignment]
    os.urandom = random._urandom = urandom  # type: ignore[attr-defined]
    # A built-in type refuses new attributes, and a subclass in its place would fail checks of exact types.
    members = gc.get_referents(datetime.datetime.__dict__)[0]
    members["now"] = classmethod(lambda kind, tz=None: kind.fromtimestamp(_now, tz))
    members["utcnow"] = classmethod(lambda kind: kind.fromtimestamp(_now, _UTC).replace(tzinfo=None))
    gc.get_referents(datetime.date.__dict__)[0]["today"] = classmethod(lambda kind: kind.fromtimestamp(_now))
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(datetime.date))


def start_again(seed: int) -> None:
    global _now
    _now = _NOON
    random.seed(seed)
    _chance.seed(seed)


def has_drawn(seed: int) -> bool:
    """Whether the `random` module has been used since `start_again`."""
    return random.getstate() != random.Random(seed).getstate()


def watch_this_process() -> None:
    """For a process that an input starts. It writes each line at once, since a server is ended without warning."""
    watch = json.loads(os.environ["DEVTEAM_WATCH"])
    seen: set[tuple[str, int]] = set()

    def trace(frame: Any, event: str, _: Any) -> Any:
        path = traced.get(frame.f_code.co_filename) or traced.get(os.path.join(folder, frame.f_code.co_filename))
        is_program = frame.f_code.co_flags & inspect.CO_OPTIMIZED or frame.f_globals.get("__name__") == "__main__"
        if not (path and is_program):
            return None
        if event == "line" and (path, frame.f_lineno) not in seen:
            seen.add((path, frame.f_lineno))
            with open(watch["lines"], "a", encoding="utf-8") as lines:
                print(json.dumps([path, frame.f_lineno]), file=lines)
        return trace

    folder, traced = os.getcwd(), {os.path.join(watch["root"], path): path for path in watch["traced"]}
    traced.update({name.replace(f"{folder}/", f"{folder}/./", 1): path for name, path in traced.items()})
    install()
    start_again(watch["seed"])
    if traced:
        threading.settrace(trace)
        sys.settrace(trace)


def watch_children(plan: dict[str, Any], seed: int, lines_file: str) -> None:
    """Makes the Python and Node.js processes that are started from now on steady, and has them report their lines."""
    watch = {"root": plan["root"], "traced": plan["traced"], "seed": seed, "lines": lines_file}
    tools = os.environ["DEVTEAM_TOOLS"]
    os.environ["DEVTEAM_WATCH"] = json.dumps(watch)
    os.environ["PYTHONPATH"] = f"{tools}/comparison:{os.environ['PYTHONPATH']}"
    os.environ["NODE_OPTIONS"] = f"--require {json.dumps(f'{tools}/checks/steady.cjs')}"


def lines_of_children(lines_file: str) -> set[tuple[str, int]]:
    """Empties the file too."""
    try:
        with open(lines_file, encoding="utf-8") as file:
            lines = {(path, line) for path, line in map(json.loads, file)}
        os.truncate(lines_file, 0)
    except (OSError, ValueError):
        return set()
    return lines


def answer(number: int, aspects: dict[str, str], lines: set[tuple[str, int]], seconds: float) -> str:
    """The line of JSON that reports one input."""
    by_path: dict[str, list[int]] = {}
    for path, line in lines:
        by_path.setdefault(path, []).append(line)
    kept = {name: text[:20_000].encode("utf-8", "replace").decode() for name, text in aspects.items() if text}
    return json.dumps([number, kept, by_path, seconds])
