"""Services beside the sandbox: how they are reached and confined, and when they are fresh or gone."""

import http.server
import shlex
import subprocess
import sys
import threading
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from devteam.core.settings import resolve_settings
from devteam.sandbox.docker import connect
from devteam.sandbox.engine import image_name
from devteam.sandbox.protocol import Service
from tests.conftest import need
from tests.images import stand_in
from tests.sandbox.test_sandboxes import containers, opened

# It tells each client how many came before it.
COUNTER = """import itertools, socket
server = socket.create_server(("", 7000))
for number in itertools.count():
    with server.accept()[0] as client:
        client.sendall(b"%d" % number)
"""
ASK = "import socket, sys; print(socket.create_connection(sys.argv[1:]).recv(9).decode())"
# Logs in to Postgres, and prints the first letter of the answer: R for a login that goes on, and E for an error.
LOG_IN = r"""import socket
body = b"\0\3\0\0user\0app\0database\0app\0\0"
client = socket.create_connection(("db", 5432))
client.sendall((len(body) + 4).to_bytes(4, "big") + body)
print(client.recv(1).decode())
"""


def python_service(name, code, **more):
    return Service(name, image_name(resolve_settings({})), ("python", "-c", code), **{"ports": {7000: 7000}} | more)


@contextmanager
def serving(run_id, *services):
    with opened("docker", run_id) as sandbox:
        sandbox.use_services(services)
        sandbox.load({})
        yield sandbox


@contextmanager
def empty_registry():
    server = http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


def test_a_service_is_reached_by_name_and_port_and_is_fresh_after_use(docker):
    def ask(host, port):
        return sandbox.run(f"python -c {shlex.quote(ASK)} {host} {port}", 60).stdout.strip()

    def started():
        sandbox.load({})
        assert sandbox.start_services() == {}
        return {container["Id"] for container in containers(run_id)}

    run_id = uuid.uuid4().hex
    with serving(run_id, python_service("counter", COUNTER, ports={7001: 7000}, aliases=("tally",))) as sandbox:
        assert len(containers(run_id)) == 1  # A load alone starts none.
        assert started() == started()  # One that was not used is kept.
        assert [ask("localhost", 7001), ask("counter", 7000), ask("tally", 7001)] == ["0", "1", "2"]
        started()
        assert ask("localhost", 7001) == "0"
        assert sandbox.run("sleep 60", 0.1).exceeded
        started()
        assert ask("localhost", 7001) == "0"
    assert not containers(run_id)


@pytest.mark.download
def test_postgres_is_ready_and_confined(docker):
    variables = {"POSTGRES_USER": "app", "POSTGRES_PASSWORD": "pw"}
    database = Service("db", stand_in("postgres"), variables=variables, health_check="pg_isready -U app")
    with serving(uuid.uuid4().hex, database) as sandbox:
        assert sandbox.start_services() == {}
        assert sandbox.run(f"python -c {shlex.quote(LOG_IN)}", 60).stdout == "R\n"
        query = sandbox.run_in_service("db", "psql -At -h localhost -U app", 60, {"PGPASSWORD": "pw"}, b"select 6 * 7")
        assert query.stdout == "42\n"
        routes = sandbox.run_in_service("db", "tail -n +2 /proc/net/route", 60, {})
        assert (routes.exit_code, routes.stdout) == (0, "")
        capabilities = sandbox.run_in_service("db", "grep CapBnd /proc/self/status", 60, {}).stdout.split()[1]
        assert int(capabilities, 16) == 0b111001011  # CHOWN, DAC_OVERRIDE, FOWNER, SETGID, SETUID and SETPCAP


def test_services_that_cannot_start_are_named_with_the_cause(docker, monkeypatch):
    monkeypatch.setattr("devteam.sandbox.services.READY_SECONDS", 0)
    with empty_registry() as registry:
        absent = Service("absent", f"{registry}/postgres:17")
        unwell = python_service("unwell", "import time; time.sleep(600)", ports={}, health_check="echo no disk; false")
        with serving(uuid.uuid4().hex, absent, unwell) as sandbox:
            missing, sick = sandbox.start_services().values()
    assert absent.image in missing and "no disk" in sick

    monkeypatch.undo()
    with serving(uuid.uuid4().hex, python_service("db", "exit('no password')"), python_service("twin", "")) as sandbox:
        twin, ended = sandbox.start_services().values()
        assert "no password" in ended and "7000" in twin
        assert sandbox.run("true", 60).exit_code == 0


def test_services_go_when_devteam_is_killed(docker):
    run_id = uuid.uuid4().hex
    code = f"""from tests.sandbox.test_services import *
with serving({run_id!r}, python_service("counter", COUNTER)) as sandbox:
    print(sandbox.start_services(), flush=True)
    input()"""
    with subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[2], stdin=-1, stdout=-1) as child:
        assert child.stdout.readline() == b"{}\n"
        ids = [container["Id"] for container in containers(run_id)]
        with closing(connect()) as client:
            events = client.events(filters={"container": ids, "event": "destroy"}, decode=True)
            child.kill()
            assert {next(events)["Actor"]["ID"], next(events)["Actor"]["ID"]} == set(ids)
            events.close()
    assert not containers(run_id)


def test_the_process_sandbox_has_variables_but_no_services():
    with opened(need("process"), uuid.uuid4().hex) as sandbox:
        sandbox.use_services([Service("db", "postgres:17")])
        sandbox.load({}, variables={"STAGE": "it's $HOME"})
        assert list(sandbox.start_services()) == ["db"]
        assert sandbox.run('printf %s "$STAGE"', 60).stdout == "it's $HOME"
