"""Reviewers keep the user's words on a dismissed finding, and the base branch's. Never the change's or a model's."""

from devteam.memory.store import Kind, Record
from devteam.review.context import ReviewContext
from devteam.review.findings import lines_by_fingerprint


def remember_dismissals(context: ReviewContext) -> None:
    job = context.job
    reviewers = list(dict.fromkeys(phase.role for phase in context.phases("findings")))

    def keep(owner: str, kind: Kind, text: str) -> None:
        memory = context.run.agents.memory
        memory.remember(Record(owner=owner, project=memory.project, kind=kind, text=text[:4_000], sources=["the user"]))

    for name in job.dismiss:
        keep(reviewers[0], "note", f"Dismissed finding {name}")
        place, reason = _place_of(context, name), job.dismissal_reasons.get(name)
        for agent in [context.run.agents[role] for role in reviewers if place or reason]:
            if agent.learns:
                keep(agent.name, "lesson", agent.render("dismissal", place=place, reason=reason))


def _place_of(context: ReviewContext, fingerprint: str) -> str:
    """Only a line that the base branch has."""
    for change in context.diff(context.job.head).files.values():
        if line := lines_by_fingerprint(change.path, context.text(context.job.trusted, change.path)).get(fingerprint):
            return f"`{line[:120]}` in {change.path}"
    return ""
