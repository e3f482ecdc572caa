"""The `check` step, which runs the evidence or looks for its gaps, and the last check before the verdict."""

from contextlib import suppress

from devteam.checks.gate import headline
from devteam.checks.hardcoding import Suspect, cases_in, suspects_in
from devteam.checks.outcomes import traced_requirements
from devteam.core.errors import UnusableReply
from devteam.team.chain import Phase, RunChecks
from devteam.team.messages import literal
from devteam.workflow import repair
from devteam.workflow.context import StepContext
from devteam.workflow.state import Gaps
from devteam.workflow.steps import runs
from devteam.workflow.steps.phase import run_phase
from devteam.workflow.steps.tests import write_tests


@runs(RunChecks)
def run_checks(context: StepContext, step: RunChecks) -> None:
    if step.check == "suite":
        context.project.gate.defers_slow_suite = False
    if step.check == "strength":
        _find_gaps(context)
    else:
        _verify(context, may_wait=step.check == "all")


def last_check(context: StepContext) -> None:
    """Every chain ends here, so that the verdict rests on all the evidence and on the final code."""
    state = context.state
    state.tasks.number = None
    context.project.gate.defers_slow_suite = False
    if state.written:
        _verify(context)
        _review_critical_fixes(context)
    if state.written and state.repair.holds:
        context.target.complete(context)
    if repair.is_stuck(state):
        state.caveats.append("The repairs kept ending in the same failure, so they were stopped.")


def hardcoding_objections(context: StepContext) -> list[str]:
    """For the suspect code that the tester was asked about, and that no fresh input has cleared."""
    return [
        f"The code holds a test's answer as a literal, and no fresh input shows that it works in general: {found.code}"
        for found in _suspects(context)
        if found.code in context.state.suspected
    ]


def _verify(context: StepContext, *, may_wait: bool = False) -> None:
    """Once the evidence holds, code that spells out its answers gets fresh inputs, and a change meets its base."""
    state, target = context.state, context.target
    target.check(context)
    if not (state.written and state.repair.holds):
        return
    testers = [one.role for one in context.team.phases if one.produces == "checks" and not target.proves_findings(one)]
    if testers and (suspects := [one for one in _suspects(context) if one.code not in state.suspected]):
        state.suspected += [suspect.code for suspect in suspects]
        _try_fresh_inputs(context, testers[0], suspects)
    if state.repair.holds:
        target.compare_behaviour(context, may_wait=may_wait)


def _find_gaps(context: StepContext) -> None:
    """Gaps are requirements without a test, and planted bugs that no test catches."""
    state = context.state
    if state.written and state.repair.holds is None:
        context.target.check(context)
    state.gaps = Gaps()
    if not (strength := context.target.measure_strength(context)) and not (state.written and state.repair.holds):
        return
    requirements = traced_requirements(context.evaluate()) if context.evidence.tests.requirements else []
    untested = [requirement for requirement in requirements if not requirement.checks]
    # The tester has caught or explained the bugs that it was shown.
    survivors = [bug for bug in (strength.survivors if strength else []) if bug.identity not in state.shown_survivors]
    state.gaps = Gaps(untested=untested, survivors=survivors, planted=strength.total if strength else 0)
    if summary := headline(requirements, strength):
        context.log.detail(summary)


def _try_fresh_inputs(context: StepContext, tester: str, suspects: list[Suspect]) -> None:
    evidence = context.evidence
    context.log.notice(f"The code may only recite the tests' answers, so the {tester} tries fresh inputs.")
    before = context.project.repository.files(evidence.origin)
    known = {value for case in cases_in(evidence, context.files, before) for value in case.inputs}
    earlier = {check.id: check.title for check in context.evaluate().checks}
    titles = [title for name, title in earlier.items() if any(suspect.explains(name) for suspect in suspects)]
    prompt = literal(context.agents[tester].render("fresh_inputs", tests=titles[:10], values=sorted(known)[:200]))
    with suppress(UnusableReply):
        write_tests(context, Phase(phase="fresh_inputs", role=tester, produces="checks", prompt=prompt))
    context.target.check(context)
    cases = cases_in(evidence, context.files, before)
    fresh = [Suspect("", (case.name,)) for case in cases if not case.inputs <= known]
    passing = context.evaluate().passing - earlier.keys()
    if context.state.repair.holds and any(case.explains(name) for case in fresh for name in passing):
        evidence.tests = evidence.tests.replace(cleared=evidence.tests.cleared + [suspect.code for suspect in suspects])


def _suspects(context: StepContext) -> list[Suspect]:
    return suspects_in(context.evidence, context.files, context.project.repository.files(context.evidence.origin))


def _review_critical_fixes(context: StepContext) -> None:
    """A critical finding stays open until its reviewer has seen the fix, which the last round leaves no time for."""
    state, repository = context.state, context.project.repository
    for phase in {phase.voice: phase for phase in context.team.phases}.values():
        if state.repair.holds and any(found.raised_by == phase.voice for found in state.findings.critical):
            seen = repository.files(state.findings.reviewed.get(phase.voice))
            if any(seen.get(path) != context.files.get(path) for path in state.written):
                state.step += 1  # So that its calls get keys of their own.
                run_phase(context, phase)
