"""A phase: one role's turn, or a dialogue, and what is done with its product."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

from pydantic import BaseModel

from devteam.agent.agent import Answer
from devteam.agent.answers import json_schema, parse_json, parse_text
from devteam.agent.dialogue import converse
from devteam.agent.prompt import Prompt
from devteam.agent.remarks import Remarks
from devteam.chain.cases import suits_cases
from devteam.chain.drafts import Contest
from devteam.chain.state import Attempt, State
from devteam.chain.tester_files import tester_files_in, unused_path
from devteam.chain.workshop import SPEC_FILE, Workshop
from devteam.checks.bench import steers_tests
from devteam.checks.sessions import Session, is_well_quoted, sessions_in
from devteam.checks.spec import title_of
from devteam.run.errors import UnusableReply
from devteam.run.result import Task
from devteam.run.text import is_quoted, printable
from devteam.team.schema import Phase
from devteam.workspace.fences import fenced_blocks
from devteam.workspace.paths import is_runnable_test, is_secret_path, is_test_path, may_write, refuse_clashes
from devteam.workspace.replies import changed_files_in, refuse_silent_drops
from devteam.workspace.repository import texts_of
from devteam.workspace.source import app_sources

_MOST_TASKS, _MOST_SESSIONS = 30, 100
_FRESH_TEMPERATURE = 0.3


class _PlannedTask(BaseModel):
    title: str
    goal: str


class _Tasks(BaseModel):
    tasks: list[_PlannedTask]


def run_phase(shop: Workshop, state: State, phase: Phase) -> None:
    steps = {
        "text": _rewrite if phase.rewrites else _text,
        "files": _code,
        "checks": _checks,
        "findings": _review,
        "tasks": _tasks,
    }
    try:
        steps[phase.produces](shop, state, phase)
    except UnusableReply as error:
        state.fallbacks += 1
        problem = f"The {phase.role}'s replies in '{phase.phase}' stayed unusable. {error}"
        if phase.produces == "files" and state.written:
            state.attempt = state.attempt or Attempt(role=phase.role, is_repair=False)  # It counts as a stall.
        elif phase.produces in ("checks", "findings"):
            state.caveats.append(f"The {phase.role} gave no usable {phase.produces}.")
        elif phase.produces == "text" and phase.file is None and len(shop.team.phases) > 1:
            shop.log.notice(f"Going on without '{phase.phase}'.", warning=True)
            state.caveats.append(f"The {phase.role} gave no usable '{phase.phase}'.")
        else:
            state.abandoned = problem
        if phase.produces == "findings":
            state.reviewed[phase.role] = state.head


def _prompt(shop: Workshop, state: State, phase: Phase) -> Prompt:
    cast = shop.runtime.cast
    sections = shop.sections(state, phase)
    has_large_file = "files" in sections and shop.overview(state, "").has_large_file
    return replace(
        shop.prompt(state, phase.phase, cast.instruction(phase)),
        sections=sections,
        temperature=phase.temperature,
        form=cast.words(f"form_{phase.produces}", edits=has_large_file, diagnose=_is_repair(sections)),
        recall=f"{cast.variables['task']} {state.plan.spec}".strip(),
    )


def _is_repair(sections: Collection[str]) -> bool:
    return "files" in sections and ("failures" in sections or "findings" in sections)


def _answer(shop: Workshop, phase: Phase, prompt: Prompt, parse: Callable[[str], Answer]) -> Answer:
    cast = shop.runtime.cast
    if phase.partner:
        return converse(cast[phase.role], cast[phase.partner], prompt, parse, phase.turns, phase.marker)
    return cast[phase.role].ask(prompt, parse)


def _text(shop: Workshop, state: State, phase: Phase) -> None:
    state.notes[phase.phase] = _text_of(shop, state, phase, phase.file)
    _save_text(shop, state, phase, phase.role, _subject(state, phase))


def _rewrite(shop: Workshop, state: State, phase: Phase) -> None:
    original = next(other for other in shop.team.phases if other.phase == phase.rewrites)
    answered = [name for name in phase.reads or () if name in state.notes]
    if original.phase not in state.notes or (phase.reads and not answered):
        shop.log.notice("Skipped, as there is nothing to answer.")
        return
    text = _text_of(shop, state, phase, original.file)
    if text == state.notes[original.phase]:
        state.caveats.append(f"'{phase.phase}' changed nothing.")
    state.notes[original.phase] = text
    subject = f"Rewrite the {original.phase}" + (f" to answer {', '.join(answered)}" if answered else "")
    message = "\n\n".join([subject, *(f"{name}:\n{state.notes[name]}" for name in answered)])
    _save_text(shop, state, original, phase.role, printable(message))


def _text_of(shop: Workshop, state: State, phase: Phase, file: str | None) -> str:
    cast = shop.runtime.cast
    prompt = replace(_prompt(shop, state, phase), grammar=cast.words("grammar_document") if file else None)
    if phase.cases and suits_cases(state.plan):
        prompt = replace(prompt, form=cast.words("form_cases"), grammar=cast.words("grammar_cases"))
    return _answer(shop, phase, prompt, partial(_conclusion, phase))


def _conclusion(phase: Phase, reply: str) -> str:
    if phase.marker and phase.marker in reply:
        before, _, after = reply.rpartition(phase.marker)
        reply = after.strip() or before
    # A file such as requirements.txt is meant without the words around it.
    blocks = fenced_blocks(reply) if phase.file and not phase.file.endswith(".md") else []
    return blocks[-1].body.strip() if blocks else parse_text(reply)


def _save_text(shop: Workshop, state: State, phase: Phase, role: str, message: str) -> None:
    path = phase.file or (None if shop.changing else f"docs/{phase.phase}.md")
    if path and not _is_protected(shop, state, path):
        shop.commit(state, {path: state.notes[phase.phase] + "\n"}, role, message)


def _code(shop: Workshop, state: State, phase: Phase) -> None:
    prompt = _prompt(shop, state, phase)
    is_repair = "failures" in prompt.sections
    diagnose = _is_repair(prompt.sections)
    if is_repair and state.stalled:
        # The last repair led nowhere. A model that sees its own code tends to copy it, so it first starts afresh.
        if state.stalls == 1 and not state.task and not shop.cases(state):
            prompt, diagnose = _afresh(shop, state, prompt), False
        else:
            shop.log.notice("The same failure came back: trying another approach.")
            instruction = shop.runtime.cast.words("other_approach")
            prompt = replace(
                prompt, instruction=instruction, temperature=max(phase.temperature or 0, _FRESH_TEMPERATURE)
            )
    existing, entry = texts_of(shop.files(state.head)), state.plan.app.entry
    paths = list(app_sources(shop.files(state.head))) or [entry]
    prompt = replace(prompt, grammar=shop.runtime.cast.words("grammar_files", paths=paths, diagnose=diagnose))

    def parse(reply: str) -> dict[str, str]:
        files = changed_files_in(reply, existing, entry if entry in existing or not shop.changing else "")
        _refuse_forbidden(shop, state, phase, files)
        if shop.changing or state.task:
            refuse_silent_drops(files, texts_of(shop.base_files) if shop.changing else existing, state.plan.spec, reply)
        return files

    def write(number: int) -> dict[str, str]:
        return _answer(shop, phase, prompt if number == 1 else _rival(shop, phase, prompt, number), parse)

    cases = shop.cases(state) if phase.drafts > 1 and not state.written and state.task is None else []
    try:
        files = (
            Contest(shop, state, cases).run(write, phase.drafts, phase.role, _subject(state, phase))
            if cases
            else write(1)
        )
    finally:
        if "findings" in prompt.sections:
            state.answered, state.findings = state.findings, []
    shop.commit(state, files, phase.role, _subject(state, phase))
    state.written = list(dict.fromkeys([*state.written, *files]))
    state.attempt = Attempt(role=phase.role, is_repair=is_repair)
    if files:
        state.holds = None
    elif "findings" in prompt.sections:
        state.caveats.append(
            f"A review finding stays open, as the {phase.role} changed nothing: {state.answered[0].problem}"
        )


def _rival(shop: Workshop, phase: Phase, first: Prompt, number: int) -> Prompt:
    """Each way of asking has its own blind spots, so the drafts take turns among several."""
    approach = shop.runtime.cast.words("approach", number=number)
    # A slip in the notes would otherwise reach every draft.
    sections = {name: section for name, section in first.sections.items() if name != "notes" or number % 2}
    usual = shop.team.roles[phase.role].temperature if first.temperature is None else first.temperature
    return replace(
        first,
        key=f"{first.key}-{number}",
        sections=sections,
        form=f"{first.form}\n{approach}".strip(),
        temperature=None if usual is None else max(usual, _FRESH_TEMPERATURE),  # None leaves it to the server.
    )


def _afresh(shop: Workshop, state: State, prompt: Prompt) -> Prompt:
    """The first draft's prompt, with the failures. A change goes back to the user's code for it."""
    shop.log.notice("The same failure came back: drafting afresh.")
    cast = shop.runtime.cast
    first = next(phase for phase in shop.team.phases if phase.produces == "files")
    sections, edits = {name: section for name, section in prompt.sections.items() if name != "files"}, False
    if shop.changing:
        originals = {path: shop.base_files.get(path) for path in state.written}
        shop.commit(state, originals, "devteam", "Take back a change that led nowhere")
        overview = shop.overview(state, "")
        sections["files"], edits = overview.contents, overview.has_large_file
    return replace(
        prompt,
        instruction=cast.words("draft_afresh", first_instruction=cast.instruction(first)),
        form=cast.words("form_files", edits=edits, diagnose=False),
        sections=sections,
        temperature=_FRESH_TEMPERATURE,
    )


def _is_protected(shop: Workshop, state: State, path: str) -> bool:
    given_test = path in shop.base_files and is_test_path(path)
    return given_test or path in state.plan.own_paths or (path == SPEC_FILE and not shop.changing)


def _refuse_forbidden(shop: Workshop, state: State, phase: Phase, files: dict[str, str]) -> None:
    current = shop.files(state.head)
    ignored = {*shop.repository.ignored(files), *filter(is_secret_path, files)} if shop.changing else set()
    for path in files:
        if not may_write(path, shop.team.roles[phase.role].writes):
            raise UnusableReply("forbidden", f"You may not write {path}. Send your reply again without that file.")
        # The checks would run without such a file, and it would then land in the user's project untested.
        rigs_tests = shop.changing and steers_tests(path) and not path.endswith(("pyproject.toml", "setup.cfg"))
        if phase.produces != "checks" and (rigs_tests or _is_protected(shop, state, path)):
            raise UnusableReply("forbidden", f"{path} is evidence and cannot be edited. Change the code instead.")
        if path in ignored or (path in current and current[path].text is None):
            raise UnusableReply("forbidden", f"{path} is ignored, binary or a link, and cannot be written.")


def _checks(shop: Workshop, state: State, phase: Phase) -> None:
    plan = state.plan
    taken = {*shop.files(state.head), *plan.own_paths} - set(shop.job.update_tests)

    def parse(reply: str) -> tuple[list[Session], dict[str, str]]:
        sessions = list(filter(is_well_quoted, sessions_in(reply, plan.app).sessions[:_MOST_SESSIONS]))
        files = tester_files_in(reply, plan.app, shop.job.update_tests, required=not sessions)
        _refuse_forbidden(shop, state, phase, files)
        files = {
            unused_path(path, taken): text
            for path, text in files.items()
            if path not in taken or is_runnable_test(path)
        }
        refuse_clashes(files, shop.files(state.head))
        return sessions, files

    grammar = shop.runtime.cast.words("grammar_checks")
    sessions, files = _answer(shop, phase, replace(_prompt(shop, state, phase), grammar=grammar), parse)
    known = [session for _, _, session in plan.numbered_sessions()]
    sessions = [session for at, session in enumerate(sessions) if session not in known + sessions[:at]]
    plan.test_files |= files
    if sessions:
        plan.sessions[unused_path("tests/test_checks.py", taken | plan.own_paths)] = sessions
    shop.ship_tests(state, phase.role, _subject(state, phase))
    state.holds = None


def _review(shop: Workshop, state: State, phase: Phase) -> None:
    prompt = replace(
        _prompt(shop, state, phase), schema=json_schema(Remarks), grammar=shop.runtime.cast.words("grammar_findings")
    )

    def parse(reply: str) -> Remarks:
        approves = phase.marker and '"findings"' not in reply and f"{phase.marker} finished".lower() in reply.lower()
        return Remarks(findings=[]) if approves else parse_json(Remarks, reply)

    review = _answer(shop, phase, prompt, parse)
    texts = shop.visible_texts(state)
    findings = [
        found for found in review.findings if is_quoted(found.quote, texts.get(found.path.removeprefix("./"), ""))
    ]
    if dropped := len(review.findings) - len(findings):
        shop.log.notice(f"Dropped {dropped} of the {phase.role}'s findings: the quoted code is not in the file.")
    # A second reviewer adds to the first.
    others_agree = any(commit == state.head for role, commit in state.reviewed.items() if role != phase.role)
    state.findings = (state.findings if others_agree else []) + findings
    state.reviewed[phase.role], state.answered = state.head, []
    shop.log.notice("\n".join(f"{f.path}: {f.problem}" for f in findings) or f"The {phase.role} has nothing to say.")


def _tasks(shop: Workshop, state: State, phase: Phase) -> None:
    def parse(reply: str) -> list[Task]:
        planned = parse_json(_Tasks, reply).tasks
        if not 1 <= len(planned) <= _MOST_TASKS:
            raise UnusableReply("json", f"Give between 1 and {_MOST_TASKS} tasks.")
        return [Task(title=" ".join(task.title.split()).rstrip("."), goal=task.goal) for task in planned]

    state.tasks = _answer(shop, phase, replace(_prompt(shop, state, phase), schema=json_schema(_Tasks)), parse)
    listing = "".join(f"{number}. {task.title}: {task.goal}\n" for number, task in enumerate(state.tasks, start=1))
    shop.log.notice(listing.strip())
    if not shop.changing:
        shop.commit(state, {"docs/tasks.md": listing}, phase.role, _subject(state, phase))


def _subject(state: State, phase: Phase) -> str:
    name = phase.phase.replace("_", " ").capitalize()
    about = state.tasks[state.task].title if state.task is not None else title_of(state.plan.spec)
    return f"{name}: {about}"
