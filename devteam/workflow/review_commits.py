"""Which commits a review or a comparison is between."""

import os
from dataclasses import dataclass

from devteam.core.errors import Unavailable, UsageError
from devteam.reviewing.hosts.events import Trigger
from devteam.reviewing.hosts.github import GitHubRepository
from devteam.workspace.repository import GitRefused, Repository

_DEEPEN = "Fetch the history: 'git fetch --unshallow', or fetch-depth: 0 on GitHub, or GIT_DEPTH: 0 on GitLab."
_USUAL_BASES = ("main", "master", "develop", "trunk")


@dataclass(frozen=True)
class Commits:
    """`trusted` is the commit that `name` names, and `base` is its merge base with the `head`."""

    name: str
    trusted: str
    base: str
    head: str


def commits_since(repository: Repository, base: str | None, trigger: Trigger | None = None) -> Commits:
    """Without a `base`, it is the pull request's, or else the nearest main branch."""
    if trigger and not trigger.is_checked_out:
        _fetch(repository, trigger)
    head = _head(repository, trigger)
    name = base or (trigger and trigger.base) or _nearest_base(repository, head)
    is_shallow = repository.ask("rev-parse", "--is-shallow-repository") == "true"
    if not (trusted := repository.resolve(name)):
        advice = f"This clone is shallow. {_DEEPEN}" if is_shallow else "Check the name, or fetch it."
        raise UsageError(f"--base {name} is not a commit of this repository. {advice}")
    if not (merge_base := repository.ask("merge-base", trusted, head)):
        advice = f"This clone is shallow. {_DEEPEN}" if is_shallow else "Name the branch that this one started from."
        raise UsageError(f"{name} and the head have no commit in common. {advice}")
    return Commits(name, trusted, merge_base, head)


def _head(repository: Repository, trigger: Trigger | None) -> str:
    if not (head := repository.resolve("HEAD")):
        raise UsageError(f"{repository.root} has no commit yet.")
    # A host checks out a trial merge, but comments belong on the lines of the pull request's own head.
    is_elsewhere = trigger and (not trigger.is_checked_out or trigger.head == repository.resolve("HEAD^2"))
    return trigger.head if trigger and trigger.head and is_elsewhere else head


def _fetch(repository: Repository, trigger: Trigger) -> None:
    """Only objects arrive. The job holds secrets, so no file of the head is ever written to its workspace."""
    if not (missing := [commit for commit in (trigger.base, trigger.head) if not repository.resolve(commit)]):
        return
    variables = GitHubRepository(os.getenv("GITHUB_REPOSITORY", "")).git_variables()
    try:
        options = ("--quiet", "--no-tags", "--no-recurse-submodules")
        repository.git("fetch", *options, "--", "origin", *missing, stdin=b"", **variables)
    except GitRefused as error:
        raise Unavailable(f"Cannot fetch the pull request's commits from origin. {error}") from error


def _nearest_base(repository: Repository, head: str) -> str:
    """Of the main branches, the one that lacks the fewest of the head's commits. On one, its upstream."""
    branch = repository.branch()
    remotes = [f"refs/remotes/{remote}" for remote in repository.git("remote").split()]
    names = [f"{remote}/HEAD" for remote in remotes]
    if branch in _USUAL_BASES:
        names = [f"{branch}@{{upstream}}", *(f"{remote}/{branch}" for remote in remotes)]
    else:
        names += [f"{place}/{name}" for name in _USUAL_BASES for place in (*remotes, "refs/heads")]
    ahead = {
        name: int(repository.git("rev-list", "--count", f"{tip}..{head}"))
        for name in names
        if (tip := repository.resolve(name)) and repository.ask("merge-base", tip, head)
    }
    if not ahead:
        raise UsageError(
            "No branch was found that this one started from. Name it with --base, or give --uncommitted for the work "
            "since your last commit."
        )
    return repository.git("rev-parse", "--abbrev-ref", min(ahead, key=ahead.__getitem__))
