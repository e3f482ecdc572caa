"""The writers' room is an ordinary chain. Its script is the last document that the team wrote."""

from devteam.core.result import Result
from devteam.report.page import SIMULATED, Page, Part, publish
from devteam.spec.reading import title_of
from devteam.team.schema import Phase
from devteam.workflow.graph import Chain
from devteam.workflow.state import State


class Writing(Chain):
    def result(self, state: State) -> Result:
        result, brief = super().result(state), state.evidence.spec
        documents = [phase for phase in self._run.team.phases if phase.file and phase.phase in state.notes]
        names = [phase.phase for phase in documents]
        final = names[-1] if names else None
        if documents:
            self._name_script(result, documents[-1])
        notes = sorted(state.notes.items(), key=lambda note: (note[0] != final, note[0] not in names))
        texts = [("final script" if name == final else name, text) for name, text in notes]
        parts = [Part(name.replace("_", " ").capitalize(), verbatim=text) for name, text in [*texts, ("brief", brief)]]
        parts.append(Part("The run", f"Phases whose replies stayed unusable: {result.fallbacks}."))
        page = Page(title_of(brief), SIMULATED, parts)
        result.report = publish(page, self._run.folder, "report", self._run.log.secrets)
        return result

    def _name_script(self, result: Result, phase: Phase) -> None:
        if phase.file and (script := self._run.folder.directory / phase.file).is_file():
            result.script = script
            result.reason += f" The final script is {phase.file}."
