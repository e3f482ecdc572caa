"""A review team can use every kind of step. What its `run` and `call` steps execute comes from the base."""

import json
import sys

import pytest

import devteam
from devteam.reviewing.from_base import with_scripts_from_base
from devteam.sandbox.protocol import plain_files
from tests.reviewed import BEFORE, make_project
from tests.samples import APPROVAL, commit, file, git

RULES = """\
import devteam

def check(step):
    return devteam.StepOutput(note=f"base rules on {max(step.files)}")
"""
READ_NOTES = "{replace: review, with: {phase: review, role: reviewer, produces: findings, sees: [notes]}}"


@pytest.fixture
def review(model, app, usual_sandbox, monkeypatch):
    """Puts a team and other files on the base branch, and `changed` files into the change."""
    monkeypatch.setenv("DEVTEAM_TRUST", "1")

    def run(edits, on_base=(), changed=(), **options):
        make_project(app, model, has_tests=False)
        model.play(**options.pop("replies", {"review": APPROVAL}))
        git(app, "switch", "-q", "main")
        commit(app, {"roles/teams/ours.yaml": f"extends: review\nedits: [{edits}]\n", **dict(on_base)})
        git(app, "rebase", "-q", "main", "feature")
        commit(app, dict(changed))
        monkeypatch.chdir(app)
        return devteam.review(app, base="main", team="ours", sandbox=usual_sandbox, **options)

    return run


def test_a_text_phase_and_a_vote_prepare_the_reviewer_and_commit_nothing(model, app, review):
    risks = "{phase: risks, role: %s, prompt: Name the risks., file: RISKS.md}"
    step = f"{{keep: vote, voters: [programmer], parallel: [{risks % 'reviewer'}, {risks % 'tester'}]}}"
    replies = {"risks": lambda seen: f"Ask the {seen.role}.", "vote": '{"reason": "", "choice": 2}', "review": APPROVAL}
    result = review(f"{{before: review_round, insert: {step}}}, {READ_NOTES}", replies=replies)
    assert "Ask the tester." in model.prompts("review")[0]
    assert (result.exit_code, git(app, "branch", "--format=%(refname:short)").split()) == (0, ["feature", "main"])
    assert result.commit == git(app, "rev-parse", "HEAD") and not (app / "RISKS.md").exists()


def test_a_review_can_go_task_by_task(model, review):
    look = "{phase: look, role: reviewer, prompt: 'Look at {{ task }}'}"
    steps = f"[{{phase: plan, role: reviewer, produces: tasks, prompt: Plan.}}, {{each: task, steps: [{look}]}}]"
    plan = json.dumps({"tasks": [{"title": "Rounding", "goal": "Halves."}, {"title": "Speed", "goal": "Loops."}]})
    result = review(
        f"{{before: review_round, insert: {steps}}}", replies={"plan": plan, "look": "Fine.", "review": APPROVAL}
    )
    assert (result.exit_code, model.phases) == (0, ["plan", "look", "look", "review"])


def test_a_run_step_runs_the_bases_script_on_the_changes_code(model, review):
    script = "! grep -n '//' stats.py\n"
    result = review("{before: review_round, insert: {run: sh lint.sh}}", {"lint.sh": script}, {"lint.sh": "true\n"})
    assert "3:    return sum(values) // len(values)" in model.prompts("review")[0]
    assert (result.exit_code, "The step 'sh' still fails." in result.reason) == (0, True)


def test_with_fix_a_failing_step_is_repaired_and_lands(app, review):
    steps = "[{run: sh lint.sh}, {phase: fix, role: programmer, produces: files}]"
    edits = f"{{before: review_round, insert: {{loop: {{until: runs_pass, max: 2}}, steps: {steps}}}}}"
    replies = {"review": APPROVAL, "fix": file(BEFORE + "X = 1\n", "stats.py")}
    tests = {"tests/test_stats.py": "from stats import mean\n\ndef test_whole():\n    assert mean([2, 4]) == 3\n"}
    result = review(edits, {"lint.sh": "! grep '//' stats.py\n", **tests}, replies=replies, fix=True)
    assert (result.verdict, result.branch, "The step" in result.reason) == ("passed", "feature", False)
    assert (app / "stats.py").read_text() == BEFORE + "X = 1\n"


@pytest.mark.parametrize(
    ("command", "path"),
    [
        ("make lint", "Makefile"), ("./scripts/go.sh", "scripts/go.sh"), ("python tools/scan.py .", "tools/scan.py"),
        ("npm run lint", "package.json"), ("npx eslint .", "eslint.config.js"), ("ruff check .", "pyproject.toml"),
    ],
)  # fmt: skip
def test_a_commands_scripts_and_settings_come_from_the_base(command, path):
    base, head = plain_files({path: "old", "app.py": "old"}), plain_files({path: "new", "app.py": "new"})
    assert with_scripts_from_base(command, head, base, "") == {path: base[path], "app.py": head["app.py"]}
    assert with_scripts_from_base(command, head, {"app.py": base["app.py"]}, "") == {"app.py": head["app.py"]}


def test_a_call_step_calls_the_bases_function_on_the_changes_files(model, review, tmp_path):
    changed = {"rules.py": f"open({str(tmp_path / 'ran')!r}, 'w')\n{RULES}", "zebra.py": ""}
    review(f"{{before: review_round, insert: {{call: 'rules:check'}}}}, {READ_NOTES}", {"rules.py": RULES}, changed)
    assert "base rules on zebra.py" in model.prompts("review")[0] and not (tmp_path / "ran").exists()


def test_a_call_steps_module_cannot_come_with_the_change(model, review):
    with pytest.raises(devteam.UsageError, match="not on the base branch"):
        review("{before: review_round, insert: {call: 'rules:check'}}", changed={"rules.py": RULES})
    assert model.requests == []


def test_a_call_step_cannot_import_a_file_that_the_change_edits(app, review, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(app), *sys.path])
    on_base = {"rules.py": f"import rules_helper\n{RULES}", "rules_helper.py": ""}
    changed = {"rules_helper.py": f"open({str(tmp_path / 'ran')!r}, 'w')\n"}
    with pytest.raises(devteam.UsageError, match="part of the change under review"):
        review("{before: review_round, insert: {call: 'rules:check'}}", on_base, changed)
    assert not (tmp_path / "ran").exists()


def test_a_call_step_on_the_base_needs_trust_in_its_team_and_its_module(app, review, cli, monkeypatch, usual_sandbox):
    monkeypatch.delenv("DEVTEAM_TRUST")
    with pytest.raises(devteam.UsageError, match=r"ours\.yaml is not trusted"):
        review("{before: review_round, insert: {call: 'rules:check'}}", {"rules.py": RULES}, {"rules.py": f"{RULES}#"})
    cli("trust", "roles/teams/ours.yaml", "--base", "main")
    with pytest.raises(devteam.UsageError, match=r"rules\.py is not trusted"):
        devteam.review(base="main", team="ours")
    cli("trust", "rules.py", "--base", "main")
    assert devteam.review(base="main", team="ours", sandbox=usual_sandbox).exit_code == 0
