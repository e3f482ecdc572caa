"""A workflow's steps as a LangGraph graph. No other module imports LangGraph."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Generic, TypedDict, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from devteam.core.result import Question
from devteam.model.tracing import untraced

__all__ = ["END", "Graph", "Route", "StoredGraph", "WorkflowState", "ask_person"]
# The workflows' loops carry their own bounds.
_CONFIG: RunnableConfig = {"configurable": {"thread_id": "run"}, "recursion_limit": 1_000_000}


class WorkflowState(BaseModel):
    """It is saved after each step, so it stays small. Each node adds one to `step`, which call keys are made from."""

    step: int = 0


State = TypeVar("State", bound=WorkflowState)
Route = Callable[[State], str]  # Names the node to go to, or END.


class _Checkpoint(TypedDict):
    """One plain-JSON value, so that a typed model can stand for the state and no key is dropped in silence."""

    state: dict[str, Any]


class Graph(Generic[State]):
    """Node names are part of the stored format: a stopped run goes on at the node that its checkpoint names."""

    def __init__(self, load: Callable[[dict[str, Any]], State]) -> None:
        self._load = load
        self._graph: StateGraph[_Checkpoint, None, _Checkpoint, _Checkpoint] = StateGraph(_Checkpoint)

    def add(self, name: str, action: Callable[[State], None], after: Route[State]) -> None:
        """`action` changes the state. If it is cut short it runs again, from the state that it began with."""

        def node(state: _Checkpoint) -> _Checkpoint:
            current = self._load(state["state"])
            current.step += 1
            action(current)
            return {"state": current.model_dump(mode="json")}

        self._graph.add_node(name, node)
        self._connect(name, after)

    def start_at(self, first: Route[State]) -> None:
        self._connect(START, first)

    def run_unstored(self, first: State) -> State:
        """For a graph inside one step of another, which runs again as a whole if it is cut short."""
        with untraced():
            last = self._graph.compile(checkpointer=False).invoke({"state": first.model_dump(mode="json")}, _CONFIG)
        return self._load(last["state"])

    @contextmanager
    def stored_in(self, path: Path) -> Iterator["StoredGraph[State]"]:
        with closing(sqlite3.connect(path, check_same_thread=False)) as database:
            yield StoredGraph(self._graph.compile(checkpointer=SqliteSaver(database)), self._load)

    def _connect(self, source: str, route: Route[State]) -> None:
        self._graph.add_conditional_edges(source, lambda checkpoint: route(self._load(checkpoint["state"])))


class StoredGraph(Generic[State]):
    """A graph with its checkpoints."""

    def __init__(
        self, graph: CompiledStateGraph[_Checkpoint, None, _Checkpoint, _Checkpoint], load: Callable[[Any], State]
    ) -> None:
        self._graph, self._load = graph, load

    def last_state(self) -> State | None:
        stored = self._graph.get_state(_CONFIG).values.get("state")
        return self._load(stored) if stored else None

    def run(self, first: State | None, answer: Callable[[Question], str]) -> State:
        """With no `first` state it goes on from the last checkpoint. Input would start it again."""
        entry: Any = first and {"state": first.model_dump(mode="json")}
        snapshot = self._graph.get_state(_CONFIG)
        while True:
            if snapshot.interrupts:
                entry = Command(resume={"answer": answer(Question(**snapshot.interrupts[0].value))})
            with untraced():
                self._graph.invoke(entry, _CONFIG, durability="sync")
            snapshot = self._graph.get_state(_CONFIG)
            if not snapshot.interrupts:
                return self._load(snapshot.values["state"])


def ask_person(question: Question) -> str:
    """From inside a step. The question survives a restart, and the step runs again once it is answered."""
    return str(interrupt(question.model_dump())["answer"])
