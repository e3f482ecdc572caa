"""The target of a team that writes only texts, such as the writers' room. Its work is a folder of documents."""

from collections.abc import Collection

from devteam.checks.evidence import Evidence
from devteam.core.result import Result
from devteam.report.page import SIMULATED, Page, Part, publish
from devteam.sandbox.protocol import plain_files
from devteam.spec.reading import title_of
from devteam.storage.folder import FOLDER_NAME, REPORT_FILE
from devteam.team.schema import USERS_NOTES
from devteam.workflow import verdict
from devteam.workflow.context import StepContext
from devteam.workflow.project import Project
from devteam.workflow.record import Job
from devteam.workflow.run_context import RunContext
from devteam.workflow.state import State
from devteam.workflow.targets.base import Target
from devteam.workspace.repository import Repository

BRIEF_FILE = "BRIEF.md"


class Documents(Target):
    def __init__(self, run: RunContext) -> None:
        super().__init__(run)
        self._job = Job(**run.record.job)
        self.is_interactive = self._job.interactive

    def _open_project(self) -> Project:
        return Project(self.run, Repository.create(self.run.folder.directory), None, "change", "")

    def prepare(self, resumed: State | None) -> None:
        self._prepare_team(resumed, lambda: None, self._job.spec, "spec")

    def open(self) -> State:
        brief, notes = self._job.spec, self._job.notes
        texts = {BRIEF_FILE: brief, ".gitignore": f"{FOLDER_NAME}/\n{REPORT_FILE}\n"}
        texts |= {f"docs/{USERS_NOTES}.md": notes} if notes else {}
        head = self.project.branch.commit(None, plain_files(texts), "user", f"Brief: {title_of(brief)}")
        evidence = Evidence(app=self.run.team.app, spec=brief)
        return State(evidence=evidence, head=head, notes={USERS_NOTES: notes.strip()} if notes else {})

    def visible_paths(self, context: StepContext) -> Collection[str]:
        return ()

    def note_path(self, name: str, file: str | None) -> str:
        return file or f"docs/{name}.md"

    def amend_spec(self, context: StepContext, addition: str, message: str) -> None:
        super().amend_spec(context, addition, message)
        context.commit_texts({BRIEF_FILE: context.evidence.spec}, "user", message)

    def deliver(self, context: StepContext) -> None:
        state = context.state
        names = ", ".join(name for name in state.notes if name != USERS_NOTES)
        done = Result(verdict="completed", reason=f"This team writes no code. It wrote: {names}.", exit_code=0)
        state.result = verdict.failure(state.abandoned) if state.abandoned else done
        verdict.complete(context, state.result)
        if self.run.record.command == "write":
            self._publish(state, state.result)

    def _publish(self, state: State, result: Result) -> None:
        """The script is the last document that the team wrote. It leads the report, and the other documents follow."""
        documents = {
            phase.phase: phase.file for phase in self.run.team.phases if phase.file and phase.phase in state.notes
        }
        final = next(reversed(documents), None)
        if final and (script := self.run.folder.directory / documents[final]).is_file():
            result.script = script
            result.reason += f" The final script is {documents[final]}."
        notes = sorted(state.notes.items(), key=lambda note: (note[0] != final, note[0] not in documents))
        texts = [("final script" if name == final else name, text) for name, text in notes]
        texts.append(("brief", state.evidence.spec))
        parts = [Part(name.replace("_", " ").capitalize(), verbatim=text) for name, text in texts]
        parts.append(Part("The run", f"Phases whose replies stayed unusable: {result.fallbacks}."))
        page = Page(title_of(state.evidence.spec), SIMULATED, parts)
        result.report = publish(page, self.run.folder, "report", self.run.log.secrets)
