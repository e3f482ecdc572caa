"""Variables from a project's sample files, and made-up values for those that only its secret files would give."""

import hashlib
import re
from collections.abc import Mapping

from devteam.core.settings import unrunnable
from devteam.environment.manifests import joined, text_at, under, upwards
from devteam.sandbox.protocol import Files
from devteam.workspace.paths import is_secret_path, is_test_path

# Later ones win.
SAMPLE_FILES = (
    "sample.env", "example.env", "env.template", "env.sample", "env.example", ".env.template", ".env.sample",
    ".env.local.example", ".env.example", ".env.test.sample", ".env.test.example",
)  # fmt: skip
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(.*))""", re.MULTILINE
)
_REFERENCE = re.compile(r"\$\$|\$([A-Za-z_]\w*)|\$\{(\w+)(?:(:?[-?+])((?:[^{}]|\{[^{}]*\})*))?\}")
# Values that the usual checks of such a setting accept. The first pattern that matches a name gives its value.
_MADE_UP = {
    r"PASS(WORD|WD)?$|SECRET(_KEY)?$": "{random}",
    r"(EMAIL|SUPERUSER)$": "devteam@example.com",
    r"(USER|USERNAME|DB|DATABASE|NAME)$": "devteam",
    r"(DB|DATABASE|POSTGRES|PG|MYSQL|REDIS)_?(HOST|SERVER)$": "localhost",
    r"(POSTGRES|PG).*PORT$": "5432",
    r"MYSQL.*PORT$": "3306",
    r"REDIS.*PORT$": "6379",
}


def sample_variables(files: Files, folder: str) -> dict[str, str]:
    """The values in the sample files of a folder and its parents. A blank, or one such as `<your key>`, is none."""
    variables: dict[str, str] = {}
    for path in (joined(place, name) for place in reversed(upwards(folder)) for name in SAMPLE_FILES):
        for found in _ASSIGNMENT.finditer("" if is_secret_path(path) else text_at(files, "", path)):
            name, double_quoted, single_quoted, bare = found.groups()
            text = re.sub(r"(^|\s)#.*", "", bare).strip() if bare else (double_quoted or "").replace('\\"', '"')
            value = single_quoted or filled(text.replace("\\n", "\n") if double_quoted else text, variables)
            if value and not re.search(r"<[\w -]+>|\{\{.*\}\}", value):
                variables[name] = value
    return variables


def required_by_settings(files: Files, folder: str) -> dict[str, str]:
    """Made-up values for the fields with no default of a pydantic settings class that reads a `.env` file."""
    variables: dict[str, str] = {}
    for path in [path for path in under(folder, files) if path.endswith(".py") and not is_test_path(path)]:
        text = text_at(files, folder, path) if b"BaseSettings" in files[joined(folder, path)].data else ""
        for body in re.findall(r"(?m)^class \w+\(BaseSettings\):.*\n((?:(?:[ \t].*)?\n)*)", text):
            if "env_file" in body and "env_prefix" not in body:
                names = [name.upper() for name in re.findall(r"(?m)^    (\w+): (?:str|SecretStr|EmailStr) *$", body)]
                variables |= {name: made_up(name, is_required=True) or "" for name in names}
    return variables


def filled(text: str, known: Mapping[str, str], *, makes_up: bool = False) -> str | None:
    """Fills in `$NAME`, `${NAME:-default}` and the like, as Compose does. None if a value is missing."""
    parts, position = [], 0
    for found in _REFERENCE.finditer(text):
        name, operator, argument = found[1] or found[2], (found[3] or " ")[-1], found[4] or ""
        value = known.get(name) if name else "$"
        if operator == "+":
            value = filled(argument, known, makes_up=makes_up) if value else ""
        elif operator == "-" and not value:
            value = filled(argument, known, makes_up=makes_up)
        elif not value and makes_up:
            value = made_up(name, is_required=operator == "?")
        if value is None:
            return None
        parts += [text[position : found.start()], value]
        position = found.end()
    whole = "".join([*parts, text[position:]])
    return None if unrunnable(whole) else whole  # Values that refer to each other can double with each line.


def made_up(name: str, *, is_required: bool = False) -> str | None:
    """A value that follows from the name alone, so that a service and the tests get the same one."""
    form = next((form for pattern, form in _MADE_UP.items() if re.search(pattern, name.upper())), None)
    if form is None and is_required:
        form = "http://localhost" if re.search("(URL|URI|ORIGINS?)$", name) else "{random}"
        form = "localhost" if re.search("(HOST|DOMAIN|SERVER)$", name) else form
    return form and form.format(random=f"devteam-{hashlib.sha256(name.encode()).hexdigest()[:32]}")
