"""Reads the jobs of a project's CI files, for GitHub Actions and GitLab CI. Nothing here runs or fetches anything.

Only literal values are given. A variable that depends on a secret, or on anything else outside the file, is left out.
"""

import contextlib
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from devteam.environment.manifests import MALFORMED, joined, text_at
from devteam.sandbox.protocol import Files, Service

GITLAB_FILE = ".gitlab-ci.yml"
_GITHUB_FILE = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_EXPRESSION = re.compile(r"\$\{\{\s*(.*?)\s*\}\}")
_SERVICE_PORT = re.compile(r"\$\{\{\s*job\.services\.[\w-]+\.ports\[['\"]?(\d+)['\"]?\]\s*\}\}")
_SHELL_VARIABLE = re.compile(r"\$\{(\w+)\}|\$(\w+)")
_HEALTH_OPTION = re.compile(r"""--health-cmd[= ]\s*((?:"(?:\\.|[^"\\])*"|'[^']*'|[^\s"'])+)""")


@dataclass(frozen=True)
class Step:
    """Either `run` or `uses` is set. An expression whose value is unknown stays in `run` as `${{ ... }}`."""

    run: str = ""
    folder: str = ""  # Where it runs, relative to the repository's root.
    variables: Mapping[str, str] = field(default_factory=dict)  # With those of the job and of the file.
    uses: str = ""  # An action, such as `actions/setup-python@v5`.
    inputs: Mapping[str, str] = field(default_factory=dict)  # The action's `with`.
    runs: bool = True  # False if its `if` is known to fail for the matrix's first values.


@dataclass(frozen=True)
class Job:
    """A job with a matrix is given once, with the first value of each of the matrix's keys."""

    file: str
    name: str
    steps: tuple[Step, ...]
    services: tuple[Service, ...] = ()
    image: str = ""  # The container in which the steps run, if the job names one.


class _TextLoader(yaml.SafeLoader):
    """Keeps each scalar as it was written, so that `3.10` is no number and `on` no boolean. Merge keys still work."""


_TextLoader.yaml_implicit_resolvers = {}
_TextLoader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"^<<$"), ["<"])
_TextLoader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(~|null|)$"), ["~", "n", ""])
_TextLoader.add_multi_constructor("!", lambda loader, suffix, node: None)


def jobs_of(files: Files) -> list[Job]:
    """The jobs of the whole repository. A file or a job that cannot be understood gives none."""
    jobs = []
    for path in sorted(path for path in files if path == GITLAB_FILE or _GITHUB_FILE.fullmatch(path)):
        document = yaml_mapping(text_at(files, "", path))
        is_gitlab = path == GITLAB_FILE
        for name in document if is_gitlab else _mapping(document.get("jobs")):
            with contextlib.suppress(*MALFORMED):
                job = _gitlab_job(document, name) if is_gitlab else _github_job(path, document, name)
                if job.steps:
                    jobs.append(job)
    return jobs


def yaml_mapping(text: str) -> dict[str, Any]:
    """The last document of a YAML file, with scalars as text. It is empty if the file holds no mapping."""
    try:
        return _mapping(list(yaml.load_all(text, _TextLoader))[-1])
    except (yaml.YAMLError, *MALFORMED):
        return {}


def words_of(command: str | list[str] | None) -> tuple[str, ...]:
    """A container's command, which files give as a list or as one line."""
    return tuple(shlex.split(command) if isinstance(command, str) else _texts(command))


def ports_of(entries: list[Any] | None) -> dict[int, int]:
    """The service's own port for each published one: `127.0.0.1:5433:5432` gives `{5433: 5432}`."""
    ports = {}
    for entry in entries or []:
        text = f"{entry.get('published')}:{entry.get('target')}" if isinstance(entry, dict) else entry
        published, _, own = text.removesuffix("/tcp").rpartition(":")
        published = published.rpartition(":")[2]
        if own.isdecimal():
            ports[int(published if published.isdecimal() and int(published) else own)] = int(own)
    return ports


def _github_job(path: str, workflow: dict[str, Any], name: str) -> Job:
    job = workflow["jobs"][name]
    known = {f"matrix.{key}": value for key, value in _first_of_matrix(job).items()} | {"github.workspace": "."}
    container = job.get("container") or {}
    container = {"image": container} if isinstance(container, str) else container
    variables: dict[str, str] = {}
    folder = ""
    for scope in (workflow, container, job):
        variables = _overlay(variables, scope.get("env"), known)
        known |= {f"env.{key}": value for key, value in variables.items()}
        folder = _mapping(_mapping(scope.get("defaults")).get("run")).get("working-directory") or folder

    steps = []
    for step in job.get("steps") or []:
        own = _overlay(variables, step.get("env"), known)
        known_here = known | {f"env.{key}": value for key, value in own.items()}
        place = joined("", _fill(step.get("working-directory") or folder, known_here))
        inputs = _overlay({}, step.get("with"), known_here)
        runs = _may_hold(step.get("if") or "", known_here)
        steps.append(Step(_fill(step.get("run") or "", known_here), place, own, step.get("uses") or "", inputs, runs))
    services = [_github_service(key, entry, known) for key, entry in _mapping(job.get("services")).items()]
    image = _fill(container.get("image") or "", known)
    return Job(path, name, tuple(steps), tuple(service for service in services if service.image), image)


def _github_service(name: str, entry: dict[str, Any] | str, known: Mapping[str, str]) -> Service:
    entry = {"image": entry} if isinstance(entry, str) else entry
    health = _HEALTH_OPTION.search(_fill(entry.get("options") or "", known))
    return Service(
        name=name,
        image=_fill(entry.get("image") or "", known),
        command=tuple(_fill(word, known) for word in words_of(entry.get("command"))),
        variables=_overlay({}, entry.get("env"), known),
        ports=ports_of([_fill(port, known) for port in _texts(entry.get("ports"))]),
        health_check=shlex.split(health[1])[0] if health and "${{" not in health[1] else "",
    )


def _first_of_matrix(job: dict[str, Any]) -> dict[str, str]:
    matrix = _mapping(_mapping(job.get("strategy")).get("matrix"))
    lists = {key: values for key, values in matrix.items() if isinstance(values, list) and values}
    chosen = {key: values[0] for key, values in lists.items() if key not in ("include", "exclude")}
    for extra in lists.get("include", []):
        if all(chosen.get(key, value) == value for key, value in extra.items()):
            chosen |= extra
    nested = {f"{key}.{inner}": value for key in chosen for inner, value in _mapping(chosen[key]).items()}
    return {key: value for key, value in (chosen | nested).items() if isinstance(value, str)}


def _may_hold(condition: str, known: Mapping[str, str]) -> bool:
    """Only a single comparison with a known value is understood."""
    condition = _EXPRESSION.sub(r"\1", condition).strip()
    if (found := re.fullmatch(r"([\w.-]+) *(==|!=) *'([^']*)'", condition)) and found[1] in known:
        return (known[found[1]] == found[3]) == (found[2] == "==")
    if (found := re.fullmatch(r"startsWith\(([\w.-]+), *'([^']*)'\)", condition)) and found[1] in known:
        return known[found[1]].startswith(found[2])
    return condition != "false"


def _fill(text: str, known: Mapping[str, str]) -> str:
    # A port that GitHub would pick at random is the service's own port here.
    return _EXPRESSION.sub(lambda found: known.get(found[1], found[0]), _SERVICE_PORT.sub(r"\1", text))


def _overlay(outer: Mapping[str, str], inner: object, known: Mapping[str, str]) -> dict[str, str]:
    """The literal variables of an inner scope, over those of an outer one."""
    filled = {key: _fill(value, known) for key, value in _mapping(inner).items() if isinstance(value, str)}
    return {key: value for key, value in {**outer, **filled}.items() if "${{" not in value}


def _gitlab_job(pipeline: dict[str, Any], name: str) -> Job:
    defaults = {key: pipeline.get(key) for key in ("image", "services", "before_script")}
    job = defaults | _mapping(pipeline.get("default")) | _extended(pipeline, name)
    if name.startswith(".") or "script" not in job:
        return Job(GITLAB_FILE, name, ())
    variables = _gitlab_variables(_mapping(pipeline.get("variables")) | _mapping(job.get("variables")))
    folder, steps = "", []
    for line in _texts(job.get("before_script")) + _texts(job["script"]):
        # All lines run in one shell, so a `cd` lasts.
        if moved := re.fullmatch(r"cd ([\w./-]+)", line.strip()):
            folder = joined(folder, moved[1])
        else:
            steps.append(Step(line, folder, variables))
    services = tuple(_gitlab_service(entry, variables) for entry in job.get("services") or [])
    image = job.get("image") or ""
    image = _expand(image if isinstance(image, str) else image["name"], variables)
    return Job(GITLAB_FILE, name, tuple(steps), services, image)


def _gitlab_service(entry: dict[str, Any] | str, variables: Mapping[str, str]) -> Service:
    """GitLab gives a service the job's variables, and names it after its image."""
    entry = {"name": entry} if isinstance(entry, str) else entry
    image = _expand(entry["name"], variables)
    names = [*re.findall(r"[^\s,]+", entry.get("alias") or ""), re.sub(r"[:@][^/]*$", "", image).replace("/", "-")]
    own = _gitlab_variables({**variables, **_mapping(entry.get("variables"))})
    return Service(names[0], image, words_of(entry.get("command")), own, aliases=tuple(names[1:]))


def _extended(pipeline: dict[str, Any], name: str) -> dict[str, Any]:
    """A job over the jobs that it `extends`."""
    job = _mapping(pipeline.get(name))
    others = {key: value for key, value in pipeline.items() if key != name}
    merged: dict[str, Any] = {}
    for layer in [*(_extended(others, parent) for parent in _texts(job.get("extends"))), job]:
        variables = _mapping(merged.get("variables")) | _mapping(layer.get("variables"))
        merged = merged | layer | {"variables": variables}
    return merged


def _gitlab_variables(declared: Mapping[str, Any]) -> dict[str, str]:
    values = {key: value.get("value") if isinstance(value, dict) else value for key, value in declared.items()}
    texts = {key: value for key, value in values.items() if isinstance(value, str)}
    expanded = {key: _expand(value, texts) for key, value in texts.items()}
    return {key: value for key, value in expanded.items() if not _SHELL_VARIABLE.search(value)}


def _expand(text: str, variables: Mapping[str, str]) -> str:
    return _SHELL_VARIABLE.sub(lambda found: variables.get(found[1] or found[2], found[0]), text)


def _mapping(value: object) -> dict[str, Any]:
    return {key: item for key, item in value.items() if isinstance(key, str)} if isinstance(value, dict) else {}


def _texts(value: object, depth: int = 2) -> list[str]:
    """One text, or those of a list. YAML anchors nest lists, and the depth keeps them from multiplying without end."""
    if isinstance(value, list) and depth:
        return [text for item in value for text in _texts(item, depth - 1)]
    return [value] if isinstance(value, str) else []
