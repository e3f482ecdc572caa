"""The writers' room is an ordinary chain. Its script is the last document that the team wrote."""

from devteam.chain.graph import Chain
from devteam.chain.state import State
from devteam.checks.spec import title_of
from devteam.report.page import SIMULATED, Page, Part, publish
from devteam.run.result import Result


class Writing(Chain):
    def result(self, state: State) -> Result:
        result, brief = super().result(state), state.evidence.spec
        written = {
            phase.phase: phase.file for phase in self._run.team.phases if phase.file and phase.phase in state.notes
        }
        last = next(reversed(written), None)
        if last and (script := self._run.folder.directory / written[last]).is_file():
            result.script = script
            result.reason += f" The final script is {written[last]}."
        notes = sorted(state.notes.items(), key=lambda note: (note[0] != last, note[0] not in written))
        texts = [("final script" if name == last else name, text) for name, text in notes]
        parts = [Part(name.replace("_", " ").capitalize(), verbatim=text) for name, text in [*texts, ("brief", brief)]]
        parts.append(Part("The run", f"Phases whose replies stayed unusable: {result.fallbacks}."))
        page = Page(title_of(brief), SIMULATED, parts)
        result.report = publish(page, self._run.folder, "report", self._run.log.secrets)
        return result
