"""Which of a role's memories enter a prompt, and the notes that a reply leaves for later."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from devteam.memory.store import Record
from devteam.memory.stream import Memory

_NOTE = re.compile(r"^[ *`-]{0,4}REMEMBER[*`]{0,2}:[*`]{0,2} *(\S.*)\n?", re.MULTILINE)


@dataclass(frozen=True)
class CodeTask:
    """Marks a prompt as work on code. `failures` has the output of each check that is to be repaired."""

    failures: Mapping[str, str] = field(default_factory=dict)
    is_in_project: bool = False


def recalled(memory: Memory, owner: str, query: str, work: CodeTask | None) -> tuple[list[Record], dict[int, str]]:
    """The records, best first, and the check that recalled each lesson."""
    if not work:
        return memory.recall(owner, query), {}
    lessons: dict[str, tuple[Record, str]] = {}
    for check, failure in work.failures.items():
        if len(lessons) < memory.weights.limit and (lesson := memory.lesson_for(owner, failure)):
            lessons.setdefault(lesson.text, (lesson, check))

    def is_wanted(record: Record) -> bool:
        # General advice did not keep the code from failing, so a repair gets only the user's notes.
        return record.recalled_by == "task" and (not work.failures or record.kind == "note")

    records = [lesson for lesson, _ in lessons.values()] + memory.recall(owner, query, is_wanted=is_wanted)
    notes = memory.about_project(owner, query) if work.is_in_project else []
    return records[: memory.weights.limit] + notes, {lesson.id: check for lesson, check in lessons.values()}


def notes_in(reply: str) -> list[str]:
    return [note.strip() for note in _NOTE.findall(reply)]


def without_notes(reply: str) -> str:
    return _NOTE.sub("", reply)
