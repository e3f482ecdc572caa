"""The first state of a chain: a new app's first commit, or an existing project's baseline."""

from dataclasses import replace
from pathlib import Path

from devteam.checks import shipping
from devteam.checks.baseline import awaits, is_to_be_mended, require_tested, shell_tests_not_run
from devteam.checks.evidence import FIXTURES_FILE, NEW_APPS_SETTINGS, Evidence
from devteam.checks.old_failures import causes_of, remark_on_old_failures
from devteam.checks.runners.results import whole_run
from devteam.checks.whole_suite import users_import_paths
from devteam.core.result import NotTaken
from devteam.environment.conventions import app_in
from devteam.environment.manifests import NODE_MANIFEST, PYTHON_MANIFESTS, joined, text_at, under
from devteam.environment.packages import installable
from devteam.environment.python.declared import declared_in
from devteam.sandbox.protocol import File, plain_files
from devteam.spec.app_kind import checked_entry, chosen_app, shown_app
from devteam.spec.reading import title_of
from devteam.spec.request_kind import kind_of_request
from devteam.storage.folder import FOLDER_NAME, REPORT_FILE
from devteam.team.schema import USERS_NOTES, App
from devteam.workflow.context import BRIEF_FILE, DESIGN_FILE, SPEC_FILE, ChainContext
from devteam.workflow.examples import announce_examples, is_left_to_designer, new_app, take_examples
from devteam.workflow.packages import named_frameworks
from devteam.workflow.project import Project
from devteam.workflow.run_context import RunContext
from devteam.workflow.scaffold import IGNORED, first_texts
from devteam.workflow.state import Job, State
from devteam.workspace.paths import SOURCE_SUFFIXES, is_test_path, unused_path
from devteam.workspace.supplied import supplied_files


def app_of(run: RunContext, job: Job, project: Project) -> App:
    app, files = run.team.app, project.base_files
    if not job.base:
        return new_app(run.team, job.spec)
    if app == App():  # The team leaves it to the project.
        language = project.conventions(project.first_evidence(app, job.spec)).language
        app = app_in(language, files, job.folder)
    shown = shown_app(app, job.spec, as_package=True)
    if shown and shown.kind != "library" and not shown.command and shown.interpreter == app.interpreter:
        app = app.model_copy(update={"entry": checked_entry(shown)})
    scripts = declared_in(files, job.folder).scripts
    command = shown.command if shown and shown.command in scripts else app.command
    if run.team.app.kind:
        return app.model_copy(update={"command": command})
    # A request says little about the kind of project; the run that built it knew, and so does its design.
    built = chosen_app(text_at(files, job.folder, DESIGN_FILE)) if joined(job.folder, SPEC_FILE) in files else None
    kind, entry = (built.kind, built.entry) if built and not job.kind else (job.kind, job.entry)
    entry = entry if entry and joined(job.folder, app.entry) not in files else app.entry
    return app.model_copy(update={"kind": kind, "entry": entry, "command": command})


def open_new_app(run: RunContext, job: Job, project: Project) -> State:
    evidence = _users_evidence(run, job, project)
    announce_examples(evidence, run.log)
    evidence.project.tries_odd_inputs = run.team.repairs or run.settings.strict
    if evidence.app.is_python and any(role.tools for role in run.team.roles.values()):
        given = installable(evidence.project.packages, {})
        evidence.project.packages += [name for name in named_frameworks(job.spec) if name not in given]
    if command := run.settings.test_command:
        evidence.user.commands = [*evidence.user.commands, run.log.secrets.redact(command)]
    texts = {SPEC_FILE: job.spec, ".gitignore": IGNORED}
    if job.start_from:
        return _open_with_users_files(run, job.start_from, project, evidence, texts)
    evidence.project.fixtures_file = FIXTURES_FILE
    texts |= first_texts(evidence, run.team, {}) | NEW_APPS_SETTINGS | shipping.test_files(evidence)
    state = _first_commit(project, evidence, texts, "Spec")
    state.is_app_open = is_left_to_designer(run.team, job.spec)
    return state


def _open_with_users_files(
    run: RunContext, folder: Path, project: Project, evidence: Evidence, texts: dict[str, str]
) -> State:
    """Their tests must all pass. Those and their data are evidence; code, documents and manifests may be changed."""
    files, left_out = supplied_files(folder)
    if left_out:
        run.log.notice(f"Left out, as secret, encrypted, ignored or a link: {', '.join(left_out[:10])}.", warning=True)
    files = {path: replace(file, data=run.log.secrets.redact_bytes(file.data)) for path, file in files.items()}
    evidence.project.fixtures_file = "" if FIXTURES_FILE in files else FIXTURES_FILE
    texts = texts | first_texts(evidence, run.team, files)
    ours = plain_files({path: text for path, text in texts.items() if path == SPEC_FILE or path not in files})
    if ".gitignore" in files:
        ours[".gitignore"] = File(files[".gitignore"].data + b"\n" + texts[".gitignore"].encode())
    if not any(
        b"pytest" in file.data or path == "pytest.ini"
        for path, file in files.items()
        if path.endswith((".ini", ".toml", ".cfg"))
    ):
        ours |= plain_files(NEW_APPS_SETTINGS)
    evidence.project.start = project.branch.commit(None, files | ours, "user", f"Spec: {title_of(evidence.spec)}")
    editable = (*SOURCE_SUFFIXES, *PYTHON_MANIFESTS, NODE_MANIFEST, ".md", ".html", ".css", ".gitignore")
    evidence.user.supplied = [path for path in files if is_test_path(path) or not path.endswith(editable)]
    environment = project.evaluator.environment(evidence)
    evidence.baseline.awaited = [whole_run(suite.folder) for suite in environment.suites_with_tests]
    tests = sum(len(suite.tests) for suite in environment.suites)
    run.log.notice(f"Took {len(files)} files from {folder}. {tests} of them are tests, which must pass.")
    for path in environment.unclaimed:
        run.log.notice(f"No runner is known for {path}. To run it, give --check.", warning=True)
    evidence.user.examples_file = unused_path(evidence.user.examples_file, files)
    examples = plain_files(shipping.test_files(evidence))
    return State(
        evidence=evidence,
        head=project.branch.commit(evidence.project.start, examples, "user", "Add the spec's examples as tests"),
    )


def open_text(run: RunContext, job: Job, project: Project) -> State:
    """For a team that writes no code."""
    texts = {BRIEF_FILE: job.spec, ".gitignore": f"{FOLDER_NAME}/\n{REPORT_FILE}\n"}
    texts |= {f"docs/{USERS_NOTES}.md": job.notes} if job.notes else {}
    state = _first_commit(project, Evidence(app=run.team.app, spec=job.spec), texts, "Brief")
    state.notes = {USERS_NOTES: job.notes.strip()} if job.notes else {}
    return state


def open_change(run: RunContext, job: Job, project: Project) -> State:
    assert job.base
    evidence, files = _users_evidence(run, job, project), project.base_files
    context = ChainContext(run, job, project, State(evidence=evidence, head=job.base))
    evidence.user.examples_file = unused_path(
        context.place_for("examples"), context.taken_paths - evidence.own_paths | files.keys()
    )
    evidence.tests.files = {path: files[path].text or "" for path in job.update_tests}
    if text_at(files, job.folder, FIXTURES_FILE).startswith(shipping.SHARED_FIXTURES):
        evidence.project.fixtures_file = joined(job.folder, FIXTURES_FILE)
    _leave_out_shown_faults(project, evidence)
    announce_examples(evidence, run.log)
    if kind_of_request(job.spec) == "same-behaviour":
        run.log.notice("The request keeps behaviour as it is, so it needs no new test.")
    else:
        run.log.notice("The request is for new behaviour, so a test must fail before the change and pass after it.")
    _take_baseline(run, job, project, evidence)
    if project.repository.is_dirty():
        run.log.notice("The team works from your last commit. Uncommitted work is neither seen nor touched.")
    context.commit_tests("user", "Add the request's examples as tests")
    return context.state


def _take_baseline(run: RunContext, job: Job, project: Project, evidence: Evidence) -> None:
    assert job.base
    if not (baseline := project.evaluator.project_tests(evidence, job.base)):
        run.log.notice("The project has no tests, so only the new checks guard this change.", warning=True)
        return
    not_run = [test for test in baseline.not_run if test.path not in job.update_tests]
    evidence.baseline.awaited = [test.id for test in not_run if awaits(job.spec, test)]
    unguarded = [test for test in not_run if test.id not in evidence.baseline.awaited]
    evidence.baseline.not_run = require_tested(unguarded, project.evaluator.gaps(evidence), run.settings, run.log)
    evidence.baseline.not_run += shell_tests_not_run(project.evaluator.environment(evidence), baseline.tests)
    failing = [test for test in baseline.failing if test.path not in job.update_tests]
    evidence.baseline.awaited += [test.id for test in failing if is_to_be_mended(job.spec, test)]
    evidence.baseline.old_failures = causes_of([test for test in failing if test.id not in evidence.baseline.awaited])
    evidence.baseline.existing = [name for name in baseline.passing if name.partition("::")[0] not in job.update_tests]
    evidence.baseline.import_paths = users_import_paths(baseline, project.base_files, evidence)
    evidence.baseline.ended_well = baseline.succeeded and not baseline.build_error
    skipped = f" {len(baseline.skipped)} more are skipped." if baseline.skipped else ""
    run.log.notice(
        f"{len(baseline.passing)} of the project's {len(baseline.tests)} tests pass, and must keep passing.{skipped}"
    )
    if evidence.baseline.old_failures:
        run.log.notice(remark_on_old_failures(evidence.baseline.old_failures), warning=True)
    if unclaimed := sorted(set(project.evaluator.environment(evidence).unclaimed) - baseline.tests.keys()):
        run.log.notice(
            f"No runner is known for {', '.join(unclaimed[:5])}. If those are tests, give --test-command.", warning=True
        )
    if evidence.baseline.awaited:
        run.log.notice(
            f"These are what the request is to mend, and must then pass: {', '.join(evidence.baseline.awaited)}"
        )


def _users_evidence(run: RunContext, job: Job, project: Project) -> Evidence:
    evidence = project.first_evidence(app_of(run, job, project), job.spec)
    evidence.user.commands = job.checks
    take_examples(evidence, under(job.folder, project.base_files) if job.base else None)
    return evidence


def _leave_out_shown_faults(project: Project, evidence: Evidence) -> None:
    """A bug report's `>>>` lines show what happens now. Taken as evidence, they would forbid the fix."""
    doctests = [session for session in evidence.user.examples if session[0][0].doctest]
    for session in project.evaluator.holding(evidence, doctests, project.base_files) if doctests else ():
        evidence.user.examples.remove(session)
        title = session[0][0].title
        line = next((at for at, text in enumerate(evidence.spec.split("\n"), 1) if title in text), 1)
        evidence.user.not_taken.append(
            NotTaken(line=line, text=title, reason="it holds already, so it may show the fault")
        )


def _first_commit(project: Project, evidence: Evidence, texts: dict[str, str], label: str) -> State:
    files = plain_files(texts)
    return State(
        evidence=evidence, head=project.branch.commit(None, files, "user", f"{label}: {title_of(evidence.spec)}")
    )
