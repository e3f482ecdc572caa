"""Two questions for a fresh call. Is a change in behaviour intended? And what should new code give?"""

import re
from contextlib import suppress
from typing import Annotated

from pydantic import BaseModel

from devteam.agent.agent import Agent
from devteam.agent.answers import at_most
from devteam.agent.prompt import Prompt, cut_to_fit
from devteam.core.errors import UnusableReply
from devteam.core.result import Finding
from devteam.core.text import is_quoted, shorten
from devteam.review.context import ReviewContext
from devteam.review.expectations import Expectation
from devteam.review.findings import fingerprint
from devteam.team.schema import Phase
from devteam.workspace.paths import SOURCE_SUFFIXES, is_test_path
from devteam.workspace.source import documentation, signatures

_FEWEST_WORDS, _ATTEMPTS = 3, 2


class Intent(BaseModel):
    reason: Annotated[str, at_most(400)]
    intended: bool
    quote: Annotated[str, at_most(300)]


class Derived(BaseModel):
    reason: Annotated[str, at_most(500)]
    value: Annotated[str, at_most(400)]


def words_that_intend(context: ReviewContext, head: str, phase: Phase, finding: Finding) -> str:
    """Empty unless the change's own description, documents or tests show that it means this."""
    agent, stated = _judge(context, phase), _stated_by_the_change(context, head)
    instruction = agent.render("intent", finding=finding)
    prompt = _question(context, agent, "intent", instruction, stated)
    with suppress(UnusableReply):
        answer = agent.ask_for(Intent, prompt, _ATTEMPTS)
        quote = re.sub(r"(?m)^\+", "", answer.quote)
        is_backed = any(is_quoted(quote, source) for source in (context.description, stated))
        return quote if answer.intended and is_backed and len(re.findall(r"\w+", quote)) >= _FEWEST_WORDS else ""
    return ""


def derived_value(context: ReviewContext, head: str, phase: Phase, path: str, asked: Expectation) -> str | None:
    """From the names and the documentation alone."""
    agent, source = _judge(context, phase), context.text(head, path)
    material = "\n".join([*signatures(source), "", *documentation(path, source)])
    instruction = agent.render("derive", setup=asked.setup, expression=asked.expression)
    with suppress(UnusableReply):
        return agent.ask_for(Derived, _question(context, agent, "derive", instruction, material), _ATTEMPTS).value
    return None


def _judge(context: ReviewContext, phase: Phase) -> Agent:
    return context.run.agents[context.run.team.judge or phase.role]


def _question(context: ReviewContext, agent: Agent, name: str, instruction: str, material: str) -> Prompt:
    introduction = agent.render("review_context", description=context.description, change="")
    sections = {"background": cut_to_fit(context.conventions), "notes": cut_to_fit(material.strip())}
    key = f"{name}-{fingerprint(instruction, material)}"
    return Prompt(key, name, introduction, instruction, sections=sections, with_persona=False)


def _stated_by_the_change(context: ReviewContext, head: str) -> str:
    """What it adds to documents, tests, docstrings and comments. Code cannot vouch for itself."""
    parts = []
    for change in context.diff(head).files.values():
        source = context.text(head, change.path)
        lines = source.split("\n")
        added = [lines[number - 1] for edit in change.edits for number in edit.new if number <= len(lines)]
        if change.path.endswith(SOURCE_SUFFIXES) and not is_test_path(change.path):
            said = "\n".join(documentation(change.path, source, with_remarks=True))
            added = [line for line in added if len(words := line.strip(" \t\"'#/*")) > 2 and words in said]
        if added:
            parts.append(f"Added to {change.path}:\n{shorten(chr(10).join(added), 6_000)}")
    return "\n\n".join(parts)
