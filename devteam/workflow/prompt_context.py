"""What a role is shown in a phase: notes, files, failures and findings, as the phase's `sees` asks."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial

from devteam.agent.agent import Agent, PromptBuilder, failure_text
from devteam.agent.overview import Overview
from devteam.agent.prompt import CodeTask, Prompt, Section, cut_to_fit, newest_that_fit
from devteam.agent.survey import Clues, Survey
from devteam.checks.outcomes import CheckOutcome
from devteam.core.events import ToolUsed
from devteam.core.result import Finding
from devteam.environment.manifests import joined
from devteam.small_model import tactics
from devteam.spec.request_kind import kind_of_request
from devteam.team.chain import Phase
from devteam.team.messages import message
from devteam.team.profiles import limits_of
from devteam.workflow import repair
from devteam.workflow.context import StepContext
from devteam.workflow.state import State
from devteam.workspace.paths import is_secret_path
from devteam.workspace.repository import texts_of
from devteam.workspace.source import app_sources, stubs_in

_MOST_SURVEYED_FAILURES = 9
_SURVEY_SIZE, _AIMED_READ, _LINES_AROUND = 7_000, 150, 2


def builder_for(context: StepContext, phase: Phase) -> PromptBuilder:
    agent, state, target = context.agents[phase.role], context.state, context.target
    failing: list[CheckOutcome] = []
    if "failures" in phase.material and state.repair.holds is False:
        failing = tactics.failures_to_show(state, agent.role, repair.failures_to_fix(context))
    failures = "\n".join(check.failure for check in failing[:_MOST_SURVEYED_FAILURES])
    sees_the_base = not state.written or (phase.produces == "checks" and not phase.follows_up)
    return PromptBuilder(
        agent,
        phase,
        key=f"{state.call_prefix}-{phase.phase}",
        context=target.introduction(context, agent),
        sections=_sections(context, agent, phase, failing),
        recall=f"{agent.agents.variables['task']} {state.evidence.spec}".strip(),
        work=CodeTask(is_first_look=bool(context.project.base and state.evidence.spec and sees_the_base)),
        sections_with_tools=target.sections_with_tools(context, phase, failures),
    )


def question_for(context: StepContext, agent: Agent, name: str) -> Prompt:
    """One of the shared prompts, asked with what a phase that produces a text would see."""
    prompt = builder_for(context, Phase(phase=name, role=agent.name)).with_form("text")
    return replace(prompt, instruction=agent.render(name), recall="")


def visible_texts(context: StepContext) -> dict[str, str]:
    """The files that a prompt may show. The tester's files are not among them."""
    files, hidden = context.project.for_prompts(context.files), context.evidence.own_paths
    paths = set(context.target.visible_paths(context)) - hidden
    return texts_of({path: file for path, file in files.items() if path in paths and not is_secret_path(path)})


def overview_of(context: StepContext, failures: str = "") -> Overview:
    first = context.target.paths_to_show_first(context.state)
    return Overview(visible_texts(context), context.evidence.spec, first, failures)


def survey_for(context: StepContext, phase: Phase, failures: str) -> Section:
    """The code near the task. A tester that must not be led by the team's code gets the changed functions' old text."""
    state, base = context.state, context.project.base_files
    is_tester = phase.produces == "checks"
    sees_the_work = not is_tester or phase.follows_up

    @cache
    def survey() -> Survey:
        texts = visible_texts(context)
        if not sees_the_work:
            texts = {path: text for path, text in texts.items() if path not in state.written}
            texts |= texts_of({path: base[path] for path in state.written if path in base})
        if is_tester:  # It may add to a file of the user's that it has added to before.
            texts |= {path: text for path, text in state.evidence.tests.files.items() if path in base}
        words = "\n".join([state.evidence.spec, *state.notes.values(), failures])
        changed = _lines_changed(context, in_base=not sees_the_work)
        if not sees_the_work:
            return Survey(texts, Clues(words, changed))
        diffed = changed if _sees_diff(context, phase) else {}
        in_diff = {path: _with_lines_around(lines) for path, lines in diffed.items()}
        return Survey(texts, Clues(words, changed, _lines_read(context), in_diff))

    return lambda limit: survey().contents(
        min(limit, _SURVEY_SIZE),
        with_tests=is_tester,
        with_guesses=not state.written or bool(failures),
        with_changelog=phase.produces == "files" and not state.written,
    )


def _sees_diff(context: StepContext, phase: Phase) -> bool:
    is_wanted = "files" in phase.material and limits_of(context.agents[phase.role].role).sees_diff
    return bool(is_wanted and context.project.base)


def _with_lines_around(lines: set[int]) -> set[int]:
    """Lines that the diff is sure to show. Some of `lines` only stand next to an edit, so one fewer is added."""
    return {line + offset for line in lines for offset in range(1 - _LINES_AROUND, _LINES_AROUND)}


def _lines_changed(context: StepContext, *, in_base: bool) -> dict[str, set[int]]:
    """Where one version has none of an edit's lines, the lines next to the gap stand for them."""
    state, found = context.state, dict[str, set[int]]()
    for file in context.target.changeset(state).diff.files.values() if state.written else ():
        spans = [edit.old if in_base else edit.new for edit in file.edits]
        found[file.old_path if in_base else file.path] = {
            line for span in spans for line in span or (span.start - 1, span.start)
        }
    return found


def _lines_read(context: StepContext) -> dict[str, set[int]]:
    """The lines that the roles have read so far. One that read much of a file did not know yet what it wanted."""
    found: dict[str, set[int]] = {}
    for event in [event for event in context.log.of(ToolUsed) if event.tool == "read" and not event.failed]:
        numbers = [int(number) for number in re.findall(r"(?m)^(\d+)\t", event.result)]
        path = re.sub(r"( \d+){1,2}$", "", event.subject)
        path = path if path in context.files else joined(context.project.folder, path)
        found.setdefault(path, set()).update(numbers if len(numbers) <= _AIMED_READ else ())
    return found


def stubs(context: StepContext) -> list[str]:
    """Code that the team has left unfinished."""
    now, found = context.written_sources, []
    before = app_sources({path: file for path, file in context.project.base_files.items() if path in now})
    for path, text in now.items():
        old = stubs_in(path, before.get(path, ""))
        found += [stub for stub in stubs_in(path, text) if stub not in old]
    return found


def notes_named(state: State, names: Iterable[str]) -> list[str]:
    """A debate's turns stand together, in the order in which they were said."""
    names, debated = list(dict.fromkeys(names)), {turn.phase for turn in state.debate}
    turns = [message("prompt.debate_turn", turn=turn) for turn in state.debate if turn.phase in names]
    shown: list[str] = []
    for name in names:
        if name in debated:
            shown, turns = shown + turns, []
        elif state.notes.get(name):
            shown.append(f"{name}:\n{state.notes[name]}")
    return shown


def _sections(context: StepContext, agent: Agent, phase: Phase, failing: list[CheckOutcome]) -> dict[str, Section]:
    state, wanted, limits = context.state, phase.material, limits_of(agent.role)
    texts = {"failures": _failures(context, agent, phase, failing)}
    if "findings" in wanted and (limits.sees_findings_with_failures or not failing):
        findings = context.target.findings_to_fix(state) if phase.produces == "files" else state.findings.open
        texts["findings"] = "\n".join(_finding_text(agent, finding, with_proof=not failing) for finding in findings)
    if "gaps" in wanted and state.gaps:
        texts["gaps"] = agent.render("gaps", untested=state.gaps.untested, survivors=state.gaps.survivors)
    if "stubs" in wanted:
        texts["stubs"] = "\n".join(f"- {stub}" for stub in stubs(context))
    if "answers" in wanted and state.rivalry.answers:
        texts["answers"] = message("differences.answers", answers=state.rivalry.answers)
    if limits.sees_diff and context.evidence.spec:
        texts["earlier"] = _last_turn(state, phase)
    # A repair is shown the failing tests with their failures, and has no use for the others.
    is_repair = phase.produces == "files" and state.written and failing and all(check.source for check in failing)
    paths = [*state.written, *([] if is_repair else state.evidence.tests.files)]
    if paths and _sees_diff(context, phase):
        texts["diff"] = context.shown_diff(context.project.base, state.head, paths, _LINES_AROUND)
    if phase.produces == "checks" and "files" not in wanted and not phase.follows_up and limits.sees_diff:
        texts["account"] = "\n\n".join(filter(None, state.last_replies.values()))
    if phase.produces == "findings" and limits.judges_differences:
        comparison = context.project.gate.behaviour.current(state.evidence, context.project.for_commands(context.files))
        # One that has missed even the requested change would only give false comfort.
        has_missed = comparison and not comparison.promised and _asks_for_new_behaviour(state.evidence.spec)
        if comparison and comparison.changes_code and not has_missed:
            texts["differences"] = message("differences.for_reviewer", text=comparison.for_a_role(only_labelled=True))
    texts["background"] = context.target.background(context, phase)

    sections = {name: cut_to_fit(text) for name, text in texts.items() if text}
    if "notes" in wanted:
        names = state.notes if phase.reads is None else [*phase.reads, phase.rewrites or ""]
        sections["notes"] = newest_that_fit(notes_named(state, names))
    if "files" in wanted:
        to_edit = phase.produces == "files" or limits.reads_files_as_editor
        sections["files"] = partial(overview_of(context, texts["failures"]).contents, to_edit=to_edit)
    elif "outline" in wanted and (state.evidence.origin or phase.sees):
        sections["outline"] = overview_of(context, texts["failures"]).outline
    return sections


def _asks_for_new_behaviour(request: str) -> bool:
    return bool(request) and kind_of_request(request) == "new-behaviour"


def _last_turn(state: State, phase: Phase) -> str:
    """What the role said when it last wrote code, or what its last review found."""
    if phase.produces == "files":
        return state.last_replies.get(phase.role, "") if state.written and "failures" in phase.material else ""
    earlier = [one for one in state.findings.fixed + state.findings.answered if one.raised_by == phase.voice]
    return message("prompt.earlier_findings", findings=earlier) if earlier and phase.produces == "findings" else ""


def _failures(context: StepContext, agent: Agent, phase: Phase, failing: list[CheckOutcome]) -> str:
    """Failing checks, for a phase that asks for them. A failed `run` or `call` step is shown to the next phase too."""
    state, is_wanted = context.state, "failures" in phase.material
    parts = list(dict.fromkeys(failure_text(agent, check) for check in failing))[: limits_of(agent.role).shown_failures]
    parts += [state.packages.problem] if failing else []
    parts += [state.repair.setback] if is_wanted and state.repair.holds is not None else []
    parts += [
        outcome.failure for outcome in state.outcomes.values() if outcome.is_current and (outcome.is_news or is_wanted)
    ]
    return "\n\n".join(filter(None, parts))


def _finding_text(agent: Agent, finding: Finding, with_proof: bool) -> str:
    if finding.proven and with_proof:
        return agent.render("proven", finding=finding)
    return message("prompt.finding", finding=finding)
