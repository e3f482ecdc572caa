"""Nobody knows a case's right answer, but no version of the code may crash on it."""

from collections.abc import Iterable

from devteam.checks.odd_inputs import odd_inputs
from devteam.small_model.cases import open_cases
from devteam.spec.sessions import UNLESS_IT_CRASHES, Command
from devteam.team.profiles import leading_role
from devteam.workflow.context import ChainContext
from devteam.workflow.state import State
from devteam.workspace.paths import unused_path

_CASES_FILE = "tests/test_cases.py"
_MOST_AT_ONCE = 6


def cases_to_survive(state: State) -> list[str]:
    return list(dict.fromkeys(open_cases(state) + odd_inputs(state.evidence)))


def keep_a_crash_as_a_test(context: ChainContext) -> None:
    """One such test is enough to keep the run from passing. A capable model can repair several at once."""
    state, cases = context.state, cases_to_survive(context.state)
    if not (state.written and cases) or state.tasks.has_more:
        return
    results = context.project.evaluator.try_cases(state.evidence, context.files, cases)
    tests = [Command(line=case + UNLESS_IT_CRASHES) for case, result in results.items() if not result]
    known = list(state.evidence.examples_by_id().values())
    if new := [test for test in tests if [test] not in known]:
        commit_case_tests(
            context,
            new[: 1 if leading_role(context.team).profile == "small" else _MOST_AT_ONCE],
            "devteam",
            "Test a case that crashed",
        )


def name_a_crash(context: ChainContext) -> None:
    """A team that never repairs is judged on the given evidence alone, but its user should know."""
    evidence = context.state.evidence
    if (
        context.changing
        or evidence.project.tries_odd_inputs
        or not evidence.project.fixtures_file
        or context.evaluate().failing
    ):
        return
    cases = odd_inputs(evidence.with_project(tries_odd_inputs=True))
    results = context.project.evaluator.try_cases(evidence, context.files, cases) if cases else {}
    for case in [case for case, result in results.items() if not result][:1]:
        context.state.caveats.append(f"It crashes on `{case}`, which this team has no step to repair.")


def commit_case_tests(context: ChainContext, tests: Iterable[Command], author: str, message: str) -> None:
    sessions = context.state.evidence.tests.sessions
    path = next((path for path in sessions if path.startswith(_CASES_FILE.removesuffix(".py"))), None)
    sessions.setdefault(path or unused_path(_CASES_FILE, context.taken_paths), []).extend([[test]] for test in tests)
    context.commit_tests(author, message)
