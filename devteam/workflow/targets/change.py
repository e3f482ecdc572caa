"""The target of `change`: the user's project, on whose branch the work lands if it passes."""

import re
from dataclasses import replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Self

from devteam.agent.agent import PromptBuilder
from devteam.agent.prompt import Prompt, Section, cut_to_fit
from devteam.checks import shipping
from devteam.checks.evidence import FIXTURES_FILE, Evidence
from devteam.checks.runners.cases import README_FILE
from devteam.core.budget import with_spending
from devteam.core.events import Charged
from devteam.core.fences import fence
from devteam.core.result import NotTaken, Result
from devteam.core.text import shorten
from devteam.environment.conventions import app_in
from devteam.environment.manifests import joined, text_at, under
from devteam.environment.python.declared import declared_in
from devteam.reviewing.hosts.issues import open_pull_request
from devteam.reviewing.summary import change_markdown
from devteam.scaffold.readme import DESIGN_FILE, SPEC_FILE
from devteam.spec.app_kind import checked_entry, chosen_app, shown_app
from devteam.spec.reading import title_of
from devteam.spec.request_kind import kind_of_request
from devteam.team.chain import Phase, Product
from devteam.team.messages import message
from devteam.team.profiles import limits_of
from devteam.team.schema import App
from devteam.workflow import differences, earlier_work, effort, learning, outdated, repair
from devteam.workflow.app_documents import is_built_by_devteam, update_documents
from devteam.workflow.baseline_run import BaselineRun
from devteam.workflow.commit_messages import with_trailers
from devteam.workflow.context import StepContext
from devteam.workflow.examples import announce_examples, take_examples
from devteam.workflow.prompt_context import overview_of, survey_for, visible_texts
from devteam.workflow.run_context import RunContext
from devteam.workflow.state import Revision, State
from devteam.workflow.targets.commission import Commission, failure
from devteam.workspace.history import recent_subjects
from devteam.workspace.paths import is_named_after, is_runnable_test, is_test_path
from devteam.workspace.repository import Changes

_EMPTY = "The change is empty: no file of the project differs."
_BADGES = re.compile(r"^[ \t]*(?:\[?!\[|<(?:a|img|/?p|/?div)\b).*\n", re.MULTILINE)
_LONGEST_ABOUT, _LONGEST_SAMPLE = 2_000, 1_500


class Change(Commission):
    keeps_change_small = weighs_harm = True

    @cached_property
    def _baseline(self) -> BaselineRun:
        return BaselineRun(self.run, self.project, self.job)

    def for_branch(self, run: RunContext) -> Self:
        target = super().for_branch(run)
        target._baseline = BaselineRun(run, target.project, self.job)
        return target

    def check(self, context: StepContext) -> None:
        self._await_baseline(context)
        reason, context.state.outdated_claim = context.state.outdated_claim, ""
        if reason:
            self.settle_packages(context)
            outdated.propose(context, reason)
        super().check(context)

    def _await_baseline(self, context: StepContext) -> None:
        if context.evidence.baseline.is_pending and context.state.written:
            context.evidence.baseline = self._baseline.finish(context.evidence)

    def _open_sandbox(self, resumed: State | None) -> None:
        app, suite = resumed.evidence.app if resumed else self._app(), self.run.suite
        if not (self.run.settings.test_command or self.run.settings.setup_command):
            suite.require(app)

    def open(self) -> State:
        job, log, files = self.job, self.run.log, self.project.base_files
        assert job.base
        evidence = self.project.first_evidence(self._app(), job.spec).with_user(commands=job.checks)
        evidence.project = evidence.project.replace(is_request_untrusted=bool(job.issue))
        take_examples(evidence, under(job.folder, files))
        taken = {*files, *self.project.repository.submodules(job.base)}
        evidence.user = evidence.user.replace(examples_file=self.project.sessions_path(evidence, "examples", taken))
        evidence.tests = evidence.tests.replace(files={path: files[path].text or "" for path in job.update_tests})
        if text_at(files, job.folder, FIXTURES_FILE).startswith(shipping.SHARED_FIXTURES):
            evidence.project = evidence.project.replace(fixtures_file=joined(job.folder, FIXTURES_FILE))
        self._leave_out_shown_faults(evidence)
        announce_examples(evidence, log, "request")
        if kind_of_request(job.spec) == "same-behaviour":
            log.detail("The request keeps behaviour as it is, so it needs no new test.")
        else:
            log.detail("The request changes behaviour, so a test must fail before the change and pass after it.")
        evidence.baseline = self._baseline.begin(evidence)
        if self.project.repository.is_dirty():
            log.notice("The team works from your last commit. Uncommitted work is neither seen nor touched.")
        context = StepContext(self, State(evidence=evidence, head=job.base))
        is_auto = self.run.settings.effort == "auto" and effort.has_levels(context) and not job.earlier
        if is_auto and effort.level_of(context) == "quick":
            log.detail("The request is small, so the effort starts at quick.")
        self.run.agents.memory.drop_stale_facts(self.project.repository.files(job.onto or job.base))
        if job.earlier:
            earlier_work.take_up(context, job.earlier)
        elif job.is_feedback:
            context.state.revision = learning.read_feedback(context, job.spec)
        self.commit_tests(context, "user", "Add the request's examples as tests")
        return context.state

    def background(self, context: StepContext, phase: Phase) -> str:
        """For a role that sees no code: what the project is and, for a tester, how its tests are written."""
        if "files" in phase.material or "outline" not in phase.material:
            return ""
        texts, folder = visible_texts(context), self.project.folder
        about = texts.get(joined(folder, SPEC_FILE)) or texts.get(joined(folder, README_FILE), "")
        parts = [shorten(_BADGES.sub("", about), _LONGEST_ABOUT)]
        if phase.produces != "checks":
            return parts[0]
        wants_sample = limits_of(context.team.roles[phase.role]).sees_sample_test or not context.evidence.app.is_python
        if wants_sample and context.conventions.sample in texts:
            path = _nearest_test(overview_of(context).ranked, context.conventions.sample)
            parts.append(message("prompt.sample_test", path=path, text=fence(texts[path][:_LONGEST_SAMPLE])))
        tests = context.evidence.tests.files
        parts += [f"{path}\n{fence(tests.get(path, ''))}" for path in self.outdated_tests if is_test_path(path)]
        return "\n\n".join(parts)

    def sections_with_tools(self, context: StepContext, phase: Phase, failures: str) -> dict[str, Section]:
        if {"files", "outline"}.isdisjoint(phase.material):
            return {}
        sections = {"files": survey_for(context, phase, failures), "outline": cut_to_fit("")}
        needs_background = self.outdated_tests or joined(self.project.folder, SPEC_FILE) in self.project.base_files
        return sections if needs_background else sections | {"background": cut_to_fit("")}

    def after_code(self, context: StepContext, phase: Phase, changes: Changes, reply: str) -> None:
        if reason := outdated.claim_in(reply):  # It is weighed once the baseline and the tester's own tests are there.
            context.state.outdated_claim = reason
            repair.needs_checking(context.state)
        if objection := differences.objection_in(reply):
            differences.weigh_objection(context, objection)
            repair.needs_checking(context.state)

    def compare_behaviour(self, context: StepContext, *, may_wait: bool = False) -> None:
        """Rivals and single tasks wait for the whole."""
        if context.state.branch or context.state.tasks.has_more:
            return
        if (comparison := differences.examine(context, may_wait=may_wait)) and comparison.regressions:
            self.check(context)

    def replace_spec(self, context: StepContext, spec: str, message: str) -> None:
        super().replace_spec(context, spec, message)
        evidence = context.evidence
        take_examples(evidence, under(self.project.folder, self.project.base_files))
        if not evidence.user.examples:
            context.commit({evidence.user.examples_file: None}, "user", "Retire the request's examples")
        self.commit_tests(context, "user", "Add the request's examples as tests")

    def reopen(self, context: StepContext, revision: Revision, spec: str) -> None:
        """The code and the test files stay, to be reworked. A role cannot edit sessions, so those are written anew."""
        state, tests = context.state, context.evidence.tests
        if tests.sessions and "checks" not in revision.keeps:
            context.commit(dict.fromkeys(tests.sessions), "user", "Retire the sessions from before the feedback")
            disputed = {name: one for name, one in tests.disputed.items() if name.partition("::")[0] in tests.files}
            tests = tests.replace(sessions={}, labels={}, disputed=disputed)
        context.evidence.tests = tests.replace(requirements=[], traces={})
        made: dict[Product, object] = {"files": state.written, "checks": tests.files or tests.sessions}
        revision.existing = [product for product, exists in made.items() if exists]
        revision.landed = self.job.onto if self.job.earlier and self.job.earlier.has_landed else None
        state.revision = revision
        self._replace_examples(context, revision)
        self.replace_spec(context, spec, "Add the user's feedback")

    def code_prompt(self, context: StepContext, builder: PromptBuilder, prompt: Prompt) -> Prompt:
        if builder.sections.keys() & {"failures", "findings"}:
            return prompt
        subjects = recent_subjects(self.project.repository, self.job.onto or self.job.base or "")
        style = builder.agent.render("form_commit_style", subjects=subjects)
        with_tools = f"{prompt.form_with_tools}\n{style}".strip()
        return replace(prompt, form=f"{prompt.form}\n{style}".strip(), form_with_tools=with_tools)

    def complete(self, context: StepContext) -> None:
        is_ours = is_built_by_devteam(self.project.base_files, self.project.folder)
        if is_ours and kind_of_request(context.evidence.spec) == "new-behaviour":
            update_documents(context)

    def deliver(self, context: StepContext) -> None:
        super().deliver(context)
        result, log = context.state.result, context.log
        if not (self.job.opens_pull_request and result):
            return
        if result.verdict != "passed":
            result.remark("note", "No pull request was opened.")
            return
        assert result.branch and result.commit and self.job.branch
        text = change_markdown(with_spending(result, log.of(Charged), log.seconds), self.job.issue)
        title, branches = title_of(self.job.spec), (result.branch, self.job.branch)
        result.pull_request = open_pull_request(self.project.repository, result.commit, branches, title, text)

    def _decide(self, context: StepContext) -> Result:
        state = context.state
        self._await_baseline(context)
        is_empty = all(context.files.get(path) == self.project.base_files.get(path) for path in state.written)
        cause = state.abandoned or (_EMPTY if is_empty else "")
        if self.job.earlier and context.files == self.project.repository.files(self.job.earlier.start):
            cause = cause or "The revision is empty: the team changed no file for your feedback."
        if state.is_discarded:
            return failure("You discarded the change.")
        return self._put_to_the_gate(context, cause) if state.written else failure(cause)

    def _hand_over(self, context: StepContext, result: Result) -> None:
        super()._hand_over(context, result)
        self.run.folder.write("work", earlier_work.work_of(context, self.job), context.log.secrets)
        branch, state = self.project.branch, context.state
        if result.verdict == "passed":
            if not self.job.issue:  # Anyone may have written an issue, so nothing that it leads to becomes memory.
                learning.keep_facts(context)
            self._land(context, result)
        elif state.is_discarded:
            branch.set_aside(state.head, "work")
            branch.remove()
        elif state.head != self.job.base:
            branch.reset_to(state.head)
            branch.set_aside(state.head, "work")
            result.branch = branch.name

    def _land(self, context: StepContext, result: Result) -> None:
        job, branch, state = self.job, self.project.branch, context.state
        subject = title_of(job.earlier.feedback if job.earlier and job.earlier.has_landed else job.spec).rstrip(".")
        message = with_trailers(state.commit_message or subject, self.run.record.id, result)
        result.commit = branch.squash(state.head, job.onto or job.base or "", message)
        result.branch = branch.name
        if job.opens_pull_request:
            return
        if not job.lands:
            result.remark("note", f"It is on its own branch. To land it, run: git merge {branch.name}")
            return
        landing = branch.land(result.commit, job.branch)
        result.branch = landing.branch
        if landing.obstacle:
            result.remark("note", f"It was not merged, as {landing.obstacle}. Run: {landing.command}")

    def _app(self) -> App:
        """What the project is and how it runs: from the team file, the project's files and the request's examples."""
        job, app, files = self.job, self.run.team.app, self.project.base_files
        if app == App():
            language = self.project.conventions(self.project.first_evidence(app, job.spec)).language
            app = app_in(language, files, job.folder)
        shown = shown_app(app, job.spec, as_package=True)
        if shown and shown.kind != "library" and not shown.command and shown.interpreter == app.interpreter:
            app = app.model_copy(update={"entry": app.entry if shown.entry == app.entry else checked_entry(shown)})
        if shown and shown.command in declared_in(files, job.folder).scripts:
            app = app.model_copy(update={"command": shown.command})
        if self.run.team.app.kind:
            return app
        # A request says little about the kind of project. The run that built it knew, and so does its design.
        built = chosen_app(text_at(files, job.folder, DESIGN_FILE)) if joined(job.folder, SPEC_FILE) in files else None
        kind, entry = (built.kind, built.entry) if built and not job.kind else (job.kind, job.entry)
        has_usual_entry = joined(job.folder, app.entry) in files
        return app.model_copy(update={"kind": kind, "entry": app.entry if has_usual_entry or not entry else entry})

    def _leave_out_shown_faults(self, evidence: Evidence) -> None:
        """A bug report's `>>>` lines show what happens now. Taken as evidence, they would forbid the fix."""
        doctests = [session for session in evidence.user.examples if session[0][0].doctest]
        evaluator, files = self.project.evaluator, self.project.base_files
        holding = [session for session in doctests if not evaluator.first_failure(evidence, session, files)]
        for session in holding:
            title, reason = session[0][0].title, "it holds already, so it may show the fault"
            line = next((number for number, text in enumerate(evidence.spec.split("\n"), 1) if title in text), 1)
            evidence.user = evidence.user.replace(
                not_taken=[*evidence.user.not_taken, NotTaken(line=line, text=title, reason=reason)]
            )
        evidence.user = evidence.user.replace(
            examples=[session for session in evidence.user.examples if session not in holding], left_out=holding
        )


def _nearest_test(ranked: list[str], usual: str) -> str:
    """The test of the source file that best fits the request, or else the test that best fits it."""
    suffix = PurePosixPath(usual).suffix
    tests = [path for path in ranked if is_runnable_test(path) and path.endswith(suffix)]
    code = [path for path in ranked if path.endswith(suffix) and not is_test_path(path)][:1]
    named_after_it = [path for path in tests if code and is_named_after(path, code[0])]
    return [*named_after_it, *tests, usual][0]
