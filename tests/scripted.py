"""An OpenAI-compatible server on loopback that answers from a script."""

import json
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Say:
    """A reply. `finish=None` drops the stream before its end."""

    text: str | None
    finish: str | None = "stop"
    usage: bool = True
    delay: float = 0
    pieces: int = 1
    extra: dict = field(default_factory=dict)
    calls: tuple = ()
    others: tuple = ()  # The further draws of a batch, each a Say.


def use(*calls, text=None):
    """A reply that calls tools. Each call is a tool's name and its arguments."""
    return Say(text, "tool_calls", calls=calls)


def batch(*replies):
    """Draws whose pieces arrive interleaved, as the embedded engine's do."""
    first, *others = (reply if isinstance(reply, Say) else Say(reply) for reply in replies)
    return Say(first.text, first.finish, others=tuple(others))


@dataclass
class Http:
    status: int
    body: dict | str
    headers: dict = field(default_factory=dict)


def error(status, message, code=None, **headers):
    body = {"error": {"message": message, "code": code}}
    return Http(status, body, {name.replace("_", "-"): value for name, value in headers.items()})


@dataclass
class Seen:
    role: str
    phase: str
    body: dict
    headers: dict
    time: float
    path: str

    @property
    def text(self):
        return "\n".join(message["content"] or "" for message in self.body["messages"])


class Loopback:
    """Serves `respond(handler, body)` in a thread until closed."""

    def __init__(self):
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                data = self.rfile.read(int(self.headers.get("Content-Length") or 0))
                with suppress(OSError):
                    outer.respond(self, json.loads(data) if data else None)

            do_POST = do_PUT = do_PATCH = do_HEAD = do_GET

            def log_message(self, *_):
                pass

            def reply(self, answer):
                is_text = isinstance(answer.body, str)
                self.send_response(answer.status)
                headers = {"Content-Type": "text/html" if is_text else "application/json", **answer.headers}
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write((answer.body if is_text else json.dumps(answer.body)).encode())

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.root = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class ScriptedModel(Loopback):
    """`script` maps a phase to a reply, a function of the request, or a list whose last entry repeats."""

    def __init__(self, script=()):
        super().__init__()
        self.url = f"{self.root}/v1"
        self.script, self.models = dict(script), ["scripted"]
        self.path, self.prompt_tokens = "/v1/chat/completions", 100
        self.requests, self.before = [], None
        self._turns = Counter()

    @property
    def phases(self):
        return [request.phase for request in self.requests]

    def prompts(self, phase):
        return [request.text for request in self.requests if request.phase == phase]

    def play(self, **script):
        self.script |= script
        for phase in script:
            self._turns[phase] = 0

    def respond(self, handler, body):
        if handler.path.partition("?")[0] == "/v1/models":
            listed = [{"id": name} if isinstance(name, str) else name for name in self.models]
            return handler.reply(Http(200, {"object": "list", "data": listed}))
        if not handler.path.partition("?")[0].endswith(self.path):
            return handler.reply(Http(404, "<h1>Not found</h1>"))
        headers = {name.lower(): value for name, value in handler.headers.items()}
        seen = Seen(
            headers["x-devteam-role"], headers["x-devteam-phase"], body, headers, time.monotonic(), handler.path
        )
        self.requests.append(seen)
        answer = (self.before and self.before(seen)) or self._scripted(seen)
        if isinstance(answer, Http):
            return handler.reply(answer)
        return self._say(handler, seen, answer if isinstance(answer, Say) else Say(answer))

    def _scripted(self, seen):
        answer = self.script.get(seen.phase, error(400, f"the script has no phase {seen.phase}"))
        if isinstance(answer, list):
            answer = answer[min(self._turns[seen.phase], len(answer) - 1)]
            self._turns[seen.phase] += 1
        return answer(seen) if callable(answer) else answer

    def _say(self, handler, seen, say):
        time.sleep(say.delay)
        base = {"id": "1", "created": 0, "model": seen.body["model"], **say.extra}
        usage = {"usage": {"prompt_tokens": self.prompt_tokens, "completion_tokens": 10}} if say.usage else {}
        message = {"role": "assistant", "content": say.text, **say.extra}
        if say.calls:
            message["tool_calls"] = [
                {"index": at, "id": f"call-{len(self.requests)}-{at}", "type": "function", "function": function}
                for at, (name, given) in enumerate(say.calls)
                for function in [{"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)}]
            ]
        if not seen.body.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": say.finish}
            return handler.reply(Http(200, {**base, **usage, "choices": [choice]}))
        chunks = [{**base, "choices": [{"index": 0, "delta": message, "finish_reason": None}]}]
        chunks += [{**base, "choices": [{"index": 0, "delta": {"content": ""}}]}] * (say.pieces - 1)
        if say.finish:
            chunks.append({**base, "choices": [{"index": 0, "delta": {}, "finish_reason": say.finish}]})
            chunks += [{**base, **usage, "choices": []}] if usage and "stream_options" in seen.body else []
        for index, other in enumerate(say.others, start=1):
            for at, letters in enumerate((other.text[:9], other.text[9:])):
                chunks.insert(at, {**base, "choices": [{"index": index, "delta": {"content": letters}}]})
            chunks.append({**base, "choices": [{"index": index, "delta": {}, "finish_reason": other.finish}]})
            chunks.append({**base, **usage, "choices": []})
        stream = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + (
            "data: [DONE]\n\n" if say.finish else ""
        )
        return handler.reply(Http(200, stream, {"Content-Type": "text/event-stream"}))
