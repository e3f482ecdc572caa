"""With `--fix`: the programmer repairs what was proven. A repair is kept only if it passes the gate."""

from dataclasses import replace

from devteam.agent.dialogue import answer_in
from devteam.agent.overview import Overview
from devteam.agent.prompt import cut_to_fit
from devteam.checks.evaluator import INSTALLATION
from devteam.checks.evidence import Evidence
from devteam.checks.gate import Delivery
from devteam.checks.report import Report
from devteam.checks.runners.results import WHOLE_RUN
from devteam.checks.whole_suite import users_import_paths
from devteam.core.errors import UnusableReply
from devteam.core.result import Finding, Suggestion
from devteam.core.text import shorten, unix_lines
from devteam.review.context import ReviewContext
from devteam.review.diff import single_edit
from devteam.review.proof_writing import proof_path
from devteam.review.state import ReviewState
from devteam.sandbox.protocol import Files, plain_files
from devteam.team.schema import Phase
from devteam.workspace.repository import Changes, applied, texts_of


def fix_findings(context: ReviewContext, state: ReviewState) -> None:
    state.round += 1
    proven, phase = [finding for finding in state.findings if finding.proven], next(context.phases_due("files", state))
    role = phase.role
    try:
        changes = _ask_for_repair(context, state, phase, proven)
    except UnusableReply as error:
        context.log.notice(f"The {role}'s replies stayed unusable. {error}", warning=True)
        return
    files = applied(changes, context.repository.files(state.head))
    report = context.project.evaluator.evaluate(_evidence_for(context, state, proven), files)
    mended = [finding for finding in proven if _is_mended(context, finding, report)]
    proofs = plain_files(_proofs(context, mended))
    if objection := _objection(context, state, {**files, **proofs}, mended, report):
        state.setback = f"Your last repair was dropped. {objection}"
        context.log.notice(state.setback.replace("Your last", "The"), warning=True)
        return
    _suggest(context, state, changes, mended[0])
    problems = "\n".join(f"- {finding.path}: {' '.join(finding.problem.split())}" for finding in mended)
    message = f"Fix what the review proved\n\n{problems}"
    state.head = context.project.branch.commit(state.head, {**changes, **proofs}, role, message)
    state.tests |= {name: True for finding in mended for name in _failing_tests(finding)}
    state.not_run = [entry for entry in state.not_run if not any(c.path == entry.path and c.ran for c in report.checks)]
    state.fixed += mended
    state.findings, state.setback = [finding for finding in state.findings if finding not in mended], ""
    state.tried = [name for name in state.tried if all(name != finding.fingerprint for finding in mended)]


def _evidence_for(context: ReviewContext, state: ReviewState, findings: list[Finding]) -> Evidence:
    """What must hold for a repair of these findings."""
    must_pass = [name for name, passed in state.tests.items() if passed]
    to_mend = [name for found in findings for name in _failing_tests(found) if name not in must_pass]
    awaited = [name for name in to_mend if name in context.project.base_files]  # Files that do not load.
    baseline = context.project.evaluator.project_tests(context.evidence, context.job.head)
    paths = users_import_paths(baseline, context.project.base_files, context.evidence) if baseline else None
    return context.evidence.with_baseline(
        import_paths=context.evidence.baseline.import_paths if paths is None else paths,
        existing=must_pass + [name for name in to_mend if name not in awaited and not _is_whole(name)],
        awaited=awaited + ([] if must_pass else [name for name in to_mend if WHOLE_RUN in name]),
        ended_well=any(map(_is_whole, to_mend)),
    ).with_tests(files=_proofs(context, state.fixed + findings))


def _objection(context: ReviewContext, state: ReviewState, files: Files, mended: list[Finding], report: Report) -> str:
    """Why a repair cannot be kept. It need not mend every finding, but what it delivers must pass the gate."""
    if broken := [name for name, passed in state.tests.items() if passed and name not in report.passing]:
        return f"It broke {broken[0]}."
    if not mended:
        return "It mended nothing."
    base = context.project.base_files
    # Putting a file back as the base branch has it edits no evidence.
    trusted = context.repository.files(context.job.base)
    written = [
        path for path in base.keys() | files.keys() if files.get(path) not in (base.get(path), trusted.get(path))
    ]
    result = context.project.gate.decide(
        Delivery(_evidence_for(context, state, mended), files, written, is_proven=True)
    )
    failures = [shorten(check.actual, 1_500) for check in result.checks if not check.passed]
    return "" if result.verdict == "passed" else "\n".join([result.reason, *failures[:1]])


def _is_whole(name: str) -> bool:
    return name == INSTALLATION or WHOLE_RUN in name


def _proofs(context: ReviewContext, findings: list[Finding]) -> dict[str, str]:
    return {proof_path(context, finding): finding.test for finding in findings if finding.test}


def _is_mended(context: ReviewContext, finding: Finding, report: Report) -> bool:
    if _is_whole(finding.failing_test):
        return bool(report.checks) and not any(check.kind == "existing" for check in report.failing)
    names = [proof_path(context, finding)] if finding.test else _failing_tests(finding)
    outcomes = [[check.passed for check in report.checks if name in (check.id, check.path)] for name in names]
    return all(passed and all(passed) for passed in outcomes)


def _failing_tests(finding: Finding) -> list[str]:
    """A run of the first stored format has only one."""
    return finding.failing_tests or [*filter(None, [finding.failing_test])]


def _ask_for_repair(context: ReviewContext, state: ReviewState, phase: Phase, proven: list[Finding]) -> Changes:
    files = context.repository.files(state.head)
    agent = context.run.agents[phase.role]
    failures = "\n\n".join([*(agent.render("proven", finding=finding) for finding in proven), state.setback])
    first = sorted({finding.path for finding in proven if finding.test}) or list(context.diff(state.head).files)
    visible = context.project.for_prompts(files)
    overview = Overview(texts_of(visible), "", first, failures)
    builder = context.builder_for(
        phase, str(state.round), "", files=overview.contents, failures=cut_to_fit(failures.strip())
    )
    proofs = _proofs(context, state.fixed + proven)
    policy, scratch = (
        context.project.write_policy(context.evidence, state.head, proofs),
        context.scratch_for(phase, state.head, proofs),
    )
    prompt = builder.for_files(first, has_large_file=overview.has_large_file)
    prompt = replace(prompt, scratch=scratch, form_with_tools=agent.render("form_repair_with_tools"))
    return answer_in(phase, context.run.agents, prompt, context.project.change_reader(agent, policy, scratch=scratch))


def _suggest(context: ReviewContext, state: ReviewState, changes: Changes, finding: Finding) -> None:
    """Only where applying the suggestion gives exactly the code that was tested."""
    change, fixed = context.diff(context.job.head).files.get(finding.path), changes.get(finding.path)
    if state.head == context.job.head and change and fixed and len(changes) == 1:
        edit = single_edit(unix_lines(context.text(state.head, finding.path)), unix_lines(fixed.text or ""))
        if edit and change.covers(edit[0], edit[1]):
            finding.suggestion = Suggestion(first_line=edit[0], last_line=edit[1], text=edit[2])
