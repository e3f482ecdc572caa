"""`keep: all`: the texts and findings of parallel steps become the run's, in the order of the steps."""

from devteam.team.schema import Parallel, phases_in
from devteam.workflow.context import ChainContext
from devteam.workflow.state import State
from devteam.workflow.steps.text import rounds_of, save_text


def join(context: ChainContext, step: Parallel, branches: list[State]) -> None:
    state, before = context.state, context.state.model_copy(deep=True)
    texts: dict[str, list[str]] = {}
    for branch in branches:
        for name in [name for name, text in branch.notes.items() if text != before.notes.get(name)]:
            texts.setdefault(name, []).append(branch.notes[name])
        state.debate += branch.debate[len(before.debate) :]
        for name, run in branch.runs.items():
            if name not in before.runs or run.place != before.runs[name].place:
                state.runs[name] = run
            elif state.runs[name].place == run.place:
                state.runs[name].is_news &= run.is_news
        state.cases = list(dict.fromkeys([*state.cases, *branch.cases]))
        state.caveats += branch.caveats[len(before.caveats) :]
        state.abandoned = state.abandoned or branch.abandoned
    state.notes |= {name: "\n\n---\n\n".join(parts) for name, parts in texts.items()}
    for phase in {phase.phase: phase for phase in phases_in(step.steps) if phase.phase in texts}.values():
        text = (not phase.file and rounds_of(state, phase.phase)) or state.notes[phase.phase]
        save_text(context, phase, text, phase.role, context.commit_message(phase))
    _join_findings(state, before, branches)


def _join_findings(state: State, before: State, branches: list[State]) -> None:
    review = state.review
    for branch in [branch for branch in branches if branch.review != before.review]:
        gone = [found for found in before.review.findings if found not in branch.review.findings]
        new = [found for found in branch.review.findings if found not in before.review.findings]
        review.findings, review.answered = [found for found in review.findings if found not in gone] + new, []
        # Only texts were committed since, so what a branch reviewed is the code as it is now.
        seen = [
            voice for voice, commit in branch.review.reviewed.items() if commit != before.review.reviewed.get(voice)
        ]
        review.reviewed |= dict.fromkeys(seen, state.head)
        review.critical = [found for found in review.critical if found.voice not in seen]
        review.critical += [found for found in branch.review.critical if found.voice in seen]
