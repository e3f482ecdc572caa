"""What people with write access have answered to earlier reviews of a pull request. Nobody else's word counts."""

import re
from dataclasses import dataclass, field

from devteam.reviewing.hosts import markers
from devteam.reviewing.hosts.protocol import Host, Post, Thread

_DISMISS = re.compile(r"\s*/devteam\s+dismiss\b\s*([0-9a-f]{16}\b)?[\s:=]*(.*)", re.DOTALL | re.IGNORECASE)


@dataclass
class Answers:
    """The dictionaries are by a finding's fingerprint."""

    dismissed: dict[str, str] = field(default_factory=dict)  # Each with its reason, if one was given.
    replies: dict[str, list[str]] = field(default_factory=dict)  # They may reject a finding, or accept it.
    read: set[str] = field(default_factory=set)  # The digests of the patches that the last review found nothing in.


def answers_on(host: Host) -> Answers:
    """Anyone can copy a marker, so only one in a post of our own account counts."""
    answers = Answers()
    for thread in host.threads():
        first = thread.posts[0] if thread.posts else Post("")
        if first.is_ours and markers.titles_in(first) is not None:
            answers.read = markers.read_in(first)
        elif first.is_ours and not (thread.is_outdated or markers.is_marked_fixed(first)):
            for name in markers.fingerprints_in([first]):
                _note_replies(answers, name, thread, host)
        for post in thread.posts:
            if (command := _DISMISS.match(post.body)) and command[1] and host.may_write(post.author):
                answers.dismissed[command[1].lower()] = command[2].strip()
    return answers


def _note_replies(answers: Answers, name: str, thread: Thread, host: Host) -> None:
    """A pull request's author can resolve its threads even without write access."""
    replies = [post.body for post in thread.posts[1:] if not markers.has_marker(post) and host.may_write(post.author)]
    if reasons := [command[2].strip() for reply in replies if (command := _DISMISS.match(reply)) and not command[1]]:
        answers.dismissed[name] = reasons[-1]
    elif host.may_write(thread.resolved_by):
        answers.dismissed[name] = replies[-1] if replies else ""
    elif replies := [reply for reply in replies if not reply.lstrip().startswith("/devteam")]:
        answers.replies[name] = replies
