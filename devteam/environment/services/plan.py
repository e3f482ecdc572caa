"""Works out the services, variables and migrations of a project's tests, from the settings and the project's files."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from devteam.core.settings import HOST_NAME, IMAGE_NAME, SETTINGS_FILE, ServiceSettings, Settings, unrunnable
from devteam.core.variables import is_allowed_variable
from devteam.environment.manifests import NODE_MANIFEST, OTHER_MANIFESTS, PYTHON_MANIFESTS, under
from devteam.environment.services.compose import Compose, read_compose
from devteam.environment.services.job import Migration, TestJob, test_job
from devteam.environment.services.kinds import KINDS, MYSQL, POSTGRES, REDIS, base_name, kind_of
from devteam.environment.services.started import started_services
from devteam.environment.services.variables import required_by_settings, sample_variables
from devteam.environment.workflows import ports_of
from devteam.sandbox.protocol import Files, Service

_STARTS_A_SERVER = re.compile(r"(?i)docker|compose|postgres|mysql|mariadb|redis|mongo|\b(make|just|task) ")
_COPIES_A_SAMPLE = re.compile(r"env[\w.]*\.(example|sample|template)|(example|sample)\.env")
_LEADS_TO_A_SERVER = re.compile(rf"(?i)(^|_)({'|'.join(kind.variables for kind in KINDS)})(_|$)")
# A sample or a compose file sets these for running the app. A test runner has values of its own for them.
_FOR_RUNNING_THE_APP = {"NODE_ENV", "DJANGO_SETTINGS_MODULE", "DJANGO_CONFIGURATION", "PORT", "CI"}
_LISTS_PACKAGES = (*PYTHON_MANIFESTS, NODE_MANIFEST, *OTHER_MANIFESTS, ".txt", ".in")


@dataclass(frozen=True)
class ServicePlan:
    """`source` is the file that names the services. `origins` says where each variable comes from."""

    services: Sequence[Service] = ()
    source: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)
    origins: Mapping[str, str] = field(default_factory=dict)
    guessed: Collection[str] = ()  # The variables that neither CI nor the settings give.
    migrations: Sequence[Migration] = ()
    gaps: Sequence[str] = ()
    ignored: Sequence[str] = ()  # The names of the project's variables that the tests do not get.

    def variables_without(self, missing: Collection[str]) -> dict[str, str]:
        """Drops the guessed addresses of services that could not start, as the tests may have defaults that work."""
        kinds = [kind_of(service.image) for service in self.services if service.name in missing]
        pattern = "|".join(kind.variables for kind in kinds if kind)
        dropped = {name for name in self.guessed if pattern and re.search(rf"(?i)(^|_)({pattern})(_|$)", name)}
        return {name: value for name, value in self.variables.items() if name not in dropped}

    def describe(self) -> list[tuple[str, str]]:
        """A label and a line for each thing that the tests get. No variable's value is shown."""
        rows = []
        for service in self.services:
            ports = f" on port {', '.join(map(str, service.ports))}" if service.ports else ""
            rows.append(("service", f"{service.name}, {service.image}{ports} (from {self.source})"))
        rows += [("migrate", f"{one.command} < {one.input_file}".removesuffix(" < ")) for one in self.migrations]
        for origin in dict.fromkeys(self.origins.values()):
            names = sorted(name for name in self.origins if self.origins[name] == origin)
            rows.append(("env", f"{', '.join(names)} (from {origin})"))
        if self.ignored:
            rows.append(("env", f"without {', '.join(self.ignored)}, which would steer the sandbox or a test runner"))
        return rows


def plan_services(files: Files, folder: str, settings: Settings) -> ServicePlan:
    """`files` must be the user's own, and no secrets. Nothing is run, and no variable of this machine is read."""
    job, samples = test_job(files, folder), sample_variables(files, folder)
    from_ci, compose = job.test.variables if job else {}, Compose()
    if settings.services is not None:
        found, source = [_configured(name, one) for name, one in settings.services.items()], SETTINGS_FILE
    elif job and (of_ci := [*job.job.services, *started_services(job)]):
        found, source = [one for one in of_ci if base_name(one.image) != "docker"], job.job.file
    else:
        compose = _from_compose(files, folder, job, {**samples, **from_ci})
        found, source = compose.services, compose.path
    services, gaps = _startable(found, source)

    # Unless these servers are the sample's own, its addresses would lead tests away from defaults that work.
    if not (compose.services or settings.services or (job and services and _COPIES_A_SAMPLE.search(job.text))):
        samples = {name: value for name, value in samples.items() if not _LEADS_TO_A_SERVER.search(name)}
    layers = [
        ("a settings class", required_by_settings(files, folder) if compose.services else {}),
        ("a sample file", {name: samples[name] for name in samples.keys() - _FOR_RUNNING_THE_APP}),
        (compose.path, {name: value for name, value in compose.variables.items() if name not in _FOR_RUNNING_THE_APP}),
        (job.job.file if job else "", from_ci),
        (SETTINGS_FILE, settings.test_variables),
    ]
    given = {name: (origin, value) for origin, layer in layers for name, value in sorted(layer.items())}
    taken = {name: pair for name, pair in given.items() if is_allowed_variable(name) and not unrunnable(pair[1])}
    return ServicePlan(
        services,
        source,
        variables={name: value for name, (_, value) in taken.items()},
        origins={name: origin for name, (origin, _) in taken.items()},
        guessed=taken.keys() - from_ci.keys() - settings.test_variables.keys(),
        migrations=job.migrations(files, services) if job and services else (),
        gaps=compose.gaps + gaps,
        ignored=sorted(given.keys() - taken.keys()),
    )


def _configured(name: str, settings: ServiceSettings) -> Service:
    ports = ports_of(list(map(str, settings.ports)))
    return Service(name, settings.image, tuple(settings.command), settings.variables, ports, settings.health_check)


def _from_compose(files: Files, folder: str, job: TestJob | None, known: Mapping[str, str]) -> Compose:
    """Takes the services that CI starts by name, or else those for which the project has a driver."""
    if job and not _STARTS_A_SERVER.search(" ".join([job.text, *job.test.variables.values()])):
        return Compose()  # The tests run without any.
    paths, names = job.compose_call() if job else ([], [])
    compose = read_compose(files, folder, known, [path for path in paths if path in files], names)
    if not compose.services or any(service.name in names for service in compose.services):
        return compose
    inner = set(under(folder, files))
    lists = [file for path, file in files.items() if path.removeprefix(f"{folder}/") in inner and _is_list(path)]
    packages = "\n".join(file.text or "" for file in lists)
    kinds = {service.name: kind_of(service.image) for service in compose.services}
    used = {name for name, kind in kinds.items() if kind and re.search(rf"(?i)\b({kind.drivers})\b", packages)}
    compose.services = [service for service in compose.services if service.name in used]
    return compose if used else Compose()


def _is_list(path: str) -> bool:
    return path.endswith(_LISTS_PACKAGES) and (not path.endswith((".txt", ".in")) or "requirements" in path)


def _startable(services: Sequence[Service], source: str) -> tuple[list[Service], list[str]]:
    """The services that can share one network, and a sentence on each of the others."""
    kept: list[Service] = []
    gaps = []
    # Where two want the same port, the one for tests gets it.
    for service in sorted(services, key=lambda service: "test" not in service.name):
        texts = [*service.command, *service.variables, *service.variables.values(), service.health_check]
        is_named = re.fullmatch(HOST_NAME, service.name) and re.fullmatch(IMAGE_NAME, service.image)
        if not is_named or any(map(unrunnable, texts)) or any(port >= 2**16 for port in service.ports):
            gaps.append(f"The service {service.name} ({service.image}) of {source} has a value that cannot be used.")
            continue
        if any(other.name == service.name for other in kept):
            gaps.append(f"{source} has two services named {service.name}, so {service.image} is left out.")
            continue
        aliases = tuple(alias for alias in service.aliases if re.fullmatch(HOST_NAME, alias))
        kept.append(replace(service, aliases=aliases))
    return _on_separate_ports(kept), gaps


def _on_separate_ports(services: list[Service]) -> list[Service]:
    """Of two servers of one kind, one that is published on another port is told to listen there."""
    moved = []
    for service in services:
        kind = kind_of(service.image)
        has_twin = any(other is not service and kind_of(other.image) is kind for other in services)
        published = [outer for outer, own in service.ports.items() if kind and own == kind.port != outer]
        if has_twin and published and kind in (POSTGRES, MYSQL, REDIS):
            port = published[0]
            variables = {**service.variables, "PGPORT": str(port)} if kind is POSTGRES else service.variables
            command = service.command if kind is POSTGRES else (*service.command, "--port", str(port))
            # Its health check could name the usual port.
            moved.append(replace(service, variables=variables, command=command, ports={port: port}, health_check=""))
        else:
            moved.append(service)
    return moved
