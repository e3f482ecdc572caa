"""Single requests to each API, over real HTTP."""

import gzip
import json
from contextlib import closing

import httpx2
import pytest

from devteam.core.errors import Unavailable
from devteam.core.events import Message
from devteam.core.providers import PROVIDERS
from devteam.core.secrets import Secrets
from devteam.model.apis.shared import events_in
from devteam.model.client import complete
from devteam.model.faults import ContextOverflow
from devteam.model.request import Endpoint, Request
from devteam.storage.event_log import EventLog
from tests.providers import KEY, Messages, events
from tests.scripted import Http, Loopback, Say, ScriptedModel, error

QUESTION = [Message(role="system", content="Be brief."), Message(role="user", content="Well?")]
STREAM = {"Content-Type": "text/event-stream"}


@pytest.fixture
def server():
    with closing(ScriptedModel({"ask": "Fine."})) as server:
        yield server


@pytest.fixture
def claude():
    with closing(Messages({"ask": "Fine."})) as server:
        yield server


def endpoint_of(server, **more):
    anthropic = {"api": "anthropic", "provider": PROVIDERS["anthropic"]} if isinstance(server, Messages) else {}
    return Endpoint("scripted", server.url, KEY, **{"silence_seconds": 30, **anthropic, **more})


def ask(endpoint, messages=QUESTION, **options):
    request = Request("tester", "ask", messages, **options)
    return complete(endpoint, request, 1, EventLog(None, None, Secrets()), lambda *_: None)


def anthropic_error(kind, message):
    return {"type": "error", "error": {"type": kind, "message": message}}


@pytest.mark.parametrize(
    "fault",
    [
        error(500, "oops"),
        Http(502, "<html>Bad gateway</html>"),
        error(429, "slow down"),
        Say("Half", finish=None),
        Http(200, {"error": {"message": "upstream overloaded", "code": 502}}),
        Http(200, 'data: {"error": {"message": "overloaded"}}\n\n', STREAM),
        Http(200, "<html>Welcome</html>"),
    ],
    ids=["500", "502 page", "429", "dropped stream", "error in a 200", "error in a stream", "page in a 200"],
)
def test_a_passing_fault_is_survived(server, fault):
    server.play(ask=[fault, "Fine."])
    assert (ask(endpoint_of(server)).text, len(server.requests)) == ("Fine.", 2)


def test_a_silent_server_is_asked_again(server):
    server.play(ask=[Say("Late.", delay=5), "Fine."])
    assert ask(endpoint_of(server, silence_seconds=0.5)).text == "Fine."


@pytest.mark.parametrize("name", ["server", "claude"])
def test_retry_after_is_obeyed(request, waits, name):
    server = request.getfixturevalue(name)
    server.play(ask=[error(429, "slow down", Retry_After="7"), "Fine."])
    assert (ask(endpoint_of(server)).text, waits) == ("Fine.", [7])


@pytest.mark.parametrize("parameter", ["response_format", "temperature", "stream_options", "stream", "max_tokens"])
def test_a_refused_parameter_is_dropped_once(server, parameter):
    def has(request):
        return request.body.get(parameter, False) is not False

    server.before = lambda request: error(400, f"Unsupported parameter: '{parameter}'") if has(request) else None
    endpoint = endpoint_of(server)
    for _ in range(2):
        assert ask(endpoint, max_tokens=900, temperature=0, schema={"type": "object"}).text == "Fine."
    last = server.requests[-1].body
    assert (sum(map(has, server.requests)), last.get("max_tokens", last.get("max_completion_tokens"))) == (1, 900)


def test_a_cap_that_the_server_refuses_is_lowered(server):
    refusal = error(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]")
    server.before = lambda seen: refusal if seen.body["max_tokens"] > 8192 else None
    assert (ask(endpoint_of(server), max_tokens=50_000).text, server.requests[-1].body["max_tokens"]) == ("Fine.", 8192)


def test_a_servers_own_fields_are_read_from_a_compressed_stream():
    choice = {"index": 0, "delta": {"content": "Fine."}, "finish_reason": "stop"}
    chunk = {"choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.25}}

    class Compressing(Loopback):
        def respond(self, handler, body):
            handler.reply(Http(200, "", STREAM | {"Content-Encoding": "gzip"}))
            handler.wfile.write(gzip.compress(f"data: {json.dumps(chunk)}\n\n".encode()))

    with closing(Compressing()) as server:
        reply = ask(Endpoint("scripted", server.root, KEY, 30))
    assert (reply.text, reply.cost) == ("Fine.", 0.25)


def test_a_looping_reply_is_cut_off_although_its_end_has_arrived(server):
    choices = [{"index": 0, "delta": {"content": "Again and again. " * 3}}] * 40
    choices.append({"index": 0, "delta": {}, "finish_reason": "stop"})
    server.play(ask=Http(200, "".join(f"data: {json.dumps({'choices': [one]})}\n\n" for one in choices), STREAM))
    assert ask(endpoint_of(server, embedded=True)).cut_off


def test_events_are_read_however_their_bytes_are_split():
    stream = ': hi\r\n\r\nid: 1\r\ndata: {"a":\r\ndata: "é\u2028"}\r\n\r\ndata:{"b": 1}\n\ndata: [DONE]\n\ndata: {"c'
    pieces = (bytes([byte]) for byte in stream.encode())
    response = httpx2.Response(200, content=pieces, request=httpx2.Request("GET", "/"))
    assert list(events_in(response)) == [
        {"a": "é\u2028"},
        {"b": 1},
    ]


@pytest.mark.parametrize(
    "fault",
    [
        Http(529, anthropic_error("overloaded_error", "Overloaded")),
        events({"type": "ping"}, anthropic_error("overloaded_error", "Overloaded")),
        Say("Half", finish=None),
    ],
    ids=["529", "error in a stream", "dropped stream"],
)
def test_a_passing_fault_of_anthropic_is_survived(claude, fault):
    claude.play(ask=[fault, "Fine."])
    assert (ask(endpoint_of(claude)).text, len(claude.requests)) == ("Fine.", 2)


@pytest.mark.parametrize(
    ("status", "kind", "message", "raised", "words"),
    [
        (401, "authentication_error", "invalid x-api-key", Unavailable, "Check the API key"),
        (404, "not_found_error", "model: scripted", Unavailable, "unknown or retired"),
        (400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum", ContextOverflow, "too long"),
    ],
)
def test_a_lasting_fault_of_anthropic_is_not_retried(claude, status, kind, message, raised, words):
    claude.play(ask=Http(status, anthropic_error(kind, message)))
    with pytest.raises(raised, match=words):
        ask(endpoint_of(claude))
    assert len(claude.requests) == 1


def test_an_anthropic_gateway_may_answer_without_a_stream(claude):
    call = {"type": "tool_use", "id": "toolu_1", "name": "look_up", "input": {"number": 7}}
    usage = {"input_tokens": 5, "cache_read_input_tokens": 20, "output_tokens": 3}
    claude.play(ask=Http(200, {"content": [call], "stop_reason": "tool_use", "usage": usage}))
    reply = ask(endpoint_of(claude))
    assert (reply.tool_calls[0].arguments, reply.prompt_tokens, reply.cached_tokens) == ('{"number": 7}', 25, 20)
    assert [request.body["stream"] for request in claude.requests] == [True, False]


def test_anthropic_gets_no_empty_turn_and_no_limit_in_a_schema(claude):
    messages = [*QUESTION, Message(role="assistant", content=""), Message(role="user", content="Say it.")]
    schema = {"type": "object", "properties": {"maxLength": {"type": "string", "maxLength": 9}}}
    ask(endpoint_of(claude), messages, schema=schema)
    [request] = claude.requests
    assert [turn["role"] for turn in request.body["messages"]] == ["user"]
    assert request.body["output_config"]["format"]["schema"] == {
        "type": "object",
        "properties": {"maxLength": {"type": "string", "description": "{maxLength: 9}"}},
        "additionalProperties": False,
    }
