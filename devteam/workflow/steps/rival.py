"""The `rival` step: a second programmer solves the task apart, and the two solutions are compared.

Where both pass the evidence and still differ, the request is silent. The project's conventions decide if they can, and
else the point becomes a question for the user.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import BaseModel

from devteam.agent.answers import at_most
from devteam.checks.comparison.compare import Comparer, with_tests_of
from devteam.checks.comparison.found import text_for_a_role
from devteam.checks.comparison.runner import Version
from devteam.checks.evidence import TeamTests
from devteam.core.errors import UnusableReply
from devteam.core.result import Difference, OpenQuestion
from devteam.core.text import is_backed, shorten
from devteam.reviewing.findings import fingerprint
from devteam.spec.request_kind import kind_of_request
from devteam.team.chain import Phase, Rival
from devteam.workflow.context import StepContext
from devteam.workflow.state import Rivalry, State
from devteam.workflow.steps import runs
from devteam.workflow.steps.code import write_code
from devteam.workspace.repository import texts_of

_MOST_QUESTIONS, _LINES_AROUND = 3, 8


class Point(BaseModel):
    number: int
    question: Annotated[str, at_most(200)]
    reason: Annotated[str, at_most(300)]
    better: Literal["before", "after"]
    quote: Annotated[str, at_most(300)] = ""


class Points(BaseModel):
    points: list[Point]


@runs(Rival)
def compare_with_rival(context: StepContext, step: Rival) -> None:
    state, project, request = context.state, context.project, context.evidence.spec
    state.rivalry = Rivalry()
    is_ready = state.written and state.repair.holds and context.run.settings.compare_seconds
    if not (project.base and request and kind_of_request(request) == "new-behaviour" and is_ready):
        context.log.notice("Skipped. It needs a change for new behaviour that passes, and time to compare.")
        return
    if not (rival := _solve_apart(context, step.rival)):
        state.caveats.append("A second solution did not pass, so it raised no question.")
        return
    check, evidence = project.gate.behaviour, context.evidence
    rival.evidence.tests = evidence.tests  # Their calls are the best inputs.
    versions = [
        Version(project.base, check.public(evidence, with_tests_of(context.files, one.files)), one.evidence)
        for one in (context, rival)
    ]
    earlier = evidence.behaviour.comparison.found if evidence.behaviour.comparison else []
    comparer = Comparer(project.evaluator, versions[0], versions[1], context.log)
    comparison = comparer.run(evidence.behaviour.probes, earlier)
    outcome = comparison.describe() if comparison.changes_code else "They have the same code."
    context.log.notice(f"Two solutions were compared. {outcome}")
    # A name that only one of them has says nothing about the request.
    found = [one for one in comparison.found if one.difference.is_promised and not one.lacks_a_name]
    if found:
        try:
            _weigh(context, rival, [one.difference for one in found])
        except UnusableReply as refusal:
            state.caveats.append(f"Two solutions differ, but nobody put that into questions. {refusal}")


def _solve_apart(context: StepContext, role: str) -> StepContext | None:
    """The rival gets the request alone, as the design and the tester's tests would settle what it leaves open.

    One model would make the same guesses twice, so the role's `rival` words ask for a wider reading than the first
    solution took. It must pass the user's evidence, after at most one repair. Its commits move no branch.
    """
    state, project = context.state, context.project
    target = context.target.for_branch(context.run)
    target.project.evaluator, target.project.gate = project.evaluator, project.gate
    evidence = state.evidence.model_copy(update={"tests": TeamTests()})
    rival = StepContext(target, State(evidence=evidence, head=state.head, branch=f"{state.call_prefix}."))
    rival.state.packages.answers = state.packages.answers
    undone = [*state.written, *(state.evidence.own_paths - evidence.own_paths)]
    rival.commit({path: project.base_files.get(path) for path in undone}, "devteam", "Start a second solution")
    wide_reading = context.team.roles[role].phases.get("rival")
    for name, words in (("code", wide_reading), ("fix", None)):
        rival.state.step += 1
        with suppress(UnusableReply):
            write_code(rival, Phase(phase=name, role=role, produces="files", prompt=words))
        target.settle_packages(rival)
        rival.state.repair.holds = not project.evaluator.evaluate(rival.evidence, rival.files, selects=True).failing
        if rival.state.written and rival.state.repair.holds:
            project.branch.set_aside(rival.state.head, f"rival-{state.call_prefix}")
            return rival
    return None


def _weigh(context: StepContext, rival: StepContext, differences: list[Difference]) -> None:
    state, project = context.state, context.project
    judge = context.agents[context.team.judge or context.team.phases[0].role]
    instruction = judge.render("questions", differences=list(map(text_for_a_role, differences)), most=_MOST_QUESTIONS)
    diff = context.shown_diff(state.head, rival.state.head, [*state.written, *rival.state.written], _LINES_AROUND)
    key = f"questions-{fingerprint(instruction)}"  # A resumed step may find other differences.
    prompt = context.question(judge, key, "questions", "", diff=diff, notes="\n\n".join(state.notes.values()))
    scratch = context.scratch_for(Phase(phase="questions", role=judge.name))
    points = judge.ask_for(Points, replace(prompt, form=instruction, scratch=scratch)).points
    sources = [context.evidence.spec, *texts_of(project.for_prompts(project.base_files)).values()]
    for point in {point.number: point for point in points if 0 < point.number <= len(differences)}.values():
        difference = differences[point.number - 1]
        question = OpenQuestion(
            text=" ".join(shorten(point.question, 300).split()),
            input=difference.snippet,
            options=[difference.before, difference.after],
            chosen=difference.before if point.better == "before" else difference.after,
        )
        if is_backed(point.quote, sources):
            context.log.notice(f'{question.text} The project decides for {question.chosen}: "{point.quote}"')
            if point.better == "after":  # A test of what stays would only pin behaviour that nobody asked about.
                state.rivalry.decided.append(question)
        elif len(state.rivalry.questions) < _MOST_QUESTIONS:
            state.rivalry.questions.append(question)
