"""A phase that produces findings. They lead to a fix, but do not decide the verdict."""

from dataclasses import replace

from devteam.agent.answers import parse_json
from devteam.agent.dialogue import answer_in
from devteam.agent.remarks import Remark, Remarks
from devteam.chain.context import ChainContext
from devteam.chain.material import builder_for, visible_texts
from devteam.chain.state import OpenFinding
from devteam.run.text import is_quoted
from devteam.team.schema import Phase


def review_code(context: ChainContext, phase: Phase) -> None:
    def parse(reply: str) -> Remarks:
        approves = phase.marker and '"findings"' not in reply and f"{phase.marker} finished".lower() in reply.lower()
        return Remarks(findings=[]) if approves else parse_json(Remarks, reply)

    prompt = replace(builder_for(context, phase).for_findings(), scratch=context.scratch_for(phase))
    remarks = answer_in(phase, context.agents, prompt, parse).findings
    texts, review = visible_texts(context), context.state.review

    def is_there(found: Remark) -> bool:
        return is_quoted(found.quote, texts.get(found.path.removeprefix("./"), ""))

    findings = [OpenFinding(**found.model_dump(), voice=phase.voice) for found in remarks if is_there(found)]
    if dropped := len(remarks) - len(findings):
        context.log.notice(f"Dropped {dropped} of the {phase.role}'s findings: the quoted code is not in the file.")
    if wiring := [found for found in findings if is_quoted(found.quote, context.state.wiring)]:
        context.log.notice(f"Dropped {len(wiring)} of the {phase.role}'s findings: devteam wrote the quoted code.")
        findings = [found for found in findings if found not in wiring]
    review.findings = [found for found in review.findings if found.voice != phase.voice and is_there(found)] + findings
    review.reviewed[phase.voice], review.answered = context.state.head, []
    context.log.notice("\n".join(f"{f.path}: {f.problem}" for f in findings) or f"The {phase.role} has nothing to say.")
