"""The steps of an interactive run. Each question is a LangGraph interrupt, so it survives a restart."""

from contextlib import suppress

from devteam.agent.answers import parse_text
from devteam.agent.reflection import Questions
from devteam.core.errors import UnusableReply
from devteam.core.fences import fence
from devteam.core.result import Question, is_yes
from devteam.memory.store import Record
from devteam.spec.examples.transcripts import sessions_in
from devteam.spec.sessions import transcript
from devteam.workflow import repair
from devteam.workflow.context import StepContext
from devteam.workflow.prompt_context import question_for
from devteam.workflow.runner import ask_person
from devteam.workflow.state import DraftState, FindingsState

_MOST_QUESTIONS = 3
_FEEDBACK_IMPORTANCE = 8
_APPROVED = "\n## Approved examples\n\n"


def clarify(context: StepContext) -> None:
    designer = context.agents[context.team.phases[0].role]
    questions: list[str] = []
    with suppress(UnusableReply):
        questions = designer.ask_for(Questions, question_for(context, designer, "clarify")).questions[:_MOST_QUESTIONS]
    hint = "Enter leaves it to the team"
    answers = {text: ask_person(Question(kind="clarify", text=text, hint=hint)) for text in questions}
    if lines := [f"- {question} {answer}" for question, answer in answers.items() if answer]:
        _amend(context, "\n## Answers\n\n" + "\n".join(lines) + "\n", "Add the user's answers")


def approve(context: StepContext) -> None:
    state, designer, proposal = context.state, context.agents[context.team.phases[0].role], ""
    with suppress(UnusableReply):
        proposal = designer.ask(question_for(context, designer, "propose_examples"), parse_text)
    sessions = [s for s in sessions_in(proposal, state.evidence.app).sessions if s not in state.evidence.user.examples]
    examples = "\n\n".join(fence(transcript([c for example in s for c in example]), "console") for s in sessions)
    text = "\n\n".join(filter(None, [*state.notes.values(), examples and f"Proposed examples:\n{examples}"]))
    hint = "y approves, n goes on without these examples, or say what to change"
    while not (answer := ask_person(Question(kind="approve", text=text or state.evidence.spec, hint=hint))):
        pass  # A stray Enter must not turn a model's examples into the user's.
    state.revise = not is_yes(answer) and answer.lower() not in ("n", "no")
    if state.revise:
        _take_feedback(context, answer, designer.name)
    elif is_yes(answer) and examples:
        _amend(context, f"{_APPROVED}{examples}\n", "Add the examples that the user approved")


def settle_questions(context: StepContext) -> None:
    """Without a user to ask, the answers that the team chose stand."""
    lines = []
    for question in context.state.rivalry.questions if context.target.is_interactive else []:
        numbered = {str(number): option for number, option in enumerate(question.options, start=1)}
        text = "\n".join([question.text, question.input.strip(), *(f"{n}. {option}" for n, option in numbered.items())])
        hint = f"1, 2, or say what it should be; Enter takes {question.options.index(question.chosen) + 1}"
        if answer := ask_person(Question(kind="choice", text=text, hint=hint)):
            question.chosen = numbered.get(answer, answer)
            lines.append(f"- {question.text} The answer: {question.chosen}")
    if lines:
        _amend(context, "\n## Answers\n\n" + "\n".join(lines) + "\n", "Add the user's answers")


def collect_feedback(context: StepContext) -> None:
    state, evidence = context.state, context.evidence
    state.revise = False
    if not state.written or state.abandoned:
        return
    report = context.evaluate()
    project = context.project
    where = f"on the branch {project.branch.name}" if project.base else f"in {context.run.folder.directory}"
    text = f"{len(report.passing)} of {len(report.standing)} checks hold. The code is {where}."
    answer = ask_person(Question(kind="feedback", text=text, hint="Enter ends, or say what to change"))
    state.revise = bool(answer) and not is_yes(answer)
    if not state.revise:
        return
    # The tests so far may demand what the person has just rejected. They are written and approved anew.
    outdated = (evidence.own_paths - {evidence.user.examples_file}) - context.project.base_files.keys()
    before, marker, after = evidence.spec.partition(_APPROVED)
    if marker:
        evidence.spec = before + "".join(after.partition("\n## ")[1:])
    kept = {path: text for path, text in evidence.tests.files.items() if path not in outdated}
    evidence.tests = evidence.tests.replace(files=kept, sessions={}, disputed={}, excused={}, traces={}, labels={})
    state.drafts, state.findings = DraftState(), FindingsState(dropped=state.findings.dropped)
    removals = dict.fromkeys(outdated | {evidence.user.examples_file})
    context.commit(removals, "user", "Retire the tests from before the feedback")
    repair.start_over(state)
    writers = [phase.role for phase in context.team.phases if phase.produces == "files"]
    _take_feedback(context, answer, (writers or [context.team.phases[0].role])[0])


def _take_feedback(context: StepContext, feedback: str, role: str) -> None:
    agents = context.agents
    if agents[role].remembers:
        lesson = Record(
            owner=role,
            project=agents.memory.project,
            text=feedback[:4_000],
            cue=context.evidence.spec[:400],
            importance=_FEEDBACK_IMPORTANCE,
            sources=[f"feedback in run {context.run.record.id}"],
        )
        agents.memory.remember(lesson)
    _amend(context, f"\n## Feedback, which overrides the text above\n\n{feedback}\n", "Add the user's feedback")


def _amend(context: StepContext, addition: str, message: str) -> None:
    context.target.amend_spec(context, addition, message)
    repair.needs_checking(context.state)
