"""An error names its real cause, and is never a traceback."""

import errno
import json
import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

import devteam
from tests.reviewed import make_project
from tests.samples import DISCOUNTED, SHOP, SPEC, TESTS, commit, file, git, session
from tests.sandbox.test_engine_faults import BareEngine
from tests.sandbox.test_sandboxes import opened
from tests.scripted import Say


def failing(monkeypatch, method, name, code):
    """Makes one operation on one file fail, as tests that run as root cannot be refused by permissions."""
    real = getattr(Path, method)

    def fail(path, *arguments, **options):
        if name in path.name:
            raise OSError(code, os.strerror(code), str(path))
        return real(path, *arguments, **options)

    monkeypatch.setattr(Path, method, fail)


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
@pytest.mark.parametrize(
    ("method", "name"), [("mkdir", "doubler"), ("mkdir", ".devteam"), ("open", ".gitignore"), ("open", "run.")]
)
def test_a_full_or_read_only_disk_is_exit_3(model, cli, monkeypatch, method, name, code):
    failing(monkeypatch, method, name, code)
    ran = cli("build", SPEC)
    assert (ran.code, os.strerror(code) in ran.err) == (3, True)


def test_an_experiment_on_a_full_disk_is_exit_3(model, cli, monkeypatch):
    Path("trial.yaml").write_text("suite: small\nteams: [solo]\n")
    failing(monkeypatch, "open", "results.", errno.ENOSPC)
    assert cli("experiment", "trial.yaml").code == 3


def test_a_memory_store_on_a_read_only_disk_is_exit_3(cli, monkeypatch):
    failing(monkeypatch, "mkdir", "home", errno.EROFS)
    assert cli("memory", "add", "tester", "Try zero.").code == 3


def test_a_spec_in_a_closed_folder_is_exit_2(model, cli, monkeypatch):
    failing(monkeypatch, "stat", "spec.md", errno.EACCES)
    ran = cli("build", "closed/spec.md")
    assert (ran.code, "Permission denied" in ran.err) == (2, True)


def test_sha256_repositories_work(model, build, tmp_path, monkeypatch, usual_sandbox):
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    assert len(build(team="solo").commit) == 64
    make_project(tmp_path / "theirs", model)
    model.script["fix"] += "DELETE old.txt"
    commit(tmp_path / "theirs", {"old.txt": "Old.\n"})
    assert devteam.review("theirs", base="main", fix=True, sandbox=usual_sandbox).findings[0].fixed


@pytest.mark.parametrize("options", [{"checks": ["echo \0"]}, {"test_command": "echo \0"}, {"checks": ["x" * 200_000]}])
def test_a_command_that_no_shell_can_run_is_refused_at_once(model, build, options):
    with pytest.raises(devteam.UsageError, match=r"NUL|longer than"):
        build(**options)
    assert not model.requests


def test_a_nul_in_a_models_command_or_title_is_left_out_and_said(model, cli):
    model.play(write_tests=TESTS + session("$ python main.py \0", "error"))
    model.play(plan=json.dumps({"tasks": [{"title": "Dou\0ble", "goal": "Double it."}]}))
    ran = cli("build", SPEC, "--team", "pilot")
    assert (ran.code, "Left out 1 of the tests" in ran.err) == (0, True)


def test_a_sandbox_refuses_a_nul_like_a_shell(each_sandbox):
    with opened(each_sandbox, f"nul-{os.getpid()}") as sandbox:
        sandbox.load({})
        assert (sandbox.run("echo \0", 5).exit_code, sandbox.run("echo on", 30).stdout) == (126, "on\n")


ALIASES = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(6))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("extends: solo\ndescription: 2026-02-30", "line 2: 2026-02-30 is not a valid date"),
        ("attempts: " + "9" * 5000, "not a valid int"),
        ("chain: " + "[" * 5000, "limit is 64 levels"),
        ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99)), "limit is 64 levels"),
        ("a0: &a0 [x]\n" + ALIASES, "limit is 1,000,000 characters"),
        ("roles: &loop {a: *loop}", "inside itself"),
    ],
    ids=["date", "number", "nested", "nested by aliases", "repeated by aliases", "circular"],
)
def test_yaml_that_cannot_be_read_is_refused_with_its_line(cli, team_file, text, words):
    ran = cli("team", "check", team_file(text))
    assert (ran.code, words in ran.err, "mine.yaml, line" in ran.err) == (2, True, True)


def test_an_impossible_date_given_with_set_stays_text(model, cli):
    assert "days" in cli("simulate", "town", "--set", "days=2026-02-30").err


def test_deeply_nested_settings_are_exit_2(cli):
    Path("devteam.toml").write_text("a = " + "[" * 5000)
    assert cli("doctor").code == 2


@pytest.mark.parametrize("image", [[], ["--image", "missing:1"]])
def test_a_missing_credential_helper_is_named(model, cli, monkeypatch, tmp_path, image):
    (tmp_path / "config.json").write_text('{"credsStore": "absent"}')
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    with closing(BareEngine()) as engine:
        monkeypatch.setenv("DOCKER_HOST", engine.root.replace("http", "tcp"))
        ran = cli("build", SPEC, "--sandbox", "docker", *image)
    assert (ran.code, "docker-credential-absent" in ran.err, "credsStore" in ran.err) == (3, True, True)


def test_a_repository_of_another_user_says_how_to_trust_it(shop, change_shop, monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    with pytest.raises(devteam.UsageError, match=f"owned by another user.*--add safe.directory {shop}"):
        change_shop()
    (tmp_path / "config").write_text(f"[safe]\ndirectory = {shop}\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    assert change_shop().verdict == "passed"


def test_a_branch_named_devteam_is_no_obstacle(model, shop, change_shop):
    git(shop, "switch", "-qc", "devteam")
    model.play(code=[file(SHOP + "# Soon.\n", "shop.py"), file(DISCOUNTED, "shop.py")])
    assert change_shop().branch.startswith("devteam-change-")
    assert (change_shop().branch, (shop / "shop.py").read_text()) == ("devteam", DISCOUNTED)


@pytest.mark.parametrize("error", [ValueError("mine"), OSError("mine")])
@pytest.mark.parametrize("moment", ["writing", "call"])
def test_an_exception_in_on_event_reaches_its_caller_and_the_run_resumes(model, build, app, error, moment):
    def listen(event):
        if moment == event.kind or getattr(event, "text", "").startswith(moment):
            raise error

    model.play(code=Say(model.script["code"], pieces=20))
    with pytest.raises(type(error)) as raised:
        build(team="solo", on_event=listen)
    assert (raised.value, len(model.requests)) == (error, 1)
    assert (devteam.resume(app).verdict, len(model.requests)) == ("passed", 1 if moment == "call" else 2)


@pytest.mark.parametrize("words", [["build", SPEC, "--team", "solo"], ["team", "list"], ["--help"]], ids=lambda w: w[0])
def test_a_reader_that_leaves_early_does_not_change_the_exit_code(model, words):
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run([sys.executable, "-m", "devteam", *words], stdout=writer, stderr=writer).returncode == 0
    os.close(writer)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_to_a_full_disk_is_exit_3():
    with open("/dev/full", "w") as full:
        ran = subprocess.run([sys.executable, "-m", "devteam", "memory", "export"], stdout=full, stderr=-1, text=True)
    assert (ran.returncode, ran.stderr) == (3, "Error: The output cannot be written: No space left on device.\n")


def test_output_is_whole_when_the_client_reads_late(docker, monkeypatch):
    import http.client

    begin = http.client.HTTPResponse.begin
    with opened(docker, f"late-{os.getpid()}") as sandbox, monkeypatch.context() as patch:
        sandbox.load({})
        patch.setattr(http.client.HTTPResponse, "begin", lambda response: (time.sleep(0.7), begin(response)))
        assert sandbox.run("echo whole", 30).stdout == "whole\n"


def test_the_containers_mounts_use_no_option_that_podman_refuses(docker):
    with opened(docker, f"mounts-{os.getpid()}") as sandbox:
        sandbox.load({})
        assert "uid=" not in sandbox.run("grep -E ' /(devteam|sandbox|tmp) ' /proc/mounts", 30).stdout
