"""Counters and opinions, worked out from a scenario's events."""

from statistics import mean

from devteam.report.page import Cell, Part
from devteam.report.plots import by_day
from devteam.worlds.context import Figures, Told
from devteam.worlds.scenario.counters import Counts
from devteam.worlds.scenario.schema import Scenario


def findings(scenario: Scenario, told: Told) -> tuple[Figures, list[Part]]:
    figures: Figures = {}
    counts = {0: Counts.at_start(scenario)} | {event.day: Counts(**event.facts) for event in told("counted")}
    summary: list[list[Cell]] = []
    plots = []
    for name, counter in scenario.counters.items():
        holders = [person.name for person in scenario.people] if counter.each else [name]
        series: dict[str, dict[int, float]] = {
            holder: {day: (one.own[holder] if counter.each else one.shared)[name] for day, one in counts.items()}
            for holder in holders
        }
        first, last = (round(mean(days[day] for days in series.values()), 2) for day in (0, scenario.days))
        figures[f"counter_{name}"] = last
        summary.append([f"{name} (the mean of all)" if counter.each else name, f"{first:g}", f"{last:g}"])
        plots.append(Part(f"Counter: {name}", counter.about, image=by_day(series, name)))
    for name, question in scenario.questions.items():
        before, after = (_answers(told, name, when) for when in ("before", "after"))
        for choice in question.choices:
            figures[f"answer_{name}_{choice}"] = after.count(choice) / len(after) if after else None
            summary.append([f"{question.ask} {choice}", *(f"{a.count(choice)} of {len(a)}" for a in (before, after))])
    attempts = told("resolved")
    figures["failure_rate"] = mean(not one.facts["worked"] for one in attempts) if attempts else None
    opinions: list[list[Cell]] = [
        [one.who, one.facts["question"], one.facts["when"], one.facts["answer"], one.text] for one in told("polled")
    ]
    diary: list[list[Cell]] = [
        [
            f"day {one.day}, {one.hour}:00",
            one.who,
            one.facts["place"],
            one.facts["action"],
            one.text if one.facts["worked"] else f"Failed. {one.text}",
            ", ".join(f"{name} {change:+}" for name, change in one.facts["changes"].items()),
        ]
        for one in attempts
    ]
    announced: list[list[Cell]] = [
        [one.day, one.text if one.day <= scenario.days else f"Not made, as the run ended first: {one.text}"]
        for one in scenario.announcements
    ]
    return figures, [
        Part("Findings", scenario.setting, ["Measure", "Before", "After"], summary),
        Part("Announcements", "", ["Day", "Text"], announced),
        *plots,
        Part("Answers", "", ["Person", "Question", "When", "Answer", "Why"], opinions),
        Part("Attempts", "", ["When", "Person", "Place", "Attempt", "Outcome", "Changes"], diary),
    ]


def _answers(told: Told, question: str, when: str) -> list[str]:
    return [
        one.facts["answer"] for one in told("polled") if (one.facts["question"], one.facts["when"]) == (question, when)
    ]
