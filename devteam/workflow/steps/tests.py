"""A phase that produces checks: shell sessions, test files, or both."""

import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath

from devteam.agent.dialogue import answer_in
from devteam.agent.prompt import Prompt
from devteam.agent.replies.changes import as_changes, read_within, shown_texts
from devteam.agent.tools.scratch import Scratch
from devteam.checks.evidence import session_id
from devteam.core.errors import UnusableReply
from devteam.core.fences import fenced_blocks
from devteam.core.text import shorten, unix_lines
from devteam.environment.manifests import joined, under
from devteam.sandbox.protocol import File
from devteam.small_model.tactics import is_possible
from devteam.spec.examples.transcripts import sessions_in
from devteam.spec.requirements import ids_in, traces_in
from devteam.spec.sessions import Session, is_well_quoted
from devteam.team.chain import Phase
from devteam.team.messages import message
from devteam.workflow import repair
from devteam.workflow.commit_messages import message_in
from devteam.workflow.context import StepContext
from devteam.workflow.prompt_context import builder_for
from devteam.workflow.state import Gaps
from devteam.workflow.unfit_tests import (
    conventions_near_the_work,
    is_for_django,
    keeps_behaviour,
    must_fail_first,
    refuse_unfit_tests,
    refuse_unforeseen_failures,
    tests_with,
)
from devteam.workspace.languages import JAVA, is_compiled
from devteam.workspace.paths import is_runnable_test, is_test_path, unused_path
from devteam.workspace.source import defined_names

_MOST_SESSIONS = 200
_OUR_FIXTURES = {"folder", "environment", "run", "shell", "server", "browser", "page"}
_Labelled = tuple[str, Session]  # The label is the line above a session, which names its requirements.


@dataclass(frozen=True)
class _Tests:
    reply: str
    sessions: list[_Labelled]
    files: dict[str, str]
    withdrawn: list[str]  # In a revision, the files that no longer hold a test of the team's.


def write_tests(context: StepContext, phase: Phase) -> None:
    state, evidence, scratch = context.state, context.evidence, context.scratch_for(phase)
    prompt = replace(_prompt(context, phase), scratch=scratch)
    gaps, state.gaps = state.gaps, Gaps()  # They stay open only if there are new tests to measure.
    tests = answer_in(phase, context.agents, prompt, partial(_parse, context, phase, scratch))
    sessions = [(label, session) for label, session in tests.sessions if is_possible(context, phase, session)]
    _withdraw(context, phase, tests.withdrawn)
    evidence.tests = tests_with(context, tests.files)
    if state.revision and "files" in state.revision.existing and (tests.files or tests.withdrawn):
        state.commit_message = state.commit_message or context.log.secrets.redact(message_in(tests.reply))
    _add_sessions(context, phase, sessions)
    evidence.tests = evidence.tests.with_traces(traces_in(tests.reply, tests.files))
    if not (sessions or tests.files):
        context.log.notice(f"The {phase.role} adds no test. {shorten(tests.reply.strip(), 600)}")
        return
    state.gaps = gaps
    if gaps.survivors and "gaps" in phase.material:
        state.shown_survivors += [bug.identity for bug in gaps.survivors]
    context.target.commit_tests(context, phase.role, context.commit_message(phase, tests.reply))
    repair.needs_checking(state)


def _withdraw(context: StepContext, phase: Phase, paths: list[str]) -> None:
    if paths:
        tests, base = context.evidence.tests, context.project.base_files
        files = {path: text for path, text in tests.files.items() if path not in paths}
        extended = {path: names for path, names in tests.extended.items() if path not in paths}
        context.evidence.tests = tests.replace(files=files, extended=extended)
        context.commit(
            {path: base.get(path) for path in paths}, phase.role, "Withdraw tests that the feedback outdates"
        )
        repair.needs_checking(context.state)


def _is_withdrawn(context: StepContext, path: str, file: File | None) -> bool:
    if (
        not context.state.may_rework_tests
        or path not in context.evidence.tests.files
        or path in context.target.outdated_tests
    ):
        return False
    return file == context.project.base_files.get(path) or not (file and file.data.strip())


def _prompt(context: StepContext, phase: Phase) -> Prompt:
    builder, conventions, evidence = builder_for(context, phase), conventions_near_the_work(context), context.evidence
    agent, kind, is_in_project = builder.agent, evidence.app.kind, bool(context.project.base)
    usual = {"language": conventions.language, "framework": conventions.framework, "path": conventions.path_for("NAME")}
    if kind in ("page", "library"):
        prompt = builder.with_form(f"{kind}_checks")
    elif not is_in_project or (evidence.app.is_python and not is_for_django(context, usual["path"])):
        prompt = builder.with_form("checks", folder=conventions.folder or ".")
    else:
        prompt = builder.with_form("project_checks", **usual)
    has_fixtures = evidence.project.fixtures_file and kind in (None, "terminal", "web")
    fixtures, additions = agent.render("form_fixtures") if has_fixtures else "", []
    if evidence.tests.requirements:
        additions.append(agent.render("form_traces", language=conventions.language))
    if is_in_project and is_compiled(conventions.name_form):
        additions.append(message("tests.compiled", language=conventions.language))
    if keeps_behaviour(context) and not phase.follows_up:
        additions.append(agent.render("form_same_behaviour"))
    must_fail = must_fail_first(context, phase)
    revises = bool(
        context.state.may_rework_tests and evidence.tests.files and {"failures", "answers"} & {*phase.material}
    )
    lacks_change = bool(context.state.written) and not (phase.follows_up or keeps_behaviour(context))
    facts = {"follows_up": phase.follows_up, "must_fail": must_fail, "revises": revises, "lacks_change": lacks_change}
    with_tools = agent.render("form_checks_with_tools", **facts, **usual)
    return replace(
        prompt,
        form="\n".join(filter(None, [prompt.form, fixtures, *additions])),
        form_with_tools="\n".join([with_tools, *additions]) if is_in_project else None,
    )


def _parse(context: StepContext, phase: Phase, scratch: Scratch | None, reply: str) -> _Tests:
    """The tests that the role wrote with its tools, or else those in its reply."""
    done, taken = scratch.changes if scratch else {}, context.taken_paths - _rewritable(context)
    withdrawn = [path for path, file in done.items() if _is_withdrawn(context, path, file)]
    done = {path: file for path, file in done.items() if path not in withdrawn}
    written = {path: file.text for path, file in done.items() if file and file.text is not None}
    if unusable := sorted(done.keys() - written.keys()):
        raise UnusableReply("forbidden", message("tests.deleted_or_binary", path=unusable[0]))
    sessions, named = [], {}
    if not any(map(is_runnable_test, written)):  # Otherwise the reply's blocks only show how those tests fail.
        sessions = _sessions_in(context, reply)
        may_add_nothing = (phase.follows_up or keeps_behaviour(context)) and not fenced_blocks(reply)
        named = _files_in(context, reply, is_required=not (sessions or may_add_nothing))
    fixtures = _take_fixtures(context, phase, named)
    # A helper that is there already is left out. A test that would replace one gets a new name.
    existing_helpers = [path for path in named if path in taken and not is_runnable_test(path)]
    files = written | dict(_under_unused_name(p, text, taken) for p, text in named.items() if p not in existing_helpers)
    files = _without_module_clashes(context, files)
    source_files = {path: named[path] for path in existing_helpers if not is_test_path(path)}
    _enforce_policy(context, phase, files | source_files)
    refuse_unfit_tests(context, phase, files, [one for _, one in sessions], has_tools=bool(scratch))
    if written and must_fail_first(context, phase):
        refuse_unforeseen_failures(context, files, reply)
    for path in existing_helpers:
        context.log.notice(f"Left out the {phase.role}'s {path}, as that file exists.")
    return _Tests(reply, sessions, files | fixtures, withdrawn)


def _rewritable(context: StepContext) -> set[str]:
    own = context.evidence.tests.files if context.state.may_rework_tests else ()
    return {*context.target.outdated_tests, *own} & context.files.keys()


def _under_unused_name(path: str, text: str, taken: Collection[str]) -> tuple[str, str]:
    """A Java class is renamed along with its file."""
    unused = unused_path(path, taken)
    if path.endswith(JAVA.suffixes):
        text = re.sub(rf"\b{re.escape(PurePosixPath(path).stem)}\b", lambda _: PurePosixPath(unused).stem, text)
    return unused, text


def _enforce_policy(context: StepContext, phase: Phase, texts: dict[str, str]) -> None:
    changes = as_changes(texts, context.files, context.log.secrets)
    context.policy.enforce(changes, context.team.roles[phase.role].writes, is_tester=True)


def _sessions_in(context: StepContext, reply: str) -> list[_Labelled]:
    found = sessions_in(reply, context.evidence.app)
    labelled = zip(found.labels, found.sessions, strict=True)
    sessions = [(label, session) for label, session in labelled if is_well_quoted(session)][:_MOST_SESSIONS]
    if unusable := len(found.sessions) - len(sessions):
        context.log.notice(f"Left out {unusable} of the tests: sh cannot read them, or there are too many.")
    for line in found.left_out:
        context.log.notice(f"Not a test, as it does not run the app: $ {line}")
    return sessions


def _files_in(context: StepContext, reply: str, is_required: bool) -> dict[str, str]:
    editable = shown_texts({path: context.files[path] for path in _rewritable(context)}, context.log.secrets)
    unnamed = _path_for_unnamed_file(context) if is_required or "def test" in reply else ""
    try:
        named = read_within(context.project.folder, _without_sessions(reply), editable, unnamed).texts
    except UnusableReply as refusal:
        if refusal.reason != "no-files":
            raise
        named = {}
    if None in named.values():
        raise UnusableReply("forbidden", message("tests.no_removal"))
    files = {_placed(context, path): text for path, text in named.items() if text and not text.startswith("$ ")}
    if any(map(is_runnable_test, files)):
        return files
    if is_required:
        raise UnusableReply("no-files", message("tests.none"))
    for path in files:
        context.log.notice(f"Left out {path}, as the reply has no test file to use it.")
    return {}


def _path_for_unnamed_file(context: StepContext) -> str:
    app = context.evidence.app
    if context.project.base and not app.is_python:
        return conventions_near_the_work(context).path_for("change")
    uses_pytest = app.is_python or app.kind == "page"
    return "tests/test_app.py" if uses_pytest else f"tests/app.test{PurePosixPath(app.entry).suffix}"


def _without_sessions(reply: str) -> str:
    """A session's `cp` or `rm` is part of a test, and no attempt to change a file. The lines keep their numbers."""
    lines = unix_lines(reply).split("\n")
    for block in [block for block in fenced_blocks(reply) if block.body.startswith("$ ")]:
        count = block.body.count("\n")
        lines[block.line : block.line + count] = ["$ :"] * count
    return "\n".join(lines)


def _placed(context: StepContext, path: str) -> str:
    """A loose test file, or a pytest file in a `tests/` that the project lacks, moves to where its tests are."""
    project, (folder, name) = context.project, posixpath.split(path)
    is_astray = name.endswith(".py") and folder == joined(project.folder, "tests") and not under(folder, context.files)
    if path in _rewritable(context) or not is_test_path(name) or not (folder == project.folder or is_astray):
        return path
    if not project.base:
        return f"tests/{name}"
    if not name.endswith(".py"):
        return path  # In other languages, a file's imports depend on its place.
    return joined(project.conventions(context.evidence, "Python").folder, name)


def _without_module_clashes(context: StepContext, files: dict[str, str]) -> dict[str, str]:
    """pytest imports a file outside a package by its bare name, and stops if two test files share one."""
    everything = {*context.files, *files}

    def is_bare(path: str) -> bool:
        return path.endswith(".py") and posixpath.join(posixpath.dirname(path), "__init__.py") not in everything

    placed: dict[str, str] = {}
    for path, text in files.items():
        if path not in context.files and is_runnable_test(path) and is_bare(path):
            names = {posixpath.basename(other) for other in [*context.files, *placed] if is_bare(other)}
            path = unused_path(path, {joined(posixpath.dirname(path), name) for name in names})
        placed[path] = text
    return placed


def _take_fixtures(context: StepContext, phase: Phase, named: dict[str, str]) -> dict[str, str]:
    """Takes a new app's conftest.py out of `named`. It ships after devteam's fixtures, which the sessions need."""
    path = context.evidence.project.fixtures_file
    if context.project.base or path not in named:
        return {}
    text = named.pop(path)
    if clashes := _OUR_FIXTURES.intersection(defined_names(text)):
        raise UnusableReply("forbidden", message("tests.fixture_exists", path=path, name=min(clashes)))
    _enforce_policy(context, phase, {unused_path(path, {path, *context.taken_paths}): text})
    return {path: "\n\n".join(filter(None, [context.evidence.tests.files.get(path), text]))}


def _add_sessions(context: StepContext, phase: Phase, sessions: list[_Labelled]) -> None:
    """A session that is there already only gets the new label's requirements."""
    evidence = context.evidence
    taken = context.taken_paths - set(context.target.outdated_tests) | evidence.own_paths
    if phase.follows_up:
        taken -= evidence.tests.sessions.keys()
    path = context.project.sessions_path(evidence, "checks", taken)
    for label, session in sessions:
        known = [session_id(file, number) for file, number, other in evidence.numbered_sessions() if other == session]
        if not known:
            evidence.tests = evidence.tests.with_session(path, session, label)
        name = known[0] if known else session_id(path, len(evidence.tests.sessions[path]))
        evidence.tests = evidence.tests.with_traces((requirement, name) for requirement in ids_in(label))
