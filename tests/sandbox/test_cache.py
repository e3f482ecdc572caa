"""The cache's limit and `devteam clean`. Each test has a cache folder of its own, and so owns only what it makes."""

import os
import subprocess
import sys
import time
import uuid
from contextlib import closing, suppress

import pytest
from docker.errors import APIError

from devteam.core.secrets import Secrets
from devteam.core.settings import cache_folder, resolve_settings
from devteam.sandbox import cache
from devteam.sandbox.choose import open_sandbox
from devteam.sandbox.docker import connect
from devteam.sandbox.engine import Container, has_image, layered_image
from devteam.storage.event_log import EventLog
from tests.conftest import ROOT, need

KB = 1e-6  # In gigabytes.


class Holder:
    """Stands for a sandbox."""


def aged(path, days):
    os.utime(path, (time.time() - days * 24 * 3600,) * 2)
    return path


def stored(path, days, size=1000):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bytes(size))
    return aged(path, days)


def environment(name, days):
    return aged(stored(cache_folder() / "environments" / name / "data", days).parent, days)


def environments():
    return {path.name for path in (cache_folder() / "environments").iterdir()}


def limited(kilobytes, **more):
    return resolve_settings({"cache_limit_gb": kilobytes * KB, **more})


@pytest.fixture
def no_docker(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")


def test_the_longest_unused_go_until_the_rest_fits(tmp_path):
    for name, days in {"a": 9, "b": 5, "c": 3, "d": 1}.items():
        environment(name, days)
    archive = stored(tmp_path / "images/devteam-environment-0a.tar", 7)
    others = [stored(tmp_path / "images/mine.tar", 99), stored(cache_folder() / "models/m.gguf", 99, size=9000)]
    cache.hold("a", holder := Holder())
    cache.release(holder)
    cache.keep_within_limit(limited(2.5, image_cache=tmp_path / "images"))
    assert (environments(), archive.exists(), all(map(os.path.exists, others))) == ({"a", "d"}, False, True)


def test_what_another_process_holds_stays_until_that_is_killed():
    environment("held", 9)
    script = "from devteam.sandbox import cache; cache.hold('held', cache); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, **pipes) as other:
        other.stdout.readline()
        cache.keep_within_limit(limited(0.1))
        while_held = environments()
        other.kill()
    cache.keep_within_limit(limited(0.1))
    assert (while_held, environments()) == ({"held"}, set())


def test_a_new_environment_pushes_out_all_but_those_of_open_sandboxes(tmp_path):
    stored(tmp_path / "layer/data", 0)
    settings, log = limited(0.1, sandbox=need("process")), EventLog(None, None, Secrets())

    def opened(key):
        sandbox = open_sandbox(settings, uuid.uuid4().hex, log)
        sandbox.use_layer(key, lambda builder: builder.add(tmp_path / "layer"))
        return closing(sandbox)

    with opened("open"):
        with opened("closed") as closed:
            pass
        with opened("new"):
            assert closed and {name.rpartition("-")[2] for name in environments()} == {"open", "new"}


def test_clean_frees_what_is_old_and_a_model_only_by_name(cli, no_docker):
    environment("old", 8), environment("recent", 2), environment("held", 30)
    model, build = (
        stored(cache_folder() / "models/m.gguf", 99),
        stored(cache_folder() / "environments/builds/b.json", 9),
    )
    cache.hold("held", holder := Holder())
    aged(cache_folder() / "environments/held", 30)

    assert "2.0 kB" in cli("clean", "--dry-run").out.splitlines()[-2] and build.exists()
    assert cli("clean").code == 0
    assert (environments(), build.exists()) == ({"recent", "held", "builds"}, False)
    cli("clean", "--days", "0")
    assert (environments(), model.exists()) == ({"held", "builds"}, True)
    assert [cli("clean", "m.gguf", "typo").code, model.exists(), cli("clean", "held").code] == [2, True, 1]
    assert (cli("clean", "m.gguf").code, model.exists(), environments()) == (0, False, {"held", "builds"})
    cache.release(holder)


@pytest.fixture
def images(docker, tmp_path):
    """Makes images as a run does. `there()` gives the keys of those that the engine still has."""
    settings, made = resolve_settings({}), {}
    stored(tmp_path / "layer/data", 0)
    with closing(open_sandbox(resolve_settings({"sandbox": docker}), "cache", EventLog(None, None, Secrets()))) as one:
        base = one._base
    (cache_folder() / "records" / f"{base.replace(':', '-')}.json").unlink(missing_ok=True)  # Other tests need it.

    def make(key, settings=settings, on=None):
        with closing(connect()) as own:
            fill = lambda builder: builder.add(tmp_path / "layer")  # noqa: E731
            made[key] = layered_image(own, made.get(on, base), uuid.uuid4().hex, fill, settings)
            cache.release(own)
        return made[key]

    with closing(connect()) as client:
        make.client, make.base = client, base
        make.there = lambda: {key for key, name in made.items() if client.api.images(name)}
        yield make
        for name in reversed(made.values()):
            with suppress(APIError):
                client.api.remove_image(name, noprune=True)


def test_only_the_images_that_this_cache_made_and_nothing_needs_are_removed(images, cli, monkeypatch, tmp_path):
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("XDG_CACHE_HOME", str(tmp_path / "another"))
        foreign = images("foreign")
    images("old")
    assert has_image(images.client, images("held"), resolve_settings({}))
    container = Container(images.client, images("running"), network_mode="none")
    try:
        images("new", limited(0.1))
        after_the_limit = images.there()
        assert cli("clean", "--days", "0").code == 0
    finally:
        container.remove()
    assert after_the_limit - images.there() == {"new"}
    assert images.there() == {"foreign", "held", "running"} and images.client.api.images(images.base)
    assert cli("clean", foreign).code == 0 and "foreign" not in images.there()


def test_an_image_stays_while_another_is_built_on_it_or_once_its_name_is_anothers(images, cli, monkeypatch, tmp_path):
    images("base")
    renamed = images("renamed")
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("XDG_CACHE_HOME", str(tmp_path / "another"))
        foreign = images("foreign", on="base")
    images.client.api.remove_image(renamed, noprune=True)
    images.client.api.tag(foreign, *renamed.split(":"))
    cli("clean", "--days", "0")
    assert images.there() == {"base", "renamed", "foreign"}
