"""Starts and stops the embedded llama.cpp server."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE

from devteam.core.errors import Unavailable
from devteam.core.text import output_text
from devteam.model.local.weights import in_catalog, obtain
from devteam.model.request import Endpoint
from devteam.storage.event_log import EventLog

WINDOW = 8192
MAX_REPLY_TOKENS = 2048
_MOST_DRAWS = 4
SILENCE_SECONDS = 1800  # A CPU says nothing while it reads a long prompt.


@contextmanager
def embedded_endpoint(name: str, window: int | None, log: EventLog) -> Iterator[Endpoint]:
    weights, key, window = obtain(name, log), secrets.token_hex(16), window or WINDOW
    log.progress(f"loading {name}")
    command = [sys.executable, "-P", str(Path(__file__).with_name("serve.py"))]
    # OpenMP's long spin-waits make the engine crawl whenever anything else needs a core.
    variables = {"GOMP_SPINCOUNT": "20000", **os.environ}
    with (
        tempfile.TemporaryFile() as engine_log,
        subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=engine_log, env=variables) as engine,
    ):
        assert engine.stdin and engine.stdout
        try:
            settings = {"path": str(weights), "key": key, "window": window, "slots": _MOST_DRAWS}
            engine.stdin.write(json.dumps(settings).encode() + b"\n")
            engine.stdin.flush()
            address = engine.stdout.readline().decode().strip()
            if not address:
                engine_log.seek(0)
                cause = "\n".join(output_text(engine_log.read()).splitlines()[-4:])
                raise Unavailable(
                    f"The embedded engine could not load {weights}:\n{cause}\n"
                    "Free some memory, replace that file if it is damaged, or use --base-url."
                )
            yield Endpoint(
                model=f"local:{name}",
                url=f"{address}/v1",
                key=key,
                embedded=True,
                window=window,
                most_draws=_MOST_DRAWS,
                max_tokens=min(MAX_REPLY_TOKENS, window // 2),
                silence_seconds=SILENCE_SECONDS,
                system_suffix=source.system_suffix if (source := in_catalog(name)) else "",
            )
        finally:
            engine.kill()
