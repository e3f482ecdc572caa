"""Builds the images that the tests use, so that their workers do not each build them. Run: python -m tests.images

`python -m tests.images redis:7 mysql:8` builds stand-ins for those services instead, and gives them these names.
"""

import sys
from contextlib import closing
from pathlib import Path

from devteam.core.secrets import Secrets
from devteam.core.settings import resolve_settings
from devteam.sandbox.choose import open_sandbox
from devteam.sandbox.docker import connect
from devteam.storage.event_log import EventLog


def stand_in(kind, name=None):
    """The name of an image that behaves like the official one of `postgres`, `redis` or `mysql`."""
    settings, name = resolve_settings({}), name or f"devteam-stand-in/{kind}:1"
    with closing(connect()) as client:
        client.images.build(
            path=str(Path(__file__).parent / "sandbox" / "stand_ins"),
            dockerfile=f"{kind}.Dockerfile",
            tag=name,
            buildargs={"BASE": settings.base_image},
            network_mode=settings.build_network,
            forcerm=True,
        )
    return name


if __name__ == "__main__" and sys.argv[1:]:
    for wanted in sys.argv[1:]:
        stand_in(wanted.partition(":")[0], wanted)
elif __name__ == "__main__":
    with closing(
        open_sandbox(resolve_settings({"sandbox": "docker"}), "images", EventLog(None, None, Secrets()))
    ) as sandbox:
        sandbox.add_browser()
    stand_in("postgres")
