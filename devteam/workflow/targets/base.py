"""What every target does, and how it does so by default: as for a project that exists already."""

# ruff: noqa: B027  (A hook may do nothing by default.)

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

from devteam.agent.agent import Agent, PromptBuilder
from devteam.agent.answers import Remark
from devteam.agent.prompt import Prompt, Section
from devteam.checks import shipping
from devteam.checks.evidence import Evidence
from devteam.core.errors import UsageError
from devteam.core.fences import fence
from devteam.core.result import Finding, Result, Strength
from devteam.core.text import shorten
from devteam.environment.manifests import joined, under, upwards
from devteam.reviewing.changeset import Changeset
from devteam.sandbox.protocol import Files, plain_files
from devteam.team.chain import Phase, Step
from devteam.team.schema import Team
from devteam.workflow import linters, repair
from devteam.workflow.context import StepContext
from devteam.workflow.project import Project
from devteam.workflow.prompt_context import builder_for
from devteam.workflow.run_context import RunContext
from devteam.workflow.state import Attempt, Revision, State
from devteam.workspace.policy import WritePolicy
from devteam.workspace.repository import Changes, texts_of

_GUIDES = ("AGENTS.md", "CONTRIBUTING.md", ".github/CONTRIBUTING.md", "docs/CONTRIBUTING.md", "CONTRIBUTING.rst")
_LONGEST_GUIDE = 8_000


@dataclass(eq=False)
class Target(ABC):
    """A target opens the work, says what the roles see and may write, and delivers the result."""

    skips_idle_phases: ClassVar[bool] = False  # Whether the graph asks `has_work_for` before each phase.
    fails_on_critical_finding: ClassVar[bool] = True
    posts_its_result: ClassVar[bool] = False
    takes_feedback: ClassVar[bool] = False  # Whether the graph has the step `revise`.
    weighs_harm: ClassVar[bool] = False  # Whether a proof counts only if the project promises its input.
    keeps_change_small: ClassVar[bool] = False  # Whether older bugs and small doubts are reported, and not fixed.

    run: RunContext
    is_interactive: bool = False
    outdated_tests: Sequence[str] = ()  # Test files of the user's that the tester may rewrite.
    _changesets: dict[str, Changeset] = field(default_factory=dict)

    @cached_property
    def project(self) -> Project:
        """Opened on first use, so that a mistake in a flag leaves a new app's folder as it was."""
        return self._open_project()

    def for_branch(self, run: RunContext) -> Self:
        """The same target in the sandbox of `run`, for one step of a `parallel`. It cannot wait for a person."""
        project, target = self.project.for_branch(run), copy.copy(self)
        target.run, target.project, target.is_interactive = run, project, False
        return target

    @property
    def has_model(self) -> bool:
        return True

    # Opening.

    @classmethod
    def steps_of(cls, team: Team) -> list[Step]:
        return team.chain

    @abstractmethod
    def _open_project(self) -> Project: ...

    @abstractmethod
    def prepare(self, resumed: State | None) -> None:
        """Opens the sandbox and the models, so that a mistake in either shows before any call is paid."""

    @abstractmethod
    def open(self) -> State:
        """The first state of a new run."""

    # What the roles see.

    def description(self, state: State) -> str:
        """What the work is meant to do: the spec, the request, or the description of a pull request."""
        return state.evidence.spec.strip()

    def introduction(self, context: StepContext, agent: Agent) -> str:
        """The system message, with the project's own guidance for contributors."""
        paths = [joined(place, name) for name in _GUIDES for place in upwards(self.project.folder)]
        for path in paths:
            if text := self.project.guide(context.evidence.origin, path):
                guide = agent.render("guide", path=path, text=fence(shorten(text, _LONGEST_GUIDE)))
                return "\n\n".join(filter(None, [agent.render("context"), guide]))
        return agent.render("context")

    def background(self, context: StepContext, phase: Phase) -> str:
        """What a phase is told about the project, besides its files."""
        return self.rules()

    def visible_paths(self, context: StepContext) -> Collection[str]:
        folder = self.project.folder
        return {joined(folder, path) for path in under(folder, context.files)}

    def sections_with_tools(self, context: StepContext, phase: Phase, failures: str) -> dict[str, Section]:
        """What a role that can look things up is shown in place of the usual sections."""
        return {}

    def paths_to_show_first(self, state: State) -> Collection[str]:
        return state.written

    # What the roles may write.

    def write_policy(self, state: State) -> WritePolicy:
        return self.project.write_policy(
            state.evidence, state.head, outdated_tests=self.outdated_tests, may_rework_tests=state.may_rework_tests
        )

    def note_path(self, name: str, file: str | None) -> str | None:
        """Where a phase's text is committed, if anywhere. `file` is the path that the team file gives."""
        return None

    def test_files(self, evidence: Evidence) -> dict[str, str]:
        """The evidence as test files that run without devteam."""
        has_pytest = evidence.app.is_python and not self.project.evaluator.environment(evidence).has_only_unittest
        texts = shipping.test_files(evidence, with_sessions=has_pytest)
        new = {path: text for path, text in texts.items() if path not in self.project.base_files}
        generated = {path: text for path, text in new.items() if text != evidence.tests.files.get(path)}
        # A file of the user's gets the marks of disputed tests, but no header that would excuse its other lines.
        marked = {
            path: text for path, text in texts.items() if path not in new and text != evidence.tests.files.get(path)
        }
        linting = self.project.gate.linting
        tidy = linting.format(evidence, {**self.project.base_files, **plain_files(marked)}, marked) if marked else {}
        excused = linting.excuse_endings(evidence, marked | texts_of(tidy), shipping.DISPUTE_MARKS) if marked else {}
        return texts | excused | linting.tidy_generated(evidence, generated)

    def commit_tests(self, context: StepContext, author: str, message: str) -> None:
        linters.format_tests(context)
        context.commit_texts(self.test_files(context.evidence), author, message)

    def code_prompt(self, context: StepContext, builder: PromptBuilder, prompt: Prompt) -> Prompt:
        """Adds to the prompt of a phase that produces files what only this target needs."""
        return prompt

    def choose_app(self, context: StepContext, role: str, design: str) -> None:
        """Called with the design, if the kind of app was left to its designer."""

    def after_phase(self, context: StepContext) -> None:
        """Called at the end of every phase."""

    def after_code(self, context: StepContext, phase: Phase, changes: Changes, reply: str) -> None:
        """Called once a phase's files are committed."""

    # What the user says during the run.

    def replace_spec(self, context: StepContext, spec: str, message: str) -> None:
        context.evidence.spec = spec

    def look_for_edits(self) -> None:
        """Puts an edit to the spec's file into the run's inbox."""

    def reopen(self, context: StepContext, revision: Revision, spec: str) -> None:
        """Prepares the work for another pass through the chain, under this spec."""

    # Checks and commands.

    def has_work_for(self, phase: Phase, state: State) -> bool:
        return True

    def settle_packages(self, context: StepContext) -> None:
        """Decides which packages the current code gets."""

    def check(self, context: StepContext) -> None:
        self.settle_packages(context)
        repair.check(context)

    def compare_behaviour(self, context: StepContext, *, may_wait: bool = False) -> None:
        """Called once the team's code passes its checks. With `may_wait`, a later step can label the differences."""

    def measure_strength(self, context: StepContext) -> Strength | None:
        """Plants bugs in the team's code, once it passes its checks."""
        if not context.state.written or (report := context.evaluate()).failing:
            return None
        before = self.project.repository.files(context.evidence.origin)
        return self.project.gate.strength.measure(report, context.files, before)

    def accept_repair(self, context: StepContext, attempt: Attempt, accepted: str) -> str:
        """Called for a change that broke no check since the commit `accepted`. Returns an objection, if it has one."""
        return ""

    def files_for_command(self, context: StepContext, command: str) -> Files:
        """What a `run` step runs on."""
        return self.project.for_commands(context.files)

    @contextmanager
    def trusted_module(self, context: StepContext, file: Path) -> Iterator[Path]:
        """The file to load for a `call` step, which runs outside the sandbox and so must hold no model's code."""
        repository = self.project.repository
        path = file.relative_to(repository.root).as_posix() if file.is_relative_to(repository.root) else None
        # A model's version gets there if the user checks the work out, and then resumes.
        if path in context.state.written and repository.working_files().get(path) != self.project.base_files.get(path):
            raise UsageError(f"{file} may hold this run's own changes, so it is not called. Restore it, and resume.")
        yield file

    # Findings.

    def changeset(self, state: State) -> Changeset:
        """The change that a reviewer judges. The tester's files are no part of it."""
        if state.head not in self._changesets:
            repository, hidden = self.project.repository, self.project.private.from_prompts | state.evidence.own_paths
            base = state.evidence.origin or repository.git("rev-list", "--max-parents=0", state.head)
            self._changesets[state.head] = Changeset(repository, base, state.head, hidden=hidden)
        return self._changesets[state.head]

    def read_change(
        self, context: StepContext, phase: Phase, ask: Callable[[PromptBuilder], list[Remark]]
    ) -> Iterator[Remark]:
        """Has a reviewer read the work. `ask` makes one call."""
        yield from ask(builder_for(context, phase))

    def proves_findings(self, phase: Phase) -> bool:
        return phase.produces == "checks" and "findings" in phase.material

    def proof_builder(self, context: StepContext, phase: Phase, finding: Finding) -> PromptBuilder:
        """The prompt that asks for one finding's proof. It names the finding itself, so it lists none."""
        builder = builder_for(context, phase)
        sections = {name: section for name, section in builder.sections.items() if name != "findings"}
        return replace(builder, key=f"{builder.key}-{finding.fingerprint}", sections=sections)

    def reason_to_drop(self, finding: Finding, state: State) -> str:
        """Why the user does not want to hear of this finding, or nothing."""
        return ""

    def rules(self) -> str:
        """Rules of the project, besides the description, that a proof may quote."""
        return ""

    def stated_intent(self, change: Changeset) -> str:
        """Words, besides the description, that can show a change in behaviour to be meant."""
        return ""

    def findings_to_fix(self, state: State) -> list[Finding]:
        return [finding for finding in state.findings.open if not state.findings.is_only_reported(finding)]

    # Delivery.

    def complete(self, context: StepContext) -> None:
        """Called after the last check, if the work passes it."""

    @abstractmethod
    def deliver(self, context: StepContext) -> None:
        """Sets `state.result`."""

    def post(self, context: StepContext) -> None:
        """Sends the result to a code host."""

    def stopped(self, state: State, result: Result) -> Result:
        """May add to a stopped run's result what had been done by then."""
        return result
