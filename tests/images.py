"""Builds the sandbox's images, so that the tests' workers do not each build them. Run: python -m tests.images"""

from contextlib import closing

from devteam.core.secrets import Secrets
from devteam.core.settings import resolve_settings
from devteam.sandbox.choose import open_sandbox
from devteam.storage.event_log import EventLog

if __name__ == "__main__":
    with closing(
        open_sandbox(resolve_settings({"sandbox": "docker"}), "images", EventLog(None, None, Secrets()))
    ) as sandbox:
        sandbox.add_browser()
