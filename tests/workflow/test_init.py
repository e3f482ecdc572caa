"""`devteam init`: the rules as functions, and a few whole runs."""

import io
import shutil
import subprocess
import tomllib

import pytest
import yaml

import devteam
from devteam.checks.outcomes import CheckOutcome
from devteam.checks.runners.results import WHOLE_RUN, TestRun
from devteam.core.errors import UsageError
from devteam.core.settings import resolve_settings
from devteam.sandbox.protocol import Outcome, plain_files
from devteam.team.messages import message
from devteam.workflow.init.github import workflow_for, write_new
from devteam.workflow.init.settings_file import SettingsFile, with_settings
from devteam.workflow.init.trial import command_hiding_failure, declared_tests, shortfall
from tests.conftest import ROOT, lacking
from tests.projects import CODE, PLAIN_TEST
from tests.samples import commit, file, git
from tests.scripted import use

PROJECT = {
    "calc.sh": "double() { echo $((2 * $1)); }\n",
    "test/calc_test.sh": '. ./calc.sh\n[ "$(double 2)" = 4 ] && echo "ok 1 - doubles" || echo "not ok 1 - doubles"\n',
    "CONTRIBUTING.md": "Run each script in test/ with sh.\n",
}
RUNS_THEM = 'for script in test/*_test.sh; do sh "$script"; done'
USERS_FILE = '''\
# Ours.
test_command = """
[not_a_table]
make"""  # Old.
strict = true

# About reviews.
[review]
exclude = ["test_command = 1"]
'''


def proposing(**settings):
    return f"This runs them.\n```toml\n{with_settings('', settings)}```"


def settings_in(folder):
    return tomllib.loads((folder / "devteam.toml").read_text("utf-8-sig"))


@pytest.fixture
def typing(monkeypatch):
    def answers(*lines):
        keyboard = io.StringIO("".join(f"{line}\n" for line in lines))
        keyboard.isatty = lambda: True
        monkeypatch.setattr("sys.stdin", keyboard)

    return answers


@pytest.mark.parametrize(
    "value",
    ["make", 'a "b" \\n', 'it\'s "so"', "a'''b\"", "x\ny'", "\nx\n", "a\u202eb\x1b[2J\x7f\r\n", "", "é\U0001f600"],
)
def test_any_command_is_written_as_it_is_and_shown_whole(value):
    text = with_settings("", {"test_command": value})
    assert (tomllib.loads(text), text.replace("\n", "").isprintable()) == ({"test_command": value}, True)


@pytest.mark.parametrize(("start", "ending"), [("", "\n"), ("\ufeff", "\r\n")])
def test_an_existing_file_keeps_its_other_settings_and_its_comments(app, start, ending):
    commit(app, {"devteam.toml": start + USERS_FILE.replace("\n", ending)})
    SettingsFile(app / "devteam.toml").write({"test_command": "new", "memory_mb": 99}, "# Heading.\n")
    text = (app / "devteam.toml").read_bytes().decode()
    assert settings_in(app) == tomllib.loads(USERS_FILE) | {"test_command": "new", "memory_mb": 99}
    assert (
        text.startswith(f"{start}# Ours.{ending}") and f"# About reviews.{ending}[review]" in text and "# Old." in text
    )
    assert text.count("\n") == text.count(ending)


def test_a_table_is_replaced_whole():
    changed = with_settings('[prices.a]\ninput = 1\n[review]\nexclude = ["x"]', {"prices": {"b.c": {"input": 2}}})
    assert tomllib.loads(changed) == {"prices": {"b.c": {"input": 2}}, "review": {"exclude": ["x"]}}


def test_a_new_file_in_a_monorepo_hides_no_setting_from_above(app):
    commit(app, {"devteam.toml": "strict = true\n", "api/package.json": "{}"})
    SettingsFile(app / "api/devteam.toml").write({"test_command": "new"}, "")
    assert (settings_in(app / "api"), settings_in(app)) == ({"strict": True, "test_command": "new"}, {"strict": True})


@pytest.mark.parametrize("trusts_all", ["0", "1"])
def test_accepting_a_set_up_command_gives_no_trust_to_other_values(app, monkeypatch, cli, trusts_all):
    commit(app, {"devteam.toml": 'base_url = "https://models.example.com/v1"\n'})
    with monkeypatch.context() as once:
        once.setenv("DEVTEAM_TRUST", trusts_all)
        SettingsFile(app / "devteam.toml").write({"setup_command": "one"}, "")
    with pytest.raises(UsageError, match="base_url"):
        resolve_settings({}, project=app)
    cli("trust", app)
    SettingsFile(app / "devteam.toml").write({"setup_command": "two"}, "")
    assert resolve_settings({}, project=app).setup_command == "two"


def test_a_linked_file_is_not_written_through(app, tmp_path, cli):
    commit(app, PROJECT)
    (app / "devteam.toml").symlink_to(tmp_path / "outside")
    assert (cli("init", app).code, (tmp_path / "outside").exists()) == (2, False)


@pytest.mark.parametrize(
    ("command", "hides"),
    [
        *((f"make test{ending}", True) for ending in (" || true", "||:", "; exit 0", "\ntrue\n", " || exit 0; ls")),
        ("(make test || true) | tee log", True),
        *((command, False) for command in ("make COLOR=true", "make || exit 1", "x || true-report", RUNS_THEM)),
    ],
)
def test_a_command_that_cannot_fail(command, hides):
    assert bool(command_hiding_failure({"test_command": command})) == hides


def test_a_proposal_cannot_switch_the_linters_off():
    assert command_hiding_failure({"test_command": "make", "lint_command": " "}) == "lint_command"


def run_of(*statuses, skipped=0, exit_code=0, name="t"):
    tests = {f"{name}{at}": CheckOutcome(name, "existing", name, status, "") for at, status in enumerate(statuses)}
    return TestRun(Outcome(exit_code, "", ""), tests, set(map(str, range(skipped))))


@pytest.mark.parametrize(
    ("run", "expected", "reason"),
    [
        (run_of("passed", "passed", "failed", skipped=3, exit_code=1), 6, None),
        (None, 0, "no_tests"),
        (run_of("passed", "passed", "not_run"), 0, "not_run"),
        (run_of("passed", name=WHOLE_RUN), 0, "one_result"),
        (run_of("passed", "failed"), 0, "most_fail"),
        (run_of("passed", "passed"), 5, "too_few"),
        (run_of("passed", "passed", skipped=3), 0, "too_few"),
        (run_of("passed", exit_code=2), 0, "ended_badly"),
    ],
)
def test_a_run_that_only_looks_green(run, expected, reason):
    assert shortfall(run, expected) == (message(f"init.{reason}", ran=2, expected=5) if reason else "")


def test_the_tests_that_a_project_declares_are_counted_without_those_of_others():
    ruby = "class T\n  def test_a\n  end\n  it 'b' do\n  end\nend\n"
    files = {"test/a_test.rb": ruby, "vendor/x/test/a_test.rb": ruby, "lib/a.rb": ruby, "test/b.bats": '@test "c" {}'}
    assert declared_tests(plain_files(files), "") == 3


def test_without_a_model_what_was_detected_is_written_and_nothing_is_frozen(app, cli, configure, usual_sandbox):
    configure(sandbox=usual_sandbox)
    commit(app, {"calc.py": CODE, "test_calc.py": PLAIN_TEST})
    assert cli("init", app, "--workflow", "us/devteam@v1").code == 0
    assert settings_in(app) == {} and "pytest" in (app / "devteam.toml").read_text()
    assert "us/devteam@v1" in (app / ".github/workflows/devteam.yml").read_text()


def test_without_a_model_tests_that_do_not_run_are_an_error_and_flags_are_kept_once_they_work(
    app, cli, configure, usual_sandbox, tmp_path
):
    configure(sandbox=usual_sandbox)
    commit(app, PROJECT)
    assert (cli("init", app, "--test-command", "true").code, settings_in(app)) == (3, {})
    assert (cli("init", app, "--test-command", RUNS_THEM).code, settings_in(app)) == (0, {"test_command": RUNS_THEM})
    assert not (tmp_path / "cache/devteam/models").exists()


def test_proposals_are_tried_until_one_holds_and_the_commands_then_use_it(app, model, cli):
    commit(app, PROJECT)
    fakes = ["sh test/calc_test.sh || true", "sh test/calc_test.sh >/dev/null", "echo ok 1 - doubles"]
    replies = [proposing(base_url=model.url), *(proposing(test_command=fake) for fake in fakes)]
    replies += [proposing(test_command=RUNS_THEM, lint_command="no-such-linter"), proposing(test_command=RUNS_THEM)]
    model.play(set_up=replies)
    assert (cli("init", app, "--yes").code, settings_in(app)) == (0, {"test_command": RUNS_THEM})
    assert len(model.requests) == len(replies) and PROJECT["CONTRIBUTING.md"].strip() in model.requests[0].text
    assert (cli("init", app).code, cli("doctor", app).code, len(model.requests)) == (0, 0, len(replies))

    commit(app, {})
    model.play(code=file("double() { echo $(($1 + $1 + 1)); }\n", "calc.sh"))
    changed = devteam.change(app, "Add one.", team="solo", checks=["grep -q '+ 1' calc.sh"])
    assert [check.id for check in changed.checks if not check.passed] == ["doubles"]
    git(app, "switch", "-q", changed.branch)
    assert cli("review", app, "--base", "main", "--sandbox", changed.sandbox).code == 1


@pytest.mark.parametrize(
    ("second", "variables"), [({"test_variables": {"MODE": "on"}}, {"MODE": "on"}), ({}, None), (None, None)]
)
def test_failing_tests_go_back_to_the_model_once(app, model, cli, second, variables):
    needy = ". ./calc.sh\ndouble 0 >/dev/null && echo ok 2 - loads\n"
    needy += '[ "$MODE" = on ] || printf "not "; echo ok 3 - needs a mode\n'
    commit(app, PROJECT | {"test/mode_test.sh": needy})
    last = "GIVE UP: No." if second is None else proposing(test_command=RUNS_THEM, **second)
    model.play(set_up=[proposing(test_command=RUNS_THEM), last])
    assert (cli("init", app, "--yes").code, settings_in(app).get("test_variables")) == (0, variables)
    assert len(model.requests) == 2 and "needs a mode" in model.requests[1].text


def test_the_model_sees_no_private_file(app, model, cli):
    commit(app, PROJECT | {".env": "A=hush-1\n", "data.csv": "hush-2\n", "README.md": "See data.csv."})
    commit(app, {".gitignore": "data.csv\n"})
    (app / "untracked.txt").write_text("hush-3\n")
    show = "cat .env data.csv untracked.txt calc.sh | tr a-z A-Z; exit 1"
    looking = use(("run", {"command": show}), ("search", {"pattern": "hush-[0-9]"}))
    model.play(set_up=[looking, proposing(test_command=show), "GIVE UP: It cannot be done."])
    assert (cli("init", app, "--yes").code, (app / "devteam.toml").exists()) == (3, False)
    sent = model.requests[-1].text
    assert sent.count("DOUBLE()") == 2 and not any(f"hush-{number}" in sent.lower() for number in (1, 2, 3))


@pytest.mark.parametrize(
    ("flags", "code", "calls"), [([], 2, 0), (["--yes"], 3, 8), (["--yes", "--budget-tokens", 9], 4, 0)]
)
def test_the_search_needs_a_terminal_or_yes_and_is_bounded(app, model, cli, flags, code, calls):
    commit(app, PROJECT)
    model.play(set_up="Hmm.")
    assert (cli("init", app, *flags).code, len(model.requests), (app / "devteam.toml").exists()) == (code, calls, False)


@pytest.mark.parametrize("key", ["image", "services"])
def test_an_image_needs_consent_too(app, model, cli, typing, key):
    image = f"{model.root.removeprefix('http://')}/none"  # Should it be pulled, only this test's server is asked.
    pulled = {key: image if key == "image" else {"db": {"image": image}}}
    commit(app, PROJECT)
    working = {"test_command": f'[ "$MODE" = on ] && {RUNS_THEM}', "test_variables": {"MODE": "on"}}
    model.play(set_up=[proposing(**pulled, **working), proposing(**working)])
    typing("n", "y")
    assert (cli("init", app).code, settings_in(app), len(model.requests)) == (0, working, 2)


def test_a_declined_proposal_is_not_written(app, model, cli, typing):
    commit(app, PROJECT)
    model.play(set_up=proposing(test_command=RUNS_THEM))
    typing("")
    ran = cli("init", app)
    assert (ran.code, "1 pass" in ran.out, (app / "devteam.toml").exists()) == (1, True, False)


def test_a_set_up_command_runs_only_once_the_user_has_agreed(app, model, cli, docker, configure, typing):
    configure(sandbox=docker)
    commit(app, PROJECT)
    setup, tests = "ln -s /bin/sh /usr/local/bin/tester", RUNS_THEM.replace("do sh", "do tester")
    declined = proposing(setup_command="echo ran-$((6 * 7)); false", test_command=tests)
    looking = use(("run", {"command": "command -v tester"}))
    model.play(
        set_up=[declined, proposing(setup_command=setup), looking, proposing(setup_command=setup, test_command=tests)]
    )
    typing("n", "y", "y")
    assert (cli("init", app).code, settings_in(app)) == (0, {"setup_command": setup, "test_command": tests})
    assert "ran-42" not in model.requests[-1].text and model.requests[-1].text.endswith("/usr/local/bin/tester")
    assert cli("doctor", app).code == 0


def test_the_workflow_is_the_documented_one_and_passes_actionlint(app):
    if not shutil.which("actionlint"):
        lacking("actionlint is not installed.")
    commit(app, {"action.yml": (ROOT / "action.yml").read_text()})
    example = yaml.safe_load((ROOT / "examples/ci/github.yml").read_text())
    assert yaml.safe_load(workflow_for(app, "", "OWNER/devteam@main")[1]) == example
    place, text = workflow_for(app, "apps/a: #b", "us/devteam@v1")
    assert yaml.safe_load(text)["jobs"]["review"]["steps"][1]["with"]["directory"] == "apps/a: #b"
    local = text.replace("us/devteam@v1", "./")  # A local action has its inputs checked too.
    assert (write_new(place, local), write_new(place, "other"), place.read_text()) == (True, False, local)
    assert subprocess.run(["actionlint"], cwd=app).returncode == 0


@pytest.mark.parametrize(("folder", "action"), [("", "devteam"), ("", "a/b@c\nrun: x"), ("${{ a }}", "a/b@c")])
def test_a_workflow_takes_no_text_that_would_become_code(app, folder, action):
    with pytest.raises(UsageError):
        workflow_for(app, folder, action)
