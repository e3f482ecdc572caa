"""A phase goes to the module for what it produces. Here is what happens if its replies stay unusable."""

from devteam.core.errors import UnusableReply
from devteam.team.schema import Phase
from devteam.workflow import repair
from devteam.workflow.context import ChainContext
from devteam.workflow.steps.code import write_code
from devteam.workflow.steps.review import review_code
from devteam.workflow.steps.tasks import plan_tasks
from devteam.workflow.steps.tests import write_tests
from devteam.workflow.steps.text import write_text

_STEPS = {"text": write_text, "files": write_code, "checks": write_tests, "findings": review_code, "tasks": plan_tasks}


def run_phase(context: ChainContext, phase: Phase) -> None:
    state = context.state
    try:
        _STEPS[phase.produces](context, phase)
    except UnusableReply as error:
        state.fallbacks += 1
        if phase.produces == "files" and state.written:
            repair.note_unusable_attempt(state, phase.role)
        elif phase.produces in ("checks", "findings"):
            state.caveats.append(f"The {phase.role} gave no usable {phase.produces}.")
        elif phase.produces == "text" and phase.file is None and len(context.team.phases) > 1:
            context.log.notice(f"Going on without '{phase.phase}'.", warning=True)
            state.caveats.append(f"The {phase.role} gave no usable '{phase.phase}'.")
        else:
            state.abandoned = f"The {phase.role}'s replies in '{phase.phase}' stayed unusable. {error}"
        if phase.produces == "findings":
            state.review.reviewed[phase.voice] = state.head
    for run in state.runs.values():
        run.is_news = False
