"""GitLab's API for merge request 7 of project 5 on loopback, with the rules that its documentation states."""

from urllib.parse import parse_qs, urlsplit

from tests.github import TOKEN, page_of
from tests.scripted import Http, Loopback

BOT, DEVELOPER, REPORTER, STRANGER = 1, 2, 3, 4
_REQUEST = "/api/v4/projects/5/merge_requests/7"


class GitLab(Loopback):
    """`added` has the places of the added lines. A comment on any other line would need its old number too."""

    def __init__(self, base, head, added):
        super().__init__()
        self.commits, self.added = {"base_sha": base, "start_sha": base, "head_sha": head}, added
        self.discussions, self.faults, self._notes = [], [], {}

    def note(self, author, body, **more):
        number = len(self._notes) + 1
        self._notes[number] = {"id": number, "author": {"id": author}, "body": body, "system": False, **more}
        return self._notes[number]

    def own(self, *, are_threads):
        threads = [one for one in self.discussions if one["individual_note"] != are_threads]
        return [one["notes"][0] for one in threads if one["notes"][0]["author"]["id"] == BOT]

    def respond(self, handler, body):
        url = urlsplit(handler.path)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if handler.headers["Authorization"] != f"Bearer {TOKEN}":
            return handler.reply(Http(401, {"message": "401 Unauthorized"}))
        if handler.command != "GET":
            return handler.reply(self.faults.pop(0) if self.faults else self._write(handler.command, url.path, body))
        if url.path == f"{_REQUEST}/discussions":
            return handler.reply(page_of(self.discussions, query))
        answers = {"/api/v4/user": {"id": BOT}, _REQUEST: {"diff_refs": self.commits}}
        for member, level in ((BOT, 30), (DEVELOPER, 30), (REPORTER, 20)):
            answers[f"/api/v4/projects/5/members/all/{member}"] = {"access_level": level}
        found = answers.get(url.path)
        return handler.reply(Http(200, found) if found else Http(404, {"message": "404 Not found"}))

    def _write(self, method, path, body):
        if method == "PUT" and path.startswith(f"{_REQUEST}/notes/"):
            if (note := self._notes[int(path.rpartition("/")[2])])["author"]["id"] != BOT:
                return Http(403, {"message": "403 Forbidden"})
            note["body"] = body["body"]
            return Http(200, note)
        if method != "POST" or path not in (f"{_REQUEST}/notes", f"{_REQUEST}/discussions"):
            return Http(404, {"message": "404 Not found"})
        if (position := body.get("position")) and not self._is_placed(position):
            return Http(400, {"message": '400 Bad request - Note {:line_code=>["must be a valid line code"]}'})
        note = self.note(BOT, body["body"], position=position)
        self.discussions.append({"individual_note": path.endswith("notes"), "notes": [note]})
        return Http(201, note)

    def _is_placed(self, position):
        has_commits = self.commits.items() <= position.items() and position["position_type"] == "text"
        return has_commits and position["old_path"] and (position["new_path"], position["new_line"]) in self.added
