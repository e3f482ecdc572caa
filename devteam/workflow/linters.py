"""Formats what the team writes, and has the tester mend the linters' errors in its own files.

Errors in the programmer's files need nothing here: they are failing checks, which the repair loop hands back.
"""

import glob
import hashlib
from collections.abc import Mapping
from dataclasses import replace

from devteam.agent.parts import parts_at
from devteam.agent.prompt import cut_to_fit
from devteam.agent.replies.changes import as_changes, read_within, shown_texts
from devteam.checks.evidence import Evidence
from devteam.core.errors import UnusableReply
from devteam.core.fences import fence
from devteam.environment.linters.output import Problem
from devteam.environment.manifests import under
from devteam.reviewing.proofs import all_pass
from devteam.sandbox.protocol import Files
from devteam.team.messages import message
from devteam.workflow.context import StepContext
from devteam.workspace.policy import refuse_weakening
from devteam.workspace.repository import Changes, applied

_MOST_REQUESTS = 4


def formatted(context: StepContext, changes: Changes) -> Changes:
    files, written = applied(changes, context.files), [path for path, file in changes.items() if file]
    tidy = context.project.gate.linting.format(context.evidence, files, written)
    undone = {path for path, file in tidy.items() if file == context.files.get(path)}
    return {path: file for path, file in {**changes, **tidy}.items() if path not in undone}


def formatted_texts(context: StepContext, texts: Mapping[str, str]) -> dict[str, str]:
    files = applied(as_changes(texts, context.files, context.log.secrets), context.files)
    tidy = context.project.gate.linting.format(context.evidence, files, texts.keys())
    return {**texts, **{path: file.text for path, file in tidy.items() if file.text}}


def format_tests(context: StepContext) -> None:
    evidence, before = context.evidence, context.project.base_files
    own = {path: text for path, text in evidence.tests.files.items() if path not in before or text != before[path].text}
    evidence.tests = evidence.tests.replace(files=evidence.tests.files | formatted_texts(context, own))


def mend_tests(context: StepContext) -> None:
    """The tester is asked once its tests pass and the code is clean. Until then, the code may cause their errors."""
    state, evidence = context.state, context.evidence
    role = next((phase.role for phase in context.team.phases if phase.produces == "checks"), None)
    texts = evidence.tests.files | evidence.user.revised
    if not (role and texts and context.project.gate.linting.linters(evidence)):
        return
    report = context.evaluate()
    failing = [check for check in report.failing if check.kind != "lint"]
    if failing and not (evidence.project.trusted and any(all_pass([path], report) for path in texts)):
        return  # Only a review delivers some tests while others fail.
    problems = _problems(context, evidence)
    own = [one for one in problems if one.path in texts and (not failing or all_pass([one.path], report))]
    signature = hashlib.sha256(repr(sorted((one.path, one.text) for one in own)).encode()).hexdigest()[:12]
    is_exhausted = signature in state.linted_tests or len(state.linted_tests) >= _MOST_REQUESTS
    if not own or is_exhausted or any(one.path not in texts for one in problems):
        return
    state.linted_tests.append(signature)
    try:
        mended = _ask(context, role, {one.path: texts[one.path] for one in own}, own)
    except UnusableReply as refusal:
        context.log.notice(f"The {role} did not mend the linters' errors in its tests. {refusal}", warning=True)
        return
    evidence.tests, evidence.user = mended.tests, mended.user
    context.target.commit_tests(context, role, "Mend the linters' errors in the tests")


def _ask(context: StepContext, role: str, texts: dict[str, str], problems: list[Problem]) -> Evidence:
    """The evidence with the tester's new texts."""
    agent, evidence, project, secrets = context.agents[role], context.evidence, context.project, context.log.secrets
    files = _files(context, evidence)
    policy = project.write_policy(evidence, context.state.head, outdated_tests=list(texts))
    if scratch := project.scratch(agent, evidence, policy, files, is_tester=True):
        scratch.writes = list(map(glob.escape, under(project.folder, texts)))
        scratch.lint_commands = context.lint_commands
    # Without what devteam adds to a file, such as the marks of disputed tests.
    plain = applied(as_changes(texts, files, secrets), {})
    if scratch:
        scratch.start = {**scratch.start, **plain}
    shown = shown_texts(plain, secrets)

    def parse(reply: str) -> Evidence:
        done = {path: file.text if file else None for path, file in scratch.changes.items()} if scratch else {}
        done = done or dict(read_within(project.folder, reply, shown, "").texts)
        if stray := [path for path, text in done.items() if not text or path not in texts]:
            raise UnusableReply("forbidden", message("linters.only_your_tests", paths=list(texts), path=stray[0]))
        new = {path: text or "" for path, text in done.items()}
        policy.enforce(as_changes(new, files, secrets), ["*"], is_tester=True)
        for path in new.keys() & evidence.tests.extended.keys() - evidence.user.revised.keys():
            refuse_weakening(path, _kept_lines(project.base_files[path].text or "", texts[path]), new[path])
        trial = _with_texts(evidence, formatted_texts(context, new))
        if left := [one for one in _problems(context, trial) if one.path in texts]:
            raise UnusableReply("forbidden", message("linters.still_errors", errors=_listed(left)))
        _refuse_weaker_tests(context, trial)
        return trial

    instruction = agent.render("lint_tests", errors=_listed(problems))
    listing = "\n\n".join(f"{path}\n{fence(text)}" for path, text in shown.items())
    key = f"{context.state.call_prefix}-lint_tests-{len(context.state.linted_tests)}"
    prompt = context.question(agent, key, "lint_tests", instruction, files=listing)
    form = agent.render("form_files", diagnose=False, edits=True, removals=False)
    lines = {path: {one.line for one in problems if one.path == path} for path in shown}
    near = {"files": cut_to_fit(parts_at(shown, lines))}
    return agent.ask(replace(prompt, form=form, scratch=scratch, form_with_tools="", sections_with_tools=near), parse)


def _refuse_weaker_tests(context: StepContext, trial: Evidence) -> None:
    def passing(evidence: Evidence, files: Files) -> int:
        """Less the user's tests that fail. Those that pass cannot be counted, as a slow suite runs only in part."""
        report = context.project.evaluator.evaluate(evidence, files, selects=True)
        return sum(check.passed if check.kind == "test" else check.passed - 1 for check in report.standing)

    evidence, base = context.evidence, context.project.base_files
    loses_tests = passing(trial, _files(context, trial)) < passing(evidence, _files(context, evidence))
    if loses_tests or passing(trial, base) > passing(evidence, base):
        raise UnusableReply("forbidden", message("linters.weaker_tests"))


def _with_texts(evidence: Evidence, texts: Mapping[str, str]) -> Evidence:
    """A text that holds a proposed change to the user's tests stays a proposal."""
    own = {path: text for path, text in texts.items() if path not in evidence.user.revised}
    files = {path: own.get(path, text) for path, text in evidence.tests.files.items()}
    revised = {path: texts.get(path, text) for path, text in evidence.user.revised.items()}
    return evidence.with_tests(files=files).with_user(revised=revised)


def _kept_lines(original: str, current: str) -> str:
    """The user's lines that a file still has. A formatter may have merged one of their imports with a new one."""
    lines = set(current.splitlines())
    return "\n".join(line for line in original.splitlines() if line in lines)


def _files(context: StepContext, evidence: Evidence) -> Files:
    texts = context.target.test_files(evidence) | evidence.user.revised
    return applied(as_changes(texts, context.files, context.log.secrets), context.files)


def _problems(context: StepContext, evidence: Evidence) -> list[Problem]:
    report = context.project.gate.linting.check_work(evidence, _files(context, evidence))
    return [
        replace(one, text=f"{linted.linter.name}: {one.text}") for linted in report.linted for one in linted.problems
    ]


def _listed(problems: list[Problem]) -> str:
    return "\n".join(f"{problem}\n{problem.details}".strip() for problem in problems[:40])
