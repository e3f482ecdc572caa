"""Counters and opinions, worked out from a scenario's events."""

from collections import defaultdict
from statistics import mean

from devteam.core.events import Happened
from devteam.report.page import Cell, Part
from devteam.report.plots import by_day
from devteam.worlds.rules import Events, Figures, Findings
from devteam.worlds.scenario.schema import Counts, Scenario


def findings(scenario: Scenario, events: Events) -> Findings:
    figures: Figures = {}
    counts = {0: Counts.at_start(scenario)} | {event.day: Counts(**event.facts) for event in events("counted")}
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
    polls = [[e.who, e.facts["question"], e.facts["when"], e.facts["answer"], e.text] for e in events("polled")]
    answers: dict[tuple[str, str], list[str]] = defaultdict(list)
    for _, name, when, answer, _ in polls:
        answers[name, when].append(answer)
    for name, question in scenario.questions.items():
        before, after = answers[name, "before"], answers[name, "after"]
        for choice in question.choices:
            figures[f"answer_{name}_{choice}"] = after.count(choice) / len(after) if after else None
            summary.append([f"{question.ask} {choice}", *(f"{a.count(choice)} of {len(a)}" for a in (before, after))])
    attempts = events("resolved")
    figures["failure_rate"] = mean(not one.facts["worked"] for one in attempts) if attempts else None
    announcements: list[list[Cell]] = [
        [one.day, one.text if one.day <= scenario.days else f"Not made, as the run ended first: {one.text}"]
        for one in scenario.announcements
    ]
    return figures, [
        Part("Findings", scenario.setting, ["Measure", "Before", "After"], summary),
        Part("Announcements", "", ["Day", "Text"], announcements),
        *plots,
        Part("Answers", "", ["Person", "Question", "When", "Answer", "Why"], polls),
        _attempts_table(attempts),
    ]


def _attempts_table(attempts: list[Happened]) -> Part:
    rows = []
    for attempt in attempts:
        when, facts = f"day {attempt.day}, {attempt.hour}:00", attempt.facts
        outcome = attempt.text if facts["worked"] else f"Failed. {attempt.text}"
        changes = ", ".join(f"{name} {change:+}" for name, change in facts["changes"].items())
        rows.append([when, attempt.who, facts["place"], facts["action"], outcome, changes])
    return Part("Attempts", "", ["When", "Person", "Place", "Attempt", "Outcome", "Changes"], rows)
