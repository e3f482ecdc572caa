"""Plants bugs one at a time, in a seeded order, until none is left or the time is up."""

import random
import time
from itertools import takewhile
from pathlib import PurePosixPath

from devteam.checks.evaluator import Evaluator
from devteam.checks.mutation.mutants import Mutant, mutants_in
from devteam.checks.mutation.probes import Coverage, Job, Probe, ProbeRunner, plain_probes, pytest_groups, pytest_step
from devteam.checks.report import Report
from devteam.core.result import Strength, Survivor
from devteam.environment.ecosystem import Suite
from devteam.environment.python.interpreter import NoPython
from devteam.sandbox.protocol import Files, digest_of
from devteam.storage.event_log import EventLog
from devteam.workspace.source import SUFFIXES, app_sources, changed_lines

_MOST_BUGS, _SEED = 300, 0
_TRACING_SHARE = 0.75  # Of the time, at most.
_SUITE_SHARE = 0.25  # Of the time. A slower suite would leave too little for the bugs, as tracing slows it further.


class StrengthMeter:
    def __init__(self, evaluator: Evaluator, log: EventLog) -> None:
        self._evaluator, self._log = evaluator, log
        self._measured: dict[str, Strength] = {}
        # For each version of the new code: the checks that passed on it, and the bugs that they caught.
        self._caught: dict[str, tuple[set[str], set[Mutant]]] = {}

    def measure(self, report: Report, files: Files, before: Files) -> Strength | None:
        """Plants bugs in the lines that are new since `before`. Returns None if the settings turn that off."""
        if not self._evaluator.suite.settings.strength_seconds:
            return None
        key = repr((self._evaluator.key(report.evidence, files), sorted(report.evidence.tests.disputed)))
        if key not in self._measured:
            self._log.progress("planting bugs")
            self._measured[key] = self._measure(report, files, before)
        return self._measured[key]

    def _measure(self, report: Report, files: Files, before: Files) -> Strength:
        suite, evidence = self._evaluator.suite, report.evidence
        loaded = suite.safe(self._evaluator.prepare(evidence, self._evaluator.as_run(evidence, files)))
        sources = [path for path, text in app_sources(files).items() if path in loaded and text.strip()]
        changed = {path: loaded[path] for path in sources if files[path] != before.get(path)}
        targets = [path for path in changed if path.endswith(SUFFIXES)]
        unmeasured = sorted(changed.keys() - targets)
        notes = [f"No bugs are planted in {', '.join(unmeasured)}."] if unmeasured else []
        if not targets:
            return Strength(unmeasured=unmeasured, notes=notes)

        old = suite.safe({path: before[path] for path in targets if path in before})
        mutants: list[Mutant] = []
        for path in sorted(targets):
            lines = changed_lines(old.get(path), loaded[path]) if evidence.project.base else None
            mutants += mutants_in(path, loaded[path].data, lines)
        random.Random(_SEED).shuffle(mutants)
        try:
            suite.provider.python.provide_pytest(is_required=True)
        except NoPython:
            return Strength(possible=len(mutants), notes=["Planting bugs needs Python in the sandbox."])

        deadline = time.monotonic() + suite.settings.strength_seconds
        # An installed project is imported from its own folder, and a server has one port.
        in_copies = not evidence.origin and suite.kind in ("terminal", "library")
        runner = ProbeRunner(suite, loaded, targets, in_copies, notes)
        coverage = self._trace(report, runner)
        if not coverage:
            return Strength(possible=len(mutants), notes=notes)
        survives = self._plant(mutants, digest_of(changed), report, coverage, runner, deadline)
        # Only an unbroken run of the shuffled bugs is a fair sample, since a survivor takes the longest.
        tried = list(takewhile(lambda mutant: mutant in survives, mutants))
        survivors = sorted((mutant for mutant in tried if survives[mutant]), key=lambda m: (m.path, m.start))
        return Strength(
            caught=len(tried) - len(survivors),
            total=len(tried),
            possible=len(mutants),
            survivors=[Survivor(path=mutant.path, line=mutant.line, change=mutant.change) for mutant in survivors],
            never_loaded=[path for path in targets if not coverage.may_have_loaded(path)],
            unmeasured=unmeasured,
            notes=notes,
        )

    def _plant(
        self, mutants: list[Mutant], code: str, report: Report, coverage: Coverage, runner: ProbeRunner, deadline: float
    ) -> dict[Mutant, bool]:
        """Whether each bug that was tried survives. `code` is a digest of the new code."""
        earlier_checks, caught = self._caught.get(code, (set(), set()))
        # New tests leave a caught bug caught, so the time goes to the others.
        survives = dict.fromkeys(caught if earlier_checks <= report.passing else (), False)
        if waiting := [mutant for mutant in mutants[:_MOST_BUGS] if mutant not in survives]:
            jobs = [Job(mutant, coverage.probes_for(mutant)) for mutant in waiting]
            for position, result in runner.run(jobs, deadline - time.monotonic()).items():
                survives[waiting[position]] = result.passed
        self._caught[code] = report.passing, {mutant for mutant in survives if not survives[mutant]}
        return survives

    def _trace(self, report: Report, runner: ProbeRunner) -> Coverage:
        """Runs each check once on the unchanged code, to see which lines it reaches."""
        suite, environment = runner.suite, self._evaluator.environment(report.evidence)
        plain = list(plain_probes(report, environment, has_server=suite.kind in ("web", "page")))
        groups = pytest_groups(report, environment)
        if groups and suite.longest_run > suite.settings.strength_seconds * _SUITE_SHARE:
            stems = [PurePosixPath(path).stem.strip("_") for path in runner.targets]
            groups = _in_files_named_like(groups, [*stems, *report.evidence.tests.files])
            runner.notes.append(
                "The project's suite is slow, so only its files that are named like the changed ones were tried."
            )
        jobs = [Job(None, [probe]) for probe in plain]
        for group, tests in groups.items():
            paths = list(dict.fromkeys(test.partition("::")[0] for test in tests))
            jobs.append(Job(None, [Probe((pytest_step(group, paths, to_trace=True),))]))

        results = runner.run(jobs, suite.settings.strength_seconds * _TRACING_SHARE)
        passed = {position: result for position, result in results.items() if result.passed}
        coverage, testers = Coverage(), {check.id for check in report.checks if check.kind == "test"}
        for position, probe in enumerate(plain):
            if position in passed:
                coverage.add_plain(probe, passed[position])
        for position, (group, tests) in enumerate(groups.items(), start=len(plain)):
            if position in passed:
                coverage.add_pytest(group, tests, testers, passed[position])
        if left_out := len(jobs) - len(passed):
            runner.notes.append(
                f"{left_out} of the checks met no planted bug, as they did not pass again within strength_seconds."
            )
        return coverage


def _in_files_named_like(groups: dict[Suite, list[str]], names: list[str]) -> dict[Suite, list[str]]:
    kept: dict[Suite, list[str]] = {}
    for suite, tests in groups.items():
        for test in tests:
            if any(name in test.partition("::")[0] for name in names):
                kept.setdefault(suite, []).append(test)
    return kept
