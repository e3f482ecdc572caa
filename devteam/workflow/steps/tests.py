"""A phase that produces checks: shell sessions, test files, or both."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePosixPath

from devteam.agent.dialogue import answer_in
from devteam.agent.prompt import Prompt
from devteam.agent.replies.changes import as_changes, read_within, shown_texts
from devteam.checks.baseline import asks_for_passing_tests
from devteam.checks.evidence import session_id
from devteam.checks.outcomes import CheckOutcome
from devteam.checks.project_tests import NOT_PICKED_UP
from devteam.core.errors import UnusableReply
from devteam.core.fences import fenced_blocks
from devteam.core.text import shorten, unix_lines
from devteam.environment.manifests import joined, under
from devteam.environment.python.tests import testpaths_of
from devteam.small_model.impossible_tests import unsupplied_words
from devteam.spec.examples.replies import sessions_in
from devteam.spec.request_kind import kind_of_request, says_behaviour_stays
from devteam.spec.requirements import ids_in, traces_in
from devteam.spec.sessions import Session, is_well_quoted
from devteam.team.schema import Phase
from devteam.workflow import repair
from devteam.workflow.context import ChainContext
from devteam.workflow.prompt_context import builder_for
from devteam.workflow.state import Gaps, Mistake
from devteam.workspace.paths import SCRIPT_SUFFIXES, is_runnable_test, is_test_path, unused_path
from devteam.workspace.source import asserts_something, defined_names, required_modules

_Labelled = tuple[str, Session]
_MOST_SESSIONS, _SHOWN_SURVIVORS = 200, 8
_FIXTURES = {"folder", "environment", "run", "shell", "server", "browser", "page"}
_SWITCHED_OFF = re.compile(
    r"\bxfail\b|expectedFailure|(mark|unittest)\.skip\b|\b(it|test|describe)\.(skip|todo|only|fails|failing)\b"
)
_COMPARES_IN_SCRIPT = re.compile(
    r"\bassert\w*[.(]|\)\.(?!toMatchSnapshot)(to|not|resolves|rejects)|\.should\b|\bt\.\w+\(|[eE]qual\(|\bok\("
)
_USE_THE_FORM = "Use the form that was asked for."


def write_tests(context: ChainContext, phase: Phase) -> None:
    evidence = context.state.evidence
    taken, scratch, replies = context.taken_paths - set(context.job.update_tests), context.scratch_for(phase), [""]

    keeps_behaviour = _keeps_behaviour(context)

    def parse(reply: str) -> tuple[list[_Labelled], dict[str, str]]:
        replies.append(reply)
        done = scratch.changes if scratch else {}
        written = {path: file.text for path, file in done.items() if file and file.text is not None}
        if unusable := sorted(done.keys() - written.keys()):
            raise UnusableReply("forbidden", f"{unusable[0]} is deleted or binary. A tester only adds text files.")
        # After tests were written with tools, the reply's blocks only show how those fail.
        is_summary = any(map(is_runnable_test, written))
        sessions = [] if is_summary else _sessions_in(context, reply)
        may_be_empty = bool(sessions) or ((phase.follows_up or keeps_behaviour) and not fenced_blocks(reply))
        named = {} if is_summary else _files_in(context, reply, is_required=not may_be_empty)
        fixtures = _own_fixtures(context, phase, named)
        # A helper that is there already is left out. A test that would replace one gets a new name.
        files = written | {
            unused_path(p, taken): text for p, text in named.items() if p not in taken or is_runnable_test(p)
        }
        files = _without_module_clashes(context, files)
        trespasses = {path: text for path, text in named.items() if path in taken and not is_test_path(path)}
        changes = as_changes(files | trespasses, context.files, context.log.secrets)
        context.policy.enforce(changes, context.team.roles[phase.role].writes, is_tester=True)
        _refuse_idle_tests(context, files)
        if evidence.app.kind == "page" and not _uses_the_browser([*files.values(), *evidence.tests.files.values()]):
            raise UnusableReply("no-files", f"No test uses the `page` fixture to try the page. {_USE_THE_FORM}")
        if context.changing:
            _refuse_stray_tests(context, files)
        if context.changing and scratch:  # Without tools, the tester could not add to an existing file.
            _refuse_unlisted_tests(context, files)
        if context.changing and not (keeps_behaviour or context.state.written or phase.follows_up):
            _refuse_passing_tests(context, sessions, files)
        elif keeps_behaviour and says_behaviour_stays(evidence.spec) and (sessions or files):
            _refuse_other_expectations(context, sessions, files)
        for path in [path for path in named if path in taken and not is_runnable_test(path)]:
            context.log.notice(f"Left out the {phase.role}'s {path}, as that file exists.")
        return sessions, files | fixtures

    prompt, gaps = replace(_prompt(context, phase), scratch=scratch), context.state.gaps
    context.state.gaps = Gaps()  # They stay open only if there are new tests to measure.
    sessions, files = answer_in(phase, context.agents, prompt, parse)
    if context.team.roles[phase.role].profile == "small":
        sessions = [pair for pair in sessions if _is_possible(context, pair[1])]
    _note_extended(context, files)
    evidence.tests.files |= files
    _add_sessions(context, phase, sessions)
    _note_traces(context, traces_in(replies[-1], files))
    if sessions or files:
        context.state.gaps = gaps
        if gaps.survivors and "gaps" in phase.material:
            text = context.agents[phase.role].render("slip_survivors", survivors=gaps.survivors[:_SHOWN_SURVIVORS])
            context.state.slips.append(Mistake(role=phase.role, kind="survivors", text=text))
        context.commit_tests(phase.role, context.commit_message(phase, replies[-1]))
        repair.needs_checking(context.state)
    else:
        context.log.notice(f"The {phase.role} adds no test. {shorten(replies[-1].strip(), 600)}")


def _keeps_behaviour(context: ChainContext) -> bool:
    return context.changing and kind_of_request(context.state.evidence.spec) == "same-behaviour"


def _without_module_clashes(context: ChainContext, files: dict[str, str]) -> dict[str, str]:
    """pytest imports a file outside a package by its bare name, and stops if two test files share one."""
    everything = {*context.files, *files}

    def is_bare(path: str) -> bool:
        return path.endswith(".py") and posixpath.join(posixpath.dirname(path), "__init__.py") not in everything

    placed: dict[str, str] = {}
    for path, text in files.items():
        if path not in context.files and is_runnable_test(path) and is_bare(path):
            folder, others = posixpath.dirname(path), [*context.files, *placed]
            path = unused_path(path, {joined(folder, posixpath.basename(p)) for p in others if is_bare(p)})
        placed[path] = text
    return placed


def _refuse_passing_tests(context: ChainContext, sessions: list[_Labelled], files: dict[str, str]) -> None:
    """New behaviour is shown by a check that fails without it. Once the code is written, it is too late for one."""
    evidence = context.state.evidence
    if evidence.baseline.old_failures and asks_for_passing_tests(evidence.spec):
        return  # The project's own failing tests show it.
    advice = "Add one that fails until the request is done."
    if not (failing := _failing_at_base(context, sessions, files)):
        raise UnusableReply("no-files", f"Every test passes without the change. {advice}")
    for check in failing:
        missing = re.search(r"cannot import name '(\w+)'", check.error + check.details)
        if missing and len(re.findall(rf"\b{missing[1]}\b", files.get(check.path, ""))) == 1:
            raise UnusableReply(
                "no-files", f"{check.path} fails as it imports {missing[1]}, which no test uses. {advice}"
            )


def _refuse_other_expectations(context: ChainContext, sessions: list[_Labelled], files: dict[str, str]) -> None:
    """The programmer would change behaviour to meet them. A test may still use a name that the refactor brings."""
    for check in _failing_at_base(context, sessions, files):
        if check.kind == "test" and (check.commands or "AssertionError" in check.error + check.details):
            raise UnusableReply("no-files", f"`{check.title}` fails as the code stands, and behaviour must not change.")


def _failing_at_base(context: ChainContext, sessions: list[_Labelled], files: dict[str, str]) -> list[CheckOutcome]:
    evidence = context.state.evidence.model_copy(deep=True)
    evidence.tests.files |= files
    evidence.tests.sessions |= {
        unused_path(context.place_for("checks"), context.taken_paths): [one for _, one in sessions]
    }
    return context.project.evaluator.evaluate(evidence, context.project.base_files).failing


def _own_fixtures(context: ChainContext, phase: Phase, named: dict[str, str]) -> dict[str, str]:
    """Takes the tester's conftest.py out of `named`. It goes after devteam's fixtures, which the sessions need."""
    evidence, path = context.state.evidence, context.state.evidence.project.fixtures_file
    if context.changing or path not in named:
        return {}
    text = named.pop(path)
    if clashes := _FIXTURES.intersection(defined_names(text)):
        raise UnusableReply("forbidden", f"{path} has the fixture `{min(clashes)}` already. Use it, or another name.")
    alone = as_changes({unused_path(path, {path, *context.taken_paths}): text}, context.files, context.log.secrets)
    context.policy.enforce(alone, context.team.roles[phase.role].writes, is_tester=True)
    return {path: "\n\n".join(filter(None, [evidence.tests.files.get(path), text]))}


def _add_sessions(context: ChainContext, phase: Phase, sessions: list[_Labelled]) -> None:
    """One that is there already only gets the new label's requirements."""
    evidence, usual = context.state.evidence, context.place_for("checks")
    taken = context.taken_paths - set(context.job.update_tests) | evidence.own_paths
    path = usual if phase.follows_up and usual in evidence.tests.sessions else unused_path(usual, taken)
    for label, session in sessions:
        name = next((session_id(p, n) for p, n, known in evidence.numbered_sessions() if known == session), None)
        if not name:
            evidence.tests.sessions.setdefault(path, []).append(session)
            evidence.tests.labels[name := session_id(path, len(evidence.tests.sessions[path]))] = label
        _note_traces(context, ((requirement, name) for requirement in ids_in(label)))


def _note_traces(context: ChainContext, traces: Iterable[tuple[str, str]]) -> None:
    for requirement, name in traces:
        context.state.evidence.tests.traces.setdefault(requirement, []).append(name)


def _prompt(context: ChainContext, phase: Phase) -> Prompt:
    builder, tests = builder_for(context, phase), context.conventions
    project = {"language": tests.language, "framework": tests.framework, "path": tests.path_for("NAME")}
    evidence, is_capable = context.state.evidence, builder.agent.role.profile != "small"
    if evidence.app.kind in ("page", "library"):
        prompt = builder.with_form(f"{evidence.app.kind}_checks")
    elif not context.changing or evidence.app.is_python:
        prompt = builder.with_form("checks", folder=tests.folder or ".")
    else:
        prompt = builder.with_form("project_checks", **project)
    if evidence.project.fixtures_file and is_capable and evidence.app.kind in (None, "terminal", "web"):
        prompt = replace(prompt, form=f"{prompt.form}\n{builder.agent.render('form_fixtures')}")
    with_tools = builder.agent.render("form_checks_with_tools", follows_up=phase.follows_up, **project)
    tracing = builder.agent.render("form_traces", language=tests.language) if evidence.tests.requirements else ""
    if _keeps_behaviour(context) and not phase.follows_up:
        tracing = f"{tracing}\n{builder.agent.render('form_same_behaviour')}".strip()
    return replace(
        prompt,
        form=f"{prompt.form}\n{tracing}".strip(),
        form_with_tools=f"{with_tools}\n{tracing}".strip() if context.changing else None,
    )


def _note_extended(context: ChainContext, files: dict[str, str]) -> None:
    """The tests that a file had before stay the user's, and run from the user's own text."""
    evidence, base = context.state.evidence, context.job.base
    for path in files.keys() & context.project.base_files.keys() - {
        *context.job.update_tests,
        *evidence.tests.extended,
    }:
        baseline = context.project.evaluator.project_tests(evidence, base or "")
        evidence.tests.extended[path] = [
            name for name in (baseline.tests if baseline else ()) if name.startswith(f"{path}::")
        ]


def _sessions_in(context: ChainContext, reply: str) -> list[_Labelled]:
    found = sessions_in(reply, context.state.evidence.app)
    sessions = [pair for pair in zip(found.labels, found.sessions, strict=True) if is_well_quoted(pair[1])][
        :_MOST_SESSIONS
    ]
    if unusable := len(found.sessions) - len(sessions):
        context.log.notice(f"Left out {unusable} of the tests: sh cannot read them, or there are too many.")
    for line in found.left_out:
        context.log.notice(f"Not a test, as it does not run the app: $ {line}")
    return sessions


def _is_possible(context: ChainContext, session: Session) -> bool:
    if words := unsupplied_words(session, context.state.evidence):
        title = session[0][-1].title
        context.log.notice(f"Left out a test that expects '{words[0]}', which its input does not hold: $ {title}")
    return not words


def _files_in(context: ChainContext, reply: str, is_required: bool) -> dict[str, str]:
    """`is_required` if the reply has no sessions."""
    app, outdated = context.state.evidence.app, context.job.update_tests
    unnamed = (
        "tests/test_app.py"
        if app.is_python or app.kind == "page"
        else f"tests/app.test{PurePosixPath(app.entry).suffix}"
    )
    unnamed = context.conventions.path_for("change") if context.changing and not app.is_python else unnamed
    editable = shown_texts({path: context.files[path] for path in outdated}, context.log.secrets)
    try:
        named = read_within(
            context.job.folder,
            _without_sessions(reply),
            editable,
            unnamed if is_required or "def test" in reply else "",
        ).texts
    except UnusableReply as error:
        if error.reason != "no-files":
            raise
        named = {}
    if None in named.values():
        raise UnusableReply("forbidden", "A test file cannot be deleted or renamed. Rewrite it instead.")
    files = {_placed(context, path): text for path, text in named.items() if text and not text.startswith("$ ")}
    if not any(map(is_runnable_test, files)):
        if is_required:
            raise UnusableReply("no-files", f"The reply has no test that runs the app. {_USE_THE_FORM}")
        for path in files:
            context.log.notice(f"Left out {path}, as the reply has no test file to use it.")
        return {}
    return files


def _without_sessions(reply: str) -> str:
    """A session's `cp` or `rm` is part of a test, and no attempt to change a file. The lines keep their numbers."""
    lines = unix_lines(reply).split("\n")
    for block in [block for block in fenced_blocks(reply) if block.body.startswith("$ ")]:
        count = block.body.count("\n")
        lines[block.line : block.line + count] = ["$ :"] * count
    return "\n".join(lines)


def _placed(context: ChainContext, path: str) -> str:
    """A loose test file, or a pytest file in a `tests/` that the project lacks, moves to where its tests are."""
    project, (folder, name) = context.job.folder, posixpath.split(path)
    is_astray = name.endswith(".py") and folder == joined(project, "tests") and not under(folder, context.files)
    if path in context.job.update_tests or not is_test_path(name) or not (folder == project or is_astray):
        return path
    if not context.changing:
        return f"tests/{name}"
    # In other languages, a file's imports depend on its place.
    return (
        joined(context.project.conventions(context.state.evidence, "Python").folder, name)
        if name.endswith(".py")
        else path
    )


def _refuse_stray_tests(context: ChainContext, files: dict[str, str]) -> None:
    """One that the project's own command would not find guards nothing once it has landed."""
    evidence, evaluator, tests = context.state.evidence, context.project.evaluator, context.conventions
    known = [path for suite in evaluator.environment(evidence).suites for path in suite.tests]
    for path in files if evaluator.environment(evidence).has_only_unittest else ():
        is_plain = is_runnable_test(path) and not re.search(r"(?m)^class \w+\(", files[path])
        if path.endswith(".py") and (is_plain or "pytest" in required_modules(files[path])):
            raise UnusableReply("no-files", f"The project has no pytest, which {path} needs. Write it for unittest.")
    for path in [path for path in files if is_runnable_test(path) and path not in context.files]:
        if path.endswith(".py"):
            places = testpaths_of(context.files, context.job.folder)
            is_found, is_usual_found = (
                any(under(place, [p]) for place in places) for p in (path, tests.path_for("NAME"))
            )
            is_stray = is_usual_found and not is_found
        elif path.endswith(SCRIPT_SUFFIXES):
            tops = {p.partition("/")[0] if "/" in p else "" for p in under(context.job.folder, known)}
            is_stray = bool(tests.sample) and not any(under(joined(context.job.folder, top), [path]) for top in tops)
        else:
            trial = evaluator.trial_test(evidence, context.state.head, path, files[path])
            is_stray = any(test.details == NOT_PICKED_UP for test in trial.not_run)
        if is_stray:
            raise UnusableReply(
                "no-files", f"The project's tests would not include {path}. Use a path like {tests.path_for('NAME')}."
            )


def _refuse_unlisted_tests(context: ChainContext, files: dict[str, str]) -> None:
    """A script that names each of its test files would never run a new one."""
    environment = context.project.evaluator.environment(context.state.evidence)
    for path in [path for path in files if is_runnable_test(path) and path not in context.files]:
        suite = environment.suite_for(path) if path.endswith(SCRIPT_SUFFIXES) else None
        if suite and (known := under(suite.folder, suite.tests)) and set(known) <= set(suite.shown.split()):
            raise UnusableReply(
                "no-files", f"The project's test command lists its files, without {path}. Add your tests to {known[0]}."
            )


def _uses_the_browser(tests: Iterable[str]) -> bool:
    return any(re.search(r"def \w+\([^)]*\bpage\b", text) for text in tests)


def _refuse_idle_tests(context: ChainContext, files: dict[str, str]) -> None:
    for path in filter(is_runnable_test, files):
        old = (path in context.files and context.files[path].text) or ""
        if len(_SWITCHED_OFF.findall(files[path])) > len(_SWITCHED_OFF.findall(old)):
            raise UnusableReply("no-files", f"{path} marks a test as skipped or as failing. Every test must count.")
        has_runner = context.project.evaluator.environment(context.state.evidence).suite_for(path)
        if not (path.endswith(".py") or has_runner or context.state.evidence.app.test_command):
            raise UnusableReply("no-files", f"{path} cannot be run here. {_USE_THE_FORM}")
        if path.endswith(SCRIPT_SUFFIXES) and not _COMPARES_IN_SCRIPT.search(files[path]):
            raise UnusableReply("no-files", f"{path} asserts nothing. A snapshot that is not stored passes any result.")
        compares = context.state.evidence.project.fixtures_file and re.search(r"\b(shell|doctests)\(", files[path])
        if path.endswith(".py") and not (compares or asserts_something(files[path])):
            raise UnusableReply("no-files", f"{path} asserts nothing. Compare the app's results with the spec's.")
