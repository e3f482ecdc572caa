"""Runs the shell commands of a comparison on this version of the code, and reports them as run_inputs.py does.

Each command finds the project and the home folder as they were at the start.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import devteam_steady as steady  # type: ignore[import-not-found]

PLAN = json.loads(Path(sys.argv[1]).read_text("utf-8"))
FOLDERS = {PLAN["root"]: "", os.environ["HOME"]: "~/"}
_LONGEST, _LARGEST_KEPT = 20_000, 2_000_000
_NOT_WATCHED = {"node_modules", "target", "build", "__pycache__", ".cache", ".cargo", ".gradle", ".m2", ".npm", ".venv"}
_COMPILES = re.compile(r"\b(cargo|go|javac?|mvnw?|gradlew?|make|gcc|cc|tsc|tsx|npx)\s")
_COMPILING_SECONDS = 90
# A crash is known by its kind, since its text has the lines and the names of the code's insides.
_CRASHES = [
    re.compile(r"(?s)Traceback \(most recent call last\):\n.*\n(?:[\w.]+\.)?([A-Z]\w*)(?::|\n|$)"),
    re.compile(r"(?m)^(?:Exception in thread \S+ )?(?:[\w.]+\.)?(\w*(?:Error|Exception))\b.*\n\s+at "),
    re.compile(r"(?m)^(panic): |^thread .* (panic)ked at "),
    re.compile(r"(?m)^\S+\.(?:sh|rb|php):(?: line)? ?\d+:()"),
]
# What compilers and test runners say about their own work, and the places in the code that messages name.
_CHATTER = re.compile(
    r"(?m)^warning(\[\w+\])?: .*\n( +-->.*\n(.+\n)*\n|(?<=warning\n)|(?<=warnings\n)|(?<=\)\n))"
    r"|^ +(Compiling|Finished|Running|Blocking) .*\n|^(ok|FAIL|--- \w+:|test result:)\s.*\d\.\d+s\)?\n"
    r"|(?<=\.(?:py|js|ts|go|rs|rb)):\d+(:\d+)?|(?<=\.java):\d+|(?<= at )0x[0-9a-f]+"
)


def stamps() -> dict[str, tuple[int, int]]:
    found = {}
    for top in FOLDERS:
        for folder, inner, names in os.walk(top):
            inner[:] = [name for name in inner if name not in _NOT_WATCHED and not name.startswith("devteam")]
            for path in (os.path.join(folder, name) for name in names if not name.startswith("devteam")):
                status = os.lstat(path)
                found[path] = status.st_mtime_ns, status.st_size
    return found


def folders() -> set[str]:
    return {entry.path for top in FOLDERS for entry in os.scandir(top) if entry.name not in _NOT_WATCHED}


class Files:
    """Reports what a command has done to the files, and undoes it."""

    def __init__(self) -> None:
        self.stamps, self.entries = stamps(), folders()
        small = [Path(path) for path, (_, size) in self.stamps.items() if size < _LARGEST_KEPT]
        plain = [path for path in small if path.is_file() and not path.is_symlink()]  # To read a pipe would never end.
        self.kept = {str(path): (path.read_bytes(), path.stat().st_mode) for path in plain}
        self.is_intact = True

    def undo(self) -> str:
        now, changes = stamps(), []
        for name in sorted(path for path in {*now, *self.stamps} if now.get(path) != self.stamps.get(path)):
            path, top = Path(name), next(top for top in FOLDERS if name.startswith(f"{top}/"))
            data = path.read_bytes() if path.is_file() else b"(deleted)"
            if b"\0" not in data:  # A compiled program differs with any change to its code.
                changes.append(f"{FOLDERS[top]}{name[len(top) + 1 :]} = {data[:_LONGEST]!r}")
            path.unlink(missing_ok=True)
            if name in self.kept:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(self.kept[name][1])
                path.write_bytes(self.kept[name][0])
            self.is_intact &= name in self.kept or name not in self.stamps
        if new := [path for path in folders() - self.entries if not os.path.basename(path).startswith("devteam")]:
            subprocess.run(["rm", "-rf", "--", *new], check=False)
        self.stamps = stamps() if changes or now != self.stamps else self.stamps
        return ", ".join(changes)


def observe(script: str) -> dict[str, str]:
    limit = _COMPILING_SECONDS if _COMPILES.search(script) else 6 if PLAN["alone"] else 3
    # The output goes to files, as a server that stays behind would keep a pipe open.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        process = subprocess.Popen(
            ["sh", "-c", script], stdin=subprocess.DEVNULL, stdout=out, stderr=err, start_new_session=True
        )
        try:
            code = process.wait(limit)
        except subprocess.TimeoutExpired:
            return {"result": "does not end"}
        finally:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
        out.seek(0)
        err.seek(0)
        printed, errors = (file.read(_LONGEST).decode("utf-8", "replace") for file in (out, err))
    if code and (crash := next(filter(None, (pattern.search(errors) for pattern in _CRASHES)), None)):
        return {"result": f"raises {crash[crash.lastindex or 0] or 'an error'}"}
    printed, errors = _CHATTER.sub("", printed), _CHATTER.sub("", errors)
    result = f"prints {printed!r}" + (f" and exits with {code}" if code else "")
    return {"result": result, "standard error": errors and repr(errors), "refused": "on purpose" * bool(code)}


def main() -> None:
    lines_file, spent = os.path.join(tempfile.gettempdir(), "devteam-lines"), 0.0
    steady.watch_children(PLAN, int(sys.argv[2]), lines_file)
    os.environ["PATH"] += f":{os.getcwd()}/node_modules/.bin"
    files = Files()
    for number, (preamble, body, _) in enumerate(PLAN["inputs"]):
        if not files.is_intact or spent > PLAN["seconds"]:
            break
        start = time.monotonic()
        aspects = observe(f"{preamble}\n{body}")
        # The first command may have to compile the project, so its time says nothing.
        seconds = 0 if not number and _COMPILES.search(preamble + body) else time.monotonic() - start
        aspects["files"] = files.undo()
        print(steady.answer(number, aspects, steady.lines_of_children(lines_file), seconds), flush=True)
        spent += seconds and time.monotonic() - start
    print(steady.answer(-1, {}, set(), spent))


if __name__ == "__main__":
    main()
