"""Services beside the Docker sandbox. Each has a container of its own, and shares the sandbox's loopback network."""

import re
import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from docker import DockerClient
from docker.credentials.errors import StoreError
from docker.errors import APIError, DockerException
from docker.types import Ulimit

from devteam.core.errors import Unavailable
from devteam.core.settings import Settings
from devteam.sandbox.engine import Container, has_image
from devteam.sandbox.protocol import Outcome, Service
from devteam.storage.event_log import EventLog

READY_SECONDS = 180.0
_COMMAND_SECONDS, _POLL_SECONDS = 60, 0.1
_FORWARDER = Path(__file__).with_name("forward_ports.py")
# The official entry points start as root, give the data folder to the server's user, and give up their rights.
_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETPCAP", "SETUID"]
_HOST_NAME = "sandbox"
_LEAST_MEMORY_MB, _PROCESSES = 1024, 1024
_LOG, _ENDED = "/dev/shm/devteam-log", "/dev/shm/devteam-ended"
_START = f": >{_LOG}; chmod 666 {_LOG}; ({{command}}; echo $? >{_ENDED}) >>{_LOG} 2>&1 &"
_LOOK = f"tail -c 1500 {_LOG} >&2; cat /proc/net/tcp /proc/net/tcp6 2>/dev/null; [ ! -e {_ENDED} ]"
# A temporary server that sets a database up listens on no port, or only on 127.0.0.1.
_LISTENING_ON_ALL_ADDRESSES = re.compile(r": 0+:([0-9A-F]{4}) 0+:0000 0A ")


@dataclass
class _Running:
    service: Service
    container: Container
    ports: set[int]


@dataclass
class ServiceGroup:
    """The services of one sandbox. `problems` says, by name, why a service is left out."""

    client: DockerClient
    settings: Settings
    log: EventLog
    labels: Mapping[str, str]
    wanted: Sequence[Service] = ()
    problems: dict[str, str] = field(default_factory=dict)
    _running: dict[str, _Running] = field(default_factory=dict)
    _has_started: bool = False
    _connections: str = ""  # How many the network had accepted when the services were ready.
    _forwarding_in: Container | None = None

    @property
    def naming(self) -> dict[str, Any]:
        """The options of the sandbox's container that make names resolve. Some servers look their own host up."""
        names = [name for service in self.wanted for name in (service.name, *service.aliases)]
        hosts = dict.fromkeys([_HOST_NAME, *names], "127.0.0.1")
        return {"hostname": _HOST_NAME, "extra_hosts": hosts} if names else {}

    def start(self, sandbox: Container, tools_user: str) -> None:
        """A service that fails at its first start is left out. One that fails later is a fault of the machine."""
        if self._running:
            return
        for service in self.wanted:  # All are launched before any is awaited, so that they start side by side.
            if service.name not in self.problems:
                try:
                    self._running[service.name] = self._launch(service, sandbox)
                except (Unavailable, APIError) as problem:
                    self._leave_out(service, problem)
        deadline = time.monotonic() + READY_SECONDS
        for running in list(self._running.values()):
            try:
                _await_ready(running, deadline)
            except (Unavailable, APIError) as problem:
                self._leave_out(running.service, problem)
        self._has_started = True
        if self._running:
            self._forward_ports(sandbox, tools_user)
            self._connections = self._count_connections()

    def run(self, name: str, command: str, seconds: float, variables: Mapping[str, str], data: bytes) -> Outcome:
        if name not in self._running or self._running[name].container.is_removed:
            return Outcome(127, "", f"The service {name} does not run.")
        self._connections = ""  # The command can reach the server through a Unix socket.
        command = f"head -c {len(data)} | {{ {command}\n}}"
        return self._running[name].container.execute(command, "", seconds, variables=variables, data=data)

    def remove_if_used(self) -> None:
        """Services to which nothing has connected are still fresh, and starting one takes seconds."""
        if self._running and not (self._connections and self._connections == self._count_connections()):
            self.remove()

    def remove(self) -> None:
        while self._running:
            self._running.popitem()[1].container.remove()

    def _leave_out(self, service: Service, problem: Unavailable | APIError) -> None:
        cause = f"cannot be started: {problem.explanation}" if isinstance(problem, APIError) else problem
        sentence = f"The service {service.name} ({service.image}) {cause}"
        if self._has_started:
            self.remove()
            raise Unavailable(sentence) from problem
        self.problems[service.name] = sentence
        if running := self._running.pop(service.name, None):
            running.container.remove()

    def _launch(self, service: Service, sandbox: Container) -> _Running:
        image = self._image_config(service.image)
        exposed = {int(port.partition("/")[0]) for port in image.get("ExposedPorts") or () if port.endswith("/tcp")}
        ports = set(service.ports.values()) or exposed
        for other in self._running.values():
            if shared := ports & other.ports:
                raise Unavailable(f"needs port {min(shared)}, which {other.service.name} has. Give it another one.")
        if not (ports or service.health_check):
            raise Unavailable("has no port and no health check, so nothing tells when it is ready.")
        memory = max(self.settings.memory_mb, _LEAST_MEMORY_MB)
        container = Container(
            self.client,
            service.image,
            environment=dict(service.variables),
            labels=dict(self.labels),
            network_mode=f"container:{sandbox.handle.id}",
            cap_drop=["ALL"],
            cap_add=_CAPABILITIES,
            mem_limit=f"{memory}m",
            memswap_limit=f"{memory}m",
            shm_size=f"{memory // 4}m",
            pids_limit=_PROCESSES,
            ulimits=[Ulimit(name="fsize", soft=memory << 20, hard=memory << 20), Ulimit(name="core", soft=0, hard=0)],
            tmpfs=dict.fromkeys(image.get("Volumes") or (), f"exec,mode=1777,size={memory}m"),
        )
        words = [*(image.get("Entrypoint") or ()), *(service.command or image.get("Cmd") or ())]
        try:
            start = _START.format(command=shlex.join(words) or "false")
            outcome = container.execute(start, "", _COMMAND_SECONDS, folder=image.get("WorkingDir") or "/")
        except APIError as error:
            outcome = Outcome(126, "", str(error.explanation))
        if outcome.exit_code:
            container.remove()
            raise Unavailable(f"cannot be started. Its image needs sh, cat and tail.\n{outcome.ending}")
        return _Running(service, container, ports)

    def _image_config(self, name: str) -> dict[str, Any]:
        try:
            if not has_image(self.client, name, self.settings):
                self.log.announce(f"Pulling the image {name}.")
                self.client.images.pull(name)
            return dict(self.client.images.get(name).attrs["Config"])
        except (DockerException, StoreError) as error:
            cause = str(getattr(error, "explanation", None) or error).strip().rstrip(".")
            raise Unavailable(f"is missing, as its image could not be had: {cause}.") from error

    def _forward_ports(self, sandbox: Container, user: str) -> None:
        """The forwarder is the tools' user's, so it outlives each load."""
        own = {port for running in self._running.values() for port in running.ports}
        published = {outer: inner for one in self._running.values() for outer, inner in one.service.ports.items()}
        pairs = [f"{outer}:{inner}" for outer, inner in published.items() if outer not in own]
        if pairs and sandbox is not self._forwarding_in:
            self._forwarding_in = sandbox
            command = shlex.join(["python", "-I", "-S", "-c", _FORWARDER.read_text("utf-8"), *pairs])
            if sandbox.execute(f"{command} >/dev/null 2>&1", user, _COMMAND_SECONDS).exit_code:
                self.problems[""] = f"The ports {', '.join(pairs)} cannot be forwarded. That needs Python in the image."

    def _count_connections(self) -> str:
        """Empty if the count cannot be read, as when a service's container is gone."""
        container = next(iter(self._running.values())).container
        try:
            counters = container.execute("cat /proc/net/snmp", "", _COMMAND_SECONDS).stdout
        except DockerException:
            return ""
        rows = [line.split() for line in counters.splitlines() if line.startswith("Tcp:")]
        return dict(zip(*rows, strict=True)).get("PassiveOpens", "") if len(rows) == 2 else ""


def _await_ready(running: _Running, deadline: float) -> None:
    """A service is ready when one of its ports is open, and then its health check passes."""
    container, check = running.container, running.service.health_check
    while True:
        look = container.execute(_LOOK, "", _COMMAND_SECONDS)
        listening = {int(port, 16) for port in _LISTENING_ON_ALL_ADDRESSES.findall(look.stdout)}
        if look.exit_code:
            raise Unavailable(f"ended before it was ready. Its log ends:\n{look.stderr.strip()}")
        if running.ports and running.ports.isdisjoint(listening):
            reason = f"nothing listens on port {min(running.ports)} of all addresses"
        elif check and (health := container.execute(check, "", _COMMAND_SECONDS)).exit_code:
            reason = f"its health check `{check}` fails: {' '.join(health.ending.split())}"
        else:
            return
        if container.is_removed or time.monotonic() > deadline:
            raise Unavailable(f"did not get ready, as {reason}. Its log ends:\n{look.stderr.strip()}")
        time.sleep(_POLL_SECONDS)
