"""Runs the delivered files as their user will: all tests together, by the project's own test command."""

import re
import sys
from contextlib import suppress
from dataclasses import replace

from devteam.checks.baseline import covers, successors
from devteam.checks.evaluator import Evaluator, missing_test
from devteam.checks.evidence import Evidence
from devteam.checks.flakes import MOST_REPEATS, failures_on_repeat
from devteam.checks.outcomes import CheckOutcome, status_of
from devteam.checks.project_tests import ProjectTests
from devteam.checks.runners.results import WHOLE_RUN, TestRun
from devteam.checks.runners.tests import PLAIN_COMMAND
from devteam.core.result import CheckKind
from devteam.environment.detect import PYTEST, USUAL_IMPORT_PATHS, Suite, detect
from devteam.environment.manifests import NODE_MANIFEST, text_at
from devteam.environment.python.interpreter import NoPython
from devteam.sandbox.own_pytest import PYTESTS_PACKAGES
from devteam.sandbox.protocol import File, Files
from devteam.workspace.paths import is_runnable_test, is_test_path
from devteam.workspace.source import app_sources

_TOGETHER = "(all tests together)"
_REPEATS = 3
_CHANCE = re.compile(rb"\b(set\(|frozenset|random|shuffle|uuid|[tT]hread)|(?<!['\"])\{\w[^{}:\n]* for ")


def run_together(evaluator: Evaluator, evidence: Evidence, files: Files) -> TestRun | None:
    """None if there is no test to run, or if the run could show nothing new."""
    if _has_only_sessions(evidence, files):
        return None
    loaded = evaluator.prepare(evidence, evaluator.shareable(evidence, files))
    tests = _as_delivered(evaluator, evidence, files)
    # A new app's tests must not count as a slow suite of the user's.
    return tests.all(loaded, "existing" if evidence.origin else "command") if tests.environment.suites else None


def users_import_paths(baseline: TestRun, files: Files, evidence: Evidence) -> tuple[str, ...]:
    """The folders that a new test may import from: those that the project's own tests show to be on the path."""
    if (
        evidence.project.suite_command
        or baseline.not_run
        or not any(test.path.endswith(".py") for test in baseline.tests.values())
    ):
        return USUAL_IMPORT_PATHS
    # `python -m` puts the current folder on the path.
    is_run_as_module = any(
        re.search(rb"-m +(pytest|unittest)|import unittest|from unittest import TestCase", file.data)
        for file in files.values()
    )
    return tuple(
        path for path in USUAL_IMPORT_PATHS if path in baseline.import_paths or (path == "." and is_run_as_module)
    )


def faults_of(evaluator: Evaluator, evidence: Evidence, files: Files, run: TestRun) -> list[CheckOutcome]:
    """Each test of the run that is new or passed at the base, and does not pass."""
    required = [name for name in evidence.baseline.existing if name not in evidence.user.retired]
    renamed = successors(required, run)
    is_only_empty = run.outcome.exit_code == 0 and not (required or run.quit_early)  # As when every test is skipped.
    faults = [test for test in run.tests.values() if not (test.passed or (is_only_empty and WHOLE_RUN in test.id))]
    faults += [run.as_one_check(WHOLE_RUN, "existing")] if run.ended_badly else []
    if faults and evidence.project.base and (baseline := evaluator.project_tests(evidence, evidence.project.base)):
        faults = [test for test in faults if test.id in required or not _failed_before(test, baseline, run)]
    if old := [test for test in faults if test.id in required and test.ran]:
        flaky = evaluator.flaky_among(evidence, old, evaluator.shareable(evidence, files))
        faults = [test for test in faults if test.id not in flaky]
    if not faults:
        faults = [missing_test(name, run) for name in required if renamed.get(name) not in run.tests]
    return [_as_fault(test, "existing" if test.id in renamed.values() else "test") for test in faults]


def idle_tests(evidence: Evidence, files: Files, run: TestRun) -> list[str]:
    """Sentences for the verdict on the tests that the project's own command does not run."""
    found = {name.partition("::")[0] for name in [*run.tests, *run.skipped]}
    missed = sorted(filter(is_runnable_test, evidence.own_paths & files.keys() - found)) if run.names_files else []
    new_files = evidence.own_paths - evidence.tests.extended.keys()
    skipped = sorted(
        name for name in run.skipped - evidence.tests.disputed.keys() if name.partition("::")[0] in new_files
    )
    old = len(run.skipped - {*skipped, *evidence.tests.disputed})
    sentences = [f"The project's test command does not find {', '.join(missed)}."] if missed else []
    sentences += [f"{old} of the project's tests are skipped."] if old and evidence.origin else []
    return sentences + ([f"These new tests are skipped: {', '.join(skipped[:5])}."] if skipped else [])


def relapses(
    evaluator: Evaluator, evidence: Evidence, files: Files, run: TestRun, failed_earlier: set[str]
) -> list[CheckOutcome]:
    """Repeats the tests that may only have been lucky.

    Those are the ones that failed on earlier versions, and the new ones if the change brings in chance.
    """
    before = evaluator.repository.files(evidence.project.base)
    names = evaluator.unsteady | (
        failed_earlier if evidence.project.base else set()
    )  # In a new app, most tests failed once.
    for path in files.keys() - evidence.own_paths:
        old = before.get(path, File(b""))
        if files[path] != old and len(_CHANCE.findall(files[path].data)) > len(_CHANCE.findall(old.data)):
            names |= {name for name, test in run.tests.items() if test.path in evidence.own_paths}
    if not (names := names.intersection(run.passing) - evaluator.flaky):
        return []
    loaded = evaluator.prepare(evidence, evaluator.shareable(evidence, files))
    times = MOST_REPEATS if names & evaluator.unsteady else _REPEATS
    failed = list(failures_on_repeat(evaluator.suite, loaded, names, times, _as_delivered(evaluator, evidence, files)))
    evaluator.unsteady |= {test.id for test in failed}
    remark = "It fails now and then, so the code is unreliable."
    return [replace(_as_fault(test, "test"), details=f"{remark}\n{test.details}") for test in failed]


def _has_only_sessions(evidence: Evidence, files: Files) -> bool:
    """Each session of a new terminal app has run already, in a copy of its own, which is how it ships too."""
    if (
        evidence.origin
        or evidence.tests.files
        or evidence.tests.disputed
        or evidence.app.kind not in (None, "terminal")
    ):
        return False
    others = files.keys() - evidence.own_paths
    modules = {path.partition("/")[0].removesuffix(".py") for path in others}
    if NODE_MANIFEST in files or any(_CHANCE.search(text.encode()) for text in app_sources(files).values()):
        return False
    return not any(map(is_test_path, others)) and modules.isdisjoint({*sys.stdlib_module_names, *PYTESTS_PACKAGES})


def _as_delivered(evaluator: Evaluator, evidence: Evidence, files: Files) -> ProjectTests:
    tests = evaluator.suite.project_tests
    return replace(tests, environment=replace(tests.environment, suites=_suites(evaluator, evidence, files)))


def _suites(evaluator: Evaluator, evidence: Evidence, files: Files) -> list[Suite]:
    """The project's, as the delivered files define them, and any more that its new tests need."""
    environment, before = evaluator.environment(evidence), evaluator.repository.files(evidence.origin)
    if evidence.origin:
        submodules = evaluator.repository.submodules(evidence.origin)
        environment = detect(
            files,
            evidence.project.folder,
            test_command=evidence.project.suite_command,
            installs=False,
            submodules=submodules,
        )
    suites = list(environment.suites_with_tests)
    if not evidence.origin and '"test"' in text_at(files, "", NODE_MANIFEST):
        suites += [suite for suite in detect(files, "", installs=False).suites if suite.framework != PYTEST]
    for path in [path for path in files if is_runnable_test(path) and path not in before]:
        suite = environment.suite_for(path)
        if not suite and path.endswith(".py") and _has_python(evaluator):
            suite = Suite(environment.folder, PYTEST, "", "pytest")
        elif not suite and not path.endswith(".py") and (command := evidence.app.test_command):
            suite = Suite(environment.folder, PLAIN_COMMAND, command, command)
        if suite and all((suite.folder, suite.command) != (other.folder, other.command) for other in suites):
            suites.append(replace(suite, tests=(path,)))
    # Every other run has one order of sets, and the user's will have another.
    return [replace(suite, import_paths=evidence.baseline.import_paths, hash_seed=1) for suite in suites]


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
