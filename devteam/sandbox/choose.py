"""Opens the sandbox that the settings ask for. Generated code never runs without one."""

from devteam.core.errors import Unavailable
from devteam.core.settings import Settings
from devteam.sandbox.docker import DockerSandbox, connect
from devteam.sandbox.process import ProcessSandbox
from devteam.sandbox.protocol import Sandbox
from devteam.storage.event_log import EventLog


def open_sandbox(settings: Settings, run_id: str, log: EventLog) -> Sandbox:
    if settings.sandbox == "process":
        return ProcessSandbox(settings, run_id)
    try:
        client = connect()
    except Unavailable as no_engine:
        if settings.sandbox == "docker":
            raise
        try:
            sandbox = ProcessSandbox(settings, run_id)
        except Unavailable as no_kernel:
            raise Unavailable(
                f"There is no sandbox to run code in. {no_engine} {no_kernel} "
                "To install Docker, see https://docs.docker.com/get-docker/."
            ) from no_kernel
        without = f", without the image {settings.image}" if settings.image else ""
        log.announce(f"No Docker engine answers, so code runs in the process sandbox (Landlock and seccomp){without}.")
        return sandbox
    return DockerSandbox(client, settings, run_id, log)
