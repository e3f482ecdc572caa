"""`devteam compare`: a comparison of a branch, or of uncommitted work, with its base. It needs no model."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from devteam.checks.comparison.compare import Comparer
from devteam.checks.comparison.runner import Version
from devteam.checks.evidence import Evidence, ProjectConfig
from devteam.core.errors import Unavailable, UsageError
from devteam.core.events import Listener
from devteam.core.result import Result
from devteam.core.secrets import Secrets
from devteam.environment.manifests import project_folder
from devteam.reviewing.hosts.events import read_trigger
from devteam.storage.event_log import EventLog
from devteam.team.schema import App
from devteam.workflow.recheck import own_evaluator
from devteam.workflow.review_commits import commits_since
from devteam.workflow.review_setup import settings_on_base
from devteam.workspace.privacy import private_files
from devteam.workspace.repository import Repository


def compare_with_base(
    place: Path, base: str | None, uncommitted: bool, options: Mapping[str, Any], listener: Listener | None
) -> Result:
    began, repository = time.monotonic(), Repository(place)
    if not (base or uncommitted):
        raise UsageError("Say what to compare: --base REF for a branch's commits, --uncommitted, or both.")
    commits = commits_since(repository, base or "HEAD", read_trigger(may_ask=False) if not uncommitted else None)
    trusted, merge_base, head = commits.trusted, commits.base, commits.head
    files = repository.working_files() if uncommitted else repository.files(head)
    folder = project_folder(files, repository.folder_of(place))
    settings = settings_on_base(repository, trusted, head, folder, base or "HEAD", options)
    if not settings.compare_seconds:
        raise UsageError("compare_seconds is 0, so there is no time to compare. Raise it in devteam.toml.")
    settings = settings.model_copy(update={"lint_command": ""})  # Fetching the linters would only take time.
    project = ProjectConfig(base=head, trusted=merge_base, folder=folder)
    evidence, log = Evidence(app=App(kind="terminal"), spec="", project=project), EventLog(None, listener, Secrets())
    if not uncommitted and repository.is_dirty():
        log.notice("Uncommitted work is left out. To include it, give --uncommitted.")
    with own_evaluator(repository, settings, evidence.app, log) as evaluator:
        evaluator.environment(evidence, head, files)  # The working tree may declare other packages than its commit.
        # A file that either commit keeps secret is missing on both sides.
        secret = {path for commit in (merge_base, head) for path in private_files(repository, commit).from_sandbox}
        versions = [
            Version(commit, {path: file for path, file in own.items() if path not in secret}, evidence)
            for commit, own in ((merge_base, repository.files(merge_base)), (head, files))
        ]
        found = Comparer(evaluator, versions[0], versions[1], log).run()
        sandbox = evaluator.suite.sandbox.name if found.compared.inputs else None
    return Result(
        command="compare",
        verdict="stopped" if found.is_blind else "completed",
        exit_code=Unavailable.exit_code if found.is_blind else int(bool(found.promised)),
        reason=found.describe(),
        commit=None if uncommitted else head,
        differences=found.differences,
        compared=found.compared,
        sandbox=sandbox,
        seconds=round(time.monotonic() - began, 1),
    )
