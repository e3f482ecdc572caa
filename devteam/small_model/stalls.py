"""What helps a weak model when a repair has led nowhere. It tends to copy the code that it is shown."""

from dataclasses import replace

from devteam.agent.agent import Agent
from devteam.agent.prompt import Prompt
from devteam.checks.outcomes import CheckOutcome
from devteam.small_model.cases import open_cases
from devteam.workflow.context import ChainContext
from devteam.workflow.state import State

_FRESH_TEMPERATURE = 0.3


def should_draft_afresh(state: State) -> bool:
    """Not a later task, which stands on the earlier ones, nor a small app, which has had its drafts."""
    return state.repair.stalls == 1 and not state.tasks.number and not open_cases(state)


def take_back_the_change(context: ChainContext) -> None:
    context.log.notice("The same failure came back: drafting afresh.")
    if context.changing:
        originals = {path: context.project.base_files.get(path) for path in context.state.written}
        context.commit(originals, "devteam", "Take back a change that led nowhere")


def afresh(context: ChainContext, agent: Agent, prompt: Prompt) -> Prompt:
    first = next(phase for phase in context.team.phases if phase.produces == "files")
    instruction = agent.render("draft_afresh", first_instruction=context.agents[first.role].instruction(first))
    return replace(prompt, instruction=instruction, temperature=_FRESH_TEMPERATURE)


def one_at_a_time(state: State, failures: list[CheckOutcome]) -> list[CheckOutcome]:
    stalls = state.repair.stalls
    if failures and open_cases(state):
        return [failures[stalls % len(failures)]]  # A small app's repair is likelier to work with one thing to do.
    if stalls and failures and not failures[0].from_user:
        return [failures[(stalls - 1) % len(failures)]]  # One of them may be wrong, so try each alone.
    return failures
