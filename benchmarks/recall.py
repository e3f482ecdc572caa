"""The time of one recall in a running process, with every record belonging to the role that asks.

Texts are words drawn from the Python manual. Stored vectors are random, which costs a search the same as real
ones; the query is embedded by the real model.
"""

import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

from devteam.core.secrets import Secrets
from devteam.memory.embedder import DIMENSIONS
from devteam.memory.store import Record, Store
from devteam.memory.stream import Memory
from devteam.storage.event_log import EventLog
from devteam.team.schema import Recall

QUERIES, RECORD_WORDS, QUERY_WORDS = 50, 15, 80


def measure(size: int, path: Path) -> None:
    random = np.random.default_rng(0)
    words = np.array([word for text in topics.values() for word in text.split() if word.isalpha()])

    def text(length: int) -> str:
        return " ".join(random.choice(words, length))

    with closing(Store(path)) as store, store.transaction():
        numbers = [store.add(Record(owner="programmer", text=text(RECORD_WORDS)))[0] for _ in range(size)]
        vectors = random.standard_normal((size, DIMENSIONS), np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        store.set_vectors({number: vector.tobytes() for number, vector in zip(numbers, vectors, strict=True)})
    times = []
    with closing(Memory(path, "project", Recall(floor=0), EventLog(None, print, Secrets()))) as memory:
        for _ in range(QUERIES + 1):
            query, began = text(QUERY_WORDS), time.perf_counter()
            assert memory.recall("programmer", query)
            times.append((time.perf_counter() - began) * 1000)
    first, *rest = times
    print(
        f"{size:,} records: median {statistics.median(rest):.0f} ms, slowest {max(rest):.0f} ms, first {first:.0f} ms"
    )


if __name__ == "__main__":
    for records in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            measure(records, Path(folder, "memory.sqlite"))
