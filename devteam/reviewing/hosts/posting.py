"""Posts a review to a pull request: one summary that is kept current, and a comment at each new finding."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from devteam.core.errors import Unavailable
from devteam.core.result import Finding, Result
from devteam.reviewing.findings import fingerprint
from devteam.reviewing.hosts import markers
from devteam.reviewing.hosts.api import NoAccess
from devteam.reviewing.hosts.protocol import Comment, Host, Post
from devteam.reviewing.summary import inert, label_of, summary_markdown
from devteam.storage.event_log import EventLog

_LONGEST_BODY = 65_536
_MOST_COMMENTS = 50


@dataclass(frozen=True)
class Review:
    """A result, with what a post needs to know of the change."""

    result: Result
    head: str
    changed_lines: Collection[str] = ()  # The fingerprints of the lines that the change still adds or removes.
    read: Collection[str] = ()  # The digests of the patches that a later review need not read again.
    dismissed: Collection[str] = ()
    old_paths: Mapping[str, str] = field(default_factory=dict)


def post_review(host: Host, review: Review, log: EventLog) -> bool:
    """Returns False without write access."""

    def attempt() -> None:
        posting = _Posting(host, review, is_inline=True)
        if (refusal := posting.send(log)) and posting.to_comment_on:
            refusal = _Posting(host, review, is_inline=False).send(log)  # On GitHub, one wrong line fails them all.
        if refusal:
            raise Unavailable(f"{host.api.name} refused the review: {refusal[:300]}. Check the pull request's head.")

    try:
        host.api.patiently("post the review", attempt)
    except NoAccess as error:
        log.notice(f"{error} The findings are printed instead.", warning=True)
        return False
    return True


class _Posting:
    """One attempt to post. It starts from what the pull request has, so that nothing is posted twice."""

    def __init__(self, host: Host, review: Review, *, is_inline: bool) -> None:
        self._host, self._review, self._result = host, review, review.result
        marked = list(filter(markers.has_marker, host.summaries()))
        summaries = [post for post in marked if markers.titles_in(post) is not None] or marked[:1]
        self._summary = summaries[-1] if summaries else None
        self._titles = (self._summary and markers.titles_in(self._summary)) or {}
        self._comments = [post for post in host.comments() if not markers.is_marked_fixed(post)]
        # The sets below hold fingerprints.
        self._commented = markers.fingerprints_in(self._comments)
        self._posted = self._commented | markers.fingerprints_in(marked)
        self._current = {finding.fingerprint for finding in self._result.findings}
        self._not_run = {fingerprint("not run", entry.path) for entry in self._result.not_run}
        # A model may just overlook a finding, so one that is gone counts as fixed only if its line has changed.
        gone = (self._titles.keys() | self._commented) - self._current
        self._fixed = gone - {*review.changed_lines, *review.dismissed}
        new = [finding for finding in self._result.findings if finding.fingerprint not in self._posted]
        self.to_comment_on = [finding for finding in new if is_inline and finding.in_diff][:_MOST_COMMENTS]

    def send(self, log: EventLog) -> str | None:
        """Returns the host's reason if it refuses."""
        body, summary = self._body(), self._summary
        is_updated = bool(summary and (summary.body == body or self._host.edit_summary(summary, body)))
        for comment in self._comments:
            if markers.fingerprints_in([comment]) & self._fixed:
                self._mark_fixed(comment)
        if is_updated and not self.to_comment_on:
            log.notice("Updated the review's summary.")
            return None
        has_news = self._fixed & self._posted or (self._current | self._not_run) - self._posted
        if summary and not is_updated and not has_news:
            log.notice("The pull request has all of this review already.")
            return None
        comments = [
            Comment(one, markers.marker_for([one.fingerprint]), self._review.old_paths.get(one.path, one.path))
            for one in self.to_comment_on
        ]
        if not (refusal := self._host.send(None if is_updated else body, comments, self._review.head)):
            log.notice("Posted the review.")
        return refusal

    def _mark_fixed(self, comment: Post) -> None:
        marker, _, text = comment.body.partition("\n")
        body = f"{marker}\n{markers.FIXED}{self._review.head[:7]}.**\n\n{text}"
        self._host.edit_comment(comment, body[:_LONGEST_BODY])

    def _body(self) -> str:
        """The summary. It gives in full each finding that has no comment, as far as there is room."""
        commented = self._commented | {finding.fingerprint for finding in self.to_comment_on}
        shown = others = [finding for finding in self._result.findings if finding.fingerprint not in commented]
        titles = self._titles | {finding.fingerprint: _title(finding) for finding in self._result.findings}
        index, hidden = self._index(commented), markers.summary_markers(titles, self._review.read)
        while True:
            parts = [summary_markdown(self._result, shown, index)]
            if len(shown) < len(others):
                parts.append(f"{len(others) - len(shown)} more findings are in the job's log.")
            parts.append(f"<sub>Reviewed {self._review.head[:7]}</sub>")
            marker = markers.marker_for([*(finding.fingerprint for finding in shown), *sorted(self._not_run)])
            body = marker + hidden + "\n" + "\n\n".join(parts)
            if len(body) <= _LONGEST_BODY or not shown:
                return body[:_LONGEST_BODY]
            shown = shown[: len(shown) * 3 // 4]

    def _index(self, commented: set[str]) -> str:
        """A line for each finding that has a comment, and for each earlier one that is gone."""
        listed = [finding for finding in self._result.findings if finding.fingerprint in commented]
        lines = [f"- {label_of(finding).capitalize()}: {inert(_title(finding))}" for finding in listed]
        for name, title in self._titles.items():
            if name not in self._current:
                fate = "Fixed" if name in self._fixed else "Not raised again"
                lines.append(f"- {'Dismissed' if name in self._review.dismissed else fate}: ~~{inert(title)}~~")
        return "\n".join(lines)


def _title(finding: Finding) -> str:
    return f"{finding.path}:{finding.line}: {finding.problem}"[:140]
