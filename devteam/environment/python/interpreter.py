"""The sandbox's Python, and the virtual environment through which it finds packages."""

import json
import posixpath
from configparser import RawConfigParser
from dataclasses import dataclass

from devteam.core.errors import Unavailable
from devteam.sandbox.protocol import File, Files, Sandbox, text_file

_DESCRIBE = """PATH=${PATH#*"$DEVTEAM_LAYER"/bin:}; python -c '
import importlib.util, json, os, platform, site, sys
print(json.dumps(dict(
    version=platform.python_version(), machine=platform.machine(), glibc=platform.libc_ver()[1],
    executable=os.path.realpath(sys.executable), sites=[p for p in site.getsitepackages() if os.path.isdir(p)],
    has_pytest=bool(importlib.util.find_spec("pytest")),
)))'"""


class NoPython(Unavailable):
    """The sandbox's image has no Python."""


@dataclass(frozen=True)
class Interpreter:
    version: str
    machine: str
    glibc: str
    executable: str
    sites: list[str]
    has_pytest: bool

    @property
    def minor(self) -> str:
        return ".".join(self.version.split(".")[:2])

    @property
    def site(self) -> str:
        return f"lib/python{self.minor}/site-packages"


def interpreter_of(sandbox: Sandbox) -> Interpreter:
    """The image's own Python, whatever has been put before it on the path."""
    sandbox.load({})
    if (probe := sandbox.run(_DESCRIBE, 60)).exit_code:
        where = "Name an image that has it with --image" if sandbox.name == "docker" else "Use Docker"
        raise NoPython(f"The {sandbox.name} sandbox has no 'python'. {where}.")
    return Interpreter(**json.loads(probe.stdout))


def venv_files(python: Interpreter, sandbox: Sandbox, project: Files) -> dict[str, File]:
    """`project` are the files of the project's wheel. Nothing relies on PYTHONPATH, which a test command may set."""

    def adding(*folders: str) -> File:
        return text_file("".join(f"import site; site.addsitedir({folder!a})\n" for folder in folders))

    tools, site = sandbox.tools_folder, python.site
    files = {f"bin/{name}": File(python.executable.encode(), link=True) for name in ("python", "python3")}
    files["pyvenv.cfg"] = text_file(
        f"home = {posixpath.dirname(python.executable)}\ninclude-system-site-packages = false\n"
    )
    files["bin/pytest"] = _launcher("pytest:main")
    # These are read in the order of their names, with the project's own between them.
    files[f"{site}/!packages.pth"] = adding(f"{sandbox.layer_folder}/python")
    files[f"{site}/~image.pth"] = adding(*python.sites, f"{tools}/checks/plugins", f"{tools}/lent")
    for path, file in project.items():
        folder, _, rest = path.partition("/")
        if folder.endswith(".data") and rest.startswith("scripts/"):
            files[f"bin/{rest.removeprefix('scripts/')}"] = File(
                file.data.replace(b"#!python", b"#!/usr/bin/env python", 1), True
            )
        else:
            files[f"{site}/{path}"] = file
        if path == f"{folder}/entry_points.txt":
            files |= {f"bin/{name}": launcher for name, launcher in scripts_in(file.text or "").items()}
    return files


def scripts_in(entry_points: str) -> dict[str, File]:
    parser = RawConfigParser(delimiters=("=",), strict=False)
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    parser.read_string(entry_points)
    sections = (parser[name] for name in ("console_scripts", "gui_scripts") if name in parser)
    return {posixpath.basename(name): _launcher(target) for section in sections for name, target in section.items()}


def _launcher(target: str) -> File:
    module, _, function = target.partition("[")[0].replace(" ", "").partition(":")
    return text_file(
        f"#!/usr/bin/env python\nimport sys\n\nfrom {module} import {function.partition('.')[0]}\n\n"
        f'if __name__ == "__main__":\n    sys.exit({function}())\n'
    )
