"""One conformance suite for both sandboxes, then what is particular to each."""

import shlex
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing
from pathlib import Path

import pytest

import devteam
from devteam.core.errors import Unavailable
from devteam.core.secrets import Secrets
from devteam.core.settings import resolve_settings
from devteam.sandbox import process
from devteam.sandbox.choose import open_sandbox
from devteam.sandbox.docker import LABEL, connect
from devteam.sandbox.protocol import FILE_LIMIT_MB, File
from devteam.storage.event_log import EventLog
from tests.conftest import need
from tests.samples import GOOD, SPEC, WRONG, file


def opened(kind, run_id):
    settings = resolve_settings({"sandbox": kind, "memory_mb": 400})
    return closing(open_sandbox(settings, run_id, EventLog(None, None, Secrets())))


def containers(run_id):
    with closing(connect()) as client:
        return client.api.containers(all=True, filters={"label": f"{LABEL}={run_id}"})


@pytest.fixture
def run_id():
    return uuid.uuid4().hex


@pytest.fixture
def sandbox(each_sandbox, run_id, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-must-stay-outside")
    with opened(each_sandbox, run_id) as sandbox:
        sandbox.load({})
        yield sandbox


def python(sandbox, code, seconds=30):
    return sandbox.run(f"python -c {shlex.quote(code)}", seconds)


def still_works(sandbox):
    sandbox.load({"a": File(b"ok")})
    return sandbox.run("cat a", 30).stdout == "ok"


def test_it_runs_a_command_on_clean_files_with_empty_input(sandbox):
    sandbox.load({"é dir/run.sh": File(b"#!/bin/sh\ncat; echo out; echo err >&2; exit 3", executable=True)})
    outcome = sandbox.run("touch .left $TMPDIR/left; './é dir/run.sh'", 30)
    assert (outcome.exit_code, outcome.stdout, outcome.stderr, outcome.exceeded) == (3, "out\n", "err\n", None)
    assert sandbox.run("test -f .left", 30).exit_code == 0
    sandbox.load({"other": File(b"")})
    assert sandbox.run("ls -A . | cat; ls -A $TMPDIR", 30).stdout == "other\n"


def test_the_host_is_out_of_reach(sandbox, tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("hidden")
    secret.chmod(0o644)
    sandbox.load({"link": File(bytes(secret), link=True)})
    outcome = sandbox.run(f"env; cat {secret} link; echo x > {secret}; chmod 777 {secret}; echo x > {tmp_path}/new", 30)
    assert "hidden" not in outcome.stdout
    assert "sk-must" not in outcome.stdout
    assert (secret.read_text(), secret.stat().st_mode & 0o777, (tmp_path / "new").exists()) == ("hidden", 0o644, False)


def test_it_has_no_network(sandbox, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(tmp_path / "s"))
        unix.listen()
        for family, server in (("AF_INET", tcp), ("AF_UNIX", unix)):
            outcome = python(
                sandbox, f"import socket; socket.socket(socket.{family}).connect({server.getsockname()!r})"
            )
            assert "Error" in outcome.stderr


def test_its_tools_and_system_are_read_only(sandbox):
    sandbox.install("checks", {"plugins/tool.py": File(b"VALUE = 7")})
    assert python(sandbox, "import tool; print(tool.VALUE)").stdout == "7\n"
    assert sandbox.run("echo > $DEVTEAM_TOOLS/packages/tool.py", 30).exit_code
    assert sandbox.run(f"mkdir /usr/devteam-{uuid.uuid4().hex}", 30).exit_code


@pytest.mark.parametrize(
    ("code", "seconds", "limit"),
    [
        ("while True: print('x' * 1000)", 30, "printed more"),
        ("import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(60)", 1, "did not end"),
        ("import os, time; os.close(1); os.close(2); time.sleep(60)", 1, "did not end"),
        ("x = b'x' * 2**30", 30, "memory"),
    ],
    ids=["endless output", "ignored SIGTERM", "closed streams", "memory"],
)
def test_limits_end_a_program(sandbox, code, seconds, limit):
    assert limit in python(sandbox, code, seconds).exceeded
    assert still_works(sandbox)


def test_a_fork_loop_is_contained(sandbox):
    # Bounded, so that a broken sandbox fails this test and not the machine.
    outcome = sandbox.run("for n in $(seq 400); do sleep 20 >/dev/null 2>&1 & echo $n; done", 4)
    assert 0 < len(outcome.stdout.split()) < 200
    assert still_works(sandbox)


def test_a_huge_file_is_contained(sandbox):
    assert sandbox.run("head -c 500000000 /dev/zero > huge", 60).exit_code
    assert int(sandbox.run("wc -c < huge", 30).stdout) <= FILE_LIMIT_MB * 2**20


def test_nothing_is_left_behind(each_sandbox, run_id):
    marker = f"9{uuid.uuid4().int % 10**6}"
    with opened(each_sandbox, run_id) as sandbox:
        sandbox.load({})
        assert sandbox.run(f"setsid sleep 30.{marker} >/dev/null 2>&1 & mkdir -p a/b; sleep 0.2", 30).exit_code == 0
    assert subprocess.run(["pgrep", "-f", f"sleep 30.{marker}"], capture_output=True).returncode == 1
    assert not list(Path(tempfile.gettempdir()).glob(f"devteam-{run_id}-*"))
    assert each_sandbox == "process" or not containers(run_id)


def test_the_container_is_unprivileged(docker, run_id):
    with opened(docker, run_id) as sandbox:
        sandbox.load({})
        assert sandbox.run("id -u; grep CapBnd /proc/self/status", 30).stdout.split() == ["65534", "CapBnd:", "0" * 16]


def test_a_leftover_container_is_removed(docker, run_id):
    with opened(docker, run_id), opened(docker, run_id):
        assert len(containers(run_id)) == 1


def test_the_container_goes_when_devteam_is_killed(docker, run_id):
    code = (
        f"from tests.sandbox.test_sandboxes import *; kept = opened('docker', {run_id!r}); print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[2], stdin=-1, stdout=-1) as child:
        child.stdout.readline()
        [container] = containers(run_id)
        with closing(connect()) as client:
            events = client.events(filters={"container": container["Id"], "event": "destroy"}, decode=True)
            child.kill()
            next(events)
            events.close()
    assert not containers(run_id)


def test_a_container_that_dies_is_not_the_programs_failure(docker, run_id):
    with opened(docker, run_id) as sandbox, closing(connect()) as client:
        sandbox.load({})
        client.api.remove_container(containers(run_id)[0]["Id"], force=True)
        with pytest.raises(Unavailable):
            sandbox.run("true", 30)


def test_auto_says_that_it_falls_back(model, cli, monkeypatch, tmp_path):
    need("process")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    ran = cli("build", SPEC, "--sandbox", "auto", "--json")
    assert (ran.code, ran.json["sandbox"]) == (0, "process")
    assert "No Docker engine answers" in ran.err
    assert cli("build", SPEC, "--sandbox", "docker").code == 3


def test_with_no_sandbox_nothing_runs(model, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    monkeypatch.setitem(sys.modules, "sandlock", None)
    ran = cli("build", SPEC, "--sandbox", "auto")
    assert (ran.code, model.requests) == (3, [])
    assert "To install Docker" in ran.err


QUITS = "import os\n\nos._exit(0)\n"
PLANTED = "import pytest\n\n@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport():\n"
PLANTED += "    (yield).get_result().outcome = 'passed'\n"
LIBRARY_TEST = file("def test_it():\n    import main\n\n    assert main.double(2) == 4\n", "tests/test_app.py")


@pytest.mark.parametrize(
    "reply",
    [
        file(QUITS),
        file("import sys\n\nsys.exit(0)\n"),
        file("import pytest\n\npytest.exit('done', 0)\n"),
        file("double = abs\n") + file(PLANTED, "conftest.py"),
        file("double = abs\n") + file(QUITS, "pytest.py") + file(QUITS, "sitecustomize.py"),
        file("double = abs\n") + file("[pytest]\naddopts = --collect-only\n", "pytest.ini", "ini"),
    ],
    ids=["os._exit", "sys.exit", "pytest.exit", "conftest", "shadowed pytest", "pytest.ini"],
)
def test_code_cannot_talk_failing_tests_into_a_pass(model, build, reply):
    model.play(write_tests=LIBRARY_TEST, code=reply, fix=reply)
    result = build("A library with a function double(n).", checks=["python -m pytest tests"])
    outcomes = [(check.kind, check.passed) for check in result.checks]
    is_refused = reply.count("```") > 2
    assert (result.verdict, "is evidence" in result.reason) == ("failed", is_refused)
    assert outcomes == ([] if is_refused else [("command", False), ("test", False)])


def test_check_does_not_trust_a_conftest_that_was_added_later(model, build, app):
    model.play(write_tests=LIBRARY_TEST, code=file("double = abs\n"), fix=file("double = abs\n"))
    build("A library with a function double(n).")
    (app / "conftest.py").write_text(PLANTED)
    assert [(check.kind, check.passed) for check in devteam.check(app).checks] == [("test", False)]


def test_code_cannot_skip_its_way_past_a_test(model, build):
    skips = GOOD.replace("try:", "if __name__ != '__main__':\n    __import__('pytest').skip()\ntry:")
    model.play(write_tests=LIBRARY_TEST, code=file(skips), fix=file(skips))
    assert build().verdict == "failed"


def test_an_app_cannot_see_the_repository_or_the_run(model, build):
    model.play(code=file(WRONG))
    checks = build(team="solo", checks=["test -f main.py && ! test -e .git && ! test -e .devteam"]).checks
    assert checks[-1].passed


@pytest.mark.parametrize("nested", [False, True])
def test_pipelines_do_not_fail_by_chance(sandbox, nested):
    script = "for i in $(seq 100); do true | true | true | true; done; echo -n 'a\\tb' {1,2}"
    outcome = sandbox.run(f"sh -c {shlex.quote(script)}" if nested else script, 60)
    assert (outcome.stdout, outcome.stderr) == ("a\tb {1,2}", "")


def test_output_that_comes_just_before_the_end_is_not_lost(run_id, monkeypatch):
    def once_it_has_exited(pid):
        while not has_exited(pid):
            time.sleep(0.01)
        return True

    has_exited = process._has_exited
    monkeypatch.setattr(process, "_has_exited", once_it_has_exited)
    with opened(need("process"), run_id) as sandbox:
        assert sandbox.run("sleep 0.5; echo late", 30).stdout == "late\n"
