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
from devteam.workflow.context import ChainContext
from devteam.workflow.langgraph_ import ask_person
from devteam.workspace.source import app_sources, imported_modules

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


def settle_packages(context: ChainContext) -> None:
    state, evidence, settings = context.state, context.state.evidence, context.run.settings
    if not evidence.app.is_python:
        if context.changing:
            _settle_node_packages(context)
        return
    files, base = context.files, context.project.base_files
    given = users_packages(evidence.app, settings, base, evidence.project.folder)
    allowed = installable([*_named_in(evidence.spec), *settings.allow_packages], files)
    allowed = installable(_companions(allowed.keys() | given.keys(), _NEEDS, _MAY_USE), files) | allowed
    sources = app_sources({path: files[path] for path in state.written if path in files})
    modules = {canonicalize_name(m.partition(".")[0]) for text in sources.values() for m in imported_modules(text)}
    # A model that forgets requirements.txt has still asked for what it imports.
    proposed = {name: allowed[name] for name in modules if name in allowed} | runtime_packages(
        files, evidence.project.folder
    )
    declared_before = runtime_packages(base, evidence.project.folder)
    chosen, refused = dict(given), []
    if context.changing and context.project.evaluator.installs:
        before, now = needed_packages(base, evidence.project.folder), needed_packages(files, evidence.project.folder)
        evidence.project.dropped_packages = sorted(
            before.keys() - now.keys() - installable(evidence.app.packages, {}).keys()
        )
        chosen = {name: line for name, line in chosen.items() if name not in evidence.project.dropped_packages}
        # The tests' own packages, too, are installed as the change leaves them.
        known = declared_lines(base, evidence.project.folder)
        for name, line in now.items():
            if name not in proposed and line != before.get(name):
                (chosen if name in before or line in known else proposed)[name] = line
    for name in sorted(proposed):
        if name in declared_before:
            # The user chose the package. Its version is checked as the change leaves it.
            chosen |= {name: proposed[name]} if chosen.get(name) == declared_before[name] else {}
        elif name not in given and (name in allowed or _has_consent(context, name)):
            chosen[name] = allowed[name] if name in allowed and allowed[name].lower() != name else proposed[name]
        elif name not in given:
            refused.append(name)
    if not context.changing:
        chosen = {name: allowed.get(name, name) for name in _companions(chosen, _NEEDS)} | chosen
    evidence.project.packages, state.packages.problem = sorted(chosen.values()), ""
    try:
        context.project.evaluator.provide(evidence, files)
    except NoSuchWheel as error:
        if chosen == given:
            raise
        evidence.project.packages, state.packages.problem = sorted(given.values()), str(error)
    _report_refusal(context, refused)


def _settle_node_packages(context: ChainContext) -> None:
    evidence, packages = context.state.evidence, context.state.packages
    try:
        before, now = (
            dependencies_of(manifest_at(files, evidence.project.folder))
            for files in (context.project.base_files, context.files)
        )
    except MALFORMED:
        return  # Its tests will not start, and that is what the role hears.
    # Only a range of versions: anything else can name a URL, or another package.
    changed = {name: v for name, v in now.items() if before.get(name) != v and re.fullmatch(r"[\w.^~<>=*| -]*", v)}
    allowed = {*before, *_named_in(evidence.spec), *context.run.settings.allow_packages}
    evidence.project.node_packages = {
        name: v for name, v in changed.items() if name in allowed or _has_consent(context, name)
    }
    packages.problem = ""
    if evidence.project.node_packages:
        context.state.caveats.append(
            "It changes the dependencies in package.json. Run your package manager to update the lock file."
        )
    _report_refusal(context, sorted(changed.keys() - evidence.project.node_packages.keys()))


def _report_refusal(context: ChainContext, refused: list[str]) -> None:
    if refused:
        context.state.packages.problem = context.agents.render("refused_packages", names=refused)
        context.log.notice(
            f"Not installing {', '.join(refused)}, which only a model asked for. See --allow-package.", warning=True
        )


def _has_consent(context: ChainContext, name: str) -> bool:
    answers = context.state.packages.answers
    if context.job.interactive and name not in answers:
        text = f"The model wants the package '{name}' from the package index. Install it in the sandbox?"
        answers[name] = is_yes(ask_person(Question(kind="package", text=text, hint="y/N")))
    return answers.get(name, False)
