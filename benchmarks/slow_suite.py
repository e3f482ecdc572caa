"""A one-line fix in a project whose tests keep a core busy for two minutes, with a model that answers at once."""

import json
import tempfile
import time
from contextlib import closing
from pathlib import Path

import devteam
from tests.samples import SCRIPT, commit, file
from tests.scripted import ScriptedModel

MODULES, TESTS_EACH, SUITE_SECONDS = 60, 20, 120
MODULE = """def step(value: int) -> int:
    return (value * 31 + {number}) % 1009


def checksum(count: int) -> int:
    total = 0
    for value in range(count):
        total += step(value)
    return total


def price(count: int) -> int:
    return 3 * count
"""
TEST = "def test_{case}():\n    assert checksum({rounds}) > 0 and price({case} % 10) == 3 * ({case} % 10)\n\n\n"
NEW_TEST = "from shop.part_7 import price\n\n\ndef test_ten():\n    assert (price(9), price(10)) == (27, 29)\n"


def project_files() -> dict[str, str]:
    names: dict = {}
    exec(MODULE.format(number=0), names)
    began = time.monotonic()
    names["checksum"](5_000_000)
    rounds = int(5_000_000 / (time.monotonic() - began) * SUITE_SECONDS / MODULES / TESTS_EACH)
    files = {"shop/__init__.py": "", "conftest.py": ""}
    for number in range(MODULES):
        tests = "".join(TEST.format(case=case, rounds=rounds) for case in range(TESTS_EACH))
        files[f"shop/part_{number}.py"] = MODULE.format(number=number)
        files[f"tests/test_part_{number}.py"] = f"from shop.part_{number} import checksum, price\n\n\n{tests}"
    return files


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, closing(ScriptedModel(SCRIPT)) as model:
        files, events = project_files(), []
        commit(Path(folder), files)
        fixed = files["shop/part_7.py"].replace("3 * count", "3 * count - (count >= 10)")
        request = "Take 1 off the price of ten or more, in part 7."
        labels = [
            {"number": n, "reason": "It is asked for.", "label": "requested", "quote": request} for n in range(1, 13)
        ]
        model.play(write_tests=file(NEW_TEST, "tests/test_ten.py"), code=file(fixed, "shop/part_7.py"))
        model.play(label=json.dumps({"differences": labels}))
        options = {"base_url": model.url, "model": "instant", "sandbox": "docker", "memory": False}
        began = time.monotonic()
        result = devteam.change(folder, request, on_event=events.append, **options)
        total = time.monotonic() - began
    last_run = next(
        at for at, event in enumerate(events) if getattr(event, "text", "") == "running all the tests together"
    )
    suite = events[last_run + 1].seconds - events[last_run].seconds
    print(f"{result.verdict}: {total:.0f} s in all, {total / suite:.2f} times the suite's {suite:.0f} s")
    print(f"first call after {model.requests[0].time - began:.0f} s; {result.reason}")


if __name__ == "__main__":
    main()
