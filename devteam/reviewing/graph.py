"""A review as a graph: the tests, then reading, proving and fixing until clean or out of rounds."""

from collections.abc import Callable
from typing import Any

from langgraph.graph import END, START, StateGraph

from devteam.chain.runtime import Checkpoint, Graph, Runtime
from devteam.memory.store import Record
from devteam.reviewing.desk import Desk, ReviewState
from devteam.reviewing.findings import blocks
from devteam.reviewing.fixing import fix_branch, fix_findings
from devteam.reviewing.github import post_review
from devteam.reviewing.proof import prove_findings
from devteam.reviewing.reading import read_change
from devteam.reviewing.regressions import find_regressions
from devteam.run.events import StepStarted
from devteam.run.result import Result, Tally
from devteam.team.schema import Loop, walk


class Reviewing:
    def __init__(self, runtime: Runtime) -> None:
        self._desk = Desk(runtime)

    def prepare(self, resumed: dict[str, Any] | None) -> None:
        desk = self._desk
        if desk.diff(desk.job.head).files:
            desk.runtime.connect(p.role for p in desk.runtime.team.phases if desk.job.fix or p.produces != "files")
        for name in desk.job.dismiss:
            owner, memory = desk.phases("findings")[0].role, desk.runtime.cast.memory
            text = f"Dismissed finding {name}"
            memory.remember(Record(owner=owner, project=memory.project, kind="note", text=text, sources=["the user"]))

    def begin(self) -> dict[str, Any]:
        if self._desk.repository.is_dirty():
            self._desk.log.notice("Only commits are reviewed. Uncommitted work is neither seen nor touched.")
        return ReviewState(head=self._desk.job.head).model_dump(mode="json")

    def result(self, state: dict[str, Any]) -> Result:
        return Result.model_validate(state["result"])

    def graph(self) -> Graph:
        graph: Graph = StateGraph(Checkpoint)
        steps = {"tests": find_regressions, "review": read_change, "prove": prove_findings, "fix": fix_findings}
        for name, action in {**steps, "conclude": _conclude, "post": _post}.items():
            graph.add_node(name, self._node(name if name in steps else "", action))
        diff = self._desk.diff(self._desk.job.head)
        graph.add_edge(START, "tests" if diff.files or diff.skipped else "conclude")
        for earlier, later in (("tests", "review"), ("review", "prove"), ("fix", "review"), ("conclude", "post")):
            graph.add_edge(earlier, later)
        graph.add_conditional_edges("prove", lambda checkpoint: self._after_proof(ReviewState(**checkpoint["state"])))
        graph.add_edge("post", END)
        return graph

    def _after_proof(self, state: ReviewState) -> str:
        desk = self._desk
        rounds = max((step.loop.max for _, step in walk(desk.runtime.team.chain) if isinstance(step, Loop)), default=1)
        has_work = any(finding.proven for finding in state.findings) and not state.incomplete
        return "fix" if desk.job.fix and has_work and state.round < rounds else "conclude"

    def _node(self, phase: str, action: Callable[[Desk, ReviewState], None]) -> Any:
        def node(state: Checkpoint) -> Checkpoint:
            current = ReviewState.model_validate(state["state"])
            if phase:
                self._desk.log.emit(StepStarted(node=phase, phase=phase))
            action(self._desk, current)
            return {"state": current.model_dump(mode="json")}

        return node


def _conclude(desk: Desk, state: ReviewState) -> None:
    job, diff = desk.job, desk.diff(desk.job.head)
    obstacle = desk.repository.fast_forward(job.branch, job.head, state.head) if state.fixed else None
    if state.fixed and not obstacle:
        desk.repository.ask("update-ref", "-d", f"refs/heads/{fix_branch(desk)}")
    for finding in state.fixed:
        # A pull request keeps its bug until someone pushes the fix.
        finding.fixed, finding.blocking = True, bool(obstacle or job.post) and blocks(finding, job.fail_on)
    for finding in state.findings:
        finding.blocking = blocks(finding, job.fail_on)
    findings = sorted(state.findings + state.fixed, key=lambda found: (not found.blocking, not found.proven))
    blocking, proven = (sum(getattr(finding, flag) for finding in findings) for flag in ("blocking", "proven"))
    reason = f"{blocking} blocking of {len(findings)} findings; {proven} proven." if findings else "No findings."
    if state.fixed:
        where = f"on the branch {fix_branch(desk)}, as {obstacle}" if obstacle else "on your branch"
        reason += f" {len(state.fixed)} fixed {where}. Nothing was pushed."
    if not diff.files:
        reason = (
            "No file that a model can review has changed. " + reason
            if diff.skipped
            else "There is no change to review."
        )
    failed = bool(blocking or state.incomplete)
    holds = bool(state.tests) and all(state.tests.values()) and not any(found.proven for found in state.findings)
    state.result = Result(
        verdict="failed" if failed else "passed" if holds else "completed",
        evidence="user" if state.tests else None,
        reason=f"{state.incomplete} {reason}".strip(),
        exit_code=int(failed),
        commit=state.head,
        branch=(fix_branch(desk) if obstacle else job.branch) if state.fixed else None,
        tests=Tally(passed=sum(state.tests.values()), total=len(state.tests)),
        findings=findings,
        skipped=diff.skipped,
    )


def _post(desk: Desk, state: ReviewState) -> None:
    if desk.job.post and state.result:
        if state.fixed:  # Lines that were found after a fix are not the pull request's.
            for finding in state.result.findings:
                lines = desk.text(desk.job.head, finding.path).split("\n")[finding.line - 1 : finding.line]
                change = desk.diff(desk.job.head).files.get(finding.path)
                is_there = bool(change and change.covers(finding.line, finding.line))
                finding.in_diff = is_there and [line.strip() for line in lines] == [finding.quote]
        state.result.posted = post_review(state.result, desk.job.head, desk.log)
