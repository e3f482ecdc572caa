"""Which errors, comments and unformatted lines a change brings, and which were there before."""

import pytest

from devteam.checks.lint_changes import FileChanges
from devteam.environment.linters.output import Problem
from devteam.environment.linters.tools import TOOLS
from devteam.sandbox.protocol import File, plain_files

FILLER = "".join(f"line_{number}\n" for number in range(20))


def errors_in(texts):
    """Each line with the word BAD has the same error, and its text names the line."""
    lines = [(path, *entry) for path, text in texts.items() for entry in enumerate(text.split("\n"), 1)]
    return [Problem(path, at, f"X1 bad thing on line {at}", "X1") for path, at, line in lines if "BAD" in line]


def changes(before, after):
    return FileChanges(plain_files(before), plain_files(after))


@pytest.mark.parametrize(
    ("after", "new"),
    [
        ({"a.py": f"{FILLER}BAD(1)\n"}, []),
        ({"a.py": f"new\nnew\nif x:\n    BAD(1)\n{FILLER}"}, []),
        ({"a.py": f"BAD(2)\n{FILLER}"}, []),
        ({"b.py": f"BAD(2)\n{FILLER}"}, []),
        ({"a.py": FILLER, "b.py": "BAD(1)\n"}, []),
        ({"a.py": f"BAD(1)\n{FILLER}BAD(1)\n"}, [("a.py", 22)]),
        ({"a.py": f"BAD(2)\nBAD(1)\n{FILLER}"}, [("a.py", 1)]),
        ({"a.py": f"{FILLER}BAD(2)\n"}, [("a.py", 21)]),
        ({"a.py": f"BAD(1)\n{FILLER}", "b.py": f"BAD(1)\n{FILLER}"}, [("b.py", 1)]),
    ],
    ids=["moved", "indented", "edited", "renamed", "to another file", "twice", "beside", "swapped", "copied"],
)
def test_only_new_errors_count(after, new):
    before = {"a.py": f"BAD(1)\n{FILLER}"}
    found = changes(before, after).new_problems(errors_in(before), errors_in(after))
    assert [(problem.path, problem.line) for problem in found] == new


def test_a_new_error_in_a_file_that_stays_as_it_is():
    files, old = {"a.py": "f(1)\nf(2)\n"}, Problem("a.py", 1, "Bad type", "arg-type")
    new = [Problem("a.py", 2, "Bad type", "arg-type"), Problem("a.py", 1, "Too few", "call-arg")]
    assert changes(files, files).new_problems([old], [*new, old]) == new


@pytest.mark.parametrize(
    ("name", "blanket", "narrow"),
    [
        ("ruff check", ["x  # noqa", "x  # NOQA because", "# ruff: noqa: F401", "# flake8: noqa"], "x  # noqa: F401"),
        ("mypy", ["x  # type: ignore", "# mypy: ignore-errors", "@no_type_check"], "x  # type: ignore[misc]"),
        (
            "pylint",
            ["# pylint: skip-file", "# pylint: disable=foo", "x  # pylint: disable=all"],
            "x  # pylint: disable=C0103",
        ),
        (
            "eslint",
            ["/* eslint-disable no-var */", "x // eslint-disable-line", "/* eslint no-var: 0 */"],
            "// eslint-disable-next-line no-var",
        ),
        ("tsc", ["// @ts-nocheck", "// @ts-ignore"], "// @ts-expect-error It is a test."),
        ("cargo clippy", ["#![allow(dead_code)]", "#[allow(clippy::all)]"], "#[allow(clippy::len_zero)]"),
    ],
)
def test_blanket_comments_are_told_from_narrow_ones(name, blanket, narrow):
    tool = next(tool for tool in TOOLS if tool.name == name)
    added = changes({}, {"a": "\n".join([*blanket, narrow])})
    assert [found.line for found in added.new_comments(tool.blanket, ["a"])] == list(range(1, len(blanket) + 1))
    assert len(blanket) + 1 in [found.line for found in added.new_comments(tool.ignore, ["a"])]
    moved = changes({"a": "\n".join(blanket)}, {"a": FILLER + "\n".join(blanket)})
    assert not list(moved.new_comments(tool.blanket, ["a"]))


def test_only_new_lines_are_formatted():
    edit = changes({"a.py": "a=1\nok\nf(\n1)\nok\n"}, {"a.py": "a=1\nb=2\nok\nf(\n1)\nok\ng(\n2)\n"})
    formatted = File(b"a = 1\nb = 2\nok\nf(1)\nok\ng(2)\n")
    assert edit.formatted_where_new("a.py", formatted).text == "a=1\nb = 2\nok\nf(\n1)\nok\ng(2)\n"
