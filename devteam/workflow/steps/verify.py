"""The `check` step. Once the evidence holds, code that spells out its answers must also pass inputs it has not met."""

from contextlib import suppress

from devteam.checks.hardcoding import Suspect, cases_in, suspects_in
from devteam.core.errors import UnusableReply
from devteam.team.schema import Phase
from devteam.team.templates import literal
from devteam.workflow import repair
from devteam.workflow.context import ChainContext
from devteam.workflow.steps.tests import write_tests


def verify(context: ChainContext) -> None:
    state = context.state
    repair.check(context)
    if not (state.written and state.repair.holds and (tester := _tester(context))):
        return
    if suspects := [suspect for suspect in _suspects(context) if suspect.code not in state.suspected]:
        state.suspected += [suspect.code for suspect in suspects]
        _try_fresh_inputs(context, tester, suspects)


def hardcoding_objections(context: ChainContext) -> list[str]:
    """For the suspect code that the tester was asked about, and that no fresh input has cleared."""
    return [
        f"The code holds a test's answer as a literal, and no fresh input shows that it works in general: {found.code}"
        for found in _suspects(context)
        if found.code in context.state.suspected
    ]


def _try_fresh_inputs(context: ChainContext, tester: str, suspects: list[Suspect]) -> None:
    evidence = context.state.evidence
    context.log.notice(f"The code may only recite the tests' answers, so the {tester} tries fresh inputs.")
    cases = cases_in(evidence, context.files)
    known = {value for case in cases for value in case.inputs}
    shown = {check.id: check.title for check in context.evaluate().checks}
    names = [title for name, title in shown.items() if any(suspect.explains(name) for suspect in suspects)]
    prompt = literal(context.agents[tester].render("fresh_inputs", tests=names[:10], values=sorted(known)[:200]))
    with suppress(UnusableReply):
        write_tests(context, Phase(phase="fresh_inputs", role=tester, produces="checks", prompt=prompt))
    repair.check(context)
    fresh = [Suspect("", (case.name,)) for case in cases_in(evidence, context.files) if not case.inputs <= known]
    passing = context.evaluate().passing - shown.keys()
    if context.state.repair.holds and any(case.explains(name) for case in fresh for name in passing):
        evidence.tests.cleared += [suspect.code for suspect in suspects]


def _tester(context: ChainContext) -> str | None:
    return next((phase.role for phase in context.team.phases if phase.produces == "checks"), None)


def _suspects(context: ChainContext) -> list[Suspect]:
    evidence = context.state.evidence
    return suspects_in(evidence, context.files, context.project.repository.files(evidence.origin))
