"""Compiles a team's steps to a graph: one node a step, and edges that test the loops' conditions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from devteam.core.events import StepStarted
from devteam.small_model.estimate import seconds_left
from devteam.team.diagram import label_of
from devteam.team.schema import Call, EachTask, Loop, Parallel, Phase, RunChecks, RunCommand, Step
from devteam.workflow import repair
from devteam.workflow.conditions import holds
from devteam.workflow.context import ChainContext
from devteam.workflow.langgraph_ import END, Graph, Route
from devteam.workflow.state import State
from devteam.workflow.steps import tasks
from devteam.workflow.steps.commands import call_function, run_command
from devteam.workflow.steps.gaps import find_gaps
from devteam.workflow.steps.parallel import run_parallel
from devteam.workflow.steps.phase import run_phase
from devteam.workflow.steps.verify import verify

Next = Route[State]


@dataclass(frozen=True)
class _Enclosing:
    loop: Loop
    exit: Next


@dataclass(frozen=True)
class Compiler:
    """Nodes are named by position, so a team fixes its graph. Work that is abandoned goes to the node `way_out`."""

    graph: Graph[State]
    context_for: Callable[[State], ChainContext]
    way_out: str

    def sequence(
        self, steps: Sequence[Step], name: str, after: Next, loops: tuple[_Enclosing, ...] = (), first: int = 1
    ) -> Next:
        """Builds from the last step back, and returns the route into the first."""
        for number, step in reversed(list(enumerate(steps, start=first))):
            onward = partial(self._onward, loops, after)
            entry = self._step(step, f"{name}.{number}", onward, loops) if step.enabled else None
            after = partial(self._unless_skipped, step, entry, after) if entry else onward
        return after

    def node(
        self,
        name: str,
        action: Callable[[ChainContext], None],
        after: Next,
        label: str = "",
        phase: Phase | None = None,
    ) -> Next:
        def run(state: State) -> None:
            context = self.context_for(state)
            if label:
                role, left = (phase.role, seconds_left(context, phase)) if phase else (None, None)
                context.log.emit(StepStarted(node=name, phase=label, role=role, seconds_left=left))
            action(context)

        self.graph.add(name, run, after)
        return lambda _: name

    def _step(self, step: Step, name: str, after: Next, loops: tuple[_Enclosing, ...]) -> Next:
        match step:
            case Phase():
                return self.node(name, partial(run_phase, phase=step), after, step.phase, step)
            case RunChecks(check="strength"):
                return self.node(name, find_gaps, after, "strength")
            case RunChecks():
                return self.node(name, verify, after, "check")
            case RunCommand():
                return self.node(name, partial(run_command, step=step), after, label_of(step))
            case Call():
                return self.node(name, partial(call_function, step=step), after, label_of(step))
            case Parallel():
                action = partial(run_parallel, step=step, run_branch=partial(_run_branch, step, name))
                return self.node(name, action, after, label_of(step))
            case Loop():
                return self._loop(step, name, after, loops)
            case EachTask():
                return self._each_task(step, name, after)

    def _loop(self, loop: Loop, name: str, after: Next, loops: tuple[_Enclosing, ...]) -> Next:
        def enter(context: ChainContext) -> None:
            context.state.rounds[name] = 1
            for turn in context.state.debate if loop.loop.until == "agreed" else ():
                turn.agrees = False  # That was another debate.

        def count(context: ChainContext) -> None:
            context.state.rounds[name] += 1

        again = self.node(f"{name}.again", count, lambda s: body(s) if s.rounds[name] <= loop.loop.max else after(s))
        body: Next = self.sequence(loop.steps, name, again, (*loops, _Enclosing(loop, after)))
        return self.node(f"{name}.enter", enter, body)

    def _each_task(self, each: EachTask, name: str, after: Next) -> Next:
        def route(state: State) -> str:
            return self.way_out if state.abandoned else body(state) if state.tasks.current else after(state)

        body: Next = self.sequence(each.steps, name, self.node(f"{name}.next", tasks.close_task, route))
        return self.node(f"{name}.enter", partial(tasks.open_task, number=0), route)

    def _unless_skipped(self, step: Step, entry: Next, after: Next, state: State) -> str:
        context = self.context_for(state)
        return entry(state) if not step.when or holds(step.when, context, context.team.chain) else after(state)

    def _onward(self, loops: tuple[_Enclosing, ...], after: Next, state: State) -> str:
        if state.abandoned:
            return self.way_out
        for enclosing in loops:
            until = enclosing.loop.loop.until
            if until and holds(until, self.context_for(state), enclosing.loop.steps):
                return enclosing.exit(state)
        return loops[-1].exit(state) if loops and repair.is_stuck(state) else after(state)


def _run_branch(parallel: Parallel, name: str, number: int, context: ChainContext) -> State:
    compiler = Compiler(Graph(State.model_validate), lambda state: replace(context, state=state), END)
    compiler.graph.start_at(compiler.sequence([parallel.steps[number - 1]], name, lambda _: END, first=number))
    return compiler.graph.run_unstored(context.state)
