"""Parse match results, rank the teams and format the league table."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

POINTS_FOR_WIN = 3
POINTS_FOR_DRAW = 1

# The length cap keeps scores within Python's limit on int/str conversion.
_GOALS = r"([0-9]{1,1000})"
_RESULT = re.compile(rf"([^0-9]+) {_GOALS}-{_GOALS} ([^0-9]+)")
_SPACING = re.compile(r"[ \t]+")
_MODIFIED_LETTER = re.compile(r"LATIN (?:SMALL|CAPITAL) LETTER ([A-Z]) (?:WITH|BAR)\b")


class BadLine(ValueError):
    """A line does not fit the format, or has a team playing itself."""

    def __init__(self, number: int) -> None:
        super().__init__(f"bad line {number}")
        self.number = number


@dataclass(frozen=True)
class Match:
    """The result of one match."""

    home: str
    home_goals: int
    away_goals: int
    away: str


@dataclass
class Standing:
    """One team's totals."""

    name: str
    won: int = 0
    drawn: int = 0
    lost: int = 0
    scored: int = 0
    conceded: int = 0

    @property
    def played(self) -> int:
        return self.won + self.drawn + self.lost

    @property
    def goal_difference(self) -> int:
        return self.scored - self.conceded

    @property
    def points(self) -> int:
        return self.won * POINTS_FOR_WIN + self.drawn * POINTS_FOR_DRAW

    def record(self, scored: int, conceded: int) -> None:
        """Add one match, seen from this team's side."""
        self.scored += scored
        self.conceded += conceded
        if scored > conceded:
            self.won += 1
        elif scored == conceded:
            self.drawn += 1
        else:
            self.lost += 1


def parse_results(text: str) -> list[Match]:
    """Return the matches in text, raising BadLine at the first invalid line."""
    matches = []
    # splitlines() would also split at form feeds and shift the line numbers.
    for number, line in enumerate(text.split("\n"), start=1):
        if not line.strip():
            continue
        match = _parse_match(line)
        if match is None:
            raise BadLine(number)
        matches.append(match)
    return matches


def build_table(matches: Iterable[Match]) -> list[Standing]:
    """Return every team's standing, best first."""
    standings: dict[str, Standing] = {}
    for match in matches:
        home = standings.setdefault(match.home, Standing(match.home))
        away = standings.setdefault(match.away, Standing(match.away))
        home.record(match.home_goals, match.away_goals)
        away.record(match.away_goals, match.home_goals)
    return sorted(standings.values(), key=_ranking_key)


def format_table(standings: list[Standing]) -> str:
    """Return ranked standings as text, without a final newline."""
    if not standings:
        return "No matches"
    return "\n".join(
        f"{rank}. {team.name} P{team.played} W{team.won} D{team.drawn} "
        f"L{team.lost} GD{team.goal_difference:+d} {team.points} pts"
        for rank, team in enumerate(standings, start=1)
    )


def _parse_match(line: str) -> Match | None:
    """Return the match on a line, or None if the line is invalid."""
    line = _SPACING.sub(" ", line.removesuffix("\r")).strip(" ")
    result = _RESULT.fullmatch(unicodedata.normalize("NFC", line))
    if result is None:
        return None
    home, home_goals, away_goals, away = result.groups()
    if home == away or not (_is_team_name(home) and _is_team_name(away)):
        return None
    return Match(home, int(home_goals), int(away_goals), away)


def _is_team_name(name: str) -> bool:
    """Tell whether all words are letters, which may carry combining marks."""
    return all(
        word[:1].isalpha() and _without_marks(word).isalpha()
        for word in name.split(" ")
    )


def _without_marks(text: str) -> str:
    return "".join(
        char for char in text if not unicodedata.category(char).startswith("M")
    )


def _base_letter(char: str) -> str:
    """Map letters like ł and ø, which NFD leaves whole, by their Unicode name."""
    modified = _MODIFIED_LETTER.match(unicodedata.name(char, ""))
    return modified[1].lower() if modified else char


def _without_case_or_accents(name: str) -> str:
    letters = _without_marks(unicodedata.normalize("NFD", name)).casefold()
    return "".join(_base_letter(char) for char in letters)


def _ranking_key(team: Standing) -> tuple[int, int, int, str, str]:
    plain_name = _without_case_or_accents(team.name)
    return (-team.points, -team.goal_difference, -team.scored, plain_name, team.name)
