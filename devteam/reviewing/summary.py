"""The words with which a review starts: what changed, what ran, and what came of it."""

from itertools import groupby

from devteam.core.result import Result, Strength
from devteam.core.text import shorten
from devteam.reviewing.diff import Diff


def summary_of(diff: Diff, description: str, result: Result) -> str:
    edits = [edit for change in diff.files.values() for edit in change.edits]
    added, removed = sum(len(edit.new) for edit in edits), sum(len(edit.old) for edit in edits)
    title = " ".join(shorten(description.partition("\n")[0], 120).split()).rstrip(".")
    sentences = [
        f"{title or 'The change'}: {_counted(len(diff.files) + len(diff.skipped), 'file')}, +{added} -{removed} lines."
    ]
    tests = result.tests
    sentences.append(f"{tests.passed} of {tests.total} tests pass." if tests.total else "No test of the project's ran.")
    if tried := sum(bool(finding.test) for finding in result.findings):
        sentences.append(f"{_counted(tried, 'proof')} ran.")
    if (strength := result.strength) and strength.total:
        sample = f" (a sample of {strength.possible})" if strength.possible > strength.total else ""
        sentences.append(
            f"The tests catch {strength.caught} of {strength.total} bugs planted in the changed lines{sample}."
        )
    return " ".join([*sentences, *(strength.notes if strength else ())])


def headline_of(result: Result) -> str:
    """A headline never says `passed` above an open finding."""
    still_open = sum(not finding.fixed for finding in result.findings)
    return (
        f"{_counted(still_open, 'open finding')}, not blocking"
        if still_open and not result.exit_code
        else result.verdict
    )


def unguarded_lines(strength: Strength | None) -> list[str]:
    """For each file, the changed lines in which a planted bug fails no test."""
    by_path = groupby(strength.survivors if strength else [], key=lambda bug: bug.path)
    return [f"{path}:{', '.join(map(str, sorted({bug.line for bug in bugs})))}" for path, bugs in by_path]


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
