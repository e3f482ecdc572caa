from types import SimpleNamespace

import pytest


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that the client would have slept between its tries."""
    seconds = []
    monkeypatch.setattr("devteam.model.client.time", SimpleNamespace(sleep=seconds.append))
    return seconds
