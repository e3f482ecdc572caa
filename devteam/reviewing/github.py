"""Posts a review to a GitHub pull request: one summary that is kept current, and a comment at each new finding.

Each post starts with a hidden marker that lists the fingerprints of its findings, so that none is posted twice. The
summary's marker also holds the titles of all findings so far.
"""

import base64
import json
import os
import re
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests

from devteam.core.errors import Unavailable, UsageError
from devteam.core.fences import fence
from devteam.core.result import Finding, Result
from devteam.reviewing.findings import fingerprint
from devteam.reviewing.summary import finding_markdown, inert, label_of, summary_markdown
from devteam.storage.event_log import EventLog

_PAGE_SIZE = 100
_MOST_ATTEMPTS = 4
_LONGEST_WAIT_SECONDS = 120
_MARKER = re.compile(r"<!-- devteam:([0-9a-f ]*) -->\n?(?:<!-- devteam-summary:([\w+/=]*) -->)?")
_FIXED = "**Fixed in "
_LONGEST_BODY = 65_536
_MOST_COMMENTS = 50
_MOST_TITLES = 60


@dataclass(frozen=True)
class PullRequest:
    url: str
    head: str | None
    text: str


class _NoAccess(Exception):
    pass


class _TryAgain(Exception):
    def __init__(self, cause: str, wait: float = 1) -> None:
        super().__init__(cause)
        self.wait = wait


def pull_request() -> PullRequest | None:
    """The pull request that this GitHub Actions job runs for."""
    try:
        event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        pull, api = event["pull_request"], os.getenv("GITHUB_API_URL", "https://api.github.com").rstrip("/")
        number = int(pull.get("number") or event["number"])
        text = "\n\n".join(str(pull.get(part) or "") for part in ("title", "body"))
        return PullRequest(
            f"{api}/repos/{os.environ['GITHUB_REPOSITORY']}/pulls/{number}", pull.get("head", {}).get("sha"), text
        )
    except (KeyError, OSError, TypeError, ValueError):
        return None


def require_pull_request() -> PullRequest:
    if not (pull := pull_request()):
        raise UsageError("--post needs a pull request: GITHUB_REPOSITORY, and GITHUB_EVENT_PATH naming its event.")
    return pull


def post_review(result: Result, head: str, unchanged: Collection[str], log: EventLog) -> bool:
    """Returns False without write access. `unchanged` has the fingerprints of the lines that the head still has."""
    url = require_pull_request().url
    is_inline, attempt = True, 0
    while True:
        attempt += 1
        try:
            # Listed before every try, since a request that seemed to fail may have been taken.
            posting = _Posting(url, result, head, unchanged, is_inline=is_inline)
            if not (refusal := posting.send(log)):
                return True
            if not posting.to_comment_on:
                raise Unavailable(f"GitHub refused the review: {refusal[:300]}. Check the pull request's head.")
            is_inline = False  # One line that GitHub does not find in its diff fails them all.
        except _NoAccess as error:
            log.notice(f"Cannot post the review ({error}), so findings are printed as annotations.", warning=True)
            return False
        except _TryAgain as error:
            if attempt >= _MOST_ATTEMPTS or error.wait > _LONGEST_WAIT_SECONDS:
                raise Unavailable(f"GitHub did not take the review: {error}. Resume later to post it.") from error
            time.sleep(error.wait)


class _Posting:
    """One attempt to post. It starts from the reviews and comments that the pull request has, whoever wrote them."""

    def __init__(self, url: str, result: Result, head: str, unchanged: Collection[str], *, is_inline: bool) -> None:
        self._url, self._result, self._head = url, result, head
        reviews = [review for review in _listed(f"{url}/reviews") if _marker_in(review)]
        summaries = [review for review in reviews if _titles_in(review) is not None] or reviews[:1]
        self._summary = summaries[-1] if summaries else {}
        self._titles = _titles_in(self._summary) or {}  # Of every finding so far, by fingerprint.
        self._comments = _listed(f"{url}/comments")
        # The sets below hold fingerprints.
        self._commented = _fingerprints([c for c in self._comments if _FIXED not in (c.get("body") or "")[:80]])
        self._posted = self._commented | _fingerprints(reviews)
        self._current = {finding.fingerprint for finding in result.findings}
        self._not_run = {fingerprint("not run", entry.path) for entry in result.not_run}
        # A model may just overlook a finding, so one that is gone counts as fixed only if its line has changed.
        self._fixed = (self._titles.keys() | self._commented) - self._current - set(unchanged)
        new = [finding for finding in result.findings if finding.fingerprint not in self._posted]
        self.to_comment_on = [finding for finding in new if is_inline and finding.in_diff][:_MOST_COMMENTS]

    def send(self, log: EventLog) -> str | None:
        """Returns GitHub's reason if it refuses a new review."""
        body, comments = self._body(), [_comment(finding) for finding in self.to_comment_on]
        is_updated = bool(self._summary) and _edit("PUT", f"{self._url}/reviews", self._summary, body)
        self._mark_fixed_comments()
        if is_updated and not comments:
            log.notice("Updated the review's summary.")
            return None
        has_news = self._fixed & self._posted or (self._current | self._not_run) - self._posted
        if self._summary and not is_updated and not has_news:
            log.notice("The pull request has all of this review already.")
            return None
        if is_updated:
            body = f"{_marker_for([])}New findings in {self._head[:7]}. The summary above is current."
        review = {"body": body, "comments": comments, "commit_id": self._head, "event": "COMMENT"}
        if not (response := _request("POST", f"{self._url}/reviews", json=review)).ok:
            return response.text or "HTTP 422"
        log.notice("Posted the review.")
        return None

    def _mark_fixed_comments(self) -> None:
        for comment in self._comments:
            if _fingerprints([comment]) & self._fixed & self._commented:
                marker, _, text = comment["body"].partition("\n")
                body = f"{marker}\n{_FIXED}{self._head[:7]}.**\n\n{text}"[:_LONGEST_BODY]
                _edit("PATCH", f"{self._url.rpartition('/')[0]}/comments", comment, body)

    def _body(self) -> str:
        """The summary. It gives in full each finding that has no comment, as far as there is room."""
        commented = self._commented | {finding.fingerprint for finding in self.to_comment_on}
        shown = others = [finding for finding in self._result.findings if finding.fingerprint not in commented]
        index, titles = self._index(commented), self._titles_marker()
        while True:
            parts = [summary_markdown(self._result, shown, index)]
            if len(shown) < len(others):
                parts.append(f"{len(others) - len(shown)} more findings are in the job's log.")
            parts.append(f"<sub>Reviewed {self._head[:7]}</sub>")
            body = _marker_for(shown, self._not_run) + titles + "\n\n".join(parts)
            if len(body) <= _LONGEST_BODY or not shown:
                return body[:_LONGEST_BODY]
            shown = shown[: len(shown) * 3 // 4]

    def _index(self, commented: set[str]) -> str:
        """A line for each finding that has a comment, and for each earlier one that is gone."""
        listed = [finding for finding in self._result.findings if finding.fingerprint in commented]
        lines = [f"- {label_of(finding).capitalize()}: {inert(_title(finding))}" for finding in listed]
        for name, title in self._titles.items():
            if name not in self._current:
                lines.append(f"- {'Fixed' if name in self._fixed else 'Not raised again'}: ~~{inert(title)}~~")
        return "\n".join(lines)

    def _titles_marker(self) -> str:
        titles = self._titles | {finding.fingerprint: _title(finding) for finding in self._result.findings}
        newest = dict(list(titles.items())[-_MOST_TITLES:])
        return f"<!-- devteam-summary:{base64.b64encode(json.dumps(newest).encode()).decode()} -->\n"


def _edit(method: str, url: str, entry: dict[str, Any], body: str) -> bool:
    """Gives a review or a comment this body. Returns False if that fails, as it does for anyone but its author."""
    with suppress(_NoAccess):
        is_same = entry.get("body") == body
        return is_same or ("id" in entry and _request(method, f"{url}/{int(entry['id'])}", json={"body": body}).ok)
    return False


def _listed(url: str) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = []
    while True:
        query = {"per_page": _PAGE_SIZE, "page": len(entries) // _PAGE_SIZE + 1}
        try:
            found = [dict(entry) for entry in _request("GET", url, params=query).json()]
        except (ValueError, TypeError) as error:
            raise _TryAgain("its answer was not a list") from error
        entries += found
        if len(found) < _PAGE_SIZE:
            return entries


def _request(method: str, url: str, **arguments: Any) -> requests.Response:
    """Returns a success, or a 422 if GitHub refuses the content. Any other answer is raised."""
    if not (token := (os.getenv("GITHUB_TOKEN") or os.getenv("GH_TOKEN") or "").strip()):
        raise _NoAccess("GITHUB_TOKEN is not set")
    headers = {
        "Authorization": f"Bearer {token}",
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": "2022-11-28",
    }
    try:
        response = requests.request(method, url, headers=headers, timeout=60, **arguments)
    except requests.RequestException as error:
        raise _TryAgain(type(error).__name__) from error
    if response.ok or response.status_code == 422:
        return response
    cause = f"HTTP {response.status_code}"
    if response.headers.get("retry-after", "").isdecimal():
        raise _TryAgain(f"{cause}, rate limit", int(response.headers["retry-after"]))
    if response.headers.get("x-ratelimit-remaining") == "0":
        raise _TryAgain(f"{cause}, rate limit", max(int(response.headers.get("x-ratelimit-reset", 0)) - time.time(), 1))
    if response.status_code == 429 or "rate limit" in response.text.lower():
        raise _TryAgain(f"{cause}, rate limit", 60)
    raise _NoAccess(cause) if response.status_code < 500 or response.status_code == 501 else _TryAgain(cause)


def _marker_in(entry: dict[str, Any]) -> re.Match[str] | None:
    return _MARKER.match(entry.get("body") or "")


def _fingerprints(entries: Sequence[dict[str, Any]]) -> set[str]:
    return {name for entry in entries if (marker := _marker_in(entry)) for name in marker[1].split()}


def _titles_in(review: dict[str, Any]) -> dict[str, str] | None:
    if (marker := _marker_in(review)) and marker[2]:
        with suppress(ValueError, AttributeError):
            return {name: str(title) for name, title in json.loads(base64.b64decode(marker[2])).items()}
    return None


def _title(finding: Finding) -> str:
    return f"{finding.path}:{finding.line}: {finding.problem}"[:140]


def _comment(finding: Finding) -> dict[str, Any]:
    body = _marker_for([finding]) + finding_markdown(finding, with_place=False)
    place: dict[str, Any] = {"line": finding.line}
    if (suggestion := finding.suggestion) and len(suggestion.text) < _LONGEST_BODY // 2:
        block = fence(suggestion.text, "suggestion") if suggestion.text else "```suggestion\n```"
        body += f"\n\nThis fix was tested:\n\n{block}"
        place = {"line": suggestion.last_line}
        if suggestion.first_line < suggestion.last_line:
            place |= {"start_line": suggestion.first_line, "start_side": "RIGHT"}
    return {"path": finding.path, "side": "RIGHT", "body": body, **place}


def _marker_for(findings: list[Finding], others: Collection[str] = ()) -> str:
    return f"<!-- devteam:{' '.join([*(finding.fingerprint for finding in findings), *sorted(others)])} -->\n"
