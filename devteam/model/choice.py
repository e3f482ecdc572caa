"""Which kind of model serves a role, and so how to talk to it. Nothing here reaches a server."""

import os

from devteam.core.settings import Profile, Settings
from devteam.team.schema import Role


def local_name(role: Role, settings: Settings) -> str | None:
    """What follows `local:` if this role runs on the embedded engine ("" for its default), or else None."""
    model = role.model or settings.model
    if role.base_url:
        return None
    if model:
        return model[len("local:") :] if model == "local" or model.startswith("local:") else None
    return None if settings.base_url or os.getenv(role.api_key_env or "OPENAI_API_KEY", "").strip() else ""


def profile_of(settings: Settings, role: Role) -> Profile:
    return role.profile or settings.profile or ("capable" if local_name(role, settings) is None else "small")
