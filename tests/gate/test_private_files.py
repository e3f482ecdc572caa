"""Secrets reach no prompt and no commit."""

import pytest

import devteam
from tests.gate.shop import all_prompts, change
from tests.samples import DISCOUNT_CHECK, DISCOUNTED, REQUEST, SHOP, commit, file, git
from tests.scripted import use

SECRET = "hunter2-of-the-shop"
SOLO = {"team": "solo", "checks": [DISCOUNT_CHECK]}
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


def test_no_file_that_git_would_encrypt_is_committed_in_the_clear(model, app):
    code = file(DISCOUNTED, "shop.py")
    files = {"shop.py": SHOP, ".gitattributes": "vault/** filter=git-crypt\n"}
    assert change(model, app, [code + file("RATE = 1\n", "vault/rate.py"), code], files, **SOLO).verdict == "passed"
    assert git(app, "ls-files", "vault") == ""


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
