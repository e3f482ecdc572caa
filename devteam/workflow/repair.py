"""The repair loop, whole.

A role changes the code (`note_attempt`). The evidence then runs (`check`), and the change is kept only if it broke
nothing. What still fails goes back to the role (`failures_to_fix`). If that is a failure seen before, the loop has
stalled, and after `STALL_LIMIT` stalls it gives up (`is_stuck`).
"""

import hashlib

from devteam.checks.outcomes import VOLATILE, CheckOutcome
from devteam.core.events import Recalled
from devteam.workflow.context import ChainContext
from devteam.workflow.crashes import keep_a_crash_as_a_test
from devteam.workflow.disputes import reinstate, weigh
from devteam.workflow.packages import settle_packages
from devteam.workflow.scaffold import note_packages
from devteam.workflow.state import Attempt, FixedCheck, RepairState, State

STALL_LIMIT = 3


def note_attempt(state: State, role: str, *, is_repair: bool, has_changed: bool) -> None:
    state.repair.attempt = Attempt(role=role, is_repair=is_repair, place=state.place)
    if has_changed:
        needs_checking(state)
        for run in state.runs.values():
            run.is_current = False


def note_unusable_attempt(state: State, role: str) -> None:
    """It leaves the failures as they are, and so counts as a stall."""
    state.repair.attempt = state.repair.attempt or Attempt(role=role, is_repair=False)


def needs_checking(state: State) -> None:
    state.repair.holds = None


def start_over(state: State) -> None:
    """For when the evidence has been replaced."""
    state.repair = RepairState()


def is_stuck(state: State) -> bool:
    """After parts, the model has had many tries already, and mostly copies the code that it is shown."""
    return state.repair.stalls >= (1 if state.has_tried_parts else STALL_LIMIT)


def check(context: ChainContext) -> None:
    state, repair = context.state, context.state.repair
    settle_packages(context)
    note_packages(context)
    attempt, repair.attempt = repair.attempt, None
    if attempt and attempt.is_repair and repair.accepted and state.evidence.baseline.existing:
        failed = context.evaluate_earlier(repair.accepted).failing
        context.project.evaluator.retry_failures(state.evidence, context.files, failed)
    if not any(failure.from_user or failure.crashed for failure in due(context)):
        keep_a_crash_as_a_test(context)
    if attempt and repair.accepted:
        _keep_or_drop(context, attempt, repair.accepted)
    reinstate(context)
    # While the user's evidence fails, the tester's failures are most likely the code's too.
    if not any(failure.from_user for failure in due(context)):
        weigh(context, due(context))
    failing = due(context)
    repair.holds = not failing
    if attempt:
        _weigh_lessons(context, attempt, failing)
    if not context.evaluate().deferred:  # Otherwise nobody knows yet what it broke.
        repair.accepted = state.head if state.written else None
    if not failing:
        repair.stalls, repair.stalled, repair.failures_seen, repair.setback = 0, False, [], ""
    elif attempt:
        signature = _signature(failing)
        repair.stalled = signature in repair.failures_seen
        repair.stalls += repair.stalled
        repair.failures_seen.append(signature)


def due(context: ChainContext) -> list[CheckOutcome]:
    """The failing checks that count now. The spec's examples wait while tasks remain."""
    failing = context.evaluate().failing
    return [check for check in failing if check.kind in ("test", "existing") or not context.state.tasks.has_more]


def failures_to_fix(context: ChainContext) -> list[CheckOutcome]:
    """Only the most trustworthy kind, so that a wrong test cannot pull against the user's examples."""
    failing = due(context)
    return [c for c in failing if c.from_user] or [c for c in failing if c.crashed] or failing


def _keep_or_drop(context: ChainContext, attempt: Attempt, accepted: str) -> None:
    state, before = context.state, context.evaluate_earlier(accepted)
    broken = context.evaluate().broken_since(before)
    if broken and not any(check.from_user for check in broken):
        # The old code may have passed a wrong test only by being wrong in the same way.
        names = {check.id for check in broken}
        weigh(context, [check for check in context.evaluate().failing if check.id in names])
        broken = context.evaluate().broken_since(before)
    if broken:
        _drop(context, attempt, accepted, broken[0])
    elif attempt.is_repair:
        state.repair.setback, passing = "", context.evaluate().passing
        for check in [check for check in before.failing if check.id in passing][:1]:
            state.repair.mended.append(FixedCheck(role=attempt.role, check=check.id, before=accepted, after=state.head))


def _drop(context: ChainContext, attempt: Attempt, accepted: str, broken: CheckOutcome) -> None:
    state, review, dropped = context.state, context.state.review, context.files
    context.log.notice(f"Dropped that change: it broke `{broken.title}`, which passed before.", warning=True)
    context.project.branch.set_aside(state.head, f"dropped-{state.place}")
    state.repair.setback = context.agents[attempt.role].render("setback", check=broken.rendered())
    context.reset_to(accepted)
    # Notes and tests that were committed after the accepted code are not part of the fault.
    kept = {path: file for path, file in dropped.items() if path not in state.written}
    context.commit(kept, "devteam", "Keep the notes and tests of a dropped change")
    state.written = [path for path in state.written if path in context.files or path in context.project.base_files]
    if review.answered:
        state.caveats.append(f"A review finding stays open, as its fix broke a check: {review.answered[0].problem}")
        review.reviewed, review.answered = dict.fromkeys(review.reviewed, state.head), []


def _weigh_lessons(context: ChainContext, attempt: Attempt, failing: list[CheckOutcome]) -> None:
    repair = context.state.repair
    for event in [event for event in context.log.of(Recalled) if event.key.startswith(f"{attempt.place}-")]:
        passing = context.evaluate().passing
        for lesson, check in event.checks.items():
            repair.helped[lesson] = repair.helped.get(lesson, False) or check in passing
        if failing and not attempt.is_repair:
            repair.doubted += event.records
        elif not attempt.is_repair:
            repair.helped |= dict.fromkeys(event.records, True)


def _signature(failing: list[CheckOutcome]) -> str:
    text = repr([(check.id, check.rendered().actual) for check in failing])
    return hashlib.sha256(VOLATILE.sub("", text).encode()).hexdigest()[:12]
