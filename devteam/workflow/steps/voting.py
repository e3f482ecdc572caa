"""`keep: vote`: each voter sees the options without their authors, and code counts the ballots."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

from pydantic import BaseModel

from devteam.agent.answers import json_schema, parse_json
from devteam.agent.prompt import Prompt, newest_that_fit
from devteam.checks.report import Report
from devteam.core.errors import UnusableReply
from devteam.core.fences import fence
from devteam.core.text import shorten
from devteam.team.schema import Parallel
from devteam.workflow.context import ChainContext
from devteam.workflow.prompt_context import notes_named
from devteam.workflow.state import State
from devteam.workflow.threads import side_by_side


@dataclass(frozen=True, eq=False)
class Candidate:
    number: int
    name: str
    state: State
    report: Report | None


class Ballot(BaseModel):
    reason: str
    choice: int


def vote(context: ChainContext, step: Parallel, candidates: list[Candidate]) -> Candidate:
    options = {candidate: work for candidate in candidates if (work := _work_of(context, candidate.state))}
    if len(options) < 2:
        winner = next(iter(options), candidates[0])
        context.log.notice(f"{winner.name} is kept without a vote, as no other has anything to show.")
        return winner
    voters = context.team.voters_in(step)
    ballots = side_by_side({name: partial(_ballot, context, name, options, at) for at, name in enumerate(voters)})
    votes = Counter(filter(None, ballots))
    winner = max(options, key=votes.__getitem__)
    count = ", ".join(f"{votes[candidate]} for {candidate.name.lower()}" for candidate in options)
    context.log.notice(f"The vote: {count}. {winner.name} is kept.")
    if abstained := [name for name, ballot in zip(voters, ballots, strict=True) if not ballot]:
        context.state.caveats.append(f"In a vote, no usable ballot came from: {', '.join(abstained)}.")
    if sum(votes[candidate] == votes[winner] for candidate in options) > 1:
        context.state.caveats.append(f"A vote was tied ({count}), so the first of those was kept.")
    return winner


def _work_of(context: ChainContext, after: State) -> str:
    """Without the names of its phases and roles."""
    before = context.state
    parts = [text for name, text in after.notes.items() if text != before.notes.get(name)]
    parts += [
        f"{found.path}: {found.problem}" for found in after.review.findings if found not in before.review.findings
    ]
    if after.tasks.planned != before.tasks.planned:
        parts += [f"{task.title}: {task.goal}" for task in after.tasks.planned]
    paths = [*after.written, *after.evidence.own_paths]
    if paths and (diff := context.project.repository.diff(before.head, after.head, paths)):
        parts.append(fence(diff, "diff"))
    return "\n\n".join(parts)


def _ballot(context: ChainContext, voter: str, options: dict[Candidate, str], turn: int) -> Candidate | None:
    # Models favour a place in a list, so each voter gets another order.
    agent, state, shift = context.agents[voter], context.state, turn % len(options)
    order = [*list(options)[shift:], *list(options)[:shift]]

    def shown(limit: int) -> str:
        share = limit // len(order) - 20
        return "\n\n".join(
            f"### Option {at}\n{shorten(options[one], max(share, 0))}" for at, one in enumerate(order, 1)
        )

    def parse(reply: str) -> Ballot:
        if not 1 <= (ballot := parse_json(Ballot, reply)).choice <= len(order):
            raise UnusableReply("json", f"The choice must be a number from 1 to {len(order)}.")
        return ballot

    sections = {"notes": newest_that_fit(notes_named(state, state.notes)), "options": shown}
    instruction = agent.render("vote", count=len(order))
    prompt = Prompt(f"{state.place}-vote-{voter}", "vote", context.introduction(agent), instruction, sections=sections)
    try:
        ballot = agent.ask(replace(prompt, schema=json_schema(Ballot)), parse)
    except UnusableReply:
        return None
    chosen, reason = order[ballot.choice - 1], shorten(ballot.reason, 300)
    context.log.notice(
        f"The {voter} votes for branch {chosen.number}, which it saw as option {ballot.choice}: {reason}"
    )
    return chosen
