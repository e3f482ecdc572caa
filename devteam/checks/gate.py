"""The gate: the one place that decides `passed`, for `build`, `change`, `review --fix` and `check`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from devteam.checks.baseline import covers, may_be_about
from devteam.checks.dependencies import dependency_faults
from devteam.checks.edited_evidence import edited_evidence
from devteam.checks.evaluator import Evaluator
from devteam.checks.evidence import Evidence
from devteam.checks.hardcoding import Suspect, suspects_in
from devteam.checks.mutation.meter import StrengthMeter
from devteam.checks.mutation_score import appraise
from devteam.checks.old_failures import remark_on_old_failures
from devteam.checks.outcomes import CheckOutcome
from devteam.checks.package_contents import package_faults
from devteam.checks.report import Report
from devteam.checks.runners.startup import NO_SERVER
from devteam.checks.whole_suite import faults_of, idle_tests, relapses, run_together
from devteam.core.events import Checked
from devteam.core.result import Result, Tally
from devteam.sandbox.protocol import File, Files, digest_of
from devteam.spec.request_kind import kind_of_request, may_be_about_comments
from devteam.storage.event_log import EventLog
from devteam.workspace.paths import is_test_path
from devteam.workspace.privacy import private_files
from devteam.workspace.source import app_sources
from devteam.workspace.trees import without_comments

_NOT_SHOWN = (
    "Nothing shows that the change does what was asked: no test fails before it and passes after it. Add an example "
    'or a --check. If no behaviour is meant to change, say "without changing behaviour" in the request.'
)


@dataclass(frozen=True)
class Delivery:
    """What is put to the gate.

    `written` are the paths that roles changed as code. `objections` are the caller's own reasons to fail it, such as
    an open finding. A repair of a review's findings `is_proven` by those, and needs no request.
    """

    evidence: Evidence
    files: Files
    written: Collection[str] = ()
    objections: Sequence[str] = ()
    is_proven: bool = False


class Gate:
    def __init__(self, evaluator: Evaluator, log: EventLog) -> None:
        self._evaluator, self._log = evaluator, log
        self.strength = StrengthMeter(evaluator, log)
        self._faults: dict[str, list[CheckOutcome]] = {}
        self._remarks: dict[str, list[str]] = {}
        self._announced: set[tuple[str, bool, int]] = set()

    def evaluate(self, evidence: Evidence, files: Files) -> Report:
        """Runs each piece of evidence. If all hold, it then tries the files as their user will get them."""
        report = self._evaluator.evaluate(evidence, files)
        if report.failing or report.deferred:
            return report
        if (key := self._key(evidence, files)) not in self._faults:
            self._log.progress("running all the tests together")
            self._faults[key] = self._faults_as_delivered(report, files, key)
        return replace(report, checks=[*report.checks, *self._faults[key]])

    def evaluate_commit(self, evidence: Evidence, files: Files, commit: str | None) -> Report:
        """Also logs the outcomes, once."""
        report = self.evaluate(evidence, files)
        if (
            key := (self._evaluator.key(evidence, files), not report.deferred, len(report.checks))
        ) not in self._announced:
            self._announced.add(key)
            self._log.emit(Checked(commit=commit, checks=[check.rendered() for check in report.checks]))
            if report.deferred:
                self._log.notice(f"The same checks still fail, so {len(report.deferred)} other tests wait.")
        return report

    def decide(self, delivery: Delivery) -> Result:
        """A model can fail a run, through an objection, but only what ran can pass it."""
        evidence, files = delivery.evidence, delivery.files
        self._evaluator.stop_deferring()
        report = self.evaluate(evidence, files)
        if evidence.project.base and not report.failing and not delivery.is_proven:
            report = self._with_other_gains(report, files)
        result = _failed_result(report)
        if evidence.project.base and not delivery.is_proven:
            result.request_kind = kind_of_request(evidence.spec)
        objection = _failure(report, result) or next(iter(delivery.objections), "") or self._edited(delivery)
        showing = [] if objection else self._showing(report, files)
        result.reason = objection or self._doubt(delivery, report, showing) or self._unguarded(delivery)
        if not result.reason:
            result.verdict, result.exit_code = "passed", 0
            result.reason = " ".join(filter(None, self._summary(report, result, files, showing)))
            if evidence.project.base:
                is_users = any(check.from_user for check in showing)
                result.evidence = "user" if is_users else "model" if showing else "regression-only"
        if not delivery.is_proven:  # A review measures the whole change, and not its repairs.
            before = self._evaluator.repository.files(evidence.origin)
            strength = self.strength.measure(report, files, before) if result.verdict == "passed" else None
            appraise(result, report, strength, self._evaluator.suite.settings)
        return result

    def _key(self, evidence: Evidence, files: Files) -> str:
        tests = {path: files[path] for path in evidence.own_paths if path in files}
        return digest_of(tests, self._evaluator.key(evidence, files))

    def _faults_as_delivered(self, report: Report, files: Files, key: str) -> list[CheckOutcome]:
        evaluator, evidence = self._evaluator, report.evidence
        faults = dependency_faults(evaluator, evidence, files) + package_faults(evaluator, evidence, files)
        if faults or not (run := run_together(evaluator, evidence, files)):
            return faults
        self._remarks[key] = idle_tests(evidence, files, run)
        failed = {check.id for event in self._log.of(Checked) for check in event.checks if not check.passed}
        return faults_of(evaluator, evidence, files, run) or relapses(evaluator, evidence, files, run, failed)

    def _showing(self, report: Report, files: Files) -> list[CheckOutcome]:
        """The checks that pass now, and fail without the work: on the base, or on an app whose files are empty."""
        evidence = report.evidence
        passed = [check for check in report.standing if check.passed and check.kind != "smoke"]
        if evidence.project.base:
            control = self._evaluator.repository.files(evidence.project.base)
        elif any(command.expected.outcome for check in passed for command in check.commands) and not self._suspects(
            evidence, files
        ):
            return passed  # An empty app prints nothing.
        else:
            pages = [path for path in files if path.endswith(".html") and evidence.app.kind == "page"]
            control = {**files, **{path: File(b"") for path in [*app_sources(files), *pages]}}
        idle = {check.id for check in self._evaluator.evaluate(evidence, control).checks if check.passed}
        return [check for check in passed if check.id not in idle | self._evaluator.flaky]

    def _with_other_gains(self, report: Report, files: Files) -> Report:
        """A change is also shown by an old failure that it mends, or by a test that its programmer added."""
        evaluator, evidence = self._evaluator, report.evidence
        before = evaluator.repository.files(evidence.project.base)
        added = {path: file for path, file in files.items() if is_test_path(path) and path not in before}
        if not (evidence.baseline.old_failures or added.keys() - evidence.own_paths) or self._showing(report, files):
            return report
        run = run_together(evaluator, evidence, files)
        passing = [run.tests[name] for name in run.passing] if run else []
        gained = {test.id: test for test in passing if test.path in added or may_be_about(evidence.spec, test)}
        for _ in range(2):  # One failure may be chance.
            with evaluator.suite.afresh():
                control = run_together(evaluator, evidence, {**before, **added}) if gained else None
            failed = [test for test in control.tests.values() if not test.passed] if control else []
            gained = {n: test for n, test in gained.items() if any(n == old.id or covers(old, n) for old in failed)}
        gains = [replace(test, kind="test" if test.path in added else "existing") for test in gained.values()]
        return replace(report, checks=[*report.checks, *gains])

    def _edited(self, delivery: Delivery) -> str:
        edits = edited_evidence(self._evaluator, delivery.evidence, delivery.files, delivery.written)
        return " ".join(f"{path} is evidence, and {why}. Only you can accept that." for path, why in edits.items())

    def _suspects(self, evidence: Evidence, files: Files) -> list[Suspect]:
        return suspects_in(evidence, files, self._evaluator.repository.files(evidence.origin))

    def _doubt(self, delivery: Delivery, report: Report, showing: list[CheckOutcome]) -> str:
        """Every check passed; but do they show that the work was done?"""
        evidence = delivery.evidence
        if not showing and not evidence.project.base:
            return (
                "The checks also pass on an empty app, so they show nothing about this one. Add examples to the spec."
            )
        if not showing:
            if delivery.is_proven:
                return ""
            return self._only_comments(delivery) if kind_of_request(evidence.spec) == "same-behaviour" else _NOT_SHOWN
        suspects = self._suspects(evidence, delivery.files)
        if all(any(suspect.explains(check.id) for suspect in suspects) for check in showing):
            return f"The code holds the tests' answers as literals, and no other input was checked: {suspects[0].code}"
        return ""

    def _only_comments(self, delivery: Delivery) -> str:
        """No test tells a refactor from a `# TODO`."""
        versions = self._evaluator.repository.files(delivery.evidence.project.base), delivery.files
        if not delivery.written or may_be_about_comments(delivery.evidence.spec):
            return ""
        for path in delivery.written:
            old, new = (path in files and without_comments(path, files[path].text or "") for files in versions)
            if old != new:
                return ""
        return "The change touches only comments, and the request is about the code."

    def _unguarded(self, delivery: Delivery) -> str:
        """Tests in a language that no runner is known for matter once the change is in that language."""
        evidence, settings = delivery.evidence, self._evaluator.suite.settings
        suffixes = tuple({f".{path.rpartition('.')[2]}" for path in delivery.written} - {".sh"})
        paths = [path for path in self._evaluator.environment(evidence).unclaimed if path.endswith(suffixes)]
        if not paths or settings.allow_untested or not evidence.project.base:
            return ""
        return f"No runner is known for {paths[0]}, so it did not guard this change. Give --test-command."

    def _summary(self, report: Report, result: Result, files: Files, showing: list[CheckOutcome]) -> list[str]:
        evidence, count = report.evidence, len(report.standing)
        sentences = [f"All {count} checks hold." if count > 1 else "The one check holds."]
        if result.request_kind == "same-behaviour" and showing:
            sentences.append(
                f"The request reads as one that keeps behaviour, yet {len(showing)} went from failing to passing."
            )
        elif result.request_kind == "same-behaviour":
            sentences.append("The request keeps behaviour as it is, so it needs no new test.")
        elif evidence.project.base:
            sentences.append(f"The request is for new behaviour, and {len(showing)} went from failing to passing.")
        if paths := [entry.path for entry in result.not_run]:
            sentences.append(f"Some tests did not run: {', '.join(paths[:3])}{' and more' if paths[3:] else ''}.")
        sentences += self._remarks.get(self._key(evidence, files), [])
        if withheld := private_files(self._evaluator.repository, evidence.origin).needed:
            sentences.append(f"The tests ran without {', '.join(withheld)}, which the code reads and which is secret.")
        if flaky := sorted(self._evaluator.flaky):
            sentences.append(f"These tests are flaky, with and without the change: {', '.join(flaky)}.")
        run = run_together(self._evaluator, evidence, files) if evidence.baseline.old_failures else None
        mended = run.passing if run else []
        return [
            *sentences,
            remark_on_old_failures({n: why for n, why in evidence.baseline.old_failures.items() if n not in mended}),
        ]


def _failed_result(report: Report) -> Result:
    standing, evidence = report.standing, report.evidence
    result = Result(
        verdict="failed",
        reason="",
        exit_code=1,
        checks=[check.rendered() for check in report.checks],
        examples=_tally([check for check in standing if check.kind in ("example", "command")]),
        tests=_tally([check for check in standing if check.kind in ("test", "existing")]),
        disputed=report.disputes,
        packages=evidence.project.packages
        + [f"{name}@{wanted}" for name, wanted in evidence.project.node_packages.items()],
        not_run=evidence.baseline.not_run,
        not_taken=evidence.user.not_taken,
    )
    if any(check.from_user for check in standing):
        result.evidence = "user"
    elif any(check.kind == "test" for check in report.checks):
        result.evidence = "model"
    return result


def _failure(report: Report, result: Result) -> str:
    if failing := report.failing:
        if any(check.details.startswith(NO_SERVER) for check in failing):
            return f"{NO_SERVER}, so no request could be checked."
        verb = "crashes" if failing[0].crashed else "fails"
        others = f", and {len(failing) - 1} more of {len(report.standing)} checks fail" if len(failing) > 1 else ""
        reason = f"`{failing[0].title}` {verb}{others}."
        testers = [check for check in failing if check.path in report.evidence.own_paths and not check.crashed]
        if result.evidence == "user" and testers == failing and all(check.kind == "test" for check in failing):
            reason += " Your own evidence holds. Only a model's tests fail, so see whether they are right."
        return reason
    tests = sum(check.kind == "test" for check in report.checks)
    if result.evidence != "user" and len(report.disputes) * 2 > tests:
        return "Most of the tester's tests are disputed, and the spec has no examples to go by. Add some."
    if not report.standing:
        return "There was nothing to check. Add examples to the spec, or a --check command."
    if all(check.kind == "smoke" for check in report.standing):
        return "Only a smoke test ran: the app starts, but none of its behaviour was checked."
    return ""


def _tally(checks: list[CheckOutcome]) -> Tally:
    return Tally(passed=sum(check.passed for check in checks), total=len(checks))
