"""Finds a test that no app could pass: it expects words back that its command never supplied.

Asked to test a word counter, the embedded model pipes in one sentence and expects the counts of another.
"""

import re
from collections.abc import Iterable

from devteam.checks.evidence import Evidence
from devteam.small_model import is_small
from devteam.spec.reading import joined_sentences
from devteam.spec.sessions import Session
from devteam.team.schema import Phase
from devteam.workflow.context import StepContext

_WORD = re.compile(r"[^\W\d_]{2,}")


def is_possible(context: StepContext, phase: Phase, session: Session) -> bool:
    words = unsupplied_words(session, context.evidence) if is_small(context.team.roles[phase.role]) else []
    if words:
        title = session[0][-1].title
        context.log.notice(f"Left out a test that expects '{words[0]}', which its input does not hold: $ {title}")
    return not words


def unsupplied_words(session: Session, evidence: Evidence) -> list[str]:
    """Empty unless the user's examples show an app that repeats words of its input, and makes up none."""
    prose = _words([joined_sentences(evidence.spec)])
    shown = [(_printed(example) - prose, _typed(example)) for example in evidence.user.examples]
    is_echo = any(printed for printed, _ in shown) and all(printed <= typed for printed, typed in shown)
    if not is_echo or evidence.origin:  # The user's files may hold any word.
        return []
    # By its letters alone, as an app may join or split words.
    letters = "".join(filter(str.isalpha, " ".join(_lines(session)).casefold()))
    return sorted(word for word in _printed(session) - prose if word not in letters)


def _lines(session: Session) -> list[str]:
    return [re.sub(r"\\[nt]", " ", command.line) for example in session for command in example]


def _typed(session: Session) -> set[str]:
    return _words(_lines(session))


def _printed(session: Session) -> set[str]:
    return _words(command.stdout for example in session for command in example)


def _words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in _WORD.findall(text.casefold())}
