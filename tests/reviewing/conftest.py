import json
from contextlib import closing

import pytest

from tests.github import TOKEN, GitHub


@pytest.fixture
def host(tmp_path, monkeypatch):
    """GitHub, and the variables of a job that runs for its pull request. `host.event` gives the job another event."""

    def event(name, **payload):
        monkeypatch.setenv("GITHUB_EVENT_NAME", name)
        (tmp_path / "event.json").write_text(json.dumps(payload))

    with closing(GitHub("a" * 40, {"stats.py": [range(1, 7)]})) as server:
        variables = {"API_URL": server.root, "SERVER_URL": server.root, "TOKEN": TOKEN, "REPOSITORY": "shop/tea"}
        for name, value in {**variables, "EVENT_PATH": str(tmp_path / "event.json")}.items():
            monkeypatch.setenv(f"GITHUB_{name}", value)
        server.event = event
        event("pull_request", pull_request={"number": 7})
        yield server
