"""Rival drafts: each is run on the evidence and on the cases, and the best is kept.

A weak model seldom repairs its code, but often gets it right in another try. Where two drafts differ, one is wrong.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from devteam.chain.disputes import predict, weigh
from devteam.chain.state import State
from devteam.chain.workshop import Workshop
from devteam.checks.sessions import Command
from devteam.checks.tryouts import Results
from devteam.checks.verdict import Report
from devteam.run.errors import UnusableReply
from devteam.run.result import Check
from devteam.sandbox.protocol import File

_MOST_PREDICTIONS, _PREDICTIONS_AT_ONCE = 8, 2
_JUDGES_VOTES = 2


@dataclass(frozen=True)
class Draft:
    number: int
    files: dict[str, str]
    checks: list[Check]
    results: Results

    @property
    def users_failures(self) -> int:
        return sum(check.from_user and not check.passed for check in self.checks)


class Contest:
    def __init__(self, shop: Workshop, state: State, cases: list[str]) -> None:
        self._shop, self._state, self._cases = shop, state, cases
        self._start = state.head
        self._drafts: list[Draft] = []
        self._predictions: dict[str, Command | None] = {}

    def run(self, write: Callable[[int], dict[str, str]], most: int, role: str, message: str) -> dict[str, str]:
        """Commits the best of at most `most` drafts, and the tests that comparing them gave."""
        shop, state, committed = self._shop, self._state, None
        for number in range(1, most + 1):
            try:
                self._enter(number, write(number))
            except UnusableReply:
                if not self._drafts:
                    raise
            best = self._best()
            if best is not committed:
                # At once, so that a run which stops here leaves its best code.
                shop.move_to(state, self._start)
                shop.commit(state, best.files, role, message)
                committed = best
            if not any(self._faults(best)) and any(peer.results == best.results for peer in self._peers(best)):
                break
        shop.log.notice(f"Kept draft {best.number} of {number}.")
        if self._settled:
            shop.ship_cases(state, self._settled.values(), shop.team.judge or role, "Test where the drafts differed")
        return best.files

    def _enter(self, number: int, files: dict[str, str]) -> None:
        shop = self._shop
        whole = {**shop.files(self._start), **{path: File(text.encode()) for path, text in files.items()}}
        checks = shop.observe(self._state, whole).checks
        self._drafts.append(Draft(number, files, checks, shop.try_out(self._state, whole, self._cases)))
        shop.log.notice(f"Draft {number} passes {sum(check.passed for check in checks)} of {len(checks)} checks.")

    def _best(self) -> Draft:
        """Only the leader is questioned, as each question costs a call. An answer can change who leads."""
        questioned = None
        while (best := self._leader) is not questioned and not best.users_failures:
            questioned = best
            weigh(self._shop, self._state, Report(self._state.plan, best.checks).failing)
            for case in self._contested(best)[:_PREDICTIONS_AT_ONCE]:
                if best is self._leader and len(self._predictions) < _MOST_PREDICTIONS:
                    self._predictions[case] = self._predict(case)
        return best

    @property
    def _leader(self) -> Draft:
        return min(self._drafts, key=self._rank)

    def _peers(self, draft: Draft) -> list[Draft]:
        """The other drafts that do as well on the user's evidence."""
        return [other for other in self._drafts if other is not draft and other.users_failures == draft.users_failures]

    def _contested(self, draft: Draft) -> list[str]:
        """The open cases on which peers answer otherwise, the most contested first."""
        dissent = Counter(
            case
            for peer in self._peers(draft)
            for case, result in peer.results.items()
            if result not in (draft.results[case], None) and case not in self._predictions
        )
        return [case for case, _ in dissent.most_common()]

    def _predict(self, case: str) -> Command | None:
        if self._shop.team.judge:
            with suppress(UnusableReply):
                return predict(self._shop, self._state, Command(line=case).typed).as_result_of(case)
        return None

    @property
    def _settled(self) -> dict[str, Command]:
        """The judge errs too. Its answer counts only if a draft, which it never saw, gives it and is not outvoted."""
        settled = {}
        for case, predicted in self._predictions.items():
            results = [result for draft in self._drafts if not draft.users_failures and (result := draft.results[case])]
            agreeing = [result for result in results if predicted and result.words == predicted.words]
            if agreeing and len(agreeing) + _JUDGES_VOTES > max(map(results.count, results)):
                settled[case] = agreeing[0]
        return settled

    def _faults(self, draft: Draft) -> tuple[int, int]:
        """A crash weighs no more than a wrong answer, since its traceback makes it easier to repair."""
        settled = self._settled
        lost = sum(not result or result != settled.get(case, result) for case, result in draft.results.items())
        return draft.users_failures, len(Report(self._state.plan, draft.checks).failing) + lost

    def _rank(self, draft: Draft) -> tuple[int, ...]:
        """The lowest leads. A disputed test breaks a tie: if a draft passes it, the tester has a second witness.

        Agreement comes last, as wrong drafts tend to be wrong in different ways.
        """
        peers = self._peers(draft)
        agreement = sum(peer.results[case] == result for peer in peers for case, result in draft.results.items())
        return *self._faults(draft), sum(not check.passed for check in draft.checks), -agreement
