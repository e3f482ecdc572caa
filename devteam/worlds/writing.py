"""The writers' room is an ordinary chain. This adds only its report."""

from typing import Any

from devteam.chain.graph import Chain
from devteam.chain.runtime import Runtime
from devteam.checks.spec import title_of
from devteam.report.page import Page, Part
from devteam.run.folder import REPORT_FILE
from devteam.run.result import Result
from devteam.worlds.simulation import SIMULATED


class Writing(Chain):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._runtime = runtime

    def result(self, state: dict[str, Any]) -> Result:
        result, brief = super().result(state), state["plan"]["spec"]
        finals = {phase.phase for phase in self._runtime.team.phases if phase.file}
        texts = sorted(state["notes"].items(), key=lambda note: note[0] not in finals)
        parts = [Part(name.replace("_", " ").capitalize(), verbatim=text) for name, text in [*texts, ("brief", brief)]]
        parts.append(Part("The run", f"Phases whose replies stayed unusable: {result.fallbacks}."))
        result.report = Page(title_of(brief), SIMULATED, parts).write(self._runtime.folder.directory / REPORT_FILE)
        return result
