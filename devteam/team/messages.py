"""Texts for a model: the templates of prompts, and devteam's own messages, which are in `roles/messages/`.

Both are strict Jinja. What is filled in stays text: it is never read as a template itself.
"""

import json
from collections.abc import Collection
from functools import cache, lru_cache
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateError, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from devteam.core.errors import UsageError
from devteam.core.schema import suggest
from devteam.team.files import SHIPPED, read_map
from devteam.team.schema import App

_JINJA = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
# What the prompts of roles and phases can use, with a sample of each to try them on.
VARIABLES: dict[str, Any] = {"app": App(), "spec": "", "task": "", "changing": False, "notes": {}}


@lru_cache(maxsize=256)
def _compiled(template: str) -> Template:
    return _JINJA.from_string(template)


def render(template: str, **values: Any) -> str:
    try:
        return _compiled(template).render(values).strip()
    except TemplateError as error:
        raise UsageError(f"The prompt that starts {template[:40]!r} cannot be filled in: {error}.") from error


@lru_cache(maxsize=256)
def variables_in(template: str) -> set[str]:
    """The variables that a template must be given."""
    tree = _JINJA.parse(template)
    # Jinja counts a name as undeclared if the template sets it only inside an `if`.
    assigned = {name.name for name in tree.find_all(nodes.Name) if name.ctx == "store"}
    return meta.find_undeclared_variables(tree) - assigned


def problem_in(template: str, allowed: Collection[str] = VARIABLES) -> str | None:
    try:
        used = variables_in(template)
        if unknown := sorted(used - set(allowed)):
            return f"unknown variable '{unknown[0]}'. {suggest(unknown[0], allowed)}"
        if used <= VARIABLES.keys():
            _compiled(template).render(VARIABLES)
    except TemplateError as error:
        return f"not a valid template: {error}. Put literal braces inside {{% raw %}} and {{% endraw %}}."
    return None


def literal(text: str) -> str:
    """A template that gives exactly this text."""
    return "{{ " + json.dumps(text, ensure_ascii=False) + " }}" if "{" in text else text


def message(name: str, /, **values: Any) -> str:
    """`name` is a file and a key in it: `tests.asserts_nothing` is in `roles/messages/tests.yaml`."""
    file, _, key = name.partition(".")
    return render(_templates(file)[key], **values)


@cache
def _templates(file: str) -> dict[str, str]:
    return read_map(SHIPPED / "messages" / f"{file}.yaml")
