"""Varies the examples' arguments, input and files. Nobody knows the right answers, but the app must not crash.

No number is made huge, since a right program may take long over one.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import takewhile

from devteam.checks.evidence import Evidence
from devteam.spec.sessions import UNLESS_IT_CRASHES, Command, invokes_app, is_well_quoted, words_of
from devteam.team.schema import App

_MOST_CASES = 40
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_CONTENTS = ("", r"\n \n", r"?? x,=\n")


def odd_inputs(evidence: Evidence) -> list[str]:
    """The command lines to try, each of which stands alone. Without examples, the tester's sessions are varied."""
    if not evidence.project.tries_odd_inputs or evidence.app.kind not in (None, "terminal"):
        return []
    by_shape: dict[str, list[str]] = {}
    for session in evidence.user.examples or [session for _, _, session in evidence.numbered_sessions()]:
        setup: list[str] = []
        for line in (command.line for example in session for command in example):
            if not invokes_app(line, evidence.app) or re.match(r'(export )?\w+="?\$\((?!cat )', line):
                setup.append(line)
            elif not line.endswith(UNLESS_IT_CRASHES) and (found := _call_in(line, evidence.app)):
                feed, program, arguments = found
                shape = repr([bool(feed), *(_kind(word, at, [*setup, feed]) for at, word in enumerate(arguments))])
                by_shape.setdefault(shape, list(_variations(setup, feed, program, arguments)))
    lines = dict.fromkeys(line for lines in by_shape.values() for line in lines)
    cases = [line for line in lines if is_well_quoted([[Command(line=line)]])]
    count = min(len(cases), _MOST_CASES)
    return [cases[at * len(cases) // count] for at in range(count)]  # An even sample.


def _call_in(line: str, app: App) -> tuple[str, str, list[str]] | None:
    """What stands before the program, the program, and its arguments. None for a call of a function."""
    ways = [rf"[\w.]+ (\./)?{re.escape(app.entry)}", rf"[\w.]+ -m {re.escape(app.module)}"]
    ways += [rf"(^|(?<=[|;&] )){re.escape(app.command)}"] if app.command else []
    if not (call := re.search(rf"({'|'.join(ways)})(?!\S)", line)):
        return None
    rest = re.sub(r" 2>\S+", "", line[call.end() :].partition("\n")[0])
    arguments = takewhile(lambda word: word.strip("|&;<>()") or not word, words_of(rest))
    return line[: call.start()], call[0], list(arguments)


def _kind(word: str, position: int, setup: Sequence[str]) -> str:
    """A first word or an option chooses what the app does, so each is a kind of its own."""
    if word and any(re.search(rf">\s*{re.escape(word)}(?![\w.])", line) for line in setup):
        return "<file>"
    if _NUMBER.fullmatch(word):
        return "<number>"
    return word if word.startswith("--") or (position == 0 and word.isalpha()) else "<text>"


def _variations(setup: Sequence[str], feed: str, program: str, arguments: list[str]) -> Iterator[str]:
    def case(words: Sequence[str], before: str = feed) -> str:
        return "\n".join([*setup, f"{before}{program} {shlex.join(words)}".rstrip()])

    is_piped = feed.rstrip().endswith("|")
    yield from (case(words) for words in ([], arguments[:-1], [*arguments, "extra"]) if words != arguments)
    for at, word in enumerate(arguments):
        head, tail, kind = arguments[:at], arguments[at + 1 :], _kind(word, at, [*setup, feed])
        if kind == "<file>":
            yield from (case([*head, name, *tail]) for name in (f"no-{word}", "."))
            for content in (*_CONTENTS, r"caf\351\n"):
                yield case([*head, f"odd-{at}", *tail], f"{'' if is_piped else feed}printf '{content}' >odd-{at}; ")
        else:
            yield from (case([*head, other, *tail]) for other in _other_words(word) if other != word)
    if is_piped:
        yield from (case(arguments, f"printf '{content}' | ") for content in _CONTENTS)
        if number := re.search(r"(?<![\\%\d])\d+", feed):
            yield from (case(arguments, feed[: number.start()] + text + feed[number.end() :]) for text in ("x", "-1.5"))


def _other_words(word: str) -> list[str]:
    if number := _NUMBER.fullmatch(word):
        return ["0", "-1", "nan" if number[1] else f"{word}.0", "x", ""]
    return ["", "é?", *([re.sub(r"\d+", text, word, count=1) for text in ("0", "")] if re.search(r"\d", word) else [])]
