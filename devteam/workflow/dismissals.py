"""The findings that a review leaves out: those dismissed by a flag, in the pull request, or in an earlier review."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel

from devteam.agent.agent import Agent
from devteam.agent.answers import at_most
from devteam.agent.prompt import Prompt
from devteam.core.errors import Unavailable, UnusableReply
from devteam.core.text import shorten
from devteam.memory.store import Kind, Record
from devteam.reviewing.changeset import Changeset
from devteam.reviewing.findings import fingerprint, lines_by_fingerprint
from devteam.reviewing.hosts.answers import Answers, answers_on
from devteam.reviewing.hosts.events import host_of
from devteam.workflow.record import ReviewJob
from devteam.workflow.run_context import RunContext

_DISMISSAL = re.compile(r"Dismissed finding ([0-9a-f]{16})")
_LONGEST_REASON = 1_000


class Stance(BaseModel):
    reason: Annotated[str, at_most(200)]
    rejects: bool


class Dismissals:
    """`already_read` has the digests of the patches in which the pull request's last review found nothing."""

    def __init__(self, run: RunContext, job: ReviewJob, change: Changeset) -> None:
        self._run, self._job, self._change = run, job, change
        self._given = {name: job.dismissal_reasons.get(name, "") for name in job.dismiss}
        self.already_read: set[str] = set()
        self._notes: list[str] = []

    def load(self) -> None:
        """Reads the pull request's answers, and has the reviewers remember what is new."""
        answers = self._answers()
        rejected = {name: replies[-1] for name, replies in answers.replies.items() if self._rejects(replies)}
        self._given = rejected | answers.dismissed | self._given
        self.already_read = set() if self._job.reads_all else answers.read
        self._notes = self._stored_notes()
        known = self._remembered
        for name, reason in self._given.items():
            if name in self._job.dismiss or name not in known:
                self._remember(name, self._run.log.secrets.redact(shorten(reason, _LONGEST_REASON)))
        self._notes = self._stored_notes()

    @property
    def fingerprints(self) -> set[str]:
        return {*self._given, *self._remembered}

    @property
    def advice(self) -> list[str]:
        """What else the reviewers remember."""
        return [note for note in self._notes if not _DISMISSAL.match(note)]

    def _answers(self) -> Answers:
        if self._job.question or not (self._job.number and (self._job.post or self._job.is_queued)):
            return Answers()
        host = host_of(self._job.number)
        try:
            return host.api.patiently("read the answers to earlier reviews", lambda: answers_on(host))
        except Unavailable as error:
            self._run.log.notice(f"{error} No dismissal in the pull request counts.", warning=True)
            return Answers()

    def _rejects(self, replies: list[str]) -> bool:
        """A reply such as "Good catch, I will fix it" dismisses nothing, so a model reads it."""
        if not self._job.has_model:
            return False
        reviewer, texts = self._reviewers[0], [shorten(reply, _LONGEST_REASON) for reply in replies]
        instruction = reviewer.render("stance", replies=texts)
        prompt = Prompt(f"stance-{fingerprint(*texts)}", "stance", reviewer.render("stance_context"), instruction)
        with suppress(UnusableReply):
            return reviewer.ask_for(Stance, replace(prompt, with_persona=False)).rejects
        return False

    @property
    def _reviewers(self) -> list[Agent]:
        roles = dict.fromkeys(phase.role for phase in self._run.team.phases if phase.produces == "findings")
        return [self._run.agents[role] for role in roles]

    def _stored_notes(self) -> list[str]:
        memory, owners = self._run.agents.memory, [agent.name for agent in self._reviewers if agent.remembers]
        records = [record for owner in owners for kind in ("note", "lesson") for record in memory.of_kind(owner, kind)]
        return [record.text for record in records if record.recalled_by == "task"]

    @property
    def _remembered(self) -> set[str]:
        return {found[1] for note in self._notes if (found := _DISMISSAL.match(note))}

    def _remember(self, name: str, reason: str) -> None:
        """Reviewers keep the user's words and the base branch's line, and never the change's or a model's."""
        memory = self._run.agents.memory

        def keep(agent: Agent, kind: Kind, text: str) -> None:
            note = Record(owner=agent.name, project=memory.project, kind=kind, text=text[:4_000], sources=["the user"])
            memory.remember(note)

        keep(self._reviewers[0], "note", f"Dismissed finding {name}")
        place = self._line_on_base(name)
        for agent in [agent for agent in self._reviewers if agent.learns and (place or reason)]:
            keep(agent, "lesson", agent.render("dismissal", place=place, reason=reason))

    def _line_on_base(self, name: str) -> str:
        for path in self._change.diff.files:
            if line := lines_by_fingerprint(path, self._change.text_at(self._job.trusted, path)).get(name):
                return f"`{line[:120]}` in {path}"
        return ""
