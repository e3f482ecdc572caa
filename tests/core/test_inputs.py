"""Specs as people save them, and text that must stay text."""

import io
import sys

import pytest

from devteam.spec.app_kind import fitted_app
from devteam.spec.reading import read_spec
from devteam.team.load import load_team
from devteam.team.schema import App
from tests.samples import GOOD, SPEC, file, session

ACCENTED = SPEC.replace("Doubler", "Doubleur à café €")
SAVED_AS = [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-8", "\r"), ("utf-16", "\r\n"), ("utf-16-le", "\n")]
SAVED_AS += [("utf-16-be", "\n"), ("cp1252", "\r\n")]


@pytest.mark.parametrize(("encoding", "newline"), SAVED_AS)
def test_specs_and_teams_read_the_same_however_they_were_saved(tmp_path, encoding, newline):
    (tmp_path / "spec.md").write_text(ACCENTED, encoding=encoding, newline=newline)
    (tmp_path / "team.yaml").write_text("extends: solo\ndescription: café €\n", encoding=encoding, newline=newline)
    assert read_spec("spec.md") == ACCENTED
    assert load_team("team.yaml").description == "café €"


@pytest.mark.parametrize(("language", "python"), [("bash", "python"), ("sh", "python3"), ("", "python3")])
def test_examples_in_any_fence_with_any_python(build, each_sandbox, language, python):
    spec = SPEC.replace("console", language).replace("$ python", f"$ {python}")
    assert build(spec, team="solo", sandbox=each_sandbox).examples.passed == 2


def test_paths_with_spaces_and_accents(model, cli, tmp_path):
    (tmp_path / "mon spéc.md").write_text(ACCENTED, encoding="utf-8")
    assert "cd 'mes applis/été'" in cli("build", "mon spéc.md", "--out", "mes applis/été", "--team", "solo").out


def test_a_spec_from_standard_input(model, cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SPEC.encode("utf-16"))))
    assert cli("build", "-", "--team", "solo", "--json").json["examples"]["passed"] == 2


def test_the_run_says_what_it_took_for_examples(model, cli):
    ran = cli("build", SPEC + session("$ pip install rich", "Done"), "--team", "solo")
    assert (ran.code, "Took 2 examples" in ran.err, "Not an example" in ran.err) == (0, True, True)


@pytest.mark.parametrize(
    ("argument", "content", "words"),
    [
        ("sepc.md", SPEC.encode(), "Did you mean 'spec.md'?"),
        ("my specs/to do.md", b"x", "no file"),
        ("todo", b"x", "no file"),
        (".", b"x", "folder"),
        ("spec.md", b" \n", "empty"),
        ("", b"x", "empty"),
        ("spec.md", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x01\x02\xff\xfe", "not a text file"),
        ("spec.md", b"word " * 30_000, "100,000 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_spec_is_exit_2_at_once(model, cli, tmp_path, argument, content, words):
    (tmp_path / "spec.md").write_bytes(content)
    ran = cli("build", argument)
    assert (ran.code, words in ran.err, model.requests, (tmp_path / "workspaces").exists()) == (2, True, [], False)


@pytest.mark.parametrize(
    "sentence", ["Convert km/h to m/s", "Count the words in the file notes.txt", "写一个 计算器。"]
)
def test_a_sentence_is_not_taken_for_a_file(sentence):
    assert read_spec(sentence) == sentence + "\n"


@pytest.mark.parametrize(
    ("spec", "kind"),
    [("A Tk clock.", "window"), ("A Flask shop.", "web"), ("A clock with no GUI.", None), (SPEC, "terminal")],
)
def test_the_kind_of_app_follows_the_spec(spec, kind):
    assert fitted_app(App(), spec).kind == kind


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--sandbox", "dokcer"], "Did you mean 'docker'?"),
        (["--budget-tokens", "0"], "budget_tokens"),
        (["--base-url", "localhost:1"], "should be a URL"),
        (["--base-url", "http://me:secret@127.0.0.1/v1"], "no password"),
        (["--model", "local:nothing.gguf"], "not a file"),
        (["--check", " "], "empty"),
    ],
)
def test_a_bad_flag_is_exit_2(model, cli, app, flags, words):
    ran = cli("build", SPEC, "--out", app, *flags)
    assert (ran.code, words in ran.err, app.exists()) == (2, True, False)


def test_a_mistake_in_the_settings_file_names_its_key(model, cli, configure):
    configure(modle="x")
    assert "devteam.toml: modle: unknown key. Did you mean 'model'?" in cli("build", SPEC).err


def test_template_syntax_stays_text(model, build):
    braces = "{{ 7 * 7 }} {% if x %} {name} {0} ${HOME} [/red]"
    model.play(design=braces, code=file(f"# {braces}\n{GOOD}"))
    assert build(f"{SPEC}\n{braces}\n").verdict == "passed"
    assert [model.prompts(phase)[0].count(braces) for phase in ("code", "review")] == [2, 3]


def test_control_sequences_never_reach_the_terminal(model, cli):
    attack = r"\x1b]0;title\x07\x1b[2J\x9b1m\u202e[/red]\n::error::planted"
    model.play(code=[file("x", "\x1b[2J../a.py"), file(f"print('{attack}')\n")])
    ran = cli("build", SPEC, "--team", "solo")
    assert "[/red]" in ran.out
    assert not set(ran.out + ran.err) & set("\x1b\x07\x9b\u202e")
    assert "::error" not in ran.out
