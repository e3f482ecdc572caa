"""Runs the delivered files as their user will: all tests together, by the project's own test command."""

from contextlib import suppress
from dataclasses import replace

from devteam.checks.comparison import covers, successors
from devteam.checks.evaluator import Evaluator, missing_test
from devteam.checks.evidence import Evidence
from devteam.checks.flakes import MOST_REPEATS, failures_on_repeat
from devteam.checks.outcomes import CheckOutcome, status_of
from devteam.checks.runners.results import WHOLE_RUN, TestRun
from devteam.checks.runners.tests import PLAIN_COMMAND
from devteam.environment.detect import PYTEST, Suite
from devteam.environment.python.interpreter import NoPython
from devteam.run.result import CheckKind
from devteam.sandbox.protocol import Files
from devteam.workspace.paths import is_runnable_test

_TOGETHER = "(all tests together)"
_REPEATS_AFTER_A_REPAIR = 2


def run_together(evaluator: Evaluator, evidence: Evidence, files: Files) -> TestRun | None:
    """None if there is no test to run."""
    loaded = evaluator.prepare(evidence, evaluator.shareable(evidence, files))
    tests = evaluator.suite.project_tests
    tests = replace(tests, environment=replace(tests.environment, suites=_suites(evaluator, evidence, files)))
    # A new app's tests must not count as a slow suite of the user's.
    return tests.all(loaded, "existing" if evidence.origin else "command") if tests.environment.suites else None


def faults_of(evaluator: Evaluator, evidence: Evidence, files: Files, run: TestRun) -> list[CheckOutcome]:
    """Each test of the run that is new or passed at the base, and does not pass."""
    required = [name for name in evidence.existing if name not in evidence.retired]
    renamed = successors(required, run)
    faults = [test for test in run.tests.values() if not test.passed]
    faults += [run.as_one_check(WHOLE_RUN, "existing")] if run.ended_badly else []
    if faults and evidence.base and (baseline := evaluator.project_tests(evidence, evidence.base)):
        faults = [test for test in faults if test.id in required or not _failed_before(test, baseline, run)]
    if old := [test for test in faults if test.id in required and test.ran]:
        flaky = evaluator.flaky_among(evidence, old, evaluator.shareable(evidence, files))
        faults = [test for test in faults if test.id not in flaky]
    if evidence.is_named_as_now and not faults:
        faults = [missing_test(name, run) for name in required if renamed.get(name) not in run.tests]
    return [_as_fault(test, "existing" if test.id in renamed.values() else "test") for test in faults]


def relapses(evaluator: Evaluator, evidence: Evidence, files: Files, repaired: set[str]) -> list[CheckOutcome]:
    """Repeats the tests that failed on earlier versions, since one that passes now may only have been lucky."""
    if not (names := repaired - evaluator.flaky):
        return []
    loaded = evaluator.prepare(evidence, evaluator.shareable(evidence, files))
    times = MOST_REPEATS if names & evaluator.unsteady else _REPEATS_AFTER_A_REPAIR
    failed = list(failures_on_repeat(evaluator.suite, loaded, names, times))
    evaluator.unsteady |= {test.id for test in failed}
    remark = "It fails now and then, so the code is unreliable."
    return [replace(_as_fault(test, "test"), details=f"{remark}\n{test.details}") for test in failed]


def _suites(evaluator: Evaluator, evidence: Evidence, files: Files) -> list[Suite]:
    """The project's, and any more that its new tests need."""
    environment, before = evaluator.environment(evidence), evaluator.repository.files(evidence.origin)
    suites = list(environment.suites_with_tests)
    for path in [path for path in files if is_runnable_test(path) and path not in before]:
        suite = environment.suite_for(path)
        if not suite and path.endswith(".py") and _has_python(evaluator):
            suite = Suite(environment.folder, PYTEST, "", "pytest")
        elif not suite and not path.endswith(".py") and (command := evidence.app.test_command):
            suite = Suite(environment.folder, PLAIN_COMMAND, command, command)
        if suite and all((suite.folder, suite.command) != (other.folder, other.command) for other in suites):
            suites.append(replace(suite, tests=(path,)))
    return suites


def _has_python(evaluator: Evaluator) -> bool:
    with suppress(NoPython):
        return bool(evaluator.suite.provider.interpreter)
    return False


def _failed_before(test: CheckOutcome, baseline: TestRun, run: TestRun) -> bool:
    if test.id == WHOLE_RUN and baseline.ended_badly:
        return True
    failed = [name for name, old in baseline.tests.items() if not old.passed]
    if test.id in successors(failed, run).values():
        return True
    return any(covers(old, test.id) for old in baseline.not_run if not baseline.passing or WHOLE_RUN not in old.id)


def _as_fault(test: CheckOutcome, kind: CheckKind) -> CheckOutcome:
    """Under an id of its own, as the same test may pass alone, and no dispute can set it aside."""
    details = f"This fails when all the project's tests run together.\n{test.details}"
    status = status_of(False, test.crashed)
    return CheckOutcome(f"{_TOGETHER}::{test.id}", kind, f"{test.title} {_TOGETHER}", status, details, test.source)
