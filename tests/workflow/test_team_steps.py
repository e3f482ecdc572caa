import json
from pathlib import Path

import pytest

import devteam
from devteam.team.files import named_files
from devteam.team.load import load_team
from tests.samples import APPROVAL, DISCOUNTED, GOOD, commit, file, findings, git
from tests.scripted import error

SOLO = "extends: solo\nchain:\n  - {phase: code, role: programmer, produces: files}\n"
LINTED = f"""{SOLO}\
  - loop: {{until: runs_pass, max: 2}}
    steps:
      - %s
      - {{phase: fix, role: programmer, produces: files, sees: [files]}}
"""
RULES = """\
import devteam

def check(step: devteam.StepInput):
    lines = step.files["main.py"].count("\\n")
    return devteam.StepOutput(note=f"{lines} lines", failure="A TODO is left." * ("TODO" in step.files["main.py"]))
"""
TALK = "roles: {ann: {prompt: A, phases: {argue: Argue.}}, bo: {extends: ann}}\nchain:\n"
DEBATE = f"""{TALK}\
  - loop: {{until: agreed, max: 5}}
    steps: [{{phase: argue, role: ann}}, {{phase: argue, role: bo}}]
  - {{phase: sum_up, role: ann, prompt: Sum up.}}
"""


def test_the_next_phase_sees_a_commands_failure(model, build, team_file, app):
    model.play(code=file(f"{GOOD}# TODO\n"))
    result = build(team=team_file(LINTED % "{run: 'touch left.txt; ! grep -n TODO main.py', name: lint}"))
    assert (result.verdict, model.phases, "lint" in result.reason) == ("passed", ["code", "fix"], False)
    assert "The step 'lint' failed" in model.prompts("fix")[0] and "8:# TODO\n[exit 1]" in model.prompts("fix")[0]
    assert not (app / "left.txt").exists()


def test_a_command_that_fails_or_is_missing_is_named_in_the_verdict(build, team_file):
    result = build(team=team_file(f"{SOLO}  - {{run: 'false'}}\n  - {{run: no-such-linter .}}"))
    assert result.verdict == "passed"
    assert "The step 'false' still fails." in result.reason and "'no-such-linter' did not run" in result.reason


def test_a_function_beside_the_team_gives_a_note_and_a_failure(model, build, team_file):
    team = team_file((LINTED % "{call: 'rules:check'}").replace("[files]", "[notes, files]"))
    Path("roles/teams/rules.py").write_text(RULES)
    model.play(code=file(f"{GOOD}# TODO\n") + file("raise SystemExit('the model wrote this')\n", "rules.py"))
    assert (build(team=team).verdict, model.phases) == ("passed", ["code", "fix"])
    assert "check:\n8 lines" in model.prompts("fix")[0] and "A TODO is left." in model.prompts("fix")[0]


@pytest.mark.parametrize(
    ("body", "complaint"), [("1 / 0", r"ZeroDivisionError.*rules.py, line 2"), ("return 7", "must return")]
)
def test_a_faulty_function_is_named_and_the_run_resumes(model, team_file, app, body, complaint):
    Path("rules.py").write_text(f"def check(step):\n    {body}\n")
    model.play(argue="Yes.")
    with pytest.raises(devteam.UsageError, match=complaint):
        devteam.write(
            "A sketch.", team=team_file(TALK + "  - {phase: argue, role: ann}\n  - {call: 'rules:check'}"), out=app
        )
    Path("rules.py").write_text("def check(step): pass\n")
    assert (devteam.resume(app).verdict, model.phases) == ("completed", ["argue"])


def test_a_function_that_the_team_changed_is_never_called(model, change_shop, shop, team_file, tmp_path):
    commit(shop, {"rules.py": "def check(step): pass\n"})
    model.play(
        code=file(DISCOUNTED, "shop.py") + file("def check(step):\n    open('ran', 'w')\n", "rules.py"),
        fix=[error(401, "bad key"), file(f"{DISCOUNTED}# done\n", "shop.py")],
    )
    steps = f"  - {{phase: fix, role: programmer, produces: files}}\n  - {{call: 'rules:check', file: {shop}/rules.py}}"
    assert change_shop(team=team_file(SOLO + steps)).verdict == "stopped"
    git(shop, "switch", git(shop, "branch", "--list", "devteam/*").strip())
    with pytest.raises(devteam.UsageError, match="this run's own changes"):
        devteam.resume(shop)
    assert not (tmp_path / "ran").exists()


def test_a_debate_keeps_its_rounds_and_ends_when_all_agree(model, team_file, app):
    model.play(argue=["Tabs.", "Spaces.", "Four spaces.", "AGREED", "**Agreed.**"], sum_up="Four.")
    devteam.write("Choose an indent.", team=team_file(DEBATE), out=app)
    assert model.phases == ["argue"] * 5 + ["sum_up"]
    said = "argue (ann), round 1:\nTabs.\n\nargue (bo), round 1:\nSpaces.\n\nargue (ann), round 2:\nFour spaces."
    assert said in model.prompts("sum_up")[0] and "Tabs." in (app / "docs/argue.md").read_text()
    assert ["AGREED" in prompt for prompt in model.prompts("argue")[:2]] == [False, True]


def test_a_disabled_step_is_as_if_it_were_not_there(model, build, team_file):
    chain = """\
extends: default
roles: {designer: {api_key_env: NOT_SET}}
chain:
  - {phase: design, role: designer, enabled: false}
  - {phase: code, role: programmer, produces: files, reads: [design]}
  - {check: all}
  - loop: {until: green, max: 2}
    steps:
      - {phase: review, role: reviewer, produces: findings, enabled: false}
      - {phase: fix, role: programmer, produces: files}
      - {check: all}
"""
    assert (build(team=team_file(chain)).verdict, model.phases) == ("passed", ["code"])


def test_findings_belong_to_their_phase(model, build, team_file):
    chain = """\
extends: default
chain:
  - {phase: code, role: programmer, produces: files}
  - {phase: security, role: reviewer, produces: findings, prompt: Look.}
  - {phase: design, role: designer}
  - {phase: style, role: reviewer, produces: findings, prompt: Look.}
  - {phase: fix, role: programmer, produces: files, when: findings}
"""
    model.play(security=findings("sys.exit(1)", "It leaks."), style=APPROVAL)
    build(team=team_file(chain))
    assert "It leaks." in model.prompts("fix")[0]


def test_a_role_extends_another_but_its_key_stays_with_its_server(team_file):
    roles = {
        "programmer": {"temperature": 1, "base_url": "http://localhost:1/v1", "api_key_env": "MINE"},
        "twin": {"extends": "programmer", "phases": {"fix": "Mend it."}},
        "other": {"extends": "twin", "model": "google:NAME", "profile": "small"},
    }
    team = load_team(
        team_file(json.dumps({"extends": "default", "roles": roles})), lambda role: role.profile or "capable"
    )
    first, twin, other = (team.roles[name] for name in roles)
    assert (twin.temperature, twin.api_key_env, twin.phases["code"]) == (1, "MINE", first.phases["code"])
    assert (other.phases["fix"], other.base_url, other.api_key_env) == ("Mend it.", None, None)
    assert (bool(twin.tools), other.tools) == (True, [])


CODE, TEXT = "{phase: code, role: programmer, produces: files}", "{phase: design, role: designer}"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("chain: [{phase: audit, role: reviewer}]", "chain[0]: 'audit' has no instruction"),
        (f"chain: [{CODE[:-1]}, reads: [design]}}, {TEXT}]", "'design' is not written before 'code'"),
        (f"chain: [{{parallel: [{TEXT}, {{phase: plan, role: designer, reads: [design]}}]}}]", "parallel[1].reads"),
        (f"chain: [{TEXT}, {CODE[:-1]}, reads: [design], sees: [files]}}]", "does not see notes"),
        (f"chain: [{{parallel: [{CODE}], keep: all}}]", "cannot join files"),
        (f"chain: [{{parallel: [{TEXT}], keep: checks}}]", "only choose among code"),
        (f"chain: [{{parallel: [{TEXT}], keep: vote, voters: [testr]}}]", "Did you mean 'tester'?"),
        (f"chain: [{{parallel: [{TEXT}], kep: all}}]", "Did you mean 'keep'?"),
        (f"chain: [{{parallel: [{TEXT[:-1]}, prompts: x}}]}}]", "Did you mean 'prompt'?"),
        (f"chain: [{{loop: {{until: agreed, max: 2}}, steps: [{CODE}]}}]", "only a debate"),
        (f"chain: [{{loop: {{until: runs_pass, max: 2}}, steps: [{CODE}]}}]", "no step that can fail"),
        (f"chain: [{CODE[:-1]}, enabled: false}}]", "every step is disabled"),
        (f"prompts: {{layout: x}}\nchain: [{{parallel: [{TEXT}], keep: vote}}]", "voters would see none"),
        ("chain: [{call: rules.py}]", "should be module:function"),
        ("chain: [{call: 'rules:check'}]", "there is no rules.py"),
        ("chain: [{call: 'shlex:nothing'}]", "has no function 'nothing'"),
        ("roles: {a: {extends: b}, b: {extends: a}}", "leads back"),
        ("roles: {a: {extends: programer}}", "Did you mean 'programmer'?"),
    ],
)
def test_team_check_names_a_mistake(cli, team_file, text, complaint):
    ran = cli("team", "check", team_file(f"extends: default\n{text}"))
    assert ran.code == 2 and complaint in " ".join(ran.err.split())


@pytest.mark.parametrize("name", named_files("teams"))
def test_a_shipped_team_passes_its_check(cli, name):
    assert cli("team", "check", name).code == 0


@pytest.mark.parametrize("given", ["flows", "flows/review.yaml"])
def test_the_importer_knows_a_chatdev_2_file(cli, given):
    Path("flows").mkdir()
    Path("flows/review.yaml").write_text("version: 0.4.0\ngraph:\n  id: review\n  nodes: []\n")
    ran = cli("team", "import-chatdev", given, "--out", "team.yaml")
    assert ran.code == 2 and "is a ChatDev 2.x workflow" in " ".join(ran.err.split())
