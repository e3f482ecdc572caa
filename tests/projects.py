"""Small projects of our own, and a package index for them that is a folder."""

import json
import zipfile

from tests.samples import commit, git

NO_PLANTING = "strength_seconds = 0\ncompare_seconds = 0\n"
CODE = "def double(n):\n    return 2 * n\n"
BUG = CODE.replace("2 * n", "3 * n")
PLAIN_TEST = "from calc import double\n\ndef test_double():\n    assert double(2) == 4\n"
NEEDS_HELPER = "import helper\n" + PLAIN_TEST
SCRIPT = "exports.double = (n) => 2 * n;\n"
NODE_TEST = """const { describe, test } = require("node:test");
const assert = require("node:assert");
const calc = require("../index.js");
describe("calc", () => { test("doubles", () => assert.equal(calc.double(2), 4)); });
"""
# A build backend that lives in the project, so that nothing has to be fetched.
BACKEND = """import os, zipfile

def build_wheel(folder, settings=None):
    open("lib/calc/_version.py", "w").write(f"VERSION = {os.environ['SETUPTOOLS_SCM_PRETEND_VERSION']!r}")
    with zipfile.ZipFile(os.path.join(folder, "calc-1-py3-none-any.whl"), "w") as wheel:
        wheel.writestr("calc.pth", os.path.abspath("lib"))
        wheel.writestr("calc-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: calc\\nVersion: 1\\n")
        wheel.writestr("calc-1.dist-info/entry_points.txt", "[console_scripts]\\ncalc = calc:main\\n")
    return "calc-1-py3-none-any.whl"
"""


def wheel(folder, name, version="1.0", requires=(), code=""):
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        archive.writestr(f"{name}.py", f"VERSION = {version!r}\n{code}")
        info = f"{name}-{version}.dist-info"
        archive.writestr(f"{info}/METADATA", metadata + "".join(f"Requires-Dist: {line}\n" for line in requires))
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")


def use_index(folder, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))


def package_json(test="node --test", **more):
    return json.dumps({"name": "calc", "version": "1.0.0", "scripts": {"test": test}} | more)


def with_branch(folder, base, change):
    commit(folder, {"devteam.toml": NO_PLANTING, **base})
    git(folder, "switch", "-qc", "feature")
    commit(folder, change, "Rework")
    return folder
