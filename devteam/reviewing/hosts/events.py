"""What the CI job that devteam runs in is about, by its variables and its event."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from devteam.core.errors import UsageError
from devteam.reviewing.hosts.api import Json
from devteam.reviewing.hosts.github import GitHub, GitHubRepository
from devteam.reviewing.hosts.gitlab import GitLab
from devteam.reviewing.hosts.protocol import Host

_COMMAND = re.compile(r"\s*/devteam(?:\s+(.*)|\Z)", re.DOTALL | re.IGNORECASE)
_QUEUED = re.compile(r"/pr-(\d+)-[0-9a-f]+$")


class NothingAsked(Exception):
    """The event gives devteam nothing to do, for the reason in the message."""


@dataclass
class Trigger:
    """The pull request that a job is about. `base` and `head` are commits, and empty if the event does not say."""

    number: int
    base: str = ""
    head: str = ""
    text: str = ""
    is_checked_out: bool = True  # False if the event has secrets, and the job stays on the default branch.
    own_branch: str = ""  # The head's branch, unless that is in a fork.
    is_queued: bool = False
    command: Literal["", "review", "fix", "ask"] = ""
    question: str = ""


def github_event() -> Json:
    """Empty outside GitHub Actions."""
    try:
        return dict(json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()))
    except (KeyError, OSError, TypeError, ValueError):
        return {}


def host_of(number: int) -> Host:
    """A run of an earlier release has no number, and takes that of today's event."""
    if not (number := number or (trigger.number if (trigger := read_trigger(may_ask=False)) else 0)):
        raise UsageError(
            "--post needs a pull request: GITHUB_REPOSITORY and GITHUB_EVENT_PATH, or a merge request pipeline."
        )
    if project := os.getenv("CI_MERGE_REQUEST_PROJECT_ID") or os.getenv("CI_PROJECT_ID"):
        return GitLab(os.getenv("CI_API_V4_URL", "https://gitlab.com/api/v4").rstrip("/"), project, number)
    return GitHub(os.getenv("GITHUB_REPOSITORY", ""), number)


def read_trigger(*, may_ask: bool) -> Trigger | None:
    """With `may_ask`, what the event or the checkout lacks of the pull request is to be had from the host."""
    if not (event := github_event()) or not (name := os.getenv("GITHUB_REPOSITORY")):
        return _on_gitlab()
    repository, kind = GitHubRepository(name), os.getenv("GITHUB_EVENT_NAME")
    if may_ask and ("comment" in event or "workflow_run" in event):
        return repository.api.patiently("read the pull request", lambda: _looked_up(repository, event))
    if pull := event.get("pull_request"):
        trigger = _of_pull({"number": event.get("number"), **pull}, name)
        trigger.is_checked_out = not (may_ask and kind == "pull_request_target")
        return trigger
    if group := event.get("merge_group"):
        number = int(found[1]) if (found := _QUEUED.search(group.get("head_ref", ""))) else 0
        return Trigger(number, group["base_sha"], group["head_sha"], is_checked_out=not may_ask, is_queued=True)
    return None


def _on_gitlab() -> Trigger | None:
    text = "\n\n".join(os.getenv(f"CI_MERGE_REQUEST_{part}", "") for part in ("TITLE", "DESCRIPTION"))
    number = os.getenv("CI_MERGE_REQUEST_IID", "")
    if not (number.isdecimal() or text.strip()):
        return None
    base, head = (os.getenv(f"CI_MERGE_REQUEST_{name}_SHA", "") for name in ("DIFF_BASE", "SOURCE_BRANCH"))
    return Trigger(int(number) if number.isdecimal() else 0, base, head, text)


def _of_pull(pull: Json, repository: str) -> Trigger:
    head, text = pull.get("head") or {}, "\n\n".join(str(pull.get(part) or "") for part in ("title", "body"))
    is_own = ((head.get("repo") or {}).get("full_name") or "").lower() == repository.lower()
    base, branch = (pull.get("base") or {}).get("sha", ""), head.get("ref", "") if is_own else ""
    return Trigger(int(pull["number"]), base, head.get("sha") or "", text, own_branch=branch)


def _looked_up(repository: GitHubRepository, event: Json) -> Trigger:
    if run := event.get("workflow_run"):
        # The event lists no pull request that comes from a fork.
        source = f"{run['head_repository']['owner']['login']}:{run['head_branch']}"
        pulls = repository.api.listed(f"{repository.url}/pulls", state="open", head=source)
        if not (pull := next((one for one in pulls if one["head"]["sha"] == run["head_sha"]), None)):
            raise NothingAsked("No open pull request has that run's commit as its head.")
        trigger = _of_pull(pull, repository.name)
    else:
        trigger = _asked_by_comment(repository, event)
    trigger.is_checked_out = False
    return trigger


def _asked_by_comment(repository: GitHubRepository, event: Json) -> Trigger:
    comment, subject = event["comment"], event.get("pull_request") or event.get("issue") or {}
    if not (event.get("pull_request") or "pull_request" in subject):
        raise NothingAsked("The comment is not on a pull request.")
    command = _COMMAND.match(comment.get("body") or "")
    if event.get("action", "created") != "created" or not (command or comment.get("in_reply_to_id") is not None):
        raise NothingAsked("The comment is no new command for devteam.")
    if not repository.may_write((comment.get("user") or {}).get("login", "")):
        raise NothingAsked("Only people with write access can give devteam a command.")
    if (pull := repository.api.read(f"{repository.url}/pulls/{int(subject['number'])}")).get("state") == "closed":
        raise NothingAsked("The pull request is closed.")
    trigger = _of_pull(pull, repository.name)
    if command:
        words = (command[1] or "review").strip()
        first_line = words.partition("\n")[0].strip(" .!\r").lower()
        if first_line in ("review", "fix"):
            trigger.command = "fix" if first_line == "fix" else "review"
        elif not first_line.startswith("dismiss"):
            trigger.command, trigger.question = "ask", words
    return trigger
