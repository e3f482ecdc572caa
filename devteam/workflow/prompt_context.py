"""What a role is shown in a phase: notes, files, failures and findings, as its `sees` asks."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from devteam.agent.agent import Agent
from devteam.agent.overview import Overview
from devteam.agent.prompt import Prompt, Section, cut_to_fit, newest_that_fit
from devteam.agent.prompt_builder import PromptBuilder, failure_text
from devteam.agent.recalling import WorkAtHand
from devteam.checks.evidence import NEW_APPS_SETTINGS
from devteam.checks.outcomes import CheckOutcome
from devteam.checks.readme import README_FILE
from devteam.core.fences import fence
from devteam.core.text import shorten
from devteam.environment.manifests import joined, under
from devteam.small_model.stalls import one_at_a_time
from devteam.team.schema import Phase
from devteam.workflow import repair
from devteam.workflow.context import SPEC_FILE, ChainContext
from devteam.workflow.state import State
from devteam.workspace.paths import is_runnable_test, is_secret_path, is_test_path
from devteam.workspace.repository import texts_of
from devteam.workspace.source import app_sources, stubs_in

_OUR_FILES = {SPEC_FILE, README_FILE, ".gitignore", *NEW_APPS_SETTINGS}
_BADGES = re.compile(r"^[ \t]*(?:\[?!\[|<(?:a|img|/?p|/?div)\b).*\n", re.MULTILINE)
_SHOWN_FAILURES, _SAMPLE_SIZE = 3, 1_500


def builder_for(context: ChainContext, phase: Phase) -> PromptBuilder:
    agent, state = context.agents[phase.role], context.state
    recall = f"{agent.agents.variables['task']} {state.evidence.spec}".strip()
    key = f"{state.place}-{phase.phase}"
    failing = _shown_failures(context, agent) if "failures" in phase.material and state.repair.holds is False else []
    work = WorkAtHand({check.id: check.failure for check in failing[: _SHOWN_FAILURES * 3]}, context.changing)
    sections = _sections(context, agent, phase, failing)
    return PromptBuilder(agent, phase, key, context.introduction(agent), sections, recall, work)


def question_for(context: ChainContext, agent: Agent, name: str) -> Prompt:
    """One of the shared prompts, asked with the usual material of a text."""
    prompt = builder_for(context, Phase(phase=name, role=agent.name)).with_form("text")
    return replace(prompt, instruction=agent.render(name), recall="")


def visible_texts(context: ChainContext) -> dict[str, str]:
    state, folder = context.state, context.job.folder
    unseen = context.project.private.from_prompts | state.evidence.own_paths
    files = {path: file for path, file in context.files.items() if path not in unseen and not is_secret_path(path)}
    shown = (
        {joined(folder, path) for path in under(folder, files)}
        if context.changing
        else {*state.written, *context.project.repository.files(state.evidence.project.start)} - _OUR_FILES
        | ({README_FILE} if state.evidence.project.checks_readme else set())
    )
    return texts_of({path: file for path, file in files.items() if path in shown})


def overview_of(context: ChainContext, failures: str = "") -> Overview:
    return Overview(visible_texts(context), context.state.evidence.spec, context.state.written, failures)


def stubs(context: ChainContext) -> list[str]:
    """Code that the team has left unfinished."""
    written = context.state.written
    now, before = (
        app_sources({path: files[path] for path in written if path in files})
        for files in (context.files, context.project.base_files)
    )
    return [
        stub for path in now for stub in stubs_in(path, now[path]) if stub not in stubs_in(path, before.get(path, ""))
    ]


def notes_named(state: State, names: Iterable[str]) -> list[str]:
    """A debate's turns stand together, in the order in which they were said."""
    names, debated = list(dict.fromkeys(names)), {turn.phase for turn in state.debate}
    turns = [f"{t.phase} ({t.role}), round {t.round}:\n{t.text}" for t in state.debate if t.phase in names]
    shown: list[str] = []
    for name in names:
        if name in debated:
            shown, turns = shown + turns, []
        elif state.notes.get(name):
            shown.append(f"{name}:\n{state.notes[name]}")
    return shown


def _sections(context: ChainContext, agent: Agent, phase: Phase, failing: list[CheckOutcome]) -> dict[str, Section]:
    state, wanted = context.state, phase.material
    sections: dict[str, Section] = {}
    if "notes" in wanted:
        names = state.notes if phase.reads is None else [*phase.reads, phase.rewrites or ""]
        sections["notes"] = newest_that_fit(notes_named(state, names))
    failures = _failures(state, agent, failing) if "failures" in wanted and state.repair.holds is False else ""
    runs = [run for run in state.runs.values() if run.is_current and (run.is_news or "failures" in wanted)]
    failures = "\n\n".join(filter(None, [failures, *(run.failure for run in runs)]))
    if failures:
        sections["failures"] = cut_to_fit(failures)
    if "findings" in wanted and state.review.findings and not (failures and agent.role.profile == "small"):
        lines = [f"- {found.path}, at `{found.quote}`: {found.problem}" for found in state.review.findings]
        sections["findings"] = cut_to_fit("\n".join(lines))
    if "gaps" in wanted and state.gaps:
        sections["gaps"] = cut_to_fit(
            agent.render("gaps", untested=state.gaps.untested, survivors=state.gaps.survivors)
        )
    if "stubs" in wanted:
        sections["stubs"] = cut_to_fit("\n".join(f"- {stub}" for stub in stubs(context)))
    if "files" in wanted and context.changing and state.written and agent.role.profile != "small":
        paths = [*state.written, *state.evidence.tests.files]
        sections["diff"] = cut_to_fit(
            fence(context.project.repository.diff(context.job.base, state.head, paths), "diff")
        )
    if "files" in wanted:
        to_edit = phase.produces == "files" or agent.role.profile == "small"
        sections["files"] = partial(overview_of(context, failures).contents, to_edit=to_edit)
    elif "outline" in wanted and (state.evidence.origin or phase.sees):
        sections["outline"] = overview_of(context, failures).outline
        if context.changing:
            sections["background"] = cut_to_fit(_background(context, phase))
    return sections


def _background(context: ChainContext, phase: Phase) -> str:
    texts, tests = visible_texts(context), context.state.evidence.tests.files
    documents = (texts.get(joined(context.job.folder, name)) for name in (SPEC_FILE, README_FILE))
    about, sample = _BADGES.sub("", next(filter(None, documents), "")), context.conventions.sample
    about = shorten(about, 2_000)
    is_too_much = context.state.evidence.app.is_python and context.team.roles[phase.role].profile == "small"
    if phase.produces == "checks" and not is_too_much and sample in texts:
        suffix = PurePosixPath(sample).suffix
        ranked = overview_of(context).ranked
        tests_first = [path for path in ranked if is_runnable_test(path) and path.endswith(suffix)]
        stem = next((PurePosixPath(p).stem for p in ranked if p.endswith(suffix) and not is_test_path(p)), "")
        beside = [path for path in tests_first if stem.strip("_") in re.split(r"[/_.-]", path)]
        sample = [*beside, *tests_first, sample][0]
        about += f"\n\nOne of its tests, {sample}, begins:\n{fence(texts[sample][:_SAMPLE_SIZE])}"
    outdated = [path for path in context.job.update_tests if is_test_path(path) and phase.produces == "checks"]
    return "\n\n".join([about, *(f"{path}\n{fence(tests.get(path, ''))}" for path in outdated)])


def _shown_failures(context: ChainContext, agent: Agent) -> list[CheckOutcome]:
    checks = repair.failures_to_fix(context)
    return one_at_a_time(context.state, checks) if agent.role.profile == "small" else checks


def _failures(state: State, agent: Agent, checks: list[CheckOutcome]) -> str:
    parts = list(dict.fromkeys(failure_text(agent, check) for check in checks))[
        : _SHOWN_FAILURES * (1 if agent.role.profile == "small" else 3)
    ]
    return "\n\n".join(filter(None, [*parts, state.packages.problem, state.repair.setback]))
