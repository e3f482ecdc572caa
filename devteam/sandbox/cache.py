"""The images and environments that devteam keeps between runs: their sizes, their last use, and their removal.

A Docker engine can be shared, so an image counts as ours only if this cache folder has a record of making it. The
time of a record, a folder or an archive is that of its last use.
"""

import json
import os
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal
from weakref import WeakKeyDictionary

from docker import DockerClient
from docker.errors import APIError, DockerException
from filelock import BaseFileLock, FileLock, Timeout

from devteam.core.errors import Unavailable
from devteam.core.settings import Settings, cache_folder
from devteam.core.text import write_whole

Kind = Literal["image", "archive", "environment", "build", "download"]
IMAGE_PREFIXES = ("devteam-sandbox:", "devteam-environment:")
IN_USE = "in use"
_NOT_RECORDED = "made by an earlier release, or with another cache folder"
_ENVIRONMENTS, _BUILDS, _MODELS, _RECORDS = "environments", "builds", "models", "records"
_FRESH_BUILD_SECONDS = 600  # A project's build is read once, just after it is made, so nothing holds it.
_leases: WeakKeyDictionary[object, dict[str, BaseFileLock]] = WeakKeyDictionary()
_leases_lock = threading.Lock()


class _Needed(Exception):
    """An entry turned out to be needed when it was about to be removed."""


@dataclass(frozen=True)
class Entry:
    """`kept` says why the entry is not to be removed unasked."""

    kind: Kind
    name: str
    size: int
    last_used: float
    delete: Callable[[], None]
    kept: str = ""

    def remove(self) -> bool:
        """Returns False, and removes nothing, if something needs the entry."""
        with _turn():
            if self.kept == IN_USE or _is_held(self.name):
                return False
            try:
                self.delete()
            except _Needed:
                return False
            except APIError as error:
                if error.status_code not in (404, 409):
                    raise Unavailable(f"Docker cannot remove {self.name}: {error.explanation}.") from error
                return error.status_code == 404
        return True


def hold(name: str, holder: object) -> None:
    """Notes a use of an image or an environment, and keeps it from removal until `release` or the process's end."""
    # A cache folder that cannot be written to has nothing that could be removed.
    with suppress(OSError), _leases_lock, _turn():
        held = _leases.setdefault(holder, {})
        if name not in held:
            held[name] = FileLock(_records() / f"{_stem(name)}.{uuid.uuid4().hex}.lease", thread_local=False)
            held[name].acquire()
        for path in (_record_of(name), cache_folder() / _ENVIRONMENTS / name):
            if path.exists():
                os.utime(path)


def release(holder: object) -> None:
    with _leases_lock:
        for lease in _leases.pop(holder, {}).values():
            lease.release()
            with suppress(OSError):
                os.unlink(lease.lock_file)


def record_image(client: DockerClient, name: str, base: str | None) -> None:
    """Notes that this cache made an image on top of `base`, or loaded it from an archive."""
    with suppress(OSError):  # An image without a record works all the same. Docker's errors are OSErrors too.
        record = {"id": client.images.get(name).id, "base": base and client.images.get(base).id}
        write_whole(_record_of(name), json.dumps(record))


def entries(settings: Settings, client: DockerClient | None) -> list[Entry]:
    """The images, archives and environments, the longest unused first."""
    found = list(_images(client)) if client else []
    archives = settings.image_cache.expanduser() if settings.image_cache else None
    for prefix in IMAGE_PREFIXES:
        found += _on_disk("archive", archives, f"{_stem(prefix)}*.tar")
    found += _on_disk("environment", cache_folder() / _ENVIRONMENTS)
    found += _on_disk("build", cache_folder() / _ENVIRONMENTS / _BUILDS)
    return sorted(found, key=lambda entry: entry.last_used)


def downloads() -> list[Entry]:
    """The models and the rest of the cache folder. They do not count towards the limit."""
    return [*_on_disk("download", cache_folder() / _MODELS), *_on_disk("download", cache_folder())]


def keep_within_limit(settings: Settings, client: DockerClient | None = None) -> None:
    """Removes the entries that were unused for the longest, until the rest fits `cache_limit_gb`."""
    # The new environment is stored by now, so a fault here is no reason to stop the run.
    with suppress(OSError, DockerException, Unavailable):
        ours = [entry for entry in entries(settings, client) if entry.kept != _NOT_RECORDED]
        excess = sum(entry.size for entry in ours) - settings.cache_limit_gb * 10**9
        for entry in ours:
            if excess > 0 and entry.remove():
                excess -= entry.size


def _images(client: DockerClient) -> Iterator[Entry]:
    images = {image["Id"]: image for image in client.api.images(all=True)}
    running = {container["ImageID"] for container in client.api.containers(all=True)}
    for image in images.values():
        for name in [tag for tag in _tags(image) if tag.startswith(IMAGE_PREFIXES)]:
            try:
                record, last_used = json.loads(_record_of(name).read_bytes()), _record_of(name).stat().st_mtime
            except (OSError, ValueError):
                record = {}
            kept = IN_USE if image["Id"] in running or _is_held(name) else ""
            if record.get("id") != image["Id"]:
                record, last_used, kept = {}, image["Created"], _NOT_RECORDED
            # A Dockerfile leaves an untagged image for each of its steps.
            steps, below = [], images.get(image["ParentId"])
            while below and not _tags(below) and below["Id"] != record.get("base"):
                steps.append(below["Id"])
                below = images.get(below["ParentId"])
            size = image["Size"] - (below["Size"] if below else 0)
            yield Entry("image", name, size, last_used, partial(_delete_image, client, name, image["Id"], steps), kept)


def _delete_image(client: DockerClient, name: str, image_id: str, steps: list[str]) -> None:
    """Never by force, so Docker itself refuses an image that a container uses."""
    # Docker would take only the name of an image that another is built on, and free nothing.
    is_a_base = any(image["ParentId"] == image_id for image in client.api.images(all=True))
    if is_a_base or client.images.get(name).id != image_id:
        raise _Needed
    client.api.remove_image(name, noprune=True)
    _record_of(name).unlink(missing_ok=True)
    with suppress(APIError):  # Another image has the remaining steps too.
        for step in steps:
            client.api.remove_image(step, noprune=True)


def _tags(image: dict[str, Any]) -> list[str]:
    return [tag for tag in image.get("RepoTags") or [] if tag != "<none>:<none>"]


def _on_disk(kind: Kind, folder: Path | None, pattern: str = "*") -> Iterator[Entry]:
    for path in sorted(folder.glob(pattern)) if folder else ():
        if path.name in (_ENVIRONMENTS, _BUILDS, _MODELS, _RECORDS):
            continue
        with suppress(FileNotFoundError):  # Another process removed it just now.
            last_used = path.lstat().st_mtime
            is_fresh_build = kind == "build" and time.time() - last_used < _FRESH_BUILD_SECONDS
            kept = IN_USE if is_fresh_build or _is_held(path.name) else ""
            if kind == "download":
                kept = "it would have to be fetched again"
            yield Entry(kind, path.name, _size_of(path), last_used, partial(_delete_path, path), kept)


def _size_of(path: Path) -> int:
    if path.is_symlink() or not path.is_dir():
        return path.lstat().st_size
    return sum(os.lstat(os.path.join(folder, name)).st_size for folder, _, names in os.walk(path) for name in names)


def _delete_path(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    # Renamed first, so that what an interrupted removal leaves is never taken for an environment.
    shutil.rmtree(path.rename(path.with_name(f"removed-{uuid.uuid4().hex}")))


def _is_held(name: str) -> bool:
    """The system frees a lease when its process dies, so it is never stale."""
    with _turn():
        for path in list(_records().glob(f"{_stem(name)}.*.lease")):
            try:
                with FileLock(path, timeout=0):
                    pass
            except Timeout:
                return True
            path.unlink(missing_ok=True)
    return False


def _turn() -> BaseFileLock:
    """Keeps a removal and the start of a use apart. A thread that has this lock can take it again."""
    _records().mkdir(parents=True, exist_ok=True)
    return FileLock(_records() / "lock", is_singleton=True)


def _stem(name: str) -> str:
    """What an image shares with its archive, and an environment with the folder in which it is being made."""
    return name.replace(":", "-").partition(".")[0]


def _record_of(name: str) -> Path:
    return _records() / f"{_stem(name)}.json"


def _records() -> Path:
    return cache_folder() / _RECORDS
