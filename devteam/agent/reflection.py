"""Once enough has happened, a role asks itself questions, looks back, and keeps insights that cite their records."""

from contextlib import suppress

from pydantic import BaseModel

from devteam.agent.agent import Agent
from devteam.agent.prompt import Prompt, newest_that_fit
from devteam.memory.exchange import citation
from devteam.memory.store import GENERAL, Record
from devteam.run.errors import UnusableReply

_MOST_QUESTIONS = _MOST_INSIGHTS = 3
_INSIGHT_IMPORTANCE = 8


class Questions(BaseModel):
    questions: list[str]


class Insight(BaseModel):
    insight: str
    because: list[int]


class Insights(BaseModel):
    insights: list[Insight]


def reflect_if_due(agent: Agent, key: str) -> None:
    """General and project records are reflected on apart, so that no insight carries one project into another."""
    memory = agent.cast.memory
    for project in dict.fromkeys((GENERAL, memory.project)) if agent.remembers else ():
        if recent := memory.due_for_reflection(agent.name, project):
            with suppress(UnusableReply):  # Marked all the same, or each later run would pay for another try.
                _reflect(agent, f"{key}/reflect-{agent.name}-{bool(project)}", project, recent)
            memory.mark_reflected(recent)


def _reflect(agent: Agent, key: str, project: str, recent: list[Record]) -> None:
    cast = agent.cast

    def prompt(name: str, records: list[Record], questions: list[str]) -> Prompt:
        lines = [f"{record.id}. {' '.join(record.text.split())}" for record in records]
        instruction = cast.words(name, questions=questions)
        sections = {"notes": newest_that_fit(lines, "\n")}
        return Prompt(f"{key}/{name}", "reflect", cast.words("reflect_context"), instruction, sections=sections)

    questions = agent.ask_for(Questions, prompt("reflect_questions", recent, []), 2).questions[:_MOST_QUESTIONS]
    found = {r.id: r for question in questions for r in cast.memory.recall(agent.name, question, project=project)}
    if not found:
        return
    answer = agent.ask_for(Insights, prompt("reflect_insights", list(found.values()), questions), 2)
    known = {record.text.strip().lower() for record in found.values()}
    for insight in answer.insights[:_MOST_INSIGHTS]:
        text = insight.insight.strip()[:500]
        sources = [citation(found[number]) for number in dict.fromkeys(insight.because) if number in found]
        if text and sources and text.lower() not in known:
            cast.memory.remember(
                Record(
                    owner=agent.name,
                    project=project,
                    kind="reflection",
                    text=text,
                    importance=_INSIGHT_IMPORTANCE,
                    sources=sources,
                )
            )
