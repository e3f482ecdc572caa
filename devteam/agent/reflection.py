"""Once enough has happened, a role asks itself questions, looks back, and keeps insights that cite their records."""

from typing import Annotated

from pydantic import BaseModel, Field

from devteam.agent.agent import Agent
from devteam.agent.answers import at_most
from devteam.agent.prompt import Prompt, newest_that_fit
from devteam.core.errors import UnusableReply
from devteam.memory.export import citation
from devteam.memory.store import GENERAL, Record

_MOST_QUESTIONS = _MOST_INSIGHTS = 3
_INSIGHT_IMPORTANCE = 8


class Questions(BaseModel):
    questions: list[Annotated[str, at_most(120)]] = Field(json_schema_extra={"maxItems": _MOST_QUESTIONS})


class Insight(BaseModel):
    insight: Annotated[str, at_most(200)]
    because: list[int] = Field(json_schema_extra={"maxItems": 6})


class Insights(BaseModel):
    insights: list[Insight] = Field(json_schema_extra={"maxItems": _MOST_INSIGHTS})


def reflect_if_due(agent: Agent, key: str) -> bool:
    """Returns False if a reply stayed unusable.

    General and project records are reflected on apart, so that no insight carries one project into another.
    """
    if not agent.remembers:
        return True
    memory, usable = agent.agents.memory, True
    for project in dict.fromkeys((GENERAL, memory.project)):
        if recent := memory.due_for_reflection(agent.name, project):
            try:
                _reflect(agent, f"{key}/reflect-{agent.name}-{bool(project)}", project, recent)
            except UnusableReply:
                usable = False
            memory.mark_reflected(recent)  # Even after a failure, or each later run would pay for another try.
    return usable


def _reflect(agent: Agent, key: str, project: str, recent: list[Record]) -> None:
    memory = agent.agents.memory

    def prompt(name: str, records: list[Record], questions: list[str]) -> Prompt:
        lines = [f"{record.id}. {' '.join(record.text.split())}" for record in records]
        instruction = agent.render(name, questions=questions)
        sections = {"notes": newest_that_fit(lines, "\n")}
        return Prompt(f"{key}/{name}", "reflect", agent.render("reflect_context"), instruction, sections=sections)

    questions = agent.ask_for(Questions, prompt("reflect_questions", recent, []), 2).questions[:_MOST_QUESTIONS]
    found = {r.id: r for question in questions for r in memory.recall(agent.name, question, project=project)}
    if not found:
        return
    answer = agent.ask_for(Insights, prompt("reflect_insights", list(found.values()), questions), 2)
    known = {record.text.strip().lower() for record in found.values()}
    for insight in answer.insights[:_MOST_INSIGHTS]:
        text = insight.insight.strip()[:500]
        sources = [citation(found[number]) for number in dict.fromkeys(insight.because) if number in found]
        if text and sources and text.lower() not in known:
            memory.remember(
                Record(
                    owner=agent.name,
                    project=project,
                    kind="reflection",
                    text=text,
                    importance=_INSIGHT_IMPORTANCE,
                    sources=sources,
                )
            )
