"""A layer in Docker: an image on top of the sandbox's, made in a container that has a network and no secret."""

import hashlib
import tarfile
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from docker import DockerClient

from devteam.core.settings import Settings
from devteam.sandbox.container import Container, unpacking
from devteam.sandbox.image import has_image, save_image
from devteam.sandbox.protocol import Files, LayerBuilder, Outcome, pack

WORK_FOLDER, APP_FOLDER, LAYER_FOLDER = "/sandbox", "/sandbox/app", "/environment"
_ROOT = "0:0"
_SECONDS, _OUTPUT_LIMIT = 1800, 50_000_000


def layered_image(
    client: DockerClient, base: str, key: str, fill: Callable[[LayerBuilder], None], settings: Settings
) -> str:
    # By content, since the name of a user's image can come to mean another.
    layers = client.images.get(base).attrs["RootFS"]["Layers"]
    tag = hashlib.sha256(repr((layers, key)).encode()).hexdigest()[:16]
    if not has_image(client, name := f"devteam-environment:{tag}", settings):
        container = Container(
            client, base, user=_ROOT, network_mode=settings.build_network, labels={"devteam.environment": tag}
        )
        try:
            fill(_Builder(container))
            timeout, client.api.timeout = client.api.timeout, _SECONDS
            try:
                container.handle.commit(*name.split(":"))
            finally:
                client.api.timeout = timeout
        finally:
            container.remove()
        save_image(client, name, settings)
    return name


class _Builder:
    def __init__(self, container: Container) -> None:
        self._container = container

    def add(self, folder: Path) -> None:
        with tempfile.TemporaryFile() as file:
            with tarfile.open(fileobj=file, mode="w") as archive:
                archive.add(folder, LAYER_FOLDER.lstrip("/"), filter=_readable)
            file.seek(0)
            self._container.handle.put_archive("/", file)

    def run(self, command: str, files: Files, variables: Mapping[str, str]) -> Outcome:
        archive, home = pack(files), f"{LAYER_FOLDER}/home"
        # The folder that is mounted on the work folder later takes the mode that it has in the image.
        unpack = f"mkdir -p {APP_FOLDER} {home} && chmod 1777 {WORK_FOLDER} && {unpacking(archive, APP_FOLDER)}"
        if (outcome := self._container.execute(unpack, _ROOT, _SECONDS, data=archive)).exit_code:
            return outcome
        variables = {"HOME": home, "DEVTEAM_LAYER": LAYER_FOLDER, "DEBIAN_FRONTEND": "noninteractive", **variables}
        return self._container.execute(
            command, _ROOT, _SECONDS, limit=_OUTPUT_LIMIT, folder=APP_FOLDER, variables=variables
        )


def _readable(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    """The host's owner and umask mean nothing in the container."""
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = "root"
    entry.mode = 0o755 if entry.isdir() or entry.mode & 0o100 or "/bin/" in entry.name else 0o644
    return entry
