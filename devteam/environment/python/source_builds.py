"""Builds a wheel from a source package. That runs the package's code, so it happens in the sandbox, offline."""

import base64
import json
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.utils import parse_wheel_filename

from devteam.core.errors import NotPrepared
from devteam.core.settings import cache_folder
from devteam.core.text import printable, shorten, write_whole
from devteam.environment.network import users_variables
from devteam.environment.python.declared import declared_in
from devteam.environment.python.interpreter import Interpreter
from devteam.environment.python.needs import DEFAULT_BACKEND, requirement_in
from devteam.environment.python.source_index import Release
from devteam.environment.python.wheels import NoSuchWheel, NotBuilt, Wheels
from devteam.sandbox.protocol import File, Files, LayerBuilder, Sandbox, digest_of
from devteam.storage.event_log import EventLog

_SCRIPT = Path(__file__).with_name("inside") / "build_source.py"
_SECONDS, _OUTPUT_LIMIT = 900, 200_000_000
# Packages that name no build system are old, and many import pkg_resources, which later releases have dropped.
_DEFAULT_TOOLS = ["setuptools<80", "wheel"]
_COMPILER = "gcc g++ libc6-dev pkg-config"
# Official Python images have Python's headers, and Debian's own Python keeps them in a package.
_HEADERS = """$(python3 -c 'import os, sysconfig
os.path.exists(sysconfig.get_path("include") + "/Python.h") or print("python3-dev")')"""
# Debian's packages with the C libraries that common drivers need, both to be built and to run.
_LIBRARIES = {
    "psycopg2": "libpq-dev",
    "psycopg-c": "libpq-dev",
    "mysqlclient": "default-libmysqlclient-dev",
    "python-ldap": "libldap-dev libsasl2-dev",
}
_ERROR_LINE = re.compile(r"(?im)^.*\berror\b.*|^\w+Error\b.*")


@dataclass
class SourceBuilder:
    """`layer_key` is that of the sandbox's present layer, to which it returns after a build with a compiler."""

    sandbox: Sandbox
    python: Interpreter
    layer_key: str | None
    log: EventLog

    def build(self, release: Release, archive: bytes, folder: Path) -> None:
        """Puts the wheel into `folder`, from the cache if it was built before. Raises `NotBuilt` with the cause."""
        machine = (self.sandbox.name, self.python.version, self.python.machine, self.python.glibc)
        key = digest_of({release.filename: File(archive)}, machine, _SCRIPT.read_bytes())[:32]
        cached = cache_folder() / "environments" / "builds" / f"{key}.json"
        if not cached.exists():
            self.log.progress(f"building {release.name} {release.version}, which has no wheel")
            write_whole(cached, json.dumps(self._build(release, archive)))
        wheel = json.loads(cached.read_bytes())
        (folder / wheel["name"]).write_bytes(base64.b64decode(wheel["data"]))

    def add_libraries(self, names: Iterable[str], builder: LayerBuilder) -> None:
        """Gives a layer the C libraries that the wheels which were built for these packages are linked to."""
        if self.sandbox.name == "docker" and (packages := [_LIBRARIES[name] for name in names if name in _LIBRARIES]):
            _install_from_debian(" ".join(packages))(builder)

    def add_compiler(self, builder: LayerBuilder) -> None:
        """The project's own extension is built anew for each version of its code, so its compiler stays."""
        if self.sandbox.name == "docker":
            _install_from_debian(f"{_COMPILER} {_HEADERS}")(builder)

    def _build(self, release: Release, archive: bytes) -> dict[str, str]:
        source = {"source.zip" if release.filename.endswith(".zip") else "source.tar.gz": File(archive)}
        contents = self._run(source, "describe")
        try:
            return self._build_with_tools(release, source, contents["pyproject"])
        except NotBuilt:
            if not contents["has_c"] or self.sandbox.name != "docker":
                raise
        with self._compiler(_LIBRARIES.get(release.name, "")):
            return self._build_with_tools(release, source, contents["pyproject"])

    def _build_with_tools(self, release: Release, source: Files, pyproject: str) -> dict[str, str]:
        system = declared_in({"pyproject.toml": File(pyproject.encode())}).pyproject.get("build-system")
        system = system if isinstance(system, dict) else {}
        backend = [str(system.get("build-backend", DEFAULT_BACKEND)), *map(str, system.get("backend-path", []))]
        lines = list(system.get("requires", _DEFAULT_TOOLS))
        tools = self._tools(lines)
        if more := self._run({**source, **tools}, "requires", *backend)["requires"]:
            tools = self._tools([*lines, *more])
        wheel = self._run({**source, **tools}, "wheel", *backend)
        name = str(wheel.get("name"))
        with suppress(ValueError):  # The package's code chose the name, which must not stand in for another package.
            if re.fullmatch(r"[\w.+!-]+", name) and parse_wheel_filename(name)[:2] == (release.name, release.version):
                return {"name": name, "data": str(wheel["data"])}
        raise NotBuilt(f"Its build made {shorten(printable(name), 100)}, which is no wheel of that release")

    def _tools(self, lines: list[Any]) -> Files:
        """The files of the build requirements, which are only ever taken from wheels of the user's index."""
        requirements = [requirement_in(str(line)) for line in lines]
        if not all(requirements):
            raise NotBuilt("One of its build requirements is no package of the index")
        with tempfile.TemporaryDirectory() as scratch:
            try:
                Wheels(self.python, Path(scratch, "tools"), []).install([], list(map(str, requirements)))
            except NoSuchWheel as error:
                raise NotBuilt(f"Its build requirements cannot be had. {error.cause}") from error
            for folder in list(Path(scratch).rglob("__pycache__")):
                shutil.rmtree(folder)
            return {
                path.relative_to(scratch).as_posix(): File(path.read_bytes(), bool(path.stat().st_mode & 0o100))
                for path in Path(scratch).rglob("*")
                if path.is_file()
            }

    def _run(self, files: Files, *arguments: str) -> dict[str, Any]:
        self.sandbox.load(files)
        outcome = self.sandbox.run(
            f'PYTHONPATH="$PWD/tools" PATH="$PWD/tools/bin:$PATH" {shlex.quote(self.python.executable)} '
            f'"$DEVTEAM_TOOLS/checks/{_SCRIPT.name}" {shlex.join(arguments)}',
            _SECONDS,
            _OUTPUT_LIMIT,
        )
        if outcome.exceeded:
            raise NotBuilt(f"Its build {outcome.exceeded}")
        with suppress(ValueError):
            if not outcome.exit_code:
                return dict(json.loads(outcome.stdout))
        output = printable(outcome.stderr).strip()
        compilers = [line for line in _ERROR_LINE.findall(output) if re.search(r"\d: (fatal )?error: ", line)]
        last = (_ERROR_LINE.findall(output) or [output.rpartition("\n")[2] or "Its build quit"])[-1]
        raise NotBuilt(shorten((compilers[0] if compilers else last).strip(), 300))

    @contextmanager
    def _compiler(self, libraries: str) -> Iterator[None]:
        """The compiler has a layer of its own, so that the project's environment does not carry it."""
        packages = f"{_COMPILER} {libraries} {_HEADERS}"
        self.log.progress("fetching a C compiler")
        try:
            self.sandbox.use_layer(digest_of({}, packages), _install_from_debian(packages))
            yield
        finally:
            self.sandbox.use_layer(self.layer_key, _refuse_to_fill)


def _install_from_debian(packages: str) -> Callable[[LayerBuilder], None]:
    def install(builder: LayerBuilder) -> None:
        command = f"apt-get update && apt-get install -y --no-install-recommends {packages}"
        outcome = builder.run(f"{command} && apt-get clean", {}, users_variables("http_proxy"))
        if outcome.exit_code:
            raise NotPrepared(
                f"Cannot fetch the C compiler or a C library that a source package needs:\n{outcome.ending}\n"
                "Check the network, or give an --image that has the package."
            )

    return install


def _refuse_to_fill(_: LayerBuilder) -> None:
    raise NotPrepared("The environment's image was removed while it was in use. Start again.")
