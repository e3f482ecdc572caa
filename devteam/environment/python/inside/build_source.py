"""Unpacks the source package in the working folder, and prints as JSON the answer to one question.

`describe` gives what is known without running its code, `requires` what its backend asks for, and `wheel` the wheel.
"""

from __future__ import annotations

import base64
import functools
import importlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

question, *backend_words = sys.argv[1:]


def backend() -> Any:
    name, *paths = backend_words
    sys.path[:1] = map(os.path.abspath, paths)
    module, _, attributes = name.partition(":")
    return functools.reduce(getattr, filter(None, attributes.split(".")), importlib.import_module(module))


def answer() -> dict[str, Any]:
    if question == "describe":
        pyproject = Path("pyproject.toml")
        return {
            "pyproject": pyproject.read_text("utf-8", "replace") if pyproject.is_file() else "",
            "has_c": any(path.suffix in (".c", ".cc", ".cpp", ".cxx", ".pyx") for path in Path().rglob("*")),
        }
    if question == "requires":
        return {"requires": list(getattr(backend(), "get_requires_for_build_wheel", list)())}
    folder = tempfile.mkdtemp()
    name = backend().build_wheel(folder)
    return {"name": name, "data": base64.b64encode(Path(folder, name).read_bytes()).decode()}


output = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # Backends talk on standard output.
try:
    os.chmod(".", os.stat(".").st_mode)
except PermissionError:  # The process sandbox denies these, and no backend needs them for a wheel.
    os.chmod = lambda *_, **__: None
    os.utime = lambda *_, **__: None
shutil.unpack_archive(str(next(Path().glob("source.*"))), "unpacked")
tops = list(Path("unpacked").iterdir())
os.chdir(tops[0] if len(tops) == 1 else "unpacked")
with output:
    json.dump(answer(), output)
