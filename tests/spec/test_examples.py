"""Examples as people write them. Each form passes a right app and fails a wrong one, or is named as not taken."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import devteam
from devteam.checks.evidence import Evidence
from devteam.core.settings import Settings
from devteam.experiments.scoring import hidden_outcomes
from devteam.sandbox.protocol import text_file
from devteam.spec.app_kind import fitted_app
from devteam.spec.examples.reader import read_examples
from devteam.team.schema import App
from tests.samples import REQUEST, SPEC, file, session

APP = """\
import os
import sys

def twice(number):
    return number * 2

def main():
    words = sys.argv[1:]
    if not words:
        try:
            while (word := input(os.getenv("PROMPT", "calc> "))) != "stop":
                print(twice(int(word)) if word.isdigit() else "what?")
        except EOFError:
            pass
    elif words[0] == "-":
        print(*(twice(len(line.split())) for line in sys.stdin.buffer))
    elif os.path.isfile(words[0]):
        print(twice(len(open(words[0], "rb").read().split())))
    elif words[0] == "env":
        print(twice(int(os.getenv("N", 0))))
    elif words[0] == "table":
        print(*(twice(n) for n in range(1, 9)), sep="\\n")
    elif words[0] in ("quote", "title"):
        print(">" if words[0] == "quote" else "#", twice(2))
    elif words[0].isdigit():
        print(*(twice(int(word)) for word in words if word.isdigit()))
    else:
        print("error", twice(1), file=sys.stderr if words[0] == "loud" else sys.stdout)
        sys.exit(3)

if __name__ == "__main__":
    main()
"""
BROKEN = APP.replace("number * 2", "number * 3")


def block(*lines, language="console"):
    return f"```{language}\n" + "\n".join(lines) + "\n```\n"


PROMPTS = ["%", ">", "\u276f", "ann@box:~$", "(venv) $", "(.venv) ann@box:~/my app$", "[ann@box tmp]$", "root@box:/#"]
PROMPTS += ["ann@Mac tmp %", "PS C:\\Users\\ann>", "C:\\work>", "~/work $"]
FORMS = {
    **{f"the prompt {prompt}": block(f"{prompt} python main.py 2", "4") for prompt in PROMPTS},
    "indented": "Like so:\n\n    $ python main.py 2\n    4\n",
    "unfenced": "Like so:\n$ python main.py 2\n4\n\nThat is all.\n",
    "unfenced, with output that is Markdown": "$ python main.py title\n# 4\n",
    "unfenced, with the prompt >": "> python main.py 2\n4\n",
    "quoted": "> $ python main.py 2\n> 4\n",
    "a quoted fence": "> ```\n> $ python main.py 2\n> 4\n> ```\n",
    "a fence in a list item": "1. Twice:\n   ```sh\n   $ python main.py 2\n   4\n   ```\n",
    "a fence that opens a list item": "- ```sh\n  $ python main.py 2\n  4\n  ```\n",
    "list items": "- $ python main.py 2\n  4\n- $ python main.py 3\n  6\n",
    "HTML": "<pre>\n$ echo 1 &gt; in.txt\n$ python main.py in.txt\n2\n</pre>\n",
    "beside a comment": f"<!--\n\n{block('$ python main.py 2', '5')}\n-->\n\n{block('$ python main.py 2', '4')}",
    "another language's fence": block("$ python main.py 2", "4", language="python"),
    "./main.py": block("$ chmod +x main.py", "$ ./main.py 2", "4"),
    "uv run": block("$ uv run main.py 2", "4", "$ echo a | uv run python main.py -", "2"),
    "Windows": block("PS> py .\\main.py 2", "4", language="powershell"),
    "comments": block(
        "# Two", "$ python main.py 2  # even", "4", "# Three", "$ python main.py 3", "6", "", "# So", "$"
    ),
    "output like a comment": block("$ python main.py title", "# 4", "$ python main.py title", "# 4"),
    "a last prompt": block("$ python main.py 2", "4", "$"),
    "a backslash": block("$ python main.py \\", "    2 \\", "    3", "4 6"),
    "a backslash with a prompt": block("$ python main.py \\", "> 2", "4"),
    "a here-document": block("$ python main.py - <<'END'", "a b", "$ c", "> d e", "END", "4 4 6"),
    "export": block("$ export N=5", "$ python main.py 2", "4", "$ python main.py env", "10"),
    "a variable from a command": block("$ export N=$(echo a >>log; wc -l <log)", "$ python main.py env", "2"),
    "cd": block("$ mkdir d && cd d", "$ echo a b > in.txt", "$ python ../main.py in.txt", "4"),
    "cd into the app": block("$ git clone x", "$ cd doubler", "$ python main.py 2", "4"),
    "echo $?": block("$ python main.py x", "error 2", "$ echo $?", "3"),
    "the status in words": block("$ python main.py x", "error 2", '$ echo "code $?"', "code 3"),
    "an error with no status": "Errors go to stderr.\n" + block("$ python main.py loud", "error 2"),
    "cat": block("$ cat in.txt", "a b", "# c", "d", "$ python main.py in.txt", "10"),
    "cat in an earlier block": block("$ cat in.txt", "a b") + block("$ python main.py in.txt", "4"),
    "a file in a block": f"Given `in.txt`:\n{block('a b', language='')}{block('$ python main.py in.txt', '4')}",
    "omitted lines": block("$ python main.py table", "2", "...", "16"),
    "omitted words": block("$ python main.py 1 2 3 4", "2 4 ..."),
    "output that starts with >": block("$ python main.py quote", "> 4"),
    "typed input": block("$ python main.py", "calc> 2", "4", "calc> x", "what?", "calc> stop"),
    "typed answers": block(
        "$ PROMPT='Enter a number: ' python main.py", "Enter a number: 2", "4", "Enter a number: stop"
    ),
    "output in its own block": f"{block('python main.py 2', language='sh')}\nprints:\n\n{block('4', language='')}",
    "no prompt": block("python main.py 2  # => 4", "python main.py 3", "6", language="bash"),
    "a table": "| Command | Output | Exit code |\n|-|-|-|\n| `echo a \\| python main.py -` | `2` | 0 |\n| `python main.py x` | error 2 | 3 |\n",  # noqa: E501
    "a table of arguments": "| Arguments | Prints |\n|-|-|\n| `2` | `4` |\n| `x` | `error 2`, exit 3 |\n",
    "a doctest": block(">>> from main import twice", ">>> twice(2)", "4", language="pycon"),
    "doctests that share names": "See `main.py`.\n\n>>> n = twice(2)\n\nThen:\n\n    >>> twice(n)\n    8\n",
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_form_passes_the_right_app_and_fails_a_wrong_one(usual_sandbox, form):
    spec = f"# Doubler\n\nIt doubles in `main.py`.\n\n{form}"
    reading = read_examples(spec, app := fitted_app(App(), spec))
    evidence, settings = (
        Evidence(app=app, spec=spec).with_user(examples=reading.sessions),
        Settings(sandbox=usual_sandbox),
    )

    right, wrong = (
        [check.passed for check in hidden_outcomes(evidence, {"main.py": text_file(code)}, settings, {})]
        for code in (APP, BROKEN)
    )

    assert (set(right), set(wrong), app.entry) == ({True}, {False}, "main.py")
    assert all("installs or starts" in entry.reason for entry in reading.not_taken)


def test_a_spec_in_every_form_is_built_and_its_tests_run_without_devteam(model, build, app):
    forms = [form for name, form in FORMS.items() if not name.startswith(("an error", "the prompt"))]
    model.play(code=file(APP))

    result = build("\n\nNext:\n\n".join(forms), team="solo", checks=["pytest -q"])

    assert (result.verdict, result.examples.passed > len(forms)) == ("passed", True), result.reason
    (app / "main.py").write_text(BROKEN)
    broken = devteam.check(app)
    assert (broken.examples.passed, " passed" in broken.checks[-1].actual) == (0, False)


NO_EXAMPLES = {
    "usage": (block("$ python main.py <number>"), 4, "usage line"),
    "usage with output": (block("$ python main.py <number>", "<twice that>"), 4, "usage line"),
    "optional words": (block("$ python main.py [--all] [word]"), 4, "usage line"),
    "a name in capitals": ("It takes N.\n" + block("$ python main.py N"), 5, "usage line"),
    "how to run it": ("Run it:\n" + block("python main.py 2", language="sh"), 5, "no output"),
    "another program": (block("$ ls", "main.py"), 4, "does not run the app"),
    "an install": (block("$ pip install rich"), 4, "installs"),
    "bash": (block("$ python main.py - <<< a", "2"), 4, "sh cannot"),
    "a sentence": ("So `python main.py 2` prints `4`.\n", 3, "in a sentence"),
    "a described output": ("| Command | Output |\n|-|-|\n| `python main.py x` | an error |\n", 5, "described"),
    "inputs alone": ("| Input | Output |\n|-|-|\n| 2 | 4 |\n", 5, "no whole command"),
    "no start": (block("calc> 2", "4"), 4, "no command starts"),
    "unclear typing": ("It is interactive.\n" + block("$ python main.py", "Width: 2", "Area: 4"), 5, "pipe the input"),
}


@pytest.mark.parametrize(("form", "line", "reason"), NO_EXAMPLES.values(), ids=NO_EXAMPLES)
def test_what_only_looks_like_an_example_is_named_with_its_line(form, line, reason):
    result = devteam.build(f"# Doubler\n\n{form}", dry_run=True)
    assert (result.understood.examples, [entry.line for entry in result.not_taken]) == ([], [line])
    assert reason in result.not_taken[0].reason


@pytest.mark.parametrize("setup", ["echo 1 > a; echo 2 > b", "echo 1 > a && echo 2 > b && echo 3 >> b"])
@pytest.mark.parametrize("use", ["python main.py b", "python main.py a b"])
def test_one_line_may_make_several_input_files(setup, use):
    reading = read_examples(f"{session(f'$ {setup}')}\n{session(f'$ {use}', '4')}", App())
    assert [command.line for example in reading.sessions[0] for command in example] == [setup, use]
    assert reading.not_taken == []


def test_it_is_named_before_the_first_call_and_in_the_verdict(build):
    events = []
    result = build(SPEC + block("$ python main.py <number>"), team="solo", on_event=events.append)
    before = events[: [event.kind for event in events].index("call")]
    assert any("line 13, python main.py <number>" in getattr(event, "text", "") for event in before)
    assert (result.verdict, "line 13 (`python main.py <number>`)" in result.reason) == ("passed", True)


def test_a_dry_run_shows_what_was_understood_and_makes_nothing(model, cli, tmp_path):
    ran = cli("build", "# Tool\n\n" + block("% ./tool.py 2", "4", "% ./tool.py <n>"), "--dry-run")
    assert (ran.code, model.requests, (tmp_path / "workspaces").exists()) == (0, [], False)
    for words in ("terminal, in Python", "Entry     tool.py", "$ python tool.py 2", "line 6, as it is a usage line"):
        assert words in ran.out


@pytest.mark.parametrize(
    ("lines", "stdout"),
    [
        (["$ python main.py 2", "$ 4.00"], "$ 4.00"),
        (["$ python main.py 2", "Loading...", "Total: 4"], "Loading...\nTotal: 4"),
        (["$ python main.py", "> To be"], "> To be"),
        (["$ python main.py", "Tasks: 0", "a -> b"], "Tasks: 0\na -> b"),
    ],
)
def test_output_that_resembles_syntax_stays_exact_output(lines, stdout):
    [[[command]]] = read_examples(block(*lines), App()).sessions
    assert (command.line, command.stdout, command.like) == (lines[0][2:], stdout, [])


def test_a_request_is_read_alike_but_its_fault_is_no_example(change_shop):
    call = "python -c 'import shop; print(shop.price(10))'"
    request = f"{REQUEST}\n\nCurrently:\n\n    % {call}\n    30\n\nIt should be:\n\n    % {call}\n    29\n"
    request += "\nSee:\n\n>>> import shop\n>>> shop.price(20)\n60\n"
    result = change_shop(request, checks=[])
    assert (result.verdict, result.examples.total, [entry.line for entry in result.not_taken]) == ("passed", 1, [5, 16])


def test_an_unread_hidden_check_is_an_error(model, cli, tmp_path):
    (tmp_path / "task").mkdir()
    (tmp_path / "task/spec.md").write_text(SPEC)
    (tmp_path / "task/hidden.md").write_text(session("% python main.py 3", "6") + session("$ python main.py <n>", "8"))
    (tmp_path / "one.yaml").write_text("suite: task\nteams: [solo]\n")
    ran = cli("experiment", "one.yaml")
    assert (ran.code, "line 6" in ran.err, model.requests) == (2, True, [])


def test_a_spec_too_large_for_the_window_is_refused_before_any_call(model, configure, cli, app):
    configure(context_window=4_000)
    ran = cli("build", SPEC + "It is quick. " * 2_000, "--out", app)
    assert (ran.code, "has room for" in ran.err, model.requests, app.exists()) == (2, True, [], False)


PIECES = ["\n", "\n", "\n\n", "```", "```console\n", "$ ", "> ", ">>> ", "% ", "    ", "- ", "| a | Output |\n|-|-|\n"]
PIECES += [
    "python main.py",
    "tool",
    " -m ",
    "cat a.txt",
    "cd ..",
    "<<E",
    "E",
    "\\",
    "'",
    "echo $?",
    "# ",
    "...",
    "|",
    "<!--",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=40).map("".join))
def test_any_document_is_read_with_lines_that_it_has(text):
    reading = read_examples(text, fitted_app(App(), text))
    assert all(0 < line <= text.count("\n") + text.count("\r") + 1 for line in [e.line for e in reading.not_taken])
    assert len(reading.lines) == len(reading.sessions)
