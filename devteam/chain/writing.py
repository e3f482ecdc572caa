"""The writers' room is an ordinary chain. This names its script and adds its report."""

from devteam.chain.graph import Chain
from devteam.chain.state import State
from devteam.checks.spec import title_of
from devteam.report.page import SIMULATED, Page, Part, publish
from devteam.run.result import Result


class Writing(Chain):
    def result(self, state: State) -> Result:
        result, brief = super().result(state), state.evidence.spec
        finals = {phase.phase for phase in self._run.team.phases if phase.file}
        self._name_script(result, state)
        texts = sorted(state.notes.items(), key=lambda note: note[0] not in finals)
        parts = [Part(name.replace("_", " ").capitalize(), verbatim=text) for name, text in [*texts, ("brief", brief)]]
        parts.append(Part("The run", f"Phases whose replies stayed unusable: {result.fallbacks}."))
        page = Page(title_of(brief), SIMULATED, parts)
        result.report = publish(page, self._run.folder, "report", self._run.log.secrets)
        return result

    def _name_script(self, result: Result, state: State) -> None:
        """The last document that the team wrote."""
        files = [phase.file for phase in self._run.team.phases if phase.file and phase.phase in state.notes]
        if files and (script := self._run.folder.directory / files[-1]).is_file():
            result.script = script
            result.reason += f" The final script is {files[-1]}."
