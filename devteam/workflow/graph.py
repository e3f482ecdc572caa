"""The workflow of `build`, `change` and `write`: a team's chain between its opening and its delivery."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial

from devteam.core.result import Result
from devteam.model.models import preload_libraries
from devteam.team.mistakes import idle_keys
from devteam.team.schema import Loop, Step, only_talks
from devteam.workflow import repair
from devteam.workflow.compiler import Compiler, Next
from devteam.workflow.context import ChainContext
from devteam.workflow.delivery import deliver, makes_code
from devteam.workflow.examples import new_app
from devteam.workflow.langgraph_ import END, Graph
from devteam.workflow.opening import app_of, open_change, open_new_app, open_text
from devteam.workflow.project import Project
from devteam.workflow.run_context import RunContext
from devteam.workflow.runner import Workflow
from devteam.workflow.state import Job, State
from devteam.workflow.steps import person, tasks
from devteam.workflow.steps.phase import run_phase
from devteam.workflow.steps.verify import verify
from devteam.workflow.stored import load_state
from devteam.workspace.repository import Repository

_LAST_CHECK = "last-check"


class Chain(Workflow[State]):
    def __init__(self, run: RunContext) -> None:
        self._run, self._job = run, Job.model_validate(run.record.job)

    @cached_property
    def _project(self) -> Project:
        """A new app's repository is made only now, so that a mistake in a flag leaves its folder as it was."""
        repository = (Repository if self._job.base else Repository.create)(self._run.folder.directory)
        return Project(self._run, repository, self._job.base, "change", self._job.folder)

    def graph(self) -> Graph[State]:
        compiler = Compiler(Graph(partial(load_state, self._run.team)), self._context, _LAST_CHECK)
        steps, node, sequence = self._run.team.chain, compiler.node, compiler.sequence
        ending = node("deliver", deliver, lambda _: END)
        if not self._job.interactive:
            first = sequence(steps, "step", node(_LAST_CHECK, _last_check, ending))
        else:
            talks = next((at for at, step in enumerate(steps) if not _comes_before_approval(step)), 0)
            feedback = node("feedback", person.collect_feedback, lambda s: design(s) if s.revise else ending(s))
            work = sequence(steps[talks:], "step", node(_LAST_CHECK, _last_check, feedback))
            approval = node("approve", person.approve, lambda s: design(s) if s.revise else work(s))
            design: Next = sequence(steps[:talks], "talk", approval)
            first = node("clarify", person.clarify, design)
        compiler.graph.start_at(first)
        return compiler.graph

    def prepare(self, resumed: State | None) -> None:
        run, team = self._run, self._run.team
        with ThreadPoolExecutor(1) as background:
            background.submit(preload_libraries)  # A container takes about as long to start.
            if makes_code(team, self._job):
                app = app_of(run, self._job, self._project) if self._job.base else new_app(team, self._job.spec)
                app = resumed.evidence.app if resumed else app
                suite = run.suite
                if not (self._job.base and (run.settings.test_command or run.settings.setup_command)):
                    suite.require(app)
        run.connect(team.speakers)
        for name in team.speakers:
            run.agents.models.require_room(team.roles[name], self._job.spec, "request" if self._job.base else "spec")
        if resumed:
            self._project.branch.reset_to(resumed.head)

    def begin(self) -> State:
        for mistake in idle_keys(self._run.team):
            self._run.log.notice(f"In the team, {mistake}", warning=True)
        opening = (
            open_change if self._job.base else open_new_app if makes_code(self._run.team, self._job) else open_text
        )
        return opening(self._run, self._job, self._project)

    def result(self, state: State) -> Result:
        assert state.result
        return tasks.with_tasks(state, state.result)

    def stopped(self, state: State, result: Result) -> Result:
        return tasks.with_tasks(state, result)

    def _context(self, state: State) -> ChainContext:
        return ChainContext(self._run, self._job, self._project, state)


def _comes_before_approval(step: Step) -> bool:
    """A loop with any other `until` does not, since stored runs name its nodes as part of the work."""
    return only_talks(step) and not (isinstance(step, Loop) and step.loop.until != "agreed")


def _last_check(context: ChainContext) -> None:
    context.state.tasks.number = None
    context.project.evaluator.stop_deferring()
    if context.state.written:
        verify(context)
        _review_critical_fixes(context)
    if repair.is_stuck(context.state):
        context.state.caveats.append("The repairs kept ending in the same failure, so they were stopped.")


def _review_critical_fixes(context: ChainContext) -> None:
    """A critical finding stays open until its reviewer has seen the fix, which the last round leaves no time for."""
    state, repository = context.state, context.project.repository
    for phase in {phase.voice: phase for phase in context.team.phases}.values():
        if state.repair.holds and any(found.voice == phase.voice for found in state.review.critical):
            seen = repository.files(state.review.reviewed.get(phase.voice))
            if any(seen.get(path) != context.files.get(path) for path in state.written):
                state.step += 1  # So that its calls get keys of their own.
                run_phase(context, phase)
