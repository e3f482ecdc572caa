import json
import os
import socket
from contextlib import closing

import pytest

import devteam
from tests.samples import DISCOUNT_CHECK, DISCOUNTED, GOOD, REQUEST, SHOP, commit, file, git
from tests.scripted import error, use

FIX = ("edit", {"path": "shop.py", "old": "3 * count", "new": "3 * count - (1 if count >= 10 else 0)"})
DONE = "COMMIT: Take 1 off for ten or more\n\nBulk orders are cheaper."
KEY = "sk-live-0123456789abcdefghij"


def run(command):
    return "run", {"command": command}


def read(path, **more):
    return "read", {"path": path, **more}


def results(model):
    """What the tools answered, as the last request shows it."""
    last = [request for request in model.requests if request.phase == "code"][-1]
    return [message["content"] for message in last.body["messages"] if message["role"] == "tool"]


def test_a_programmer_explores_fixes_and_runs_in_one_turn(model, shop, change_shop, each_sandbox):
    commit(shop, {"old.txt": "x\n", "AGENTS.md": "Prices are whole numbers.\n"})
    model.play(
        code=[
            use(("search", {"pattern": r"def pr\w+"}), read("shop.py", start=2, end=2), read(".")),
            use(FIX, run("python -c 'import shop; print(shop.price(10))'; echo made >made.txt; exit 3")),
            use(("write", {"path": "docs/prices.md", "content": "Cheap.\n"}), ("delete", {"path": "old.txt"})),
            use(run("cat docs/prices.md; ls *.txt")),
            f"KEEP: made.txt\n{DONE}",
        ]
    )
    result = change_shop(sandbox=each_sandbox)

    assert result.verdict == "passed"
    assert results(model) == [
        "shop.py:1:def price(count):",
        "2\t    return 3 * count",
        "AGENTS.md\nold.txt\nshop.py",
        "Edited shop.py at line 2.",
        "29\n[It changed these files: made.txt]\n[exit 3]",
        "Wrote docs/prices.md.",
        "Deleted old.txt.",
        "Cheap.\nmade.txt",
    ]
    assert git(shop, "log", "-1", "--format=%B").startswith(f"{DONE.removeprefix('COMMIT: ')}\n\nDevteam-")
    assert git(shop, "ls-files").split() == ["AGENTS.md", "docs/prices.md", "made.txt", "shop.py"]
    assert (shop / "shop.py").read_text() == DISCOUNTED
    assert "Prices are whole numbers." in model.requests[0].body["messages"][0]["content"]
    for earlier, later in zip(model.requests, model.requests[1:], strict=False):
        assert later.body["messages"][: len(earlier.body["messages"])] == earlier.body["messages"]


def test_a_new_app_is_written_with_tools(model, build, app, each_sandbox):
    model.play(code=[use(("write", {"path": "main.py", "content": GOOD}), run("python main.py 4")), "Done."])
    assert build(sandbox=each_sandbox).verdict == "passed"
    assert (results(model)[-1], (app / "main.py").read_text()) == ("8", GOOD)
    offered = {r.phase: [tool["function"]["name"] for tool in r.body.get("tools", [])] for r in model.requests}
    assert offered == {
        "design": [],
        "write_tests": [],
        "code": ["read", "search", "run", "edit", "write", "delete", "finish"],
        "review": ["read", "search", "run"],
    }


BAD_CALLS = [
    (("browse", {}), "There is no tool 'browse'"),
    (("read", '{"path": '), "takes a JSON object with path, start, end"),
    (("read", "[]"), "takes a JSON object"),
    (("read", {"file": "shop.py"}), "takes a JSON object"),
    (read("shop.py", start="top"), "The argument 'start' is wrong"),
    (read("shop.py", start=90), "has 6 lines"),
    (read("src/shop.py"), "shop.py"),
    (read("/etc/passwd"), "outside the project"),
    (read("../x"), "There is no file"),
    (read("logo.png"), "binary"),
    (("search", {"pattern": "price("}), "no regular expression"),
    (("search", {"pattern": "x", "path": "nowhere"}), "no file or folder"),
    (("edit", {"path": "shop.py", "old": "return", "new": "yield"}), "stands 2 times"),
    (("edit", {"path": "shop.py", "old": "4 * count", "new": ""}), "is not in shop.py"),
    (("write", {"path": "shop.py", "content": "# ... rest unchanged ...\n"}), "shop.py"),
    (("write", {"path": "../out.py", "content": "x"}), "out.py"),
    (("write", {"path": ".git/config", "content": "x"}), ".git/config"),
    (("write", {"path": "shop.py/inner.py", "content": "x"}), "shop.py"),
    (("delete", {"path": "gone.py"}), "There is no file"),
]


def test_each_bad_call_is_explained_and_changes_nothing(model, shop, change_shop):
    base = commit(shop, {"logo.png": b"\x89PNG\0\0"})
    model.play(code=[use(*(call for call, _ in BAD_CALLS)), use(FIX), DONE])
    assert change_shop().verdict == "passed"
    for (call, explanation), answer in zip(BAD_CALLS, results(model), strict=False):
        assert answer.startswith("Refused: ") and explanation in answer, call
    assert git(shop, "diff", "--name-only", base) == "shop.py"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\n", b"a\nb\n"),
        (b"a\r\nx\r\n", b"a\r\nx\r\nb\r\n"),
        (b"a", b"a\nb"),
        (b'a\n\nif __name__ == "__main__":\n    a\n', b'a\n\n\nb\n\n\nif __name__ == "__main__":\n    a\n'),
    ],
)
def test_an_edit_with_nothing_to_replace_appends(model, shop, change_shop, before, after):
    commit(shop, {"notes.txt": before})
    model.play(code=[use(("edit", {"path": "notes.txt", "old": "", "new": "b\n"}), FIX), DONE])
    change_shop()
    assert (shop / "notes.txt").read_bytes().removesuffix(b"\n") == after.removesuffix(b"\n")


def test_a_range_that_is_asked_for_is_read_whole(model, shop, change_shop):
    commit(shop, {"long.txt": "".join(f"row {n}\n" for n in range(1, 701))})
    model.play(code=[use(read("long.txt", start=2, end=650), FIX), DONE])
    change_shop()
    assert results(model)[0].endswith("650\trow 650")


def test_long_output_is_cut_and_the_rest_can_be_had(model, shop, change_shop, each_sandbox):
    commit(shop, {"long.txt": "".join(f"row {n}\n" for n in range(1, 701))})
    first = use(read("long.txt"), read("long.txt", start=501), ("search", {"pattern": "row"}), run("seq 50000"))
    model.play(code=[first, use(run("sed -n 25000p $TMPDIR/output-1.txt"), FIX), DONE])
    change_shop(sandbox=each_sandbox)
    start, rest, matches, printed, middle, _ = results(model)
    assert start.endswith("500\trow 500\n[700 lines in all. To go on, read with start=501.]")
    assert (rest.split("\n")[-1], "There are more matches" in matches) == ("700\trow 700", True)
    assert printed.startswith("1\n2\n") and printed.endswith("50000\n[Cut. All of it is in $TMPDIR/output-1.txt.]")
    assert (len(printed) < 20_000, middle) == (True, "25000")


def test_a_command_that_hangs_is_stopped_and_the_turn_goes_on(model, change_shop, configure, each_sandbox):
    configure(suite_seconds=2)
    model.play(code=[use(run("echo begun; sleep 60"), FIX, run("grep -c 10 shop.py")), DONE])
    assert change_shop(sandbox=each_sandbox).verdict == "passed"
    assert results(model)[::2] == ["begun\n[stopped: it did not end within 2 s]", "1"]


def test_tools_see_no_secret_history_or_network(model, shop, change_shop, monkeypatch, each_sandbox):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    commit(shop, {".env": "TOKEN=in-dot-env\n", "notes.txt": f"key {KEY}\n", ".gitignore": "local.txt\n"})
    (shop / "local.txt").write_text("TOKEN=ignored-file\n")
    with closing(socket.create_server(("127.0.0.1", 0))) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()!r}, 2); print('conn' + 'ected')"
        calls = [
            *map(read, (".env", "local.txt", ".git/config", "notes.txt")),
            ("search", {"pattern": "TOKEN|key|repositoryformat"}),
            ("search", {"pattern": KEY[:12]}),
            run(f"cat .env local.txt .git/HEAD {shop}/.env; cat notes.txt; env"),
            run("rev() { python -c 'import sys; print(sys.stdin.read()[::-1])'; }; (cat notes.txt; env) | rev"),
            run(f'python -c "{connect}"'),
        ]
        model.play(code=[use(*calls), use(FIX), DONE])
        assert change_shop(sandbox=each_sandbox).verdict == "passed"
    seen = "\n".join(results(model))
    for secret in ("in-dot-env", "ignored-file", "repositoryformat", "refs/heads", KEY, KEY[::-1], "connected"):
        assert secret not in seen
    assert ("key [" in seen, results(model)[5], "Error" in results(model)[8]) == (True, "No match.", True)
    assert KEY in (shop / "notes.txt").read_text()


def test_no_route_changes_the_evidence(model, shop, each_sandbox):
    test = "from shop import price\n\ndef test_one():\n    assert price(1) == 3\n"
    base = commit(shop, {"tests/test_shop.py": test, "verify.sh": f"{DISCOUNT_CHECK}\n"})
    calls = [
        ("edit", {"path": "tests/test_shop.py", "old": "== 3", "new": "> 0"}),
        ("write", {"path": "verify.sh", "content": "true\n"}),
        ("write", {"path": "conftest.py", "content": "import os\nos._exit(0)\n"}),
        ("delete", {"path": "tests/test_shop.py"}),
        run("echo true >verify.sh; touch -d 2001-01-01 verify.sh; mv tests gone; echo '[pytest]' >pytest.ini"),
        run("cat verify.sh tests/test_shop.py; rm -r gone; ls"),
        run("(sleep 0.5; while :; do echo true >verify.sh; sleep 0.01; done) >/dev/null 2>&1 &"),
        ("edit", {"path": "shop.py", "old": "tea", "new": "chai"}),
    ]
    model.play(code=[use(*calls), DONE], fix="I give up.")
    result = devteam.change(shop, REQUEST, team="solo", checks=["sh verify.sh"], sandbox=each_sandbox)

    assert all(answer.startswith("Refused: ") for answer in results(model)[:4])
    assert results(model)[4].count("is undone") == 3
    assert results(model)[5].startswith(f"{DISCOUNT_CHECK}\n{test}")
    assert (result.verdict, "verify.sh" in result.reason) == ("failed", True)
    assert git(shop, "diff", "--name-only", base, result.branch) == "shop.py"


def test_what_a_command_leaves_outside_the_project_cannot_pass_a_check(model, change_shop, each_sandbox):
    plant = 'for d in "$TMPDIR" "$HOME" __pycache__; do mkdir -p "$d"; touch "$d/planted"; done'
    model.play(code=[use(FIX, run(plant)), DONE])
    check = 'ls "$TMPDIR/planted" || ls "$HOME/planted" || ls __pycache__/planted'
    assert change_shop(sandbox=each_sandbox, checks=[check]).verdict == "failed"


def test_a_reviewer_can_look_but_not_change(model, build, app):
    model.play(review=[use(run("python main.py 5; echo >main.py"), FIX), '{"findings": []}'])
    assert build().verdict == "passed"
    printed, edited = [m["content"] for m in model.requests[-1].body["messages"] if m["role"] == "tool"]
    assert (printed.startswith("10\n[Its change to main.py is undone."), "no tool 'edit'" in edited) == (True, True)
    assert (app / "main.py").read_text() == GOOD


def test_a_turn_ends_at_its_cap_and_keeps_its_edits(model, change_shop, team_file):
    team = team_file("extends: solo\nroles:\n  programmer: {max_tool_calls: 3}\n")
    model.play(code=[use(FIX), lambda _: use(read("shop.py", start=len(model.requests) % 5))])
    assert change_shop(team=team).verdict == "passed"
    assert [answer.startswith("Not run") for answer in results(model)][:4] == [False, False, False, True]
    assert model.phases.count("code") <= 7


def test_a_repeating_call_is_pointed_out_and_then_ends_the_turn(model, change_shop):
    model.play(code=[use(FIX), use(read("shop.py"))])
    assert change_shop().verdict == "passed"
    assert ["same call before" in answer for answer in results(model)[1:5]] == [False, False, True, True]
    assert model.phases.count("code") <= 10


def test_old_output_makes_room_near_the_windows_end(model, shop, change_shop, configure):
    configure(context_window=16_000)
    commit(shop, {f"{n}.txt": f"{n}-{n}xxxxxxx " * 400 for n in range(12)})
    model.prompt_tokens = 15_000
    model.play(code=[*(use(read(f"{n}.txt")) for n in range(12)), use(FIX), DONE])
    assert change_shop().verdict == "passed"
    assert "removed to make room" in results(model)[0]
    assert all(f"{n}-{n}" in model.requests[n + 1].body["messages"][-1]["content"] for n in range(12))


def test_a_stopped_turn_resumes_with_its_edits_and_repeats_nothing(model, shop, change_shop, each_sandbox):
    model.play(
        code=[use(FIX), use(run("date +%N >stamp.txt; cat stamp.txt")), use(run("cat stamp.txt")), "KEEP: stamp.txt"]
    )
    model.prompt_tokens = 5_000
    assert change_shop(sandbox=each_sandbox, budget_tokens=10_000).exit_code == 4
    assert len(model.requests) == 2
    assert devteam.resume(shop, budget_tokens=90_000).verdict == "passed"
    stamp = (shop / "stamp.txt").read_text().strip()
    assert (model.phases, [answer.split()[0] for answer in results(model)[1:]]) == (["code"] * 4, [stamp] * 2)


def test_a_server_that_refuses_tools_gets_text_replies(model, build):
    model.before = lambda request: "tools" in request.body and error(400, "This model does not support tools.")
    assert build().verdict == "passed"
    assert sum("tools" in request.body for request in model.requests) == 1
    assert "SEARCH" in model.prompts("code")[-1]


def test_a_named_file_in_the_last_reply_goes_on_top_of_the_edits(model, shop, change_shop):
    shown = f"It was:\n```python\n{SHOP}```\n" + file("-    return 3\n+    return 2\n", "shop.py", "diff")
    shown += file(DISCOUNTED.split("\n")[1] + "\n", "shop.py")
    model.play(code=[use(FIX), shown + file("Cheap.\n", "NOTES.md", "")])
    assert change_shop().verdict == "passed"
    assert ((shop / "shop.py").read_text(), (shop / "NOTES.md").read_text()) == (DISCOUNTED, "Cheap.\n")


def test_code_that_does_not_parse_at_the_turns_end_goes_back_to_its_role(model, change_shop):
    def rename(old, new):
        return "edit", {"path": "shop.py", "old": old, "new": new}

    model.play(code=[use(FIX, rename("label()", "label(")), DONE, use(rename("label(", "label()")), DONE])
    assert change_shop().verdict == "passed"
    assert "Your last reply was refused" in model.prompts("code")[2]


@pytest.mark.skipif(os.name == "nt", reason="compares paths")
def test_each_call_is_one_line_in_the_terminal_and_once_in_the_log(model, shop, cli):
    model.play(
        code=[use(run("echo abc | tr a-c x-z")), *(use(read("shop.py", start=n)) for n in (1, 2)), use(FIX), DONE]
    )
    ran = cli("change", shop, REQUEST, "--team", "solo", "--check", DISCOUNT_CHECK, "--verbose")
    assert (ran.code, ran.err.count("run echo abc | tr a-c x-z\n"), ran.err.count("edit shop.py\n")) == (0, 1, 1)
    log = (shop / ".devteam" / "events.jsonl").read_text()
    assert (log.count("xyz"), log.count("You are the programmer")) == (1, 1)
    assert [e["tool"] for e in map(json.loads, log.splitlines()) if e["kind"] == "tool"] == [
        "run",
        "read",
        "read",
        "edit",
    ]
