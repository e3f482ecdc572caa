"""What a run leaves in memory: lessons that a repair earned, and credit or blame for those it recalled."""

import re
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher

from pydantic import BaseModel

from devteam.agent.dialogue import is_repeat
from devteam.agent.prompt import cut_to_fit
from devteam.agent.reflection import reflect_if_due
from devteam.chain.state import Repair, State
from devteam.chain.workshop import Workshop
from devteam.memory.store import GENERAL, Record
from devteam.run.errors import BudgetReached, Unavailable, UnusableReply
from devteam.run.events import Recalled
from devteam.run.text import shorten
from devteam.workspace.fences import fence
from devteam.workspace.source import app_sources, defined_names

_MOST_LESSONS, _LONGEST_LESSON, _COPIED_CHARACTERS = 2, 300, 40
_ERROR_TEXT = re.compile(r"Traceback|File \".*\", line \d|^\w*(Error|Exception):|```")


class Lesson(BaseModel):
    lesson: str


def learn(shop: Workshop, state: State, passed: bool) -> None:
    cast, run = shop.runtime.cast, shop.runtime.record.id
    recalled = {number: text for event in shop.log.of(Recalled) for number, text in event.records.items()}
    cast.memory.credit(recalled, run, passed)
    passing = shop.report(state).passing
    lasting = [repair for repair in state.repairs if repair.check in passing and cast[repair.role].remembers]
    try:
        for repair in lasting[:_MOST_LESSONS]:
            with suppress(UnusableReply):
                _learn_from(shop, state, repair, list(recalled.values()))
        for role in dict.fromkeys(repair.role for repair in lasting):
            reflect_if_due(cast[role], str(state.step))
    except (BudgetReached, Unavailable) as error:
        # The verdict is in, and does not depend on this.
        shop.log.notice(f"No lesson was drawn from this run. {error}", warning=True)


def _learn_from(shop: Workshop, state: State, repair: Repair, recalled: list[str]) -> None:
    cast = shop.runtime.cast
    check = next((c for c in shop.report(state, repair.before).checks if c.id == repair.check), None)
    if check is None:
        return
    options = ("--no-color", "--no-ext-diff", "--no-textconv", "--unified=1")
    diff = shop.repository.git("diff", *options, repair.before, repair.after).encode(errors="replace").decode()
    changes = "\n".join(line for line in diff.split("\n") if not line.startswith(("diff ", "index ", "--- ", "+++ ")))
    sections = {"failures": cut_to_fit(shorten(cast.words("failure", check=check), 800))}
    instruction = cast.words("lesson", diff=fence(shorten(changes, 1_500), "diff"))
    prompt = replace(shop.prompt(state, "lesson", instruction), sections=sections, with_persona=False)
    text = " ".join(cast[repair.role].ask_for(Lesson, replace(prompt, key=f"lesson-{repair.check}"), 1).lesson.split())
    copied = SequenceMatcher(None, text, check.actual, autojunk=False).find_longest_match().size >= _COPIED_CHARACTERS
    if (
        not len(text.split()) > 3
        or len(text) > _LONGEST_LESSON
        or copied
        or _ERROR_TEXT.search(text)
        or is_repeat(text, recalled)
    ):
        return
    lesson = Record(
        owner=repair.role,
        project=cast.memory.project if _names_the_project(shop, state, text) else GENERAL,
        text=text,
        cue=state.plan.spec[:500],
        importance=7 if check.from_user else 6,
        sources=[f"`{check.title}` failed at {repair.before[:8]} and passed at {repair.after[:8]}"],
    )
    if cast.memory.remember(lesson):
        shop.log.notice(f"The {repair.role} learned: {text}")


def _names_the_project(shop: Workshop, state: State, text: str) -> bool:
    """What was learned in someone's own codebase stays with it, as does a lesson about this app's names."""
    sources = app_sources(shop.files(state.head))
    names = {
        name
        for source in sources.values()
        for name in defined_names(source)
        if not name.isalpha() or not name.islower()
    }
    names |= sources.keys() - {"main.py"}
    return shop.changing or any(name in text for name in names if not name.startswith("__"))
