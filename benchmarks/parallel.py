"""A parallel step of three calls, against a scripted model that takes a second for each."""

import statistics
import tempfile
from contextlib import closing
from pathlib import Path

import devteam
from devteam.core.events import Event, StepStarted
from tests.scripted import Say, ScriptedModel

TEAM = """\
roles: {writer: {prompt: You write., phases: {a: Pitch., b: Pitch., c: Pitch., end: Choose.}}}
chain:
  - parallel: [{phase: a, role: writer}, {phase: b, role: writer}, {phase: c, role: writer}]
  - {phase: end, role: writer}
"""


def seconds_in_the_step(url: str) -> float:
    """From its start to the next step's, so with the joining, the commits and the checkpoint."""
    events: list[Event] = []
    with tempfile.TemporaryDirectory() as folder:
        (team := Path(folder, "team.yaml")).write_text(TEAM)
        devteam.write(
            "A sketch.", team=team, out=Path(folder, "out"), base_url=url, memory=False, on_event=events.append
        )
    starts = {event.node: event.seconds for event in events if isinstance(event, StepStarted)}
    return starts["end"] - starts["parallel"]


def main() -> None:
    with closing(ScriptedModel({name: Say("A goat.", delay=1) for name in "abc"} | {"end": "The goat."})) as model:
        times = [seconds_in_the_step(model.url) for _ in range(5)]
    print(f"Three calls of 1 s: median {statistics.median(times):.2f} s, slowest {max(times):.2f} s")


if __name__ == "__main__":
    main()
