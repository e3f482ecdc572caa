"""Tries a new app on inputs whose right answers nobody knows. Whatever they are, it must not crash."""

from collections.abc import Iterable

from devteam.checks.odd_inputs import odd_inputs
from devteam.small_model.cases import open_cases
from devteam.spec.sessions import UNLESS_IT_CRASHES, Command
from devteam.team.profiles import leading_role, limits_of
from devteam.workflow.context import StepContext
from devteam.workflow.state import State
from devteam.workspace.paths import unused_path

_CASES_FILE = "tests/test_cases.py"


def cases_to_survive(state: State) -> list[str]:
    return list(dict.fromkeys(open_cases(state) + odd_inputs(state.evidence)))


def keep_crashes_as_tests(context: StepContext) -> None:
    state, cases = context.state, cases_to_survive(context.state)
    if not (state.written and cases) or state.tasks.has_more:
        return
    results = context.project.evaluator.try_cases(state.evidence, context.files, cases)
    tests = [Command(line=case + UNLESS_IT_CRASHES) for case, result in results.items() if not result]
    known = list(state.evidence.examples_by_id().values())
    if new := [test for test in tests if [test] not in known]:
        most = limits_of(leading_role(context.team)).crashes_at_once
        commit_case_tests(context, new[:most], "devteam", "Test a case that crashed")


def name_a_crash(context: StepContext) -> None:
    """A team that never repairs is judged on the given evidence alone, but its user should know of a crash."""
    evidence = context.evidence
    if evidence.project.tries_odd_inputs or not evidence.project.fixtures_file or context.evaluate().failing:
        return
    cases = odd_inputs(evidence.with_project(tries_odd_inputs=True))
    results = context.project.evaluator.try_cases(evidence, context.files, cases) if cases else {}
    if case := next((case for case, result in results.items() if not result), None):
        context.state.caveats.append(f"It crashes on `{case}`, which this team has no step to repair.")


def commit_case_tests(context: StepContext, tests: Iterable[Command], author: str, message: str) -> None:
    evidence = context.evidence
    ours = [path for path in evidence.tests.sessions if path.startswith(_CASES_FILE.removesuffix(".py"))]
    path = ours[0] if ours else unused_path(_CASES_FILE, context.taken_paths)
    for test in tests:
        evidence.tests = evidence.tests.with_session(path, [[test]])
    context.target.commit_tests(context, author, message)
