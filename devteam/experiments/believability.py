"""Compares each arm's residents with the baseline's, by a judge that is not told which is which."""

import hashlib
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from devteam.agent.agent import Agent, Agents
from devteam.agent.prompt import Prompt
from devteam.core.errors import UnusableReply
from devteam.core.events import Happened, Listener
from devteam.experiments.design import Design
from devteam.experiments.results import Row
from devteam.memory.stream import Memory
from devteam.model.models import Models
from devteam.storage.event_log import EventLog, read_events
from devteam.storage.folder import FOLDER_NAME, RunFolder
from devteam.workflow.record import secrets_of
from devteam.worlds.town.schema import Town


class Preference(BaseModel):
    better: Literal["A", "B"]


def believability(design: Design, rows: list[Row], root: Path, listener: Listener) -> dict[str, list[int]]:
    """By arm, a score for each pair of answers: 1 if the arm's wins in both orders, -1 if the baseline's, else 0."""
    baseline, *others = design.arms
    if not isinstance(baseline.world, Town) or not others:
        return {}
    answers = {(row.arm, row.seed): _answers(root / row.run) for row in rows if not row.error}
    log = EventLog(root / FOLDER_NAME / "judge.jsonl", listener, secrets_of(baseline.team))
    with ExitStack() as resources:
        models, memory = Models(baseline.settings, log, resources), Memory(None, "", baseline.team.memory, log)
        role = baseline.world.role.model_copy(update={"temperature": 0, "prompt": ""})
        judge = Agent("judge", role, Agents(baseline.team, models, memory, log))
        scores: dict[str, list[int]] = {arm.name: [] for arm in others}
        for (name, seed), own in answers.items():
            if name != baseline.name:
                theirs = answers.get((baseline.name, seed), {})
                scores[name] += [_compare(judge, own[asked], theirs[asked]) for asked in theirs if asked in own]
        return scores


def _answers(run: Path) -> dict[tuple[str, str], Happened]:
    """The open interview's answers, by resident and question."""
    events = read_events(RunFolder(run).events)[0]
    return {(e.who, e.facts["question"]): e for e in events if isinstance(e, Happened) and e.what == "answered"}


def _compare(judge: Agent, own: Happened, theirs: Happened) -> int:
    choices = []
    for first, second in ((own, theirs), (theirs, own)):
        instruction = judge.render("judge", name=own.who, first=first.text, second=second.text, **own.facts)
        key = hashlib.sha256(instruction.encode()).hexdigest()[:16]
        prompt = Prompt(key, "judge", judge.render("judge_context"), instruction)
        try:
            choices.append(judge.ask_for(Preference, prompt).better)
        except UnusableReply:
            return 0
    if choices[0] == choices[1]:  # The judge went by the position, and not by the answer.
        return 0
    return 1 if choices[0] == "A" else -1
