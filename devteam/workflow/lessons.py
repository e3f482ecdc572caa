"""What a run leaves in memory: lessons from its mistakes, notes on its project, and credit for what it recalled."""

import re
from contextlib import suppress
from difflib import SequenceMatcher

from pydantic import BaseModel

from devteam.agent.agent import Agent, failure_text
from devteam.agent.answers import notes_in
from devteam.agent.dialogue import is_repeat
from devteam.agent.prompt import Prompt, Section, cut_to_fit
from devteam.agent.reflection import reflect_if_due
from devteam.agent.tools.toolbox import final_reply_in
from devteam.core.errors import BudgetReached, Unavailable, UnusableReply
from devteam.core.events import Called, Recalled
from devteam.core.fences import fence
from devteam.core.text import shorten
from devteam.memory.store import GENERAL, Record
from devteam.spec.reading import title_of
from devteam.team.profiles import limits_of
from devteam.workflow.context import StepContext
from devteam.workflow.state import FixedCheck, Mistake
from devteam.workspace.repository import PLAIN_DIFF
from devteam.workspace.source import app_sources, defined_names

_MOST_LESSONS, _MOST_NOTES, _LONGEST_LESSON, _COPIED_CHARACTERS = 2, 3, 300, 40
_SOURCES = {
    "dispute": "a disputed test",
    "survivors": "planted bugs that its first tests missed",
    "finding": "a finding that was dismissed",
    "rules": "rules that its first design missed",
}
_ERROR_TEXT = re.compile(r"Traceback|File \".*\", line \d|^\w*(Error|Exception):|```")


class Lesson(BaseModel):
    lesson: str


def learn(context: StepContext, *, passed: bool) -> None:
    agents, state = context.agents, context.state
    # A draft's advice is blamed only if the work came right without it.
    helped = dict.fromkeys(state.repair.doubted if passed else (), False) | state.repair.helped
    for lesson, has_helped in helped.items():
        agents.memory.credit([lesson], context.run.record.id, has_helped)
    passing = context.evaluate().passing
    repairs = [repair for repair in state.repair.fixed if repair.check in passing and agents[repair.role].learns]
    mistakes = [one for one in [*_disputed(context), *state.mistakes] if one.role and agents[one.role].learns]
    if context.project.base:  # A few lines of one project's code, out of their context, teach nothing general.
        mistakes = [one for one in mistakes if one.kind not in ("survivors", "rules")]
    try:
        for repair in repairs[:_MOST_LESSONS]:
            with suppress(UnusableReply):
                _learn_from_repair(context, repair)
        for mistake in {(mistake.role, mistake.kind): mistake for mistake in reversed(mistakes)}.values():
            with suppress(UnusableReply):
                _learn_from_mistake(context, mistake)
        for role in dict.fromkeys([*(repair.role for repair in repairs), *(mistake.role for mistake in mistakes)]):
            reflect_if_due(agents[role], state.call_prefix)
    except (BudgetReached, Unavailable) as error:
        # The verdict is in, and does not depend on this.
        context.log.notice(f"No lesson was drawn from this run. {error}", warning=True)


def _disputed(context: StepContext) -> list[Mistake]:
    testers = [phase.role for phase in context.team.phases if phase.produces == "checks"]
    return [
        Mistake(role=role, kind="dispute", text=context.agents[role].render("slip_dispute", dispute=one), cue=one.quote)
        for one in context.evaluate().disputes
        for role in testers[:1]
    ]


def _learn_from_repair(context: StepContext, repair: FixedCheck) -> None:
    agent = context.agents[repair.role]
    check = next((c for c in context.evaluate_earlier(repair.before).checks if c.id == repair.check), None)
    if check is None:
        return
    options = (*PLAIN_DIFF, "--unified=1")
    diff = context.project.repository.text("diff", *options, repair.before, repair.after)
    changes = "\n".join(line for line in diff.split("\n") if not line.startswith(("diff ", "index ", "--- ", "+++ ")))
    sections = {"failures": cut_to_fit(shorten(failure_text(agent, check), 800))}
    instruction = agent.render("lesson", diff=fence(shorten(changes, 1_500), "diff"))
    if text := _lesson(context, agent, check.id, instruction, sections, check.rendered().actual):
        source = f"`{check.title}` failed at {repair.before[:8]} and passed at {repair.after[:8]}"
        lesson = Record(owner=repair.role, text=text, cue=check.failure, recalled_by="failure", sources=[source])
        _keep(context, lesson, importance=7 if check.from_user else 6)


def _learn_from_mistake(context: StepContext, mistake: Mistake) -> None:
    agent = context.agents[mistake.role]
    instruction = agent.render("lesson_from_slip", slip=shorten(mistake.text, 3_000))
    if text := _lesson(context, agent, f"{mistake.role}-{mistake.kind}", instruction, {}, ""):
        source = f"{_SOURCES[mistake.kind]} in run {context.run.record.id}"
        _keep(context, Record(owner=mistake.role, text=text, cue=mistake.cue[:500], sources=[source]), importance=6)


def _lesson(
    context: StepContext, agent: Agent, key: str, instruction: str, sections: dict[str, Section], output: str
) -> str | None:
    """Asks for a lesson. None if the reply is no advice, copies a check's `output`, or repeats a recalled memory."""
    introduction = agent.render("context")
    prompt = Prompt(f"lesson-{key}", "lesson", introduction, instruction, sections=sections, with_persona=False)
    text = " ".join(agent.ask_for(Lesson, prompt, 1).lesson.split())
    is_copied = SequenceMatcher(None, text, output, autojunk=False).find_longest_match().size >= _COPIED_CHARACTERS
    recalled = [known for event in context.log.of(Recalled) for known in event.records.values()]
    is_advice = len(text.split()) > 3 and len(text) <= _LONGEST_LESSON and not _ERROR_TEXT.search(text)
    return text if is_advice and not is_copied and not is_repeat(text, recalled) else None


def _keep(context: StepContext, lesson: Record, importance: int) -> None:
    memory = context.agents.memory
    lesson.project = memory.project if _names_the_project(context, lesson.text) else GENERAL
    lesson.importance = importance
    if memory.remember(lesson):
        context.log.notice(f"The {lesson.owner} learned: {lesson.text}")


def keep_project_notes(context: StepContext) -> None:
    """Each role keeps where the change was made, which costs no call, and what its replies asked to remember."""
    agents, state = context.agents, context.state
    where = {
        "title": title_of(state.evidence.spec),
        "paths": state.written[:5],
        "tests": list(state.evidence.tests.files)[:3],
    }
    for role in dict.fromkeys(phase.role for phase in context.team.phases if phase.produces != "findings"):
        if not agents[role].learns or not limits_of(agents[role].role).takes_project_notes:
            continue
        calls = [call for call in context.log.of(Called) if call.role == role]
        replies = [(final_reply_in(call.tool_calls[-1]) or "") if call.tool_calls else call.reply for call in calls]
        own = [note for reply in replies for note in notes_in(reply) if len(note) <= _LONGEST_LESSON][:_MOST_NOTES]
        for text in [agents[role].render("project_note", **where), *own]:
            note = Record(owner=role, project=agents.memory.project, kind="note", text=text[:4_000], importance=1)
            note.recalled_by, note.sources = "project", [f"the change in run {context.run.record.id}"]
            agents.memory.remember(note)
        for text in own:
            context.log.notice(f"The {role} noted: {text}")


def _names_the_project(context: StepContext, text: str) -> bool:
    """What was learned in someone's own codebase stays with it, as does a lesson about this app's names."""
    sources = app_sources(context.files)
    defined = {name for source in sources.values() for name in defined_names(source)}
    names = {name for name in defined if not (name.isalpha() and name.islower())} | (sources.keys() - {"main.py"})
    return bool(context.project.base) or any(name in text for name in names if not name.startswith("__"))
