"""How long Chromium takes to show a run of 10,000 events, made by repeating those of a scripted build."""

import statistics
import tempfile
import time
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

import devteam
from devteam.storage.folder import RunFolder
from tests.browser import chromium, serving
from tests.samples import SCRIPT, SPEC
from tests.scripted import ScriptedModel

EVENTS, REPEATS = 10_000, 5


def main() -> None:
    with tempfile.TemporaryDirectory() as name, closing(ScriptedModel(SCRIPT)) as model:
        root = Path(name)
        devteam.build(SPEC, out=root / "app", base_url=model.url, memory=False)
        log = RunFolder(root / "app").events
        *body, ending = log.read_bytes().splitlines(keepends=True)
        log.write_bytes(b"".join([*islice(cycle(body), EVENTS - 1), ending]))
        times = []
        with serving(root, root / "memory.sqlite") as site, chromium() as browser:
            for _ in range(REPEATS):
                with browser.new_page() as page:
                    began = time.monotonic()
                    page.goto(f"{site}/#/run/app")
                    page.get_by_text(f"event {EVENTS:,} of {EVENTS:,}").wait_for()
                    times.append(time.monotonic() - began)
        size = log.stat().st_size / 1e6
    print(f"{EVENTS:,} events, {size:.0f} MB: median {statistics.median(times):.2f} s, slowest {max(times):.2f} s")


if __name__ == "__main__":
    main()
