"""Decides which packages a run installs: the user's, and those of a model's that the user allows."""

import re

from packaging.utils import canonicalize_name

from devteam.chain.person import ask, is_yes
from devteam.chain.state import State
from devteam.chain.workshop import Workshop
from devteam.checks.packages import NoSuchWheel, declared_in, installable
from devteam.run.result import Question
from devteam.workspace.source import app_sources, imported_modules

_NAMED_IN_SPEC = re.compile(
    r"\bpip3? install ((?:[\w.=<>~-]++ ?)++)|\b([\w-]++)`? (?:package|library)\b|\b(flask|fastapi|django|pygame)\b",
    re.IGNORECASE,
)


def users_packages(shop: Workshop) -> dict[str, str]:
    base = shop.base_files
    return installable([*shop.team.app.packages, *declared_in(base)], base)


def settle_packages(shop: Workshop, state: State) -> None:
    if not state.plan.app.is_python:
        return
    files, given = shop.files(state.head), users_packages(shop)
    named = [word for groups in _NAMED_IN_SPEC.findall(state.plan.spec) for word in " ".join(groups).split()]
    allowed = installable([*named, *shop.runtime.settings.allow_packages], files)
    sources = app_sources(files)
    modules = {
        canonicalize_name(m.partition(".")[0]) for p in state.written for m in imported_modules(sources.get(p, ""))
    }
    # A model that forgets requirements.txt has still asked for what it imports.
    proposed = {name: allowed[name] for name in modules if name in allowed} | installable(declared_in(files), files)
    chosen, refused = dict(given), []
    for name in sorted(proposed.keys() - given.keys()):
        if name in allowed or _has_consent(shop, state, name):
            chosen[name] = allowed[name] if name in allowed and allowed[name].lower() != name else proposed[name]
        else:
            refused.append(name)
    state.plan.packages, state.package_problem = sorted(chosen.values()), ""
    try:
        shop.runtime.bench.provide(state.plan.packages)
    except NoSuchWheel as error:
        if chosen == given:
            raise
        state.plan.packages, state.package_problem = sorted(given.values()), str(error)
    if refused:
        state.package_problem = shop.runtime.cast.words("refused_packages", names=refused)
        shop.log.notice(
            f"Not installing {', '.join(refused)}, which only a model asked for. See --allow-package.", warning=True
        )


def _has_consent(shop: Workshop, state: State, name: str) -> bool:
    if shop.job.interactive and name not in state.package_answers:
        text = f"The model wants the package '{name}' from the package index. Install it in the sandbox?"
        state.package_answers[name] = is_yes(ask(Question(kind="package", text=text, hint="y/N")))
    return state.package_answers.get(name, False)
