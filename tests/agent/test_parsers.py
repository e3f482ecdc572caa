import json
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from devteam.agent.replies.changes import proposal_in
from devteam.agent.replies.reading import read_reply
from devteam.core.errors import UnusableReply
from devteam.core.fences import fence, fenced_blocks
from devteam.core.secrets import Secrets
from devteam.model.thinking import without_thinking
from devteam.sandbox.protocol import text_file
from devteam.spec.examples.transcripts import sessions_in
from devteam.spec.sessions import transcript
from devteam.team.schema import App
from devteam.workspace.paths import refuse_clashes, safe_path
from tests.samples import file, session
from tests.scripted import Say

FORMS = [json.loads(line) for line in (Path(__file__).parents[1] / "data/reply-forms.jsonl").read_bytes().splitlines()]
CODE = "print(1)\n"


def files_in(reply, existing, entry, request=""):
    texts = read_reply(without_thinking(reply), existing, entry, request).texts
    refuse_clashes(texts, existing)
    return texts


@pytest.mark.parametrize(
    "form",
    [f for f in FORMS if f["finish_reason"] == "stop" and f.get("refuse") != "syntax"],
    ids=lambda form: form["id"],
)
def test_reply_forms(form):
    try:
        outcome = files_in(form["reply"], form["existing"], "main.py")
    except UnusableReply as refusal:
        outcome = refusal.reason
    assert outcome == form.get("files", form.get("refuse"))


@pytest.mark.parametrize("form", [f for f in FORMS if f["finish_reason"] != "stop"], ids=lambda form: form["id"])
def test_a_cut_off_reply_writes_nothing(model, build, app, form):
    model.play(code=Say(form["reply"], form["finish_reason"]))
    assert "cut off" in build(team="solo").reason
    assert not list(app.glob("*.py"))


@pytest.mark.parametrize("form", [f for f in FORMS if f["existing"]], ids=lambda form: form["id"])
def test_reply_forms_in_a_change(form):
    files, changes = {path: text_file(text) for path, text in form["existing"].items()}, {}
    with suppress(UnusableReply):
        changes = proposal_in(form["reply"], files, files, "Refactor the tea.", "", Secrets()).changes
    assert {path: new.text for path, new in changes.items()} == form.get("files", {})


@pytest.mark.parametrize(
    ("reply", "files"),
    [
        (f"**File: `a/b.py`**\n```python\n{CODE}```", {"a/b.py": CODE}),
        (f"### 1. `a.py` - the rules\n```python\n{CODE}```", {"a.py": CODE}),
        (f"__init__.py\n```python\n{CODE}```", {"__init__.py": CODE}),
        (f"__a.py__\n```python\n{CODE}```", {"a.py": CODE}),
        (f"```a.py\n{CODE}```", {"a.py": CODE}),
        (f"```python filename=a.py\n{CODE}```", {"a.py": CODE}),
        (f"```python\n# File: a.py\n{CODE}```", {"a.py": CODE}),
        (f"```python\n#!/usr/bin/env python\n{CODE}```", {"main.py": f"#!/usr/bin/env python\n{CODE}"}),
        (f"Code that `main.py` imports, saved as `a.py`:\n```python\n{CODE}```", {"a.py": CODE}),
        (f"This reads `todo.json`:\n```python\n{CODE}```", {"main.py": CODE}),
        (f"```python\n{CODE}```\nRun `main.py` like this:\n```bash\npython main.py\n```", {"main.py": CODE}),
        (f"```python\n{CODE}```\nThe output of main.py:\n```\n1\n```", {"main.py": CODE}),
        (f"```\n{CODE}```", {"main.py": CODE}),
        (f"main.py\n```python\n{CODE}```\nFor example:\n```python\nimport main\n```", {"main.py": CODE}),
        (f"a draft\n```python\nx\n```\n</think>\n\n```python\n{CODE}```", {"main.py": CODE}),
        ("main.py\n```python\nprint('<think>x</think>')\n```", {"main.py": "print('<think>x</think>')\n"}),
        (
            "requirements.txt\n```\nrich\n```\n.gitignore\n```\nx\n```",
            {"requirements.txt": "rich\n", ".gitignore": "x\n"},
        ),
        ("README.md\n```markdown\nRun:\n```\nx\n```\nDone.\n```\n", {"README.md": "Run:\n```\nx\n```\nDone.\n"}),
        (
            "main.py\n```python\n# keep the rest of the line\nx = 1\n```",
            {"main.py": "# keep the rest of the line\nx = 1\n"},
        ),
    ],
)
def test_more_ways_to_name_a_file(reply, files):
    assert files_in(reply, {}, "main.py") == files


@pytest.mark.parametrize(
    "name",
    ["C:\\x.py", "~/x.py", "a/../../x.py", "a/.Git/x.py", ".git./config", ".devteam/run.json", "git~1/x.py", "nul.py"],
)
def test_unsafe_paths_are_refused(name):
    with pytest.raises(UnusableReply) as refusal:
        files_in(file(CODE) + file(CODE, name), {}, "main.py")
    assert refusal.value.reason == "unsafe-path"


@pytest.mark.parametrize("name", ["Main.py", "main.py/x.py"])
def test_names_that_a_disk_would_merge_are_refused(name):
    with pytest.raises(UnusableReply, match=r"case|folder"):
        files_in(file(CODE, name), {"main.py": CODE}, "main.py")


def edit(search, replace):
    return file(f"<<<<<<< SEARCH\n{search}\n=======\n{replace}\n>>>>>>> REPLACE\n", "a.py")


def test_edits_apply_in_order():
    assert files_in(edit("a = 1", "a = 2") + edit("b = 1", "b = 3"), {"a.py": "a = 1\nb = 1\n"}, "") == {
        "a.py": "a = 2\nb = 3\n"
    }


@pytest.mark.parametrize(("search", "problem"), [("c = 1", "are not in"), ("a = 1", "2 times"), ("", "empty SEARCH")])
def test_an_edit_must_match_exactly_once(search, problem):
    with pytest.raises(UnusableReply, match=problem):
        files_in(edit(search, "x = 1"), {"a.py": "a = 1\na = 1\n"}, "")


def test_a_session_keeps_set_up_continuations_and_exit_codes():
    lines = [
        "$ cat > in <<EOF",
        "> a",
        "> EOF",
        "$ python3 main.py in  ",
        "one  ",
        "",
        "two",
        "[exit 3]",
        "$ cat out",
        "x",
    ]
    [[example]] = sessions_in(session(*lines), App()).sessions
    assert [(c.line, c.stdout, c.exit_code) for c in example] == [
        ("cat > in <<EOF\na\nEOF", "", 0), ("python3 main.py in", "one\n\ntwo", 3), ("cat out", "x", 0),
    ]  # fmt: skip
    assert sessions_in(session(transcript(example)), App()).sessions == [[example]]


@pytest.mark.parametrize(
    "line",
    [
        "pip install rich",
        "python -m pip install x",
        "python --version",
        "python -m pytest",
        "git clone x",
        "cat main.py",
    ],
)
def test_lines_that_do_not_run_the_app_are_no_examples(line):
    found = sessions_in(session(f"$ {line}"), App())
    assert (found.sessions, found.left_out) == ([], [line])


PIECES = ["```", "````", "~~~", "python", "console", "md", "\n", "\n", "\r\n", " ", "main.py", "../", "/", "\\", ".git"]
PIECES += [
    "a.py",
    "$ ",
    "> ",
    "[exit 1]",
    "<think>",
    "</think>",
    '"""',
    "'",
    "# ",
    "<<<<<<< SEARCH",
    "=======",
    ":",
    "\0",
]
PIECES += [">>>>>>> REPLACE", "python main.py", "\n```python\n", "\n```\n"]
replies = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=40).map("".join)


@given(replies, st.sampled_from([{}, {"a.py": "x = 1\n"}]))
def test_any_reply_gives_safe_files_or_a_refusal(reply, existing):
    root = Path("/workspace")
    try:
        files = files_in(reply, existing, "main.py")
    except UnusableReply as refusal:
        assert str(refusal)
    else:
        assert all(root in (root / path).resolve().parents for path in files)


@given(
    st.lists(st.sampled_from(["..", ".", "/", "\\", ".git", ".GIT", "a", "C:", "~", " ", "\0"]), max_size=8).map(
        "".join
    )
)
def test_any_accepted_path_stays_inside_and_out_of_git(name):
    try:
        path = Path("/workspace", safe_path(name)).resolve()
    except UnusableReply:
        return
    assert Path("/workspace") in path.parents
    assert ".git" not in [part.lower() for part in path.parts]


APP_LINES = ["python main.py 1", "echo 2 | python3 main.py", "./main.py 3"]
OTHER_LINES = ["pip install rich", "cat main.py", "python --version", "touch a", "python -m pytest"]
blocks = st.lists(st.tuples(st.sampled_from(APP_LINES + OTHER_LINES), st.sampled_from(["", "out\n"])), max_size=5)


@given(st.lists(st.tuples(st.text("ab $>\n", max_size=8), blocks), max_size=4))
def test_any_text_gives_examples_that_run_the_app(parts):
    text = "".join(
        f"{prose}\n{session(*(f'$ {line}{chr(10)}{output}' for line, output in block))}" for prose, block in parts
    )
    examples = [example for found in sessions_in(text, App()).sessions for example in found]
    assert [[command.line for command in example if command.line in APP_LINES] for example in examples] == [
        [line] for _, block in parts for line, _ in block if line in APP_LINES
    ]


@given(replies.filter(lambda text: "\r" not in text))
def test_fenced_text_reads_back_unchanged(text):
    assert [block.body.rstrip("\n") for block in fenced_blocks(fence(text, "text"))] == [text.rstrip("\n")]


def steps_taken(text):
    """Work is counted, not timed. benchmarks/parsers.py covers the time spent inside regular expressions."""
    steps = 0

    def count(*_):
        nonlocal steps
        steps += 1

    sys.setprofile(count)
    try:
        sessions_in(text, App())
        files_in(text, {"a.py": "x = 1\n"}, "main.py")
    except UnusableReply:
        pass
    finally:
        sys.setprofile(None)
    return steps


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join), st.sampled_from(["", "a.md\n```\n"]))
def test_the_parsers_work_grows_linearly(unit, start):
    steps_taken(start + unit * 20)  # Regular expressions compile on first use.
    assert steps_taken(start + unit * 160) < 12 * steps_taken(start + unit * 20) + 2000
