"""Files of function tasks, in the formats of HumanEval and MBPP."""

import ast
import doctest
import gzip
import json
import random
import re
import shlex
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from devteam.core.errors import UsageError
from devteam.core.fences import fence
from devteam.core.schema import validate
from devteam.core.text import document_text, read_text
from devteam.experiments.tasks import Checkout, Task
from devteam.sandbox.protocol import File
from devteam.spec.sessions import Command, Session
from devteam.team.messages import message

_LARGEST_FILE = 100_000_000
_SOLVED = "every hidden check holds"


class _Function(BaseModel):
    task_id: str
    prompt: str
    entry_point: str
    test: str


class _Problem(BaseModel):
    """An entry of MBPP, whose sanitized part has other names for two keys."""

    task_id: int | str
    text: str = Field(validation_alias=AliasChoices("text", "prompt"))
    test_list: list[str] = Field(min_length=1)
    test_setup_code: str = ""
    test_imports: list[str] = []


class _BuggyFunction(BaseModel):
    task_id: str
    prompt: str
    entry_point: str
    canonical_solution: str
    buggy_solution: str


def function_tasks(path: Path) -> Iterator[Task]:
    for place, entry in _entries(path):
        if isinstance(entry, dict) and "test_list" in entry:
            yield _from_problem(validate(_Problem, entry, place))
        else:
            yield _from_function(validate(_Function, entry, place))


def function_reviews(path: Path, skip: int) -> Iterator[Task]:
    """Two reviews for each function of HumanEvalPack, in a seeded order: one adds it with its bug, one without."""
    functions = [validate(_BuggyFunction, entry, place) for place, entry in _entries(path)]
    random.Random(0).shuffle(functions)
    for function in functions[skip:]:
        for buggy, body in ((True, function.buggy_solution), (False, function.canonical_solution)):
            name = f"{function.task_id} {'buggy' if buggy else 'correct'}"
            empty, added = Checkout(changes={"library.py": File(b"")}), (function.prompt + body).lstrip("\n")
            reviewed = {"library.py": File(added.encode())}
            yield Task(name, f"Add {function.entry_point}", project=empty, reviewed=reviewed, buggy=buggy)


def _entries(path: Path) -> Iterator[tuple[str, Any]]:
    """The entries of a JSON array or of lines of JSON, each after its place in the file."""
    text = _unpacked(path) if path.suffix.lower() == ".gz" else read_text(path, _LARGEST_FILE)
    is_array = text.lstrip().startswith("[")
    for number, part in enumerate([text] if is_array else text.split("\n"), start=1):
        try:
            value = json.loads(part) if part.strip() else None
        except (json.JSONDecodeError, RecursionError) as error:
            line = getattr(error, "lineno", 1) + number - 1
            raise UsageError(f"{path}, line {line}: should be a JSON object, as in HumanEval or MBPP.") from error
        if is_array:
            yield from ((f"{path}, entry {at}", entry) for at, entry in enumerate(value or (), start=1))
        elif part.strip():
            yield f"{path}, line {number}", value


def _unpacked(path: Path) -> str:
    try:
        with gzip.open(path) as file:
            return document_text(file.read(_LARGEST_FILE + 1), str(path), _LARGEST_FILE)
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"Cannot unpack {path}: {error}. Download it again.") from error


def _from_function(function: _Function) -> Task:
    name = function.entry_point

    def shown(call: str) -> str:
        return _python_command(f"from main import {name}; print(repr({call}))")

    session = "\n".join(f"$ {shown(call)}\n{value!r}" for call, value in _documented(function))
    code, examples = fence(function.prompt.strip(), "python"), fence(session, "console") if session else ""
    spec = message("experiments.function_spec", name=name, command=shown(f"{name}(...)"), code=code, examples=examples)
    # The prompt runs first, as some tests use its helpers.
    script = f"{function.prompt}\nfrom main import {name}\n{function.test}\ncheck({name})"
    return Task(function.task_id, f"{spec}\n", [_check(script)], [f"check({name})"])


def _from_problem(problem: _Problem) -> Task:
    """A problem's text does not name the function, so the first assertion is shown, as is usual for MBPP."""
    setup = ["from main import *", *problem.test_imports, *filter(None, [problem.test_setup_code.strip()])]
    command = _python_command("\n".join([*setup, problem.test_list[0], "print('ok')"]))
    example = fence(f"$ {command}\nok", "console")
    spec = message("experiments.problem_spec", number=problem.task_id, text=problem.text.strip(), example=example)
    checks = [_check("\n".join([*setup, assertion])) for assertion in problem.test_list]
    name = f"MBPP/{problem.task_id}" if isinstance(problem.task_id, int) else problem.task_id
    return Task(name, f"{spec}\n", checks, problem.test_list)


def _check(script: str) -> Session:
    """A session that runs the script, and expects a last line which shows that nothing ended it early."""
    script += f"\nprint('\\n{_SOLVED}')"
    return [[Command(line=f"python -c {shlex.quote(script)} </dev/null | tail -n 1", stdout=_SOLVED)]]


def _python_command(code: str) -> str:
    """A shell command of one line that runs the code."""
    code = f"exec({code!r})" if re.search(r":\s*\n|#|\n\s", code) else code.replace("\n", "; ")
    return f'python -c "{code}"' if not set(code) & set('"$`\\!') else f"python -c {shlex.quote(code)}"


def _documented(function: _Function) -> Iterator[tuple[str, object]]:
    """The docstring's `>>>` examples, which are part of the task and so count as the user's evidence."""
    try:
        definitions = [node for node in ast.parse(function.prompt).body if isinstance(node, ast.FunctionDef)]
        examples = doctest.DocTestParser().get_examples(ast.get_docstring(definitions[-1]) or "")
    except (SyntaxError, ValueError, IndexError):
        return
    for example in examples:
        try:
            value = ast.literal_eval(example.want.strip())
        except (SyntaxError, ValueError):
            continue
        if example.source.startswith(f"{function.entry_point}(") and example.source.count("\n") == 1:
            yield example.source.strip(), value
