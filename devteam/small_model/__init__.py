"""Tactics for weak models. Only this package asks whether a role's model is one.

The `small` profile is an overlay of prompts, limits and steps in `roles/profiles/small.yaml`. The steps call the
functions here, which do nothing for a capable model unless its team file asks for `cases` or `drafts`.
"""

from devteam.team.schema import Role


def is_small(role: Role) -> bool:
    return role.profile == "small"
