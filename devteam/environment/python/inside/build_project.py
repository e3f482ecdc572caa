"""Makes a wheel of a project, `editable` or plain. Prints, as JSON, the files that it installs and generates."""

from __future__ import annotations

import base64
import functools
import importlib
import json
import os
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

form, placeholder, folder, backend_name, *backend_path = sys.argv[1:]
root = os.getcwd().encode()


def paths() -> set[str]:
    found: set[str] = set()
    for place, folders, names in os.walk("."):
        folders[:] = [name for name in folders if name not in ("__pycache__", "node_modules", "build")]
        found.update(os.path.relpath(os.path.join(place, name)) for name in names)
    return found


def encoded(data: bytes) -> str:
    return base64.b64encode(data if b"\0" in data else data.replace(root, placeholder.encode())).decode()


os.chdir(folder)
answer = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # Backends talk on standard output.
try:
    os.chmod(".", os.stat(".").st_mode)
except PermissionError:  # The process sandbox denies it, and no backend needs it for this.
    os.chmod = lambda *_, **__: None
sys.path[:1] = map(os.path.abspath, backend_path)
module, _, attributes = backend_name.partition(":")
backend: Any = functools.reduce(getattr, filter(None, attributes.split(".")), importlib.import_module(module))
before, scratch = paths(), tempfile.mkdtemp()
# In this mode setuptools adds a folder to the path, where new modules are found too.
settings = {"editable_mode": "compat"} if form == "editable" and module.startswith("setuptools") else None
build = getattr(backend, f"build_{form}", backend.build_wheel)
with zipfile.ZipFile(os.path.join(scratch, build(scratch, settings))) as wheel:
    installed = {name: encoded(wheel.read(name)) for name in wheel.namelist() if not name.endswith("/")}
generated = {path: encoded(Path(path).read_bytes()) for path in sorted(paths() - before) if os.path.isfile(path)}
with answer:
    json.dump({"installed": installed, "generated": generated}, answer)
