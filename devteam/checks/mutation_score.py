"""Adds to a verdict what was checked, and how hard."""

from collections.abc import Sequence

from devteam.checks.report import Report, traced_requirements
from devteam.core.result import Requirement, Result, Strength
from devteam.core.settings import Settings
from devteam.core.text import shorten
from devteam.spec.reading import never_printed

_NAMED = 5


def appraise(result: Result, report: Report, strength: Strength | None, settings: Settings) -> None:
    """Adds the requirements and the tests' strength to a result. Under `--strict`, a shortfall fails it."""
    result.requirements, result.strength = traced_requirements(report), strength
    if result.verdict != "passed":
        return
    untested = [requirement for requirement in result.requirements if not requirement.checks]
    sentences = [headline(result.requirements, strength)]
    if untested:
        named = "; ".join(f"{entry.id} ({' '.join(shorten(entry.text, 120).split())})" for entry in untested[:_NAMED])
        sentences.append(f"No test covers {', '.join([named, *(entry.id for entry in untested[_NAMED:])])}.")
    if unseen := _unseen_messages(report):
        more = f" and {len(unseen) - _NAMED} more" if unseen[_NAMED:] else ""
        sentences.append(f"No check made the app print {', '.join(unseen[:_NAMED])}{more}, which the spec spells out.")
    if strength and strength.never_loaded:
        sentences.append(f"No check ran any line of {', '.join(strength.never_loaded)}.")
    result.reason = " ".join(filter(None, [result.reason, *sentences, *(strength.notes if strength else ())]))
    if settings.strict and (shortfall := _shortfall(result, settings.min_strength)):
        result.verdict, result.exit_code = "failed", 1
        result.reason = f"Under --strict, {shortfall}. {result.reason}"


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


def _shortfall(result: Result, least: float) -> str:
    if any(not requirement.checks for requirement in result.requirements):
        return "every requirement needs a test"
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
