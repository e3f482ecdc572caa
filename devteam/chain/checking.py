"""The check step: run the evidence, weigh doubtful tests, and keep a change only if it broke nothing."""

import hashlib
import re

from devteam.chain.dependencies import settle_packages
from devteam.chain.disputes import weigh
from devteam.chain.state import Repair, State
from devteam.chain.workshop import Workshop
from devteam.checks.sessions import UNLESS_IT_CRASHES, Command
from devteam.run.result import Check

STALL_LIMIT = 3
_VOLATILE = re.compile(r"0x[0-9a-f]+|\d+\.\d+ ?m?s\b|duration_ms:? [\d.]+|line \d+|\.py:\d+")


def run_checks(shop: Workshop, state: State) -> None:
    settle_packages(shop, state)
    attempt, state.attempt = state.attempt, None
    shop.report(state)
    _test_a_crash(shop, state)
    if attempt and state.accepted:
        if broken := _broken(shop, state, state.accepted):
            _drop(shop, state, state.accepted, broken)
        elif attempt.is_repair:
            state.setback = ""
            _note_repair(shop, state, state.accepted, attempt.role)
    # While the user's evidence fails, the tester's failures are most likely the code's too.
    if not any(check.from_user for check in shop.due(state)):
        weigh(shop, state, shop.due(state))
    due = shop.due(state)
    state.accepted, state.holds = state.head if state.written else None, not due
    if not due:
        state.stalls, state.stalled, state.failures_seen, state.setback = 0, False, [], ""
    elif attempt:
        signature = hashlib.sha256(_VOLATILE.sub("", repr([(c.id, c.actual) for c in due])).encode()).hexdigest()[:12]
        state.stalled = signature in state.failures_seen
        state.stalls += state.stalled
        state.failures_seen.append(signature)


def _test_a_crash(shop: Workshop, state: State) -> None:
    """Any version of the code may crash on a case. One such test at a time is enough to keep it from passing."""
    cases = shop.cases(state)
    if not cases or not state.written or any(check.from_user or check.crashed for check in shop.due(state)):
        return
    results = shop.try_out(state, shop.files(state.head), cases)
    # Nobody knows the right answer, so the test asks only that nothing crashes.
    tests = [Command(line=case + UNLESS_IT_CRASHES) for case, result in results.items() if not result]
    known = list(state.plan.examples_by_id().values())
    if new := [test for test in tests if [test] not in known]:
        shop.ship_cases(state, new[:1], "devteam", "Test a case that crashed")


def _broken(shop: Workshop, state: State, accepted: str) -> list[Check]:
    broken = shop.report(state).broken_since(shop.report(state, accepted))
    if broken and not any(check.from_user for check in broken):
        # The old code may have passed a wrong test only by being wrong in the same way.
        names = {check.id for check in broken}
        weigh(shop, state, [check for check in shop.report(state).failing if check.id in names])
        broken = shop.report(state).broken_since(shop.report(state, accepted))
    return broken


def _drop(shop: Workshop, state: State, accepted: str, broken: list[Check]) -> None:
    shop.log.notice(f"Dropped that change: it broke `{broken[0].title}`, which passed before.", warning=True)
    shop.repository.point(f"refs/devteam/{shop.runtime.record.id}/dropped-{state.step}", state.head)
    state.setback = shop.runtime.cast.words("setback", check=broken[0])
    dropped = shop.files(state.head)
    shop.move_to(state, accepted)
    # Notes and tests that were committed after the accepted code are not part of the fault.
    kept = {path: file for path, file in dropped.items() if path not in state.written}
    shop.commit(state, kept, "devteam", "Keep the notes and tests of a dropped change")
    state.written = [path for path in state.written if path in shop.files(state.head)]
    if state.answered:
        state.caveats.append(f"A review finding stays open, as its fix broke a check: {state.answered[0].problem}")
        state.reviewed, state.answered = dict.fromkeys(state.reviewed, state.head), []


def _note_repair(shop: Workshop, state: State, before: str, role: str) -> None:
    passing = shop.report(state).passing
    if mended := [check for check in shop.report(state, before).failing if check.id in passing]:
        state.repairs.append(Repair(role=role, check=mended[0].id, before=before, after=state.head))
