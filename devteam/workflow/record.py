"""What a run stores about itself, so that it can go on after a stop."""

import uuid
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from devteam.core.secrets import Secrets
from devteam.core.settings import Settings
from devteam.core.trust import Sensitive, is_tracked, module_values, require_trust, sensitive_values, was_ever_trusted
from devteam.storage.folder import RunFolder
from devteam.team.calls import calls_in
from devteam.team.schema import Team

CommandName = Literal["build", "change", "review", "write", "simulate"]


class RunRecord(BaseModel):
    """`job` is the command's own part."""

    id: str = Field(default_factory=lambda: uuid.uuid4().hex[:12])
    command: CommandName
    options: dict[str, Any]
    settings: Settings
    team: Team
    project: str
    job: dict[str, Any]

    @property
    def secrets(self) -> Secrets:
        return secrets_of(self.team)

    def sensitive_values(self, folder: Path) -> list[Sensitive]:
        """There is always one, since a run's checkpoints and events steer it too."""
        values = [Sensitive("command", self.command)]
        values += [
            Sensitive(f"job.{key}", self.job[key]) for key in ("start_from", "root", "post") if self.job.get(key)
        ]
        settings = self.settings.model_dump(mode="json", exclude_defaults=True)
        team = self.team.model_dump(mode="json", exclude_none=True)
        return values + sensitive_values(settings | {"team": team}, folder) + sensitive_values(self.options, folder)


def trusted_record(folder: RunFolder) -> RunRecord:
    """A stored run that is to be obeyed. Git ignores a run's files, so tracked ones came with a repository."""
    record, path = folder.read("run", RunRecord), folder.path / "run.json"
    if is_tracked(path):
        require_trust(path, record.sensitive_values(folder.path))
    return record


def require_trusted_modules(folder: RunFolder, record: RunRecord) -> None:
    """A module that needed trust when the run began may have changed since."""
    for module in [Path(step.file or "") for step in calls_in(record.team)]:
        if module.is_file() and (was_ever_trusted(module) or is_tracked(folder.path / "run.json")):
            require_trust(module, module_values(module))


def secrets_of(team: Team) -> Secrets:
    return Secrets(role.api_key_env for role in team.roles.values() if role.api_key_env)
