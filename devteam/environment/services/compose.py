"""Reads the services that tests need from a compose file, and the variables with which the project's own app runs."""

import posixpath
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from devteam.environment.manifests import MALFORMED, joined, text_at, upwards
from devteam.environment.services.kinds import FAKES, base_name, kind_of
from devteam.environment.services.variables import filled
from devteam.environment.workflows import ports_of, words_of, yaml_mapping
from devteam.sandbox.protocol import Files, Service

_SUBFOLDERS = ("", "tests", "test", "docker", "dev", ".devcontainer")
_STEMS = ("compose", "docker-compose")
# The variant for tests comes first. One for production is never read.
_VARIANTS = (".test", "-test", ".tests", ".ci", "", ".dev", "-dev", ".local", ".development")


@dataclass
class Compose:
    path: str = ""
    services: list[Service] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    gaps: list[str] = field(default_factory=list)


def read_compose(
    files: Files, folder: str, known: Mapping[str, str], paths: Sequence[str] = (), names: Collection[str] = ()
) -> Compose:
    """`paths` and `names` are the files and the services that CI names. `known` fills in `${NAME}`."""
    for group in [list(paths)] if paths else _usual_files(files, folder):
        entries = _merged_entries(files, group, known)
        wanted = [name for name in names if name in entries]
        for name in wanted:  # The list grows as it is read.
            wanted += [other for other in entries[name]["depends_on"] if other in entries and other not in wanted]
        compose = Compose(group[0])
        for name in wanted or entries:
            try:
                _add_service(compose, name, entries[name], known, is_named=name in wanted)
            except MALFORMED:
                compose.gaps.append(f"The service {name} of {compose.path} cannot be read, so it is left out.")
        if compose.services or compose.gaps:
            compose.variables |= _app_variables(entries, posixpath.dirname(group[0]), folder)
            return compose
    return Compose()


def _usual_files(files: Files, folder: str) -> list[list[str]]:
    """The groups of files that Compose would read together, with the nearest to the project first."""
    groups = []
    for place in (joined(parent, subfolder) for parent in upwards(folder) for subfolder in _SUBFOLDERS):
        for variant in _VARIANTS:
            if own := _compose_file(files, place, variant):
                # A variant may stand alone, or only add to the main file.
                main, override = _compose_file(files, place, ""), _compose_file(files, place, ".override")
                groups += [own, main + own] if variant else [own + override]
    return groups


def _compose_file(files: Files, place: str, variant: str) -> list[str]:
    paths = (joined(place, f"{stem}{variant}{suffix}") for stem in _STEMS for suffix in (".yaml", ".yml"))
    return [path for path in paths if path in files][:1]


def _merged_entries(files: Files, paths: Sequence[str], known: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """Each service's entry, with `environment` as filled-in values, and `ports` and `depends_on` as lists."""
    entries: dict[str, dict[str, Any]] = {}
    for path in paths:
        services = yaml_mapping(text_at(files, "", path)).get("services")
        for name, entry in services.items() if isinstance(services, dict) else ():
            with suppress(*MALFORMED):
                earlier = entries.get(name, {"environment": {}, "ports": [], "depends_on": []})
                lists = {key: [*earlier[key], *(entry.get(key) or ())] for key in ("ports", "depends_on")}
                environment = earlier["environment"] | _environment(entry.get("environment") or {}, known)
                entries[name] = earlier | entry | lists | {"environment": environment}
    return entries


def _environment(declared: list[str] | dict[str, str | None], known: Mapping[str, str]) -> dict[str, str]:
    if isinstance(declared, list):
        declared = {name: value if mark else None for name, mark, value in (line.partition("=") for line in declared)}
    # A bare name would take the host's value. Here it is filled in like `${NAME}`.
    texts = {name: f"${{{name}}}" if value is None else value for name, value in declared.items()}
    values = {name: filled(text, known, makes_up=True) for name, text in texts.items()}
    return {name: value for name, value in values.items() if value is not None}


def _add_service(compose: Compose, name: str, entry: dict[str, Any], known: Mapping[str, str], is_named: bool) -> None:
    def fill(text: str) -> str:
        return filled(text, known, makes_up=True) or ""

    image = filled(entry.get("image") or "", known) or entry.get("image") or ""
    kind = kind_of(image)
    if "build" in entry or not (kind or (is_named and FAKES.fullmatch(base_name(image)))):
        is_apps = "build" in entry and entry["depends_on"]
        if (is_named and not is_apps) or ("build" in entry and (kind or kind_of(name) or name in ("db", "database"))):
            compose.gaps.append(f"The service {name} of {compose.path} is built there or unknown, so it is left out.")
        return
    if entry.get("profiles") and not is_named and not any("test" in profile for profile in entry["profiles"]):
        return
    variables = entry["environment"]
    if kind and "env_file" in entry:  # That file is never read. Its sample stands in for it.
        variables = {key: value for key, value in known.items() if key.startswith(kind.prefixes)} | variables
    if kind and kind.open_login and not any(re.search("(POSTGRES|ROOT)_PASSWORD$", key) for key in variables):
        variables = dict([kind.open_login]) | variables
    ports = [port if isinstance(port, dict) else filled(port, known) or _own_port(port) for port in entry["ports"]]
    test = (entry.get("healthcheck") or {}).get("test") or ["NONE"]
    how, *words = ["CMD-SHELL", test] if isinstance(test, str) else test
    health_check = shlex.join(map(fill, words)) if how == "CMD" else fill(" ".join(words))
    aliases = tuple(fill(entry[key]) for key in ("container_name", "hostname") if entry.get(key))
    command = tuple(map(fill, words_of(entry.get("command"))))
    compose.services.append(Service(name, image, command, variables, ports_of(ports), health_check, aliases))
    if "docker-entrypoint-initdb.d" in str(entry.get("volumes")):
        compose.gaps.append(f"The service {name} lacks the set-up scripts that {compose.path} mounts into it.")
    if kind:  # An app often reads the variables that configure its database.
        compose.variables |= {key: value for key, value in variables.items() if key.startswith(kind.prefixes)}


def _own_port(entry: str) -> str:
    return entry.rpartition(":")[2]


def _app_variables(entries: Mapping[str, dict[str, Any]], place: str, folder: str) -> dict[str, str]:
    """The variables of the service that is built from the project's folder, or else from the nearest above it."""
    ranked = []
    for name, entry in entries.items():
        with suppress(*MALFORMED):
            build = entry["build"] if isinstance(entry["build"], dict) else {"context": entry["build"]}
            context = joined(place, build.get("context") or ".")
            homes = [posixpath.dirname(joined(context, build.get("dockerfile") or "Dockerfile")), context]
            depths = [len(home) for home in homes if home in upwards(folder)]
            if depths and not kind_of(name):
                ranked.append(((max(depths), "test" in name, bool(entry["depends_on"])), entry["environment"]))
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else {}
