"""The roles' part in a comparison: the tester probes what no input reached, and a judge labels the differences."""

import re
from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel

from devteam.agent.agent import Agent
from devteam.agent.answers import at_most, json_schema, parse_json
from devteam.agent.prompt import Prompt
from devteam.checks.comparison.compare import affects_behaviour
from devteam.checks.comparison.found import Comparison, Found, Probe, text_for_a_role
from devteam.checks.comparison.seeds import inputs_of, probes_in
from devteam.core.errors import UnusableReply
from devteam.core.fences import fence
from devteam.core.result import Label
from devteam.core.text import is_backed, shorten
from devteam.reviewing.findings import fingerprint
from devteam.spec.request_kind import kind_of_request
from devteam.team.messages import message
from devteam.team.profiles import limits_of
from devteam.team.schema import Phase, Product
from devteam.workflow.context import StepContext
from devteam.workspace.paths import SOURCE_SUFFIXES, is_test_path
from devteam.workspace.repository import texts_of

_OBJECTION = re.compile(r"^\W{0,3}REQUESTED\W{0,3}:\W{0,2}(\w.*?)(?=^\W{0,3}(?:COMMIT|OUTDATED)|```|\Z)", re.M | re.S)
_NO_PROBE = "NO PROBE"
_MOST_PROBINGS, _MOST_PROBES, _SHOWN_LINES, _LINES_AROUND = 2, 30, 40, 20
_ATTEMPTS = 2


class Judgement(BaseModel):
    number: int
    reason: Annotated[str, at_most(300)]
    label: Label
    quote: Annotated[str, at_most(300)] = ""


class Judgements(BaseModel):
    differences: list[Judgement]


def examine(context: StepContext) -> Comparison | None:
    """Compares the current code with the base. No role is asked again about what it has seen."""
    check, evidence = context.project.gate.behaviour, context.evidence
    files = context.project.for_commands(context.files)
    comparison = check.examine(evidence, files)
    if not (comparison and comparison.changes_code and context.target.changeset(context.state).diff.files):
        return comparison
    if probes := _ask_for_probes(context, comparison):
        comparison = check.examine(evidence, files, probes) or comparison
    _label(context, [one for one in comparison.found if one.difference.is_promised and not one.difference.label])
    return evidence.behaviour.comparison


def objection_in(reply: str) -> str:
    return shorten(" ".join(" ".join(_OBJECTION.findall(reply)).split()), 1_000)


def weigh_objection(context: StepContext, objection: str) -> None:
    """The programmer says that the request needs what was called a regression. The judge hears that once."""
    comparison = context.evidence.behaviour.comparison
    if comparison and kind_of_request(context.evidence.spec) == "new-behaviour":
        _label(context, [one for one in comparison.found if one.difference.label == "regression"], objection)


def _role_for(context: StepContext, *products: Product) -> Agent | None:
    """The first role that produces one of these, if its model can be asked about differences."""
    roles = [phase.role for product in products for phase in context.team.phases if phase.produces == product]
    agent = context.agents[roles[0]] if roles else None
    return agent if agent and limits_of(agent.role).judges_differences else None


def _ask_for_probes(context: StepContext, comparison: Comparison) -> list[Probe]:
    """A search that found nothing may lack the one value that matters, so the tester is asked then too."""
    probed, compared = context.state.probed, comparison.compared
    untraced = [path for path in compared.untraced if path.endswith(SOURCE_SUFFIXES)]
    has_gaps = comparison.missed or (not probed and (untraced or (compared.lines_changed and not comparison.promised)))
    subject = fingerprint(*comparison.missed.values())
    if not has_gaps or subject in probed or len(probed) >= _MOST_PROBINGS:
        return []
    if not (tester := _role_for(context, "checks")):
        return []
    probed.append(subject)

    def parse(reply: str) -> list[Probe]:
        probes = [probe for probe in probes_in(reply) if inputs_of(probe)]
        if not probes and _NO_PROBE not in reply:
            raise UnusableReply("no-files", message("differences.no_probe"))
        return probes[:_MOST_PROBES]

    missed = list(comparison.missed.items())[:_SHOWN_LINES]
    instruction = tester.render("probe", missed=missed, untraced=untraced, samples=comparison.nearest)
    try:
        return tester.ask(_question(context, tester, "probe", subject, instruction), parse, _ATTEMPTS)
    except UnusableReply as refusal:
        context.state.caveats.append(f"The {tester.name} wrote no usable probe. {refusal}")
        return []


def _label(context: StepContext, found: list[Found], objection: str = "") -> None:
    # The key is the differences' and not the objection's, as asking until the answer suits would wear any label down.
    subject, judged = fingerprint(*(one.identity for one in found), str(bool(objection))), context.state.judged
    if not found or subject in judged or not (judge := _role_for(context, "findings", "checks")):
        return
    judged.append(subject)
    refusals: list[UnusableReply] = []

    def parse(reply: str) -> list[Judgement]:
        answers = {one.number: one for one in parse_json(Judgements, reply).differences if 0 < one.number <= len(found)}
        unbacked = [number for number, one in answers.items() if not _is_backed(context, one)]
        if (unbacked or len(answers) < len(found)) and not refusals:
            refusals.append(
                UnusableReply("quote", message("differences.wrong_labels", count=len(found), unbacked=unbacked))
            )
            raise refusals[0]
        # Without its quote, a label neither hides a difference nor fails the run.
        plain = {"label": "side_effect", "quote": ""}
        return [one.model_copy(update=plain) if number in unbacked else one for number, one in answers.items()]

    instruction = judge.render(
        "label", differences=[text_for_a_role(one.difference) for one in found], objection=objection
    )
    prompt = replace(_question(context, judge, "label", subject, instruction), schema=json_schema(Judgements))
    try:
        judgements = judge.ask(prompt, parse, _ATTEMPTS)
    except UnusableReply as refusal:
        context.state.caveats.append(f"The {judge.name} did not label the differences. {refusal}")
        return
    labelled = [found[one.number - 1].labelled(one.label, _reason_of(one)) for one in judgements]
    behaviour = context.evidence.behaviour
    assert behaviour.comparison
    context.evidence.behaviour = behaviour.replace(comparison=behaviour.comparison.with_labels(labelled))


def _reason_of(judgement: Judgement) -> str:
    quote = f' "{shorten(judgement.quote, 300)}"' if judgement.quote and judgement.label != "side_effect" else ""
    return " ".join(f"{shorten(judgement.reason, 400)}{quote}".split())


def _is_backed(context: StepContext, judgement: Judgement) -> bool:
    """What is requested must stand in the request. What is promised may also stand in the base's files."""
    if judgement.label == "side_effect":
        return True
    target, change = context.target, context.target.changeset(context.state)
    sources = [target.description(context.state), target.stated_intent(change)]
    if judgement.label == "regression":
        sources += [target.rules(), *texts_of(context.project.for_prompts(change.old_files)).values()]
    return is_backed(judgement.quote, sources)


def _question(context: StepContext, agent: Agent, name: str, subject: str, instruction: str) -> Prompt:
    change, target = context.target.changeset(context.state), context.target
    paths = [path for path in change.diff.files if not is_test_path(path)]
    paths = list(filter(affects_behaviour, paths)) or paths
    diff = fence(context.project.repository.diff(change.base, change.head, paths, _LINES_AROUND), "diff")
    sections = {"diff": diff, "notes": target.stated_intent(change), "background": target.rules()}
    prompt = context.question(agent, f"{name}-{subject}", name, "", **sections)
    return replace(prompt, form=instruction, scratch=context.scratch_for(Phase(phase=name, role=agent.name)))
