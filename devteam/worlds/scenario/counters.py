"""A scenario's numbers. The game master proposes changes, and only this code makes them."""

from collections.abc import Mapping

from pydantic import BaseModel

from devteam.worlds.scenario.schema import Scenario


class Counts(BaseModel):
    shared: dict[str, int]
    own: dict[str, dict[str, int]]  # By person.

    @classmethod
    def at_start(cls, scenario: Scenario) -> "Counts":
        personal = {name: counter.start for name, counter in scenario.counters.items() if counter.each}
        shared = {name: counter.start for name, counter in scenario.counters.items() if not counter.each}
        return cls(shared=shared, own={person.name: personal | person.counters for person in scenario.people})

    def seen_by(self, person: str) -> dict[str, int]:
        return self.own[person] | self.shared

    def lacking(self, scenario: Scenario, person: str, changes: Mapping[str, int]) -> list[str]:
        values = self.seen_by(person)
        return [name for name, change in changes.items() if scenario.counters[name].refuses(values[name] + change)]

    def apply(self, scenario: Scenario, person: str, changes: Mapping[str, int]) -> dict[str, int]:
        """Returns the changes that were made, which the bounds may have cut."""
        before = self.seen_by(person)
        for name, change in changes.items():
            counter = scenario.counters[name]
            (self.own[person] if counter.each else self.shared)[name] = counter.bounded(before[name] + change)
        return {name: value - before[name] for name, value in self.seen_by(person).items() if value != before[name]}

    def end_day(self, scenario: Scenario) -> None:
        for values in (self.shared, *self.own.values()):
            for name, value in values.items():
                values[name] = scenario.counters[name].bounded(value + scenario.counters[name].daily)
