"""What a step of a chain works with: the run, the user's job, the project and the current state."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass

from devteam.agent.agent import Agent, Agents
from devteam.agent.replies.changes import as_changes
from devteam.agent.tools.scratch import Scratch
from devteam.checks import shipping
from devteam.checks.report import Report
from devteam.core.fences import fence
from devteam.core.result import Strength
from devteam.core.text import shorten
from devteam.environment.conventions import Conventions
from devteam.environment.manifests import joined, upwards
from devteam.sandbox.protocol import Files, plain_files
from devteam.spec.reading import title_of
from devteam.storage.event_log import EventLog
from devteam.team.schema import Phase, Team
from devteam.workflow.project import Project
from devteam.workflow.run_context import RunContext
from devteam.workflow.state import Job, State
from devteam.workspace.paths import is_test_path
from devteam.workspace.policy import WritePolicy
from devteam.workspace.repository import Changes, applied

SPEC_FILE, DESIGN_FILE, BRIEF_FILE = "SPEC.md", "docs/design.md", "BRIEF.md"
_COMMIT_MESSAGE = re.compile(r"^\W{0,3}COMMIT\W{0,3}:\W{0,2}(\w.*?)(?=^\W{0,3}OUTDATED|\Z)", re.MULTILINE | re.DOTALL)
_GUIDES = ("AGENTS.md", "CONTRIBUTING.md", ".github/CONTRIBUTING.md", "docs/CONTRIBUTING.md", "CONTRIBUTING.rst")
_LONGEST_GUIDE = 8_000


@dataclass(frozen=True)
class ChainContext:
    run: RunContext
    job: Job
    project: Project
    state: State

    @property
    def team(self) -> Team:
        return self.run.team

    @property
    def log(self) -> EventLog:
        return self.run.log

    @property
    def changing(self) -> bool:
        return self.job.base is not None

    @property
    def agents(self) -> Agents:
        evidence, task = self.state.evidence, self.state.tasks.current
        return self.run.agents.with_variables(
            app=evidence.app,
            spec=evidence.spec.strip(),
            changing=self.changing,
            notes=self.state.notes,
            task=f"{task.title}. {task.goal}" if task else "",
        )

    @property
    def files(self) -> Files:
        return self.project.repository.files(self.state.head)

    @property
    def files_to_deliver(self) -> Files:
        """With the marks on disputed tests, and as if the proposed changes to the user's tests were accepted."""
        texts = self._shipped_tests | self.state.evidence.user.revised
        return applied(as_changes(texts, self.files, self.log.secrets), self.files)

    @property
    def _shipped_tests(self) -> dict[str, str]:
        evidence = self.state.evidence
        has_pytest = evidence.app.is_python and not self.project.evaluator.environment(evidence).has_only_unittest
        return shipping.test_files(evidence, with_sessions=has_pytest or not self.changing)

    @property
    def taken_paths(self) -> set[str]:
        return {*self.files, *self.project.repository.submodules(self.state.head), *self.state.evidence.own_paths}

    @property
    def conventions(self) -> Conventions:
        return self.project.conventions(self.state.evidence)

    def place_for(self, stem: str) -> str:
        """For a pytest file of shell sessions, which finds the app one folder up."""
        folder = self.project.conventions(self.state.evidence, "Python").folder
        if (
            posixpath.dirname(folder) != self.job.folder
            or folder == self.job.folder
            or not is_test_path(f"{posixpath.basename(folder)}/")
        ):
            folder = joined(self.job.folder, "tests")
        return f"{folder}/test_{stem}.py"

    @property
    def policy(self) -> WritePolicy:
        protected = [] if self.changing else [SPEC_FILE]
        return self.project.write_policy(self.state.evidence, self.state.head, protected, self.job.update_tests)

    def evaluate(self) -> Report:
        return self.project.gate.evaluate_commit(self.state.evidence, self.files_to_deliver, self.state.head)

    def measure_strength(self) -> Strength | None:
        before = self.project.repository.files(self.state.evidence.origin)
        return self.project.gate.strength.measure(self.evaluate(), self.files, before)

    def evaluate_earlier(self, commit: str) -> Report:
        return self.project.evaluator.evaluate(self.state.evidence, self.project.repository.files(commit))

    def commit(self, changes: Changes, author: str, message: str) -> None:
        self.state.head = self.project.branch.commit(self.state.head, changes, author, message)

    def commit_texts(self, texts: Mapping[str, str], author: str, message: str) -> None:
        self.commit(as_changes(texts, self.files, self.log.secrets), author, message)

    def commit_tests(self, author: str, message: str) -> None:
        """Writes the evidence into the project, as tests that run without devteam."""
        self.commit_texts(self._shipped_tests, author, message)

    def reset_to(self, commit: str) -> None:
        self.project.branch.reset_to(commit)
        self.state.head = commit

    def commit_message(self, phase: Phase, reply: str = "") -> str:
        """The role's own, if its reply has one."""
        if own := _COMMIT_MESSAGE.search(reply):
            subject, _, body = own[1].partition("```")[0].strip().partition("\n")
            return self.log.secrets.redact(f"{subject.strip('*` ')[:100]}\n\n{shorten(body.strip(), 2_000)}".strip())
        task = self.state.tasks.current
        subject = task.title if task else title_of(self.state.evidence.spec)
        return f"{phase.phase.replace('_', ' ').capitalize()}: {subject}"

    def scratch_for(self, phase: Phase) -> Scratch | None:
        """A tester gets the user's files as they were, if there are any. Each rival draft needs its own reply."""
        evidence, files = self.state.evidence, dict(self.files)
        has_code = evidence.origin or (self.state.written and phase.produces != "checks")
        if phase.drafts > 1 or not (has_code or phase.produces == "files"):
            return None
        if phase.produces == "checks" and not phase.follows_up:
            before = self.project.repository.files(evidence.origin)
            files = applied({path: before.get(path) for path in self.state.written}, files)
        files |= plain_files(evidence.user.revised)
        is_tester, is_read_only = phase.produces == "checks", phase.produces not in ("checks", "files")
        return self.project.scratch(
            self.agents[phase.role], evidence, self.policy, files, is_tester=is_tester, is_read_only=is_read_only
        )

    def introduction(self, agent: Agent) -> str:
        """The system message, with the project's own guidance for contributors."""
        paths = [joined(place, name) for name in _GUIDES for place in upwards(self.job.folder)]
        for path in paths:
            if text := self.project.guide(self.state.evidence.origin, path):
                guide = agent.render("guide", path=path, text=fence(shorten(text, _LONGEST_GUIDE)))
                return "\n\n".join(filter(None, [agent.render("context"), guide]))
        return agent.render("context")
