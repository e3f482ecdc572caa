"""Window apps, web apps and pages: the display or server that their checks need, and their smoke tests."""

import base64
import json
import struct
import zlib
from dataclasses import replace

from devteam.checks.outcomes import CheckOutcome, describe, has_crashed, status_of, without_sandbox_paths
from devteam.core.errors import Unavailable
from devteam.core.text import shorten
from devteam.sandbox.protocol import Files, Outcome, Sandbox
from devteam.team.schema import App, AppKind
from devteam.workspace.source import app_sources, imported_modules

WEB_PORT = 8000
_NO_ANSWER = 3
_WINDOW_MODULES = {"tkinter", "pygame", "turtle"}
_WEB_MODULES = {"flask", "fastapi", "http.server", "bottle", "wsgiref.simple_server"}
_START_SECONDS = 30
_START_DISPLAY = """
command -v Xvfb >/dev/null || exit 127
Xvfb "$DISPLAY" -screen 0 1280x960x24 -fbdir /tmp -nolisten tcp -noreset -displayfd 3 3>/tmp/display >/dev/null 2>&1 &
for _ in $(seq 400); do [ -s /tmp/display ] && exit 0; sleep 0.05; done; exit 1
"""
_LAUNCH = '( {command} >"$TMPDIR/app.log" 2>&1; echo $? >"$TMPDIR/app.exit" ) </dev/null >/dev/null 2>&1 &\n'
_AWAIT_SERVER = f"""
command -v curl >/dev/null || exit 127
for _ in $(seq 100); do
  [ -e "$TMPDIR/app.exit" ] && exit 1
  curl -s -m 5 -o /dev/null -w '%{{http_code}}' http://127.0.0.1:{WEB_PORT}/ >"$TMPDIR/status" && exit 0
  [ $? = 7 ] || exit {_NO_ANSWER}
  sleep 0.1
done; exit 1
"""
_OPEN_PAGE = f'python "$DEVTEAM_TOOLS/checks/open_page.py" http://127.0.0.1:{WEB_PORT}/'
_FIND_SYNTAX_ERRORS = """for file in $(find . -name '*.js' -not -path './tests/*' | head -n 20); do
  node --check "$file" 2>&1 | head -n 5
done"""
_WINDOW_POLLS, _SCREEN_BYTES = 10, 8_000_000
_PAGE_SECONDS, _PAGE_BYTES = 60, 20_000_000


def kind_of(files: Files) -> AppKind:
    """The kind of app that the code's imports point to."""
    modules = {module for text in app_sources(files).values() for module in imported_modules(text)}
    if _WINDOW_MODULES & {module.partition(".")[0] for module in modules}:
        return "window"
    return "web" if _WEB_MODULES & modules else "terminal"


def start_display(sandbox: Sandbox) -> None:
    if sandbox.run(_START_DISPLAY, _START_SECONDS).exit_code:
        raise Unavailable("The virtual display did not start. Use the default image, or one that has Xvfb.")


def _start_server(sandbox: Sandbox, app: App) -> Outcome:
    launch = _LAUNCH.format(command=app.run_command)
    outcome = sandbox.run(f"export PORT={WEB_PORT}\n{launch}{_AWAIT_SERVER}", _START_SECONDS)
    if outcome.exit_code == 127:
        raise Unavailable("A web app is requested with curl. Use the default image, or one that has curl.")
    return outcome


def why_no_server(sandbox: Sandbox, app: App) -> str:
    """Starts the app, and returns nothing if it listens. One that only has no answer to `/` still does."""
    started = _start_server(sandbox, app)
    if not started.exceeded and started.exit_code in (0, _NO_ANSWER):
        return ""
    log = "" if started.exceeded else _log(sandbox)
    return f"The server never started: nothing listens on port {WEB_PORT}.\n{log}".strip()


def server_crash(sandbox: Sandbox) -> str:
    """The traceback that the running app has logged since the last call, if any."""
    log = sandbox.run('tr -d "\\0" <"$TMPDIR/app.log"; : >"$TMPDIR/app.log"', _START_SECONDS).stdout
    return without_sandbox_paths(shorten(log, 2000)) if has_crashed(Outcome(0, "", log)) else ""


def smoke_test(sandbox: Sandbox, app: App, kind: AppKind) -> tuple[CheckOutcome, bytes | None]:
    """Whether a window, a web app or a page starts, and a picture of it."""
    if kind == "window":
        return _smoke_window(sandbox, app)
    started = _smoke_web(sandbox, app)
    return _smoke_page(sandbox) if kind == "page" and started.passed else (started, None)


def _smoke_web(sandbox: Sandbox, app: App) -> CheckOutcome:
    started = _start_server(sandbox, app)
    if started.exit_code:
        check = _smoke(app, f"Nothing answered on port {WEB_PORT}.", "" if started.exceeded else _log(sandbox))
        return check if started.exit_code == _NO_ANSWER else replace(check, cause="no_server")
    status = sandbox.run('cat "$TMPDIR/status"', _START_SECONDS).stdout
    return _smoke(app, f"GET / answered {status}." if status.startswith("5") else "", _log(sandbox))


def _smoke_page(sandbox: Sandbox) -> tuple[CheckOutcome, bytes | None]:
    """A web page must load in Chromium without a script error."""
    title, outcome = "The page loads in a browser (smoke test)", sandbox.run(_OPEN_PAGE, _PAGE_SECONDS, _PAGE_BYTES)
    if not outcome.stdout.startswith('{"errors"'):
        if outcome.exceeded:
            return CheckOutcome("smoke", "smoke", title, "crashed", describe(outcome)), None
        raise Unavailable(f"Chromium did not start in the sandbox: {outcome.stderr.strip()[-400:]}")
    seen = json.loads(outcome.stdout)
    problems = [*seen["errors"], *seen["missing"]]
    if any("SyntaxError" in error for error in seen["errors"]) and not outcome.exceeded:
        problems.append(sandbox.run(_FIND_SYNTAX_ERRORS, _PAGE_SECONDS).stdout)  # The browser names no file or line.
    details, status = shorten("\n".join(problems).strip(), 3_000), status_of(not problems, bool(seen["errors"]))
    return CheckOutcome("smoke", "smoke", title, status, details), base64.b64decode(seen["picture"]) or None


def _smoke_window(sandbox: Sandbox, app: App) -> tuple[CheckOutcome, bytes | None]:
    sandbox.run(_LAUNCH.format(command=app.run_command), _START_SECONDS)
    picture = None
    for _ in range(_WINDOW_POLLS):
        if sandbox.run('sleep 1; [ ! -e "$TMPDIR/app.exit" ]', _START_SECONDS).exit_code:
            return _smoke(app, "The app ended at once, and left no window open.", _log(sandbox)), None
        # Two sightings, so that the window has had time to draw itself.
        seen, picture = picture, _screenshot(sandbox)
        if seen and picture:
            return _smoke(app, "", _log(sandbox)), picture
    return _smoke(app, "No window appeared.", _log(sandbox)), None


def _log(sandbox: Sandbox) -> str:
    return without_sandbox_paths(sandbox.run('tail -c 3000 "$TMPDIR/app.log"', _START_SECONDS).stdout)


def _smoke(app: App, problem: str, log: str) -> CheckOutcome:
    crashed = has_crashed(Outcome(0, "", log))
    details = f"{problem}\n{log}".strip() if problem or crashed else ""
    title = f"{app.run_command} starts (smoke test)"
    return CheckOutcome("smoke", "smoke", title, status_of(not details, crashed), details)


def _screenshot(sandbox: Sandbox) -> bytes | None:
    """Reads Xvfb's frame buffer, an XWD file, and crops it to what was drawn."""
    import numpy as np

    try:
        dump = base64.b64decode(sandbox.run("base64 /tmp/Xvfb_screen0", _START_SECONDS, _SCREEN_BYTES).stdout)
        header = struct.unpack(">25I", dump[:100])
        start, width, height, row_bytes = header[0] + 12 * header[19], header[4], header[5], header[12]
        # Each pixel is four bytes: blue, green, red and padding.
        pixels = np.frombuffer(dump[start:], np.uint8)[: height * row_bytes].reshape(height, row_bytes // 4, 4)
    except (ValueError, struct.error):
        return None
    screen = pixels[:, :width, 2::-1]
    rows, columns = np.nonzero(screen.any(axis=2))
    if not rows.size:
        return None
    drawn = screen[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    return _png([row.tobytes() for row in drawn])


def _png(rgb_rows: list[bytes]) -> bytes:
    header = struct.pack(">IIBBBBB", len(rgb_rows[0]) // 3, len(rgb_rows), 8, 2, 0, 0, 0)  # 8-bit RGB.
    pixels = zlib.compress(b"".join(b"\0" + row for row in rgb_rows))  # The zero says that the row is not filtered.
    png = b"\x89PNG\r\n\x1a\n"
    for kind, data in ((b"IHDR", header), (b"IDAT", pixels), (b"IEND", b"")):
        png += struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
    return png
