"""What a review needs of a pull request, whichever host it is on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from devteam.core.result import Finding
from devteam.reviewing.hosts.api import Api


@dataclass(frozen=True)
class Post:
    """A summary, a comment or a reply. `author` is what `Host.may_write` takes."""

    body: str
    id: int = 0
    author: str = ""
    is_ours: bool = False


@dataclass(frozen=True)
class Thread:
    """A comment with its replies. `is_outdated` if its lines have changed since."""

    posts: Sequence[Post]
    resolved_by: str = ""
    is_outdated: bool = False


@dataclass(frozen=True)
class Comment:
    """A new comment on a finding."""

    finding: Finding
    marker: str
    old_path: str


class Host(Protocol):
    api: Api

    def summaries(self) -> list[Post]:
        """The posts among which a review's summary is, oldest first."""

    def comments(self) -> list[Post]:
        """The posts among which the comments on findings are."""

    def edit_summary(self, post: Post, body: str) -> bool: ...

    def edit_comment(self, post: Post, body: str) -> bool: ...

    def send(self, summary: str | None, comments: Sequence[Comment], head: str) -> str | None:
        """`summary` is None if an earlier one is current. Returns the host's reason if it refuses."""

    def threads(self) -> list[Thread]:
        """Everything that has been said on the pull request, with its authors."""

    def may_write(self, author: str) -> bool:
        """Whether this person may push to the repository."""
