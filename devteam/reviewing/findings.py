"""Pins a reviewer's remark to the code that it quotes, merges findings, and decides which of them block."""

import hashlib
from collections import Counter
from typing import Literal

from devteam.agent.answers import Remark
from devteam.core.result import Difference, Finding
from devteam.core.text import shorten
from devteam.environment.manifests import joined
from devteam.reviewing.changeset import Changeset
from devteam.reviewing.diff import FileChange

FailOn = Literal["proven", "critical", "major", "any", "never"]
_SEVERITIES = ("critical", "major", "minor")
_LONGEST_PROBLEM, _LONGEST_QUOTE_LINES = 2_000, 60
_ONE_CAUSE = 5  # An edit of more lines can hold two faults.


def path_meant(remark: Remark, change: Changeset, folder: str) -> str:
    """A model may copy a diff's prefix, name a file from the project's `folder`, or use its old name."""
    spellings = [remark.path.removeprefix(prefix) for prefix in ("", "./", "b/", "a/")]
    spellings.append(joined(folder, remark.path))
    spellings += [file.path for file in change.diff.files.values() if file.old_path == remark.path]
    return next((path for path in spellings if path in change.files or path in change.diff.files), remark.path)


def locate(remark: Remark, change: Changeset, path: str) -> Finding | None:
    """None if the quoted code is neither in the file nor among the lines that the change removes from it."""
    finding, file = _in_text(remark, path, change.text(path)), change.diff.files.get(path)
    if finding and abs(finding.line - (remark.line or 0)) < 2:
        return finding
    if not file or (finding and any(finding.line in edit.new for edit in file.edits)):
        return finding
    return _in_removed_lines(remark, file, change.old_text(file.old_path)) or finding


def without_place(remark: Remark, path: str) -> Finding:
    """For a remark whose quote is wrong, but that is too serious to drop."""
    return Finding(
        fingerprint=fingerprint(path, remark.quote),
        path=path,
        severity=remark.level,
        problem=remark.problem.strip()[:_LONGEST_PROBLEM],
        evidence="The code that it quotes is not there.",
    )


def finding_of(regression: Difference, change: Changeset) -> Finding:
    """It has the fingerprint of its line, so that a dismissal holds for any input that is found there."""
    path, line = regression.path or min(change.diff.files, default=""), regression.line or 1
    quote = change.line(path, line) if regression.line else ""
    remark = Remark(path=path, line=line, quote=quote, problem=regression.reason)
    finding = _in_text(remark, path, change.text(path)) or without_place(remark, path)
    finding.proven, finding.in_diff = True, change.diff.covers(path, finding.line)
    finding.input, finding.test = regression.input, regression.snippet
    finding.evidence = f"before  {regression.before}\nafter   {regression.after}"
    return finding


def as_side_effect(finding: Finding, reason: str, is_new_code: bool) -> Difference:
    """For a finding whose test shows a change that harms nobody."""
    lines = [line.removeprefix("E ").strip() for line in finding.output.split("\n") if line.startswith("E ")]
    return Difference(
        path=finding.path,
        line=finding.line,
        input=finding.problem,
        before="the code is not there" if is_new_code else "the test passes",
        after=shorten(f"it fails: {''.join(lines[:1]) or ' '.join(finding.output.split())}", 300),
        snippet=finding.test,
        language=finding.path.rpartition(".")[2].replace("py", "python"),
        label="side_effect",
        reason=" ".join(reason.split()),
    )


def add_regression(findings: list[Finding], new: Finding, change: Changeset) -> None:
    """It takes the place of an unproven finding on its line, and adds nothing to a proven one of the same cause."""
    twin = next((known for known in findings if known.fingerprint == new.fingerprint), None)
    if proven_twin(findings, new, change) or (twin and twin.proven):
        return
    if twin:
        findings[findings.index(twin)] = new
    else:
        findings.append(new)


def proven_twin(findings: list[Finding], new: Finding, change: Changeset) -> Finding | None:
    """A proven fault on the same line, or in the same small edit."""
    edits = change.diff.files[new.path].edits if new.path in change.diff.files else ()
    lines = next((edit.new for edit in edits if new.line in edit.new and len(edit.new) <= _ONE_CAUSE), [new.line])
    faults = (known for known in findings if known.proven and not known.linter and known is not new)
    return next((known for known in faults if known.path == new.path and known.line in lines), None)


def add_finding(findings: list[Finding], new: Finding, change: Changeset) -> None:
    """A finding on lines where a run has shown a fault only explains that fault. Two on one line become one."""
    new.in_diff = change.diff.covers(new.path, new.line)
    if (known := proven_twin(findings, new, change)) and not known.raised_by:
        if not known.quote and not new.failing_test:
            known.problem, known.quote = f"{new.problem} {known.problem}", new.quote
        return
    twin = next((known for known in findings if known.fingerprint == new.fingerprint), None)
    if not twin:
        findings.append(new)
    elif not twin.proven:
        first, second = sorted((twin, new), key=lambda found: _SEVERITIES.index(found.severity))
        if new.problem not in twin.problem:
            twin.problem = first.problem if second.problem in first.problem else f"{first.problem} {second.problem}"
        twin.severity = first.severity


def lines_by_fingerprint(path: str, text: str) -> dict[str, str]:
    counted = Counter(" ".join(line.split()) for line in text.split("\n"))
    return {fingerprint(path, line, str(nth)): line for line, count in counted.items() for nth in range(count)}


def fingerprint(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]


def blocks(finding: Finding, fail_on: FailOn) -> bool:
    by_severity = {"critical": ["critical"], "major": ["critical", "major"]}.get(fail_on, [])
    is_fault = finding.proven and not finding.is_layout
    return fail_on == "any" or (fail_on != "never" and is_fault) or finding.severity in by_severity


def _in_text(remark: Remark, path: str, text: str) -> Finding | None:
    """A model's line number only chooses among equal lines."""
    lines = [" ".join(line.split()) for line in text.split("\n")]
    quoted = [" ".join(line.split()) for line in remark.quote.strip("`").split("\n") if line.strip()]
    without_diff_signs = [line[1:].strip() if line.startswith(("+", "-")) else line for line in quoted]
    for quote in (quoted, without_diff_signs):
        wanted = " ".join(filter(None, quote))
        starts = [index for index, line in enumerate(lines) if wanted and line and _starts_in(lines, index, wanted)]
        if starts:
            index = min(starts, key=lambda start: abs(start + 1 - (remark.line or 0)))
            return Finding(
                # Without the line's number or the model's wording, so that it is the same on the next push.
                fingerprint=fingerprint(path, lines[index], str(lines[:index].count(lines[index]))),
                path=path,
                line=index + 1,
                severity=remark.level,
                quote=text.split("\n")[index].strip(),
                problem=remark.problem.strip()[:_LONGEST_PROBLEM],
            )
    return None


def _in_removed_lines(remark: Remark, file: FileChange, old_text: str) -> Finding | None:
    """Such a finding is shown at the line that follows the gap."""
    removed = {number: edit for edit in file.edits for number in edit.old}
    only_removed = (line if number in removed else "" for number, line in enumerate(old_text.split("\n"), start=1))
    finding = _in_text(remark, file.path, "\n".join(only_removed)) or _in_text(remark, file.path, old_text)
    if not finding:
        return None
    for number in range(finding.line, finding.line + remark.quote.strip().count("\n") + 1):
        if number in removed:
            finding.line = removed[number].line
            return finding
    return None


def _starts_in(lines: list[str], index: int, wanted: str) -> bool:
    if wanted.partition(" ")[0] not in lines[index]:
        return False
    return 0 <= " ".join(filter(None, lines[index : index + _LONGEST_QUOTE_LINES])).find(wanted) < len(lines[index])
