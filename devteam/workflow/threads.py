"""Runs parts of one run side by side."""

import queue
import threading
from collections.abc import Callable, Mapping
from typing import TypeVar

from devteam.storage.event_log import BRANCH, Branch

Outcome = TypeVar("Outcome")


def side_by_side(jobs: Mapping[str, Callable[[], Outcome]]) -> list[Outcome]:
    """The outcomes in the order of `jobs`, whose keys label their events.

    After an error the others finish, so that no paid call is lost. An interrupt ends all at once. The threads are
    daemons, because an executor's would hold up the exit until their calls had ended.
    """
    outer = BRANCH.get() or Branch()
    finished: queue.SimpleQueue[str] = queue.SimpleQueue()
    outcomes: dict[str, Outcome] = {}
    errors: dict[str, BaseException] = {}

    def work(label: str) -> None:
        BRANCH.set(Branch(f"{outer.label}.{label}".lstrip("."), outer.cancelled))
        try:
            outcomes[label] = jobs[label]()
        except BaseException as error:
            errors[label] = error
        finished.put(label)

    try:
        for label in jobs:
            threading.Thread(target=work, args=(label,), daemon=True).start()
        for _ in jobs:
            if (error := errors.get(finished.get())) and not isinstance(error, Exception):
                raise error
    except BaseException:
        outer.cancelled.set()
        raise
    for label in [label for label in jobs if label in errors]:
        raise errors[label]
    return [outcomes[label] for label in jobs]
