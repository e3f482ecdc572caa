"""A review's findings from the project's linters. The linter's own output proves them."""

from collections import defaultdict

from devteam.checks.lint_changes import kind_of
from devteam.checks.lint_report import LintReport
from devteam.core.result import Finding
from devteam.core.text import shorten
from devteam.environment.linters.output import Problem
from devteam.reviewing.changeset import Changeset
from devteam.reviewing.findings import fingerprint


def lint_findings(report: LintReport, change: Changeset) -> list[Finding]:
    """One finding for each rule that a file newly breaks. It keeps its fingerprint until all those lines are mended."""
    findings: dict[str, Finding] = {}
    for linted in report.linted:
        linter, groups = linted.linter, defaultdict[str, list[Problem]](list)
        for problem in linted.problems:
            groups[fingerprint(linter.name, problem.path, kind_of(problem))].append(problem)
        for name, problems in groups.items():
            first = next((one for one in problems if change.diff.covers(one.path, one.line)), problems[0])
            more = f" (and {len(problems) - 1} more like it in this file)" if problems[1:] else ""
            output = "\n".join(f"{problem}\n{problem.details}".strip() for problem in problems)
            findings[name] = Finding(
                fingerprint=name,
                path=first.path,
                line=first.line,
                severity="major" if linter.tool.kind == "types" else "minor",
                quote=change.line(first.path, first.line).strip(),
                problem=f"{linter.name}: {shorten(first.text, 500)}{more}",
                proven=True,
                in_diff=change.diff.covers(first.path, first.line),
                evidence=shorten(f"$ {linter.shown()}\n{output}", 3_000),
                linter=linter.name,
                is_layout=linter.tool.kind == "format",
            )
    return list(findings.values()) + [_of_blanket(comment, change) for comment in report.blankets]


def _of_blanket(comment: Problem, change: Changeset) -> Finding:
    text = shorten(comment.text, 200) if change.text(comment.path) else "A comment"
    return Finding(
        fingerprint=fingerprint(comment.path, comment.text),
        path=comment.path,
        line=comment.line,
        severity="minor",
        problem=f"`{text}` silences a linter for more than one rule on one line.",
        in_diff=change.diff.covers(comment.path, comment.line),
    )
