"""Finds how a Django project runs its tests: the command for Django's own runner, or the settings for pytest."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from devteam.environment.ecosystem import Suite
from devteam.environment.manifests import TASK_FILES, is_aside, joined, text_at, under, upwards
from devteam.environment.python.declared import PYTEST_SETTINGS_FILES, declared_in
from devteam.environment.python.needs import name_of
from devteam.environment.workflows import jobs_of
from devteam.sandbox.protocol import Files
from devteam.workspace.paths import is_test_path

DJANGO = "Django"
_COMMAND_FILES = ("tox.ini", "tox.toml", "pyproject.toml", "setup.cfg", *TASK_FILES, ".travis.yml")
_SCRIPT = r"[\w./-]*\b(?:run_?tests|quicktest)\.py"
STARTS_DJANGO = re.compile(r"(?P<program>[\w./-]*\bmanage\.py|django-admin(?:\.py)?|(?<=-m )django)[)`\"']* +test\b")
_COMMAND = re.compile(rf"(?:{STARTS_DJANGO.pattern}|(?P<script>{_SCRIPT}))(?P<rest>[^;&|>#\n]*)")
_RUNS_SOMETHING_ELSE = re.compile(r"\b(flake8|ruff|black|isort|mypy|pylint|chmod|echo|include|exclude|omit)\b|#")
_VARIABLES = ("DJANGO_SETTINGS_MODULE", "DJANGO_CONFIGURATION", "PYTHONPATH")
_ASSIGNMENT = re.compile(rf"""^[^#\n]*?\b({"|".join(_VARIABLES)})['"]? *[?:]?= *['"]?([\w.:/-]+)(?=['"\s,]|$)""", re.M)
# The options that say what to run. Others, such as --parallel, --failfast and --keepdb, only get in the way.
_OPTIONS = {
    "--settings", "--configuration", "--pythonpath", "--testrunner", "--tag", "--exclude-tag", "--pattern", "-p",
    "--top-level-directory", "-t",
}  # fmt: skip
_IMPORTS_DJANGO = re.compile(rb"(?m)^\s*(from|import) django\b")
_DERIVED_CLASS = re.compile(rb"(?m)^\s*class \w+\(")
_PLUGINS_MARK = re.compile(rb"(?m)^\s*(@|pytestmark\b.*)pytest\.mark\.django_db")
_PYTEST_SECTION = re.compile(r"(?ms)^\[(?:tool[.:])?pytest[^\n]*\].*?(?=^\[|\Z)")
_NAMED_SETTINGS = re.compile(r"""(?m)^[^#\n]*?(?:DJANGO_SETTINGS_MODULE['"]? *[?:]?[=,]|--ds[ ='",]) *['"]?([\w.]+)""")
_SETS_DJANGO_UP = re.compile(r"django\.setup\(|settings\.configure\(|DJANGO_SETTINGS_MODULE")
_TEST_SETTINGS = re.compile(r"(.*/)?(tests?/(\w+/)?(test_)?settings|test_?settings|settings[_/]test(s|ing)?)\.py")
_COLLECTS_STATIC = b"ManifestStaticFilesStorage"


@dataclass(frozen=True)
class _Command:
    """`program` is a script's path from `folder`, or empty for `python -m django`."""

    folder: str
    program: str
    arguments: tuple[str, ...] = ("test",)
    variables: Mapping[str, str] = field(default_factory=dict)

    @property
    def settings(self) -> str:
        given = [word.partition("=")[2] for word in self.arguments if word.startswith("--settings=")]
        return given[-1] if given else self.variables.get("DJANGO_SETTINGS_MODULE", "")

    def line(self, *arguments: str) -> str:
        return shlex.join(["python", *([self.program] if self.program else ["-m", "django"]), *arguments])


def django_suite(files: Files, folder: str, tests: Sequence[str], foreign: Sequence[str]) -> Suite | None:
    """`tests` are the project's test files. The suite takes those below its own folder, which may lie deeper.

    `foreign` are the folders of other projects and repositories.
    """
    sources = _django_sources(files, folder, foreign)
    has_only_functions = tests and not any(_DERIVED_CLASS.search(files[path].data) for path in tests)
    if not sources or has_only_functions or _conftest_sets_up(files, sources) or needs_pytest_django(files, folder):
        return None
    named = [command for command in _named_commands(files, folder) if _can_run(command, files, sources)]
    # Of several databases, SQLite needs no server.
    commands = sorted(named, key=lambda command: "sqlite" not in command.settings)
    commands += _usual_commands(files, folder, sources)
    command = next((one for one in commands if under(one.folder, tests) or (one.program and not tests)), None)
    if not command:
        return None
    steps = [command.line(*command.arguments)]
    # With this storage, no page renders until the static files are collected.
    if command.arguments[:1] == ("test",) and any(_COLLECTS_STATIC in files[path].data for path in sources):
        options = [word for word in command.arguments if word.startswith(("--settings", "--conf", "--pythonpath"))]
        steps.insert(0, command.line("collectstatic", "--noinput", *options))
    variables = " ".join(f"{name}={shlex.quote(value)}" for name, value in command.variables.items())
    shown = "; ".join(f"{variables} {step}".strip() for step in steps)
    own = tuple(joined(command.folder, path) for path in under(command.folder, tests))
    return Suite(command.folder, DJANGO, shown, shown, own, (".py",))


def needs_pytest_django(files: Files, folder: str) -> bool:
    """Whether a project relies on that plugin. Many install it only in their CI, or in their README."""
    for place in upwards(folder):
        declared = declared_in(files, place)
        lines = [*declared.runtime, *(line for group in declared.groups for line in group.lines)]
        if "pytest-django" in map(name_of, lines):
            return True
    tests = (joined(folder, path) for path in under(folder, files) if path.endswith(".py") and not is_aside(path))
    is_marked = any(_PLUGINS_MARK.search(files[path].data) for path in tests if is_test_path(path))
    return is_marked or _pytest_names_settings(files, folder)


def settings_for_pytest(files: Files, folder: str, foreign: Sequence[str]) -> str:
    """The assignment of the settings module that pytest-django needs, if only the project's commands name one."""
    sources = _django_sources(files, folder, foreign)
    if not sources or _pytest_names_settings(files, folder) or _conftest_sets_up(files, sources):
        return ""
    if not needs_pytest_django(files, folder):
        return ""
    texts = [text_at(files, folder, name) for name in _COMMAND_FILES]
    for step in (step for job in jobs_of(files) for step in job.steps):
        texts += [step.run, *(f"{name}={value}" for name, value in step.variables.items())]
    modules = sorted(_NAMED_SETTINGS.findall("\n".join(texts)), key=lambda module: "sqlite" not in module)
    modules += [_module(path) for path in under(folder, sources) if _TEST_SETTINGS.fullmatch(path)]
    modules += _NAMED_SETTINGS.findall(text_at(files, folder, "manage.py"))
    module = next((module for module in modules if _has_module(sources, module)), "")
    return f"DJANGO_SETTINGS_MODULE={shlex.quote(module)}" if module else ""


def settings_of_tests(files: Files, folder: str, suites: Sequence[Suite]) -> str:
    """The settings module with which a project's tests run, or nothing if the project does not use Django."""
    sources = _django_sources(files, folder, ())
    texts = [f"{suite.variables} {suite.command}".replace("--settings=", "--ds=") for suite in suites]
    texts += [text_at(files, folder, name) for name in (*PYTEST_SETTINGS_FILES, "manage.py")]
    texts += [files[path].text or "" for path in sources if re.search(rf"(conftest\.py|{_SCRIPT})$", path)]
    return next((module for module in _NAMED_SETTINGS.findall("\n".join(texts)) if _has_module(sources, module)), "")


def _django_sources(files: Files, folder: str, foreign: Sequence[str]) -> list[str]:
    """A project's own Python files, or none if it does not use Django."""
    sources = [joined(folder, path) for path in under(folder, files) if path.endswith(".py")]
    sources = [path for path in sources if set(upwards(path)).isdisjoint(foreign)]
    return sources if any(_IMPORTS_DJANGO.search(files[path].data) for path in sources) else []


def _pytest_names_settings(files: Files, folder: str) -> bool:
    texts = (text_at(files, folder, name) for name in PYTEST_SETTINGS_FILES)
    return any(_NAMED_SETTINGS.search(section) for text in texts for section in _PYTEST_SECTION.findall(text))


def _conftest_sets_up(files: Files, sources: list[str]) -> bool:
    return any(_SETS_DJANGO_UP.search(files[path].text or "") for path in sources if path.endswith("conftest.py"))


def _has_module(sources: list[str], module: str) -> bool:
    stem = "/" + module.replace(".", "/")
    return any(f"/{path}".endswith((f"{stem}.py", f"{stem}/__init__.py")) for path in sources)


def _named_commands(files: Files, folder: str) -> Iterator[_Command]:
    """The commands in the project's own files, with tox's first, and then those of its CI."""
    for name in _COMMAND_FILES:
        text = re.sub(r"\{(toxinidir|tox_root)\}", ".", text_at(files, folder, name))
        text = re.sub(r"\{posargs:?([^{}]*)\}", r"\1", text)
        if name.endswith((".toml", ".py")):  # These give a command as a list of words.
            text = re.sub(r"""(?<=[\w.])['"], *['"]""", " ", text)
        moved = re.search(r"(?m)^change_?dir *= *['\"]?([\w./-]+)", text)
        settings = sorted(_ASSIGNMENT.findall(text), key=lambda pair: "sqlite" not in pair[1])
        yield from _commands_in(text, joined(folder, moved[1] if moved else ""), dict(reversed(settings)))
    for step in (step for job in jobs_of(files) for step in job.steps):
        variables = {name: step.variables[name] for name in _VARIABLES if name in step.variables}
        found = _commands_in(step.run, step.folder, variables | dict(_ASSIGNMENT.findall(step.run)))
        yield from (command for command in found if folder in upwards(command.folder))


def _commands_in(text: str, folder: str, variables: dict[str, str]) -> Iterator[_Command]:
    place = folder
    for line in text.replace("\\\n", " ").split("\n"):
        found = _COMMAND.search(line)
        before = line[: found.start()] if found else line
        if moved := re.search(r"(?:^|[\s;&(])cd +([\w./-]+)", before):
            place = joined(place, moved[1])
        if found and not _RUNS_SOMETHING_ELSE.search(before):
            program = found["script"] or found["program"]
            arguments = (*([] if found["script"] else ["test"]), *_arguments(found["rest"]))
            own = variables | dict(_ASSIGNMENT.findall(before))
            yield _Command(place, joined("", program) if re.search(r"(?<!admin)\.py$", program) else "", arguments, own)
        if line.startswith("\t"):  # Each line of a Makefile's recipe starts in the project's folder.
            place = folder


def _arguments(text: str) -> Iterator[str]:
    """The labels and the options that choose tests. One whose value comes from a variable is dropped."""
    text = re.sub(r"\$\{\{.*?\}\}|\$?\{[^}]*\}|\$\([^)]*\)", "$", text)
    words = [word.strip("'\",])") for word in text.split()]
    for previous, word in zip(["", *words], words, strict=False):
        if not re.fullmatch(r"[\w.=*/:-]+", word) or word.isdecimal():
            continue
        if previous in _OPTIONS:
            yield f"{previous}={word}" if previous.startswith("--") else previous + word
        elif not word.startswith("-") or ("=" in word and word.partition("=")[0] in _OPTIONS):
            yield word


def _can_run(command: _Command, files: Files, sources: list[str]) -> bool:
    """A command may name a script that was moved, or settings that only its CI job writes."""
    has_settings = _has_module(sources, command.settings)
    if not command.program:
        return has_settings
    script = text_at(files, command.folder, command.program)
    return "django" in script.lower() and "pytest" not in script and (has_settings or not command.settings)


def _usual_commands(files: Files, folder: str, sources: list[str]) -> Iterator[_Command]:
    """What a project that names no command is likely to use."""
    paths = sorted((path for path in under(folder, sources) if not is_aside(path)), key=lambda path: path.count("/"))
    for path in paths:
        if re.fullmatch(_SCRIPT, path) and _can_run(command := _Command(folder, path, ()), files, sources):
            yield command
    settings = [path for path in paths if _TEST_SETTINGS.fullmatch(path)]
    for path in paths:
        place, name = posixpath.split(joined(folder, path))
        if name == "manage.py" and _can_run(command := _Command(place, name), files, sources):
            own = under(place, (joined(folder, path) for path in settings))[:1]
            yield replace(command, arguments=("test", *(f"--settings={_module(path)}" for path in own)))
    yield from (_Command(folder, "", ("test", f"--settings={_module(path)}")) for path in settings)


def _module(path: str) -> str:
    return path.removeprefix("src/").removesuffix(".py").replace("/", ".")
