"""The smoke test of a web page: it must load in Chromium without a script error."""

import base64
import json

from devteam.checks.outcomes import CheckOutcome, describe, status_of
from devteam.checks.runners.startup import WEB_PORT, smoke_web
from devteam.core.errors import Unavailable
from devteam.core.text import shorten
from devteam.sandbox.protocol import Sandbox
from devteam.team.schema import App

_OPEN = f'python "$DEVTEAM_TOOLS/checks/open_page.py" http://127.0.0.1:{WEB_PORT}/'
_FIND_SYNTAX_ERRORS = """for file in $(find . -name '*.js' -not -path './tests/*' | head -n 20); do
  node --check "$file" 2>&1 | head -n 5
done"""
_SECONDS, _OUTPUT_BYTES = 60, 20_000_000


def smoke_page(sandbox: Sandbox, app: App) -> tuple[CheckOutcome, bytes | None]:
    if not (started := smoke_web(sandbox, app)).passed:
        return started, None
    title, outcome = "The page loads in a browser (smoke test)", sandbox.run(_OPEN, _SECONDS, _OUTPUT_BYTES)
    if not outcome.stdout.startswith('{"errors"'):
        if outcome.exceeded:
            return CheckOutcome("smoke", "smoke", title, "crashed", describe(outcome)), None
        raise Unavailable(f"Chromium did not start in the sandbox: {outcome.stderr.strip()[-400:]}")
    seen = json.loads(outcome.stdout)
    problems = [*seen["errors"], *seen["missing"]]
    if any("SyntaxError" in error for error in seen["errors"]) and not outcome.exceeded:
        problems.append(sandbox.run(_FIND_SYNTAX_ERRORS, _SECONDS).stdout)  # The browser names no file or line.
    details, status = shorten("\n".join(problems).strip(), 3_000), status_of(not problems, bool(seen["errors"]))
    return CheckOutcome("smoke", "smoke", title, status, details), base64.b64decode(seen["picture"]) or None
