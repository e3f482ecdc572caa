"""The step that finds what the evidence misses: requirements without a test, and planted bugs that survive."""

from devteam.checks.mutation_score import headline
from devteam.checks.report import traced_requirements
from devteam.workflow import repair
from devteam.workflow.context import ChainContext
from devteam.workflow.state import Gaps


def find_gaps(context: ChainContext) -> None:
    state = context.state
    if state.written and state.repair.holds is None:
        repair.check(context)
    state.gaps = Gaps()
    if not state.written or context.evaluate().failing:
        return
    requirements, strength = traced_requirements(context.evaluate()), context.measure_strength()
    state.gaps.untested = [requirement for requirement in requirements if not requirement.checks]
    state.gaps.survivors = strength.survivors if strength else []
    if found := headline(requirements, strength):
        context.log.notice(found)
