"""What devteam itself tells a model, such as why a reply was refused. The texts are in `roles/messages/`."""

from functools import cache
from typing import Any

from devteam.team.files import SHIPPED, read_map
from devteam.team.templates import render


def message(name: str, /, **values: Any) -> str:
    """`name` is a file and a key in it: `tests.asserts_nothing` is in `roles/messages/tests.yaml`."""
    file, _, key = name.partition(".")
    return render(_templates(file)[key], **values)


@cache
def _templates(file: str) -> dict[str, str]:
    return read_map(SHIPPED / "messages" / f"{file}.yaml")
