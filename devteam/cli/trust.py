import os
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from devteam.cli.output import say
from devteam.core.errors import UsageError
from devteam.core.settings import SETTINGS_FILE
from devteam.core.text import document_text, read_text
from devteam.core.trust import Sensitive, grant, is_tracked, leaves, module_values, sensitive_values
from devteam.core.trust import revoke as forget
from devteam.storage.folder import FOLDER_NAME, RunFolder
from devteam.team.calls import calls_in, find_module
from devteam.team.files import is_shipped, parse_yaml

Found = Iterator[tuple[Path, list[Sensitive]]]  # Files, each with its values that need trust.
# A file with none of these keys, outside `roles/`, belongs to another tool.
_OWN_KEYS = {"extends", "roles", "chain", "role", "world", "teams"}
_SKIPPED_FOLDERS = (".git", ".venv", "node_modules")


def trust(
    path: Annotated[Path, Argument(metavar="DIR", help="A project's folder, or one of its files.")] = Path(),
    base: Annotated[
        str | None, Option(metavar="REF", help="Trust the files as this branch has them, which a review reads.")
    ] = None,
    revoke: Annotated[bool, Option("--revoke", help="Take the trust back.")] = False,
) -> None:
    """Let a project's files set endpoints, keys and the like. It prints the values, and holds until one changes."""
    path = path.expanduser()
    if revoke:
        say("\n".join(f"No longer trusted: {place}" for place in forget(path)) or f"Nothing in {path} was trusted.")
        return
    if not (base or path.exists()):
        raise UsageError(f"There is no folder or file {path}.")
    found = {place: values for place, values in (_in_branch(path, base) if base else _on_disk(path)) if values}
    for place, values in found.items():
        grant(place, values)
        say("\n  ".join([f"Trusted {place}", *(str(one) for one in values if one.value is not None)]))
    say("To take this back, add --revoke." if found else f"Nothing in {path} needs trust.")


def _on_disk(path: Path) -> Found:
    if not path.is_dir():
        yield from _in_file(path) if path.suffix != ".py" else [(path, module_values(path.read_bytes()))]
        return
    for folder, inner, names in os.walk(path):
        inner[:] = sorted(name for name in inner if name not in _SKIPPED_FOLDERS)
        for file in [Path(folder, name) for name in sorted(names)]:
            is_run = file.match(f"{FOLDER_NAME}/run.json") and is_tracked(file)
            if is_run or (_is_configuration(file) and file.is_file() and not is_shipped(file)):
                with suppress(UsageError):  # No run could use a file that cannot be read.
                    yield from _in_file(file, may_be_foreign=not is_run)


def _in_file(file: Path, may_be_foreign: bool = False) -> Found:
    if file.name == "run.json":
        from devteam.workflow.record import RunRecord

        record = RunFolder(file.parent.parent, file.parent).read("run", RunRecord)
        yield file, record.sensitive_values(file.parent)
        modules = [Path(step.file or "") for step in calls_in(record.team)]
        yield from ((module, module_values(module.read_bytes())) for module in modules if module.is_file())
        return
    document = _parsed(read_text(file), file)
    if may_be_foreign and _is_foreign(file, document):
        return
    values = sensitive_values(document, file.parent)
    yield file, values
    everything = dict(leaves(document))
    for call in [value for value in values if value.name == "call"]:
        given = everything.get(call.key.removesuffix("call") + "file")
        if module := find_module(str(call.value), given and str(given), [file]):
            yield module, module_values(module.read_bytes())


def _in_branch(path: Path, base: str) -> Found:
    from devteam.workspace.repository import Repository

    repository = Repository(next(folder for folder in (path, *path.absolute().parents) if folder.is_dir()))
    if not (commit := repository.resolve(base)):
        raise UsageError(f"--base {base} is not a commit of this repository. Check the name, or fetch it.")
    for name, file in repository.files(commit).items():
        if (place := repository.root / name) == path.resolve() and name.endswith(".py"):
            yield place, module_values(file.data)
        elif _is_configuration(place) and place.is_relative_to(path.resolve()):
            with suppress(UsageError):
                document = _parsed(document_text(file.data, name), place)
                if place == path.resolve() or not _is_foreign(place, document):
                    yield place, sensitive_values(document, place.parent)


def _is_configuration(file: Path) -> bool:
    return file.name == SETTINGS_FILE or file.suffix in (".yaml", ".yml")


def _is_foreign(file: Path, document: dict[str, Any]) -> bool:
    return not (file.name == SETTINGS_FILE or file.absolute().parent.name == "roles" or _OWN_KEYS & document.keys())


def _parsed(text: str, file: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(text) if file.name == SETTINGS_FILE else parse_yaml(text, file)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file} cannot be read: {error}.") from error
    return document if isinstance(document, dict) else {}
