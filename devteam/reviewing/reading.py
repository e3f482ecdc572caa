"""The reviewers read the whole diff, part by part."""

from collections.abc import Iterator
from dataclasses import replace

from devteam.agent.remarks import Remark, Remarks
from devteam.model.client import CHARACTERS_PER_TOKEN
from devteam.model.faults import ContextOverflow
from devteam.reviewing.desk import Desk, ReviewState
from devteam.reviewing.findings import fingerprint, located
from devteam.run.errors import UnusableReply
from devteam.run.result import Finding
from devteam.team.schema import Phase
from devteam.workspace.paths import is_secret_path

_LARGEST_PART, _SMALLEST_PART = 24_000, 1_000


def part_size(desk: Desk, phase: Phase) -> int:
    cast = desk.runtime.cast
    room = cast.models.prompt_room(cast[phase.role].role) * CHARACTERS_PER_TOKEN
    return max(min(room // 2, _LARGEST_PART), _SMALLEST_PART)


def read_change(desk: Desk, state: ReviewState) -> None:
    diff = desk.diff(state.head)
    for phase in desk.phases("findings"):
        try:
            for remark in _remarks(desk, state, phase, part_size(desk, phase)):
                if finding := _verified(desk, state, remark):
                    finding.in_diff = finding.path in diff.files and diff.files[finding.path].covers(
                        finding.line, finding.line
                    )
                    if all(finding.fingerprint != known.fingerprint for known in state.findings):
                        state.findings.append(finding)
        except UnusableReply as error:
            state.incomplete = f"The review is incomplete: the {phase.role}'s replies stayed unusable. {error}"


def _remarks(desk: Desk, state: ReviewState, phase: Phase, size: int) -> Iterator[Remark]:
    cast = desk.runtime.cast
    try:
        for part in desk.diff(state.head).parts(size):
            prompt = desk.prompt(phase, fingerprint(part), part, cast.words("form_findings"))
            yield from (
                cast[phase.role]
                .ask_for(Remarks, replace(prompt, recall=part, grammar=cast.words("grammar_findings")))
                .findings
            )
    except ContextOverflow:
        if size <= _SMALLEST_PART:
            raise
        desk.log.notice("The server found a part of the diff too long; splitting it further.")
        yield from _remarks(desk, state, phase, size // 2)


def _verified(desk: Desk, state: ReviewState, remark: Remark) -> Finding | None:
    spellings = (remark.path, remark.path.removeprefix("./"), remark.path.removeprefix("b/"))
    path = next((path for path in spellings if path in desk.files(state.head)), remark.path)
    finding = None if is_secret_path(path) else located(remark, path, desk.text(state.head, path))
    if not finding:
        desk.log.notice(f"Dropped a finding, as the code that it quotes is not in {path}.")
    elif finding.fingerprint in desk.dismissed:
        desk.log.notice(f"Left out the dismissed finding {finding.fingerprint}.")
        return None
    return finding
