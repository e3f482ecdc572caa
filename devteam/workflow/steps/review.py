"""A phase that produces findings. They lead to a fix, and a critical one that stays open fails the run."""

import re
from dataclasses import replace
from functools import partial

from devteam.agent.answers import parse_json
from devteam.agent.dialogue import answer_in
from devteam.agent.remarks import Remark, Remarks, ask_for_remarks
from devteam.core.text import is_quoted
from devteam.environment.manifests import joined
from devteam.team.schema import Phase
from devteam.workflow.context import ChainContext
from devteam.workflow.prompt_context import builder_for, visible_texts
from devteam.workflow.state import OpenFinding

_CRITICAL_IN_PROSE = re.compile(r"(?im)^\W{0,6}critical\W{0,3}: *+(?!\W*(no|none|nothing|n/a|0)\b)(\S.*)")


def review_code(context: ChainContext, phase: Phase) -> None:
    def parse(reply: str) -> Remarks:
        if "{" not in reply and (alarm := _CRITICAL_IN_PROSE.search(reply)):  # Its form is no reason to ignore it.
            return Remarks(findings=[Remark(path="", quote="", severity="critical", problem=alarm[2])])
        approves = phase.marker and '"findings"' not in reply and f"{phase.marker} finished".lower() in reply.lower()
        return Remarks(findings=[]) if approves else parse_json(Remarks, reply)

    prompt = replace(builder_for(context, phase).for_findings(), scratch=context.scratch_for(phase))
    texts, review = visible_texts(context), context.state.review

    def is_there(found: Remark) -> bool:
        """A finding may also quote a line that the change removed."""
        for path in (found.path.removeprefix("./"), joined(context.job.folder, found.path)):
            old = path in context.state.written and context.project.base_files.get(path)
            if is_quoted(found.quote, texts.get(path, "")) or (old and is_quoted(found.quote, old.text or "")):
                return True
        return False

    remarks = ask_for_remarks(partial(answer_in, phase, context.agents, prompt), parse, is_there)
    if wiring := [found for found in remarks if is_quoted(found.quote, context.state.wiring)]:
        context.log.notice(f"Dropped {len(wiring)} of the {phase.role}'s findings: devteam wrote the quoted code.")
    findings = []
    for found in [found for found in remarks if found not in wiring]:
        if is_there(found) or found.level == "critical":
            findings.append(OpenFinding(**found.model_dump(), voice=phase.voice))
        else:
            caveat = f"A finding was dropped, as the code that it quotes is not in {found.path}: {found.problem}"
            context.state.caveats.append(caveat)
            context.log.notice(caveat, warning=True)
    review.findings = [found for found in review.findings if found.voice != phase.voice and is_there(found)] + findings
    review.critical = [found for found in review.critical if found.voice != phase.voice]
    review.critical += [found for found in findings if found.level == "critical"]
    review.reviewed[phase.voice], review.answered = context.state.head, []
    if findings or not remarks:
        said = "\n".join(f"{found.path}: {found.problem}" for found in findings)
        context.log.notice(said or f"The {phase.role} has nothing to say.")
