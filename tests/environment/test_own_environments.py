"""Any other project: `--image`, `--setup-command` and `--test-command`, with JUnit XML or TAP."""

import uuid
from contextlib import closing

import pytest

import devteam
from devteam.sandbox.docker import connect
from tests.projects import BUG, CODE, PLAIN_TEST, with_branch
from tests.reviewed import BEFORE, TESTS, make_project
from tests.samples import APPROVAL, commit, file, findings, git

# A runner of shell tests, as a language of its own.
TAP = """n=0; for test in *_test.sh; do n=$((n+1))
  if sh "$test"; then echo "ok $n ${test%.sh}"; else echo "not ok $n ${test%.sh}"; fi
done; echo "1..$n"
"""
JUNIT = """{ echo '<testsuite>'; for test in *_test.sh; do
  echo "<testcase classname='sh' name='${test%.sh}'>"
  sh "$test" || echo '<failure message="wrong"/>'; echo '</testcase>'
done; echo '</testsuite>'; }"""
SHELL = {
    "calc.sh": "double() { echo $((2 * $1)); }\n",
    "double_test.sh": '. ./calc.sh; [ "$(double 2)" = 4 ]\n',
    "old_test.sh": "false\n",
    "kept_test.sh": "true\n",
    "stale.xml": "<testsuite><testcase name='stale'/></testsuite>",
}


@pytest.mark.parametrize("command", [TAP, JUNIT, f"{JUNIT} >report.xml"], ids=["tap", "printed", "file"])
def test_single_results_are_read(model, app, command):
    with_branch(app, SHELL, {"calc.sh": SHELL["calc.sh"].replace("2 *", "3 *")})
    result = devteam.review(app, base="main", test_command=command)
    [finding] = result.findings
    assert (finding.failing_test.endswith("double_test"), result.tests.passed, result.tests.total) == (True, 1, 3)


def test_a_report_that_is_written_at_once_is_not_taken_for_an_old_one(model, app):
    with_branch(app, SHELL, {"notes.txt": "New.\n"})
    command = "echo \"<testsuite><testcase name='a'/><testcase name='b'/></testsuite>\" >report.xml"
    assert devteam.review(app, base="main", test_command=command).tests.total == 2


def test_the_testers_tests_run_through_the_command(model, app):
    commit(app, SHELL)
    test, code = '. ./calc.sh; [ "$(half 4)" = 2 ]\n', SHELL["calc.sh"] + "half() { echo $(($1 / 2)); }\n"
    model.play(
        write_tests=[file(test, path, "sh") for path in ("tests/half_test.sh", "half_test.sh")],
        code=file(code, "calc.sh", "sh"),
        review=APPROVAL,
    )
    result = devteam.change(app, "Add half.", test_command=TAP)
    assert (result.verdict, result.evidence, result.tests.total) == ("passed", "model", 3)


@pytest.mark.runs_pytest
@pytest.mark.parametrize("runner", ["pytest -x tests", "python -c pass"])
def test_a_command_that_sets_the_python_path_serves_proofs_too(model, app, runner):
    make_project(app, model)
    git(app, "switch", "-q", "main")
    commit(app, {"stats.py": None, "lib/stats.py": BEFORE, "tests/test_stats.py": TESTS.partition("\ndef test_old")[0]})
    git(app, "switch", "-qC", "feature")
    commit(app, {"lib/stats.py": BEFORE.replace(") / len", ") // len")})
    model.play(review=findings("return sum(values) // len(values)", "It rounds down.", "lib/stats.py"))
    [finding] = devteam.review(app, base="main", test_command=f"PYTHONPATH=lib {runner}").findings
    assert (finding.proven, finding.path) == (True, "lib/stats.py")


@pytest.mark.runs_pytest
def test_a_python_named_by_its_path_still_reports(cli, app, docker):
    commit(app, {"lib/calc.py": CODE, "a_test.py": PLAIN_TEST, "b_test.py": PLAIN_TEST})
    command = 'PYTHONPATH=lib "$(readlink -f "$(command -v python)")" -m pytest'
    assert "2 run: 2 pass" in cli("doctor", app, "--test-command", command).out


@pytest.mark.runs_pytest
def test_the_setup_runs_once_on_the_base_and_gets_no_secret(model, app, docker, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-" + "x" * 30)
    monkeypatch.setenv("DEVTEAM_IMAGE_CACHE", str(tmp_path / "images"))
    setup = f"# {uuid.uuid4()}\necho base >/opt/side; env >made.txt; ls -A >>made.txt; echo home >~/.rc\n"
    test = "import os\n\ndef test_setup():\n    made = open('made.txt').read()\n"
    test += "    assert 'OPENAI' not in made and '.env' not in made and os.path.exists(os.path.expanduser('~/.rc'))\n"
    test += "    assert open('/opt/side').read() == 'base\\n'\n"
    files = {"setup.sh": setup, "test_setup.py": test, "calc.py": CODE, "test_calc.py": PLAIN_TEST, ".env": "A=1"}
    with_branch(app, files, {"setup.sh": "echo head >/opt/side", "calc.py": BUG})
    notices = []
    result = devteam.review(app, base="main", setup_command="sh setup.sh", on_event=notices.append)
    assert ([found.failing_test for found in result.findings], result.tests.passed) == (
        ["test_calc.py::test_double"],
        1,
    )
    assert any("made made.txt" in getattr(event, "text", "") for event in notices)

    # A new CI job has only the folder.
    [saved] = (tmp_path / "images").glob("devteam-environment-*.tar")
    with closing(connect()) as client:
        client.images.remove(":".join(saved.stem.rsplit("-", 1)), force=True)
    git(app, "switch", "-q", "main")
    commit(app, {"README.md": "More."})
    git(app, "switch", "-qc", "again")
    commit(app, {"README.md": "Even more."})
    assert devteam.review(app, base="main", setup_command="sh setup.sh", on_event=notices.append).verdict == "passed"
    assert sum("Preparing the environment" in getattr(event, "text", "") for event in notices) == 1


def test_a_failing_setup_stops_before_any_call(model, app, each_sandbox):
    with_branch(app, {"calc.py": CODE, "test_calc.py": PLAIN_TEST}, {"calc.py": BUG})
    result = devteam.review(app, base="main", setup_command="echo no luck; false", sandbox=each_sandbox)
    cause = "no luck" if each_sandbox == "docker" else "need Docker"
    assert (result.exit_code, cause in result.reason, model.requests) == (3, True, [])
