"""Sets a review up. The change is untrusted, so settings and teams are read from the base branch."""

import os
import re
import shlex
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from devteam.core.errors import UsageError
from devteam.core.schema import validate
from devteam.core.secrets import Secrets
from devteam.core.settings import NO_MODEL, SETTINGS_FILE, Settings, given, resolve_settings
from devteam.core.text import document_text, well_formed
from devteam.core.trust import is_tracked, module_values, require_trust
from devteam.environment.detect import fitted_settings
from devteam.environment.manifests import joined, project_folder, upwards
from devteam.model.routing import unused_keys
from devteam.reviewing.hosts.events import host_of, read_trigger
from devteam.reviewing.summary import without_comments
from devteam.sandbox.protocol import Files
from devteam.team.calls import calls_in
from devteam.team.files import is_path, is_shipped, own_files, read_extended
from devteam.team.load import files_of, load_team, require_trusted_files
from devteam.team.profiles import local_name, profile_of
from devteam.team.schema import Team
from devteam.workflow.record import ReviewJob, RunRecord
from devteam.workflow.review_commits import commits_since
from devteam.workspace.repository import Repository
from devteam.workspace.uncommitted import commit_of_work

_Documents = dict[Path, dict[str, Any]]


@dataclass(frozen=True)
class Scope:
    """What the user asked to have reviewed."""

    base: str | None = None
    uncommitted: bool = False
    staged: bool = False


def review_record(
    repository: Repository,
    folder: str,
    scope: Scope,
    wanted_team: str | Path | Team,
    choices: Mapping[str, Any],
    options: Mapping[str, Any],
) -> RunRecord:
    """Raises `NothingAsked` if the job's event asks for no review."""
    job, base = _job(repository, folder, scope, choices)
    files, advice = repository.files(job.trusted), f" --base {shlex.quote(base)}"
    settings = settings_on_base(repository, job.trusted, job.head, job.folder, base, options)
    if isinstance(team := wanted_team, str | Path):
        team, from_base, from_elsewhere = _team_on_base(repository, files, str(team), settings)
        require_review_phases(team, str(wanted_team), fixes=job.fix)
        require_trusted_files(team, from_base, advice)
        require_trusted_files(team, from_elsewhere)
        _require_trusted_modules(team, repository, files, advice)
    job.has_model = _has_model(team, settings)
    if not job.has_model and (job.fix or job.question):
        raise UsageError(f"{'A fix' if job.fix else 'A question'} needs a model. Give --model, or set a key.")
    return RunRecord(
        command="review",
        options=given(options),
        settings=settings,
        team=team,
        project=repository.project(),
        job=job.model_dump(mode="json"),
    )


def _job(repository: Repository, folder: str, scope: Scope, choices: Mapping[str, Any]) -> tuple[ReviewJob, str]:
    """The job, and the name of its base."""
    is_local = scope.uncommitted or scope.staged
    if is_local and (choices["fix"] or choices["post"] or (scope.uncommitted and scope.staged)):
        raise UsageError("--uncommitted and --staged go neither with each other, nor with --fix or --post.")
    trigger = None if is_local else read_trigger(may_ask=choices["post"] or not scope.base)
    commits = commits_since(repository, scope.base or ("HEAD" if is_local else None), trigger)
    head, left_out = (
        commit_of_work(repository, commits.head, only_staged=scope.staged) if is_local else (commits.head, [])
    )
    place = {"root": repository.root, "folder": project_folder(repository.files(head), folder)}
    branch = repository.branch() if head == repository.resolve("HEAD") else None
    known = {"base": commits.base, "trusted": commits.trusted, "head": head, "branch": branch}
    job = validate(
        ReviewJob, {**place, **known, **choices, "is_uncommitted": is_local, "left_out": left_out}, "Options"
    )
    dismissals = [entry.partition("=") for entry in job.dismiss]
    job.dismiss = [name for name, _, _ in dismissals]
    job.dismissal_reasons = {name: _plain(why) for name, _, why in dismissals if why.strip()}
    if wrong := [name for name in job.dismiss if not re.fullmatch(r"[0-9a-f]{16}", name)]:
        raise UsageError(f"--dismiss {wrong[0]}: give the 16 characters that the review shows with a finding.")
    if trigger:
        job.pull_request_text = _plain(without_comments(trigger.text))
        job.number, job.is_queued, job.reads_all = trigger.number, trigger.is_queued, trigger.command == "review"
        job.question, job.fix = _plain(trigger.question), job.fix or trigger.command == "fix"
        job.push_to = trigger.own_branch if trigger.command == "fix" and job.post else ""
    if job.post and not job.is_queued:
        host_of(job.number)
    return job, commits.name


def _plain(text: str) -> str:
    return Secrets().redact(well_formed(text).strip())


def _has_model(team: Team, settings: Settings) -> bool:
    """If nothing names a model, a review goes without. In CI that is likelier to be a lost key, and is an error."""
    if settings.model == NO_MODEL:
        return False
    unnamed = [role for role in team.roles.values() if local_name(role, settings) is not None and not role.model]
    if settings.model or not unnamed:
        return True
    if os.getenv("CI", "").lower() not in ("", "0", "false"):
        raise UsageError(
            f"{unused_keys() or 'There is no OPENAI_API_KEY or --base-url, as happens for a fork.'} To review "
            "without a model, give --model none. For the embedded one, give --model local."
        )
    return len(unnamed) < len(team.roles)


def settings_on_base(
    repository: Repository, trusted: str, head: str, folder: str, base: str, options: Mapping[str, Any]
) -> Settings:
    """`trusted` is the commit that the user named as `base`."""
    files = repository.files(trusted)
    nearest = next((path for place in upwards(folder) if (path := joined(place, SETTINGS_FILE)) in files), None)
    file_text = document_text(files[nearest].data, SETTINGS_FILE) if nearest else ""
    place, advice = repository.root / (nearest or SETTINGS_FILE), f" --base {shlex.quote(base)}"
    settings = resolve_settings(options, file_text=file_text, place=place, advice=advice)
    return fitted_settings(settings, repository.files(head), folder)


def require_review_phases(team: Team, name: str, *, fixes: bool = False) -> None:
    for product in ("findings", "files") if fixes else ("findings",):
        if all(phase.produces != product for phase in team.phases):
            raise UsageError(f"The team {name} has no phase that produces {product}. Start from 'extends: review'.")


def _require_trusted_modules(team: Team, repository: Repository, base_files: Files, advice: str) -> None:
    """A `call` step's module is trusted as the base branch has it, since that version is what runs."""
    for module in [Path(step.file or "") for step in calls_in(team)]:
        path = module.relative_to(repository.root).as_posix() if module.is_relative_to(repository.root) else ""
        if path in base_files:
            require_trust(module, module_values(base_files[path].data), advice=advice)
        elif path and is_tracked(module):
            raise UsageError(f"{module} is not on the base branch, which is where a review's call steps come from.")


def _team_on_base(
    repository: Repository, files: Files, name: str, settings: Settings
) -> tuple[Team, _Documents, _Documents]:
    """The team, its files from the base by their places in the repository, and others that are not the user's own."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        has_calls = any(b"call" in file.data for path, file in files.items() if path.endswith((".yaml", ".yml")))
        for path, file in files.items():
            if path.endswith((".yaml", ".yml", ".py") if has_calls else (".yaml", ".yml")) and not file.link:
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).write_bytes(file.data)
        # Links inside the repository are not followed: the change could have put one there.
        named = Path(os.path.abspath(name))
        top = next((folder for folder in reversed(named.parents) if folder.resolve() == repository.root), None)
        if is_path(name) and top:
            name = str(root / named.relative_to(top))
        try:
            team = load_team(name, partial(profile_of, settings), root / "roles")
        except UsageError as error:
            raise UsageError(f"{str(error).replace(f'{root}{os.sep}', '')} (Teams are read from the base.)") from error
        for step in [step for step in calls_in(team) if Path(step.file or "").is_relative_to(root)]:
            step.file = str(repository.root / Path(step.file or "").relative_to(root))
        own = own_files(name, read_extended(name, "teams", root / "roles"), "teams")
        from_base, from_elsewhere = {}, {}
        for source, document in files_of(team, name, root / "roles").items():
            if source.resolve().is_relative_to(root):
                from_base[repository.root / source.resolve().relative_to(root)] = document
            elif source.resolve().is_relative_to(repository.root) and not is_shipped(source):
                raise UsageError(f"{source} is in the working tree, which the change can edit. Name it with --team.")
            elif source not in own:
                from_elsewhere[source] = document
        return team, from_base, from_elsewhere
