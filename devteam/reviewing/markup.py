"""Findings as Markdown. Their text comes from the change and from a model, so all of it is made inert."""

import re

from devteam.core.fences import fence
from devteam.core.result import Finding, Result
from devteam.core.text import printable, shorten
from devteam.reviewing.summary import headline_of, unguarded_lines

_ZERO_WIDTH_SPACE = "\u200b"
_MOST_TESTS = 10
_MOST_ENTRIES = 30
# A code span or a test id. It counts only after a space or a bracket, where no backslash can escape it.
_CODE = re.compile(r"(?<![^ (])(`[^`]++`(?!`)|[\w./-]++::[\w:-]++(?:\[[^\]`]*+\])?+(?!`))")


def label_of(finding: Finding) -> str:
    marks = ["proven" if finding.proven else "unproven", finding.severity]
    return ", ".join(marks + ["fixed"] * finding.fixed + ["blocking"] * finding.blocking)


def finding_markdown(finding: Finding, *, with_place: bool) -> str:
    place = f"{inert(finding.path)}:{finding.line}: " if with_place else ""
    parts = [f"**{label_of(finding).capitalize()}.** {place}{inert(finding.problem)}"]
    if finding.rule:
        parts.append(f"It breaks: {inert(finding.rule)}")
    if not finding.proven and finding.evidence:
        parts.append(inert(finding.evidence))
    if finding.failing_tests:
        parts.append(_code("\n".join(listed_tests(finding)), "text"))
    if finding.test:
        parts.append(_code(finding.test, "python" if finding.path.endswith(".py") else "js"))
    if output := finding.evidence if finding.proven else finding.output:
        parts.append(_code(output, "text"))
    return "\n\n".join([*parts, f"<sub>Finding {finding.fingerprint}</sub>"])


def listed_tests(finding: Finding) -> list[str]:
    return _at_most(finding.failing_tests, _MOST_TESTS)


def summary_markdown(result: Result, findings: list[Finding], index: str = "") -> str:
    """`index` lists the findings that are shown elsewhere."""
    parts = [f"## devteam review: {headline_of(result)}", inert(f"{result.summary} {result.reason}"), index]
    parts += [finding_markdown(finding, with_place=True) for finding in findings]
    lists = {
        "Changed lines that no test guards": unguarded_lines(result.strength),
        "Not run": [f"{entry.path}: {entry.cause}" for entry in result.not_run],
        "Not reviewed": [f"{file.path} ({file.reason})" for file in result.skipped],
        "Dropped findings": [f"{entry.path}: {entry.reason}" for entry in result.dropped],
    }
    for heading, entries in lists.items():
        if entries:
            parts.append("\n- ".join([f"{heading}:", *map(inert, _at_most(entries, _MOST_ENTRIES))]))
    return "\n\n".join(filter(None, parts))


def inert(text: str) -> str:
    """One line in which nothing is markup, a link, a mention or a reference. Code and test ids can be pasted."""
    parts = _CODE.split(" ".join(printable(text).split()))
    return "".join(f"`{part.strip('`')}`" if at % 2 else _escaped(part) for at, part in enumerate(parts))


def _at_most(entries: list[str], count: int) -> list[str]:
    return entries if len(entries) <= count else [*entries[:count], f"and {len(entries) - count} more"]


def _escaped(text: str) -> str:
    line = re.sub(r"[\\`*_\[\]()#!|~$]", r"\\\g<0>", text)
    line = line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"@|#|:(?=[/:A-Za-z+-])|www|GH(?=-)", rf"\g<0>{_ZERO_WIDTH_SPACE}", line)


def _code(text: str, language: str) -> str:
    return fence(shorten(printable(text), 3_000), language)
