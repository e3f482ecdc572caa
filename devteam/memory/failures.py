"""Tells whether two failures are alike, with no model.

Most of a failure's text is its app's own names and values, and a frame that all failures share. What carries over is
the error that was raised, or the way in which the output differs from the expected one.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from math import isclose
from os.path import commonprefix

_LONGEST = 4_000
_ERROR = re.compile(r"^E? *(?:\w+\.)*(\w*(?:Error|Exception))(?: \[\w+\])?: (.*)$", re.MULTILINE)
_TYPES = "NoneType|int|str|float|bool|bytes|list|dict|set|tuple"
_VALUE = re.compile(rf"""(?<!\w)(?:'(?!(?:{_TYPES})')[^']*'(?!\w)|"[^"]*")""")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_SESSION = re.compile(
    r"Expected:\n(?P<expected>.*?)\nActual:\n(?P<actual>.*?)(?:\n\[stderr.*?\]\n(?P<stderr>.*))?\Z", re.S
)
_ASSERTIONS = (
    re.compile(r"^E +(?:AssertionError: )?assert (?P<actual>.+?) == (?P<expected>.+)$", re.MULTILINE),
    re.compile(r"^ *Expected: (?P<expected>.+)\n *Received: (?P<actual>.+)$", re.MULTILINE),
    re.compile(r"^ *(?P<actual>\S.*?) !== (?P<expected>.+)$", re.MULTILINE),
)
_EXIT = re.compile(r"\n\[exit (\d+)\]$", re.MULTILINE)
_ORDER_OF_NUMBERS, _ORDER_OF_WORDS = "the order of numbers", "the order of words"
_ALIKE_MESSAGES, _SHORT_ENDING = 0.7, 3


@dataclass(frozen=True)
class _Signature:
    error: str = ""
    message: tuple[str, ...] = ()
    code: frozenset[str] = frozenset()  # The words of the line that raised the error.
    should_refuse: bool | None = None  # Whether the input was a bad one, where the failure shows that.
    traits: frozenset[str] = frozenset()  # The ways in which the output is wrong, if nothing was raised.


def likeness(one: str, other: str) -> float:
    """From 0, for failures that are not alike, to 1."""
    first, second = _signature(one), _signature(other)
    if first.error != second.error or {first.should_refuse, second.should_refuse} == {True, False}:
        return 0
    if not first.error:
        return 1.0 if one == other else 0.8 * bool(first.traits & second.traits)
    messages = SequenceMatcher(None, first.message, second.message).ratio()
    code = len(first.code & second.code) / max(len(first.code | second.code), 1)
    # A bad input that raises the same kind of error lacks the same kind of guard, whatever the message.
    both_bad_inputs = first.should_refuse and second.should_refuse
    shared_types = set(_TYPES.split("|")).intersection(first.message, second.message)
    is_alike = messages >= _ALIKE_MESSAGES or both_bad_inputs or len(shared_types) > 1
    return 0.1 + 0.7 * messages + 0.2 * code if is_alike else 0


@lru_cache(maxsize=4096)
def _signature(failure: str) -> _Signature:
    failure = failure[-_LONGEST:]
    session = _SESSION.search(failure)
    if errors := [match for match in _ERROR.finditer(failure) if match[1] != "AssertionError"]:
        message = _NUMBER.sub("NUMBER", _VALUE.sub("TEXT", errors[-1][2]))
        lines = [line for line in failure[: errors[-1].start()].split("\n") if re.search(r"\w", line)]
        code = re.findall(r"[A-Za-z_]+", "".join(lines[-1:]))
        should_refuse = bool(_EXIT.search(session["expected"])) if session else None
        return _Signature(errors[-1][1], tuple(re.findall(r"\w+", message)), frozenset(code), should_refuse)
    if session:
        expected, actual = (_without_commands(session[part]) for part in ("expected", "actual"))
        return _Signature(traits=frozenset(_session_traits(expected, actual, session["stderr"] or "")))
    if found := next(filter(None, (pattern.search(failure) for pattern in _ASSERTIONS)), None):
        expected, actual = found["expected"], found["actual"]
        if "status" in failure.lower() and re.fullmatch(r"[1-5]\d\d [1-5]\d\d", f"{expected} {actual}"):
            return _Signature(traits=frozenset([f"HTTP {expected[0]} for {actual}"]))
        # In a test, a wrong order comes as often from shared state as from sorting.
        return _Signature(traits=frozenset(_differences(expected, actual)) - {_ORDER_OF_NUMBERS, _ORDER_OF_WORDS})
    return _Signature()


def _without_commands(transcript: str) -> str:
    return "".join(f"\n{line}" for line in transcript.split("\n") if not line.startswith("$ "))


def _session_traits(expected: str, actual: str, stderr: str) -> Iterator[str]:
    wanted, printed = _EXIT.sub("", expected), _EXIT.sub("", actual)
    if "[stopped: " in actual:
        yield f"stopped, after {'some' if printed.partition('[stopped: ')[0].strip() else 'no'} output"
    elif wanted == printed:
        yield f"exit code: {bool(_EXIT.search(expected))} for {bool(_EXIT.search(actual))}"
    elif wanted.strip() and wanted.strip().partition("\n")[0] in stderr:
        yield "on standard error"
    else:
        yield from _differences(wanted.strip("\n"), printed.strip("\n"))


def _differences(expected: str, actual: str) -> list[str]:
    """The ways in which an output is wrong that point to a cause. Two unrelated values point to none."""
    if not (expected and actual):
        return []
    if difference := _difference_in_form(expected, actual):
        return [difference]
    wanted, given = re.findall(r"\w+", expected), re.findall(r"\w+", actual)
    if wanted == given:
        has_same_quotes = re.findall("['\"]", expected) == re.findall("['\"]", actual)
        marks = "punctuation" if has_same_quotes else "quotes"
        return [f"{marks} {'added' if len(actual) > len(expected) else 'lost'}"]
    if sorted(wanted) == sorted(given):
        if all(map(str.isdigit, wanted)) and actual.split() == sorted(actual.split()):
            return ["numbers sorted as text"]
        return [_ORDER_OF_NUMBERS if wanted[0].isdigit() else _ORDER_OF_WORDS]
    if (given and wanted[:-1] == given) or expected.rpartition("\n")[0] == actual:
        return ["the last item is lost"]
    if wanted and wanted == given[:-1]:
        return ["one item too many"]
    if actual.endswith(expected):
        return ["more output before"]
    return _endings(wanted, given) if len(wanted) == len(given) else []


def _difference_in_form(expected: str, actual: str) -> str | None:
    """How two outputs differ, if only in spacing, in letter case or in the way that numbers are written."""
    if "".join(expected.split()) == "".join(actual.split()):
        return "blank lines" if expected.count("\n") != actual.count("\n") else "spaces"
    if expected.casefold() == actual.casefold():
        return "letter case"
    if _NUMBER.sub("0", expected) != _NUMBER.sub("0", actual):
        return None
    wanted, given = ([float(number) for number in _NUMBER.findall(text)] for text in (expected, actual))
    if wanted != given and all(map(isclose, wanted, given)):
        return "a float's last digits"
    return "the form of a number" if all(map(_rounds_to, given, _NUMBER.findall(expected))) else None


def _rounds_to(number: float, text: str) -> bool:
    return round(number, len(text.partition(".")[2])) == float(text)


def _endings(wanted: list[str], given: list[str]) -> list[str]:
    """The traits of an output in which each wrong word only ends in other letters, as with a wrong plural."""
    traits = []
    for right, wrong in zip(wanted, given, strict=True):
        if right == wrong:
            continue
        stem = commonprefix([right, wrong])  # noqa: RUF071 (these are words)
        endings = right[len(stem) :], wrong[len(stem) :]
        if not stem or max(map(len, endings)) > _SHORT_ENDING or not "".join(endings).islower():
            return []
        traits.append(f"an ending after a {'number' if stem.isdigit() else 'word'}")
    return traits
