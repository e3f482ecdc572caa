"""Sets a review up. The change is untrusted, so settings and teams are read from the base branch."""

import os
import re
import shlex
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from devteam.core.errors import UsageError
from devteam.core.schema import validate
from devteam.core.secrets import Secrets
from devteam.core.settings import SETTINGS_FILE, Settings, given, resolve_settings
from devteam.core.text import document_text, well_formed
from devteam.core.trust import is_tracked, module_values, require_trust
from devteam.environment.detect import fitted_settings
from devteam.environment.manifests import joined, project_folder, upwards
from devteam.model.routing import unused_keys
from devteam.reviewing.github import pull_request, require_pull_request
from devteam.sandbox.protocol import Files
from devteam.team.calls import calls_in
from devteam.team.files import is_path, is_shipped, own_files, read_extended
from devteam.team.load import files_of, load_team, require_trusted_files
from devteam.team.profiles import local_name, profile_of
from devteam.team.schema import Team
from devteam.workflow.record import ReviewJob, RunRecord
from devteam.workspace.repository import Repository

_Documents = dict[Path, dict[str, Any]]
_DEEPEN = "Fetch the history: 'git fetch --unshallow', or fetch-depth: 0 on GitHub, or GIT_DEPTH: 0 on GitLab."


def review_record(
    repository: Repository,
    folder: str,
    base: str,
    wanted_team: str | Path | Team,
    choices: Mapping[str, Any],
    options: Mapping[str, Any],
) -> RunRecord:
    trusted, merge_base, head = commits_since(repository, base)
    folder = project_folder(repository.files(head), folder)
    commits = {"base": merge_base, "trusted": trusted, "head": head, "branch": repository.branch()}
    job = validate(ReviewJob, {"root": repository.root, "folder": folder, **commits, **choices}, "Options")
    dismissals = [entry.partition("=") for entry in job.dismiss]
    job.dismiss = [name for name, _, _ in dismissals]
    job.dismissal_reasons = {
        name: Secrets().redact(well_formed(why).strip()) for name, _, why in dismissals if why.strip()
    }
    if wrong := [name for name in job.dismiss if not re.fullmatch(r"[0-9a-f]{16}", name)]:
        raise UsageError(f"--dismiss {wrong[0]}: give the 16 characters that the review shows with a finding.")
    job.pull_request_text = Secrets().redact(_pull_request_text())
    if job.post:
        require_pull_request()
    files = repository.files(trusted)
    settings = settings_on_base(repository, trusted, head, folder, base, options)
    advice = f" --base {shlex.quote(base)}"
    if isinstance(team := wanted_team, str | Path):
        team, from_base, from_elsewhere = _team_on_base(repository, files, str(team), settings)
        require_review_phases(team, str(wanted_team), fixes=job.fix)
        require_trusted_files(team, from_base, advice)
        require_trusted_files(team, from_elsewhere)
        _require_trusted_modules(team, repository, files, advice)
    local_roles = [role for role in team.roles.values() if local_name(role, settings) is not None]
    by_default = any(not (role.model or settings.model) for role in local_roles)
    if by_default and os.getenv("CI", "").lower() not in ("", "0", "false"):
        raise UsageError(
            f"{unused_keys() or 'There is no OPENAI_API_KEY or --base-url, as happens for a fork.'} In CI the "
            "embedded model reviews only if you ask for it, with --model local."
        )
    return RunRecord(
        command="review",
        options=given(options),
        settings=settings,
        team=team,
        project=repository.project(),
        job=job.model_dump(mode="json"),
    )


def commits_since(repository: Repository, base: str) -> tuple[str, str, str]:
    """The commit that `base` names, its merge base with the head, and the head."""
    trusted, head = repository.resolve(base), _head(repository)
    is_shallow = repository.ask("rev-parse", "--is-shallow-repository") == "true"
    if not trusted:
        advice = f"This clone is shallow. {_DEEPEN}" if is_shallow else "Check the name, or fetch it."
        raise UsageError(f"--base {base} is not a commit of this repository. {advice}")
    if not (merge_base := repository.ask("merge-base", trusted, head)):
        advice = f"This clone is shallow. {_DEEPEN}" if is_shallow else "Name the branch that this one started from."
        raise UsageError(f"{base} and the head have no commit in common. {advice}")
    return trusted, merge_base, head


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


def _pull_request_text() -> str:
    """Its title and text, on GitHub or GitLab. The comments of a template are no part of it."""
    on_gitlab = (os.getenv(f"CI_MERGE_REQUEST_{part}", "") for part in ("TITLE", "DESCRIPTION"))
    text = pull.text if (pull := pull_request()) else "\n\n".join(on_gitlab)
    return well_formed(re.sub(r"(?s)<!--.*?(-->|\Z)", "", text)).strip()


def _head(repository: Repository) -> str:
    if not (head := repository.resolve("HEAD")):
        raise UsageError(f"{repository.root} has no commit yet.")
    # GitHub checks out a trial merge, but comments belong on the lines of the pull request's own head.
    pull = pull_request()
    return pull.head if pull and pull.head and pull.head == repository.resolve("HEAD^2") else head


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
