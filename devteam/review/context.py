"""What the steps of a review work with: the run, its job, the project and that project's conventions."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache, cached_property, partial

from devteam.agent.prompt import Section, cut_to_fit
from devteam.agent.prompt_builder import PromptBuilder
from devteam.agent.tools.scratch import Scratch
from devteam.checks.evidence import Evidence
from devteam.core.text import shorten
from devteam.environment.packages import installable
from devteam.review.diff import matches, read_diff
from devteam.review.state import ReviewJob, ReviewState
from devteam.review.steps import holds
from devteam.team.profiles import leading_role
from devteam.team.schema import Phase, Product
from devteam.workflow.project import Project
from devteam.workflow.run_context import RunContext
from devteam.workspace.privacy import private_files
from devteam.workspace.repository import Repository

_CONVENTION_FILES = ("AGENTS.md", "CONTRIBUTING.md", ".github/CONTRIBUTING.md", "docs/CONTRIBUTING.md", "SPEC.md")
_DISMISSAL = re.compile(r"Dismissed finding ([0-9a-f]{16})")


class ReviewContext:
    def __init__(self, run: RunContext) -> None:
        self.run, self.log = run, run.log
        self.job = ReviewJob.model_validate(run.record.job)
        self.repository = Repository.owning(run.folder.directory.parent, self.job.root)
        self.project = Project(run, self.repository, self.job.head, "fix", self.job.folder)
        self.diff = cache(partial(read_diff, self.repository, self.job.base, run.settings.review.exclude))
        self.project.renamed_secrets = self.diff(self.job.head).private

    @cached_property
    def evidence(self) -> Evidence:
        """Only the project's tests. A review starts no app."""
        evidence = self.project.first_evidence(self.run.team.app.model_copy(update={"kind": "terminal"}), "")
        # The base and the head each get the packages that they declare.
        evidence.project.packages, evidence.project.trusted = (
            sorted(installable(evidence.app.packages, {}).values()),
            self.job.base,
        )
        return evidence

    @cached_property
    def description(self) -> str:
        commits = f"{self.job.base}..{self.job.head}"
        messages = self.repository.text("log", "--no-show-signature", "--no-merges", "--format=%B", commits).strip()
        room = 1_500 if leading_role(self.run.team).profile == "small" else 6_000
        return "\n\n".join(shorten(text, room) for text in (self.job.pull_request_text, messages) if text)

    @cached_property
    def conventions(self) -> str:
        written = [self.project.guide(self.job.trusted, name) for name in _CONVENTION_FILES]
        changed = self.diff(self.job.head).files
        rules = self.run.settings.review.rules.items()
        by_path = [f"In {glob}: {rule}" for glob, rule in rules if any(matches(path, [glob]) for path in changed)]
        notes = [note for note in self._notes if not _DISMISSAL.match(note)]
        return "\n\n".join([*by_path, *notes, *filter(None, written)]).strip()

    @cached_property
    def dismissed(self) -> set[str]:
        return {*self.job.dismiss, *(match[1] for note in self._notes if (match := _DISMISSAL.match(note)))}

    def phases(self, produces: Product) -> list[Phase]:
        return [phase for phase in self.run.team.phases if phase.produces == produces]

    def phases_due(self, produces: Product, state: ReviewState) -> Iterator[Phase]:
        return (phase for phase in self.phases(produces) if holds(phase.when, state))

    def scratch_for(self, phase: Phase, head: str, protected: Collection[str] = ()) -> Scratch | None:
        files, evidence = self.repository.files(head), self.evidence
        return self.project.scratch(
            self.run.agents[phase.role],
            evidence,
            self.project.write_policy(evidence, head, protected),
            files,
            is_tester=phase.produces == "checks",
            is_read_only=phase.produces == "findings",
        )

    def text(self, commit: str, path: str) -> str:
        """Empty for a secret, so that no finding can quote one."""
        file = self.repository.files(commit).get(path)
        diff = self.diff(self.job.head)
        is_private = path in diff.private or (
            path in private_files(self.repository, commit).from_prompts
            and not any(path in (change.path, change.old_path) for change in diff.files.values())
        )
        return (file and not is_private and file.text) or ""

    def builder_for(self, phase: Phase, key: str, change: str, **sections: Section) -> PromptBuilder:
        agent = self.run.agents[phase.role]
        context = agent.render("review_context", description=self.description, change=change)
        material: Mapping[str, Section] = {"background": cut_to_fit(self.conventions), **sections}
        return PromptBuilder(agent, phase, f"{phase.phase}-{phase.role}-{key}", context, material)

    @cached_property
    def _notes(self) -> list[str]:
        agents = self.run.agents
        reviewers = [phase.role for phase in self.phases("findings") if agents[phase.role].remembers]
        records = [r for role in reviewers for kind in ("note", "lesson") for r in agents.memory.of_kind(role, kind)]
        return [record.text for record in records if record.recalled_by == "task"]
