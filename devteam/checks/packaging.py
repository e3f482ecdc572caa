"""A new Python app's `pyproject.toml`, its command's launcher, and the check that it installs."""

import json
import re
import shlex
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path

from devteam.checks.outcomes import CheckOutcome, describe, has_crashed, status_of
from devteam.sandbox.protocol import File, Files, Sandbox
from devteam.team.schema import App

PYPROJECT = "pyproject.toml"
_DEPENDENCIES = re.compile(r'^dependencies = \[(?:"[^"]*+"|[^\]"])*+\]', re.MULTILINE)


def is_installed(app: App) -> bool:
    """Whether the app is installed as a package, and not run from its folder."""
    return app.is_python and (app.kind == "library" or bool(app.command))


def pyproject(app: App, title: str) -> str:
    name = app.command or (app.module if app.kind == "library" else title)
    lines = [
        "[project]",
        f'name = "{"-".join(re.findall("[a-z0-9]+", name.lower())[:5]) or "app"}"',
        'version = "0.1.0"',
        f"description = {json.dumps(title, ensure_ascii=False)}",
        'readme = "README.md"',
        'requires-python = ">=3.11"',
        "dependencies = []",
    ]
    if app.command:
        lines += ["", "[project.scripts]", f'"{app.command}" = "{_main_module(app)}:main"']
    lines += ["", "[dependency-groups]", f"dev = {json.dumps(test_packages(app))}"]
    if is_installed(app):
        lines += ["", "[build-system]", 'requires = ["flit_core>=4,<5"]', 'build-backend = "flit_core.buildapi"']
        lines += ["", "[tool.flit.module]", f'name = "{app.module}"']
    return "\n".join(lines) + "\n"


def with_dependencies(text: str, packages: Sequence[str]) -> str:
    return _DEPENDENCIES.sub(lambda _: f"dependencies = {json.dumps(list(packages))}", text, count=1)


def test_packages(app: App) -> list[str]:
    return ["pytest", "playwright"] if app.kind == "page" else ["pytest"]


def launcher(app: App, folder: str) -> str:
    """A script that does what the installed command would, for the code in `$DEVTEAM_APP` or else in `folder`."""
    if not app.is_python:
        return f'#!/bin/sh\nexec {app.interpreter} "${{DEVTEAM_APP:-{folder}}}"/{shlex.quote(app.entry)} "$@"\n'
    return (
        f"#!/usr/bin/env python\nimport os, sys\nsys.path[0] = os.environ.get('DEVTEAM_APP', {folder!r})\n"
        f"from {_main_module(app)} import main\nsys.exit(main())\n"
    )


def try_installing(sandbox: Sandbox, app: App, seconds: float) -> CheckOutcome:
    sandbox.install("packaging", _build_backend())
    arguments = shlex.join([app.module, app.command or ""])
    outcome = sandbox.run(f'python "$DEVTEAM_TOOLS/checks/try_package.py" {arguments}', seconds)
    status = status_of(not outcome.exit_code, has_crashed(outcome))
    title = f"{app.command or app.module} installs and imports, and its doctests hold"
    return CheckOutcome("install", "smoke", title, status, describe(outcome) if outcome.exit_code else "")


def _main_module(app: App) -> str:
    return app.entry.removesuffix(".py").replace("/", ".")


@cache
def _build_backend() -> Files:
    """devteam lends its own copy of flit_core, so the check needs no network."""
    root = Path(str(files("flit_core")))
    return {
        path.relative_to(root.parent).as_posix(): File(path.read_bytes())
        for path in root.rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }
