"""The steps of an interactive run. Each question is a LangGraph interrupt, so it survives a restart."""

from contextlib import suppress
from dataclasses import replace

from langgraph.types import interrupt

from devteam.agent.answers import parse_text
from devteam.agent.prompt import Prompt
from devteam.agent.reflection import Questions
from devteam.chain.state import State
from devteam.chain.workshop import SPEC_FILE, Workshop
from devteam.checks.sessions import sessions_in, transcript
from devteam.memory.store import Record
from devteam.run.errors import UnusableReply
from devteam.run.result import Question
from devteam.team.schema import Phase
from devteam.workspace.fences import fence

_MOST_QUESTIONS = 3
_FEEDBACK_IMPORTANCE = 8
_APPROVED = "\n## Approved examples\n\n"


def ask(question: Question) -> str:
    return str(interrupt(question.model_dump())["answer"])


def is_yes(answer: str) -> bool:
    return answer.lower().strip(".! ") in ("y", "yes", "ok", "okay")


def clarify(shop: Workshop, state: State) -> None:
    designer = shop.runtime.cast[shop.team.phases[0].role]
    questions: list[str] = []
    with suppress(UnusableReply):
        questions = designer.ask_for(Questions, _prompt(shop, state, "clarify")).questions[:_MOST_QUESTIONS]
    answers = {text: ask(Question(kind="clarify", text=text, hint="Enter leaves it to the team")) for text in questions}
    if lines := [f"- {question} {answer}" for question, answer in answers.items() if answer]:
        _amend(shop, state, "\n## Answers\n\n" + "\n".join(lines) + "\n", "Add the user's answers")


def approve(shop: Workshop, state: State) -> None:
    designer, proposal = shop.runtime.cast[shop.team.phases[0].role], ""
    with suppress(UnusableReply):
        proposal = designer.ask(_prompt(shop, state, "propose_examples"), parse_text)
    sessions = [s for s in sessions_in(proposal, state.plan.app).sessions if s not in state.plan.examples]
    examples = "\n\n".join(fence(transcript([c for example in s for c in example]), "console") for s in sessions)
    text = "\n\n".join(filter(None, [*shop.notes(state).values(), examples and f"Proposed examples:\n{examples}"]))
    hint = "y approves, n goes on without these examples, or say what to change"
    while not (answer := ask(Question(kind="approve", text=text or state.plan.spec, hint=hint))):
        pass  # A stray Enter must not turn a model's examples into the user's.
    state.revise = not is_yes(answer) and answer.lower() not in ("n", "no")
    if state.revise:
        _take_feedback(shop, state, answer, designer.name)
    elif is_yes(answer) and examples:
        _amend(shop, state, f"{_APPROVED}{examples}\n", "Add the examples that the user approved")


def collect_feedback(shop: Workshop, state: State) -> None:
    report = shop.report(state)
    standing = f"{len(report.passing)} of {len(report.standing)} checks hold"
    where = f"on the branch {shop.own_branch}" if shop.changing else f"in {shop.runtime.folder.directory}"
    answer = ask(
        Question(kind="feedback", text=f"{standing}. The code is {where}.", hint="Enter ends, or say what to change")
    )
    state.revise = bool(answer) and not is_yes(answer)
    if not state.revise:
        return
    # The tests so far may demand what the person has just rejected. They are written and approved anew.
    plan = state.plan
    outdated = (plan.own_paths - {plan.examples_file}) - shop.base_files.keys()
    before, marker, after = plan.spec.partition(_APPROVED)
    if marker:
        plan.spec = before + "".join(after.partition("\n## ")[1:])
    plan.sessions, plan.disputed = {}, {}
    plan.test_files = {path: text for path, text in plan.test_files.items() if path not in outdated}
    shop.commit(
        state, dict.fromkeys(outdated | {plan.examples_file}), "user", "Retire the tests from before the feedback"
    )
    state.accepted, state.stalls, state.failures_seen, state.repairs = None, 0, [], []
    writers = [phase.role for phase in shop.team.phases if phase.produces == "files"]
    _take_feedback(shop, state, answer, (writers or [shop.team.phases[0].role])[0])


def _take_feedback(shop: Workshop, state: State, feedback: str, role: str) -> None:
    cast = shop.runtime.cast
    if cast[role].remembers:
        lesson = Record(
            owner=role,
            project=cast.memory.project,
            text=feedback[:4_000],
            cue=shop.job.spec[:400],
            importance=_FEEDBACK_IMPORTANCE,
            sources=[f"feedback in run {shop.runtime.record.id}"],
        )
        cast.memory.remember(lesson)
    _amend(shop, state, f"\n## Feedback, which overrides the text above\n\n{feedback}\n", "Add the user's feedback")


def _amend(shop: Workshop, state: State, addition: str, message: str) -> None:
    state.plan.spec += addition
    state.plan.examples = sessions_in(state.plan.spec, state.plan.app).sessions
    state.holds = None
    if not shop.changing:
        shop.commit(state, {SPEC_FILE: state.plan.spec}, "user", message)
    shop.ship_tests(state, "user", "Add the spec's examples as tests")


def _prompt(shop: Workshop, state: State, name: str) -> Prompt:
    sections = shop.sections(state, Phase(phase=name, role=shop.team.phases[0].role))
    return replace(shop.prompt(state, name, shop.runtime.cast.words(name)), sections=sections)
