"""The hidden first lines of a post, by which a later review knows what an earlier one did."""

import base64
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from devteam.reviewing.hosts.protocol import Post

FIXED = "**Fixed in "
_MARKERS = re.compile(
    r"<!-- devteam:([0-9a-f ]*) -->\n?(?:<!-- devteam-summary:([\w+/=]*) -->\n?)?"
    r"(?:<!-- devteam-read:([0-9a-f ]*) -->)?"
)
_MOST_TITLES, _MOST_READ = 60, 500


def marker_for(fingerprints: Iterable[str]) -> str:
    return f"<!-- devteam:{' '.join(fingerprints)} -->\n"


def summary_markers(titles: Mapping[str, str], read: Iterable[str]) -> str:
    """`titles` are those of all findings so far, and `read` the digests of the patches in which nothing was found."""
    newest = base64.b64encode(json.dumps(dict(list(titles.items())[-_MOST_TITLES:])).encode()).decode()
    return f"<!-- devteam-summary:{newest} -->\n<!-- devteam-read:{' '.join(sorted(read)[:_MOST_READ])} -->\n"


def has_marker(post: Post) -> bool:
    return bool(_MARKERS.match(post.body))


def is_marked_fixed(post: Post) -> bool:
    return FIXED in post.body[:80]


def fingerprints_in(posts: Iterable[Post]) -> set[str]:
    return {name for post in posts if (found := _MARKERS.match(post.body)) for name in found[1].split()}


def titles_in(post: Post) -> dict[str, str] | None:
    """None unless the post is a summary."""
    if (found := _MARKERS.match(post.body)) and found[2]:
        with suppress(ValueError, AttributeError):
            return {name: str(title) for name, title in json.loads(base64.b64decode(found[2])).items()}
    return None


def read_in(post: Post) -> set[str]:
    return set((found[3] or "").split()) if (found := _MARKERS.match(post.body)) else set()
