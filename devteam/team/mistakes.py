"""Finds the mistakes in a team that its schema cannot."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from devteam.core.errors import UsageError
from devteam.core.schema import suggest
from devteam.team.profiles import shared_prompt_variables
from devteam.team.schema import (
    USERS_NOTES,
    Call,
    EachTask,
    Loop,
    Parallel,
    Phase,
    Role,
    RunChecks,
    RunCommand,
    Step,
    Team,
    enabled_in,
    inner_steps,
    phases_in,
    walk,
)
from devteam.team.templates import VARIABLES, problem_in


def raise_first(source: Path | str, problems: Iterator[str]) -> None:
    for problem in problems:
        raise UsageError(f"{source}: {problem}")


def role_problems(prefix: str, role: Role) -> Iterator[str]:
    templates = {"prompt": role.prompt} | {f"phases.{name}": text for name, text in role.phases.items()}
    for key, template in templates.items():
        if problem := problem_in(template):
            yield f"{prefix}{key}: {problem}"


def prompt_problems(own: dict[str, str], shipped: Mapping[str, set[str]]) -> Iterator[str]:
    for name, template in own.items():
        if name not in shipped:
            yield f"prompts.{name}: unknown key. {suggest(name, shipped)}"
        elif problem := problem_in(template, shipped[name] | VARIABLES.keys()):
            yield f"prompts.{name}: {problem}"


def team_problems(team: Team) -> Iterator[str]:
    for name, role in team.roles.items():
        yield from role_problems(f"roles.{name}.", role)
    yield from prompt_problems(team.prompts, shared_prompt_variables() if team.prompts else {})
    if team.judge and team.judge not in team.roles:
        yield f"judge: there is no role '{team.judge}'. {suggest(team.judge, team.roles)}"
    if not team.chain:
        yield "chain: there is no step. Add a phase."
    elif not any(step.enabled for step in team.chain):
        yield "chain: every step is disabled. Enable one."
    enabled = {id(step) for step in enabled_in(team.chain)}
    planned, texts = False, {USERS_NOTES}
    for key, step in walk(team.chain):
        if isinstance(step, Phase):
            planned = planned or (step.produces == "tasks" and id(step) in enabled)
            yield from (f"{key}.{problem}" for problem in _phase_problems(step, team))
            if step.rewrites and (step.rewrites not in texts - {USERS_NOTES} or step.produces != "text"):
                yield f"{key}.rewrites: only a text can rewrite the text of an earlier phase. Check both phases."
            texts |= {step.phase} if step.produces == "text" and not step.rewrites else set()
        elif isinstance(step, EachTask) and not planned and id(step) in enabled:
            yield f"{key}.each: there are no tasks yet. Put a phase with 'produces: tasks' before it."
        elif isinstance(step, EachTask) and any(isinstance(inner, EachTask) for _, inner in walk(step.steps)):
            yield f"{key}.steps: 'each' cannot hold another 'each'. Use a loop."
        elif isinstance(step, Loop):
            yield from (f"{key}.loop.until: {problem}" for problem in _loop_problems(step))
            if step.loop.by and not any(step.loop.asks(phase) for phase in phases_in(step.steps)):
                yield (
                    f"{key}.loop.by: '{step.loop.by}' could never end the loop. Set 'until: agreed', and give that "
                    "role a phase in it that rewrites nothing."
                )
        elif isinstance(step, Parallel):
            yield from (f"{key}.{problem}" for problem in _parallel_problems(step, team))


def _phase_problems(phase: Phase, team: Team) -> Iterator[str]:
    for key, name in (("role", phase.role), ("with", phase.partner)):
        if name and name not in team.roles:
            yield f"{key}: there is no role '{name}' under roles. {suggest(name, team.roles)}"
    texts = {USERS_NOTES, *_texts_of(team.chain)}
    for name in set(phase.reads or ()) - texts:
        yield f"reads: no phase '{name}' produces a text. {suggest(name, texts)}"
    if phase.prompt and (problem := problem_in(phase.prompt)):
        yield f"prompt: {problem}"
    if phase.produces in ("files", "checks") and not team.roles[phase.role].writes:
        yield f"role: '{phase.role}' may write no file. Give it paths, as in roles.{phase.role}.writes: ['*']."
    if phase.file and phase.produces != "text":
        yield "file: only a phase that produces text is saved to a file. Remove the key."
    if phase.cases and (phase.produces != "text" or phase.file or phase.rewrites):
        yield "cases: only a phase that produces a note can list cases. Remove the key."
    if phase.requirements and (phase.produces != "text" or phase.rewrites):
        yield "requirements: only a phase that produces a text of its own can list them. Remove the key."
    if phase.drafts > 1 and phase.produces != "files":
        yield "drafts: only a phase that produces files has drafts. Remove the key."
    if phase.drafts > 1 and not any(other.cases for other in team.phases):
        yield "drafts: there is nothing to compare them on. Give an earlier text phase 'cases: true'."
    if phase.parts and phase.drafts == 1:
        yield "parts: they are compared as rival drafts. Set 'drafts' to 2 or more, or remove the key."
    if phase.file and not re.fullmatch(r"(\w[\w.-]*/)*\w[\w.-]*", phase.file):
        yield "file: should be a relative path such as docs/notes.md."


def _loop_problems(loop: Loop) -> Iterator[str]:
    until = loop.loop.until
    if until in ("green", "checks_hold", "checks_fail"):
        if not any(isinstance(step, RunChecks) for _, step in walk(loop.steps)):
            yield f"'{until}' can never change, as no step runs the checks. Add {{check: all}} to its steps."
    elif until in ("gaps", "no_gaps"):
        if not any(isinstance(step, RunChecks) and step.check == "strength" for _, step in walk(loop.steps)):
            yield f"'{until}' can never change, as no step looks for gaps. Add {{check: strength}} to its steps."
    elif until in ("runs_pass", "run_failed"):
        if not any(isinstance(step, RunCommand | Call) for _, step in walk(loop.steps)):
            yield f"'{until}' can never change, as the loop has no run or call step. Add one to its steps."
    elif until == "agreed" and not loop.is_debate:
        yield "only a debate can end on 'agreed'. Give the loop nothing but phases that produce text."
    elif until == "review_clean" and "findings" not in _products_of(loop.steps):
        yield "nothing in the loop reviews. Add a phase with 'produces: findings' to its steps."


def _parallel_problems(step: Parallel, team: Team) -> Iterator[str]:
    inner = [inner for _, inner in walk(step.steps)]
    if any(isinstance(one, EachTask) for one in inner):
        yield "parallel: 'each' cannot run inside it. Put the parallel step inside the 'each'."
    if step.voters and step.rule != "vote":
        yield "voters: only 'keep: vote' has them. Add that, or remove the key."
    for name in [name for name in step.voters or () if name not in team.roles]:
        yield f"voters: there is no role '{name}' under roles. {suggest(name, team.roles)}"
    if step.rule == "vote" and "options" not in team.prompts.get("layout", "options"):
        yield "keep: the team's own prompts.layout does not show `options`, so the voters would see none. Add it."
    if step.rule == "checks" and "files" not in _products_of(step.steps):
        yield "keep: the checks can only choose among code, and no step here produces files. Use vote or all."
    if step.rule != "all":
        return
    if single := _products_of(step.steps) - {"text", "findings"}:
        yield f"keep: 'all' joins texts and findings, and cannot join {min(single)}. Use checks or vote."
    if any(isinstance(one, RunChecks) for one in inner):
        yield "keep: with 'all' the code does not change, so put the check before or after the parallel step."
    if any(isinstance(one, Phase) and (one.requirements or one.rewrites) for one in inner):
        yield "keep: 'all' cannot join lists of requirements, or rewrites of one text. Use vote."


def _products_of(steps: Sequence[Step]) -> set[str]:
    return {step.produces for _, step in walk(steps) if isinstance(step, Phase)}


def _texts_of(steps: Sequence[Step]) -> set[str]:
    inner = [step for _, step in walk(steps)]
    notes = {step.phase for step in inner if isinstance(step, Phase) and step.produces == "text" and not step.rewrites}
    return notes | {step.title for step in inner if isinstance(step, Call)}


def idle_keys(team: Team) -> Iterator[str]:
    """Mistakes that a run can go on with, and that earlier releases took. `team check` refuses them."""
    return _idle_keys(team, team.chain, "chain", {USERS_NOTES}, are_side_by_side=False)


def _idle_keys(team: Team, steps: Sequence[Step], key: str, texts: set[str], are_side_by_side: bool) -> Iterator[str]:
    """`texts` are those that can exist before the first of the steps."""
    for index, step in [(index, step) for index, step in enumerate(steps) if step.enabled]:
        place, before = f"{key}[{index}]", texts | _texts_of([] if are_side_by_side else steps[:index])
        if isinstance(step, Phase):
            yield from (f"{place}{problem}" for problem in _idle_phase_keys(team, step, before))
        elif isinstance(step, Parallel):
            yield from _idle_keys(team, step.steps, f"{place}.parallel", before, are_side_by_side=True)
        else:
            repeats = not isinstance(step, Loop) or step.loop.max > 1
            before |= _texts_of([step]) if repeats else set()
            yield from _idle_keys(team, inner_steps(step), f"{place}.steps", before, are_side_by_side=False)


def _idle_phase_keys(team: Team, phase: Phase, texts: set[str]) -> Iterator[str]:
    known = team.roles[phase.role].phases
    if not (phase.prompt or known.get(phase.phase, "")).strip():
        hint = f" Its role has words for: {', '.join(sorted(known))}." if known else ""
        yield f": '{phase.phase}' has no instruction. Give it a prompt, or add it to roles.{phase.role}.phases.{hint}"
    if phase.reads and "notes" not in phase.material:
        yield f".reads: '{phase.phase}' does not see notes, so it reads nothing. Add notes to its 'sees'."
    for name in [name for name in phase.reads or () if name not in texts]:
        yield f".reads: '{name}' is not written before '{phase.phase}' runs. Move it before that step."
