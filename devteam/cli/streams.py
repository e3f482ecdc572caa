"""Standard output and error that outlast their reader, so that `devteam ... | head` ends as it would have."""

import os
from collections.abc import Callable
from typing import Any, TextIO

from devteam.core.errors import Unavailable


class LastingStream:
    """After a failed write it discards the rest. That is an error only if it loses a result that nobody declined."""

    def __init__(self, stream: TextIO, holds_results: bool) -> None:
        self._stream, self._holds_results = stream, holds_results

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except OSError as error:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if self._holds_results and not isinstance(error, BrokenPipeError):
                raise Unavailable(f"The output cannot be written: {error.strerror}.") from error
