"""The outcomes of all the evidence on one version of the code."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from devteam.checks.evidence import Evidence
from devteam.checks.outcomes import CheckOutcome
from devteam.core.result import Dispute, Requirement


@dataclass(frozen=True)
class Report:
    evidence: Evidence
    checks: Sequence[CheckOutcome]
    screenshot: bytes | None = None
    deferred: frozenset[str] = frozenset()  # The project's tests that wait until the failing checks pass.

    def with_checks(self, more: Sequence[CheckOutcome]) -> "Report":
        return replace(self, checks=[*self.checks, *more])

    @property
    def has_users_evidence(self) -> bool:
        return any(check.from_user for check in self.standing)

    @property
    def standing(self) -> list[CheckOutcome]:
        """The checks that no dispute sets aside. A dispute never excuses a crash, and ends when its test passes."""
        return [c for c in self.checks if c.id not in self.evidence.tests.disputed or c.crashed or c.passed]

    @property
    def disputes(self) -> list[Dispute]:
        passing = self.passing
        return [dispute for name, dispute in self.evidence.tests.disputed.items() if name not in passing]

    @property
    def failing(self) -> list[CheckOutcome]:
        """The standing checks that fail, with the user's own and the crashes first."""
        failing = (check for check in self.standing if not check.passed)
        return sorted(failing, key=lambda check: (not check.from_user, not check.crashed))

    @property
    def passing(self) -> set[str]:
        return {check.id for check in self.standing if check.passed}

    @property
    def outputs(self) -> list[str]:
        """What the commands of the sessions printed, on either stream."""
        outcomes = [command.outcome for check in self.checks for command in check.commands if command.outcome]
        return [text for outcome in outcomes for text in (outcome.stdout, outcome.stderr)]

    def broken_since(self, earlier: "Report") -> list[CheckOutcome]:
        """What passed before and fails now. Gains in the user's evidence outrank losses in the tester's."""
        set_aside = {check.id for check in self.checks} - {check.id for check in self.standing}
        passed, passes = earlier.passing - set_aside, self.passing
        broken = [check for check in earlier.standing if check.id in passed - passes - self.deferred]
        gained_for_user = any(check.from_user and check.id not in passed for check in self.checks if check.passed)
        return [check for check in broken if check.from_user or not gained_for_user]


def traced_requirements(report: Report) -> list[Requirement]:
    """The requirements, each with its checks. A test that is set aside, skipped or made up does not count."""
    evidence, requirements = report.evidence, []
    for requirement in evidence.tests.requirements:
        names = "|".join(map(re.escape, evidence.tests.traces.get(requirement.id, ())))
        pattern = re.compile(rf"(?<!\w)(?:{names})(?!\w|\.py)")
        checks = [check.id for check in report.standing if names and pattern.search(check.id)]
        requirements.append(requirement.model_copy(update={"checks": checks}))
    return requirements
