"""The week, and the spans of it in which someone is busy or something is open."""

from typing import Literal, get_args

from pydantic import Field

from devteam.core.schema import Strict

Weekday = Literal["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
WEEK: tuple[Weekday, ...] = get_args(Weekday)


class Span(Strict):
    days: list[Weekday] = Field(list(WEEK[:5]), min_length=1, description="On which days of the week.")
    start: int = Field(0, ge=0, le=24, description="From which hour.")
    end: int = Field(24, ge=0, le=24, description="Until which hour. One that is not after `start` is on the next day.")

    def covers(self, weekday: Weekday, hour: int) -> bool:
        if self.start < self.end:
            return weekday in self.days and self.start <= hour < self.end
        yesterday = WEEK[WEEK.index(weekday) - 1]
        return (weekday in self.days and hour >= self.start) or (yesterday in self.days and hour < self.end)
