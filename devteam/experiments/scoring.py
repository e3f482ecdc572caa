"""Runs a task's hidden checks, in a sandbox and a log of their own, so that nothing of them reaches the run."""

from contextlib import ExitStack
from functools import partial

from devteam.checks.evaluator import Evaluator
from devteam.checks.evidence import FIXTURES_FILE, NEW_APPS_SETTINGS, Evidence, ProjectConfig, UserEvidence
from devteam.checks.outcomes import CheckOutcome
from devteam.checks.project_tests import checks_of
from devteam.checks.runners.results import TestRun
from devteam.checks.shipping import shared_fixtures
from devteam.checks.suite import open_suite
from devteam.core.errors import Unavailable
from devteam.core.result import Result
from devteam.core.secrets import Secrets
from devteam.core.settings import Settings
from devteam.environment.detect import fitted_settings
from devteam.environment.ecosystem import Environment
from devteam.environment.python.needs import PythonNeeds
from devteam.experiments.design import Trial
from devteam.experiments.tasks import Task, source_with
from devteam.sandbox.protocol import Files, plain_files
from devteam.storage.event_log import EventLog
from devteam.storage.folder import RunFolder
from devteam.team.schema import App
from devteam.workflow.examples import new_app
from devteam.workflow.recheck import last_evidence
from devteam.workspace.check_inputs import steers_tests
from devteam.workspace.paths import is_runnable_test, is_test_path
from devteam.workspace.repository import Changes, Repository, applied

Score = tuple[int, list[str]]  # How many hidden checks there are, and the names of those that failed.
_MOST_REPEATED = 10


def score(trial: Trial, folder: RunFolder, result: Result) -> Score:
    task = trial.task
    if task.command == "review":
        is_right = any(finding.blocking for finding in result.findings) if task.buggy else result.exit_code == 0
        return 1, [] if is_right else ["blocks the bug" if task.buggy else "lets the change through"]
    repository, delivered = Repository(folder.directory), last_evidence(folder)
    if task.command == "change":
        return score_change(task, trial.arm.settings, trial.arm.team.app, repository, result.commit)
    app = delivered.app if delivered else new_app(trial.arm.team, task.spec)
    project = ProjectConfig(packages=delivered.project.packages if delivered else [])
    hidden = Evidence(app=app, spec="", user=UserEvidence(examples=task.hidden), project=project)
    files = repository.files(repository.resolve("HEAD"))
    checks = hidden_outcomes(hidden, files, trial.arm.settings, task.hidden_files)
    labels = dict(zip((check.id for check in checks), task.labels, strict=False))
    return len(checks), [labels.get(check.id, check.title) for check in checks if not check.passed]


def hidden_outcomes(hidden: Evidence, files: Files, settings: Settings, tests: Changes) -> list[CheckOutcome]:
    """Runs hidden sessions and tests on a new app. The app's own tests and their settings are left out."""
    with ExitStack() as resources:
        suite = open_suite(settings, hidden.app, EventLog(None, None, Secrets()), resources)
        if hidden.app.kind == "page":
            suite.require(hidden.app)
        suite.prepare(hidden, Environment(python=PythonNeeds(asked_for=hidden.project.packages)), {}, files)
        checks = list(suite.sessions(hidden, files))
        paths = [path for path in tests if is_runnable_test(path)]
        with_fixtures = hidden.with_project(fixtures_file=FIXTURES_FILE).with_tests(files=dict.fromkeys(paths, ""))
        ours = plain_files(NEW_APPS_SETTINGS | shared_fixtures(with_fixtures))
        others = {path: file for path, file in files.items() if not (is_test_path(path) or steers_tests(path))} | ours
        for path in paths:
            run = suite.project_tests.new_file(applied(tests, others), path, hidden.app.test_command, others)
            skipped = [CheckOutcome(name, "test", f"{name} (skipped)", "not_run") for name in sorted(run.skipped)]
            no_test = CheckOutcome(path, "test", f"{path} (no test)", "not_run")
            checks += [*checks_of(run, path, ""), *skipped] or [no_test]
    return checks


def score_change(task: Task, settings: Settings, app: App, repository: Repository, delivered: str | None) -> Score:
    """All the tests that pass on the fix must pass. Without a fix, the hidden ones, and all that passed before."""
    base = repository.git("rev-list", "--max-parents=0", "HEAD")
    assert task.project
    # A run that was stopped has left its work on its branch.
    branch = repository.git("for-each-ref", "--count=1", "--format=%(objectname)", "refs/heads/devteam/")
    settings = fitted_settings(settings, repository.files(base), "")
    project = ProjectConfig(base=base, suite_command=settings.test_command)
    evidence, log = Evidence(app=App(kind="terminal"), spec="", project=project), EventLog(None, None, Secrets())
    with ExitStack() as resources:
        opener = partial(open_suite, settings, app, log, resources)
        evaluator = Evaluator(repository, opener, log, installs=not (settings.image or app.image))

        def with_hidden_tests(files: Files) -> Files:
            own = {path: file for path, file in files.items() if not is_test_path(path)}
            return applied(task.hidden_files, evaluator.as_run(evidence, own))

        fix = task.fix and source_with(task.project.repository, task.fix)[0].files(task.fix)
        reference = evaluator.run_project_tests(evidence, base, with_hidden_tests(fix or repository.files(base)))
        files = with_hidden_tests(repository.files(delivered or branch or base))
        if not (reference and (run := evaluator.run_project_tests(evidence, base, files))):
            raise Unavailable(f"No runner is known for the hidden tests of {task.name}. Give --test-command.")
        required = _required_by_fix(task, reference) if fix else _required_by_tests(task, reference, run)
        failed = [name for name in required if name not in run.tests or not run.tests[name].passed]
        if 0 < len(failed) <= _MOST_REPEATED:  # A flaky test of the project's is not the team's fault.
            with evaluator.suite.afresh():
                paths = sorted({name.partition("::")[0] for name in failed} & files.keys())
                again = evaluator.run_test_files(evidence, base, files, paths)
            failed = [name for name in failed if name not in again or not again[name].passed]
    return len(required), failed


def _required_by_fix(task: Task, on_fix: TestRun) -> list[str]:
    hidden = [test for test in on_fix.tests.values() if test.path in task.hidden_files]
    if not any(test.passed for test in hidden or on_fix.tests.values()):
        raise Unavailable(f"None of the hidden tests of {task.name} passes on its fix here, so it cannot be scored.")
    return on_fix.passing


def _required_by_tests(task: Task, before: TestRun, run: TestRun) -> list[str]:
    hidden = [name for name, test in run.tests.items() if test.path in task.hidden_files]
    if run.names_files:  # A hidden file that gave no test counts as one that failed.
        without_tests = task.hidden_files.keys() - {test.path for test in run.tests.values()}
        hidden += [path for path in sorted(without_tests) if task.hidden_files[path] and is_runnable_test(path)]
    else:  # Nothing tells the hidden tests from the others.
        hidden += run.tests
    return list(dict.fromkeys([*before.passing, *hidden]))
