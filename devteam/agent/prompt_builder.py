"""Builds a phase's prompt: its sections, its role's instruction, and the form that the reply must have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from devteam.agent.agent import Agent
from devteam.agent.answers import json_schema
from devteam.agent.prompt import Prompt, Section
from devteam.agent.recalling import CodeTask
from devteam.agent.remarks import Remarks
from devteam.checks.outcomes import CheckOutcome
from devteam.team.schema import Phase


@dataclass(frozen=True)
class PromptBuilder:
    """`key` names the call within its run, and `recall` is what the role's memory is searched for."""

    agent: Agent
    phase: Phase
    key: str
    context: str
    sections: Mapping[str, Section] = field(default_factory=dict)
    recall: str = ""
    work: CodeTask = field(default_factory=CodeTask)

    def with_form(self, name: str, /, **values: Any) -> Prompt:
        """Asks for the shared prompts' `form_NAME`, enforced by `grammar_NAME` if the role's profile has one."""
        return Prompt(
            key=self.key,
            phase=self.phase.phase,
            context=self.context,
            instruction=self.agent.instruction(self.phase),
            form=self.agent.render(f"form_{name}", **values),
            sections=dict(self.sections),
            recall=self.recall,
            work=self.work,
            grammar=self.agent.render(f"grammar_{name}", **values) or None,
            temperature=self.phase.temperature,
        )

    def for_files(self, paths: Sequence[str], *, has_large_file: bool, removals: bool = False) -> Prompt:
        """`paths` are the files that the reply is expected to change. A grammar would rule out `removals`."""
        diagnose = "files" in self.sections and ("failures" in self.sections or "findings" in self.sections)
        paths = [] if removals else paths
        return self.with_form("files", paths=paths, edits=has_large_file, diagnose=diagnose, removals=removals)

    def for_findings(self) -> Prompt:
        return replace(self.with_form("findings"), schema=json_schema(Remarks))


def failure_text(agent: Agent, check: CheckOutcome) -> str:
    """A failing check, as the role is told of it."""
    command = check.first_mismatch
    mismatch = "crash" if check.crashed else command and command.mismatch
    exit_code = command.expected.exit_code if command else 0
    return agent.render("failure", check=check.rendered(), mismatch=mismatch, exit_code=exit_code)
