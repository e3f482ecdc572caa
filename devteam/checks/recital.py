"""Tells code that only recites the examples' answers from code that has a real table."""

import re

from devteam.checks.commands import words_of
from devteam.checks.sessions import Example
from devteam.replies.fences import prose_of
from devteam.sandbox.protocol import Files
from devteam.workspace.source import app_sources, literals

_LITERAL = re.compile(r"""'[^']*'|"[^"]*"|\b\d+\b""")
_FEWEST_OTHER_ENTRIES = 3


def recites(examples: list[Example], spec: str, files: Files) -> bool:
    """Whether each answer that has to be computed is spelled out in the code, along with its input."""
    prose = prose_of(spec)
    spelled = "\n".join(literal for path, text in app_sources(files).items() for literal in literals(path, text))
    lines = {line.strip() for line in spelled.split("\n")}
    words = set(spelled.split())
    computed: set[str] = set()
    for command in (command for example in examples for command in example):
        answers = [line.strip() for line in command.stdout.split("\n") if line.strip() and line.strip() not in prose]
        inputs = {w for word in words_of(command.line) if word not in prose for w in word.replace("\\n", " ").split()}
        inputs = {word for word in inputs - {"python", "python3", "printf", "echo", "|"} if not word.endswith(".py")}
        if answers and inputs:
            if not lines.issuperset(answers):
                return False
            computed.update(answers if inputs & words else ())
    return bool(computed) and not _is_in_a_table(computed, spec, files)


def _is_in_a_table(answers: set[str], spec: str, files: Files) -> bool:
    """A real table goes on beyond the examples, on the line of an answer or on lines of the same shape."""
    shapes: dict[str, set[str]] = {}
    for line in (line for text in app_sources(files).values() for line in text.split("\n")):
        shape = re.sub(r"[\s,]", "", _LITERAL.sub("", line))
        shapes.setdefault(shape, set()).update(literal.strip("'\"") for literal in _LITERAL.findall(line))
    others = {entry for entries in shapes.values() if entries & answers for entry in entries if entry not in spec}
    return len(others) >= _FEWEST_OTHER_ENTRIES
