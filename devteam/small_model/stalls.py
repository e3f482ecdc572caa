"""What helps a weak model when a repair has led nowhere. It tends to copy the code that it is shown."""

from collections.abc import Callable
from dataclasses import replace

from devteam.agent.agent import PromptBuilder
from devteam.agent.overview import Overview
from devteam.agent.prompt import Prompt
from devteam.checks.outcomes import CheckOutcome
from devteam.small_model import is_small
from devteam.small_model.cases import open_cases
from devteam.team.schema import Role
from devteam.workflow.context import StepContext
from devteam.workflow.state import State

_FRESH_TEMPERATURE = 0.3


def has_had_enough_tries(state: State) -> bool:
    """An app that was built from parts has been drawn many times already, so one stall ends its repairs."""
    return state.drafts.has_tried_parts and state.repair.stalls > 0


def failures_to_show(state: State, role: Role, failures: list[CheckOutcome]) -> list[CheckOutcome]:
    """A weak model is shown one failure at a time, and another after each stall."""
    stalls = state.repair.stalls
    if not (failures and is_small(role)):
        return failures
    if open_cases(state):
        return [failures[stalls % len(failures)]]
    if stalls and not failures[0].from_user:
        return [failures[(stalls - 1) % len(failures)]]  # One of the tester's tests may be wrong, so try each alone.
    return failures


def fresh_draft(
    context: StepContext,
    builder: PromptBuilder,
    prompt_for: Callable[[PromptBuilder], Prompt],
    overview: Callable[[], Overview],
) -> Prompt | None:
    """After its first stall, a weak model starts again without seeing its code. This takes back a change to a project.

    None for a later task, which stands on the earlier ones, and for a small app, which has had its drafts.
    """
    state, agent = context.state, builder.agent
    first = next(phase for phase in context.team.phases if phase.produces == "files")
    if not (is_small(agent.role) and state.repair.stalls == 1 and state.evidence.spec):
        return None
    if state.tasks.number or open_cases(state):
        return None
    context.log.notice("The same failure came back: drafting afresh.")
    sections = {name: section for name, section in builder.sections.items() if name != "files"}
    if context.project.base:
        originals = {path: context.project.base_files.get(path) for path in state.written}
        context.commit(originals, "devteam", "Take back a change that led nowhere")
        sections["files"] = overview().contents
    # The reply has the form of a first draft, although the prompt still shows the failures.
    prompt = prompt_for(replace(builder, sections={name: sections[name] for name in sections.keys() - {"failures"}}))
    instruction = agent.render("draft_afresh", first_instruction=context.agents[first.role].instruction(first))
    return replace(prompt, sections=sections, instruction=instruction, temperature=_FRESH_TEMPERATURE)
