"""A dependency that has only a source package is built in the sandbox, and none of its code runs on the host."""

import base64
import hashlib
import io
import os
import subprocess
import sys
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from devteam.core.errors import NotPrepared
from devteam.environment.python.source_index import SourceIndex
from tests.projects import use_index, wheel
from tests.samples import commit

pytestmark = pytest.mark.runs_pytest
BACKEND = """import os, socket, zipfile

def get_requires_for_build_wheel(settings=None):
    return ["late_tool"]

def build_wheel(folder, settings=None):
    import late_tool, tool
    {action}
    seen = os.path.exists({host_path!r}), [name for _, name in socket.if_nameindex() if name.startswith("e")]
    with zipfile.ZipFile(os.path.join(folder, "{made}-{version}-py3-none-any.whl"), "w") as wheel:
        wheel.writestr("{made}.py", f"VERSION, SEEN = '{version}', {{seen}}")
        info = "{made}-{version}.dist-info"
        wheel.writestr(f"{{info}}/METADATA", "Metadata-Version: 2.1\\nName: {made}\\nVersion: {version}\\n{requires}")
        wheel.writestr(f"{{info}}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{{info}}/RECORD", "")
    return "{made}-{version}-py3-none-any.whl"
"""
SYSTEM = "[build-system]\nrequires = ['tool']\nbuild-backend = 'backend'\nbackend-path = ['.']\n"


def archive(folder, name, version, files):
    with tarfile.open(folder / f"{name}-{version}.tar.gz", "w:gz") as packed:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"{name}-{version}/{path}")
            entry.size, entry.mtime = len(text), 10**9
            packed.addfile(entry, io.BytesIO(text.encode()))


def source(folder, name, version="1.0", requires=(), action="", made=""):
    lines = "".join(f"Requires-Dist: {line}\\n" for line in requires)
    values = {"version": version, "requires": lines, "action": action, "host_path": str(folder), "made": made or name}
    archive(folder, name, version, {"pyproject.toml": SYSTEM, "backend.py": BACKEND.format(**values)})


@pytest.fixture
def index(tmp_path, monkeypatch):
    folder = tmp_path / "index"
    folder.mkdir()
    wheel(folder, "tool")
    wheel(folder, "late_tool")
    use_index(folder, monkeypatch)
    return folder


def test_locked_source_packages_are_built_offline_with_their_dependencies_and_only_once(cli, app, index, docker):
    wheel(index, "outer", requires=["middle"])
    source(index, "middle", "1.0", requires=["inner<2", "leaf"])
    source(index, "middle", "2.0")
    source(index, "inner", "1.5")
    source(index, "inner", "2.0")
    wheel(index, "leaf")
    test = "import inner, leaf, middle\n\ndef test_built():\n"
    test += "    assert (middle.VERSION, inner.VERSION, inner.SEEN) == ('1.0', '1.5', (False, []))\n"
    lock = "[[package]]\nname = 'middle'\nversion = '1.0'\n"
    commit(app, {"requirements.txt": "outer", "uv.lock": lock, "test_it.py": test})
    ran = cli("doctor", app)
    assert (ran.code, "1 run: 1 pass" in ran.out, "lacks" in ran.out) == (0, True, False), ran.out + ran.err

    next(index.glob("tool-*")).unlink()  # Another build would fail now.
    commit(app, {"requirements.txt": "outer\nleaf"})
    assert "1 run: 1 pass" in cli("doctor", app).out


def test_a_package_that_cannot_be_built_is_named_with_its_cause(cli, app, index, each_sandbox):
    source(index, "broken", action="raise RuntimeError('libfoo is missing')")
    source(index, "impostor", made="sound")
    wheel(index, "sound", "0.5")
    test = "import sound\n\ndef test_rest():\n    assert sound.VERSION == '0.5'\n"
    commit(app, {"requirements.txt": "broken\nimpostor\nsound", "test_it.py": test})
    ran = cli("doctor", app, "--sandbox", each_sandbox)
    lacking = [line for line in ran.out.splitlines() if "is not installed" in line]
    assert "1 run: 1 pass" in ran.out, ran.out + ran.err
    assert [("broken" in line, "libfoo is missing" in line) for line in lacking] == [(True, True), (False, False)]


@pytest.mark.download
def test_a_c_extension_gets_a_compiler_that_the_tests_do_not(cli, app, index, tmp_path, monkeypatch, docker):
    name = "native"
    code = f'#include <Python.h>\nstatic PyModuleDef it = {{PyModuleDef_HEAD_INIT, "{name}", "from C"}};\n'
    code += f"PyMODINIT_FUNC PyInit_{name}(void) {{ return PyModule_Create(&it); }}\n"
    setup = "from setuptools import Extension, setup\n"
    setup += f"setup(name='{name}', version='1.0', ext_modules=[Extension('{name}', ['it.c'])])\n"
    archive(index, name, "1.0", {"setup.py": setup, "it.c": code})
    download = [sys.executable, "-m", "pip", "download", "-q", "--only-binary=:all:", "setuptools<80", "wheel"]
    subprocess.run(download, cwd=index, env={**os.environ, "PIP_NO_INDEX": "0"}, check=True)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    test = "import native, shutil\n\ndef test_it():\n"
    test += "    assert (native.__doc__, shutil.which('gcc')) == ('from C', None)\n"
    commit(app, {"requirements.txt": name, "test_it.py": test})
    ran = cli("doctor", app)
    assert "1 run: 1 pass" in ran.out, ran.out + ran.err


class PrivateIndex(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] == f"Basic {base64.b64encode(b'me:secret').decode()}":
            super().do_GET()
        else:
            self.send_error(401)


@pytest.fixture
def served(index):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(PrivateIndex, directory=index)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_private_index_is_read_as_uv_would_and_downloads_are_checked(index, served):
    source(index, "thing")
    digest = hashlib.sha256(data := (index / "thing-1.0.tar.gz").read_bytes()).hexdigest()
    (index / "thing-0.9.tar.gz").write_bytes(b"tampered")
    pages = {
        "first": f'<a href="http://{served}/thing-1.0.tar.gz#sha256={digest}">x</a>'
        f'<a href="/thing-0.9.tar.gz#sha256={digest}">x</a> <a href="file:///thing-4.0.tar.gz">x</a>'
        '<a href="/thing-2.0.tar.gz" data-requires-python="&gt;=4">x</a>',
        "second": '<a href="/thing-3.0.tar.gz">x</a>',
    }
    for name, page in pages.items():
        (index / name / "thing").mkdir(parents=True)
        (index / name / "thing/index.html").write_text(page)
    sources = SourceIndex([f"http://me:secret@{served}/{name}" for name in ("empty", *pages)], [])
    new, old = sources.releases("thing", "3.12.1")
    assert (str(new.version), sources.download(new)) == ("1.0", data)
    with pytest.raises(NotPrepared, match="hash"):
        sources.download(old)
    with pytest.raises(NotPrepared, match="401") as refusal:
        SourceIndex([f"http://me:wrong@{served}/first"], []).releases("thing", "3.12.1")
    assert "wrong" not in str(refusal.value)
