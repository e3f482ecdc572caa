"""Which of a person's memories enter a prompt: as many as fit, the most relevant first."""

from collections.abc import Iterable

from devteam.agent.prompt import Section
from devteam.memory.store import Kind, Record
from devteam.memory.stream import Memory

_LASTING_KINDS: tuple[Kind, ...] = ("note", "plan", "reflection")
_OBSERVATIONS_SHARE = 0.2


def recollection(memory: Memory, owner: str, query: str) -> Section:
    """All that the owner has learned, planned or concluded, and then the observations that bear on the query.

    The first part is in the order of time, so that it only grows at its end and a server's prompt cache serves it.
    """
    matches = memory.ranked(owner, query)
    rank = {match.record.id: number for number, match in enumerate(matches)}
    lasting = [record for kind in _LASTING_KINDS for record in memory.of_kind(owner, kind)]
    lasting.sort(key=lambda record: (rank.get(record.id, len(rank)), -record.id))
    seen = [m.record for m in matches if m.record.kind == "observation" and m.relevance >= memory.weights.floor]
    limit = memory.weights.limit
    most_observations = limit - 1 if lasting else limit

    def section(room: int) -> str:
        observations = _fitting(_latest_in_front(seen), int(room * _OBSERVATIONS_SHARE), most_observations)
        room -= len(_listed(observations))
        return _listed([*_fitting(_latest_in_front(lasting), room, limit - len(observations)), *observations])

    return section


def relevant_memories(memory: Memory, owner: str, question: str) -> Section:
    """Only the memories that bear on a question. A model that is shown other ones answers with them."""
    found = [match.record for match in memory.ranked(owner, question) if match.relevance >= memory.weights.floor]
    return lambda room: _listed(_fitting(found, room, memory.weights.limit))


def _latest_in_front(records: list[Record]) -> list[Record]:
    """The latest record goes ahead of the ranking, so that nobody forgets what has just happened."""
    newest = max((record.id for record in records), default=0)
    return sorted(records, key=lambda record: record.id != newest)


def _fitting(records: list[Record], room: int, limit: int) -> list[Record]:
    kept: list[Record] = []
    for record in records:
        if len(kept) < limit and (size := len(_listed([record])) + 1) <= room:
            kept.append(record)
            room -= size
    return sorted(kept, key=lambda record: record.id)


def _listed(records: Iterable[Record]) -> str:
    return "\n".join(f"- {' '.join(record.text.split())}" for record in records)
