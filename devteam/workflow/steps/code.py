"""A phase that produces files: a first draft, or a repair of failures or findings."""

from dataclasses import replace
from functools import partial

from devteam.agent.agent import PromptBuilder
from devteam.agent.dialogue import answer_in
from devteam.agent.prompt import Prompt
from devteam.agent.replies.changes import Proposal, proposal_in, refuse_kept_files
from devteam.agent.replies.edits import requested_removals
from devteam.core.errors import UnusableReply
from devteam.core.text import shorten
from devteam.small_model import drafts, tactics
from devteam.team.chain import Phase
from devteam.workflow import differences, effort, linters, outdated, repair
from devteam.workflow.commit_messages import account_in, message_in
from devteam.workflow.context import StepContext
from devteam.workflow.prompt_context import builder_for, overview_of
from devteam.workspace.paths import is_runnable_test
from devteam.workspace.repository import Changes, applied
from devteam.workspace.source import app_sources

_OTHER_APPROACH_TEMPERATURE = 0.3
_REPAIRED_SINCE = " (The code was changed again after that.)"
_DISAGREES = "NO CHANGE"  # How a reply rejects the findings or the failures that it was shown.


def write_code(context: StepContext, phase: Phase) -> None:
    state, builder = context.state, builder_for(context, phase)
    findings = list(context.target.findings_to_fix(state)) if "findings" in builder.sections else []
    try:
        changes, reply = _ask(context, builder)
    finally:
        state.findings.mark_answered([finding for finding in findings if not finding.proven])
    changes = linters.formatted(context, changes)
    context.commit(changes, phase.role, context.commit_message(phase, reply if phase.drafts == 1 else ""))
    is_repair = bool(builder.sections.keys() & {"failures", "findings"})
    if changes and phase.drafts == 1 and not (state.tasks.current or is_repair):
        state.commit_message = context.log.secrets.redact(message_in(reply)) or state.commit_message
        state.account = context.log.secrets.redact(account_in(reply))
    elif changes and state.account and not state.account.endswith(_REPAIRED_SINCE):
        state.account += _REPAIRED_SINCE
    state.written = list(dict.fromkeys([*state.written, *changes]))
    state.last_replies[phase.role] = "" if "```" in reply else shorten(reply, 1_500)
    repair.note_attempt(state, phase.role, is_repair="failures" in builder.sections, has_changed=bool(changes))
    context.target.after_code(context, phase, changes, reply)
    if "failures" in builder.sections and not changes and _DISAGREES in reply:
        repair.give_up(state, shorten(reply.partition("COMMIT:")[0].strip(), 1_500))
    elif findings and not (changes or findings[0].proven):
        state.caveats.append(f"A review finding stays open, as the {phase.role} changed nothing: {findings[0].problem}")


def _ask(context: StepContext, builder: PromptBuilder) -> tuple[Changes, str]:
    """The changes that the write policy allows, and the role's last reply."""
    state, phase = context.state, builder.phase
    is_stalled = "failures" in builder.sections and state.repair.stalled
    prompt = _after_a_stall(context, builder) if is_stalled else _prompt(context, builder)
    scratch, answers_review, last_reply = context.scratch_for(phase), "findings" in builder.sections, ""
    if scratch and builder.work.is_first_look and effort.is_code_first(context):
        # Each call pays for every tool's description, and devteam compares the versions right after this turn.
        scratch = replace(scratch, base_files=None, compare=None)
    tests = sorted(filter(is_runnable_test, state.evidence.own_paths))
    repairs = "failures" in builder.sections and bool(context.project.base)
    with_tools = builder.agent.render(
        "form_files_with_tools", answers_review=answers_review, repairs=repairs, tests=tests
    )
    prompt = context.target.code_prompt(context, builder, replace(prompt, scratch=scratch, form_with_tools=with_tools))

    start = StepContext(context.target, state.model_copy())  # Rival drafts are all read against this commit.

    def parse(reply: str) -> Changes:
        nonlocal last_reply
        last_reply = reply
        objects = outdated.claim_in(reply) or differences.objection_in(reply)
        may_decline = ((answers_review or repairs) and scratch) or effort.is_revising_code(context)
        may_be_empty = objects or (may_decline and _DISAGREES in reply)
        return _changes_in(start, phase, reply, scratch.changes if scratch else {}, may_be_empty=bool(may_be_empty))

    if drafts.wants_drafts(state, phase):
        changes = drafts.best_draft(context, phase, prompt, parse)
    else:
        changes = answer_in(phase, context.agents, prompt, parse)
    return changes, last_reply


def _changes_in(context: StepContext, phase: Phase, reply: str, done: Changes, *, may_be_empty: bool) -> Changes:
    """The reply's files, on top of what the role has `done` with its tools. Raises a refusal for the role to hear."""
    state, project, request, entry = context.state, context.project, context.evidence.spec, context.evidence.entry
    files = project.for_prompts(context.files)  # A refusal may quote a file, so only those that the role may see.
    # Nothing may get lost unasked from the user's files, or from the earlier tasks of a new app.
    settled = files if state.tasks.number and not project.base else project.for_prompts(project.base_files)
    unnamed_file = entry if request and (entry in files or not project.base) else ""
    secrets, current = context.log.secrets, applied(done, files)
    try:
        proposal = proposal_in(
            reply, current, settled, request, unnamed_file, secrets, project.folder, is_summary=bool(done)
        )
    except UnusableReply as refusal:
        if refusal.reason != "no-files" or not (done or may_be_empty):
            raise
        proposal = Proposal({}, [])
    changes = {path: file for path, file in {**done, **proposal.changes}.items() if file != files.get(path)}
    context.policy.enforce(changes, context.team.roles[phase.role].writes)
    if project.base and not state.tasks.has_more:
        refuse_kept_files(files, changes, request)
    for sentence in proposal.left_out:
        context.log.notice(sentence)
    return changes


def _prompt(context: StepContext, builder: PromptBuilder) -> Prompt:
    evidence = context.evidence
    return builder.for_files(
        list(app_sources(context.files)) or [evidence.entry],
        has_large_file="files" in builder.sections and overview_of(context).has_large_file,
        removals=bool(context.project.base and requested_removals(evidence.spec, context.files)),
    )


def _after_a_stall(context: StepContext, builder: PromptBuilder) -> Prompt:
    if fresh := tactics.fresh_draft(context, builder, partial(_prompt, context), partial(overview_of, context)):
        return fresh
    context.log.notice("The same failure came back: trying another approach.")
    prompt = replace(_prompt(context, builder), instruction=builder.agent.render("other_approach"))
    return builder.agent.warmed(prompt, _OTHER_APPROACH_TEMPERATURE)
