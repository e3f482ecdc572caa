"""A new app's `requirements.txt`, which must list what is installed and nothing that pip would fail on."""

from collections.abc import Sequence

from devteam.environment.manifests import text_at
from devteam.environment.packages import installable
from devteam.environment.python.needs import modules_of, name_of, requirement_in
from devteam.sandbox.protocol import Files
from devteam.workspace.source import app_sources, imported_modules

REQUIREMENTS_TXT = "requirements.txt"


def listed_packages(installed: Sequence[str], files: Files, users_files: Files) -> tuple[str, list[str]]:
    """The file's right text, and the packages that were taken out of it because no code imports them.

    A model may list a module of Python's own, or a package that it made up.
    """
    supplied = text_at(users_files, "", REQUIREMENTS_TXT).splitlines()
    sources = app_sources(files).values()
    imported = {module.partition(".")[0].lower() for text in sources for module in imported_modules(text)}
    present, kept, unused = {"pytest", *map(name_of, installed)}, list[str](), list[str]()
    for written in text_at(files, "", REQUIREMENTS_TXT).splitlines():
        line = written.strip()
        if not requirement_in(line) or line in supplied or name_of(line) in present:
            kept.append(written)
        elif installable([line], files):
            # A refused package that the code imports stays listed until the code does without it.
            (kept if modules_of(line) & imported else unused).append(line)
    listed = {name_of(line.strip()) for line in kept}
    kept += [line for line in installed if name_of(line) not in listed]
    return "".join(f"{line}\n" for line in kept), unused
