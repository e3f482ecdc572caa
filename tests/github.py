"""GitHub's API for one repository on loopback, with the rules that its documentation states."""

import re
from urllib.parse import parse_qs, urlsplit

from tests.scripted import Http, Loopback

BOT, TOKEN = "github-actions", "token-123456"
NOT_FOUND = Http(404, {"message": "Not Found"})


def said(author, body, **more):
    return {"user": {"login": author}, "body": body, **more}


def page_of(entries, query):
    size = min(int(query.get("per_page", 30)), 100)
    start = (int(query.get("page", 1)) - 1) * size
    return Http(200, entries[start : start + size])


class GitHub(Loopback):
    """Pull request 7 and issue 12 of shop/tea. `hunks` has the ranges of lines that can take a comment, by path.

    A review comment that starts a thread may have `resolved_by` and `is_outdated`.
    """

    def __init__(self, head, hunks):
        super().__init__()
        self.head, self.hunks, self.base, self.source = head, hunks, "", "shop/tea"
        self.reviews, self.comments, self.posts = [], [], 0
        self.faults, self.fail_after_storing, self.allows_edits, self.is_read_only = [], False, True, False
        self.permissions = {"owner": "admin", "maintainer": "write", "triager": "read", "stranger": "none"}
        self.talk, self.statuses, self.opened = {7: [], 12: []}, [], []
        self.issue = {"number": 12, "title": "", "body": None}
        self.graphql_errors = []

    @property
    def pull(self):
        head = {"sha": self.head, "ref": "feature", "repo": {"full_name": self.source}}
        return {"number": 7, "state": "open", "title": "", "body": None, "head": head, "base": {"sha": self.base}}

    def reply(self, author, body, to=-1):
        self.comments.append(said(author, body, id=len(self.comments), in_reply_to_id=self.comments[to]["id"]))

    def respond(self, handler, body):
        url = urlsplit(handler.path)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if handler.headers["Authorization"] != f"Bearer {TOKEN}":
            return handler.reply(Http(401, {"message": "Bad credentials"}))
        if url.path == "/graphql":
            return handler.reply(Http(200, self._graphql(body)))
        path = url.path.removeprefix("/repos/shop/tea/")
        if handler.command == "GET":
            return handler.reply(self._get(path, query))
        if self.is_read_only:
            return handler.reply(Http(403, {"message": "Resource not accessible by integration"}))
        return handler.reply(self._post(path, body) if handler.command == "POST" else self._edit(handler, path, body))

    def _get(self, path, query):
        lists = {"pulls/7/reviews": self.reviews, "pulls/7/comments": self.comments}
        lists |= {f"issues/{number}/comments": comments for number, comments in self.talk.items()}
        pulls = {f"{self.source.partition('/')[0]}:feature": self.pull}
        pulls |= {f"shop:{pull['head']}": pull for pull in self.opened}
        lists["pulls"] = [pull for head, pull in pulls.items() if query.get("head", head) == head]
        if path in lists:
            return page_of(lists[path], query)
        single = {"pulls/7": self.pull, "issues/12": self.issue, "issues/7": {**self.pull, "pull_request": {}}}
        single |= {f"collaborators/{name}/permission": {"permission": one} for name, one in self.permissions.items()}
        return Http(200, single[path]) if path in single else NOT_FOUND

    def _post(self, path, body):
        if found := re.fullmatch(r"statuses/([0-9a-f]{40})", path):
            if body["state"] not in ("error", "failure", "pending", "success") or len(body["description"]) > 140:
                return Http(422, {"message": "Validation Failed"})
            self.statuses.append((found[1], body["state"]))
            return Http(201, body)
        if path == "issues/7/comments":
            self.talk[7].append(said(BOT, body["body"]))
            return Http(201, body)
        if path not in ("pulls", "pulls/7/reviews"):
            return NOT_FOUND
        self.posts += 1
        if self.faults:
            return self.faults.pop(0)
        if not (self._is_new(body) if path == "pulls" else self._is_valid(body)):
            return Http(422, {"message": "Unprocessable Entity"})
        if path == "pulls":
            self.opened.append(stored := {**body, "html_url": "https://github.invalid/shop/tea/pull/13"})
        else:
            self.reviews.append(stored := {**body, **said(BOT, body["body"]), "id": len(self.reviews)})
            for comment in body["comments"]:
                self.comments.append({**comment, **said(BOT, comment["body"]), "id": len(self.comments)})
        failed, self.fail_after_storing = self.fail_after_storing, False
        return Http(502, {"message": "Bad Gateway"}) if failed else Http(200, stored)

    def _edit(self, handler, path, body):
        stem, _, number = path.rpartition("/")
        entries = {("PUT", "pulls/7/reviews"): self.reviews, ("PATCH", "pulls/comments"): self.comments}
        own = [one for one in entries.get((handler.command, stem), []) if one.get("id") == int(number)]
        if not (self.allows_edits and own and own[0]["user"]["login"] == BOT):
            return NOT_FOUND
        own[0]["body"] = body["body"]
        return Http(200, own[0])

    def _graphql(self, request):
        if self.graphql_errors:
            return {"data": None, "errors": self.graphql_errors}
        name, size = re.search(r"(\w+)\(first: (\d+), after: \$after\)", request["query"]).groups()
        assert int(size) <= 100 and request["variables"]["number"] == 7

        def node(entry):
            author = entry.get("user")
            return {"body": entry["body"] or "", "author": author, "viewerDidAuthor": author == {"login": BOT}}

        def thread(first):
            replies = [one for one in self.comments if "id" in first and one.get("in_reply_to_id") == first["id"]]
            resolver = first.get("resolved_by")
            return {
                "isResolved": bool(resolver),
                "isOutdated": first.get("is_outdated", False),
                "resolvedBy": resolver and {"login": resolver},
                "comments": {"nodes": list(map(node, [first, *replies]))},
            }

        nodes = {
            "reviews": list(map(node, self.reviews)),
            "comments": list(map(node, self.talk[7])),
            "reviewThreads": [thread(one) for one in self.comments if "in_reply_to_id" not in one],
        }[name]
        start = int(request["variables"]["after"] or 0)
        end = start + int(size)
        page = {"pageInfo": {"hasNextPage": end < len(nodes), "endCursor": str(end)}, "nodes": nodes[start:end]}
        return {"data": {"repository": {"pullRequest": {name: page}}}}

    def _is_new(self, pull):
        return pull["title"] and len(pull["body"]) <= 65_536 and all(pull["head"] != one["head"] for one in self.opened)

    def _is_valid(self, review):
        def is_anchored(comment):
            lines = (comment.get("start_line", comment["line"]), comment["line"])
            in_one_hunk = any(all(line in hunk for line in lines) for hunk in self.hunks.get(comment["path"], []))
            return in_one_hunk and comment["side"] == "RIGHT" and comment.get("start_line", 0) < comment["line"]

        return (
            review["commit_id"] == self.head
            and review.get("event") in ("COMMENT", "REQUEST_CHANGES", "APPROVE")
            and all(0 < len(entry["body"]) <= 65_536 for entry in (review, *review["comments"]))
            and all(map(is_anchored, review["comments"]))
        )
