"""Takes the requirements from a design, and asks once about the spec's sentences that none of them quotes."""

from contextlib import suppress

from devteam.agent.answers import parse_text
from devteam.agent.prompt import Prompt, cut_to_fit
from devteam.core.errors import UnusableReply
from devteam.spec.requirements import requirements_in, unquoted_sentences
from devteam.team.schema import Phase
from devteam.workflow.context import ChainContext
from devteam.workflow.state import Mistake

_SHORT_SPEC = 4  # Sentences.


def with_requirements(context: ChainContext, phase: Phase, design: str) -> str:
    """Returns the design, with any requirements that were added."""
    evidence, agent = context.state.evidence, context.agents[phase.role]
    listed = requirements_in(design, evidence.spec)
    sentences, every = unquoted_sentences(evidence.spec, listed), unquoted_sentences(evidence.spec, [])
    is_only_the_opening = sentences == every[:1] and len(every) > _SHORT_SPEC  # It says what the app is.
    if listed and sentences and not is_only_the_opening:
        number = max(int(requirement.id[1:]) for requirement in listed) + 1
        instruction = agent.render("unquoted", sentences=sentences, number=number)
        key, notes = f"{context.state.place}-requirements", {"notes": cut_to_fit(design)}
        with suppress(UnusableReply):
            prompt = Prompt(key, "requirements", context.introduction(agent), instruction, sections=notes)
            more = agent.ask(prompt, parse_text)
            if added := requirements_in(more, evidence.spec):
                design += f"\n\n## More requirements\n\n{more}"
                text, cue = agent.render("slip_rules", requirements=added), " ".join(one.quote or "" for one in added)
                context.state.slips.append(Mistake(role=phase.role, kind="rules", text=text, cue=cue))
    evidence.tests.requirements = requirements_in(design, evidence.spec)
    if evidence.tests.requirements:
        decided = sum(not requirement.quote for requirement in evidence.tests.requirements)
        context.log.notice(
            f"{len(evidence.tests.requirements)} requirements, of which the {phase.role} decided {decided}."
        )
    else:
        context.log.notice(f"The {phase.role} listed no requirements, so none is traced to tests.", warning=True)
    return design
