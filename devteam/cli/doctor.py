import sys
import uuid
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from devteam.cli.doctor_project import show_project
from devteam.cli.options import ENVIRONMENT, with_flags
from devteam.cli.output import say
from devteam.cli.progress import Terminal
from devteam.core.errors import DevteamError, Unavailable
from devteam.core.providers import AZURE
from devteam.core.schema import suggest
from devteam.core.secrets import Secrets
from devteam.core.settings import Settings, resolve_settings
from devteam.storage.event_log import EventLog


@with_flags("model", "base_url", "profile", *ENVIRONMENT)
def doctor(
    directory: Annotated[
        Path | None,
        typer.Argument(metavar="DIR", help="A git project, whose environment is prepared and tests are run."),
    ] = None,
    call: Annotated[bool, typer.Option("--call", help="Spend a few tokens to try replies, schemas and tools.")] = False,
    **options: Any,
) -> None:
    """Say what a build would use here, or how a project's tests run."""
    settings = resolve_settings(options)
    if directory:
        raise typer.Exit(max(show_project(directory.expanduser(), settings), _try_model(settings) if call else 0))
    parts: dict[str, Callable[[Settings], str]] = {"git": _git, "sandbox": _sandbox, "model": _model, "memory": _memory}
    say(f"ok       python   {sys.version.split()[0]}", "green")
    exit_code = _show({name: partial(examine, settings) for name, examine in parts.items()})
    raise typer.Exit(max(exit_code, _try_model(settings) if call else 0))


def _show(parts: Mapping[str, Callable[[], str]]) -> int:
    exit_code = 0
    for name, examine in parts.items():
        try:
            found, _, warning = examine().partition("\n")
            say(f"ok       {name:<8} {found}", "green")
            if warning:
                say(f"warning  {name:<8} {warning}", "yellow")
        except DevteamError as error:
            say(f"problem  {name:<8} {Secrets().redact(str(error))}", "red")
            exit_code = exit_code if name == "memory" else max(exit_code, error.exit_code)
    return exit_code


def _try_model(settings: Settings) -> int:
    from devteam.model.capabilities import CapabilityCheck
    from devteam.model.models import Models
    from devteam.team.schema import Role

    with ExitStack() as resources:
        first, *others = CapabilityCheck(Models(settings, _log(), resources), Role(prompt="")).parts.items()
        return _show(dict([first])) or _show(dict(others))  # Without replies, the rest would fail in the same way.


def _log() -> EventLog:
    return EventLog(None, Terminal(), Secrets())


def _git(_: Settings) -> str:
    from devteam.workspace.repository import git_program

    return git_program()


def _sandbox(settings: Settings) -> str:
    from devteam.sandbox.choose import open_sandbox
    from devteam.sandbox.docker import connect
    from devteam.sandbox.image import has_image, image_name

    if settings.sandbox != "process":
        try:
            with closing(connect()) as client:
                if not has_image(client, image := image_name(settings), settings):
                    return f"docker; the image {image} will be {'pulled' if settings.image else 'built'} on first use"
        except Unavailable:
            pass  # Opening the sandbox says what follows from that.
    with closing(open_sandbox(settings, uuid.uuid4().hex, _log())) as sandbox:
        sandbox.load({})
        outcome = sandbox.run("python --version", 60)
        return f"{sandbox.name}, with {'no Python' if outcome.exit_code else outcome.stdout.strip()}"


def _model(settings: Settings) -> str:
    from devteam.model.choice import local_name, profile_of
    from devteam.model.listing import listed_as, served_models
    from devteam.model.local.weights import describe
    from devteam.model.models import Models
    from devteam.model.routing import unused_keys
    from devteam.team.schema import Role

    role = Role(prompt="")
    profile = f"; profile {profile_of(settings, role)}"
    if (name := local_name(role, settings)) is not None:
        return f"embedded: {describe(name)}{profile}\n{'' if settings.model else unused_keys()}"
    with ExitStack() as resources:
        endpoint = Models(settings, _log(), resources).endpoint(role)
    # Azure lists the models that could be deployed, and not the deployments.
    served = {} if endpoint.provider is AZURE else served_models(endpoint)
    if not served:
        return f"{endpoint.describe()}{profile}\nThe server does not list its models. To try this one, give --call."
    if not (listed := listed_as(endpoint.model, served)):
        raise Unavailable(f"{endpoint.url} does not list {endpoint.model}. {suggest(endpoint.model, list(served))}")
    return endpoint.describe() + profile + (f"\nIt will be shut down on {served[listed]}." if served[listed] else "")


def _memory(_: Settings) -> str:
    from devteam.memory.store import Store
    from devteam.memory.stream import store_path

    if store_path().exists():
        Store(store_path()).close()
    return str(store_path())
