"""A failing test of the tester's gets one fresh call, which sees the spec and the test but never the code."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import BaseModel

from devteam.agent.agent import Agent
from devteam.agent.answers import at_most
from devteam.agent.prompt import Prompt
from devteam.chain.state import State
from devteam.chain.workshop import Workshop
from devteam.checks.examples import NOT_RUN, STDERR_HEADING
from devteam.checks.sessions import Command, command_of
from devteam.run.errors import UnusableReply
from devteam.run.events import Disputed
from devteam.run.result import Check, Dispute
from devteam.run.text import is_quoted, shorten

_FEWEST_QUOTED_WORDS = 3
_ATTEMPTS = 2


class Ruling(BaseModel):
    quote: str
    reason: str
    verdict: Literal["right", "wrong"]


class Prediction(BaseModel):
    # In the order of writing. A small model that quotes first follows its quote, even where that does not apply.
    reason: str
    output: Annotated[str, at_most(600)]
    exit_code: int
    quote: str

    def as_result_of(self, line: str) -> Command:
        command = command_of(line, self.output.strip("\n"))
        command.exit_code = command.exit_code or self.exit_code
        return command


def predict(shop: Workshop, state: State, commands: str) -> Prediction:
    """What the judge expects of the last of these commands."""
    judge = shop.runtime.cast[shop.team.judge or ""]
    instruction = judge.cast.words("predict", commands=commands)
    prompt = replace(_question(shop, state, instruction), grammar=judge.cast.words("grammar_predict"))
    return judge.ask_for(Prediction, prompt, _ATTEMPTS)


def weigh(shop: Workshop, state: State, failing: list[Check]) -> None:
    if not shop.team.judge:
        return
    judge, plan = shop.runtime.cast[shop.team.judge], state.plan
    for check in failing:
        if check.kind != "test" or check.crashed or check.id in plan.disputed or NOT_RUN in check.actual:
            continue
        objection = None
        with suppress(UnusableReply):
            objection = _objection(shop, state, judge, check)
        quote = objection.quote if objection else ""
        if objection and len(quote.split()) >= _FEWEST_QUOTED_WORDS and is_quoted(quote, plan.spec):
            test = shorten(check.expected or check.source, 1_000)
            plan.disputed[check.id] = Dispute(id=check.id, test=test, quote=quote, reason=objection.reason)
            shop.log.emit(Disputed(dispute=plan.disputed[check.id]))


def _objection(shop: Workshop, state: State, judge: Agent, check: Check) -> Ruling | Prediction | None:
    example = state.plan.examples_by_id().get(check.id, [])
    if not example or any(command.outcome for command in example[:-1]):
        ruling = judge.ask_for(Ruling, _question(shop, state, judge.cast.words("dispute", check=check)), _ATTEMPTS)
        return ruling if ruling.verdict == "wrong" else None
    # Shown the tester's answer, a model tends to agree with it. So it works out its own, and code compares them.
    tested = example[-1]
    prediction = predict(shop, state, check.source.removesuffix(tested.transcript) + tested.typed)
    expected, words = tested.words, prediction.as_result_of(tested.line).words
    happened = check.actual.partition(STDERR_HEADING)[0].split()
    # The judge can be wrong too. Against an output that the spec spells out, it needs the app on its side.
    is_computed = bool(tested.stdout) and not is_quoted(tested.stdout, state.plan.spec)
    return prediction if words != expected and (is_computed or happened[-len(words) :] == words) else None


def _question(shop: Workshop, state: State, instruction: str) -> Prompt:
    # The key is the question's and not the step's: asking until the answer suits would wear any test down.
    key = hashlib.sha256(f"{state.plan.spec}{instruction}".encode(errors="replace")).hexdigest()[:12]
    return replace(shop.prompt(state, "dispute", instruction), key=f"dispute-{key}", with_persona=False)
