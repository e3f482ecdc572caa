"""Finds and downloads source packages. pip and uv cannot do that, as they run a package's code to read its metadata."""

import hashlib
import ssl
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin, urlsplit
from urllib.request import url2pathname

import requests
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from devteam.core.errors import NotPrepared

_SECONDS = 180
# Some servers call an archive "compressed in transit", and it would then be unpacked and lose its hash.
_HEADERS = {"Accept": "text/html, */*;q=0.1", "Accept-Encoding": "identity"}


@dataclass(frozen=True)
class Release:
    """A source package. `url` may end in the file's hash, and `page` is where the index lists it."""

    name: str
    version: Version
    url: str
    page: str
    is_yanked: bool
    has_linux_wheels: bool  # If it has, those are for other Pythons or machines than the sandbox's.

    @property
    def filename(self) -> str:
        return _filename(self.url)


@dataclass(frozen=True)
class SourceIndex:
    """The user's package indexes, in uv's order. `flat` are the folders and pages of `--find-links`."""

    indexes: Sequence[str]
    flat: Sequence[str]
    searches_all: bool = False  # Otherwise the first index that knows a name is the only one asked, as with uv.
    certificates: str = ""
    trusted_hosts: Sequence[str] = ()

    def releases(self, name: str, python: str) -> list[Release]:
        """The source packages that allow this version of Python, with the newest first."""
        links = [link for page in self.flat for link in self._links(page)]
        for index in self.indexes:
            found = list(self._links(f"{index.rstrip('/')}/{name}/"))
            links += found
            if found and not self.searches_all:
                break
        with_wheels = set()
        for link in links:
            with suppress(ValueError):
                project, version, _, tags = parse_wheel_filename(_filename(link["href"]))
                if project == name and any("linux" in tag.platform for tag in tags):
                    with_wheels.add(version)
        releases = []
        for link in links:
            with suppress(ValueError):
                project, version = parse_sdist_filename(_filename(link["href"]))
                if project == canonicalize_name(name) and _allows(link.get("data-requires-python", ""), python):
                    is_yanked = "data-yanked" in link
                    releases.append(
                        Release(name, version, link["href"], link["page"], is_yanked, version in with_wheels)
                    )
        return sorted(releases, key=lambda release: release.version, reverse=True)

    def download(self, release: Release) -> bytes:
        url, fragment = urldefrag(release.url)
        data = self._read(url, release.page)
        if data is None:
            raise NotPrepared(f"The package index lists {release.filename}, but does not have it.")
        algorithm, _, expected = fragment.partition("=")
        if algorithm in hashlib.algorithms_guaranteed and hashlib.new(algorithm, data).hexdigest() != expected:
            raise NotPrepared(f"The download of {release.filename} does not have the hash that the index gives.")
        return data

    def _links(self, page: str) -> Iterator[dict[str, str]]:
        """The attributes of each link of a page, or of each file in a folder."""
        page = page if "://" in page else Path(page).absolute().as_uri()
        if page.startswith("file:") and (folder := _path_of(page)).is_dir():
            if not (folder / "index.html").is_file():
                yield from ({"href": path.as_uri(), "page": page} for path in folder.iterdir())
                return
            page = (folder / "index.html").as_uri()
        parser = _Anchors()
        parser.feed((self._read(page, page) or b"").decode(errors="replace"))
        for link in parser.links:
            url = urljoin(page, link.get("href", ""))
            if page.startswith("file:") or url.startswith(("https:", "http:")):  # No server may name a local file.
                yield link | {"href": url, "page": page}

    def _read(self, url: str, page: str) -> bytes | None:
        """None if there is no such file. The password in the address of `page` goes only to that page's server."""
        if url.startswith("file:"):
            return _path_of(url).read_bytes() if _path_of(url).is_file() else None
        index, place = urlsplit(page), urlsplit(url)
        is_same_server = (index.scheme, index.hostname, index.port) == (place.scheme, place.hostname, place.port)
        login = (unquote(index.username), unquote(index.password or "")) if index.username and is_same_server else None
        is_trusted = place.hostname in self.trusted_hosts or f"{place.hostname}:{place.port}" in self.trusted_hosts
        verify = not is_trusted and (self.certificates or ssl.get_default_verify_paths().cafile or True)
        try:
            answer = requests.get(url, auth=login, headers=_HEADERS, verify=verify, timeout=_SECONDS)
        except OSError as error:  # Its text may hold a password.
            raise _unreachable(url, type(error).__name__) from None
        if not answer.ok and answer.status_code != 404:
            raise _unreachable(url, f"HTTP {answer.status_code}")
        return answer.content if answer.ok else None


class _Anchors(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.links: list[dict[str, str]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self.links.append({name: value or "" for name, value in attrs})


def _unreachable(url: str, cause: str) -> NotPrepared:
    return NotPrepared(
        f"Cannot fetch a source package from {urlsplit(url).hostname} ({cause}). "
        "Check the network, or give an --image that has the packages."
    )


def _filename(url: str) -> str:
    return unquote(urlsplit(url).path).rpartition("/")[2]


def _path_of(url: str) -> Path:
    return Path(url2pathname(urlsplit(url).path))


def _allows(needed: str, python: str) -> bool:
    try:
        return SpecifierSet(needed).contains(python, prereleases=True)
    except InvalidSpecifier:
        return True  # As pip does.
