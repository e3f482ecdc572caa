"""Adoption, drop-off and friction, worked out from a rehearsal's events."""

from collections.abc import Sized

from devteam.core.events import Happened
from devteam.report.page import Cell, Link, Part, percent
from devteam.report.plots import by_day
from devteam.worlds.context import Figures, Told
from devteam.worlds.rehearsal.schema import Rehearsal

MOST_COMPLAINTS = 60
_MEASURES = {
    "aware": "Know of it",
    "adoption": "Adopted",
    "use_rate": "Needs that it met",
    "failure_rate": "Attempts that failed",
    "drop_off": "Dropped off",
    "quit": "Quit for good",
    "friction": "Bothered",
}
_METHOD = (
    "Every need counts, also those of users who had quit or had not heard of the feature. A user has adopted it once "
    "an attempt has worked, out of all who had a need. An adopter has dropped off if they last chose not to use it."
)
_BLIND = (
    f"Grouped by a model that read a variant's latest {MOST_COMPLAINTS} complaints and failed attempts, "
    "but not its description."
)


def complaints_about(variant: str, told: Told) -> list[Happened]:
    return [
        event
        for event in _diary(told)
        if event.facts["variant"] == variant
        and event.what != "said"
        and (event.facts.get("bothered") or _outcome(event) not in ("use", "worked"))
    ]


def findings(rehearsal: Rehearsal, told: Told, needy: list[str]) -> tuple[Figures, list[Part]]:
    """`needy` names a user for each need that arose."""
    figures: Figures = {}
    summary: list[list[Cell]] = []
    adoption: dict[str, dict[int, float]] = {}
    events = _diary(told)
    days = range(1, max([rehearsal.days, *(event.day for event in events)]) + 1)
    for variant in rehearsal.variants:
        acts, attempts = _of(variant, told("acted")), _of(variant, told("attempted"))
        # By the first release's rules, every use works.
        uses = [one for one in (acts if rehearsal.rules == 1 else attempts) if _outcome(one) in ("use", "worked")]
        last, adopters = {act.who: act for act in acts}, {use.who for use in uses}
        quitters = [act for act in last.values() if _outcome(act) == "quit"]
        lapsed = [act for act in last.values() if act.who in adopters and _outcome(act) != "use"]
        shares: dict[str, tuple[Sized, Sized]] = {
            "aware": (_aware(rehearsal, variant, told), rehearsal.users),
            "adoption": (adopters, set(needy)),
            "use_rate": (uses, needy),
            "failure_rate": ([one for one in attempts if _outcome(one) == "failed"], attempts),
            "drop_off": (lapsed, adopters),
            "quit": (quitters, set(needy)),
            "friction": ([act for act in acts if act.facts["bothered"]], acts),
        }
        figures |= {f"{k}_{variant}": len(part) / len(whole) if whole else None for k, (part, whole) in shares.items()}
        cells = [f"{len(a)} of {len(b)} ({percent(figures[f'{k}_{variant}'])})" for k, (a, b) in shares.items()]
        summary.append([variant, *cells, _links([act.key for act in (*lapsed, *quitters)])])
        adoption[variant] = {day: len({use.who for use in uses if use.day <= day}) for day in days}

    themes: list[list[Cell]] = [[t.facts["variant"], t.text, _links(t.facts["events"])] for t in told("theme")]
    readings = {terms.facts["variant"]: terms.text for terms in told("terms")}
    variants: list[list[Cell]] = [[name, text, readings.get(name, "")] for name, text in rehearsal.variants.items()]
    diary: list[list[Cell]] = [
        [e.key, _when(rehearsal, e), e.facts["variant"], e.who, e.facts.get("need", ""), _outcome(e), e.text]
        for e in events
    ]
    return figures, [
        Part("Findings", _METHOD, ["Variant", *_MEASURES.values(), "How they left"], summary),
        Part("Friction", _BLIND, ["Variant", "Hypothesis", "Events"], themes),
        Part("Why attempts failed", "", ["Variant", "Attempts", "The game master's reason", "Events"], _failures(told)),
        Part("Users for whom it has worked", image=by_day(adoption, "users")),
        Part("The variants", rehearsal.feature, ["Variant", "Description", "As the game master read it"], variants),
        Part(
            "Events",
            columns=["Event", "When", "Variant", "User", "Need", "Choice or outcome", "Words"],
            rows=diary,
            anchors=[f"event-{event.key}" for event in events],
        ),
    ]


def _failures(told: Told) -> list[list[Cell]]:
    """The commonest reason first."""
    keys: dict[tuple[str, str], list[str]] = {}
    for attempt in told("attempted"):
        if not attempt.facts["worked"]:
            keys.setdefault((attempt.facts["variant"], attempt.text), []).append(attempt.key)
    ranked = sorted(keys.items(), key=lambda pair: -len(pair[1]))
    return [[variant, len(events), reason, _links(events)] for (variant, reason), events in ranked]


def _diary(told: Told) -> list[Happened]:
    events = [*told("acted"), *told("attempted"), *told("said")]
    return sorted(events, key=lambda event: [int(number) for number in event.key.split(".")])


def _of(variant: str, events: list[Happened]) -> list[Happened]:
    return [event for event in events if event.facts["variant"] == variant]


def _outcome(event: Happened) -> str:
    if event.what == "attempted":
        return "worked" if event.facts["worked"] else "failed"
    return str(event.facts["action"]) if event.what == "acted" else f"told {event.facts['to']}"


def _aware(rehearsal: Rehearsal, variant: str, told: Told) -> set[str]:
    is_known_to_all = rehearsal.rules == 1 or _of(variant, told("reminded"))
    first = rehearsal.users[: None if is_known_to_all else rehearsal.first_users]
    return {user.name for user in first} | {line.facts["to"] for line in _of(variant, told("said"))}


def _when(rehearsal: Rehearsal, event: Happened) -> str:
    return f"day {event.day}" + ("" if event.hour is None else f", {rehearsal.weekday(event.day)} {event.hour}:00")


def _links(keys: list[str]) -> list[Link]:
    return [Link(key, f"#event-{key}") for key in dict.fromkeys(keys)]
