"""A sandbox's or a disk's failure is exit 3, never a failed test."""

import errno
import os
import select
import socket
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest

from tests.conftest import need
from tests.samples import GOOD, SPEC, file
from tests.scripted import Http, Loopback


class Relay:
    """Stands between devteam and the test engine, so that the engine can seem to die."""

    def __init__(self, engine):
        self._engine, self._open = engine, []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"tcp://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.socket(socket.AF_UNIX)
                far.connect(self._engine)
                self._open += [near, far]
                threading.Thread(target=self._pipe, args=({near: far, far: near},), daemon=True).start()

    def _pipe(self, peers):
        with suppress(OSError, ValueError):
            while data := (source := select.select(peers, [], [])[0][0]).recv(65536):
                peers[source].sendall(data)
        for end in peers:
            end.close()

    def close(self):
        for end in (self._listener, *self._open):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        self._listener.close()


@pytest.mark.parametrize("delay", [0, 2], ids=["between commands", "during a command"])
def test_an_engine_that_dies_stops_the_run_and_it_resumes(docker, model, app, cli, monkeypatch, delay):
    engine = os.environ["DOCKER_HOST"]
    if not engine.startswith("unix://"):
        pytest.skip("The relay needs a Unix socket.")
    with closing(Relay(engine.removeprefix("unix://"))) as relay:
        monkeypatch.setenv("DOCKER_HOST", relay.url)

        def write_code(_):
            threading.Timer(delay, relay.close).start()
            return file("import time\n\ntime.sleep(2)\n" + GOOD)

        model.play(code=write_code)
        ran = cli("build", SPEC, "--out", app, "--sandbox", "docker", "--team", "solo", "--json")

    assert (ran.code, ran.json["verdict"]) == (3, "stopped")
    assert "Docker engine failed" in ran.json["reason"]
    monkeypatch.setenv("DOCKER_HOST", engine)
    assert (cli("resume", app).code, len(model.requests)) == (0, 1)


class BareEngine(Loopback):
    """An engine with no images, so that no test asks a real one to pull."""

    complaint = "pull access denied"

    def respond(self, handler, body):
        answers = {"/version": {"ApiVersion": "1.43"}, "/_ping": "OK", "/containers/json": []}
        found = [answer for path, answer in answers.items() if handler.path.partition("?")[0].endswith(path)]
        if found:
            return handler.reply(Http(200, found[0]))
        return handler.reply(
            Http(
                *(
                    (500, {"message": self.complaint})
                    if handler.command == "POST"
                    else (404, {"message": "No such image"})
                )
            )
        )


@pytest.mark.parametrize("complaint", ["pull access denied", "no space left on device"])
def test_an_image_that_cannot_be_had_stops_the_run(model, cli, monkeypatch, complaint):
    with closing(BareEngine()) as engine:
        engine.complaint = complaint
        monkeypatch.setenv("DOCKER_HOST", engine.root.replace("http", "tcp"))
        ran = cli("build", SPEC, "--sandbox", "auto", "--image", "missing:1")
    assert (ran.code, model.requests) == (3, [])
    assert "missing:1" in ran.err
    assert complaint in ran.err


def test_a_full_disk_in_the_sandbox_stops_the_run(model, app, cli, monkeypatch):
    need("process")
    write_bytes = Path.write_bytes

    def fill_up(path, data):
        if path.name == "main.py":
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        ran = cli("build", SPEC, "--out", app)
    assert (ran.code, "No space left" in ran.err) == (3, True)
    assert cli("resume", app).code == 0


def test_a_project_too_large_for_the_containers_disk_stops_the_run(docker, build, app, cli, configure):
    build()
    (app / "data.bin").write_bytes(bytes(40 * 2**20))
    configure(memory_mb=64)
    ran = cli("check", app, "--sandbox", "docker")
    assert (ran.code, "memory_mb" in ran.err) == (3, True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_under_the_event_log_stops_the_run(model, app, cli):
    def fill_up(_):
        (app / ".devteam/events.jsonl").unlink()
        (app / ".devteam/events.jsonl").symlink_to("/dev/full")

    model.before = fill_up
    ran = cli("build", SPEC, "--out", app)
    assert (ran.code, "No space left" in ran.err) == (3, True)
