"""The reviewers read the whole diff, part by part."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from devteam.agent.answers import parse_json
from devteam.agent.dialogue import answer_in
from devteam.agent.remarks import Remark, Remarks, ask_for_remarks
from devteam.core.errors import UnusableReply
from devteam.core.result import Finding, Skipped
from devteam.core.text import printable, shorten
from devteam.environment.manifests import joined
from devteam.model.exchange import CHARACTERS_PER_TOKEN
from devteam.model.faults import ContextOverflow
from devteam.review.context import ReviewContext
from devteam.review.diff import matches
from devteam.review.findings import fingerprint, located, located_in_removed
from devteam.review.state import ReviewState
from devteam.review.steps import holds
from devteam.team.schema import Parallel, Phase, enabled_in, phases_in
from devteam.workflow.threads import side_by_side

_Reading = tuple[list[Remark], UnusableReply | None]
_SEVERITIES = ("critical", "major", "minor")
_LARGEST_PART, _SMALLEST_PART = 24_000, 1_000
_ONE_CAUSE = 5  # An edit of more lines can hold two faults.


def part_size(context: ReviewContext, phase: Phase) -> int:
    role = context.run.team.roles[phase.role]
    room = context.run.agents.models.prompt_room(role) * CHARACTERS_PER_TOKEN
    return max(min(room // 2, _LARGEST_PART * (1 if role.profile == "small" else 4)), _SMALLEST_PART)


def read_change(context: ReviewContext, state: ReviewState) -> None:
    panels = [step.steps for step in enabled_in(context.run.team.chain) if isinstance(step, Parallel)]
    read: dict[int, _Reading] = {}
    for phase in context.phases_due("findings", state):
        if id(phase) not in read:
            panel = next((steps for steps in panels if any(phase is step for step in steps)), [phase])
            read |= _read_together(context, state, [one for one in phases_in(panel) if holds(one.when, state)])
        remarks, refusal = read[id(phase)]
        if refusal:
            state.incomplete = f"The review is incomplete: the {phase.role}'s replies stayed unusable. {refusal}"
        others = list(state.findings)
        for finding in filter(None, [_verified(context, state, remark) for remark in remarks]):
            _add(context, state, finding, others)


def _read_together(context: ReviewContext, state: ReviewState, phases: list[Phase]) -> dict[int, _Reading]:
    def apart(phase: Phase) -> _Reading:
        with context.run.for_branch() as run:
            return _read(ReviewContext(run), state, phase)

    if len(phases) == 1:
        return {id(phases[0]): _read(context, state, phases[0])}
    readings = side_by_side({str(number): partial(apart, phase) for number, phase in enumerate(phases, start=1)})
    return dict(zip(map(id, phases), readings, strict=True))


def _read(context: ReviewContext, state: ReviewState, phase: Phase) -> _Reading:
    remarks: list[Remark] = []
    try:
        for remark in _remarks(context, state, phase, part_size(context, phase)):
            remarks.append(remark)
    except UnusableReply as error:
        return remarks, error
    return remarks, None


def drop(context: ReviewContext, state: ReviewState, path: str, reason: str) -> None:
    """The output counts what was dropped, and says why."""
    entry = Skipped(path=printable(path)[:300], reason=shorten(reason, 600))
    if entry not in state.dropped:
        state.dropped.append(entry)
        context.log.notice(f"Dropped a finding in {entry.path}: {entry.reason}")


def _add(context: ReviewContext, state: ReviewState, finding: Finding, earlier: list[Finding]) -> None:
    """One about the lines that already fail tests only explains those failures.

    One on the line of an `earlier` phase's finding joins that, and the more severe leads.
    """
    diff = context.diff(state.head)
    finding.in_diff = diff.covers(finding.path, finding.line)
    edits = diff.files[finding.path].edits if finding.path in diff.files else ()
    lines = next(
        (edit.new for edit in edits if finding.line in edit.new and len(edit.new) <= _ONE_CAUSE), [finding.line]
    )
    same = (
        known for known in state.findings if known.failing_test and known.path == finding.path and known.line in lines
    )
    if cause := next(same, None):
        cause.problem = cause.problem if cause.quote else f"{finding.problem} {cause.problem}"
        cause.quote = cause.quote or finding.quote
    elif twin := next((k for k in earlier if k.fingerprint == finding.fingerprint and not k.proven), None):
        first, second = sorted((twin, finding), key=lambda found: _SEVERITIES.index(found.severity))
        problems = [first.problem] if second.problem in first.problem else [first.problem, second.problem]
        twin.severity, twin.problem = (
            first.severity,
            twin.problem if finding.problem in twin.problem else " ".join(problems),
        )
    elif all(finding.fingerprint != known.fingerprint for known in state.findings):
        state.findings.append(finding)


def _remarks(context: ReviewContext, state: ReviewState, phase: Phase, size: int) -> Iterator[Remark]:
    try:
        for part in context.diff(state.head).parts(size):
            builder = replace(context.builder_for(phase, fingerprint(part), part), recall=part)
            prompt = replace(builder.for_findings(), scratch=context.scratch_for(phase, state.head))
            ask, parse = partial(answer_in, phase, context.run.agents, prompt), partial(parse_json, Remarks)
            yield from ask_for_remarks(ask, parse, lambda remark: bool(_placed(context, state, remark)[1]))
    except ContextOverflow as error:
        if size <= _SMALLEST_PART:
            raise
        context.log.notice(f"A part of the diff was too long; splitting it further. {error}")
        yield from _remarks(context, state, phase, min(size // 2, part_size(context, phase)))


def _placed(context: ReviewContext, state: ReviewState, remark: Remark) -> tuple[str, Finding | None]:
    """The path that a remark means, and its finding if the code that it quotes is there."""
    changes, files = context.diff(state.head).files, context.repository.files(state.head)
    spellings = [remark.path.removeprefix(prefix) for prefix in ("", "./", "b/", "a/")]
    spellings += [
        joined(context.job.folder, remark.path),
        *(c.path for c in changes.values() if c.old_path == remark.path),
    ]
    path = next((path for path in spellings if path in files or path in changes), remark.path)
    finding = located(remark, path, context.text(state.head, path))
    if (change := changes.get(path)) and not (finding and any(finding.line in edit.new for edit in change.edits)):
        removed = located_in_removed(remark, change, context.text(context.job.base, change.old_path))
        finding = finding if finding and abs(finding.line - (remark.line or 0)) < 2 else removed or finding
    return path, finding


def _verified(context: ReviewContext, state: ReviewState, remark: Remark) -> Finding | None:
    (path, finding), changes = _placed(context, state, remark), context.diff(state.head).files
    if not finding and remark.level == "critical" and path in changes:  # It may be true, so it stays open.
        name, problem = fingerprint(path, remark.quote), remark.problem.strip()[:2_000]
        unproven = "The code that it quotes is not there."
        finding = Finding(fingerprint=name, path=path, severity="critical", problem=problem, evidence=unproven)
    if not finding:
        drop(context, state, path, f"The code that it quotes is not there. It said: {remark.problem}")
    elif matches(path, context.run.settings.review.exclude) and path not in changes:
        drop(context, state, path, "devteam.toml leaves that path out.")
    elif finding.fingerprint in context.dismissed:
        drop(context, state, path, f"It was dismissed, as {finding.fingerprint}.")
    else:
        return finding
    return None
