"""`devteam simulate`."""

from typing import Annotated, Any

from typer import Argument, Option

import devteam
from devteam.cli.options import MODEL, AsJson, Out, with_flags
from devteam.cli.summary import run_and_exit
from devteam.core.errors import UsageError
from devteam.team.yaml_reader import parse_yaml


@with_flags(*MODEL)
def simulate(
    world: Annotated[str, Argument(help="town, market, rehearsal, neighbourhood, or your own by name or file.")],
    out: Out = None,
    days: Annotated[int | None, Option(metavar="N", help="How long the world runs.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Fixes random draws, and sampling where the server allows.")] = 0,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Changes a key of the world's file. Repeatable.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Run a world of simulated people, and write its report."""

    def changes() -> dict[str, Any]:
        return dict(map(_change, settings or ())) | ({} if days is None else {"days": days})

    run_and_exit(
        lambda terminal: devteam.simulate(world, out=out, changes=changes(), seed=seed, on_event=terminal, **options),
        as_json,
    )


def _change(setting: str) -> tuple[str, Any]:
    """Reads KEY=VALUE. A value that is not valid YAML is taken as text."""
    key, equals, value = setting.partition("=")
    if not key.strip() or not equals:
        raise UsageError(f"--set {setting} should be KEY=VALUE, such as planning=false or policy.tax=0.1.")
    try:
        return key.strip(), parse_yaml(value, "--set")
    except UsageError:
        return key.strip(), value
