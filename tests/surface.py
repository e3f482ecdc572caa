"""The public surface as lines, so that a release's can be kept. Run: python -m tests.surface > FILE"""

import inspect
from pathlib import Path

import typer
import yaml

import devteam
from devteam.cli import app
from devteam.core import events, result
from devteam.core.settings import VARIABLES, Options, Settings
from devteam.experiments.results import Row
from devteam.experiments.schema import Experiment
from devteam.team.files import SHIPPED, named_files
from devteam.team.messages import VARIABLES as PROMPT_VARIABLES
from devteam.team.messages import variables_in
from devteam.web.documents import Library
from devteam.web.server import application
from tests.reference import SUITE_PARTS, TEAM_PARTS, WORLD_PARTS, commands


def _python():
    for name in devteam.__all__:
        yield f"devteam.{name}"
        parameters = inspect.signature(getattr(devteam, name)).parameters.values() if name.islower() else ()
        for position, parameter in enumerate(parameters):
            place = f" at {position}" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
            yield f"devteam.{name}({parameter.replace(annotation=parameter.empty)}){place}"
    yield from (f"option {name}" for name in Options.__annotations__)


def _command_line():
    for name, command in commands(typer.main.get_command(app)):
        yield name
        for parameter in command.params:
            yield from (f"{name} {spelling}" for spelling in parameter.opts + parameter.secondary_opts)
    yield from (f"variable {variable} sets {key}" for key, variable in VARIABLES.items())


def _fields():
    outputs = [kind for module in (result, events) for kind in vars(module).values() if hasattr(kind, "model_fields")]
    models = {kind.__name__: kind for kind in (*outputs, Settings, Experiment, Row)} | TEAM_PARTS | WORLD_PARTS
    models |= SUITE_PARTS
    for title, model in models.items():
        yield from (f"{title}: {field.alias or name}" for name, field in model.model_fields.items())


def _files():
    for folder in ("", "teams", "worlds"):
        yield from (f"shipped {folder or 'file'} {name}" for name in named_files(folder))
    yield from (f"prompt variable {name}" for name in PROMPT_VARIABLES)
    documents = [(path, yaml.safe_load(path.read_bytes())) for path in SHIPPED.rglob("*.yaml")]
    for path, document in documents:
        prompts = document if "prompts" in (path.stem, path.parent.name) else document.get("prompts", {})
        for name, template in prompts.items():
            yield f"prompt {name}"
            yield from (f"prompt {name} takes {used}" for used in variables_in(template) - PROMPT_VARIABLES.keys())


def surface():
    routes = [f"route {route.path}" for route in application(Library(Path()), Path("memory.sqlite")).routes]
    action = yaml.safe_load((SHIPPED.parent / "action.yml").read_bytes())
    inputs = [f"action input {name}" for name in action["inputs"]]
    return sorted({*_python(), *_command_line(), *_fields(), *_files(), *routes, *inputs})


if __name__ == "__main__":
    print("\n".join(surface()))
