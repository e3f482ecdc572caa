"""Decides which packages a run installs: the user's, and those of a model's that the user allows."""

import re
from collections.abc import Iterable, Mapping

from packaging.utils import canonicalize_name

from devteam.core.result import Question, is_yes
from devteam.environment.manifests import MALFORMED
from devteam.environment.node.packages import dependencies_of, manifest_at
from devteam.environment.packages import declared_lines, installable, needed_packages, runtime_packages, users_packages
from devteam.environment.python.wheels import NoSuchWheel
from devteam.spec.app_kind import affirms
from devteam.workflow.context import StepContext
from devteam.workflow.runner import ask_person
from devteam.workspace.source import imported_modules

_NAMED_IN_SPEC = re.compile(
    r"\b(?:pip3?|npm) install ((?:[\w.=<>~-]++ ?)++)|\b([\w-]++)`? (?:package|library)\b|"
    r"\b(flask|fastapi|django|pygame)\b",
    re.IGNORECASE,
)
# What a framework needs in order to serve, and what its own features and documentation call for.
_NEEDS = {"fastapi": ["uvicorn"], "starlette": ["uvicorn"]}
_MAY_USE = {
    "fastapi": ["pydantic", "starlette", "httpx", "jinja2", "python-multipart", "email-validator"],
    "flask": ["werkzeug", "jinja2"],
}


def named_frameworks(spec: str) -> list[str]:
    """With what they need. They are there from the start, so that a role can run what it writes."""
    names = {groups[2].lower() for groups in _NAMED_IN_SPEC.findall(spec) if groups[2]}
    affirmed = [name for name in names if affirms(re.compile(name, re.IGNORECASE), spec)]
    return sorted({*affirmed, *_companions(affirmed, _NEEDS)})


def _named_in(spec: str) -> list[str]:
    return [word for groups in _NAMED_IN_SPEC.findall(spec) for word in " ".join(groups).split()]


def _companions(names: Iterable[str], *tables: Mapping[str, list[str]]) -> list[str]:
    return [other for name in names for table in tables for other in table.get(name, ())]


def settle(context: StepContext) -> None:
    if context.evidence.app.is_python:
        _settle_python_packages(context)
    elif context.project.base:
        _settle_node_packages(context)


def _settle_python_packages(context: StepContext) -> None:
    state, evidence, project = context.state, context.evidence, context.project
    given = users_packages(evidence.app, context.run.settings, project.base_files, project.folder)
    allowed = _allowed_packages(context, given)
    chosen, wanted = dict(given), _wanted_packages(context, allowed)
    if project.base and project.evaluator.installs:
        _follow_the_manifests(context, chosen, wanted)
    declared_before, refused = runtime_packages(project.base_files, project.folder), []
    for name, line in sorted(wanted.items()):
        if name in declared_before:  # The user chose the package. Its version is checked as the change leaves it.
            chosen |= {name: line} if chosen.get(name) == declared_before[name] else {}
        elif name in given:
            continue
        elif name in allowed or _has_consent(context, name):
            has_users_version = name in allowed and allowed[name].lower() != name
            chosen[name] = allowed[name] if has_users_version else line
        else:
            refused.append(name)
    if not project.base:
        chosen = {name: allowed.get(name, name) for name in _companions(chosen, _NEEDS)} | chosen
    evidence.project = evidence.project.replace(packages=sorted(chosen.values()))
    state.packages.problem = ""
    try:
        project.evaluator.provide(evidence, context.files)
    except NoSuchWheel as error:
        if chosen == given:
            raise
        evidence.project = evidence.project.replace(packages=sorted(given.values()))
        state.packages.problem = str(error)
    _report_refusal(context, refused)


def _allowed_packages(context: StepContext, given: Mapping[str, str]) -> dict[str, str]:
    """The packages that the spec or --allow-package names, and their companions. Each name has its requirement."""
    named = installable([*_named_in(context.evidence.permissions), *context.run.settings.allow_packages], context.files)
    return installable(_companions(named.keys() | given.keys(), _NEEDS, _MAY_USE), context.files) | named


def _wanted_packages(context: StepContext, allowed: Mapping[str, str]) -> dict[str, str]:
    """The packages that the code declares. A model that forgets to declare one has still asked for what it imports."""
    modules = [name for text in context.written_sources.values() for name in imported_modules(text)]
    imported = {canonicalize_name(name.partition(".")[0]) for name in modules}
    declared = runtime_packages(context.files, context.project.folder)
    return {name: allowed[name] for name in imported if name in allowed} | declared


def _follow_the_manifests(context: StepContext, chosen: dict[str, str], wanted: dict[str, str]) -> None:
    """Updates `chosen` and `wanted`, so that the tests' own packages too are installed as the change leaves them."""
    evidence, base_files, folder = context.evidence, context.project.base_files, context.project.folder
    before, now = needed_packages(base_files, folder), needed_packages(context.files, folder)
    dropped = sorted(before.keys() - now.keys() - installable(evidence.app.packages, {}).keys())
    evidence.project = evidence.project.replace(dropped_packages=dropped)
    for name in dropped:
        chosen.pop(name, None)
    declared = declared_lines(base_files, folder)
    for name, line in now.items():
        if name not in wanted and line != before.get(name):
            (chosen if name in before or line in declared else wanted)[name] = line


def _settle_node_packages(context: StepContext) -> None:
    evidence, project = context.evidence, context.project
    try:
        before = dependencies_of(manifest_at(project.base_files, project.folder))
        now = dependencies_of(manifest_at(context.files, project.folder))
    except MALFORMED:
        return  # Its tests will not start, and that is what the role hears.
    # Only a range of versions: anything else can name a URL, or another package.
    changed = {name: v for name, v in now.items() if before.get(name) != v and re.fullmatch(r"[\w.^~<>=*| -]*", v)}
    allowed = {*before, *_named_in(evidence.permissions), *context.run.settings.allow_packages}
    accepted = {name: v for name, v in changed.items() if name in allowed or _has_consent(context, name)}
    evidence.project = evidence.project.replace(node_packages=accepted)
    context.state.packages.problem = ""
    if accepted:
        advice = "Run your package manager to update the lock file."
        context.state.caveats.append(f"It changes the dependencies in package.json. {advice}")
    _report_refusal(context, sorted(changed.keys() - accepted.keys()))


def _report_refusal(context: StepContext, refused: list[str]) -> None:
    if refused:
        context.state.packages.problem = context.agents.render("refused_packages", names=refused)
        context.log.notice(
            f"Not installing {', '.join(refused)}, which only a model asked for. See --allow-package.", warning=True
        )


def _has_consent(context: StepContext, name: str) -> bool:
    answers = context.state.packages.answers
    if context.target.is_interactive and name not in answers:
        text = f"The model wants the package '{name}' from the package index. Install it in the sandbox?"
        answers[name] = is_yes(ask_person(Question(kind="package", text=text, hint="y/N")))
    return answers.get(name, False)
