"""Adoption, drop-off and friction, worked out from a rehearsal's events."""

from collections.abc import Callable

from devteam.report.page import Cell, Link, Part, percent
from devteam.report.plots import by_day
from devteam.run.events import Happened
from devteam.worlds.rehearsal.schema import Rehearsal


def findings(rehearsal: Rehearsal, told: Callable[[str], list[Happened]]) -> tuple[dict[str, float | None], list[Part]]:
    figures: dict[str, float | None] = {}
    summary: list[list[Cell]] = []
    adoption: dict[str, dict[int, float]] = {}
    for variant in rehearsal.variants:
        acts = [act for act in told("acted") if act.facts["variant"] == variant]
        uses = [act for act in acts if act.facts["action"] == "use"]
        last = {act.who: act for act in acts}
        adopters = {use.who for use in uses}
        quitters = [act for act in last.values() if act.facts["action"] == "quit"]
        lapsed = [act for act in last.values() if act.who in adopters and act.facts["action"] != "use"]
        bothered = [act for act in acts if act.facts["bothered"]]
        shares = {
            "adoption": (adopters, last),
            "use_rate": (uses, acts),
            "drop_off": (lapsed, adopters),
            "quit": (quitters, last),
            "friction": (bothered, acts),
        }
        figures |= {f"{k}_{variant}": len(part) / len(whole) if whole else None for k, (part, whole) in shares.items()}
        cells = [f"{len(a)} of {len(b)} ({percent(figures[f'{k}_{variant}'])})" for k, (a, b) in shares.items()]
        summary.append([variant, *cells, _links([act.key for act in (*lapsed, *quitters)])])
        days = range(1, rehearsal.days + 1)
        adoption[variant] = {day: len({use.who for use in uses if use.day <= day}) for day in days}

    acts = told("acted")
    method = "Users count once they have had a need. An adopter has dropped off if they last chose not to use it."
    columns = ["Variant", "Adopted", "Needs that it met", "Dropped off", "Quit for good", "Bothered", "How they left"]
    themes: list[list[Cell]] = [[t.facts["variant"], t.text, _links(t.facts["events"])] for t in told("theme")]
    diary: list[list[Cell]] = [
        [a.key, a.day, a.facts["variant"], a.who, a.facts["need"], a.facts["action"], a.text] for a in acts
    ]
    blind = "Grouped by a model that read the users' remarks, but not the variants."
    return figures, [
        Part("Findings", method, columns, summary),
        Part("Friction", blind, ["Variant", "Hypothesis", "Events"], themes),
        Part("Users who have tried it", image=by_day(adoption, "users")),
        Part("The variants", rehearsal.feature, ["Variant", "Description"], list(rehearsal.variants.items())),
        Part(
            "Events",
            columns=["Event", "Day", "Variant", "User", "Need", "Chose to", "Thought"],
            rows=diary,
            anchors=[f"event-{act.key}" for act in acts],
        ),
    ]


def _links(keys: list[str]) -> list[Link]:
    return [Link(key, f"#event-{key}") for key in dict.fromkeys(keys)]
