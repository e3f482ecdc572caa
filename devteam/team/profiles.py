"""A profile says how to talk to a model. The files under `roles/` are `capable`, and `small` is an overlay on them."""

from functools import cache
from typing import Any

from devteam.team.files import SHIPPED, read_map
from devteam.team.schema import Role, Team
from devteam.team.templates import variables_in


def small_overlay(part: str) -> dict[str, Any]:
    """Its `prompts`, `roles`, `teams` or `worlds`."""
    return dict(read_map(SHIPPED / "profiles" / "small.yaml")[part])


@cache
def shared_prompts(is_small: bool) -> dict[str, str]:
    return read_map(SHIPPED / "prompts.yaml") | (small_overlay("prompts") if is_small else {})


@cache
def shared_prompt_variables() -> dict[str, set[str]]:
    """For each entry that a team may replace, the variables that it is given."""
    capable, small = shared_prompts(False), shared_prompts(True)
    return {name: variables_in(capable.get(name, "")) | variables_in(text) for name, text in small.items()}


def leading_role(team: Team) -> Role:
    """Whose profile shapes the chain: the first role that writes code, or else the first to speak."""
    phases = [phase for phase in team.phases if phase.produces == "files"] or team.phases
    return team.roles[phases[0].role] if phases else Role(prompt="", profile="capable")
