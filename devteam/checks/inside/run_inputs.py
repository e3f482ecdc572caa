"""Runs the inputs of a comparison on this version of the code, and prints a line of JSON for each.

The arguments are the plan's path and a seed. A line has the input's number, what was observed, the lines that ran, and
the time that it took. The last line has the number -1, and the time of all inputs together. Inputs run in forked
processes, so that one which ends its process loses no other.
"""

from __future__ import annotations

import ast
import asyncio
import contextlib
import dis
import functools
import gc
import importlib.util
import inspect
import io
import itertools
import json
import os
import re
import resource
import select
import signal
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import devteam_steady as steady  # type: ignore[import-not-found]

PLAN = json.loads(Path(sys.argv[1]).read_text("utf-8"))
SEED = int(sys.argv[2])
TRACED = {os.path.join(PLAN["root"], path): path for path in PLAN["traced"]}
SCRATCH = tempfile.mkdtemp()
_now = time.monotonic
_MOST_ITEMS, _LONGEST, _CHUNK, _MOST_WORKERS, _MEMORY = 50, 20_000, 100, 4, 1 << 30
_ENDINGS = ("status_code", "exit_code", "returncode")  # Of a response or a command.
_TEXTS = ("text", "content", "output", "stdout")
_DRAWS, _WAITING_SECONDS = 6, 3
_DEFINES_NAMES = ("import ", "from ")
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]+|(?<= id=')\d+")
_TEMPORARY = re.compile(rf"{re.escape(SCRATCH)}/[\w.-]+")
_written: set[str] = set()
_lines: set[tuple[str, int]] = set()


class Hang(BaseException):
    pass


def described(value: Any, depth: int = 0) -> str:
    """Like `repr`, but with sets in order, iterators used up, and something in place of a bare address."""
    kind: Any = type(value)
    if depth > 6:
        return "..."
    if kind in (list, tuple, set, frozenset):
        items = [described(item, depth + 1) for item in itertools.islice(value, _LONGEST)]
        if kind in (set, frozenset):
            return f"{{{', '.join(sorted(items))}}}" if items else repr(value)
        return f"[{', '.join(items)}]" if kind is list else f"({', '.join(items)}{',' * (len(items) == 1)})"
    if kind is dict:
        return "{" + ", ".join(f"{described(k, depth + 1)}: {described(v, depth + 1)}" for k, v in value.items()) + "}"
    if isinstance(value, Iterator) and not isinstance(value, io.IOBase):
        return f"an iterator over {described(list(itertools.islice(value, _MOST_ITEMS)), depth + 1)}"
    if inspect.isroutine(value) or kind is functools.partial or inspect.isclass(value) or inspect.ismodule(value):
        return f"<{getattr(value, '__name__', 'function')}>".replace("<<lambda>>", "<function>")
    text = f"<{kind.__name__}>" if kind.__repr__ is object.__repr__ else repr(value)
    if text.startswith("<"):
        # An object with a `__getattr__` may claim to have any attribute.
        if ending := next((name for name in _ENDINGS if isinstance(getattr(value, name, None), int)), None):
            said = next((getattr(value, name) for name in _TEXTS if hasattr(value, name)), "")
            place = (getattr(value, "headers", None) or {}).get("Location")
            return f"{ending}={getattr(value, ending)}{f' to {place}' if place else ''} {said!r}"
        if kind.__str__ is not object.__str__:
            return f"{text} {str(value)!r}"
    return text


def trace(frame: Any, event: str, _: Any) -> Any:
    path = TRACED.get(frame.f_code.co_filename)
    if path and frame.f_code.co_flags & inspect.CO_OPTIMIZED:  # Only functions: all else runs at each import.
        if event == "line":
            _lines.add((path, frame.f_lineno))
        return trace
    return None


def watch_files(event: str, arguments: tuple[Any, ...]) -> None:
    """Notes the files that an input writes, and keeps it from harming the project's, which later inputs need."""
    is_writing = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if (is_writing or event in ("os.remove", "os.rename", "shutil.rmtree")) and not isinstance(arguments[0], int):
        path = os.path.abspath(os.fsdecode(arguments[0]))
        is_the_projects = f"{path}/".startswith(f"{PLAN['root']}/") and os.path.exists(path) and path not in _written
        if is_the_projects and not PLAN["alone"]:
            raise PermissionError(path)
        if is_writing and path.startswith((PLAN["root"], SCRATCH)) and not path.endswith(".pyc"):
            _written.add(path)


def execute(code: str, names: dict[str, Any]) -> None:
    waiting = eval(compile(code, "<input>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True), names)
    if waiting:
        asyncio.run(waiting)


def observe(preamble: str, body: str, seed: int) -> tuple[dict[str, str], float]:
    shown: list[str] = []
    names: dict[str, Any] = {"__name__": "__main__", "__file__": os.path.abspath("tests/input.py")}
    names["_show_"] = lambda value: shown.append(described(value))
    output, given, error = io.TextIOWrapper(io.BytesIO(), "utf-8", "replace", write_through=True), set(), ""
    sys.stdout, sys.stderr, sys.stdin = output, output, io.StringIO()
    steady.start_again(seed)
    began, is_refusal, message = busy_time(), False, ""
    with warnings.catch_warnings(record=True) as warned, rolled_back():
        try:
            signal.setitimer(signal.ITIMER_REAL, _WAITING_SECONDS)
            execute(preamble, names)
            warnings.simplefilter("always")
            del warned[:]
            given, began = set(names), busy_time()
            signal.setitimer(signal.ITIMER_PROF, PLAN["limit"])
            sys.settrace(trace if TRACED else None)
            execute(body, names)
        except Hang:
            error = "does not end"
        except SystemExit as ending:
            error = f"exits with {ending.code!r}"
        except BaseException as raised:
            error, is_refusal = f"raises {type(raised).__name__}", is_deliberate(raised)
            with contextlib.suppress(Exception):
                message = str(raised)
        finally:
            sys.settrace(None)
            signal.setitimer(signal.ITIMER_PROF, 0)
    seconds = busy_time() - began
    aspects = {"result": error or "; ".join(shown), "refused": "on purpose" * is_refusal, "message": message}
    printed = b"" if output.closed else output.buffer.getvalue()
    aspects["output"] = repr(printed.decode("utf-8", "replace")) if printed else ""
    aspects["warnings"] = ", ".join(sorted({one.category.__name__ for one in warned} - {"ResourceWarning"}))
    aspects["files"] = written_files()
    for name in names.keys() - given if given else ():
        if type(names[name]) in (list, dict, set, bytearray) and not name.startswith("_"):
            with contextlib.suppress(Exception):  # A broken `__repr__` must not cost the input its result.
                aspects[f"{name} afterwards"] = described(names[name])
        elif type(names[name]).__name__ == "MonkeyPatch":
            names[name].undo()
    signal.setitimer(signal.ITIMER_REAL, 0)
    return {name: _TEMPORARY.sub("TMP", _ADDRESS.sub("...", text)) for name, text in aspects.items()}, seconds


def busy_time() -> float:
    """The processor's time for this process and for those that it has started."""
    return time.process_time() + resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime


def is_deliberate(error: BaseException) -> bool:
    """Whether a `raise` statement of the project's raised the error."""
    place = error.__traceback__
    while place and place.tb_next:
        place = place.tb_next
    if not place or not place.tb_frame.f_code.co_filename.startswith(PLAN["root"]):
        return False
    return dis.opname[place.tb_frame.f_code.co_code[place.tb_lasti]] == "RAISE_VARARGS"


@contextlib.contextmanager
def rolled_back() -> Iterator[None]:
    """An input leaves Django's database as it found it."""
    transaction = sys.modules.get("django.db.transaction") if PLAN["set_up"] else None
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(Exception):  # The project may have no database.
            if transaction:
                stack.enter_context(transaction.atomic())
                stack.callback(transaction.set_rollback, True)
        yield


def written_files() -> str:
    """Removes them too, for the next input."""
    found = []
    for path in [Path(path) for path in _written if os.path.isfile(path)]:
        name, data = _TEMPORARY.sub("TMP", str(path)).replace(os.getcwd() + "/", ""), path.read_bytes()
        path.unlink()
        original = project_file_with(data)
        found.append(f"{name} = a copy of {original}" if original else f"{name} = {data[:_LONGEST]!r}")
    _written.clear()
    return ", ".join(sorted(found))


def project_file_with(data: bytes) -> str:
    """A fixture may copy the project. Such files differ by the change itself, and not by what the code does."""
    same_size = project_files_by_size().get(len(data), []) if data else []
    return next((path for path in same_size if os.path.isfile(path) and Path(path).read_bytes() == data), "")


@functools.lru_cache(maxsize=None)  # noqa: UP033  (The project's Python may be 3.8.)
def project_files_by_size() -> dict[int, list[str]]:
    sizes: dict[int, list[str]] = {}
    for folder, folders, names in os.walk(os.getcwd()):
        folders[:] = sorted(name for name in folders if name not in ("node_modules", "__pycache__"))
        for path in [os.path.join(folder, name) for name in sorted(names)]:
            if path not in _written and os.path.isfile(path):
                sizes.setdefault(os.path.getsize(path), []).append(os.path.relpath(path))
    return sizes


def raise_hang(*_: Any) -> None:
    raise Hang


def run_in_child(numbers: list[int], pipe: int, deadline: float) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
    lines_file = f"{SCRATCH}-lines-{os.getpid()}"
    steady.watch_children(PLAN, SEED, lines_file)
    sys.addaudithook(watch_files)
    with open(pipe, "w", encoding="utf-8") as answers:
        for number in itertools.takewhile(lambda _: _now() < deadline, numbers):
            _lines.clear()
            preamble, body, _ = PLAN["inputs"][number]
            aspects, seconds = observe(preamble, body, SEED)
            # A choice among few values could come out alike under the few seeds of the repeats.
            others = range(100 * SEED, 100 * SEED + _DRAWS) if PLAN["alone"] and steady.has_drawn(SEED) else ()
            if any(observe(preamble, body, seed)[0] != aspects for seed in others):
                continue
            lines = _lines | steady.lines_of_children(lines_file)
            print(steady.answer(number, aspects, lines, seconds), file=answers, flush=True)


class Child:
    """A process that runs some inputs."""

    def __init__(self, numbers: list[int], deadline: float) -> None:
        self.numbers, self.heard, self.data = numbers, _now(), b""
        self.pipe, writing = os.pipe()
        self.pid = os.fork()
        if not self.pid:
            try:
                run_in_child(numbers, writing, deadline)
            finally:
                os._exit(0)
        os.close(writing)

    def end(self) -> list[bytes]:
        """Returns its whole lines."""
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        os.close(self.pipe)
        return self.data.split(b"\n")[:-1]


def import_all() -> None:
    """Imports what the inputs need once, before the forks."""
    sys.path[:1] = [os.getcwd(), os.path.abspath("src")]
    lines = (line for preamble, *_ in PLAN["inputs"] for line in preamble.split("\n"))
    sys.dont_write_bytecode = False  # The next process then starts sooner.
    for code in [PLAN["set_up"], *dict.fromkeys(line for line in lines if line.startswith(_DEFINES_NAMES))]:
        with contextlib.suppress(BaseException):
            signal.setitimer(signal.ITIMER_REAL, 15)
            exec(code, {})
    signal.setitimer(signal.ITIMER_REAL, 0)
    sys.dont_write_bytecode = True
    for path in PLAN["changed"]:  # The other version of such a file may get the same size and time.
        with contextlib.suppress(OSError):
            os.unlink(importlib.util.cache_from_source(os.path.join(PLAN["root"], path)))
    gc.freeze()


def main() -> None:
    results, silence = os.fdopen(os.dup(1), "wb"), os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(silence, stream)
    os.environ["TMPDIR"] = tempfile.tempdir = SCRATCH
    sys.argv[:] = ["program"]
    for timer in (signal.SIGALRM, signal.SIGPROF):
        signal.signal(timer, raise_hang)
    steady.install()
    steady.start_again(SEED)
    import_all()
    began = _now()
    deadline, size, count = began + PLAN["seconds"], 1 if PLAN["alone"] else _CHUNK, len(PLAN["inputs"])
    waiting = [list(range(start, min(start + size, count))) for start in range(0, count, size)]
    # Inputs that are repeated take turns, as two of them may write one file.
    workers, children = 1 if PLAN["alone"] else min(len(os.sched_getaffinity(0)), _MOST_WORKERS), list[Child]()
    while children or (waiting and _now() < deadline):
        while waiting and len(children) < workers and _now() < deadline:
            children.append(Child(waiting.pop(0), deadline))
        ready = select.select([child.pipe for child in children], [], [], 0.5)[0]
        for child in list(children):
            if child.pipe in ready and (data := os.read(child.pipe, 1 << 20)):
                child.data, child.heard = child.data + data, _now()
            elif child.pipe in ready or _now() - child.heard > _WAITING_SECONDS + 1:
                children.remove(child)
                lines = child.end()
                results.writelines(line + b"\n" for line in lines)
                waiting[:0] = filter(None, [child.numbers[len(lines) + 1 :]])  # The input after the last line ended it.
    results.write(steady.answer(-1, {}, set(), _now() - began).encode())
    results.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
