"""With `--fix`: the programmer repairs what was proven. A repair is kept only if the tests agree."""

from dataclasses import replace

from devteam.agent.prompt import cut_to_fit
from devteam.checks.bench import steers_tests
from devteam.reviewing.desk import Desk, ReviewState
from devteam.reviewing.diff import single_edit
from devteam.reviewing.proof import proof_path, run_proof
from devteam.reviewing.regressions import run_tests
from devteam.run.errors import UnusableReply
from devteam.run.events import Committed
from devteam.run.result import Finding, Suggestion
from devteam.run.text import unix_lines
from devteam.sandbox.protocol import File
from devteam.workspace.overview import Overview
from devteam.workspace.paths import is_secret_path, is_test_path, may_write
from devteam.workspace.replies import changed_files_in, refuse_silent_drops
from devteam.workspace.repository import rewritten, texts_of


def fix_findings(desk: Desk, state: ReviewState) -> None:
    state.round += 1
    proven, role = [finding for finding in state.findings if finding.proven], desk.phases("files")[0].role
    try:
        texts = _ask_for_repair(desk, state, proven)
    except UnusableReply as error:
        desk.log.notice(f"The {role}'s replies stayed unusable. {error}", warning=True)
        return
    files = desk.files(state.head)
    changes = {path: rewritten(files.get(path), text) for path, text in texts.items()}
    candidate = desk.repository.commit(state.head, changes, role, "A repair on trial")
    run = run_tests(desk, candidate)
    passing = {name for name, test in run.tests.items() if test.passed} if run else set()
    broken = [name for name, passed in state.tests.items() if passed and name not in passing]
    broken += [proof_path(f) for f in state.fixed if f.test and not run_proof(desk, candidate, f, f.test).succeeded]
    mended = [
        finding
        for finding in proven
        if (
            run_proof(desk, candidate, finding, finding.test).succeeded
            if finding.test
            else finding.failing_test in passing
        )
    ]
    if broken or not mended:
        state.setback = f"Your last repair was dropped: it {f'broke {broken[0]}' if broken else 'mended nothing'}."
        desk.log.notice(state.setback.replace("Your last", "The"), warning=True)
        return
    _suggest(desk, state, texts, mended[0])
    changes |= {proof_path(finding): File(finding.test.encode()) for finding in mended if finding.test}
    problems = "\n".join(f"- {finding.path}: {' '.join(finding.problem.split())}" for finding in mended)
    state.head = desk.repository.commit(state.head, changes, role, f"Fix what the review proved\n\n{problems}")
    desk.repository.point(f"refs/heads/{fix_branch(desk)}", state.head)
    desk.log.emit(Committed(commit=state.head, role=role, paths=sorted(changes)))
    state.tests |= dict.fromkeys(passing, True)
    state.fixed += mended
    state.findings, state.setback = [finding for finding in state.findings if finding not in mended], ""
    state.tried = [name for name in state.tried if all(name != finding.fingerprint for finding in mended)]


def fix_branch(desk: Desk) -> str:
    return f"devteam/fix-{desk.runtime.record.id[:6]}"


def _ask_for_repair(desk: Desk, state: ReviewState, proven: list[Finding]) -> dict[str, str]:
    cast, phase, files = desk.runtime.cast, desk.phases("files")[0], desk.files(state.head)
    existing = texts_of({path: file for path, file in files.items() if not is_secret_path(path)})
    failures = "\n\n".join([*(cast.words("proven", finding=finding) for finding in proven), state.setback])
    first = sorted({finding.path for finding in proven if finding.test}) or list(desk.diff(state.head).files)

    def parse(reply: str) -> dict[str, str]:
        texts = changed_files_in(reply, existing, "")
        for path in texts:
            is_off_limits = is_test_path(path) or steers_tests(path) or is_secret_path(path)
            if (
                is_off_limits
                or not may_write(path, cast[phase.role].role.writes)
                or (path in files and files[path].text is None)
            ):
                raise UnusableReply("forbidden", f"You may not write {path}. Change the code instead.")
        refuse_silent_drops(texts, existing, "", reply)
        return texts

    overview = Overview(existing, "", first, failures)
    form = cast.words("form_files", edits=overview.has_large_file, diagnose=True)
    prompt = desk.prompt(phase, str(state.round), "", form)
    sections = prompt.sections | {"files": overview.contents, "failures": cut_to_fit(failures.strip())}
    return cast[phase.role].ask(
        replace(prompt, sections=sections, grammar=cast.words("grammar_files", paths=first, diagnose=True)),
        parse,
    )


def _suggest(desk: Desk, state: ReviewState, texts: dict[str, str], finding: Finding) -> None:
    """Only where applying the suggestion gives exactly the code that was tested."""
    change = desk.diff(desk.job.head).files.get(finding.path)
    if state.head == desk.job.head and change and set(texts) == {finding.path}:
        edit = single_edit(unix_lines(desk.text(state.head, finding.path)), texts[finding.path])
        if edit and change.covers(edit[0], edit[1]):
            finding.suggestion = Suggestion(first_line=edit[0], last_line=edit[1], text=edit[2])
