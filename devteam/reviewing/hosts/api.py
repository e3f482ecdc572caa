"""Requests to a code host, with its paging and its rate limits."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any, TypeVar

import requests

from devteam.core.errors import Unavailable

Json = dict[str, Any]
Answer = TypeVar("Answer")
_PAGE_SIZE = 100
_MOST_ATTEMPTS = 4
_LONGEST_WAIT_SECONDS = 120
_REFUSED_CONTENT = (400, 422)


class NoAccess(Unavailable):
    """There is no token, or it may not do this. Hosts also answer so for what does not exist."""

    def __init__(self, cause: str, status: int = 0) -> None:
        super().__init__(cause)
        self.status = status


class TryAgain(Exception):
    def __init__(self, cause: str, wait: float = 1) -> None:
        super().__init__(cause)
        self.wait = wait


@dataclass(frozen=True)
class Api:
    """`variable` is where the `token` should have come from."""

    name: str
    variable: str
    token: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict)

    def request(self, method: str, url: str, **arguments: Any) -> requests.Response:
        """Returns a success, or the host's refusal of the content. Any other answer is raised."""
        if not self.token:
            raise NoAccess(f"{self.variable} is not set")
        headers = {"Authorization": f"Bearer {self.token}", **self.headers}
        try:
            response = requests.request(method, url, headers=headers, timeout=60, **arguments)
        except requests.RequestException as error:
            raise TryAgain(type(error).__name__) from error
        if response.ok or response.status_code in _REFUSED_CONTENT:
            return response
        status, headers = response.status_code, {name.lower(): value for name, value in response.headers.items()}
        limited = f"HTTP {status}, rate limit"
        if headers.get("retry-after", "").isdecimal():
            raise TryAgain(limited, int(headers["retry-after"]))
        if headers.get("x-ratelimit-remaining") == "0":
            raise TryAgain(limited, max(int(headers.get("x-ratelimit-reset", 0)) - time.time(), 1))
        if status == 429 or "rate limit" in response.text.lower():
            raise TryAgain(limited, 60)
        raise NoAccess(f"HTTP {status}", status) if status < 500 or status == 501 else TryAgain(f"HTTP {status}")

    def read(self, url: str, method: str = "GET", **arguments: Any) -> Any:
        if not (response := self.request(method, url, **arguments)).ok:
            raise Unavailable(f"{self.name} refused a request: {response.text[:300]}")
        try:
            return response.json()
        except ValueError as error:
            raise TryAgain("its answer was not JSON") from error

    def listed(self, url: str, **query: str) -> list[Json]:
        entries: list[Json] = []
        for page in count(1):
            if not isinstance(found := self.read(url, params={**query, "per_page": _PAGE_SIZE, "page": page}), list):
                raise TryAgain("its answer was not a list")
            entries += found
            if len(found) < _PAGE_SIZE:
                break
        return entries

    def patiently(self, purpose: str, work: Callable[[], Answer]) -> Answer:
        """Starts `work` again after a passing fault. A request that seemed to fail may have been taken all the same."""
        attempt = 1
        while True:
            try:
                return work()
            except NoAccess as error:
                raise NoAccess(f"Cannot {purpose} on {self.name}: {error}.", error.status) from error
            except TryAgain as error:
                if attempt >= _MOST_ATTEMPTS or error.wait > _LONGEST_WAIT_SECONDS:
                    raise Unavailable(f"Cannot {purpose} on {self.name}: {error}. Try again later.") from error
                time.sleep(error.wait)
                attempt += 1
