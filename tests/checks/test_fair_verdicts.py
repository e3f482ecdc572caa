"""A dispute hides no bug, odd inputs are tried, and right code passes."""

import pytest

import devteam
from tests.samples import DISCOUNT_CHECK, DISCOUNTED, GOOD, REQUEST, SPEC, UPHELD, WRONG, file, ruling, session

pytestmark = pytest.mark.odd_inputs

QUOTE = "prints twice the whole number N"
FUNCTION = "# Half\n\n`half(n)` in main.py takes a positive number, and returns half of it.\n\n" + session(
    '$ python -c "import main; print(main.half(8))"', "4.0"
)
HALF = "def half(n):\n    return n / 2\n"


def test_a_judge_that_agrees_with_neither_side_sets_nothing_aside(model, build):
    unsigned = file(GOOD.replace("int(sys.argv[1])", "abs(int(sys.argv[1]))"))
    model.play(design="Signs are kept.", code=unsigned, fix=unsigned, dispute=ruling(QUOTE, "-10.0"))
    result = build()
    assert (result.verdict, result.disputed) == ("failed", [])
    assert "Signs are kept." in model.prompts("dispute")[0] and "abs(" not in model.prompts("dispute")[0]


@pytest.mark.runs_pytest
def test_a_pytest_test_stands_unless_the_app_does_what_the_judge_worked_out(model, build):
    test = "import main\n\ndef test_four():\n    assert main.half(4) == 3\n"
    model.play(write_tests=file(test, "tests/test_half.py"), code=file(HALF), fix=file(HALF))
    model.play(dispute=[ruling("returns half of it"), UPHELD])
    assert build(FUNCTION).disputed == []
    assert ["2.0" in prompt for prompt in model.prompts("dispute")] == [False, True]


def test_a_disputed_test_counts_again_once_it_passes(model, build, app):
    sloppy = GOOD.replace("int(sys.argv[1])", "abs(int(sys.argv[1]))").replace('"error"', '"oops"')
    model.play(code=file(sloppy), dispute=lambda request: ruling(QUOTE, "10") if "-5" in request.text else UPHELD)
    events = []
    result = build(on_event=events.append)
    assert [event.kind for event in events].count("dispute") == 1
    assert (result.verdict, result.disputed, result.tests.passed) == ("passed", [], 2)
    assert "disputed='" not in (app / "tests/test_checks.py").read_text()


@pytest.mark.runs_pytest
@pytest.mark.parametrize(
    "test",
    [
        session('$ python -c "import main; print(main.half(None))"', "0"),
        file("import main\n\ndef test_none():\n    assert main.half(None) == 0\n", "tests/test_half.py"),
    ],
    ids=["session", "pytest"],
)
@pytest.mark.parametrize(("answer", "verdict"), [(ruling("takes a positive number"), "passed"), (UPHELD, "failed")])
def test_a_function_may_raise_on_input_that_its_spec_does_not_allow(model, build, test, answer, verdict):
    model.play(write_tests=test, code=file(HALF), fix=file(HALF), dispute=answer)
    result = build(FUNCTION)
    assert (result.verdict, any(check.crashed for check in result.checks)) == (verdict, False)


@pytest.mark.parametrize(("code", "is_said"), [(GOOD, True), (WRONG, False)], ids=["right", "wrong"])
def test_a_verdict_says_when_only_a_models_tests_fail(model, build, code, is_said):
    model.play(write_tests=session("$ python main.py 3", "7"), code=file(code), fix=file(code))
    result = build()
    assert (result.verdict, "Only a model's tests fail" in result.reason) == ("failed", is_said)


def test_a_failed_assertion_is_no_crash(build):
    result = build(team="solo", checks=['python -c "assert 1 == 2"'])
    assert (result.verdict, result.reason.endswith("fails.")) == ("failed", True)


def test_a_crash_behind_a_pipe_counts(model, build):
    hidden = session("$ python main.py x 2>&1 | head -1", "error")
    crashing = file(GOOD.replace("try:", "assert sys.argv[1:] != ['x']\ntry:"))
    model.play(write_tests=hidden, code=crashing, fix=crashing)
    assert [check.crashed for check in build().checks if "head" in check.title] == [True]


def test_one_time_out_is_tried_again_and_documents_need_no_new_run(build, monkeypatch, usual_sandbox):
    from devteam.sandbox.docker import DockerSandbox
    from devteam.sandbox.process import ProcessSandbox

    kind, runs = DockerSandbox if usual_sandbox == "docker" else ProcessSandbox, []
    real = kind.run

    def slow_once(self, command, seconds, *limit):
        runs.append(command)
        is_slow = command == "python main.py 21" and runs.count(command) == 1
        return real(self, "sleep 9", 0.1) if is_slow else real(self, command, seconds, *limit)

    monkeypatch.setattr(kind, "run", slow_once)
    assert build(team="solo").verdict == "passed"
    assert runs.count("python main.py 21") == 2


def test_a_server_that_never_started_is_said_to(model, build, docker):
    spec = "A web app.\n\n" + session("$ curl -s http://127.0.0.1:8000/", "hello")
    model.play(code=file("print('forgot to serve')\n"))
    result = build(spec, team="solo", sandbox=docker)
    assert result.reason.startswith("The server never started")
    assert "forgot to serve" in result.checks[0].actual


LONG_SPEC = SPEC + "\nIt is a small and friendly tool. " * 40
COUNTER = "Count a file's lines.\n\n" + session("$ printf 'a\\nb\\n' > in.txt", "$ python main.py in.txt", "2")
SUMMER = "Add up the input.\n\n" + session("$ printf '1\\n2\\n' | python main.py", "3")


@pytest.mark.parametrize(
    ("spec", "code", "crash"),
    [
        (LONG_SPEC, GOOD.replace("try:", "if '.' in sys.argv[-1][:2]:\n    int(sys.argv[1])\ntry:"), "main.py 2.0"),
        (COUNTER, "import sys\nprint(len(open(sys.argv[1]).readlines()) if sys.argv[1:] else 0)\n", "no-in.txt"),
        (SUMMER, "import sys\nprint(sum(map(int, sys.stdin.read().split())))\n", "?? x"),
    ],
    ids=["argument", "file", "input"],
)
def test_odd_inputs_are_tried_on_every_terminal_app(model, build, app, spec, code, crash):
    model.play(code=file(code))
    result = build(spec, team="solo", strict=True)
    assert (result.verdict, "crashes" in result.reason) == ("failed", True)
    assert crash in (app / "tests/test_cases.py").read_text()


def test_an_input_that_the_project_took_before_cannot_be_ruled_out(model, shop):
    test = "from shop import price\n\ndef test_text():\n    assert price('a') == 'aaa'\n"
    model.play(write_tests=file(test, "tests/test_text.py"), fix=file(DISCOUNTED, "shop.py"))
    model.play(dispute=lambda seen: ruling(REQUEST) if "which inputs are allowed" in seen.text else UPHELD)
    result = devteam.change(shop, REQUEST, checks=[DISCOUNT_CHECK])
    assert (result.verdict, result.disputed) == ("failed", [])
