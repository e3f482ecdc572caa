"""An experiment's speed-up with eight workers, against a scripted model that takes a second a call."""

import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.samples import SCRIPT, SPEC, TESTS
from tests.scripted import Say, ScriptedModel

TRIALS = 32


def main() -> None:
    script = {phase: Say(reply, delay=1) for phase, reply in SCRIPT.items()}
    with tempfile.TemporaryDirectory() as name, closing(ScriptedModel(script)) as model:
        folder = Path(name)
        (folder / "app").mkdir()
        (folder / "app/spec.md").write_text(SPEC)
        (folder / "app/hidden.md").write_text(TESTS)
        (folder / "speed.yaml").write_text(f"suite: app\nteams: [default]\nseeds: {TRIALS}\n")
        seconds = {}
        for workers in (8, 1):
            flags = ["--base-url", model.url, "--workers", str(workers), "--out", str(workers), *sys.argv[1:]]
            began = time.monotonic()
            command = [sys.executable, "-m", "devteam", "experiment", "speed.yaml", *flags]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            seconds[workers] = time.monotonic() - began
            print(f"{TRIALS} trials, {workers} workers: {seconds[workers]:.1f} s", flush=True)
    print(f"{seconds[1] / seconds[8]:.1f} times as fast")


if __name__ == "__main__":
    main()
