"""What a change is judged by: the project's guides, and what the change itself says it means to do."""

from collections.abc import Callable, Collection, Mapping
from itertools import product

from devteam.core.text import shorten
from devteam.environment.manifests import joined
from devteam.reviewing.changeset import Changeset
from devteam.reviewing.diff import matches
from devteam.team.messages import message
from devteam.workspace.paths import SOURCE_SUFFIXES, folders_of, is_test_path
from devteam.workspace.source import documentation

_GUIDES = ("REVIEW.md", "AGENTS.md", "CLAUDE.md")  # They hold for their own folder and all below it.
_OTHER_GUIDES = ("SPEC.md", "CONTRIBUTING.md", ".github/CONTRIBUTING.md", "docs/CONTRIBUTING.md")


def rules_for(paths: Collection[str], by_glob: Mapping[str, str]) -> list[str]:
    wanted = [glob for glob in by_glob if any(matches(path, [glob]) for path in paths)]
    return [message("prompt.rule_for_paths", glob=glob, rule=by_glob[glob]) for glob in wanted]


def guides_for(paths: Collection[str], read: Callable[[str], str]) -> list[str]:
    """The nearest come first. `read` gives a guide's text, which is empty if there is none."""
    folders, texts = sorted({folder for path in paths for folder in folders_of(path)}, reverse=True), []
    for folder, name in product([*folders, ""], _GUIDES):
        if text := read(joined(folder, name)):
            texts.append(message("prompt.rule_for_paths", glob=f"{folder}/", rule=text) if folder else text)
    return texts + list(map(read, _OTHER_GUIDES))


def stated_intent(change: Changeset) -> str:
    """What the change adds to documents, tests, docstrings and comments. Code cannot vouch for itself."""
    parts = []
    for file in change.diff.files.values():
        source = change.text(file.path)
        lines = source.split("\n")
        added = [lines[number - 1] for edit in file.edits for number in edit.new if number <= len(lines)]
        if file.path.endswith(SOURCE_SUFFIXES) and not is_test_path(file.path):
            prose = "\n".join(documentation(file.path, source, with_remarks=True))
            added = [line for line in added if len(words := line.strip(" \t\"'#/*")) > 2 and words in prose]
        if added:
            parts.append(message("prompt.added_to", path=file.path, text=shorten("\n".join(added), 6_000)))
    return "\n\n".join(parts)
