"""Runs an app's evidence again, with no model and without touching its run."""

import uuid
from contextlib import ExitStack, closing
from typing import Any

from devteam.chain.runtime import RunRecord
from devteam.chain.workshop import SPEC_FILE
from devteam.checks.bench import Bench
from devteam.checks.packages import declared_in, installable
from devteam.checks.plan import Plan
from devteam.checks.sessions import sessions_in
from devteam.checks.spec import fitted_app, read_spec
from devteam.checks.verdict import Report, judge
from devteam.run.errors import UsageError
from devteam.run.events import Checked, EventLog, Listener
from devteam.run.folder import RunFolder
from devteam.run.result import Result
from devteam.run.secrets import Secrets
from devteam.run.settings import resolve_settings
from devteam.sandbox.choose import open_sandbox
from devteam.sandbox.protocol import Files
from devteam.team.load import load_team
from devteam.workspace.paths import is_runnable_test
from devteam.workspace.repository import Repository


def last_plan(folder: RunFolder) -> Plan | None:
    return folder.read("evidence", Plan) if folder.has("evidence") else None


def recheck(
    repository: Repository,
    commands: list[str],
    options: dict[str, Any],
    listener: Listener | None,
    resources: ExitStack,
) -> Result:
    folder, files = RunFolder(repository.root), repository.working_files()
    record = folder.read("run", RunRecord) if folder.has("run") else None
    settings = resolve_settings(options, defaults=record.settings if record else None)
    log = EventLog(None, listener, record.secrets if record else Secrets())
    plan = last_plan(folder)
    if not plan or (plan.base and not plan.own_paths <= files.keys()):  # A change that did not land.
        plan = _plan_from_files(repository, files, settings.allow_packages)
    elif not plan.base and SPEC_FILE in files:
        plan.examples = sessions_in(read_spec(repository.root / SPEC_FILE), plan.app).sessions
    plan.commands += [*commands, *filter(None, [options.get("test_command")])]
    settings.image = settings.image or plan.app.image
    bench = Bench(resources.enter_context(closing(open_sandbox(settings, uuid.uuid4().hex, log))), settings, log)
    bench.require(plan.app.interpreter.split()[0])
    trusted = repository.files(plan.base)
    report = Report(plan, bench.run(plan, files, trusted).checks)
    commit = None if repository.is_dirty() else repository.resolve("HEAD")
    log.emit(Checked(commit=commit, checks=report.checks))
    result = judge(report, files, trusted if plan.base else None, lambda other: bench.run(plan, other, trusted).checks)
    result.dir, result.commit, result.sandbox = repository.root, commit, bench.sandbox.name
    result.seconds = round(log.seconds, 2)
    return result


def _plan_from_files(repository: Repository, files: Files, allowed: list[str]) -> Plan:
    """A clone has no run folder, but it has the spec and the tests."""
    if SPEC_FILE not in files:
        raise UsageError(f"{repository.root} has no {SPEC_FILE} and no finished run, so there is no evidence to check.")
    spec = read_spec(repository.root / SPEC_FILE)
    team = "node" if "main.js" in files and "main.py" not in files else "default"
    app = fitted_app(load_team(team).app, spec)
    plan = Plan(app=app, spec=spec, examples=sessions_in(spec, app).sessions)
    plan.packages = sorted(installable([*declared_in(files), *allowed], files).values())
    tests = {
        path: file.text or "" for path, file in files.items() if path.startswith("tests/") or is_runnable_test(path)
    }
    plan.test_files = {
        path: text
        for path, text in tests.items()
        if path != plan.examples_file and (app.is_python or not path.endswith(".py"))
    }
    return plan
