"""Gets the Docker image: builds the default one on first use, and pulls any other."""

import hashlib
import io
import tempfile
from contextlib import suppress
from pathlib import Path

from docker import DockerClient
from docker.credentials.errors import StoreError
from docker.errors import APIError, DockerException, ImageLoadError, ImageNotFound

from devteam.core.errors import Unavailable
from devteam.core.settings import Settings
from devteam.storage.event_log import EventLog

_DOCKERFILE = Path(__file__).with_name("Dockerfile")
_BROWSER = Path(__file__).with_name("browser.Dockerfile")


def image_name(settings: Settings) -> str:
    recipe = hashlib.sha256(_DOCKERFILE.read_bytes() + settings.base_image.encode()).hexdigest()
    return settings.image or f"devteam-sandbox:{recipe[:12]}"


def has_image(client: DockerClient, name: str, settings: Settings) -> bool:
    """One that the engine lacks is loaded from the `image_cache`, if it is there."""
    if (path := _saved_at(name, settings)) and path.is_file():
        path.touch()  # So that the unused ones can be told apart.
        if not _is_known(client, name):
            with path.open("rb") as file, suppress(APIError, ImageLoadError):  # A damaged one is made anew.
                client.images.load(file)
    return _is_known(client, name)


def save_image(client: DockerClient, name: str, settings: Settings) -> None:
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
            save_image(client, name, settings)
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
    layers = client.images.get(base).attrs["RootFS"]["Layers"]
    name = f"devteam-sandbox:browser-{hashlib.sha256(_BROWSER.read_bytes() + repr(layers).encode()).hexdigest()[:12]}"
    if not has_image(client, name, settings):
        log.announce("Adding Chromium to the sandbox image. This happens once.")
        _build(client, name, _BROWSER, base, settings, log)
        save_image(client, name, settings)
    return name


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
