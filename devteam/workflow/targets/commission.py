"""What the targets have in common for which the team does the work itself, from a spec, a request or a brief."""

from abc import abstractmethod
from concurrent.futures import ThreadPoolExecutor

from devteam.checks.evidence import TeamTests
from devteam.checks.gate import Delivery
from devteam.core.result import Finding, Result
from devteam.core.text import counted
from devteam.model.models import preload_libraries
from devteam.scaffold.readme import run_command
from devteam.small_model.outvoting import add_questions_on_outvoted_tests
from devteam.spec.amendments import without_approved_examples
from devteam.workflow import effort, learning, outdated, packages
from devteam.workflow.context import StepContext
from devteam.workflow.examples import remark_on_not_taken
from devteam.workflow.project import Project
from devteam.workflow.record import Job
from devteam.workflow.run_context import RunContext
from devteam.workflow.state import Revision, State
from devteam.workflow.steps.checks import hardcoding_objections
from devteam.workflow.steps.commands import remarks_on_failed_steps
from devteam.workflow.targets.base import Target
from devteam.workspace.repository import Repository


class Commission(Target):
    takes_feedback = True

    def __init__(self, run: RunContext) -> None:
        self.job = Job(**run.record.job)
        super().__init__(run, self.job.interactive, self.job.update_tests)

    def _open_project(self) -> Project:
        repository = (Repository if self.job.base else Repository.create)(self.run.folder.directory)
        return Project(self.run, repository, self.job.base, "change", self.job.folder)

    def prepare(self, resumed: State | None) -> None:
        with ThreadPoolExecutor(1) as background:
            background.submit(preload_libraries)  # A container takes about as long to start.
            self._open_sandbox(resumed)
        self.run.connect(self.run.team.speakers)
        for role in [self.run.team.roles[name] for name in self.run.team.speakers]:
            if not role.agent:
                self.run.agents.models.require_room(role, self.job.spec, "request" if self.job.base else "spec")
        self.run.agents.memory.open_project(self.project.repository.files(self.job.onto or self.job.base))
        if resumed:
            self.project.branch.reset_to(resumed.head)

    def note_path(self, name: str, file: str | None) -> str | None:
        return file or (None if self.job.base else f"docs/{name}.md")

    def settle_packages(self, context: StepContext) -> None:
        packages.settle(context)

    def look_for_edits(self) -> None:
        if self.job.spec_file:
            self.run.inbox.take_edit(self.job.spec_file, self.job.spec)

    def reopen(self, context: StepContext, revision: Revision, spec: str) -> None:
        """The tests so far may demand what the user has just rejected, so they are written and approved anew."""
        evidence = context.evidence
        outdated = (evidence.own_paths | {evidence.user.examples_file}) - self.project.base_files.keys()
        evidence.tests = TeamTests(cleared=evidence.tests.cleared)
        context.commit(dict.fromkeys(outdated), "user", "Retire the tests from before the feedback")
        self._replace_examples(context, revision)
        self.replace_spec(context, without_approved_examples(spec), "Add the user's feedback")

    def _replace_examples(self, context: StepContext, revision: Revision) -> None:
        user = context.evidence.user
        context.evidence.user = user.replace(left_out=[*user.left_out, *revision.outdated_examples])
        for session in revision.outdated_examples:
            context.state.caveats.append(f"Your feedback replaces your example `{session[0][0].title}`.")

    def deliver(self, context: StepContext) -> None:
        state, findings = context.state, context.state.findings
        proposal = outdated.settle(context, is_accepted=self.job.accept_tests)
        result = self._decide(context)
        result.commit, result.fallbacks, result.not_taken = state.head, state.fallbacks, state.evidence.user.not_taken
        result.findings, result.dropped = findings.open + findings.fixed, findings.dropped
        result.questions, result.advice = state.rivalry.questions, findings.advice
        result.account = state.account if self.project.base else ""
        result.effort = effort.level_of(context) if effort.has_levels(context) else None
        result.remark("weak", *state.caveats, *map(_remark_on_open, findings.open))
        mended = [found for found in findings.fixed if found.steps]
        result.remark("note", *(f"A simulated user's obstacle is repaired: {found.problem}" for found in mended))
        if result.questions:
            silence = f"The request is silent on {counted(len(result.questions), 'point')}, so see the answers."
            result.remark("note", silence)
        add_questions_on_outvoted_tests(state, result)
        result.remark("note", *(f"A finding in {one.path} was dropped. {one.reason}" for one in findings.dropped))
        result.remark("weak", *remarks_on_failed_steps(state))
        result.remark("changed", *context.policy.remarks())
        result.remark("note", *self.project.branch.remarks(), remark_on_not_taken(result.not_taken))
        if result.verdict == "passed":
            learning.propose_checks(context)
        self._hand_over(context, result)
        result.learned = state.learned
        outdated.await_acceptance(result, proposal)
        state.result = result

    def _open_sandbox(self, resumed: State | None) -> None:
        """Stops the run if the sandbox cannot run the app."""

    @abstractmethod
    def _decide(self, context: StepContext) -> Result:
        """The verdict, without the steps' remarks."""

    def _hand_over(self, context: StepContext, result: Result) -> None:
        self.run.folder.write("evidence", context.evidence, context.log.secrets)

    def _put_to_the_gate(self, context: StepContext, cause: str | None) -> Result:
        """`cause` is a reason why the work has failed already. The checks still run, so that the result shows them."""
        state = context.state
        self.commit_tests(context, context.team.judge or "devteam", "Mark the disputed tests")
        context.evaluate()
        objections = [cause] if cause else []
        objections += [f"A critical finding is still open, in {f.path}: {f.problem}" for f in state.findings.critical]
        objections += hardcoding_objections(context)
        result = self.project.gate.decide(Delivery(state.evidence, context.files, state.written, objections))
        if cause:
            result.reason, result.remarks = cause, []
        result.remark("weak", state.packages.problem)
        if state.evidence.entry in context.files:
            result.run_command = run_command(state.evidence)
        return result


def _remark_on_open(finding: Finding) -> str:
    if finding.is_older:
        return f"An older bug is left alone: {finding.problem}"
    kind = "simulated user's obstacle" if finding.steps else "review finding"
    return f"A {kind} stays open: {finding.problem}"


def failure(reason: str) -> Result:
    return Result(verdict="failed", reason=reason, exit_code=1)
