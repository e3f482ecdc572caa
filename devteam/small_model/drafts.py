"""Draws rival drafts until one wins. A weak model seldom repairs its code, but often gets it right in another try."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from devteam.agent.agent import Agent
from devteam.agent.dialogue import answer_in
from devteam.agent.prompt import Prompt
from devteam.core.errors import UnusableReply
from devteam.core.fences import fence
from devteam.small_model import is_small
from devteam.small_model.cases import open_cases
from devteam.small_model.contest import Contest
from devteam.small_model.parts.drawing import Combination, PartWriter
from devteam.small_model.parts.functions import wiring_in
from devteam.small_model.parts.outline import outline_of
from devteam.team.schema import Phase
from devteam.workflow.context import StepContext
from devteam.workflow.state import State
from devteam.workspace.repository import Changes

_RIVALS_TEMPERATURE = 0.3
_PARTS_TEMPERATURES = (0.35, 0.55)  # By round.
Reader = Callable[[str], Changes]


def wants_drafts(state: State, phase: Phase) -> bool:
    return phase.drafts > 1 and not state.written and not state.tasks.current and bool(open_cases(state))


def best_draft(context: StepContext, phase: Phase, first: Prompt, read: Reader) -> Changes:
    """Whole drafts follow those from parts only if none of these holds on the user's examples."""
    contest, agent = Contest(context, phase), context.agents[phase.role]
    programs: dict[int, str] = {}
    at_once = 1 if phase.partner else agent.most_draws
    if phase.parts and at_once > 1 and is_small(agent.role) and (outline := outline_of(context.evidence)):
        programs = _enter_parts(context, contest, PartWriter(context, agent, first, outline), read)
    if not contest.best or contest.best.users_failures:
        most = min(at_once, phase.drafts) if contest.best else phase.drafts
        for number in range(1, most + 1, at_once):
            prompt = _rival_prompt(agent, replace(first, draws=min(at_once, most + 1 - number)), number)
            for changes in agent.draw(prompt, read) if prompt.draws > 1 else ():
                contest.enter(changes)
            contest.judge()
            if prompt.draws == 1 or not contest.best:
                _enter_one(context, phase, contest, _rival_prompt(agent, first, number), read)
            if contest.is_won:
                break
    assert contest.best
    context.state.drafts.wiring = wiring_in(programs.get(contest.best.number, ""))
    context.state.drafts.has_tried_parts = bool(programs)
    return contest.close()


def _enter_one(context: StepContext, phase: Phase, contest: Contest, prompt: Prompt, read: Reader) -> None:
    try:
        contest.enter(answer_in(phase, context.agents, prompt, read))
    except UnusableReply:
        if not contest.best:
            raise
    contest.judge()


def _enter_parts(context: StepContext, contest: Contest, writer: PartWriter, read: Reader) -> dict[int, str]:
    """Returns the programs that entered, by their numbers."""
    entered: dict[int, Combination] = {}

    def enter(combination: Combination, *, votes: bool) -> None:
        if votes or combination not in entered.values():
            reply = f"{context.evidence.entry}\n{fence(writer.program(combination), 'python')}"
            with suppress(UnusableReply):
                entered[contest.enter(read(reply), votes=votes)] = combination

    for temperature in _PARTS_TEMPERATURES:
        for combination in writer.draw(temperature):
            enter(combination, votes=True)
        contest.judge()
        if contest.best and not contest.best.users_failures and not contest.is_won:
            for validator in writer.validators:
                enter((entered[contest.best.number][0], validator), votes=False)
            contest.judge()
        if contest.is_won:
            break
    return {number: writer.program(combination) for number, combination in entered.items()}


def _rival_prompt(agent: Agent, first: Prompt, number: int) -> Prompt:
    """Each way of asking has its own blind spots, so the drafts take turns among several."""
    if first.draws > 1:
        first = agent.warmed(replace(first, key=f"{first.key}-batch"), _RIVALS_TEMPERATURE)
    if number == 1:
        return first
    # A slip in the notes would otherwise reach every draft.
    sections = {name: section for name, section in first.sections.items() if name != "notes" or number % 2}
    form = f"{first.form}\n{agent.render('approach', number=number)}".strip()
    return agent.warmed(replace(first, key=f"{first.key}-{number}", sections=sections, form=form), _RIVALS_TEMPERATURE)
