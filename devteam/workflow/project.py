"""The code that a run works on: its repository, its work branch, and the evaluator and gate that run it."""

import copy
import posixpath
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from devteam.agent.agent import Agent
from devteam.agent.tools.scratch import Scratch
from devteam.checks.evaluator import Evaluator
from devteam.checks.evidence import Baseline, Evidence, ProjectConfig
from devteam.checks.gate import Gate
from devteam.checks.shell import Shell
from devteam.core.events import Notice
from devteam.environment.conventions import Conventions, conventions_of
from devteam.environment.manifests import joined
from devteam.environment.packages import users_packages
from devteam.environment.python.ecosystem import PYTEST
from devteam.memory.sharing import SHARED_FILE
from devteam.memory.words import words_in
from devteam.sandbox.protocol import File, Files
from devteam.spec.reading import title_of
from devteam.spec.sessions import programs_in
from devteam.team.chain import RunChecks, enabled_in
from devteam.team.schema import App
from devteam.workflow.run_context import RunContext
from devteam.workspace.branch import WorkBranch
from devteam.workspace.guides import conventions_in
from devteam.workspace.languages import language_of
from devteam.workspace.paths import is_test_path, unused_path
from devteam.workspace.policy import WritePolicy
from devteam.workspace.privacy import PrivateFiles, private_files, public_text
from devteam.workspace.repository import Repository

_PAST_ERRORS = " --continue-on-collection-errors"
_WORDS_IN_A_NAME = 4


class Project:
    """`base` is the user's commit that the work starts from, and None for a new app.

    Paths are relative to the repository's root, and commands run in `folder`.
    """

    evaluator: Evaluator
    gate: Gate

    def __init__(self, run: RunContext, repository: Repository, base: str | None, purpose: str, folder: str) -> None:
        self._run, self.repository, self.base, self.folder = run, repository, base, folder
        self.branch = WorkBranch(repository, run.log, purpose, run.record.id, base)
        self.renamed_secrets: set[str] = set()  # In a review, the new paths of files that were private at the base.
        self._use_sandbox_of(run)

    def for_branch(self, run: RunContext) -> "Project":
        """The same project in the sandbox of `run`. Its commits move no branch and no folder."""
        project = copy.copy(self)
        project._run, project.branch = run, self.branch.detached()
        project._use_sandbox_of(run)
        return project

    @contextmanager
    def in_spare_sandbox(self) -> Iterator[None]:
        """Within this block, the usual sandbox and its evaluator are left to another thread."""
        usual = self._run.suite, self.evaluator, self.gate
        with self._run.for_branch() as spare:
            spare.suite.provider.said = self._run.suite.provider.said
            self._run.suite = spare.suite
            self._use_sandbox_of(self._run)
            yield
            self._run.suite, self.evaluator, self.gate = usual

    def _use_sandbox_of(self, run: RunContext) -> None:
        installs = not (run.settings.image or run.team.app.image)
        self.evaluator = Evaluator(
            self.repository, lambda: run.suite, run.log, installs=installs, lint_command=run.settings.lint_command
        )
        self.gate = Gate(self.evaluator, run.log)
        self.defer_slow_suite()

    def defer_slow_suite(self) -> None:
        """Has a slow suite wait for the team's step `{check: suite}`, if there is one."""
        steps = enabled_in(self._run.team.chain)
        self.gate.defers_slow_suite = any(isinstance(step, RunChecks) and step.check == "suite" for step in steps)

    @property
    def base_files(self) -> Files:
        return self.repository.files(self.base)

    @property
    def private(self) -> PrivateFiles:
        return private_files(self.repository, self.base)

    def for_prompts(self, files: Files) -> dict[str, File]:
        private = self.private.from_prompts | self.renamed_secrets
        return {path: file for path, file in files.items() if path not in private}

    def for_commands(self, files: Files) -> dict[str, File]:
        """The files that a command may have if a role will read its output."""
        private = self.private.from_commands | self.renamed_secrets
        return {path: file for path, file in files.items() if path not in private}

    def guide(self, commit: str | None, path: str) -> str:
        """The text of a file such as `AGENTS.md`, which may be a link to another."""
        text = public_text(self.repository, commit, path)
        if text is None and path in self.repository.files(commit):
            notice = f"{path} is not shown to the team: it is ignored, or leads to no tracked text file that is public."
            if all(event.text != notice for event in self._run.log.of(Notice)):
                self._run.log.notice(notice, warning=True)
        return conventions_in(path, text or "")

    def first_evidence(self, app: App, spec: str) -> Evidence:
        """Evidence that says only how the project's own tests run, and with which packages."""
        settings = self._run.settings
        command = self._run.log.secrets.redact(settings.test_command or "") or app.test_command
        config = ProjectConfig(base=self.base, folder=self.folder, suite_command=self.base and command)
        packages = sorted(users_packages(app, settings, self.base_files, self.folder).values())
        return Evidence(app=app, spec=spec, project=config.replace(packages=packages))

    def conventions(self, evidence: Evidence, language: str | None = None, code: str = "") -> Conventions:
        """`code` is the path of a file that the new test is about."""
        environment, files = self.evaluator.environment(evidence), self.repository.files(evidence.origin)
        return conventions_of(environment, files, language, code)

    def sessions_path(self, evidence: Evidence, stem: str, taken: Collection[str]) -> str:
        """Where a pytest file of shell sessions goes. Such a file finds the app one folder up.

        If an earlier change has the plain name, this one's is named after its request.
        """
        folder = self.conventions(evidence, "Python").folder
        is_one_level_down = folder != self.folder and posixpath.dirname(folder) == self.folder
        if not (is_one_level_down and is_test_path(f"{posixpath.basename(folder)}/")):
            folder = joined(self.folder, "tests")
        path = f"{folder}/test_{stem}.py"
        if path in taken and path in self.base_files:
            words = words_in(title_of(evidence.spec).encode("ascii", "ignore").decode())[:_WORDS_IN_A_NAME]
            path = f"{folder}/{'_'.join(['test', *words, stem])}.py"
        return unused_path(path, taken)

    def write_policy(
        self,
        evidence: Evidence,
        head: str,
        protected: Collection[str] = (),
        outdated_tests: Collection[str] = (),
        *,
        may_rework_tests: bool = False,
    ) -> WritePolicy:
        # A file that a suite runs is evidence even if its name does not say so.
        suites = self.evaluator.environment(evidence).suites
        oddly_named = [path for suite in suites for path in suite.tests if not is_test_path(path)]
        # Code can hold tests too, such as doctests. The gate finds an edit to those, and asks the user.
        oddly_named = [path for path in oddly_named if not language_of(path)]
        return WritePolicy(
            repository=self.repository,
            head=head,
            base=self.base,
            request=evidence.permissions,
            guards_automation=evidence.project.is_request_untrusted,
            secrets=self._run.log.secrets,
            python_errors=lambda sources: self._run.suite.python_errors(sources),
            evidence_paths={*evidence.own_paths, *evidence.user.supplied, *protected, *oddly_named, SHARED_FILE},
            commands=[*evidence.user.commands, *filter(None, [evidence.project.suite_command])],
            programs={evidence.entry, *(joined(self.folder, word) for word in programs_in(evidence.user.examples))},
            allowed_packages=self._run.settings.allow_packages,
            folder=self.folder,
            outdated_tests=outdated_tests,
            testers_files=set(evidence.tests.files),
            may_rework_tests=may_rework_tests,
        )

    def scratch(
        self,
        agent: Agent,
        evidence: Evidence,
        policy: WritePolicy,
        files: Files,
        *,
        is_tester: bool = False,
        is_read_only: bool = False,
    ) -> Scratch | None:
        """None for a role without tools."""
        if not (agent.role.tools or agent.role.agent):
            return None
        suites = self.evaluator.environment(evidence).suites_with_tests
        # pytest runs nothing if one file does not load, as a test that awaits the change does not.
        is_incomplete = bool(evidence.baseline.not_run or evidence.baseline.awaited)
        commands = [suite.shown + _PAST_ERRORS * (is_incomplete and suite.framework == PYTEST) for suite in suites]
        return Scratch(
            start=self.for_commands(files),
            unseen=self.private.from_prompts,
            policy=policy,
            writes=[] if is_read_only else agent.role.writes,
            shell=Shell(self.evaluator, evidence, self.repository.ignored),
            is_tester=is_tester,
            test_command="; ".join(commands) or ("" if self.base else "pytest"),
            old_failures=list(evidence.baseline.old_failures),
            mcp_tools=self._run.mcp_tools.open_for(agent.name, agent.role),
        )


def with_existing_tests(evaluator: Evaluator, evidence: Evidence) -> Baseline:
    """The evidence's baseline. If it has not been taken, this runs the project's tests on the base."""
    if (evidence.baseline.is_taken and not evidence.baseline.is_pending) or not evidence.project.base:
        return evidence.baseline
    run = evaluator.run_project_tests(evidence, evidence.project.base)
    return Baseline(existing=run.passing if run else [])
