"""How many of the lessons that failures recall are relevant, on model-labelled pairs."""

import argparse
import json
import tempfile
from contextlib import closing
from pathlib import Path

from devteam.core.secrets import Secrets
from devteam.memory.store import Record, Store
from devteam.memory.stream import Memory
from devteam.storage.event_log import EventLog
from devteam.team.schema import Recall


def recalls(pairs: list[dict]) -> dict[str, str]:
    """With all the lessons in one store, the one that each later failure recalls."""
    with tempfile.TemporaryDirectory() as folder:
        path, names = Path(folder, "memory.sqlite"), {}
        with closing(Store(path)) as store:
            for pair in [pair for pair in pairs if "lesson" in pair]:
                lesson = Record(owner="programmer", text=pair["lesson"], cue=pair["cured"], recalled_by="failure")
                names[store.add(lesson)[0]] = pair["id"]
        with closing(Memory(path, "", Recall(), EventLog(None, None, Secrets()))) as memory:
            return {
                pair["id"]: names[cure.id] for pair in pairs if (cure := memory.lesson_for("programmer", pair["later"]))
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, help="A file of tests/data/lessons.")
    pairs = [json.loads(line) for line in parser.parse_args().pairs.read_bytes().splitlines()]
    found, relevant = recalls(pairs), {pair["id"]: pair["relevant"] for pair in pairs}
    wrong = {failure: lesson for failure, lesson in found.items() if lesson not in relevant[failure]}
    for failure, lesson in wrong.items():
        print(f"{failure} recalled {lesson}")
    right, curable = len(found) - len(wrong), sum(map(bool, relevant.values()))
    print(f"{right} of {len(found)} recalls are relevant. {right} of {curable} failures with a lesson got it.")


if __name__ == "__main__":
    main()
