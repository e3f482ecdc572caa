"""One small project for each ecosystem, in a module that has the name of the ecosystem's folder."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass


@dataclass(frozen=True)
class Sample:
    """A project with one test that passes, and the text of a new test file whose one test fails."""

    files: dict[str, str]
    failing_test: str
    registry: Callable[[], AbstractContextManager] = nullcontext  # Serves its packages while it is open.
