"""The gate: the one place that decides `passed`, for `build`, `change`, `review --fix` and `check`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from devteam.checks.baseline import remark_on_old_failures
from devteam.checks.behaviour import BehaviourCheck, doubt_about_refactor, remarks_on_behaviour
from devteam.checks.comparison.found import Comparison
from devteam.checks.dependencies import check_install
from devteam.checks.edited_evidence import find_evidence_edits
from devteam.checks.evaluator import Evaluator
from devteam.checks.evidence import Evidence
from devteam.checks.lint_report import remark_on_clean_linters, remarks_on_linters
from devteam.checks.linting import Linting
from devteam.checks.mutation.meter import StrengthMeter
from devteam.checks.outcomes import CheckOutcome, Report, traced_requirements
from devteam.checks.runners.results import TestRun
from devteam.checks.shown_work import ShownWork
from devteam.checks.whole_suite import WholeSuite, remarks_on_idle_tests
from devteam.core.events import Checked
from devteam.core.result import Requirement, Result, Strength, Tally
from devteam.core.text import counted, shorten
from devteam.sandbox.protocol import Files, digest_of
from devteam.spec.reading import never_printed
from devteam.spec.request_kind import kind_of_request
from devteam.storage.event_log import EventLog

_NAMED = 5


@dataclass(frozen=True)
class Delivery:
    """What is put to the gate."""

    evidence: Evidence
    files: Files
    written: Collection[str] = ()  # The paths that roles changed as code.
    objections: Sequence[str] = ()  # The caller's own reasons to fail the delivery, such as an open finding.
    is_proven: bool = False  # It repairs a review's findings. Their proofs show the work, so it needs no request.


class Gate:
    def __init__(self, evaluator: Evaluator, log: EventLog) -> None:
        self._evaluator, self._log = evaluator, log
        self.strength = StrengthMeter(evaluator, log)
        self.linting = Linting(evaluator, log)
        self.behaviour = BehaviourCheck(evaluator, log)
        self.defers_slow_suite = False  # Whether its run as a whole waits, even once the selected tests pass.
        self._has_deferred = False
        self._tried: dict[str, tuple[list[CheckOutcome], TestRun | None]] = {}
        self._logged: set[tuple[str, bool, int]] = set()

    def evaluate(self, evidence: Evidence, files: Files) -> Report:
        """Runs each piece of evidence. If all hold, it tries the files as their user will get them, and lints them."""
        report = self._evaluator.evaluate(evidence, files, selects=True)
        if report.failing or evidence.baseline.is_pending:
            return report
        if not (self.defers_slow_suite and self._evaluator.suite.is_slow):
            report = _with_whole_run(report, *self._try_as_delivered(evidence, files))
        faults = self.behaviour.failing(evidence, files)
        return report.with_checks(faults + self.linting.check_work(evidence, files).failing)

    def evaluate_commit(self, evidence: Evidence, files: Files, commit: str | None) -> Report:
        """Evaluates the files, and logs the outcomes unless the log has them already."""
        report = self.evaluate(evidence, files)
        key = (self._evaluator.key(evidence, files), bool(report.deferred), len(report.checks))
        if key not in self._logged:
            self._logged.add(key)
            self._log.emit(Checked(commit=commit, checks=[check.rendered() for check in report.checks]))
            if report.deferred and not self._has_deferred:
                self._has_deferred = True
                self._log.detail(f"The suite is slow, so {counted(len(report.deferred), 'test')} will run later.")
        return report

    def decide(self, delivery: Delivery) -> Result:
        """A model can fail a run, through an objection, but only what ran can pass it."""
        evaluator, evidence, files = self._evaluator, delivery.evidence, delivery.files
        self.defers_slow_suite = False
        report = self.evaluate(evidence, files)
        if evidence.project.base and not (report.failing or delivery.is_proven):
            self.behaviour.examine(evidence, files)
            report = self.evaluate(evidence, files)
        if report.failing:
            return self._result(delivery, report, _why_checks_fail(report))
        work = ShownWork(evaluator, report, files, delivery.written, is_proven=delivery.is_proven)
        report = work.report
        objection = (
            _lack_of_evidence(report)
            or next(iter(delivery.objections), "")
            or self._objection_to_edits(delivery)
            or work.find_doubt()
            or self._lack_of_runner(delivery)
        )
        if objection:
            return self._result(delivery, report, objection)
        # This comes last and is no part of `evaluate`, so that the repair loop never runs code beside a secret.
        if fault := WholeSuite(evaluator, evidence, files).try_with_secrets(report):
            return self._result(delivery, report.with_checks([fault]), fault.details)
        return self._result(delivery, report, "", work.showing)

    def _try_as_delivered(self, evidence: Evidence, files: Files) -> tuple[list[CheckOutcome], TestRun | None]:
        """The faults that show when the files are tried as their user will get them, and the run of all tests."""
        evaluator = self._evaluator
        tests = {path: files[path] for path in evidence.own_paths if path in files}
        key = digest_of(tests, evaluator.key(evidence, files))
        if key not in self._tried:
            self._log.progress("running all the tests together", expected_seconds=evaluator.suite.longest_run)
            faults = check_install(evaluator, evidence, files)
            suite = WholeSuite(evaluator, evidence, files)
            run = None if faults else suite.run()
            if run:
                failed = {check.id for event in self._log.of(Checked) for check in event.checks if not check.passed}
                faults = suite.find_faults(run) or suite.repeat_lucky_tests(run, failed)
            self._tried[key] = faults, run
        return self._tried[key]

    def _objection_to_edits(self, delivery: Delivery) -> str:
        edits = find_evidence_edits(self._evaluator, delivery.evidence, delivery.files, delivery.written)
        return " ".join(f"{path} is evidence, and {why}. Only you can accept that." for path, why in edits.items())

    def _lack_of_runner(self, delivery: Delivery) -> str:
        """Tests in a language that no runner is known for matter once the change is in that language."""
        evidence = delivery.evidence
        if self._evaluator.suite.settings.allow_untested or not evidence.project.base:
            return ""
        suffixes = tuple({f".{path.rpartition('.')[2]}" for path in delivery.written} - {".sh"})
        for path in self._evaluator.environment(evidence).unclaimed:
            if path.endswith(suffixes):
                return f"No runner is known for {path}, so it did not guard this change. Give --test-command."
        return ""

    def _result(
        self, delivery: Delivery, report: Report, objection: str, showing: Sequence[CheckOutcome] = ()
    ) -> Result:
        """The delivery has passed unless there is an `objection`, or its tests are too weak for `--strict`."""
        evidence, files = delivery.evidence, delivery.files
        result, settings = _failed_result(report, objection), self._evaluator.suite.settings
        if evidence.project.base and not delivery.is_proven:
            result.request_kind = kind_of_request(evidence.spec)
        if not delivery.is_proven:  # A review measures the whole change, and not its repairs.
            result.requirements = traced_requirements(report)
        if comparison := self.behaviour.current(evidence, files):
            result.differences, result.compared = comparison.differences, comparison.compared
        result.differences = [*result.differences, *evidence.behaviour.side_effects]
        if any(check.kind != "lint" for check in report.failing):
            return result  # The linters wait until the tests pass.
        lint = self.linting.check_work(evidence, files)
        result.linters = lint.results
        if objection:
            return result
        if evidence.project.base and not any(check.from_user for check in showing):
            result.evidence = "model" if showing else "regression-only"
        count = len(report.standing)
        result.reason = f"All {count:,} tests pass." if count > 1 else "The one test passes."
        result.remark("shown", _what_was_shown(report, result, len(showing)), remark_on_clean_linters(lint.results))
        result.remark("changed", *remarks_on_behaviour(result, comparison))
        result.remark("weak", *self._caveats(evidence, files), *remarks_on_linters(lint.results), *lint.remarks())
        if not delivery.is_proven:
            result.strength = self.strength.measure(report, files, self._evaluator.repository.files(evidence.origin))
            result.remark("shown", headline(result.requirements, result.strength))
            result.remark("weak", *_remarks_on_strength(result, report))
        if doubt := doubt_about_refactor(result, comparison):
            result.reason, result.remarks = doubt, []
        elif (
            settings.strict
            and not delivery.is_proven
            and (shortfall := _shortfall(result, comparison, settings.min_strength))
        ):
            result.reason = f"Under --strict, {shortfall}. {result.reason}"
        else:
            result.verdict, result.exit_code = "passed", 0
        return result

    def _caveats(self, evidence: Evidence, files: Files) -> list[str]:
        """Sentences on the tests that do not guard a delivery which has passed."""
        sentences = []
        if paths := [entry.path for entry in evidence.baseline.not_run]:
            sentences.append(f"Some tests did not run: {', '.join(paths[:3])}{' and more' if paths[3:] else ''}.")
        _, run = self._try_as_delivered(evidence, files)
        if run:
            sentences += remarks_on_idle_tests(evidence, files, run)
        if flaky := sorted(self._evaluator.flaky):
            sentences.append(f"These tests are flaky, and not through the change: {', '.join(flaky)}.")
        mended = run.passing if run else []
        if still_failing := {name: why for name, why in evidence.baseline.old_failures.items() if name not in mended}:
            sentences.append(remark_on_old_failures(still_failing))
        return sentences


def _with_whole_run(report: Report, faults: list[CheckOutcome], run: TestRun | None) -> Report:
    """A deferred test that did not pass in the run of all tests is among its `faults`, unless it is flaky."""
    if faults or not run:
        return report.with_checks(faults)
    passed = [CheckOutcome(name, "existing", name, "passed") for name in sorted(report.deferred)]
    return replace(report.with_checks(passed), deferred=frozenset())


def _why_checks_fail(report: Report) -> str:
    failing = report.failing
    if any(check.cause == "no_server" for check in failing):
        return "The server never started, so no request could be tested."
    if all(check.kind == "lint" for check in failing):
        return f"The tests pass, but the change brings errors for {', '.join(check.title for check in failing)}."
    if failing[0].kind == "behaviour":
        return f"The tests pass, but the change has a regression on `{failing[0].title}`. {failing[0].details}"
    verb = "crashes" if failing[0].crashed else "fails"
    others = f", and {len(failing) - 1} more of {len(report.standing)} tests fail" if len(failing) > 1 else ""
    reason = f"`{failing[0].title}` {verb}{others}."
    own_paths = report.evidence.own_paths
    are_all_testers = all(check.kind == "test" and check.path in own_paths and not check.crashed for check in failing)
    if report.has_users_evidence and are_all_testers:
        reason += " Your own tests and examples pass. Only a model's tests fail, so see whether they are right."
    return reason


def _lack_of_evidence(report: Report) -> str:
    tests = sum(check.kind == "test" for check in report.checks)
    if not report.has_users_evidence and len(report.disputes) * 2 > tests:
        return "Most of the tester's tests are disputed, and the spec has no examples to go by. Add some."
    if not report.standing:
        source = "request" if report.evidence.project.base else "spec"
        return f"There was nothing to test. Add examples to the {source}, or a --check command."
    if all(check.kind == "smoke" for check in report.standing):
        return "Only a smoke test ran: the app starts, but none of its behaviour was tested."
    return ""


def _what_was_shown(report: Report, result: Result, gained: int) -> str:
    """`gained` is the number of checks that fail without the work."""
    mended = f"{counted(gained, 'test')} went from failing to passing"
    if result.request_kind != "same-behaviour":
        return f"The request changes behaviour, and {mended}." if report.evidence.project.base else ""
    if gained:
        return f"The request reads as one that keeps behaviour, yet {mended}."
    is_compared = result.compared and result.compared.inputs
    return "" if is_compared else "The request keeps behaviour as it is, so it needs no new test."


def _failed_result(report: Report, reason: str) -> Result:
    standing, evidence = report.standing, report.evidence
    node_packages = [f"{name}@{version}" for name, version in evidence.project.node_packages.items()]
    result = Result(
        verdict="failed",
        reason=reason,
        exit_code=1,
        checks=[check.rendered() for check in report.checks],
        examples=_tally([check for check in standing if check.kind in ("example", "command")]),
        tests=_tally([check for check in standing if check.kind in ("test", "existing")]),
        disputed=report.disputes,
        packages=evidence.project.packages + node_packages,
        not_run=evidence.baseline.not_run,
        not_taken=evidence.user.not_taken,
    )
    if report.has_users_evidence:
        result.evidence = "user"
    elif any(check.kind == "test" for check in report.checks):
        result.evidence = "model"
    return result


def _tally(checks: list[CheckOutcome]) -> Tally:
    return Tally(passed=sum(check.passed for check in checks), total=len(checks))


def _remarks_on_strength(result: Result, report: Report) -> list[str]:
    """Sentences for the verdict on what the tests leave out."""
    strength = result.strength
    untested = [requirement for requirement in result.requirements if not requirement.checks]
    sentences = []
    if untested:
        named = "; ".join(f"{entry.id} ({' '.join(shorten(entry.text, 120).split())})" for entry in untested[:_NAMED])
        sentences.append(f"No test covers {', '.join([named, *(entry.id for entry in untested[_NAMED:])])}.")
    if unseen := _unseen_messages(report):
        more = f" and {len(unseen) - _NAMED} more" if unseen[_NAMED:] else ""
        sentences.append(f"No test made the app print {', '.join(unseen[:_NAMED])}{more}, which the spec spells out.")
    if strength and strength.never_loaded:
        sentences.append(f"No test ran any line of {', '.join(strength.never_loaded)}.")
    return sentences + (strength.notes if strength else [])


def headline(requirements: Sequence[Requirement], strength: Strength | None) -> str:
    tested = sum(bool(requirement.checks) for requirement in requirements)
    parts = [f"{tested} of {len(requirements)} requirements tested"] if requirements else []
    if strength and strength.total:
        sample = f", a sample of the {strength.possible} possible" if strength.possible > strength.total else ""
        parts.append(f"the tests catch {strength.caught} of {strength.total} planted bugs{sample}")
    elif strength:
        parts.append("no planted bug was tried" if strength.possible else "the new lines have no place to plant a bug")
    sentence = "; ".join(parts)
    return sentence and f"{sentence[0].upper()}{sentence[1:]}."


def _unseen_messages(report: Report) -> list[str]:
    """The spec's messages that no check made the app print. With a test file or a command, that is unknown."""
    is_known = all(check.commands or check.kind == "smoke" for check in report.checks)
    if not is_known or report.evidence.project.base or report.evidence.app.kind != "terminal":
        return []
    return [f"`{message.text}`" for message in never_printed(report.evidence.spec, report.outputs)]


def _shortfall(result: Result, comparison: Comparison | None, least: float) -> str:
    if result.request_kind == "same-behaviour" and (not comparison or comparison.missed or comparison.is_blind):
        return "the comparison with the old code must reach every new line"
    if any(not requirement.checks for requirement in result.requirements):
        return "every requirement needs a test"
    if any(linter.cause for linter in result.linters):
        return "all the project's linters must run"
    return "all the project's tests must run" if result.not_run else strength_shortfall(result.strength, least)


def strength_shortfall(strength: Strength | None, least: float) -> str:
    """Why the tests are too weak for `--strict`, if they are. A figure that could not be taken is not met."""
    if least and (not strength or (strength.possible and not strength.total)):
        return "the tests' strength must be measured, so raise strength_seconds"
    if least and strength and strength.unmeasured:
        return f"the tests' strength must be measured, and no bug can be planted in {strength.unmeasured[0]}"
    if strength and strength.caught < least * strength.total:
        return f"the tests must catch {least:.0%} of the planted bugs"
    return ""
