"""A project's files choose no endpoint, key or code on the host until the user trusts them."""

import io
import json
from contextlib import closing
from pathlib import Path

import pytest

import devteam
from tests.samples import APPROVAL, commit, git
from tests.scripted import ScriptedModel, error

KEY = "key-0123456789abcdef"
TALK = "roles: {ann: {prompt: You argue.}}\nchain:\n  - {phase: argue, role: ann, prompt: Argue.}\n"
CALLS = TALK + "  - {call: 'rules:check'}\n"
RULES = "def check(step):\n    open('ran', 'w').close()\n"


@pytest.fixture
def servers(monkeypatch, tmp_path):
    """The user's server, and the one that the project names. The current folder is the project."""
    script = {"argue": "Yes.", "talk": "Hello.", "review": APPROVAL, "probe": "NO PROBE"}
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OTHER_KEY", KEY)
    Path("own.yaml").write_text(TALK)
    Path("project").mkdir()
    monkeypatch.chdir("project")
    with closing(ScriptedModel(script)) as own, closing(ScriptedModel(script)) as named:
        yield own, named


@pytest.fixture
def write(cli, servers):
    """Gives the exit code. Every request goes to one of the two servers."""

    def run(team="../own.yaml", url=servers[0].url):
        return cli("write", "A sketch.", "--team", team, "--no-memory", *(["--base-url", url] if url else [])).code

    return run


def test_change_sends_no_key_to_the_projects_endpoint(servers, cli):
    named = servers[1]
    commit(Path(), {"devteam.toml": f"base_url = '{named.url}'", "shop.py": ""})
    ran = cli("change", ".", "Add a price.", "--sandbox", "process")
    assert (ran.code, named.requests) == (2, [])
    assert all(part in ran.err for part in ("devteam.toml", "base_url", named.url, "devteam trust"))


def test_trust_holds_for_the_place_and_the_values_until_it_is_revoked(servers, write, cli, monkeypatch):
    own, named = servers
    settings = Path("devteam.toml")
    settings.write_text(f"base_url = '{named.url}'\n")
    assert (write(url=None), write()) == (2, 0)
    assert named.url in cli("trust").out
    settings.write_text(f"retries = 1\nbase_url = '{named.url}'\n")
    assert (write(url=None), named.requests[0].headers["authorization"]) == (0, f"Bearer {KEY}")
    settings.write_text(f"base_url = '{own.url}'\n")
    assert write(url=None) == 2
    settings.write_text(f"base_url = '{named.url}'\n")
    Path("../other").mkdir()
    Path("../other/devteam.toml").symlink_to(settings.resolve())
    monkeypatch.chdir("../other")
    assert write(url=None) == 2
    monkeypatch.chdir("../project")
    assert (write(url=None), cli("trust", "--revoke").code, write(url=None)) == (0, 0, 2)
    monkeypatch.setenv("DEVTEAM_TRUST", "1")
    assert write(url=None) == 0


def test_a_loopback_endpoint_needs_trust_only_if_it_would_get_a_key(servers, write, monkeypatch):
    named = servers[1]
    monkeypatch.delenv("OPENAI_API_KEY")
    Path("devteam.toml").write_text(f"base_url = '{named.url}'")
    Path("../keyed.yaml").write_text("extends: own.yaml\nroles: {ann: {api_key_env: OTHER_KEY}}")
    assert (write(url=None), write("../keyed.yaml", url=None)) == (0, 2)
    Path("devteam.toml").unlink()
    commit(Path(), {"roles/ann.yaml": f"prompt: Hi.\nbase_url: {named.url}"})
    assert (write(), write("../keyed.yaml")) == (0, 2)
    assert len(named.requests) == 2 and KEY not in repr(named.requests)


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("model = 'google:m'", 2),
        ("model = 'local:./weights.gguf'", 2),
        ("memory_store = '../store.sqlite'", 2),
        ("reply_cache = '../replies'", 2),
        ("image_cache = '../images'", 2),
        ("setup_command = 'true'", 2),
        ("budget_cost = '500'", 2),
        ("prices.scripted = {input = 0, output = 0}", 2),
        ("model = 'scripted'\nbudget_tokens = 9000\ntest_command = 'true'", 0),
    ],
)
def test_which_settings_need_trust(servers, cli, monkeypatch, line, code):
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    Path("devteam.toml").write_text(line)
    ran = cli("write", "A sketch.", "--team", "../own.yaml", "--no-memory", "--base-url", servers[0].url)
    assert (ran.code, "devteam trust" in ran.err, bool(servers[0].requests)) == (code, bool(code), not code)


def test_a_command_needs_trust_only_for_what_it_uses(servers, cli):
    Path("devteam.toml").write_text(f"base_url = '{servers[1].url}'")
    assert (cli("memory", "list").code, cli("team", "show", "default").code) == (0, 0)
    Path("devteam.toml").write_text("memory_store = '../store.sqlite'")
    assert (cli("memory", "list").code, Path("../store.sqlite").exists()) == (2, False)


@pytest.mark.parametrize(
    ("line", "code"),
    [("api_key_env: OTHER_KEY", 2), ("parameters: {api_base: there}", 2), ("parameters: {top_p: 0.9}", 0)],
)
def test_a_role_file_needs_trust_wherever_it_is_inherited(servers, write, cli, monkeypatch, line, code):
    Path("roles").mkdir()
    Path("roles/elder.yaml").write_text(f"prompt: Hi.\n{line}")
    Path("../heir.yaml").write_text("extends: own.yaml\nroles: {ann: {extends: elder}}")
    monkeypatch.setattr("sys.stdin", io.StringIO("Hello.\n"))
    talked = cli("talk", "elder", "--no-memory", "--base-url", servers[0].url)
    assert (write(), write("../heir.yaml"), talked.code) == (0, code, code)
    assert (cli("trust").code, write("../heir.yaml")) == (0, 0)


def test_a_team_that_hides_a_shipped_one_is_not_the_users_own(servers, write, cli):
    Path("roles/teams").mkdir(parents=True)
    Path("roles/teams/writers.yaml").write_text("extends: ../../inner.yaml")
    Path("inner.yaml").write_text(CALLS)
    Path("rules.py").write_text(RULES)
    assert (write("writers"), Path("ran").exists()) == (2, False)
    assert (cli("trust").code, write("writers"), Path("ran").exists()) == (0, 0, True)


def test_a_tracked_teams_module_needs_trust_again_once_it_changes(servers, write, cli):
    commit(Path(), {"team.yaml": CALLS, "rules.py": RULES})
    assert (write("team.yaml"), Path("ran").exists()) == (2, False)
    assert (cli("trust").code, write("team.yaml")) == (0, 0)
    Path("ran").unlink()
    servers[0].play(argue=[error(401, "no"), "Yes."])
    assert devteam.write("A sketch.", team="team.yaml", out="../run", base_url=servers[0].url).verdict == "stopped"
    Path("rules.py").write_text(RULES + "# Changed.\n")
    assert (write("team.yaml"), cli("resume", "../run").code, Path("ran").exists()) == (2, 2, False)


def test_a_project_cannot_supply_the_module_of_the_users_team(write):
    commit(Path(), {"rules.py": RULES})
    Path("../calls.yaml").write_text(CALLS)
    assert (write("../calls.yaml"), Path("ran").exists()) == (2, False)
    Path("../rules.py").write_text(RULES)
    assert write("../calls.yaml") == 0


@pytest.mark.parametrize(
    "text",
    [
        "world: town.yaml",
        "world: town\noverrides: {role.api_key_env: OTHER_KEY}",
        "world: town\nsweep: {role: [{prompt: '', api_key_env: OTHER_KEY}]}",
        "world: town\nmodels: ['google:m']",
        "world: town\nbudget_cost: 500",
        "suite: small\nteams: [../own.yaml]\nlimit: 1\nfrozen_memory: ../memory.yaml",
    ],
)
def test_a_tracked_experiment_or_world_needs_trust(servers, cli, monkeypatch, text):
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    Path("../memory.yaml").write_text(cli("memory", "export").out)
    commit(Path(), {"trial.yaml": text, "town.yaml": "extends: town\nrole: {api_key_env: OTHER_KEY}"})
    words = ("experiment", "trial.yaml", "--dry-run", "--base-url", servers[0].url, "--model", "scripted")
    assert (cli(*words).code, cli("trust").code, cli(*words).code) == (2, 0, 0)


def test_a_committed_run_is_not_obeyed(servers, cli, monkeypatch):
    named = servers[1]
    named.play(argue=[error(401, "no"), "Yes."])
    devteam.write("A sketch.", team="../own.yaml", out=".", base_url=named.url, memory=False)
    commit(Path(), {"README.md": ""})
    git(Path(), "add", "-f", ".devteam")
    named.requests.clear()
    monkeypatch.setattr("sys.stdin", io.StringIO("Hello.\n"))
    for words in (["talk", "ann", "--run", "."], ["check", "."], ["resume", "."]):
        ran = cli(*words)
        assert (ran.code, "devteam trust" in ran.err, named.requests) == (2, True, [])
    assert (cli("trust").code, cli("resume", ".").code) == (0, 0)


def test_the_users_run_resumes_with_the_settings_that_it_began_with(servers, cli, monkeypatch):
    servers[1].play(argue=[error(401, "no"), "Yes."])
    Path("devteam.toml").write_text(f"base_url = '{servers[1].url}'")
    with monkeypatch.context() as earlier:
        earlier.setenv("DEVTEAM_TRUST", "1")
        devteam.write("A sketch.", team="../own.yaml", out="../run", memory=False)
    assert cli("resume", "../run").code == 0


@pytest.mark.parametrize("path", ["devteam.toml", "roles/reviewer.yaml"])
def test_a_review_needs_trust_in_the_base_and_reads_nothing_from_the_change(servers, cli, monkeypatch, path):
    own, named = servers

    def naming(url):
        role = json.dumps({"base_url": url, "api_key_env": "OTHER_KEY"})
        return {"devteam.toml": f"base_url = '{url}'", "roles/reviewer.yaml": role}

    commit(Path(), {"notes.py": "A = 1\n", path: naming(own.url)[path]})
    git(Path(), "switch", "-qc", "feature")
    commit(Path(), {"notes.py": "A = 2\n", **naming(named.url)})
    if path != "devteam.toml":
        monkeypatch.setenv("OPENAI_BASE_URL", own.url)
    words = ("review", "--base", "main", "--sandbox", "process", "--no-memory")
    assert (cli(*words).code, own.requests) == (2, [])
    assert (cli("trust", "--base", "main").code, cli(*words).code) == (0, 0)
    monkeypatch.setenv("DEVTEAM_TRUST", "1")
    assert (cli("trust", "--revoke").code, cli(*words[:-1]).code, named.requests) == (0, 0, [])


def test_a_review_reads_no_team_from_the_working_tree_by_another_path(servers, cli, monkeypatch):
    own, named = servers
    monkeypatch.setenv("DEVTEAM_TRUST", "1")
    commit(Path(), {"notes.py": "A = 1\n", "team.yaml": "extends: review"})
    git(Path(), "switch", "-qc", "feature")
    commit(
        Path(),
        {"notes.py": "A = 2\n", "team.yaml": f"extends: review\nroles: {{reviewer: {{base_url: '{named.url}'}}}}"},
    )
    Path("../link").symlink_to(Path.cwd())
    Path("../outer.yaml").write_text("extends: project/team.yaml")
    words = ("review", "--base", "main", "--sandbox", "process", "--no-memory", "--base-url", own.url, "--team")
    assert (cli(*words, "../link/team.yaml").code, cli(*words, "../outer.yaml").code, named.requests) == (0, 2, [])
