"""A new app's `.gitignore`, with the files that the app makes of its own accord, such as its database."""

import re
import shlex

from devteam.checks.evaluator import Evaluator
from devteam.checks.evidence import Evidence
from devteam.checks.runners.startup import why_no_server
from devteam.checks.suite import CheckSuite
from devteam.environment.manifests import text_at
from devteam.sandbox.protocol import Files
from devteam.spec.sessions import invokes_app

IGNORED = "__pycache__/\n.pytest_cache/\n.devteam/\n.venv/\ndist/\n"
_LIST = "find . -type f"
_MOST_SESSIONS = 2


def completed_gitignore(evaluator: Evaluator, evidence: Evidence, files: Files) -> dict[str, str]:
    """Runs the app to find its data files. Returns the new `.gitignore`, or nothing if it lacks no line."""
    found = _data_files(evaluator.suite, evidence, evaluator.prepare(evidence, evaluator.as_run(evidence, files)))
    lines = text_at(files, "", ".gitignore").splitlines()
    new = [line for line in [*IGNORED.split(), *found] if line not in lines and line.lstrip("/") not in lines]
    return {".gitignore": "".join(f"{line}\n" for line in lines + new)} if new else {}


def _data_files(suite: CheckSuite, evidence: Evidence, files: Files) -> list[str]:
    """As patterns for `.gitignore`. A file that a command names is the user's, and not among them."""
    app, found = evidence.app, set[str]()
    sessions = [[c.line for example in session for c in example] for _, _, session in evidence.numbered_sessions()]
    longest = sorted(sessions[1:], key=len, reverse=True)
    for lines in [*sessions[:1], *longest][:_MOST_SESSIONS] or ([[]] if app.has_server else []):
        suite.load(files)
        if app.has_server and why_no_server(suite.sandbox, app):
            break
        script = "".join(f"sh -c {shlex.quote(line)} >/dev/null 2>&1\n" for line in lines)
        outcome = suite.sandbox.run(script + _LIST, suite.settings.check_seconds)
        named = [line for line in lines if invokes_app(line, app) or ">" in line]
        paths = {line.removeprefix("./") for line in outcome.stdout.splitlines()} - files.keys()
        found |= {path for path in paths if not any(path.rpartition("/")[2] in line for line in named)}
    folders = {path.partition("/")[0] for path in files}
    tops = {path if path.partition("/")[0] in folders else "".join(path.partition("/")[:2]) for path in found}
    plain = [path for path in tops if re.fullmatch(r"[\w./ -]+", path)]
    # SQLite keeps a journal beside its file.
    return sorted({re.sub(r"(\.(db|sqlite3?))(-\w+)?$", r"\1*", f"/{path}") for path in plain})
