import zipfile
from pathlib import Path

import pytest

from devteam.core.errors import NotPrepared
from devteam.environment.python.uv import obtain_uv


def script(version):
    return f"#!/bin/sh\necho uv {version}\n"


@pytest.fixture
def users_uv(tmp_path, monkeypatch):
    """The only uv in reach, once a test has written it. pip finds packages in the test's folder alone."""
    monkeypatch.setattr("devteam.environment.python.uv.sysconfig.get_path", lambda _: str(tmp_path / "none"))
    for name, value in {"PATH": tmp_path, "PIP_NO_INDEX": 1, "PIP_FIND_LINKS": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
    (tmp_path / "uv").touch(0o755)
    return tmp_path / "uv"


def test_a_recent_uv_of_the_users_is_used(users_uv):
    users_uv.write_text(script("99.0.0"))
    assert obtain_uv() == str(users_uv)


def test_in_place_of_an_old_uv_one_is_fetched_once(users_uv, tmp_path):
    users_uv.write_text(script("0.4.0"))
    with pytest.raises(NotPrepared, match="Install uv"):
        obtain_uv()

    wheel = tmp_path / "uv-99.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        program = zipfile.ZipInfo("uv-99.0.data/scripts/uv")
        program.external_attr = 0o100755 << 16
        archive.writestr(program, script("99.0"))
        archive.writestr("uv-99.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: uv\nVersion: 99.0\n")
        archive.writestr("uv-99.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("uv-99.0.dist-info/RECORD", "")
    fetched = obtain_uv()
    wheel.unlink()
    assert (Path(fetched).read_text(), obtain_uv()) == (script("99.0"), fetched)
