"""Who knows what, and from whom, worked out from a town's events."""

import re
from math import comb

from devteam.core.events import Happened
from devteam.report.page import Cell, Part, percent
from devteam.worlds.context import Figures, Told
from devteam.worlds.town.schema import News, Town, place_of


def tellings(news: News, lines: list[Happened]) -> dict[str, Happened]:
    """For each resident, the first line that brought it to them along an unbroken chain from its source."""
    words = re.compile("|".join(rf"\b{re.escape(word)}" for word in news.words), re.IGNORECASE)
    first: dict[str, Happened] = {}
    for line in lines:
        if (
            (line.who == news.source or line.who in first)
            and line.facts["to"] != news.source
            and words.search(line.text)
        ):
            first.setdefault(line.facts["to"], line)
    return first


def findings(town: Town, told: Told) -> tuple[Figures, list[Part]]:
    figures: Figures = {}
    summary: list[list[Cell]] = []
    parts, false_claims = [], []
    for key, news in town.news.items():
        heard = tellings(news, told("said"))
        answers = [answer for answer in told("recounted") if answer.facts["news"] == key]
        knowers = [a.who for a in answers if a.facts["names"] == [news.source] and a.who in {news.source, *heard}]
        claims = [a for a in answers if a.facts["names"] or (a.text and a.who not in {news.source, *heard})]
        false_claims += [(claim.who, key, claim.text) for claim in claims if claim.who not in knowers]
        figures[f"knows_{key}"] = len(knowers) / len(town.people)
        summary.append(
            [f"Know of the {key}", f"{len(knowers)} of {len(town.people)} ({percent(figures[f'knows_{key}'])})"]
        )
        summary += _attendance(key, news, heard, told, figures)
        rows = [
            [name, "yes" if name in knowers else "no", line.who, f"day {line.day}, {line.hour}:00", line.text]
            for name, line in heard.items()
        ]
        columns = ["Resident", "Named them at the interview", "Told by", "When", "In these words"]
        parts.append(Part(f"Who was told of the {key}", f"It began with {news.source}.", columns, rows))

    talks, pairs = told("talked"), comb(len(town.people), 2)
    ties = {frozenset((me.name, other)) for me in town.people.values() for other in me.knows if other in town.people}
    figures["density_before"] = len(ties) / pairs
    figures["density_after"] = len(ties | {frozenset((talk.who, talk.facts["to"])) for talk in talks}) / pairs
    figures["false_claims"], figures["conversations"] = len(false_claims), len(talks)
    figures["circular"] = sum(talk.facts["circular"] for talk in talks)
    promises, kept = _promises(told)
    figures["promises"], figures["promises_kept"] = len(promises), kept
    figures["false_claim_rate"] = len(false_claims) / len(told("recounted")) if town.news else None
    summary += [
        ["Promises to be somewhere", f"{len(promises)}, of which {kept} fell due and were kept"],
        ["Pairs who are acquainted", f"{percent(figures['density_before'])}, then {percent(figures['density_after'])}"],
        ["Conversations", len(talks)],
        ["Cut off as circular", f"{figures['circular']}"],
        ["False claims", f"{len(false_claims)} in {len(told('recounted'))} answers"],
    ]
    method = (
        "A resident knows a piece of news if they name its source at the closing interview, and a line about it "
        "reached them from the source or from someone who had been told. Naming another resident, or claiming to "
        "have heard without having been told, is a false claim."
    )
    interview = [[answer.who, answer.facts["question"], answer.text] for answer in told("answered")]
    return figures, [
        Part("Findings", method, ["Measure", "Result"], summary),
        *parts,
        Part("Promises", "", ["Resident", "Made on", "To be at", "When", "Kept"], promises),
        Part("False claims", "", ["Resident", "Asked about the", "Named"], false_claims),
        Part("The open interview", "", ["Resident", "Question", "Answer"], interview),
    ]


def _promises(told: Told) -> tuple[list[list[Cell]], int]:
    """A row for each, and how many were kept."""
    spots = {(move.day, move.hour): move.facts["spots"] for move in told("moved")}
    rows: list[list[Cell]] = []
    for promise in told("promised"):
        (day, hour), place = promise.facts["on"], promise.facts["place"]
        spot = spots.get((day, hour), {}).get(promise.who)
        kept = "not due yet" if spot is None else "yes" if place_of(spot) == place else "no"
        rows.append([promise.who, f"day {promise.day}", place, f"day {day}, {hour}:00", kept])
    return rows, sum(row[-1] == "yes" for row in rows)


def _attendance(key: str, news: News, heard: dict[str, Happened], told: Told, figures: Figures) -> list[list[Cell]]:
    event = news.gathering
    moves = [move for move in told("moved") if event and (move.day, move.hour) == (event.day, event.hour)]
    if not event or not moves:
        return []
    invited = {name for name, line in heard.items() if (line.day, line.hour or 0) < (event.day, event.hour)}
    there = {name for name, spot in moves[0].facts["spots"].items() if place_of(spot) == event.place}
    figures[f"invited_{key}"], figures[f"attended_{key}"] = len(invited), len(invited & there)
    others = f"{len(there - invited - {news.source})} more were there untold"
    host = f"{news.source} {'came' if news.source in there else 'did not come'}"
    return [[f"Came to the {key}", f"{len(invited & there)} of the {len(invited)} who were told; {others}; {host}"]]
