"""Docker images: the default one, which is built on first use, a user's, and those that add a layer to either."""

import hashlib
import io
import tarfile
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from docker import DockerClient
from docker.credentials.errors import StoreError
from docker.errors import APIError, DockerException, ImageLoadError, ImageNotFound

from devteam.core.errors import Unavailable
from devteam.core.settings import Settings
from devteam.sandbox.container import Container, unpacking
from devteam.sandbox.protocol import Files, LayerBuilder, Outcome, pack
from devteam.storage.event_log import EventLog

WORK_FOLDER, APP_FOLDER, LAYER_FOLDER = "/sandbox", "/sandbox/app", "/environment"
_ROOT = "0:0"
_SECONDS, _OUTPUT_LIMIT = 1800, 50_000_000
_DOCKERFILE = Path(__file__).with_name("Dockerfile")
_BROWSER = Path(__file__).with_name("browser.Dockerfile")


def image_name(settings: Settings) -> str:
    recipe = hashlib.sha256(_DOCKERFILE.read_bytes() + settings.base_image.encode()).hexdigest()
    return settings.image or f"devteam-sandbox:{recipe[:12]}"


def has_image(client: DockerClient, name: str, settings: Settings) -> bool:
    """An image that the engine lacks is loaded from the `image_cache`, if it is there."""
    if (path := _saved_at(name, settings)) and path.is_file():
        path.touch()  # So that the unused ones can be told apart.
        if not _is_known(client, name):
            with path.open("rb") as file, suppress(APIError, ImageLoadError):  # A damaged one is made anew.
                client.images.load(file)
    return _is_known(client, name)


def _save_image(client: DockerClient, name: str, settings: Settings) -> None:
    if path := _saved_at(name, settings):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            with open(Path(scratch, path.name), "wb") as file:
                file.writelines(client.api.get_image(name))
            Path(scratch, path.name).replace(path)


def _saved_at(name: str, settings: Settings) -> Path | None:
    is_ours = name.startswith(("devteam-sandbox:", "devteam-environment:"))
    folder = settings.image_cache if is_ours else None
    return folder and folder.expanduser() / f"{name.replace(':', '-')}.tar"


def _is_known(client: DockerClient, name: str) -> bool:
    try:
        client.images.get(name)
    except ImageNotFound:
        return False
    return True


def ensure_image(client: DockerClient, settings: Settings, log: EventLog) -> str:
    name = image_name(settings)
    try:
        if has_image(client, name, settings):
            return name
        if settings.image:
            log.announce(f"Pulling the image {name}.")
            client.images.pull(name)
        else:
            log.announce(f"Building the sandbox image on {settings.base_image}. This happens once.")
            _build(client, name, _DOCKERFILE, settings.base_image, settings, log)
            _save_image(client, name, settings)
    except APIError as error:
        raise _missing(name, str(error.explanation)) from error
    except (StoreError, DockerException) as error:
        if not isinstance(error, StoreError) and "Credentials store" not in str(error):
            raise
        raise Unavailable(
            f"The image {name} is missing, and Docker's credential helper failed: {error}. Install that helper, or "
            "remove credsStore and credHelpers from Docker's config.json."
        ) from error
    return name


def ensure_browser(client: DockerClient, base: str, settings: Settings, log: EventLog) -> str:
    recipe = _BROWSER.read_bytes() + repr(_content_of(client, base)).encode()
    name = f"devteam-sandbox:browser-{hashlib.sha256(recipe).hexdigest()[:12]}"
    if not has_image(client, name, settings):
        log.announce("Adding Chromium to the sandbox image. This happens once.")
        _build(client, name, _BROWSER, base, settings, log)
        _save_image(client, name, settings)
    return name


def _content_of(client: DockerClient, image: str) -> list[str]:
    """The digests of an image's layers. Its name will not do in a cache's key, as that can come to mean another."""
    return list(client.images.get(image).attrs["RootFS"]["Layers"])


def _build(client: DockerClient, name: str, recipe: Path, base: str, settings: Settings, log: EventLog) -> None:
    for line in client.api.build(
        fileobj=io.BytesIO(recipe.read_bytes()),
        tag=name,
        buildargs={"BASE": base},
        network_mode=settings.build_network,
        rm=True,
        forcerm=True,
        decode=True,
    ):
        if "error" in line:
            raise _missing(name, line["error"])
        if text := line.get("stream", "").strip():
            log.progress(text.splitlines()[-1])


def _missing(name: str, cause: str) -> Unavailable:
    return Unavailable(
        f"The image {name} is missing and could not be had: {cause.strip().rstrip('.')}. "
        "Name an image that Docker has with --image, or use --sandbox process."
    )


def layered_image(
    client: DockerClient, base: str, key: str, fill: Callable[[LayerBuilder], None], settings: Settings
) -> str:
    """The image with a layer on top of `base`. It is made in a container that has a network and no secret."""
    tag = hashlib.sha256(repr((_content_of(client, base), key)).encode()).hexdigest()[:16]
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
        _save_image(client, name, settings)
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
