"""Brings a world of an earlier release, from a user's file or from a stored run, to today's format."""

from typing import Any

# Release 1 had these prompts. No step of today's worlds asks what they asked.
_RETIRED_PROMPTS = {
    "town": ("plan", "refine", "react", "replan", "recount", "memory_said"),
    "market": ("manage", "choose"),
    "rehearsal": ("act",),
}


def migrated_world(world: dict[str, Any]) -> dict[str, Any]:
    """Removes the keys that no longer have an effect, and lists them under `ignored` so that the run can say so."""
    world, ignored = dict(world), []
    rules = world.get("rules")  # With `rules: 1`, release 2 ran a world by release 1's mechanics.
    if rules in (1, 2):
        del world["rules"]
    if rules == 1:
        ignored.append("rules")
    prompts = world.get("prompts")
    if isinstance(prompts, dict):
        retired = _RETIRED_PROMPTS.get(world["kind"], ())
        ignored += [f"prompts.{name}" for name in prompts if name in retired]
        world["prompts"] = {name: text for name, text in prompts.items() if name not in retired}
    return (world | {"ignored": ignored}) if ignored else world
