"""What `passed` means."""

from collections.abc import Callable, Sequence

from devteam.checks.outcomes import CheckOutcome
from devteam.checks.recital import recites
from devteam.checks.report import Report
from devteam.checks.runners.startup import NO_SERVER
from devteam.run.result import Result, Tally
from devteam.sandbox.protocol import File, Files
from devteam.workspace.source import app_sources

Control = Callable[[Files], Report]


def judge(report: Report, files: Files, base: Files | None, control: Control) -> Result:
    """`base` is the project before a change. `control` runs the same evidence on other files."""
    standing = report.standing
    result = Result(
        verdict="failed",
        reason="",
        exit_code=1,
        checks=[check.rendered() for check in report.checks],
        examples=_tally([check for check in standing if check.kind in ("example", "command")]),
        tests=_tally([check for check in standing if check.kind in ("test", "existing")]),
        disputed=report.disputes,
        packages=report.evidence.packages
        + [f"{name}@{wanted}" for name, wanted in report.evidence.node_packages.items()],
        not_run=report.evidence.not_run,
        not_taken=report.evidence.not_taken,
    )
    if any(check.from_user for check in standing):
        result.evidence = "user"
    elif any(check.kind == "test" for check in report.checks):
        result.evidence = "model"
    if objection := _objection(report, result) or _doubt(report, files, base, control):
        result.reason = objection
        return result
    result.verdict, result.exit_code = "passed", 0
    result.reason = f"All {len(standing)} checks hold." if len(standing) > 1 else "The one check holds."
    if base is not None:
        _weigh_change(report, result, control(base).checks)
    if result.not_run:
        paths = [entry.path for entry in result.not_run]
        result.reason += f" Some tests did not run: {', '.join(paths[:3])}{' and more' if paths[3:] else ''}."
    return result


def _objection(report: Report, result: Result) -> str | None:
    if failing := report.failing:
        if any(check.details.startswith(NO_SERVER) for check in failing):
            return f"{NO_SERVER}, so no request could be checked."
        verb = "crashes" if failing[0].crashed else "fails"
        others = f", and {len(failing) - 1} more of {len(report.standing)} checks fail" if len(failing) > 1 else ""
        reason = f"`{failing[0].title}` {verb}{others}."
        if result.evidence == "user" and all(check.kind == "test" and not check.crashed for check in failing):
            reason += " Your own evidence holds. Only a model's tests fail, so see whether they are right."
        return reason
    tests = sum(check.kind == "test" for check in report.checks)
    if result.evidence != "user" and len(report.disputes) * 2 > tests:
        return "Most of the tester's tests are disputed, and the spec has no examples to go by. Add some."
    if not report.standing:
        return "There was nothing to check. Add examples to the spec, or a --check command."
    if all(check.kind == "smoke" for check in report.standing):
        return "Only a smoke test ran: the app starts, but none of its behaviour was checked."
    return None


def _doubt(report: Report, files: Files, base: Files | None, control: Control) -> str | None:
    """Every check passed; but do they show anything?"""
    evidence, passing = report.evidence, report.passing
    examples = evidence.examples_by_id()
    shown = [example for name, example in examples.items() if name in passing and any(c.outcome for c in example)]
    recited = recites(shown, evidence.spec, files)
    if base is not None or (shown and not recited):
        return None
    pages = [path for path in files if path.endswith(".html") and evidence.app.kind == "page"]
    emptied = {**files, **{path: File(b"") for path in [*app_sources(files), *pages]}}
    vacuous = {check.id for check in control(emptied).checks if check.passed or check.kind == "smoke"}
    if passing - vacuous - (examples.keys() if recited else set()):
        return None
    if recited:
        return "The code holds the examples' inputs and outputs as literals, and no other input was checked."
    return "The checks also pass on an empty app, so they show nothing about this one. Add examples to the spec."


def _weigh_change(report: Report, result: Result, before: Sequence[CheckOutcome]) -> None:
    passed_before = {check.id for check in before if check.passed}
    kept = {check.id for check in report.checks if check.kind == "existing" and not report.evidence.awaited}
    gained = [c for c in report.standing if c.id not in passed_before | kept and c.kind != "smoke"]
    if not gained:
        result.evidence = "regression-only"
        result.reason = (
            f"Nothing shows that the change does what was asked. {result.reason} "
            "None went from failing to passing, so they show only that nothing broke."
        )
    else:
        result.evidence = "user" if any(check.from_user for check in gained) else "model"
        result.reason += f" {len(gained)} went from failing to passing."


def _tally(checks: list[CheckOutcome]) -> Tally:
    return Tally(passed=sum(check.passed for check in checks), total=len(checks))
