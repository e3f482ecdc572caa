"""What a pull request is told: one summary that is kept current, and a comment at each new finding."""

import base64
import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from devteam.core.fences import fence
from devteam.core.result import Finding, Result
from devteam.reviewing.findings import fingerprint
from devteam.reviewing.markup import finding_markdown, inert, label_of, summary_markdown

_MARKER = re.compile(r"<!-- devteam:([0-9a-f ]*) -->\n?(?:<!-- devteam-summary:([\w+/=]*) -->)?")
_FIXED = "**Fixed in "
_LONGEST_BODY, _MOST_COMMENTS, _MOST_REMEMBERED = 65_536, 50, 60


@dataclass(frozen=True)
class Earlier:
    """The reviews and comments that the pull request has. Ours start with a marker."""

    reviews: Sequence[dict[str, Any]]
    comments: Sequence[dict[str, Any]]

    @property
    def summary(self) -> dict[str, Any] | None:
        ours = [review for review in self.reviews if _marker(review)]
        return next((review for review in reversed(ours) if _remembered(review) is not None), ours[0] if ours else None)

    @property
    def commented(self) -> set[str]:
        return _fingerprints([entry for entry in self.comments if _FIXED not in (entry.get("body") or "")[:80]])

    @property
    def said(self) -> set[str]:
        return self.commented | _fingerprints(self.reviews)

    @property
    def titles(self) -> dict[str, str]:
        """Of every finding so far."""
        return (self.summary and _remembered(self.summary)) or {}


@dataclass(frozen=True)
class Posting:
    """`unchanged` are the fingerprints of the lines that the head still has."""

    result: Result
    head: str
    earlier: Earlier
    unchanged: Collection[str]
    is_inline: bool

    @property
    def has_news(self) -> bool:
        said = self.earlier.said
        return bool(self._fixed & said) or not (self._current | self._not_run) <= said

    def comments(self) -> list[dict[str, Any]]:
        return [_comment(finding) for finding in self._anchored]

    def pointer(self) -> str:
        """The body of a review that only brings comments."""
        return f"<!-- devteam: -->\nNew findings in {self.head[:7]}. The summary above is current."

    def body(self) -> str:
        inline = self.earlier.commented | {finding.fingerprint for finding in self._anchored}
        listed = [finding for finding in self.result.findings if finding.fingerprint in inline]
        rest = [finding for finding in self.result.findings if finding.fingerprint not in inline]
        shown, titles = len(rest), self.earlier.titles
        gone = [(name in self._fixed, title) for name, title in titles.items() if name not in self._current]
        lines = [f"- {label_of(finding).capitalize()}: {inert(_title(finding))}" for finding in listed]
        lines += [f"- {'Fixed' if is_fixed else 'Not raised again'}: ~~{inert(title)}~~" for is_fixed, title in gone]
        titles = dict(
            [*(titles | {f.fingerprint: _title(f) for f in self.result.findings}).items()][-_MOST_REMEMBERED:]
        )
        memory = f"<!-- devteam-summary:{base64.b64encode(json.dumps(titles).encode()).decode()} -->\n"
        while True:
            more = f"\n\n{len(rest) - shown} more findings are in the job's log." if shown < len(rest) else ""
            text = summary_markdown(self.result, rest[:shown], "\n".join(lines))
            body = (
                _marked(rest[:shown], self._not_run) + memory + text + more + f"\n\n<sub>Reviewed {self.head[:7]}</sub>"
            )
            if len(body) <= _LONGEST_BODY or not shown:
                return body[:_LONGEST_BODY]
            shown = shown * 3 // 4

    def fixed_comments(self) -> dict[int, str]:
        """New bodies, by id."""
        bodies = {}
        for comment in [comment for comment in self.earlier.comments if "id" in comment]:
            if _fingerprints([comment]) & self._fixed & self.earlier.commented:
                marker, _, text = comment["body"].partition("\n")
                bodies[int(comment["id"])] = f"{marker}\n{_FIXED}{self.head[:7]}.**\n\n{text}"[:_LONGEST_BODY]
        return bodies

    @property
    def _current(self) -> set[str]:
        return {finding.fingerprint for finding in self.result.findings}

    @property
    def _not_run(self) -> set[str]:
        return {fingerprint("not run", entry.path) for entry in self.result.not_run}

    @property
    def _fixed(self) -> set[str]:
        """A model may overlook what it found before, so the line must have changed too."""
        return (self.earlier.titles.keys() | self.earlier.commented) - self._current - set(self.unchanged)

    @property
    def _anchored(self) -> list[Finding]:
        new = [finding for finding in self.result.findings if finding.fingerprint not in self.earlier.said]
        return [finding for finding in new if self.is_inline and finding.in_diff][:_MOST_COMMENTS]


def _marker(entry: dict[str, Any]) -> re.Match[str] | None:
    return _MARKER.match(entry.get("body") or "")


def _fingerprints(entries: Sequence[dict[str, Any]]) -> set[str]:
    return {name for entry in entries if (marker := _marker(entry)) for name in marker[1].split()}


def _remembered(review: dict[str, Any]) -> dict[str, str] | None:
    if (marker := _marker(review)) and marker[2]:
        with suppress(ValueError, AttributeError):
            return {name: str(title) for name, title in json.loads(base64.b64decode(marker[2])).items()}
    return None


def _title(finding: Finding) -> str:
    return f"{finding.path}:{finding.line}: {finding.problem}"[:140]


def _comment(finding: Finding) -> dict[str, Any]:
    body = _marked([finding]) + finding_markdown(finding, with_place=False)
    place: dict[str, Any] = {"line": finding.line}
    if (suggestion := finding.suggestion) and len(suggestion.text) < _LONGEST_BODY // 2:
        block = fence(suggestion.text, "suggestion") if suggestion.text else "```suggestion\n```"
        body += f"\n\nThis fix was tested:\n\n{block}"
        place = {"line": suggestion.last_line}
        if suggestion.first_line < suggestion.last_line:
            place |= {"start_line": suggestion.first_line, "start_side": "RIGHT"}
    return {"path": finding.path, "side": "RIGHT", "body": body, **place}


def _marked(findings: list[Finding], others: Collection[str] = ()) -> str:
    return f"<!-- devteam:{' '.join([*(finding.fingerprint for finding in findings), *sorted(others)])} -->\n"
