"""Apps that are installed, and how the kind of an app is decided."""

import shutil
import tomllib

import pytest

import devteam
from tests.conftest import need
from tests.samples import GOOD, SPEC, file, session

LIBRARY = '''\
def twice(number):
    """
    >>> twice(1)
    2
    """
    return number * 2
'''
LIBRARY_SPEC = "# Doubling\n\n```pycon\n>>> from doubling import twice\n>>> twice(2)\n4\n```\n"
LIBRARY_TEST = file(
    "from doubling import twice\n\ndef test_negative():\n    assert twice(-2) == -4\n", "tests/test_a.py"
)
COMMAND = "import sys\n\ndef main():\n    words = ''.join(sys.argv[1:])\n    print(2 * int(words) if words.isdigit() else 'error')\n"  # noqa: E501


@pytest.mark.parametrize(
    ("spec", "kind", "name", "is_open"),
    [
        (SPEC + "A GUI may come later.", "terminal", "main.py", False),
        (SPEC + "It replaces our Tk tool.", "terminal", "main.py", False),
        ("Count words. A GUI may come later.", "terminal", "main.py", True),
        ("Convert Markdown to an HTML page.", "terminal", "main.py", True),
        ("A tool that talks to a REST API.", "terminal", "main.py", True),
        ("A to-do page.", "page", "index.html", True),
        ("A Flask shop with a web page.", "page", "main.py", True),
        ("A library for version ranges.", "library", "version_ranges", True),
        (LIBRARY_SPEC, "library", "doubling", False),
        (session("$ node app.js 2", "4"), "terminal", "app.js", False),
        (session("$ python -m tool 2", "4"), "terminal", "tool/__main__.py", False),
        (session("$ echo 2 | my-tool | sort", "4"), "terminal", "my_tool/__main__.py", False),
        (session("$ uvicorn main:app", "$ curl -s localhost:8000/", "4"), "web", "main.py", False),
    ],
)
def test_the_examples_decide_the_kind_and_else_the_wording_suggests_one(model, spec, kind, name, is_open):
    found = devteam.build(spec, dry_run=True).understood
    assert (found.kind, found.entry or found.module, found.is_open) == (kind, name, is_open)


def test_a_teams_app_overrides_the_examples_and_the_designer(model, team_file):
    team = team_file("extends: default\napp: {kind: window}")
    for spec in (SPEC, "A to-do page."):
        found = devteam.build(spec, team=team, dry_run=True).understood
        assert (found.kind, found.is_open) == ("window", False)


@pytest.mark.runs_pytest
def test_the_designer_chooses_a_library_and_it_is_delivered_as_one(model, build, app, tmp_path):
    model.play(design="**APP:** library, `doubling`\nIt has twice().", write_tests=LIBRARY_TEST)
    model.play(code=file(LIBRARY, "doubling/__init__.py"))

    result = build("Doubling, for other programs to use. A GUI is not needed.")

    assert [(check.id, check.passed) for check in result.checks] == [
        ("install", True), ("tests/test_a.py::test_negative", True),
    ]  # fmt: skip
    assert (result.verdict, list(app.glob("main.*"))) == ("passed", [])
    assert "Import from `doubling`" in model.prompts("write_tests")[0]
    assert tomllib.loads((app / "pyproject.toml").read_text())["project"]["name"] == "doubling"
    assert "pip install ." in (app / "README.md").read_text()
    shutil.rmtree(app / ".devteam")
    assert [check.id for check in devteam.check(app).checks] == [check.id for check in result.checks]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (file(LIBRARY, "helper.py") + file("from helper import twice\n", "doubling/__init__.py"), "No module named"),
        (file(LIBRARY.replace("    2\n", "    3\n"), "doubling/__init__.py"), "Failed example"),
    ],
    ids=["a module that the wheel lacks", "a wrong docstring"],
)
def test_a_library_must_work_as_it_is_installed(model, build, each_sandbox, files, words):
    model.play(code=files)
    result = build(LIBRARY_SPEC, team="solo", sandbox=each_sandbox)
    assert (result.verdict, result.examples.passed, words in result.checks[-1].actual) == ("failed", 1, True)


def test_an_installed_command_gets_its_entry_point(model, build, app, each_sandbox):
    model.play(code=file(COMMAND, "doubler/__main__.py"), write_tests=session("$ cd $TMPDIR", "$ doubler 5", "10"))

    result = build(
        session("$ doubler 2", "4"), sandbox=each_sandbox, checks=["python -m pytest -q"], strength_seconds=20
    )

    assert (result.verdict, result.run_command) == ("passed", "python -m doubler 2"), result.reason
    assert (result.tests.passed, result.strength.caught > 0) == (1, True)
    assert tomllib.loads((app / "pyproject.toml").read_text())["project"]["scripts"] == {
        "doubler": "doubler.__main__:main"
    }


@pytest.mark.odd_inputs
def test_an_installed_command_meets_odd_inputs(model, build):
    model.play(code=file(COMMAND.replace("words.isdigit()", "words"), "doubler/__main__.py"))
    lenient = build(session("$ doubler 2", "4"), team="solo", out="lenient")
    assert (lenient.verdict, "It crashes on `doubler " in lenient.reason) == ("passed", True)
    result = build(session("$ doubler 2", "4"), team="solo", strict=True)
    assert (result.verdict, "`doubler " in result.reason, "crashes" in result.reason) == ("failed", True, True)


def test_the_designer_chooses_the_language_too(docker, model, build, app):
    code = file("console.log(Number(process.argv[2]) * 2);\n", "main.js", "js")
    model.play(design="APP: terminal, main.js", write_tests=session("$ node main.js 2", "4"), code=code)
    result = build("Double a number, in JavaScript.", sandbox=docker)
    assert (result.verdict, result.run_command, (app / "pyproject.toml").exists()) == ("passed", "node main.js", False)


def test_without_docker_the_designer_is_offered_only_what_can_run(model, build):
    model.play(code=file(GOOD))
    assert build("Double a number.", sandbox=need("process")).verdict == "passed"
    assert ("APP: library" in model.prompts("design")[0], "APP: page" in model.prompts("design")[0]) == (True, False)
