"""A failing test of the tester's goes to a judge, who sees the spec, the design and the test, but never the code."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Annotated, Literal

from pydantic import BaseModel

from devteam.agent.agent import Agent
from devteam.agent.answers import at_most
from devteam.agent.prompt import Prompt
from devteam.checks.outcomes import VOLATILE, CheckOutcome
from devteam.checks.selection import without_parameters
from devteam.core.errors import UnusableReply
from devteam.core.events import Disputed
from devteam.core.result import Dispute
from devteam.core.text import is_quoted, shorten
from devteam.spec.sessions import Command, command_of, transcript
from devteam.team.messages import message
from devteam.team.profiles import limits_of
from devteam.workflow.context import StepContext

_FEWEST_QUOTED_WORDS = 3
_ATTEMPTS = 2


class Ruling(BaseModel):
    quote: str
    reason: str
    verdict: Literal["right", "wrong"]


class Prediction(BaseModel):
    # In the order of writing. A model that quotes first follows its quote, even where that does not apply.
    reason: str
    output: Annotated[str, at_most(600)]
    exit_code: int
    quote: str

    def as_result_of(self, line: str) -> Command:
        command = command_of(line, self.output.strip("\n"))
        command.exit_code = command.exit_code or self.exit_code
        return command


def weigh(context: StepContext, failing: list[CheckOutcome]) -> None:
    """Sets aside each test to which the judge objects with words of the spec or the design."""
    if not (context.team.judge and context.evidence.spec):
        return
    evidence, upheld = context.evidence, set[str]()
    for check in failing:
        if without_parameters(check.id) in upheld:  # It fails anyway, so its other cases can wait for the repair.
            continue
        is_testers = check.kind == "test" and check.path in evidence.own_paths
        has_run = all(command.outcome for command in check.commands) and check.cause != "no_server"
        if not (is_testers and has_run) or check.crashed or check.id in evidence.tests.disputed:
            continue
        objection = None
        with suppress(UnusableReply):
            objection = (check.has_raised and _disallowed_input(context, check)) or _objection(context, check)
            if not objection and (reason := context.state.repair.objection):
                objection = _ruling(context, "dispute_objection", check=check.rendered(), reason=reason)
        if objection and _is_backed(context, objection.quote):
            set_aside(context, check, objection.quote, objection.reason)
        else:
            upheld.add(without_parameters(check.id))


def set_aside(context: StepContext, check: CheckOutcome, quote: str, reason: str) -> None:
    """The test stops counting for as long as it fails in this very way."""
    shown, tests = check.rendered(), context.evidence.tests
    dispute = Dispute(id=check.id, test=shorten(shown.expected or shown.source, 1_000), quote=quote, reason=reason)
    context.evidence.tests = tests.replace(
        disputed=tests.disputed | {check.id: dispute}, excused=tests.excused | {check.id: _what_happened(check)}
    )
    context.log.emit(Disputed(dispute=dispute))


def reinstate(context: StepContext) -> None:
    """A test counts again once it passes, or fails in another way than the judge agreed with."""
    tests = context.evidence.tests
    for check in context.evaluate().checks if tests.disputed else ():
        happened = _what_happened(check)
        if check.id in tests.disputed and (check.passed or tests.excused.get(check.id, happened) != happened):
            others = {name: dispute for name, dispute in tests.disputed.items() if name != check.id}
            context.evidence.tests = tests = tests.replace(disputed=others)
            title = shorten(check.title, 200)
            context.log.notice(f"The disputed test `{title}` counts again, as its result has changed.")


def predict(context: StepContext, earlier: list[Command], command: Command) -> Prediction:
    """What the judge expects of `command`, after the `earlier` ones."""
    judge = _judge(context)
    instruction = judge.render("predict", commands=f"{transcript(earlier)}\n{command.typed}".lstrip("\n"))
    prompt = replace(_question(context, instruction), grammar=judge.render("grammar_predict") or None)
    return judge.ask_for(Prediction, prompt, _ATTEMPTS)


def _objection(context: StepContext, check: CheckOutcome) -> Ruling | Prediction | None:
    """The judge can be wrong too, so its own answer must be what the app does."""
    setup = [command.expected for command in check.commands[:-1]]
    if not check.commands or any(command.outcome for command in setup):
        ruling = _ruling(context, "dispute", check=check.rendered())
        is_agreed = ruling and _ruling(context, "dispute_result", check=check.rendered(), reason=ruling.reason)
        return ruling if is_agreed else None
    # Shown the tester's answer, a model tends to agree with it. So it works out its own, and code compares them.
    tested, actual = check.commands[-1].expected, check.commands[-1].actual
    prediction = predict(context, [*check.earlier, *setup], tested)
    predicted = prediction.as_result_of(tested.line).words
    return prediction if actual and predicted == actual.words != tested.words and not check.has_raised else None


def _disallowed_input(context: StepContext, check: CheckOutcome) -> Ruling | None:
    project = context.project
    if project.base and check.id in project.evaluator.evaluate(context.evidence, project.base_files).passing:
        return None  # The project took this input before, whatever the request says.
    return _ruling(context, "dispute_input", check=check.rendered())


def _ruling(context: StepContext, question: str, **values: object) -> Ruling | None:
    """The judge's ruling if it is against the test, and backed by a quote."""
    judge = _judge(context)
    ruling = judge.ask_for(Ruling, _question(context, judge.render(question, **values)), _ATTEMPTS)
    return ruling if ruling.verdict == "wrong" and _is_backed(context, ruling.quote) else None


def _is_backed(context: StepContext, quote: str) -> bool:
    sources = [context.evidence.spec, *([_design(context)] if limits_of(_judge(context).role).judges_by_design else [])]
    return len(quote.split()) >= _FEWEST_QUOTED_WORDS and any(is_quoted(quote, source) for source in sources)


def _what_happened(check: CheckOutcome) -> str:
    """A failure in short, without the lines of a traceback, which change with any edit."""
    errors = [line for line in check.details.split("\n") if line.startswith("E ")][:1]
    return repr([check.error, *(VOLATILE.sub("", line) for line in errors), *(c.actual for c in check.commands)])


def _design(context: StepContext) -> str:
    """The texts that were written before any test or code, and the answers that have settled open points since."""
    first = takewhile(lambda phase: phase.produces == "text", context.team.phases)
    texts = [context.state.notes.get(phase.phase, "") for phase in first]
    if answers := context.state.rivalry.answers:
        texts += [message("differences.answers_prevail"), message("differences.answers", answers=answers)]
    return "\n\n".join(texts).strip()


def _judge(context: StepContext) -> Agent:
    return context.agents[context.team.judge or ""]


def _question(context: StepContext, instruction: str) -> Prompt:
    # The key is the question's and not the step's: asking until the answer suits would wear any test down.
    key = hashlib.sha256(f"{context.evidence.spec}{instruction}".encode()).hexdigest()[:12]
    prompt = context.question(_judge(context), f"dispute-{key}", "dispute", instruction, notes=_design(context))
    return replace(prompt, with_persona=False)
