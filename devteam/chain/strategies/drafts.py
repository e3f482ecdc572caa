"""Rival drafts: each is run on the evidence and on the cases, and the best is kept.

A weak model seldom repairs its code, but often gets it right in another try. Where two drafts differ, one is wrong.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from devteam.agent.agent import Agent
from devteam.agent.prompt import Prompt
from devteam.chain.context import ChainContext
from devteam.chain.crashes import cases_to_survive, commit_case_tests
from devteam.chain.disputes import predict, weigh
from devteam.chain.state import State
from devteam.chain.strategies.cases import open_cases
from devteam.checks.evidence import Evidence
from devteam.checks.prose import is_spelled_out, never_printed
from devteam.checks.report import Report
from devteam.checks.runners.cases import Results
from devteam.checks.sessions import Command
from devteam.run.errors import UnusableReply
from devteam.team.schema import Phase
from devteam.workspace.repository import Changes, applied

_MOST_PREDICTIONS, _PREDICTIONS_AT_ONCE = 8, 2
_JUDGES_VOTES = 2
_RIVALS_TEMPERATURE = 0.3


@dataclass(frozen=True)
class Draft:
    number: int
    changes: Changes
    report: Report
    results: Results
    crashes_on_odd_input: bool
    is_misworded: bool  # It fails with words of its own, where the spec spells out its failures.
    unprinted: int  # How many of the spec's messages no run of it printed.

    @property
    def users_failures(self) -> int:
        return sum(check.from_user for check in self.report.failing)


def wants_drafts(state: State, phase: Phase) -> bool:
    return phase.drafts > 1 and not state.written and not state.tasks.current and bool(open_cases(state))


def rival_prompt(agent: Agent, first: Prompt, number: int) -> Prompt:
    """Each way of asking has its own blind spots, so the drafts take turns among several."""
    if number == 1:
        return first
    # A slip in the notes would otherwise reach every draft.
    sections = {name: section for name, section in first.sections.items() if name != "notes" or number % 2}
    form = f"{first.form}\n{agent.render('approach', number=number)}".strip()
    return agent.warmed(replace(first, key=f"{first.key}-{number}", sections=sections, form=form), _RIVALS_TEMPERATURE)


def _is_misworded(evidence: Evidence, results: list[Command]) -> bool:
    def are_spelled_out(commands: Iterable[Command]) -> list[bool]:
        return [is_spelled_out(evidence.spec, command.stdout) for command in commands if command.exit_code]

    shown = are_spelled_out(command for session in evidence.examples for example in session for command in example)
    return bool(shown) and all(shown) and not all(are_spelled_out(results))


class Contest:
    def __init__(self, context: ChainContext, phase: Phase) -> None:
        self._context, self._phase, self._cases = context, phase, open_cases(context.state)
        self._start, self._start_files = context.state.head, context.files
        self._drafts: list[Draft] = []
        self._predictions: dict[str, Command | None] = {}

    def run(self, write: Callable[[int], Changes]) -> Changes:
        """Commits the best draft, and the tests that comparing the drafts gave."""
        context, phase, committed = self._context, self._phase, None
        for number in range(1, phase.drafts + 1):
            try:
                self._enter(number, write(number))
            except UnusableReply:
                if not self._drafts:
                    raise
            best = self._best()
            if best is not committed:
                # At once, so that a run which stops here leaves its best code.
                context.reset_to(self._start)
                context.commit(best.changes, phase.role, context.commit_message(phase))
                committed = best
            if not any(self._faults(best)) and any(peer.results == best.results for peer in self._peers(best)):
                break
        context.log.notice(f"Kept draft {best.number} of {number}.")
        if settled := self._settled:
            commit_case_tests(
                context, settled.values(), context.team.judge or phase.role, "Test where the drafts differed"
            )
        return best.changes

    def _enter(self, number: int, changes: Changes) -> None:
        evaluator, evidence = self._context.project.evaluator, self._context.state.evidence
        files = applied(changes, self._start_files)
        report = evaluator.evaluate(evidence, files)
        results = evaluator.try_cases(evidence, files, cases_to_survive(self._context.state))
        crashes = any(not result for case, result in results.items() if case not in self._cases)
        ran = [result for result in results.values() if result]
        unprinted = never_printed(evidence.spec, [*report.outputs, *(result.stdout for result in ran)])
        compared = {case: results[case] for case in self._cases}
        self._drafts.append(
            Draft(number, changes, report, compared, crashes, _is_misworded(evidence, ran), len(unprinted))
        )
        passed = sum(check.passed for check in report.checks)
        self._context.log.notice(f"Draft {number} passes {passed} of {len(report.checks)} checks.")

    def _best(self) -> Draft:
        """Only the leader is questioned, as each question costs a call. An answer can change who leads."""
        questioned = None
        while (best := self._leader) is not questioned and not best.users_failures:
            questioned = best
            weigh(self._context, best.report.failing)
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
        if self._context.team.judge:
            with suppress(UnusableReply):
                return predict(self._context, [], Command(line=case)).as_result_of(case)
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
        return draft.users_failures, len(draft.report.failing) + lost + draft.crashes_on_odd_input + draft.is_misworded

    def _rank(self, draft: Draft) -> tuple[int, ...]:
        """The lowest leads. A disputed test breaks a tie: if a draft passes it, the tester has a second witness.

        Agreement comes last, as wrong drafts tend to be wrong in different ways.
        """
        peers = self._peers(draft)
        agreement = sum(peer.results[case] == result for peer in peers for case, result in draft.results.items())
        return *self._faults(draft), draft.unprinted, sum(not check.passed for check in draft.report.checks), -agreement
