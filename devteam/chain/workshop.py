"""What the steps of a chain work with: the repository, the evidence, and the material for prompts."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import closing
from functools import cache, cached_property

from devteam.agent.prompt import Prompt, Section, cut_to_fit, newest_that_fit
from devteam.chain.cases import cases_in, suits_cases, without_cases
from devteam.chain.runtime import Runtime
from devteam.chain.state import Job, State
from devteam.chain.tester_files import unused_path
from devteam.checks import shipping
from devteam.checks.bench import Observed
from devteam.checks.sessions import Command
from devteam.checks.tryouts import Results
from devteam.checks.verdict import Report
from devteam.run.events import Checked, Committed
from devteam.run.result import Check
from devteam.run.text import shorten
from devteam.sandbox.protocol import File, Files
from devteam.team.schema import Material, Phase, Product
from devteam.workspace.fences import fence
from devteam.workspace.overview import Overview
from devteam.workspace.paths import is_secret_path, is_test_path
from devteam.workspace.repository import Repository, rewritten, texts_of
from devteam.workspace.source import app_sources, stubs_in

SPEC_FILE, README_FILE, BRIEF_FILE = "SPEC.md", "README.md", "BRIEF.md"
_USUAL_MATERIAL: dict[Product, list[Material]] = {
    "text": ["notes", "outline"],
    "tasks": ["notes", "outline"],
    "checks": ["notes", "outline"],
    "files": ["notes", "files", "failures", "findings"],
    "findings": ["files"],
}
_SHOWN_FAILURES = 3
_CASES_FILE = "tests/test_cases.py"


class Workshop:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.log, self.team = runtime, runtime.log, runtime.team
        self.job = Job.model_validate(runtime.record.job)
        self._observed: dict[str, Observed] = {}
        self._announced: set[str] = set()
        self._tried: dict[str, Results] = {}
        self.files = cache(self._files)

    @property
    def changing(self) -> bool:
        return self.job.base is not None

    @property
    def own_branch(self) -> str:
        return f"devteam/change-{self.runtime.record.id[:6]}"

    @cached_property
    def repository(self) -> Repository:
        folder = self.runtime.folder.directory
        repository = Repository(folder) if self.changing else Repository.create(folder)
        return self.runtime.resources.enter_context(closing(repository))

    @property
    def base_files(self) -> Files:
        return self.files(self.job.base)

    def commit(self, state: State, texts: Mapping[str, str | File | None], role: str, message: str) -> None:
        """None deletes a file. Repeating a step is harmless: the commit's parent comes from the state."""
        old = self.files(state.head)
        changes = {
            path: rewritten(old.get(path), text) if isinstance(text, str) else text for path, text in texts.items()
        }
        changes = {path: file for path, file in changes.items() if file != old.get(path)}
        if changes:
            self.move_to(state, self.repository.commit(state.head, changes, role, message))
            self.log.emit(Committed(commit=state.head, role=role, paths=sorted(changes)))

    def ship_tests(self, state: State, role: str, message: str) -> None:
        if state.plan.app.is_python or not self.changing:
            self.commit(state, shipping.test_files(state.plan), role, message)
        else:
            self.commit(state, state.plan.test_files, role, message)

    def move_to(self, state: State, commit: str) -> None:
        state.head = commit
        if not self.changing:
            self.repository.show(commit)
        elif commit != self.job.base or self.repository.resolve(self.own_branch):
            self.repository.point(f"refs/heads/{self.own_branch}", commit)

    def observe(self, state: State, files: Files) -> Observed:
        """Runs the evidence, unless this process has run the same plan on the same files."""
        if (key := _digest(state.plan.model_dump_json(exclude={"disputed"}), files)) not in self._observed:
            self.log.progress("running the checks")
            self._observed[key] = self.runtime.bench.run(state.plan, files, self.base_files)
        # A draft is run before it is committed, so its checks are announced later.
        if files is self.files(state.head) and key not in self._announced:
            self._announced.add(key)
            self.log.emit(Checked(commit=state.head, checks=self._observed[key].checks))
        return self._observed[key]

    def try_out(self, state: State, files: Files, cases: list[str]) -> Results:
        if (key := _digest(repr(cases), files)) not in self._tried:
            self.log.progress("trying the cases")
            self._tried[key] = self.runtime.bench.try_out(state.plan, files, cases)
        return self._tried[key]

    def ship_cases(self, state: State, tests: Iterable[Command], role: str, message: str) -> None:
        plan = state.plan
        path = next((path for path in plan.sessions if path.startswith(_CASES_FILE.removesuffix(".py"))), None)
        path = path or unused_path(_CASES_FILE, {*self.files(state.head), *plan.own_paths})
        plan.sessions.setdefault(path, []).extend([[test]] for test in tests)
        self.ship_tests(state, role, message)

    def report(self, state: State, commit: str | None = None) -> Report:
        return Report(state.plan, self.observe(state, self.files(commit or state.head)).checks)

    def due(self, state: State) -> list[Check]:
        """The failing checks that count now. The spec's examples wait while tasks remain."""
        failing = self.report(state).failing
        if state.task is not None and state.task < len(state.tasks) - 1:
            return [check for check in failing if check.kind in ("test", "existing")]
        return failing

    def stubs(self, state: State) -> list[str]:
        sources, before = app_sources(self.files(state.head)), app_sources(self.base_files)
        return [
            stub
            for path in state.written
            for stub in stubs_in(path, sources.get(path, ""))
            if stub not in stubs_in(path, before.get(path, ""))
        ]

    def notes(self, state: State) -> dict[str, str]:
        """As the roles and the user are shown them."""
        return state.notes | {name: without_cases(note) for name, note in self._notes_with_cases(state).items()}

    def cases(self, state: State) -> list[str]:
        return cases_in("\n\n".join(self._notes_with_cases(state).values()), state.plan)

    def visible_texts(self, state: State) -> dict[str, str]:
        unseen = {*state.plan.hidden, *state.plan.own_paths}
        files = {p: f for p, f in self.files(state.head).items() if p not in unseen and not is_secret_path(p)}
        if self.changing:
            return texts_of(files)
        return texts_of({path: file for path, file in files.items() if path in state.written})

    def overview(self, state: State, failures: str) -> Overview:
        return Overview(self.visible_texts(state), state.plan.spec, state.written, failures)

    def prompt(self, state: State, name: str, instruction: str) -> Prompt:
        cast = self.runtime.cast
        context = cast.words("context")
        return Prompt(f"{state.step}-{name}", name, context, instruction)

    def sections(self, state: State, phase: Phase) -> dict[str, Section]:
        wanted = _USUAL_MATERIAL[phase.produces] if phase.sees is None else phase.sees
        sections: dict[str, Section] = {}
        if "notes" in wanted:
            names = state.notes if phase.reads is None else [*phase.reads, phase.rewrites or ""]
            notes = self.notes(state)
            shown = [f"{name}:\n{notes[name]}" for name in dict.fromkeys(names) if notes.get(name)]
            sections["notes"] = newest_that_fit(shown)
        failures = self._failures(state) if "failures" in wanted and state.holds is False else ""
        if failures:
            sections["failures"] = cut_to_fit(failures)
        if "findings" in wanted and state.findings and not failures:
            lines = [f"- {found.path}, at `{found.quote}`: {found.problem}" for found in state.findings]
            sections["findings"] = cut_to_fit("\n".join(lines))
        if "stubs" in wanted:
            sections["stubs"] = cut_to_fit("\n".join(f"- {stub}" for stub in self.stubs(state)))
        if "files" in wanted or ("outline" in wanted and (self.changing or phase.sees)):
            overview = self.overview(state, failures)
            sections |= {"files": overview.contents} if "files" in wanted else {"outline": overview.outline}
            if self.changing and "files" not in wanted:
                sections["background"] = cut_to_fit(self._background(state, phase))
        return sections

    def brief(self, state: State) -> None:
        """Sets what the prompts of this step can refer to."""
        self.runtime.tasks = state.tasks
        task = state.tasks[state.task] if state.task is not None else None
        self.runtime.cast.variables.update(
            app=state.plan.app,
            spec=state.plan.spec.strip(),
            changing=self.changing,
            notes=state.notes,
            task=f"{task.title}. {task.goal}" if task else "",
        )

    def _files(self, commit: str | None) -> Files:
        return self.repository.files(commit)

    def _notes_with_cases(self, state: State) -> dict[str, str]:
        names = {phase.phase for phase in self.team.phases if phase.cases and suits_cases(state.plan)}
        return {name: note for name, note in state.notes.items() if name in names}

    def _background(self, state: State, phase: Phase) -> str:
        texts = self.visible_texts(state)
        about = shorten(texts.get(SPEC_FILE) or texts.get(README_FILE, ""), 2_000)
        outdated = [path for path in self.job.update_tests if is_test_path(path) and phase.produces == "checks"]
        return "\n\n".join([about, *(f"{path}\n{fence(state.plan.test_files.get(path, ''))}" for path in outdated)])

    def _failures(self, state: State) -> str:
        """Only the most trustworthy kind, so that a wrong test cannot pull against the user's examples."""
        due = self.due(state)
        shown = [check for check in due if (check.from_user, check.crashed) >= (due[0].from_user, due[0].crashed)]
        shown = [check for check in due if check.from_user] or shown
        if shown and self.cases(state):
            # A small app's repair is cheap, and likelier to work with one thing to do.
            shown = [shown[state.stalls % len(shown)]]
        elif state.stalls and shown and not shown[0].from_user:
            shown = [shown[(state.stalls - 1) % len(shown)]]  # One of them may be wrong, so try each alone.
        cast = self.runtime.cast
        parts = list(dict.fromkeys(cast.words("failure", check=check) for check in shown))[:_SHOWN_FAILURES]
        return "\n\n".join(filter(None, [*parts, state.package_problem, state.setback]))


def _digest(text: str, files: Files) -> str:
    digest = hashlib.sha256(text.encode(errors="replace"))
    for path, file in sorted(files.items()):
        digest.update(repr((path, file.executable, len(file.data))).encode(errors="replace") + file.data)
    return digest.hexdigest()
