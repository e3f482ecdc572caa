"""Prepares a project's environment and runs its tests, with no model and no run."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from devteam.checks.evaluator import Evaluator
from devteam.checks.evidence import Evidence, ProjectConfig
from devteam.checks.runners.results import TestRun
from devteam.checks.suite import open_suite
from devteam.core.errors import UsageError
from devteam.core.settings import Settings
from devteam.environment.detect import fitted_settings
from devteam.environment.ecosystem import Environment
from devteam.environment.manifests import project_folder
from devteam.storage.event_log import EventLog
from devteam.team.schema import App
from devteam.workspace.repository import Repository


@dataclass(frozen=True)
class Survey:
    """`run` is None for a project without tests. `gaps` say what the environment lacks."""

    environment: Environment
    run: TestRun | None
    gaps: list[str]


def survey(directory: Path, settings: Settings, log: EventLog) -> Survey:
    """Uses the working tree, so that a correction can be tried before it is committed."""
    repository = Repository(directory)
    if not (head := repository.resolve("HEAD")):
        raise UsageError(f"{repository.root} has no commit yet. Commit the project first.")
    files = repository.working_files()
    folder = project_folder(files, repository.folder_of(directory))
    evidence = Evidence(
        app=App(kind="terminal"),
        spec="",
        project=ProjectConfig(base=head, folder=folder, suite_command=settings.test_command),
    )
    with ExitStack() as resources:
        opener = partial(open_suite, fitted_settings(settings, files, folder), evidence.app, log, resources)
        evaluator = Evaluator(repository, opener, log, installs=not settings.image)
        run = evaluator.run_project_tests(evidence, head, files)
        return Survey(evaluator.environment(evidence), run, evaluator.gaps(evidence) if run else [])
