"""Which devteam.toml a command obeys when it is given a project's folder."""

import pytest

from devteam.core.errors import UsageError
from devteam.core.settings import resolve_settings
from tests.samples import commit


def test_the_projects_file_fills_in_what_the_users_own_leaves_open(app, configure):
    commit(app, {"devteam.toml": 'model = "theirs"\ntest_command = "make check"\n', "lib/a": ""})
    configure(model="mine")
    settings = resolve_settings({}, project=app / "lib")
    assert (settings.model, settings.test_command) == ("mine", "make check")


def test_within_the_repository_the_nearest_file_alone_counts(app, configure, monkeypatch):
    commit(app, {"devteam.toml": 'image = "root"\ntest_command = "root"\n', "api/devteam.toml": 'test_command = "api"'})
    monkeypatch.chdir(app)
    settings = resolve_settings({}, project=app / "api")
    assert (settings.image, settings.test_command) == (None, "api")


def test_the_projects_file_needs_trust(app, cli):
    commit(app, {"devteam.toml": 'setup_command = "make tools"\n'})
    with pytest.raises(UsageError, match="make tools"):
        resolve_settings({}, project=app)
    cli("trust", app)
    assert resolve_settings({}, project=app).setup_command == "make tools"
