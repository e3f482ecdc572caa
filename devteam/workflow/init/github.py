"""Writes the GitHub workflow that has devteam review each pull request."""

import json
import re
from pathlib import Path

from devteam.core.errors import UsageError

_TEMPLATE = Path(__file__).with_name("github.yml")
_ACTION = re.compile(r"[\w-]+/[\w.-]+(/[\w.-]+)*@[\w./-]+", re.ASCII)


def workflow_for(root: Path, folder: str, action: str) -> tuple[Path, str]:
    """The place and the text of the workflow. Each project of a monorepo gets a file of its own."""
    if not _ACTION.fullmatch(action):
        raise UsageError(f"--workflow {action} should name devteam's repository and a version, as OWNER/devteam@REF.")
    if "${{" in folder or not folder.isprintable():
        raise UsageError(f"A workflow cannot name the folder {folder!r}. Rename it.")
    name = "-".join(["devteam", *re.findall(r"\w+", folder)])
    place = root / ".github" / "workflows" / f"{name}.yml"
    if not place.parent.resolve().is_relative_to(root):
        raise UsageError(f"{place.parent} leads out of the repository, and init writes only inside it.")
    text = _TEMPLATE.read_text(encoding="utf-8").replace("OWNER/devteam@REF", action)
    return place, text + (f"          directory: {json.dumps(folder, ensure_ascii=False)}\n" if folder else "")


def write_new(place: Path, text: str) -> bool:
    """Returns False, and writes nothing, if the file exists."""
    place.parent.mkdir(parents=True, exist_ok=True)
    try:
        with place.open("x", encoding="utf-8", newline="\n") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True
