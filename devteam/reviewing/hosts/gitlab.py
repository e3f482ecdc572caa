"""A merge request on GitLab."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from devteam.reviewing.hosts.api import Api, Json, NoAccess
from devteam.reviewing.hosts.protocol import Comment, Post, Thread
from devteam.reviewing.summary import finding_markdown

_DEVELOPER = 30  # The lowest access level that may push.


class GitLab:
    """A job's own token cannot comment, so this needs an access token with the scope `api`."""

    def __init__(self, root: str, project: str, number: int) -> None:
        self.api = Api("GitLab", "GITLAB_TOKEN", os.getenv("GITLAB_TOKEN", "").strip())
        self._root, self._project = root, f"{root}/projects/{project}"
        self._request = f"{self._project}/merge_requests/{number}"
        self._writers: dict[str, bool] = {}

    def summaries(self) -> list[Post]:
        return self._own_posts(are_threads=False)

    def comments(self) -> list[Post]:
        return self._own_posts(are_threads=True)

    def edit_summary(self, post: Post, body: str) -> bool:
        with suppress(NoAccess):
            return self.api.request("PUT", f"{self._request}/notes/{post.id}", json={"body": body}).ok
        return False

    def edit_comment(self, post: Post, body: str) -> bool:
        return self.edit_summary(post, body)

    def send(self, summary: str | None, comments: Sequence[Comment], head: str) -> str | None:
        """A comment that GitLab cannot place in its diff becomes a thread on the overview, to be resolved there."""
        commits = (self.api.read(self._request).get("diff_refs") or {}) if comments else {}
        url = f"{self._request}/discussions"
        for comment in comments:
            finding = comment.finding
            position = {**commits, "position_type": "text", "old_path": comment.old_path, "new_path": finding.path}
            body = comment.marker + finding_markdown(finding, with_place=True)
            inline = {"body": body, "position": position | {"new_line": finding.line}}
            if commits.get("head_sha") != head or not self.api.request("POST", url, json=inline).ok:
                self.api.read(url, "POST", json={"body": body})
        if summary and not (response := self.api.request("POST", f"{self._request}/notes", json={"body": summary})).ok:
            return response.text or f"HTTP {response.status_code}"
        return None

    def threads(self) -> list[Thread]:
        threads = []
        for discussion in self._discussions():
            first = discussion["notes"][0]
            resolver = (first.get("resolved") and first.get("resolved_by")) or {}
            posts = [self._post_of(note) for note in discussion["notes"] if not note.get("system")]
            threads += [Thread(posts, str(resolver.get("id", "")))] if posts else []
        return threads

    def may_write(self, author: str) -> bool:
        if author and author not in self._writers:
            try:
                level = self.api.read(f"{self._project}/members/all/{int(author)}")["access_level"]
            except NoAccess as error:
                if error.status != 404:
                    raise
                level = 0
            self._writers[author] = level >= _DEVELOPER
        return self._writers.get(author, False)

    def _discussions(self) -> list[Json]:
        return [one for one in self.api.listed(f"{self._request}/discussions") if one.get("notes")]

    def _own_posts(self, *, are_threads: bool) -> list[Post]:
        """A reply turns a note into a thread, so the summary is known by its marker."""
        posts = [self._post_of(discussion["notes"][0]) for discussion in self._discussions()]
        return [post for post in posts if post.is_ours and ("<!-- devteam-summary:" in post.body) != are_threads]

    def _post_of(self, note: Json) -> Post:
        author = str(note["author"]["id"])
        return Post(note.get("body") or "", int(note["id"]), author, author == self._account)

    @cached_property
    def _account(self) -> str:
        return str(self.api.read(f"{self._root}/user")["id"])
