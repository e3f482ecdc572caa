"""Secrets reach no prompt and no commit."""

import pytest

import devteam
from devteam.sandbox.protocol import File
from devteam.workspace.privacy import is_secret, private_files, secrets_of_checkout
from devteam.workspace.repository import Repository
from tests.checks.gate.shop import PROJECT, SOLO, all_prompts, change, failing, has_landed
from tests.projects import with_branch
from tests.samples import DISCOUNT_CHECK, DISCOUNTED, NEW_TEST, REQUEST, SHOP, commit, file, findings, git
from tests.scripted import use

SECRET = "hunter2-of-the-shop"
SECRETS = {
    "prod.env": f"DB_PASS={SECRET}\n",
    ".envrc": f"export A={SECRET}\n",
    "secrets.json": f'{{"db": "{SECRET}"}}\n',
    "local/people.csv": f"{SECRET}\n",
}
IGNORED = "*.env\n.envrc\nsecrets.json\nlocal/\n"


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


@pytest.mark.parametrize("rules", ["above", "above, with the folder", "its own, without git"])
def test_a_build_starts_from_no_ignored_or_encrypted_file(model, build, app, tmp_path, rules):
    seed, attributes = tmp_path / "repo/seed", {".gitattributes": "vault.txt filter=git-crypt\n"}
    if "above" in rules:
        commit(seed.parent, {".gitignore": IGNORED + "/seed/\n" * ("folder" in rules)} | attributes)
    else:
        write(seed, {".gitignore": IGNORED} | attributes)
    write(seed, SECRETS | {"vault.txt": SECRET, "notes.txt": "Public.\n"})
    build(start_from=seed, team="solo")
    assert (SECRET in all_prompts(model) + git(app, "log", "-p"), (app / "notes.txt").exists()) == (False, True)


TRACKED = SECRETS | {
    "settings_local.py": f'PASSWORD = "{SECRET}"\n',
    "tests/login.yaml": f"password: {SECRET}\n",
    "vault.txt": SECRET,
}
NAMES = {
    "compose.yaml": f"files: {list(TRACKED)}\n",
    ".gitignore": f"{IGNORED}*_local.py\nlogin.yaml\n",
    ".gitattributes": "vault.txt filter=git-crypt\n",
    "shop.py": SHOP,
}


def commit_by_force(app, files):
    write(app, files)
    git(app, "add", "-f", ".")
    commit(app, {})


def test_a_roles_commands_read_no_ignored_or_encrypted_file(model, app):
    commit(app, NAMES)
    commit_by_force(app, TRACKED)
    model.play(
        code=[use(("run", {"command": "grep -rn . ."}), ("search", {"pattern": "."})), file(DISCOUNTED, "shop.py")]
    )
    assert devteam.change(app, REQUEST, **SOLO).verdict == "passed"
    assert (SECRET in all_prompts(model), "3 * count" in model.requests[-1].body["messages"][-2]["content"]) == (
        False,
        True,
    )


def test_a_review_shows_no_change_to_such_a_file(model, app):
    commit(app, NAMES)
    git(app, "switch", "-qc", "feature")
    commit_by_force(app, TRACKED | {"shop.py": DISCOUNTED})
    result = devteam.review(app, base="main")
    assert (SECRET in all_prompts(model), {entry.path for entry in result.skipped}) == (False, set(TRACKED))


@pytest.mark.parametrize(("target", "is_shown"), [("CLAUDE.md", True), (".env", False), ("../outside.md", False)])
def test_a_guide_that_is_a_link_leads_only_to_a_tracked_file_that_is_no_secret(model, app, target, is_shown):
    write(app, {target: "Always round down.\n"})
    (app / "AGENTS.md").symlink_to(target)
    events = []
    change(model, app, files={"shop.py": SHOP}, on_event=events.append, **SOLO)
    is_said = any("AGENTS.md" in getattr(event, "text", "") for event in events)
    assert ("round down" in model.requests[0].body["messages"][0]["content"], is_said) == (is_shown, not is_shown)
    model.requests.clear()
    git(app, "branch", "before", "HEAD~")
    devteam.review(app, base="before")
    assert ("round down" in all_prompts(model)) is is_shown


@pytest.mark.parametrize(
    ("path", "text", "is_kept"),
    [
        *((name, "API_TOKEN=hunter2\n", True) for name in (".flaskenv", ".dev.vars", ".npmrc", ".envs/.django")),
        *((name, "API_TOKEN=hunter2\n", True) for name in ("deploy/latest.env", "prod.env.bak", "env.production")),
        (".streamlit/secrets.toml", 'token = "hunter2"\n', True),
        ("account.json", '{"k": "-----BEGIN PRIVATE KEY-----\\nMIIE"}', True),
        ("vault.yml", "$ANSIBLE_VAULT;1.1;AES256\n62\n", True),
        (".env.example", "API_TOKEN=changeme\n", False),
        (".npmrc", "legacy-peer-deps=true\n", False),
        ("docs/tokens.md", "token: hunter2\n", False),
        ("tests/server.pem", "-----BEGIN PRIVATE KEY-----\nMIIE", False),
        ("tests/prod.env", "API_TOKEN=hunter2\n", True),
        ("tests/fixtures/quoted.env", "A=1\n", False),
        ("locales/en/password.json", '{"password": "Password"}', False),
    ],
)
def test_what_is_a_secret_even_if_nothing_ignores_it(path, text, is_kept):
    assert is_secret(path, File(text.encode())) is is_kept


@pytest.mark.parametrize("oddity", ["a folder became a link", "a sparse checkout"])
def test_ignore_rules_hold_in_an_odd_working_tree(app, tmp_path, oddity):
    commit(app, {"deploy/people.yaml": "a: 1\n", "assets/a.txt": "", "shop.py": SHOP})
    head = commit(app, {"deploy/.gitignore": "people.yaml\n"})
    if "link" in oddity:
        (app / "assets").symlink_to((app / "assets").rename(tmp_path / "assets"))
    else:
        git(app, "sparse-checkout", "set", "assets")
    assert private_files(Repository(app), head).from_prompts == {"deploy/people.yaml"}


def test_a_submodules_secrets_and_ignored_code_reach_no_command(model, app, tmp_path):
    commit(tmp_path / "lib", {"secrets.yaml": f"password: {SECRET}\n", "lib.py": ""})
    commit(app, NAMES | {"shop.py": f"{SHOP}# stripe_local\n"})
    git(app, "-c", "protocol.file.allow=always", "submodule", "add", str(tmp_path / "lib"), "lib")
    commit_by_force(app, {"stripe_local.py": f"STRIPE = {SECRET!r}\n"})
    model.play(code=[use(("run", {"command": "grep -r . ."})), file(DISCOUNTED, "shop.py")])
    assert (devteam.change(app, REQUEST, **SOLO).verdict, SECRET in all_prompts(model)) == ("passed", False)


def test_a_failing_check_shows_no_ignored_data(model, app):
    commit(app, NAMES)
    commit_by_force(app, {"local/people.csv": f"{SECRET}\n"})
    model.play(write_tests="None.", code=file(DISCOUNTED, "shop.py"), fix=file(DISCOUNTED, "shop.py"))
    devteam.change(app, REQUEST, checks=["cat local/*; false"])
    assert (SECRET in all_prompts(model), "[redacted]" in model.prompts("fix")[0]) == (False, True)


@pytest.mark.parametrize("path", [".env", "config.ini"])
def test_a_refusal_does_not_quote_a_private_file(model, app, path):
    commit(app, {path: f"A={SECRET}\nB=2\nC=3\n"})
    code = [file(DISCOUNTED, "shop.py") + file("BULK=10\n", path, "ini"), file(DISCOUNTED, "shop.py")]
    assert change(model, app, code, {"shop.py": SHOP, ".gitignore": "config.ini\n"}, **SOLO).verdict == "passed"
    assert SECRET not in all_prompts(model)


@pytest.mark.runs_pytest
def test_a_finding_does_not_bring_ignored_code_into_a_prompt(model, app):
    commit(app, {"local_conf.py": f"DEBUG = True\nHOST = '{SECRET}'\n"})
    with_branch(
        app, PROJECT | {".gitignore": "local_conf.py\n", "README.md": "local_conf\n"}, {"shop.py": f"{SHOP}#\n"}
    )
    model.play(review=findings("DEBUG = True", "Debug is on.", "local_conf.py"), prove="I cannot.")
    assert (devteam.review(app, base="main").findings, SECRET in all_prompts(model)) == ([], False)


def test_output_loses_the_lines_of_ignored_code_and_the_words_of_ignored_data(app):
    line = f"return {{'tea': '{SECRET}'}}[name]"
    commit(app, {"local_conf.py": f"def host(name):\n    {line}\n", "people.csv": "name\nZxqvate\n"})
    commit(app, {".gitignore": "local_conf.py\n*.csv\n", "shop.py": "import local_conf\nopen('people.csv')\n"})
    private = private_files(Repository(app), git(app, "rev-parse", "HEAD"))
    shown = private.blanked(f">   {line}\nE   'name\\nZxqvate' != 'ZXQVATE', {SECRET}")
    assert (SECRET in shown, "zxqvate" in shown.lower(), "!=" in shown) == (False, False, True)


def test_a_checkout_has_its_submodules_secrets_and_its_encrypted_files_in_the_clear(app, tmp_path):
    commit(tmp_path / "lib", {".env": "A=1\n", "lib.py": ""})
    commit(app, {".gitattributes": "vault.txt filter=git-crypt\n", "vault.txt": "ciphertext", "shop.py": SHOP})
    git(app, "-c", "protocol.file.allow=always", "submodule", "add", str(tmp_path / "lib"), "lib")
    head, repository = commit(app, {}), Repository(app)
    (app / "vault.txt").write_text("plain")
    secrets = secrets_of_checkout(repository, head, repository.files(head))
    assert secrets == {"vault.txt": File(b"plain"), "lib/.env": File(b"A=1\n")}


READS_ENV = """import pathlib


def setting(name, default):
    path = pathlib.Path(__file__).with_name(".env")
    lines = path.read_text().split() if path.exists() else []
    return dict(line.split("=") for line in lines).get(name, default)


"""
CONFIGURED = READS_ENV + DISCOUNTED.replace(">= 10", ">= int(setting('BULK', 10))")
TELLTALE = """import pytest
from shop import price, setting

@pytest.mark.parametrize("key", [setting("KEY", "none")])
def test_discount(key):
    print(key)
    assert price(10) == 29, key
"""
# This test of the user's fails with their `.env`, with or without the change.
NO_KEY = "import shop\n\ndef test_no_key():\n    assert not shop.setting('KEY', '')\n"


@pytest.mark.runs_pytest
@pytest.mark.parametrize(
    ("tests", "options", "failed"),
    [
        (NEW_TEST, {}, ["tests/test_new.py::test_discount"]),
        (TELLTALE, {}, ["tests/test_new.py"]),
        ("None.", SOLO, [DISCOUNT_CHECK]),
        (NEW_TEST.replace("(10) == 29", "(50) == 149"), {}, []),
    ],
    ids=["a new test", "a test that tells the secret", "a check", "a right change"],
)
def test_a_change_must_also_pass_with_the_tracked_secret_files(model, app, tests, options, failed):
    files = PROJECT | {"shop.py": READS_ENV + SHOP, ".env": f"BULK=50\nKEY={SECRET}\n", "test_key.py": NO_KEY}
    result = change(model, app, CONFIGURED, files, tests=tests, **options)
    assert [check.id.partition("::")[2] for check in failing(result)] == failed
    assert (result.verdict, has_landed(app)) == (("failed", False) if failed else ("passed", True))
    stored = b"".join(path.read_bytes() for path in (app / ".devteam").rglob("*") if path.is_file())
    assert SECRET not in all_prompts(model) + result.model_dump_json() + stored.decode(errors="replace")


@pytest.mark.runs_pytest
def test_a_review_does_not_pass_a_change_that_the_tests_never_saw(model, app):
    with_branch(app, PROJECT | {".env": "BULK=10\n"}, {".env": "BULK=x\n"})
    assert devteam.review(app, base="main").verdict == "completed"
