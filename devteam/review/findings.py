"""Pins a finding to the code that it quotes, and decides which findings block."""

import hashlib
from collections import Counter
from typing import Literal

from devteam.agent.remarks import Remark
from devteam.core.result import Finding
from devteam.review.diff import FileChange

FailOn = Literal["proven", "critical", "major", "any", "never"]


def located(remark: Remark, path: str, text: str) -> Finding | None:
    """None if the quoted code is not in the file. A model's line number only chooses among equal lines."""
    lines = [" ".join(line.split()) for line in text.split("\n")]
    quoted = [" ".join(line.split()) for line in remark.quote.strip("`").split("\n") if line.strip()]
    for quote in (quoted, [line[line.startswith(("+", "-")) :].strip() for line in quoted]):
        wanted = " ".join(filter(None, quote))
        if not wanted:
            continue
        starts = [at for at, line in enumerate(lines) if line and _starts_in(lines, at, wanted)]
        if starts:
            at = min(starts, key=lambda start: abs(start + 1 - (remark.line or 0)))
            return Finding(
                # Without the line's number or the model's wording, so that it is the same on the next push.
                fingerprint=fingerprint(path, lines[at], str(lines[:at].count(lines[at]))),
                path=path,
                line=at + 1,
                severity=remark.level,
                quote=text.split("\n")[at].strip(),
                problem=remark.problem.strip()[:2_000],
            )
    return None


def located_in_removed(remark: Remark, change: FileChange, old_text: str) -> Finding | None:
    """It is shown at the line that follows the gap."""
    removed = {number: edit for edit in change.edits for number in edit.old}
    lines = (line if number in removed else "" for number, line in enumerate(old_text.split("\n"), start=1))
    finding = located(remark, change.path, "\n".join(lines)) or located(remark, change.path, old_text)
    if not finding:
        return None
    quoted = range(finding.line, finding.line + remark.quote.strip().count("\n") + 1)
    if not (edit := next((removed[number] for number in quoted if number in removed), None)):
        return None
    finding.line = edit.line
    return finding


def lines_by_fingerprint(path: str, text: str) -> dict[str, str]:
    counted = Counter(" ".join(line.split()) for line in text.split("\n"))
    return {fingerprint(path, line, str(nth)): line for line, count in counted.items() for nth in range(count)}


def fingerprint(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]


def blocks(finding: Finding, fail_on: FailOn) -> bool:
    by_severity = {"critical": ["critical"], "major": ["critical", "major"]}.get(fail_on, [])
    return fail_on == "any" or (fail_on != "never" and finding.proven) or finding.severity in by_severity


def _starts_in(lines: list[str], at: int, wanted: str) -> bool:
    if wanted.partition(" ")[0] not in lines[at]:
        return False
    return 0 <= " ".join(filter(None, lines[at : at + 60])).find(wanted) < len(lines[at])
