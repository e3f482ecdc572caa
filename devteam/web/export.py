"""Writes the viewer with its documents inside, as one file that is fit to be shared."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from devteam.core.errors import DevteamError, UsageError, cannot_create
from devteam.web import documents
from devteam.web.library import Library
from devteam.web.page import page


def export(library: Library, target: Path) -> list[str]:
    """Returns what had to be left out, and why. The user's own memory store always stays out."""
    listing = documents.index(library)
    if not (listing["runs"] or listing["experiments"]):
        raise UsageError(f"There is no run under {library.root}, so there is nothing to export.")
    embedded: dict[str, Any] = {"index": listing}
    places = {str(Path.home()): "~", str(library.root): "."}

    def add(what: str, read: Callable[..., Any], name: str, *item: str) -> Any:
        key = " ".join([what, name, *item])
        try:
            embedded[key] = read(library, name, *item)
        except DevteamError as error:
            embedded[key] = {"error": str(error)}
            return None
        return embedded[key]

    for name in (found["name"] for found in listing["experiments"]):
        add("experiment", documents.experiment, name)
    for name in (found["name"] for found in listing["runs"]):
        if not (run := add("run", documents.run, name)):
            continue
        add("trial", documents.trial, name)
        embedded |= {f"prompt {name} {key}": prompt for key, prompt in documents.prompts(library, name).items()}
        for commit in (event["commit"] for event in run["events"] if event["kind"] == "commit"):
            add("diff", documents.diff, name, commit)
        if run["world"]:
            add("memory", documents.world_memory, name)
        for result in (event["result"] for event in run["events"][-1:] if event["kind"] == "finished"):
            places |= {result["dir"]: name.partition("/@")[0]} if result["dir"] else {}  # It may have been moved.
            for what, read, key in (("delivery", documents.delivery, "commit"), ("report", documents.report, "report")):
                if result[key]:
                    add(what, read, name)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(page(_without_paths(embedded, places)), encoding="utf-8")
    except OSError as error:
        raise cannot_create(target, error) from error
    faults = ((key.partition(" ")[0], value) for key, value in embedded.items() if isinstance(value, dict))
    return list(dict.fromkeys(f"Left out ({what}): {value['error']}" for what, value in faults if "error" in value))


def _without_paths(document: Any, places: dict[str, str]) -> Any:
    """Paths tell of the machine and its user. Each of the `places` is given its short name."""
    longest_first = sorted((path for path in places if Path(path).name), key=len, reverse=True)
    pattern = re.compile(rf"(?<![\w/.~-])({'|'.join(map(re.escape, longest_first)) or '(?!)'})(?![\w-]|\.\w)")

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cleaned(inner) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return [cleaned(inner) for inner in value]
        is_text = isinstance(value, str) and not value.startswith("data:image/")
        return pattern.sub(lambda found: places[found[1]], value) if is_text else value

    return cleaned(document)
