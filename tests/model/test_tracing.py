"""LangSmith's variables, set for another program, make devteam upload nothing."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.scripted import Http, Loopback
from tests.worldly import WORLD_SCRIPT

TEAM = """\
roles: {ann: {prompt: You argue.}, bo: {prompt: You argue too.}}
chain:
  - parallel: [{phase: argue, role: ann, prompt: Argue.}, {phase: reply, role: bo, prompt: Reply.}]
"""
PROGRAM = """\
import io, sys
from contextlib import suppress
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers.langchain import wait_for_all_tracers
import devteam
from devteam.cli import main

def own(name):
    RunnableLambda(lambda _: 1, name=name).invoke(0)

def listen(event):
    if event.kind == "step":
        own("callers-listener")

def write(out):
    assert devteam.write("Keep it CONFIDENTIAL.", team="team.yaml", out=out, on_event=listen).verdict == "completed"

write("first")
RunnableLambda(write, name="callers-chain").invoke("second")
assert not devteam.run_experiment("trial.yaml", workers=2).missing
sys.stdin = io.StringIO("CONFIDENTIAL\\n")
for words in (["talk", "programmer", "--no-memory"], ["doctor", "--call"]):
    sys.argv = ["devteam", *words]
    with suppress(SystemExit):
        main()
own("callers-last-step")
wait_for_all_tracers()
"""


class Collector(Loopback):
    """Stands in for LangSmith, whose uploads are not all JSON."""

    def __init__(self):
        super().__init__()
        self.received = b""

        def record(handler):
            data = handler.rfile.read(int(handler.headers.get("Content-Length") or 0))
            self.received += data
            handler.reply(Http(200, {}))

        self._server.RequestHandlerClass.do_POST = self._server.RequestHandlerClass.do_PATCH = record

    def respond(self, handler, _):
        handler.reply(Http(200, {}))


@pytest.mark.parametrize("variable", ["LANGSMITH_TRACING", "LANGCHAIN_TRACING"])
def test_only_the_callers_own_steps_are_uploaded(model, variable):
    model.play(**WORLD_SCRIPT | {"argue": "Yes.", "reply": "No.", "talk": "Hello."})
    Path("team.yaml").write_text(TEAM)
    Path("trial.yaml").write_text("world: rehearsal\noverrides: {days: 1}\n")
    with closing(Collector()) as langsmith:
        variables = {variable: "true", "LANGSMITH_API_KEY": "none", "LANGSMITH_DISABLE_RUN_COMPRESSION": "true"}
        variables |= {"LANGSMITH_ENDPOINT": langsmith.root, "LANGCHAIN_ENDPOINT": langsmith.root}
        environment = {**os.environ, **variables, "PYTHONPATH": str(ROOT)}
        ran = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True)
    assert (ran.returncode, {"argue", "reply", "talk"} <= set(model.phases)) == (0, True), ran.stderr
    ours = [word for word in (b"CONFIDENTIAL", b"LangGraph", b"scripted") if word in langsmith.received]
    callers = [word for word in (b"listener", b"chain", b"last-step") if b"callers-" + word in langsmith.received]
    assert (ours, len(callers)) == ([], 3)
