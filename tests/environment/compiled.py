"""Runs a project's tests in Docker, for the tests of the compiled languages."""

from contextlib import ExitStack, contextmanager

from devteam.checks.evidence import Evidence
from devteam.checks.suite import open_suite
from devteam.core.secrets import Secrets
from devteam.core.settings import resolve_settings
from devteam.environment.detect import detect, fitted_settings
from devteam.storage.event_log import EventLog
from devteam.team.schema import App


@contextmanager
def prepared(files, **settings):
    with ExitStack() as resources:
        chosen = fitted_settings(resolve_settings({"sandbox": "docker", **settings}), files, "")
        suite = open_suite(chosen, App(), EventLog(None, None, Secrets()), resources)
        prepare(suite, files)
        yield suite


def prepare(suite, files, test_command=None):
    environment = detect(files, "", test_command=test_command, installs=not suite.settings.image)
    suite.prepare(Evidence(app=App(kind="terminal"), spec=""), environment, files, files)


def statuses(run):
    return {name: test.status for name, test in run.tests.items()} | dict.fromkeys(run.skipped, "skipped")
