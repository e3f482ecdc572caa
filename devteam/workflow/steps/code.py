"""A phase that produces files: a first draft, or a repair of failures or findings."""

from dataclasses import replace

from devteam.agent.dialogue import answer_in
from devteam.agent.prompt import Prompt
from devteam.agent.prompt_builder import PromptBuilder
from devteam.agent.replies.removals import requested_removals
from devteam.checks.readme import README_FILE
from devteam.core.text import shorten
from devteam.small_model import stalls
from devteam.small_model.drafts import best_draft, wants_drafts
from devteam.team.schema import Phase
from devteam.workflow import outdated, repair
from devteam.workflow.context import ChainContext
from devteam.workflow.prompt_context import builder_for, overview_of
from devteam.workflow.state import Mistake
from devteam.workspace.paths import is_runnable_test
from devteam.workspace.repository import Changes
from devteam.workspace.source import app_sources

_OTHER_APPROACH_TEMPERATURE = 0.3
_DISAGREES = "NO CHANGE"


def write_code(context: ChainContext, phase: Phase) -> None:
    state, builder = context.state, builder_for(context, phase)
    is_repair, answers_review = "failures" in builder.sections, "findings" in builder.sections
    prompt = _after_a_stall(context, builder) if is_repair and state.repair.stalled else _prompt(context, builder)
    entry, scratch, replies = state.evidence.entry, context.scratch_for(phase), [""]
    with_tools = builder.agent.render(
        "form_files_with_tools",
        answers_review=answers_review,
        tests=sorted(filter(is_runnable_test, state.evidence.own_paths)),
    )
    prompt = replace(prompt, scratch=scratch, form_with_tools=with_tools)
    if not (context.changing or is_repair or answers_review):
        prompt = replace(prompt, instruction=f"{prompt.instruction}\n{_about_the_app(context, builder)}".strip())
    read = context.project.change_reader(
        builder.agent,
        context.policy,
        entry=entry if entry in context.files or not context.changing else "",
        # A later task must keep what the earlier ones wrote.
        settled=context.files if state.tasks.number and not context.changing else None,
        is_whole_request=not state.tasks.has_more,
        scratch=scratch,
        may_be_empty=lambda reply: (
            bool(outdated.claim_in(reply)) or (answers_review and bool(scratch) and _DISAGREES in reply)
        ),
    )

    def read_and_keep(reply: str) -> Changes:
        replies.append(reply)
        return read(reply)

    try:
        if wants_drafts(state, phase):
            changes = best_draft(context, phase, prompt, read_and_keep)
        else:
            changes = answer_in(phase, context.agents, prompt, read_and_keep)
    finally:
        if answers_review:
            state.review.answered, state.review.findings = state.review.findings, []
    context.commit(changes, phase.role, context.commit_message(phase, replies[-1] if phase.drafts == 1 else ""))
    state.written = list(dict.fromkeys([*state.written, *changes]))
    state.evidence.project.checks_readme |= (
        README_FILE in changes and bool(state.evidence.project.fixtures_file) and not context.changing
    )
    repair.note_attempt(state, phase.role, is_repair=is_repair, has_changed=bool(changes))
    if context.changing and (reason := outdated.claim_in(replies[-1])):
        outdated.propose(context, phase, reason)
    if answers_review and not changes:
        problem = state.review.answered[0].problem
        state.caveats.append(f"A review finding stays open, as the {phase.role} changed nothing: {problem}")
        if _DISAGREES in replies[-1]:
            found = state.review.answered[0]
            text = builder.agent.render("slip_finding", finding=found, answer=shorten(replies[-1], 1_000))
            state.slips.append(
                Mistake(role=found.voice.partition("/")[2], kind="finding", text=text, cue=found.problem)
            )


def _about_the_app(context: ChainContext, builder: PromptBuilder) -> str:
    agent, evidence = builder.agent, context.state.evidence
    texts = [agent.render("about_app")]
    if evidence.project.fixtures_file and agent.role.profile != "small":
        texts.append(agent.render("about_delivery", packages=evidence.project.packages))
    return "\n".join(filter(None, texts))


def _prompt(context: ChainContext, builder: PromptBuilder) -> Prompt:
    evidence = context.state.evidence
    return builder.for_files(
        list(app_sources(context.files)) or [evidence.entry],
        has_large_file="files" in builder.sections and overview_of(context).has_large_file,
        removals=context.changing and bool(requested_removals(evidence.spec, context.files)),
    )


def _after_a_stall(context: ChainContext, builder: PromptBuilder) -> Prompt:
    agent = builder.agent
    if agent.role.profile == "small" and stalls.should_draft_afresh(context.state):
        stalls.take_back_the_change(context)
        sections = {name: section for name, section in builder.sections.items() if name != "files"}
        sections |= {"files": overview_of(context).contents} if context.changing else {}
        first_draft = replace(builder, sections={name: sections[name] for name in sections.keys() - {"failures"}})
        return stalls.afresh(context, agent, replace(_prompt(context, first_draft), sections=sections))
    context.log.notice("The same failure came back: trying another approach.")
    prompt = replace(_prompt(context, builder), instruction=agent.render("other_approach"))
    return agent.warmed(prompt, _OTHER_APPROACH_TEMPERATURE)
