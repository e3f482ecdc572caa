"""Talks to GitHub about a pull request."""

import json
import os
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import requests

from devteam.core.errors import Unavailable, UsageError
from devteam.core.result import Result
from devteam.reviewing.posting import Earlier, Posting
from devteam.storage.event_log import EventLog

_PAGE_SIZE = 100
_MOST_ATTEMPTS = 4
_LONGEST_WAIT_SECONDS = 120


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
    pull = require_pull_request()
    is_inline, attempt = True, 0
    while True:
        attempt += 1
        try:
            # Listed before every try, since a request that seemed to fail may have been taken.
            earlier = Earlier(_listed(f"{pull.url}/reviews"), _listed(f"{pull.url}/comments"))
            posting = Posting(result, head, earlier, unchanged, is_inline)
            if not (refusal := _send(pull, posting, log)):
                return True
            if not posting.comments():
                raise Unavailable(f"GitHub refused the review: {refusal[:300]}. Check the pull request's head.")
            is_inline = False  # One line that GitHub does not find in its diff fails them all.
        except _NoAccess as error:
            log.notice(f"Cannot post the review ({error}), so findings are printed as annotations.", warning=True)
            return False
        except _TryAgain as error:
            if attempt >= _MOST_ATTEMPTS or error.wait > _LONGEST_WAIT_SECONDS:
                raise Unavailable(f"GitHub did not take the review: {error}. Resume later to post it.") from error
            time.sleep(error.wait)


def _send(pull: PullRequest, posting: Posting, log: EventLog) -> str | None:
    """Returns GitHub's reason if it refuses a new review."""
    summary, body, comments = posting.earlier.summary, posting.body(), posting.comments()
    is_updated = summary is not None and _edit("PUT", f"{pull.url}/reviews", summary, body)
    for number, text in posting.fixed_comments().items():
        _edit("PATCH", f"{pull.url.rpartition('/')[0]}/comments", {"id": number}, text)
    if is_updated and not comments:
        log.notice("Updated the review's summary.")
        return None
    if summary and not is_updated and not posting.has_news:
        log.notice("The pull request has all of this review already.")
        return None
    review = {"body": posting.pointer() if is_updated else body, "comments": comments}
    response = _request("POST", f"{pull.url}/reviews", json={**review, "commit_id": posting.head, "event": "COMMENT"})
    if not response.ok:
        return response.text or "HTTP 422"
    log.notice("Posted the review.")
    return None


def _edit(method: str, url: str, entry: dict[str, Any], body: str) -> bool:
    """Gives a review or a comment this body. Returns False if that fails, as it does for anyone but its author."""
    with suppress(_NoAccess):
        is_same = entry.get("body") == body
        return is_same or ("id" in entry and _request(method, f"{url}/{int(entry['id'])}", json={"body": body}).ok)
    return False


def _listed(url: str) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = []
    for page in count(1):
        query = {"per_page": _PAGE_SIZE, "page": page}
        try:
            found = [dict(entry) for entry in _request("GET", url, params=query).json()]
        except (ValueError, TypeError) as error:
            raise _TryAgain("its answer was not a list") from error
        entries += found
        if len(found) < _PAGE_SIZE:
            break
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
