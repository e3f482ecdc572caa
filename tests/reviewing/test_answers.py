"""Which answers in a pull request dismiss a finding, on each host."""

from contextlib import closing

import pytest

from devteam.core.secrets import Secrets
from devteam.reviewing.hosts.answers import answers_on
from devteam.reviewing.hosts.events import host_of
from devteam.reviewing.hosts.posting import Review, post_review
from devteam.storage.event_log import EventLog
from tests import gitlab as lab
from tests.github import TOKEN, said
from tests.reviewed import make_project, result_with
from tests.samples import git
from tests.scripted import Http

FIRST = "0" * 16


def post(*problems, **more):
    review = Review(result_with(*problems), **{"head": "a" * 40} | more)
    return post_review(host_of(7), review, EventLog(None, None, Secrets()))


def answers():
    return answers_on(host_of(7))


@pytest.mark.parametrize(
    ("who", "counts"),
    [("owner", True), ("maintainer", True), ("triager", False), ("stranger", False), ("gone[bot]", False)],
)
@pytest.mark.parametrize("how", ["resolves", "commands", "names it", "replies"])
def test_only_people_with_write_access_are_heard(host, who, counts, how):
    host.comments += [said("stranger", "Nice.")] * 120
    post("It rounds down.")
    if how == "resolves":
        host.comments[-1]["resolved_by"] = who
    elif how == "names it":
        host.talk[7].append(said(who, f"/devteam dismiss {FIRST} Meant."))
    else:
        host.reply(who, "/devteam dismiss Meant." if how == "commands" else "Meant.")
    found = answers()
    expected = {"resolves": "", "replies": ["Meant."]}.get(how, "Meant.")
    assert (found.replies if how == "replies" else found.dismissed) == ({FIRST: expected} if counts else {})


def test_a_copied_marker_neither_dismisses_a_finding_nor_spares_a_file(host):
    post("It rounds down.", read=["abc"])
    assert answers().read == {"abc"}
    host.reviews.append(said("stranger", host.reviews[0]["body"].replace("read:abc", "read:def")))
    host.comments.append(said("stranger", host.comments[0]["body"], id=1, resolved_by="owner"))
    assert (answers().read, answers().dismissed) == ({"abc"}, {})


@pytest.mark.parametrize("is_outdated", [True, False])
def test_a_thread_that_is_resolved_after_its_fix_dismisses_nothing(host, is_outdated):
    post("It rounds down.")
    if not is_outdated:
        post()
    host.comments[0] |= {"resolved_by": "owner", "is_outdated": is_outdated}
    assert answers().dismissed == {}


def test_the_summary_says_that_a_finding_was_dismissed_and_not_that_it_was_fixed(host):
    post("It rounds down.")
    post(dismissed={FIRST})
    assert "Dismissed: ~~stats.py:3" in host.reviews[0]["body"] and "Fixed" not in host.comments[0]["body"]


@pytest.fixture
def gitlab(monkeypatch):
    with closing(lab.GitLab("b" * 40, "a" * 40, {("stats.py", 3)})) as server:
        variables = {"CI_API_V4_URL": f"{server.root}/api/v4", "CI_MERGE_REQUEST_PROJECT_ID": "5"}
        for name, value in (variables | {"GITLAB_TOKEN": TOKEN}).items():
            monkeypatch.setenv(name, value)
        yield server


def test_gitlab_gets_one_summary_and_a_thread_for_each_finding(gitlab):
    gitlab.discussions += [{"individual_note": True, "notes": [gitlab.note(lab.STRANGER, "Nice.")]}] * 150
    gitlab.faults = [Http(429, "Retry later", {"Retry-After": "1"})]
    assert post("It rounds down.") and post("It rounds down.")
    [summary], [thread] = gitlab.own(are_threads=False), gitlab.own(are_threads=True)
    assert (thread["position"]["new_line"], "It rounds down." in thread["body"]) == (3, True)
    post(head="c" * 40)
    assert "Fixed: ~~stats.py:3" in summary["body"] and "**Fixed in ccccccc" in thread["body"]


def test_a_comment_that_gitlab_cannot_place_is_a_thread_all_the_same(gitlab):
    gitlab.added = set()
    post("It rounds down.")
    [thread] = gitlab.own(are_threads=True)
    assert (thread["position"], "stats.py:3" in thread["body"]) == (None, True)


@pytest.mark.parametrize(("who", "counts"), [(lab.DEVELOPER, True), (lab.REPORTER, False), (lab.STRANGER, False)])
def test_on_gitlab_a_developer_can_resolve_a_finding(gitlab, who, counts):
    post("It rounds down.")
    gitlab.own(are_threads=True)[0] |= {"resolved": True, "resolved_by": {"id": who}}
    assert (FIRST in answers().dismissed) is counts


@pytest.mark.runs_pytest
def test_a_merge_requests_pipeline_posts_its_review_and_heeds_a_dismissal(gitlab, model, app, cli, monkeypatch):
    make_project(app, model, has_tests=False)
    gitlab.commits["head_sha"] = git(app, "rev-parse", "HEAD")
    monkeypatch.setenv("CI_MERGE_REQUEST_IID", "7")
    monkeypatch.setenv("CI_MERGE_REQUEST_DIFF_BASE_SHA", git(app, "rev-parse", "main"))
    assert cli("review", app, "--post").code == 1
    [thread] = [one["notes"] for one in gitlab.discussions if not one["individual_note"]]
    assert thread[0]["position"]["new_line"] == 3
    thread.append(gitlab.note(lab.DEVELOPER, "/devteam dismiss It is meant."))
    assert cli("review", app, "--post").code == 0
    assert "Dismissed: ~~stats.py:3" in gitlab.own(are_threads=False)[0]["body"]


def test_gitlab_with_a_wrong_token_posts_nothing(gitlab, monkeypatch):
    monkeypatch.setenv("GITLAB_TOKEN", "another-token-1")
    assert (post("It rounds down."), gitlab.discussions) == (False, [])
