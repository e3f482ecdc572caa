"""Plants bugs one at a time, in a seeded order, until none is left or the time is up."""

import random
import time
from collections.abc import Sequence
from dataclasses import asdict
from difflib import SequenceMatcher
from functools import partial
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any

from devteam.checks.evaluator import Evaluator
from devteam.checks.mutation.coverage import Coverage
from devteam.checks.mutation.mutants import Mutant, mutants_in
from devteam.checks.mutation.probes import Probe, plain_probes, pytest_groups, pytest_step, run_jobs
from devteam.checks.report import Report
from devteam.core.result import Strength, Survivor
from devteam.environment.python.interpreter import NoPython
from devteam.sandbox.protocol import File, Files, digest_of
from devteam.storage.event_log import EventLog
from devteam.workspace.source import app_sources
from devteam.workspace.trees import SUFFIXES

_MOST_BUGS, _SEED = 300, 0
_SUITE_SHARE = 0.25  # Of the time. A slower suite would leave too little for the bugs, as tracing slows it further.


class StrengthMeter:
    def __init__(self, evaluator: Evaluator, log: EventLog) -> None:
        self._evaluator, self._log = evaluator, log
        self._measured: dict[str, Strength] = {}
        self._caught: dict[str, tuple[set[str], set[Mutant]]] = {}  # By the code, with the checks that did it.

    def measure(self, report: Report, files: Files, before: Files) -> Strength | None:
        """For files on which the report's checks hold, in the lines that are new since `before`. None if it is off."""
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
        new = [
            p for p, text in app_sources(files).items() if p in loaded and files[p] != before.get(p) and text.strip()
        ]
        targets, old = (
            [path for path in new if path.endswith(SUFFIXES)],
            suite.safe({p: before[p] for p in new if p in before}),
        )
        notes = [f"No bugs are planted in {', '.join(others)}."] if (others := sorted({*new} - {*targets})) else []
        mutants = [
            mutant
            for path in sorted(targets)
            for mutant in mutants_in(
                path, loaded[path].data, _new_lines(old.get(path), loaded[path]) if evidence.project.base else None
            )
        ]
        if not targets:
            return Strength(unmeasured=others, notes=notes)
        try:
            suite.provider.python.provide_pytest(is_required=True)
        except NoPython:
            return Strength(possible=len(mutants), notes=["Planting bugs needs Python in the sandbox."])
        seconds, began = suite.settings.strength_seconds, time.monotonic()
        # An installed project is imported from its own folder, and a server has one port.
        run = partial(
            run_jobs,
            suite,
            loaded,
            targets,
            notes,
            in_copies=not evidence.origin and suite.kind in ("terminal", "library"),
        )
        coverage = self._trace(report, targets, partial(run, seconds=seconds * 3 / 4), notes)
        if not coverage:
            return Strength(possible=len(mutants), notes=notes)
        random.Random(_SEED).shuffle(mutants)
        # New tests leave a caught bug caught, so the time goes to the others.
        code = digest_of({path: file for path, file in loaded.items() if path in new})
        checks, caught = self._caught.get(code, (set(), set()))
        caught = caught if checks <= report.passing else set()
        waiting = [mutant for mutant in mutants[:_MOST_BUGS] if mutant not in caught]
        jobs = [(_edit(mutant), coverage.probes_for(mutant)) for mutant in waiting]
        outcomes = run(jobs, seconds - (time.monotonic() - began)) if jobs else {}
        survives = dict.fromkeys(caught, False) | {waiting[at]: outcome["passed"] for at, outcome in outcomes.items()}
        self._caught[code] = report.passing, {mutant for mutant, has_survived in survives.items() if not has_survived}
        # Only an unbroken run of them is a fair sample, since a survivor takes the longest.
        tried = list(takewhile(survives.__contains__, mutants))
        survivors = sorted(filter(survives.__getitem__, tried), key=lambda mutant: (mutant.path, mutant.start))
        return Strength(
            caught=len(tried) - len(survivors),
            total=len(tried),
            possible=len(mutants),
            survivors=[Survivor(path=m.path, line=m.line, change=m.change) for m in survivors],
            never_loaded=[path for path in targets if not coverage.may_have_loaded(path)],
            unmeasured=others,
            notes=notes,
        )

    def _trace(
        self, report: Report, targets: Sequence[str], run: "partial[dict[int, dict[str, Any]]]", notes: list[str]
    ) -> Coverage:
        suite, environment = self._evaluator.suite, self._evaluator.environment(report.evidence)
        plain, groups = (
            list(plain_probes(report, environment, suite.kind in ("web", "page"))),
            pytest_groups(report, environment),
        )
        own = {check.id for check in report.checks if check.kind == "test"}
        if groups and suite.longest_run > suite.settings.strength_seconds * _SUITE_SHARE:
            stems = [PurePosixPath(path).stem.strip("_") for path in targets] + list(report.evidence.tests.files)
            groups = {
                group: near
                for group, tests in groups.items()
                if (near := [t for t in tests if any(stem in t.partition("::")[0] for stem in stems)])
            }
            notes.append(
                "The project's suite is slow, so only its files that are named like the changed ones were tried."
            )
        traced = [
            Probe((pytest_step(group, list(dict.fromkeys(t.partition("::")[0] for t in tests)), to_trace=True),))
            for group, tests in groups.items()
        ]
        outcomes = run([(None, [probe]) for probe in plain + traced])
        usable, coverage = {at: outcome for at, outcome in outcomes.items() if outcome["passed"]}, Coverage()
        for at in sorted(usable):
            if at < len(plain):
                coverage.add_plain(plain[at], usable[at])
            else:
                coverage.add_pytest(*list(groups.items())[at - len(plain)], own, usable[at])
        if left_out := len(plain + traced) - len(usable):
            notes.append(
                f"{left_out} of the checks met no planted bug, as they did not pass again within strength_seconds."
            )
        return coverage


def _edit(mutant: Mutant) -> dict[str, object]:
    return {name: value for name, value in asdict(mutant).items() if name in ("path", "start", "end", "text")}


def _new_lines(old: File | None, new: File) -> set[int]:
    matcher = SequenceMatcher(None, old.data.split(b"\n") if old else [], new.data.split(b"\n"))
    return {
        line + 1 for kind, _, _, start, end in matcher.get_opcodes() if kind != "equal" for line in range(start, end)
    }
