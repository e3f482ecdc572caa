"""Reads a chain's state from a checkpoint of any released format."""

from typing import Any

from devteam.small_model.cases import keep_note
from devteam.storage.migrations import migrated_evidence
from devteam.team.schema import Team
from devteam.workflow.state import State

_FORMAT_1_GROUPS = {
    "repair": {name: name for name in ("attempt", "accepted", "holds", "failures_seen", "stalls", "stalled", "setback")}
    | {"mended": "repairs"},
    "review": {name: name for name in ("reviewed", "findings", "answered")},
    "tasks": {"planned": "tasks", "number": "task", "tests_before": "tests_before_task"},
    "packages": {"answers": "package_answers", "problem": "package_problem"},
}


def load_state(team: Team, stored: dict[str, Any]) -> State:
    if "plan" not in stored:
        return State.model_validate(stored | {"evidence": migrated_evidence(stored["evidence"])})
    # Format 1 was flat, and kept the cases inside the note that listed them.
    groups = {group: {new: stored[old] for new, old in names.items()} for group, names in _FORMAT_1_GROUPS.items()}
    state = State.model_validate(stored | groups | {"evidence": migrated_evidence(stored["plan"])})
    # It kept reviews by role, and findings as nobody's.
    review, reviews = state.review, [phase for phase in team.phases if phase.produces == "findings"]
    review.reviewed = {phase.voice: review.reviewed[phase.role] for phase in reviews if phase.role in review.reviewed}
    for finding in review.findings:
        finding.voice = next(iter(review.reviewed), "")
    for phase in team.phases:
        if phase.cases and phase.phase in state.notes:
            keep_note(state, phase, stored["notes"][phase.phase])
    return state
