"""`keep: vote`: each voter sees the branches' work without its authors, and code counts the ballots."""

from collections import Counter
from dataclasses import replace
from functools import partial

from pydantic import BaseModel

from devteam.agent.answers import json_schema, parse_json
from devteam.agent.prompt import Prompt, newest_that_fit
from devteam.core.errors import UnusableReply
from devteam.core.fences import fence
from devteam.core.text import shorten
from devteam.team.messages import message
from devteam.workflow.context import StepContext
from devteam.workflow.prompt_context import notes_named
from devteam.workflow.state import Ballot, BranchOutcome, State


class Vote(BaseModel):
    reason: str
    choice: int


def options_in(context: StepContext) -> dict[int, str]:
    """The work of each branch that has any to show, by the branch's number."""
    usable = [(outcome, last) for outcome, last in context.state.finished_branches() if not last.abandoned]
    return {outcome.number: work for outcome, last in usable if (work := _work_of(context, last))}


def cast_ballot(context: StepContext, voter: str, turn: int) -> Ballot:
    branch = context.run.interruptible(voter, partial(_choose, context, voter, turn))
    return Ballot(voter=voter, branch=branch)


def count_votes(context: StepContext, fallback: BranchOutcome) -> BranchOutcome:
    """The first branch wins a tie. `fallback` is kept if no branch has anything to show."""
    state, options = context.state, options_in(context)
    candidates = [outcome for outcome, _ in state.finished_branches() if outcome.number in options]
    if len(candidates) < 2:
        winner = candidates[0] if candidates else fallback
        context.log.notice(f"{winner.name} is kept without a vote, as no other has anything to show.")
        return winner
    votes = Counter(ballot.branch for ballot in state.ballots)
    winner = max(candidates, key=lambda candidate: votes[candidate.number])
    count = ", ".join(f"{votes[candidate.number]} for {candidate.name.lower()}" for candidate in candidates)
    context.log.notice(f"The vote: {count}. {winner.name} is kept.")
    if abstained := [ballot.voter for ballot in state.ballots if ballot.branch is None]:
        state.caveats.append(f"In a vote, no usable ballot came from: {', '.join(abstained)}.")
    if sum(votes[candidate.number] == votes[winner.number] for candidate in candidates) > 1:
        state.caveats.append(f"A vote was tied ({count}), so the first of those was kept.")
    return winner


def _work_of(context: StepContext, after: State) -> str:
    """What a branch added, without the names of its phases and roles."""
    before = context.state
    parts = [text for name, text in after.notes.items() if text != before.notes.get(name)]
    parts += [f"{found.path}: {found.problem}" for found in after.findings.open if found not in before.findings.open]
    if after.tasks.planned != before.tasks.planned:
        parts += [f"{task.title}: {task.goal}" for task in after.tasks.planned]
    paths = [*after.written, *after.evidence.own_paths]
    if paths and (diff := context.project.repository.diff(before.head, after.head, paths)):
        parts.append(fence(diff, "diff"))
    return "\n\n".join(parts)


def _choose(context: StepContext, voter: str, turn: int) -> int | None:
    agent, state, options = context.agents[voter], context.state, options_in(context)
    numbers, shift = list(options), turn % len(options)
    order = numbers[shift:] + numbers[:shift]  # Models favour a place in a list, so each voter gets another order.

    def listing(limit: int) -> str:
        share = max(limit // len(order) - 20, 0)
        texts = [shorten(options[number], share) for number in order]
        return "\n\n".join(message("prompt.option", number=place, text=text) for place, text in enumerate(texts, 1))

    def parse(reply: str) -> Vote:
        if not 1 <= (vote := parse_json(Vote, reply)).choice <= len(order):
            raise UnusableReply("json", message("steps.choice", count=len(order)))
        return vote

    key, instruction = f"{state.call_prefix}-vote-{voter}", agent.render("vote", count=len(order))
    sections = {"notes": newest_that_fit(notes_named(state, state.notes)), "options": listing}
    prompt = Prompt(key, "vote", context.target.introduction(context, agent), instruction, sections=sections)
    try:
        vote = agent.ask(replace(prompt, schema=json_schema(Vote)), parse)
    except UnusableReply:
        return None
    chosen, reason = order[vote.choice - 1], shorten(vote.reason, 300)
    context.log.notice(f"The {voter} votes for branch {chosen}, which it saw as option {vote.choice}: {reason}")
    return chosen
