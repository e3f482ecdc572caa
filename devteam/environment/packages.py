"""Which Python packages count as third-party ones that a team or a model may ask for."""

import sys
from collections.abc import Iterable
from pathlib import PurePosixPath

from packaging.utils import canonicalize_name

from devteam.core.settings import Settings
from devteam.environment.detect import detect
from devteam.environment.python.declared import declared_in
from devteam.environment.python.needs import requirement_in
from devteam.sandbox.protocol import Files
from devteam.team.schema import App


def runtime_packages(files: Files, folder: str = "") -> dict[str, str]:
    return installable(declared_in(files, folder).runtime, files)


def needed_packages(files: Files, folder: str) -> dict[str, str]:
    """The requirements that the project and its tests get, by name."""
    return installable(detect(files, folder).python.requirements, files) | runtime_packages(files, folder)


def declared_lines(files: Files, folder: str) -> set[str]:
    """Every requirement of the project, in any group."""
    declared = declared_in(files, folder)
    lines = [*needed_packages(files, folder).values(), *(line for group in declared.groups for line in group.lines)]
    return {str(requirement) for requirement in map(requirement_in, lines) if requirement}


def users_packages(app: App, settings: Settings, files: Files, folder: str = "") -> dict[str, str]:
    """The team's packages, and the project's unless an image of the user's brings them."""
    declared = {} if settings.image or app.image else runtime_packages(files, folder)
    return declared | installable(app.packages, files)


def installable(lines: Iterable[str], files: Files) -> dict[str, str]:
    """Requirements by name, without options, URLs, standard-library names and the app's own modules."""
    own = {
        canonicalize_name(PurePosixPath(p.removeprefix("src/")).parts[0].removesuffix(".py"))
        for p in files
        if p.endswith(".py")
    }
    never = own | {canonicalize_name(name) for name in (*sys.stdlib_module_names, "tk", "pytest", "python")}
    requirements: dict[str, str] = {}
    for requirement in filter(None, map(requirement_in, lines)):
        if (name := canonicalize_name(requirement.name)) not in never:
            requirements.setdefault(name, str(requirement))
    return requirements
