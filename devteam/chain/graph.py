"""Compiles a team's chain to a graph: one node a step, and edges that test the loops' conditions."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from langgraph.graph import END, START, StateGraph

from devteam.chain import person
from devteam.chain.checking import STALL_LIMIT, run_checks
from devteam.chain.delivery import deliver, makes_code
from devteam.chain.opening import app_of, open_change, open_new_app, open_text
from devteam.chain.phases import run_phase
from devteam.chain.runtime import Checkpoint, Graph, Runtime
from devteam.chain.state import State
from devteam.chain.workshop import Workshop
from devteam.checks.startup import require_docker
from devteam.model.models import preload_libraries
from devteam.run.events import StepStarted
from devteam.run.result import Result
from devteam.team.schema import Condition, EachTask, Loop, Phase, RunChecks, Step, phases_in

Action = Callable[[Workshop, State], None]
Route = Callable[[State], str]
_LAST_CHECK = "last-check"


@dataclass(frozen=True)
class _Enclosing:
    loop: Loop
    exit: Route


class Chain:
    """The work of `build`, `change` and `write`. Nodes are named by position, so a team fixes its graph."""

    def __init__(self, runtime: Runtime) -> None:
        self._shop = Workshop(runtime)
        self._graph: Graph = StateGraph(Checkpoint)

    def prepare(self, resumed: dict[str, Any] | None) -> None:
        shop, team = self._shop, self._shop.team
        with ThreadPoolExecutor(1) as background:
            background.submit(preload_libraries)  # A container takes about as long to start.
            if makes_code(shop):
                app = app_of(shop)
                require_docker(shop.runtime.bench.sandbox, app.kind)
                shop.runtime.bench.require(app.interpreter.split()[0])
        shop.runtime.connect(filter(None, [*(r for p in team.phases for r in (p.role, p.partner)), team.judge]))
        if not shop.changing:
            shop.repository.clear_locks()
            if resumed:
                self._keep_users_edits(resumed["head"])

    def begin(self) -> dict[str, Any]:
        opening = open_change if self._shop.changing else open_new_app if makes_code(self._shop) else open_text
        return opening(self._shop).model_dump(mode="json")

    def result(self, state: dict[str, Any]) -> Result:
        return Result.model_validate(state["result"])

    def graph(self) -> Graph:
        steps = self._shop.team.chain
        ending = self._node("deliver", deliver, lambda _: END)
        if not self._shop.job.interactive:
            first = self._sequence(steps, "step", self._node(_LAST_CHECK, _last_check, ending), ())
        else:
            talks = next((at for at, s in enumerate(steps) if not isinstance(s, Phase) or s.produces != "text"), 0)
            feedback = self._node("feedback", _feedback, lambda s: design(s) if s.revise else ending(s))
            work = self._sequence(steps[talks:], "step", self._node(_LAST_CHECK, _last_check, feedback), ())
            approval = self._node("approve", person.approve, lambda s: design(s) if s.revise else work(s))
            design: Route = self._sequence(steps[:talks], "talk", approval, ())
            first = self._node("clarify", person.clarify, design)
        self._graph.add_conditional_edges(START, lambda checkpoint: first(State(**checkpoint["state"])))
        return self._graph

    def _sequence(self, steps: Sequence[Step], name: str, after: Route, loops: tuple[_Enclosing, ...]) -> Route:
        """Builds from the last step back, and returns the route into the first."""
        for number, step in reversed(list(enumerate(steps, start=1))):
            entry = self._step(step, f"{name}.{number}", partial(self._onward, loops, after), loops)
            after = partial(self._unless_skipped, step.when, entry, after)
        return after

    def _step(self, step: Step, name: str, after: Route, loops: tuple[_Enclosing, ...]) -> Route:
        match step:
            case Phase():
                return self._node(name, partial(run_phase, phase=step), after, step.phase, step.role)
            case RunChecks():
                return self._node(name, run_checks, after, "check")
            case Loop():
                return self._loop(step, name, after, loops)
            case EachTask():
                return self._each_task(step, name, after)

    def _loop(self, loop: Loop, name: str, after: Route, loops: tuple[_Enclosing, ...]) -> Route:
        def enter(_: Workshop, state: State) -> None:
            state.rounds[name] = 1

        def count(_: Workshop, state: State) -> None:
            state.rounds[name] += 1

        again = self._node(f"{name}.again", count, lambda s: body(s) if s.rounds[name] <= loop.loop.max else after(s))
        body: Route = self._sequence(loop.steps, name, again, (*loops, _Enclosing(loop, after)))
        return self._node(f"{name}.enter", enter, body)

    def _each_task(self, each: EachTask, name: str, after: Route) -> Route:
        def route(state: State) -> str:
            return _LAST_CHECK if state.abandoned else after(state) if state.task is None else body(state)

        body: Route = self._sequence(each.steps, name, self._node(f"{name}.next", _close_task, route), ())
        return self._node(f"{name}.enter", partial(_open_task, number=0), route)

    def _node(self, name: str, action: Action, after: Route, phase: str = "", role: str | None = None) -> Route:
        def node(state: Checkpoint) -> Checkpoint:
            current = State.model_validate(state["state"])
            current.step += 1
            self._shop.brief(current)
            if phase:
                self._shop.log.emit(StepStarted(node=name, phase=phase, role=role))
            action(self._shop, current)
            return {"state": current.model_dump(mode="json")}

        self._graph.add_node(name, node)
        self._graph.add_conditional_edges(name, lambda checkpoint: after(State(**checkpoint["state"])))
        return lambda _: name

    def _unless_skipped(self, when: Condition | None, entry: Route, after: Route, state: State) -> str:
        return entry(state) if not when or self._holds(when, state, self._shop.team.chain) else after(state)

    def _onward(self, loops: tuple[_Enclosing, ...], after: Route, state: State) -> str:
        if state.abandoned:
            return _LAST_CHECK
        for enclosing in loops:
            until = enclosing.loop.loop.until
            if until and self._holds(until, state, enclosing.loop.steps):
                return enclosing.exit(state)
        if loops and state.stalls >= STALL_LIMIT:
            return loops[-1].exit(state)
        return after(state)

    def _holds(self, condition: Condition, state: State, scope: Sequence[Step]) -> bool:
        reviewers = {phase.role for phase in phases_in(scope) if phase.produces == "findings"}
        reviews = [state.reviewed.get(role) == state.head for role in reviewers]
        review_clean = all(reviews) and not state.findings
        match condition:
            case "green":
                return bool(state.holds) and review_clean
            case "checks_hold" | "checks_fail":
                return state.holds is (condition == "checks_hold")
            case "review_clean":
                return review_clean
            case "findings":
                return bool(state.findings)
            case "stubs" | "no_stubs":
                return bool(self._shop.stubs(state)) is (condition == "stubs")

    def _keep_users_edits(self, head: str) -> None:
        """The run goes on from its own last commit, so anything else in the folder is put on a branch first."""
        repository = self._shop.repository
        current = repository.resolve("HEAD")
        foreign = current and not repository.git("log", "-1", "--format=%ce").endswith("@devteam.invalid")
        if foreign or repository.is_dirty():
            kept = repository.commit(
                current, repository.working_files(), "user", "Edits made while the run was stopped"
            )
            repository.point(f"refs/heads/devteam/kept-{kept[:8]}", kept)
            self._shop.log.notice(f"Edits in the app's folder were saved on the branch devteam/kept-{kept[:8]}.")
        repository.show(head)


def _last_check(shop: Workshop, state: State) -> None:
    state.task = None
    if state.written:
        run_checks(shop, state)
    if state.stalls >= STALL_LIMIT:
        state.caveats.append("The repairs kept ending in the same failure, so they were stopped.")


def _feedback(shop: Workshop, state: State) -> None:
    state.revise = False
    if state.written and not state.abandoned:
        person.collect_feedback(shop, state)


def _open_task(shop: Workshop, state: State, number: int) -> None:
    state.task = number if number < len(state.tasks) else None
    state.tests_before_task = sorted(state.plan.own_paths)
    if state.task is not None:
        shop.log.notice(f"Task {number + 1} of {len(state.tasks)}: {state.tasks[number].title}")


def _close_task(shop: Workshop, state: State) -> None:
    assert state.task is not None
    run_checks(shop, state)
    task, is_last = state.tasks[state.task], state.task == len(state.tasks) - 1
    own = state.plan.own_paths - set(state.tests_before_task) | ({state.plan.examples_file} if is_last else set())
    shown = any(name.partition("::")[0] in own for name in shop.report(state).passing)
    task.done = bool(state.holds) and shown and not shop.stubs(state)
    if state.holds:
        _open_task(shop, state, state.task + 1)
    else:
        state.abandoned = f"Task {state.task + 1}, {task.title}, did not pass: `{shop.due(state)[0].title}` fails."
