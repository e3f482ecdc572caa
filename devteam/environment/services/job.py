"""Finds the CI job that runs a project's tests, and what it does before them."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from devteam.core.variables import is_allowed_variable
from devteam.environment.manifests import joined, text_at, upwards
from devteam.environment.services.kinds import kind_of
from devteam.environment.services.variables import filled
from devteam.environment.workflows import Job, jobs_of
from devteam.sandbox.protocol import Files, Service

_INSTALLS = re.compile(
    r"\b(pip3?|pipx|uv|poetry|pdm|apt|apt-get|npm|pnpm|yarn|conda)\b[^&;]* (install|add|sync|ci|i)\b"
)
_RUNS_TESTS = re.compile(
    r"(?<![\w./-])(pytest|py\.test|tox|nox|unittest|jest|vitest|mocha|nextest|coverage run)(?![\w.-])"
    r"|(manage\.py|django(-admin)?|npm|pnpm|yarn|bun|turbo|nx|node|go|cargo|make|just|task|poe|hatch|pdm|pipenv|mvnw?"
    r"|gradlew?)\b[^&;|]* (--|\w+:)?(tests?|cov|coverage|verify)\b|\b(run[_-]?)?tests?([_-]\w+)?\.sh\b|\bruntests\.py"
    r"|\b(scripts?|bin)/(run[_-]?)?tests?(?![\w./-])"
)
_OTHER_TESTS = re.compile(r"(?i)e2e|end.to.end|playwright|cypress|selenium|browser|lint|mypy|bench|deploy|release|docs")
_MIGRATES = re.compile(
    r"\balembic\b.* upgrade|\b(db|aerich) upgrade|migrat(e|ions?)\b"
    r"|\bdb[: _-](push|setup|create|init|reset|seed|prepare)"
    r"|\b(create|init|setup)[_:-]?(db|database|tables)\b|\bloaddata\b|schema:sync|(prisma|drizzle-kit) .*push"
)
_ONLY_CHECKS = re.compile(r"makemigrations|--check|--dry-run|\b(echo|sudo|docker|git|curl|wget)\b")
_LAUNCHER = re.compile(r"\b(uv|poetry|pdm|pipenv|rye) run( --(?:group|extra|python|env-file|project) \S+| --[\w=-]*)* ")
_VALUE = r"""(?:"[^"]*"|'[^']*'|[^\s"';&|])*"""
_LEADING_ASSIGNMENTS = re.compile(rf"(?:export )?(?:\w+={_VALUE}(?: +|$))+")
_INTO_GITHUB_ENV = re.compile(r"""echo (["']?)(\w+)=(.*)\1 *>> *"?\$\{?GITHUB_ENV""")
_COMPOSE = re.compile(r"docker[ -]compose\b([^&;|]*?) (?:up|run|start)\b([^&;|]*)")
_SCRIPT = re.compile(r"[\w./-]+\.sh\b|(?:\./)?(?:scripts?|bin)/[\w-]+(?![\w./-])")
_INPUT_FILE = re.compile(r"(?:(?<!<)<|-f|--file)[ =]*([\w./-]+)(?=\s|$)")
# A quoted text or a here-document can span lines.
_LINE = re.compile(r"""(?:<<-? ?["']?(\w+)(?s:.*?)\n\s*\1\b|"(?:\\.|[^"\\])*"|'[^']*'|.)+""")


@dataclass(frozen=True)
class Line:
    """One command of a job. `variables` are all the literal ones that it has."""

    text: str
    folder: str
    variables: Mapping[str, str]


@dataclass(frozen=True)
class Migration:
    """A command that prepares a service. A database's own client runs beside its `service`, and reads `input_file`."""

    command: str
    folder: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)  # Those that differ from the tests'.
    service: str = ""
    input_file: str = ""


@dataclass(frozen=True)
class TestJob:
    __test__ = False

    job: Job
    before: list[Line]
    test: Line
    text: str  # Its actions and commands up to the tests, with the scripts that they name.

    def compose_call(self) -> tuple[list[str], list[str]]:
        """The compose files that the job names, and the words among which are the services that it starts."""
        paths, words = [], []
        for line in [*self.before, self.test]:
            for options, arguments in _COMPOSE.findall(line.text):
                paths += [joined(line.folder, path) for path in re.findall(r"(?:-f|--file)[ =]([\w./-]+)", options)]
                words += arguments.split()
        return list(dict.fromkeys(paths)), words

    def migrations(self, files: Files, services: Sequence[Service]) -> list[Migration]:
        found = []
        for line in self.before:
            differing = {
                name: value for name, value in line.variables.items() if self.test.variables.get(name) != value
            }
            variables = {name: value for name, value in differing.items() if is_allowed_variable(name)}
            command = _LAUNCHER.sub("", line.text)
            if "${{" in command or _INSTALLS.search(command):
                continue
            if service := _service_of_client(command, services):
                given = _INPUT_FILE.search(command)
                path = joined(line.folder, given[1]) if given else ""
                found.append(Migration(_INPUT_FILE.sub("", command, 1).strip(), "", variables, service.name, path))
            elif _MIGRATES.search(command + _scripts_of(line, files)) and not _ONLY_CHECKS.search(command):
                found.append(Migration(command, line.folder, variables))
        return found


def test_job(files: Files, folder: str) -> TestJob | None:
    """Of the jobs that run tests in, below or above the project's folder, the nearest, and then one with services."""
    ranked = []
    for job in jobs_of(files):
        lines = list(_lines_of(job))
        for position, line in enumerate(lines):
            is_related = line.folder in upwards(folder) or folder in upwards(line.folder)
            if is_related and _RUNS_TESTS.search(line.text) and not _INSTALLS.search(line.text):
                if _MIGRATES.search(line.text) and "&&" not in line.text:
                    continue
                commands = [earlier.text + _scripts_of(earlier, files) for earlier in lines[: position + 1]]
                found = TestJob(job, lines[:position], line, "\n".join([*(step.uses for step in job.steps), *commands]))
                is_near = folder in upwards(line.folder) or folder in line.text
                is_plain = not _OTHER_TESTS.search(f"{posixpath.basename(job.file)} {job.name} {line.text}")
                ranked.append(((is_near, is_plain, bool(job.services), bool(_COMPOSE.search(found.text))), found))
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def _lines_of(job: Job) -> Iterator[Line]:
    """Follows `cd`, `export`, assignments before a command, and what is written to `$GITHUB_ENV`."""
    lasting: dict[str, str] = {}
    for step in (step for step in job.steps if step.runs):
        folder, variables = step.folder, {**lasting, **step.variables}
        script = re.sub(r"(?m)^\s*#.*", "", step.run).replace("\\\n", " ")
        for text in (part.strip() for line in _LINE.finditer(script) for part in _chained(line[0])):
            leading = _LEADING_ASSIGNMENTS.match(text)
            assigned = _assignments(leading[0], variables) if leading else {}
            if moved := re.fullmatch(r"cd ([\w./-]+)", text):
                folder = joined(folder, moved[1])
            elif stored := _INTO_GITHUB_ENV.match(text):
                lasting |= _assignments(shlex.quote(f"{stored[2]}={stored[3]}"), variables)
            elif leading and leading[0] == text:
                variables = variables | assigned
            else:
                yield Line(text[leading.end() :] if leading else text, folder, variables | assigned)


def _chained(line: str) -> list[str]:
    return [line] if re.search(r"""["'][^"']*&&[^"']*["']|\n""", line) else line.split(" && ")


def _assignments(text: str, known: Mapping[str, str]) -> dict[str, str]:
    try:
        pairs = [word.partition("=")[::2] for word in shlex.split(text) if "=" in word]
    except ValueError:
        return {}
    values = {name: filled(value, known) for name, value in pairs if not re.search(r"\$\{\{|\$\(|`", value)}
    return {name: value for name, value in values.items() if value is not None}


def _scripts_of(line: Line, files: Files) -> str:
    """The text of the shell scripts that a command names, without their comments."""
    texts = (text_at(files, line.folder, path) for path in _SCRIPT.findall(line.text))
    return "".join("\n" + re.sub(r"(?m)^\s*#.*", "", text) for text in texts)


def _service_of_client(command: str, services: Sequence[Service]) -> Service | None:
    for service in services:
        kind = kind_of(service.image)
        if kind and kind.clients and re.match(rf"(echo .*\| *)?({kind.clients}) ", command):
            return service
    return None
