"""Window apps, web apps and another language, each end to end in Docker."""

import os

import pytest
from PIL import Image

import devteam
from tests.conftest import need
from tests.samples import SPEC, TESTS, file, session

GOMOKU = """\
import tkinter as tk

class Gomoku(tk.Tk):
    def __init__(self):
        super().__init__()
        self.stones, self.winner = {}, None
        self.board = tk.Canvas(self, width=480, height=480, bg="#dcb35c", highlightthickness=0)
        self.board.pack()
        for at in range(30, 451, 30):
            self.board.create_line(30, at, 450, at)
            self.board.create_line(at, 30, at, 450)
        self.board.bind("<Button-1>", lambda event: self.play(round(event.x / 30), round(event.y / 30)))

    def play(self, x, y):
        if (x, y) not in self.stones and not self.winner:
            colour = self.stones[x, y] = ("black", "white")[len(self.stones) % 2]
            self.board.create_oval(30 * x - 12, 30 * y - 12, 30 * x + 12, 30 * y + 12, fill=colour)
            for dx, dy in ((1, 0), (0, 1), (1, 1), (1, -1)):
                if "xxxxx" in "".join(" x"[self.stones.get((x + n * dx, y + n * dy)) == colour] for n in range(-4, 5)):
                    self.winner = colour

if __name__ == "__main__":
    Gomoku().mainloop()
"""
CLICKS = """\
from main import Gomoku

def test_five_clicks_in_a_row_win():
    game = Gomoku()
    game.update()
    for x in range(1, 6):
        for y in (1, 2):
            game.board.event_generate("<Button-1>", x=30 * x, y=30 * y)
    assert game.winner == "black"
"""
PYGAME = """\
import pygame

pygame.init()
screen = pygame.display.set_mode((200, 100))
while True:
    pygame.event.get()
    screen.fill("red")
    pygame.display.flip()
    pygame.time.wait(50)
"""
FLASK = """\
from flask import Flask

app, visits = Flask(__name__), []

@app.get("/visit/<name>")
def visit(name):
    visits.append(name)
    return f"{len(visits)} {name}"

if __name__ == "__main__":
    app.run(port=8000)
"""
PLAIN_SERVER = """\
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = str(10 // int(self.path[1:] or 1)).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

HTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
"""


def test_a_tk_gomoku_is_clicked_through_and_photographed(docker, model, build, app):
    model.play(write_tests=file(CLICKS, "tests/test_app.py"), code=file(GOMOKU))

    result = build("Gomoku for two, in a Tk window.", sandbox=docker)

    assert (result.verdict, [check.kind for check in result.checks]) == ("passed", ["smoke", "test"]), result.reason
    assert "](docs/screenshot.png)" in (app / "README.md").read_text()
    with Image.open(app / "docs/screenshot.png") as picture:
        assert (picture.size, picture.getpixel((45, 45))) == ((480, 480), (0xDC, 0xB3, 0x5C))


@pytest.mark.parametrize(
    ("code", "words"),
    [(GOMOKU, "Only a smoke test"), (GOMOKU.replace(".pack()", ".pak()"), "crashes"), ("import tkinter\n", "fails")],
    ids=["starts", "crashes", "opens no window"],
)
def test_a_smoke_test_alone_is_reported_as_that(docker, model, build, code, words):
    model.play(code=file(code))
    result = build("Gomoku for two players.", sandbox=docker, team="solo")
    assert (result.verdict, words in result.reason) == ("failed", True)


def test_a_window_app_without_docker_stops_before_any_call(model, build):
    result = build("Gomoku in a Tk window.", sandbox=need("process"))
    assert (result.exit_code, "needs Docker" in result.reason, model.requests) == (3, True, [])


@pytest.mark.download
def test_a_pygame_app_is_photographed(docker, model, build, app):
    model.play(code=file(PYGAME))
    assert "Only a smoke test" in build("A red pygame window.", sandbox=docker, team="solo").reason
    with Image.open(app / "docs/screenshot.png") as picture:
        assert (picture.size, picture.getpixel((5, 5))) == ((200, 100), (255, 0, 0))


@pytest.mark.download
def test_a_flask_app_is_started_and_requested(docker, model, build):
    visits = session("$ curl -s localhost:8000/visit/a", "1 a", "$ curl -s localhost:8000/visit/b", "2 b")
    model.play(code=file(FLASK), write_tests=session("$ curl -s localhost:8000/visit/c", "1 c"))
    result = build(f"A Flask app that counts visits.\n{session('$ python main.py &')}{visits}", sandbox=docker)
    assert (result.verdict, result.examples.passed, result.tests.passed, result.packages) == ("passed", 2, 1, ["Flask"])


def test_a_crash_in_the_server_is_seen(docker, model, build):
    tests = session("$ curl -s localhost:8000/5", "2") + session("$ curl -s localhost:8000/0", "[exit 52]")
    model.play(write_tests=tests, code=file(PLAIN_SERVER), fix=file(PLAIN_SERVER))
    result = build("A web app that divides ten by its path.", sandbox=docker)
    assert [(check.passed, check.crashed) for check in result.checks] == [(True, False), (False, True), (True, False)]
    assert "ZeroDivisionError" in model.prompts("fix")[0]


NODE_APP = """\
exports.double = (n) => n * 2;
if (require.main === module) {
  const n = Number(process.argv[2]);
  console.log(Number.isInteger(n) ? exports.double(n) : "error");
  process.exitCode = Number.isInteger(n) ? 0 : 1;
}
"""
NODE_TEST = """\
const assert = require("node:assert");
require("node:test")("doubles", () => assert.equal(require("../main.js").double(4), 8));
"""


def test_the_node_team_builds_and_repairs_a_node_app(docker, model, build, app):
    from devteam.core.settings import resolve_settings
    from devteam.sandbox.engine import image_name

    if not os.getenv("DEVTEAM_BASE_IMAGE"):
        pytest.skip("Needs a base image with Node.js, as .ci/docker-engine makes.")
    model.play(
        write_tests=TESTS.replace("python main.py", "node main.js") + file(NODE_TEST, "tests/main.test.js", "js"),
        code=f"```javascript\n{NODE_APP.replace('n * 2', 'n * nothing')}```",
        fix=file(NODE_APP, "main.js", "js"),
    )
    spec = SPEC.replace("python main.py", "node main.js")

    result = build(spec, team="node", sandbox=docker, image=image_name(resolve_settings({})))

    assert (result.verdict, result.examples.passed, result.tests.passed) == ("passed", 2, 3)
    assert ("JavaScript" in model.prompts("code")[0], "ReferenceError" in model.prompts("fix")[0]) == (True, True)
    (app / "main.js").write_text(NODE_APP.replace("exports.double(n)", "n * 2").replace("=> n * 2", "=> n"))
    assert [check.title for check in devteam.check(app, sandbox=docker).checks if not check.passed] == ["doubles"]


def test_an_image_without_pytest_gets_devteams_own(docker, model, build):
    if not (base := os.getenv("DEVTEAM_BASE_IMAGE")):
        pytest.skip("Needs the base image that .ci/docker-engine makes.")
    assert build(sandbox=docker, image=base, team="solo", checks=["python -m pytest"]).verdict == "passed"
