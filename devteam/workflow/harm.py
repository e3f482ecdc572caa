"""A proof shows that behaviour changed. It blocks a merge, or widens a change, only if that harms someone."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel

from devteam.agent.agent import Agent
from devteam.agent.answers import at_most, json_schema, parse_json
from devteam.agent.parts import parts_at
from devteam.core.errors import UnusableReply
from devteam.core.result import Finding, Label
from devteam.core.text import is_backed, unix_lines
from devteam.reviewing.changeset import Changeset
from devteam.reviewing.findings import fingerprint
from devteam.team.chain import Phase
from devteam.team.messages import message
from devteam.workflow.context import StepContext
from devteam.workspace.paths import SOURCE_SUFFIXES, is_test_path
from devteam.workspace.repository import texts_of
from devteam.workspace.source import defined_names, documentation

_ATTEMPTS = 2
_MOST_MENTIONS, _LONGEST_MENTION = 6, 160  # In documents, in tests and in callers, each.
_ASSIGNED_FUNCTION = re.compile(r"\b(\w++) *+[=:] *+(?:async )?(?:function\b|\([^()\n]*+\)[^=\n]*+=>)")
_DOCUMENTS = (".md", ".rst", ".txt")


class Harm(BaseModel):
    reason: Annotated[str, at_most(300)]
    shows_finding: bool
    label: Label
    quote: Annotated[str, at_most(300)] = ""


def weigh_harm(context: StepContext, judge: Agent, finding: Finding, *, is_new_code: bool) -> Harm | None:
    """None if the judge gives no usable answer. A label whose quote stands nowhere becomes `side_effect`."""
    target, change = context.target, context.target.changeset(context.state)
    texts = texts_of(context.project.for_prompts(change.old_files))
    stated, source = target.stated_intent(change), change.text(finding.path)
    said, rules = [target.description(context.state), stated], target.rules()
    promised = [rules, *texts.values(), *([*said, *documentation(finding.path, source)] * is_new_code)]
    refusals: list[UnusableReply] = []

    def parse(reply: str) -> Harm:
        harm = parse_json(Harm, reply)
        harm.quote = re.sub(r"(?m)^\+", "", harm.quote)
        if harm.label == "side_effect" or is_backed(harm.quote, said if harm.label == "requested" else promised):
            return harm
        if not refusals:
            refusals.append(UnusableReply("quote", message("differences.wrong_quote")))
            raise refusals[0]
        return harm.model_copy(update={"label": "side_effect", "quote": ""})

    both = f"{source}\n{change.old_text(finding.path)}"
    mentions = _mentions(texts, {*defined_names(both), *_ASSIGNED_FUNCTION.findall(both)}, finding)
    instruction = judge.render("harm", finding=finding, is_new_code=is_new_code, mentions=mentions)
    sections = {"background": rules, "notes": stated, "files": _code_at(change, finding, is_new_code)}
    key, shown = f"harm-{fingerprint(finding.test, finding.problem)}", {n: text for n, text in sections.items() if text}
    prompt = replace(context.question(judge, key, "harm", instruction, **shown), schema=json_schema(Harm))
    prompt = replace(prompt, with_persona=False, scratch=context.scratch_for(Phase(phase="harm", role=judge.name)))
    with suppress(UnusableReply):
        return judge.ask(prompt, parse, _ATTEMPTS)
    return None


def _code_at(change: Changeset, finding: Finding, is_new_code: bool) -> str:
    """The function that holds the finding, with its documentation. Unless it is new, as it was before the change."""
    file = change.diff.files.get(finding.path)
    if is_new_code or not (file and file.edits):
        return parts_at({finding.path: change.text(finding.path)}, {finding.path: [finding.line]})
    edit = min(file.edits, key=lambda edit: 0 if finding.line in edit.new else abs(edit.line - finding.line))
    return parts_at({file.old_path: change.old_text(file.old_path)}, {file.old_path: [edit.old.start]})


def _mentions(texts: dict[str, str], defined: set[str], finding: Finding) -> list[str]:
    """Lines of documents, tests and callers that name what the proof calls. Those most like the proof come first."""
    words = set(re.findall(r"\w+", finding.test))
    if not (names := defined & words):
        return []
    pattern = re.compile(rf"\b({'|'.join(map(re.escape, sorted(names)))})\b")
    groups: dict[tuple[bool, bool], list[str]] = {}
    for path, text in texts.items():
        if path.endswith((*SOURCE_SUFFIXES, *_DOCUMENTS)) and pattern.search(text):
            groups.setdefault((is_test_path(path), path.endswith(_DOCUMENTS)), []).extend(
                f"{path}:{number}: {line.strip()[:_LONGEST_MENTION]}"
                for number, line in enumerate(unix_lines(text).split("\n"), start=1)
                if pattern.search(line) and "import" not in line
            )

    def unlikeness(line: str) -> int:
        return -len(words.intersection(re.findall(r"\w+", line)))

    return [line for lines in groups.values() for line in sorted(lines, key=unlikeness)[:_MOST_MENTIONS]]
