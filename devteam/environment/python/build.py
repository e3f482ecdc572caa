"""Installs the project itself. Its build backend runs in the sandbox, offline, and the result is cached."""

import base64
import json
import posixpath
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from devteam.core.settings import cache_folder
from devteam.core.text import write_whole
from devteam.environment.python.needs import LocalProject
from devteam.sandbox.protocol import File, Files, Sandbox, digest_of, inside
from devteam.storage.event_log import EventLog
from devteam.workspace.paths import is_runnable_test

_SCRIPT = Path(__file__).with_name("inside") / "build_project.py"
_SECONDS, _OUTPUT_LIMIT = 600, 200_000_000
_APP_FOLDER = b"<devteam: the app's folder>"  # It differs between sandboxes.
# The sandbox has no .git for these tools to take a version from.
_VERSION_VARIABLES = (
    "SETUPTOOLS_SCM_PRETEND_VERSION PDM_BUILD_SCM_VERSION POETRY_DYNAMIC_VERSIONING_BYPASS "
    "UV_DYNAMIC_VERSIONING_BYPASS PBR_VERSION"
)


@dataclass
class Installed:
    """`site_files` go into site-packages, and `generated` files into the project."""

    site_files: dict[str, File] = field(default_factory=dict)
    generated: dict[str, File] = field(default_factory=dict)
    error: str = ""


def install_projects(
    projects: list[LocalProject], files: Files, version: str, layer: str, sandbox: Sandbox, log: EventLog
) -> Installed:
    """The cache's key covers all files but the tests, since a build may read any of them."""
    installed, sources = Installed(), {path: file for path, file in files.items() if not is_runnable_test(path)}
    for project in projects:
        key = digest_of(sources, project, version, layer, sandbox.name, _SCRIPT.read_bytes())
        cached = cache_folder() / "environments" / "builds" / f"{key[:32]}.json"
        if not cached.exists():
            log.progress(f"installing {project.folder or 'the project'}")
            answer, error = _run(project, files, version, sandbox)
            if error:
                installed.error = f"{project.folder or 'The project'} could not be installed in the sandbox:\n{error}"
                continue
            cached.parent.mkdir(parents=True, exist_ok=True)
            write_whole(cached, answer)
        parts = json.loads(cached.read_bytes())
        installed.site_files |= _files(parts["installed"], sandbox)
        generated = _files(parts["generated"], sandbox)
        installed.generated |= inside(project.folder, generated) if project.folder else generated
    return installed


def wheel_contents(project: LocalProject, files: Files, version: str, sandbox: Sandbox) -> tuple[list[str], str]:
    """The files of the wheel that a user would install, and why none could be built."""
    answer, error = _run(project, files, version, sandbox, "wheel")
    return [] if error else list(json.loads(answer)["installed"]), error


def _run(
    project: LocalProject, files: Files, version: str, sandbox: Sandbox, form: str = "editable"
) -> tuple[str, str]:
    """Returns the JSON that the build script prints, or else why it failed."""
    sandbox.load(files)
    variables = " ".join(f"{name}={shlex.quote(version)}" for name in _VERSION_VARIABLES.split())
    arguments = shlex.join([form, _APP_FOLDER.decode(), f"./{project.folder}", project.backend, *project.backend_path])
    outcome = sandbox.run(
        f'{variables} PYTHONPATH="$DEVTEAM_LAYER/build" PATH="$DEVTEAM_LAYER/build/bin:$PATH" '
        f'python "$DEVTEAM_TOOLS/checks/{_SCRIPT.name}" {arguments}',
        _SECONDS,
        _OUTPUT_LIMIT,
    )
    if outcome.exit_code or not outcome.stdout.startswith('{"installed"'):
        return "", f"It {outcome.exceeded}." if outcome.exceeded else outcome.stderr.strip()[-600:] or "It quit."
    return outcome.stdout, ""


def _files(encoded: dict[str, str], sandbox: Sandbox) -> dict[str, File]:
    files = {}
    for path, text in encoded.items():
        if posixpath.normpath(path) == path and not path.startswith(("/", "..")):
            data = base64.b64decode(text).replace(_APP_FOLDER, sandbox.app_folder.encode())
            files[path] = File(data, executable=data.startswith((b"#!", b"\x7fELF")))
    return files
