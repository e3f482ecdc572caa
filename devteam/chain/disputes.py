"""A failing test of the tester's gets one fresh call, which sees the spec and the test but never the code."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import BaseModel

from devteam.agent.agent import Agent
from devteam.agent.answers import at_most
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
    quote: str
    reason: str
    output: Annotated[str, at_most(600)]
    exit_code: int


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
    # The key is the test's and not the step's: asking until the answer suits would wear any test down.
    key = hashlib.sha256(f"{state.plan.spec}{check.id}{check.source}".encode()).hexdigest()[:12]
    prompt = replace(shop.prompt(state, "dispute", ""), key=f"dispute-{key}", with_persona=False)
    if not example or any(command.outcome for command in example[:-1]):
        instruction = judge.cast.words("dispute", check=check)
        ruling = judge.ask_for(Ruling, replace(prompt, instruction=instruction), _ATTEMPTS)
        return ruling if ruling.verdict == "wrong" else None
    # Shown the tester's answer, a model tends to agree with it. So it works out its own, and code compares them.
    tested = example[-1]
    commands = check.source.removesuffix(tested.transcript) + Command(line=tested.line).transcript
    instruction = judge.cast.words("predict", commands=commands)
    prediction = judge.ask_for(Prediction, replace(prompt, instruction=instruction), _ATTEMPTS)
    predicted = command_of(tested.line, prediction.output.strip("\n"))
    predicted.exit_code = predicted.exit_code or prediction.exit_code
    # By words, since line breaks seldom survive a model's JSON.
    expected, words = tested.transcript.split(), predicted.transcript.split()
    happened = check.actual.partition(STDERR_HEADING)[0].split()
    # The judge can be wrong too. Against an output that the spec spells out, it needs the app on its side.
    is_computed = bool(tested.stdout) and not is_quoted(tested.stdout, state.plan.spec)
    return prediction if words != expected and (is_computed or happened[-len(words) :] == words) else None
