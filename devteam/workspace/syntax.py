"""Whether a changed file can still be read by whatever reads it."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from xml.parsers import expat

import yaml

from devteam.core.errors import UnusableReply
from devteam.sandbox.protocol import File, Files
from devteam.team.messages import message

# Gives each source's syntax error or None, as the Python that will run it sees them.
PythonErrors = Callable[[Sequence[File]], Sequence[str | None]]


def _read_yaml(text: str) -> None:
    for _ in yaml.parse(text, yaml.SafeLoader):
        pass


_READERS: dict[str, tuple[str, Callable[[str], object]]] = {
    ".toml": ("TOML", tomllib.loads),
    ".json": ("JSON", json.loads),
    ".yaml": ("YAML", _read_yaml),
    ".yml": ("YAML", _read_yaml),
    ".xml": ("XML", lambda text: expat.ParserCreate().Parse(text, True)),
    ".cfg": ("INI", lambda text: configparser.RawConfigParser(allow_no_value=True, strict=False).read_string(text)),
}
_ALLOWS_COMMENTS = re.compile(r"([jt]sconfig[\w.-]*|\.eslintrc|devcontainer|\.vscode/\w+)\.json$")


def refuse_bad_syntax(written: Files, before: Files, python_errors: PythonErrors) -> None:
    """A file that did not parse before is a template or a dialect, and is left alone. So is new test data."""
    for path, file in written.items():
        is_judged = path in before or path.endswith((".toml", "package.json", "setup.cfg"))
        problem = _data_problem(path, file) if is_judged else None
        if problem and not (path in before and _data_problem(path, before[path])):
            raise UnusableReply("syntax", message("writes.invalid_data", path=path, problem=problem))
    if sources := [path for path, file in written.items() if path.endswith(".py") and not file.link]:
        errors = python_errors([files.get(path, File(b"")) for files in (written, before) for path in sources])
        for path, new, old in zip(sources, errors, errors[len(sources) :], strict=False):
            if new and not old:
                raise UnusableReply("syntax", message("writes.invalid_python", path=path, problem=new))


def _data_problem(path: str, file: File) -> str | None:
    if (suffix := PurePosixPath(path).suffix) not in _READERS or file.text is None or _ALLOWS_COMMENTS.search(path):
        return None
    language, read = _READERS[suffix]
    try:
        read(file.text)
    except (ValueError, RecursionError, yaml.YAMLError, expat.ExpatError, configparser.Error) as error:
        return f"{language}: {' '.join(str(error).split())[:200]}"
    return None
