"""Web pages, clicked through in Chromium."""

import pytest
from PIL import Image

import devteam
from tests.conftest import need
from tests.samples import file, session

HTML = (
    '<body style="background: red"><input id="new"><button>Add</button><ul></ul><script src="app.js"></script></body>\n'
)
SCRIPT = """\
document.querySelector("button").onclick = () => {
  document.querySelector("ul").appendChild(document.createElement("li")).textContent = document.querySelector("#new").value;
};
"""  # noqa: E501
TEST = """\
from playwright.sync_api import expect

def test_a_typed_task_is_listed(page):
    page.fill("#new", "Tea")
    page.get_by_role("button").click()
    expect(page.locator("li")).to_have_text(["Tea"])
"""
SERVER = """\
from http.server import HTTPServer, SimpleHTTPRequestHandler

HTTPServer(("127.0.0.1", 8000), SimpleHTTPRequestHandler).serve_forever()
"""
PAGE = file(HTML, "index.html", "html") + file(SCRIPT, "app.js", "js")


@pytest.mark.download
def test_a_page_is_clicked_through_photographed_and_fails_when_broken(docker, model, build, app):
    greps = file("def test_it():\n    assert 'button' in open('index.html').read()\n", "tests/test_page.py")
    model.play(write_tests=[greps, file(TEST, "tests/test_page.py")], code=PAGE)

    result = build("A to-do page.", sandbox=docker)

    assert (result.verdict, [check.kind for check in result.checks]) == ("passed", ["smoke", "test"]), result.reason
    assert "No test uses the `page` fixture" in model.prompts("write_tests")[1]
    assert "](docs/screenshot.png)" in (app / "README.md").read_text()
    with Image.open(app / "docs/screenshot.png") as picture:
        assert picture.getpixel((500, 500))[:3] == (255, 0, 0)

    (app / "app.js").write_text("function (")
    broken = devteam.check(app, sandbox=docker)
    assert (broken.verdict, broken.checks[0].crashed, "app.js:1" in broken.checks[0].actual) == ("failed", True, True)
    assert not broken.checks[1].passed


@pytest.mark.download
def test_the_designer_chooses_a_page_with_a_server(docker, model, build):
    tests = file(TEST, "tests/test_page.py") + session("$ curl -s localhost:8000/app.js | grep -c onclick", "1")
    model.play(design="APP: page, main.py", write_tests=tests, code=PAGE + file(SERVER))
    result = build("Keep my tasks.", sandbox=docker)
    assert (result.verdict, result.tests.passed, result.run_command) == ("passed", 2, "python main.py"), result.reason


def test_a_page_without_docker_stops_before_any_call(model, build):
    result = build("A to-do page.", sandbox=need("process"))
    assert (result.exit_code, "web page needs Docker" in result.reason, model.requests) == (3, True, [])
