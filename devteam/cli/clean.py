"""`devteam clean`: shows what earlier runs have left, and removes what nobody would miss."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.filesize import decimal
from typer import Argument, Exit, Option

from devteam.cli.output import say, tell
from devteam.core.errors import Unavailable, UsageError
from devteam.core.schema import suggest
from devteam.core.settings import resolve_settings
from devteam.workspace.repository import Repository

if TYPE_CHECKING:
    from devteam.sandbox.cache import Entry

_DAY = 24 * 3600


@dataclass(frozen=True)
class _Item:
    """One row of the listing. Only one that `is_old` is removed without being named."""

    kind: str
    name: str
    size: int
    remark: str
    is_old: bool
    remove: Callable[[], bool]


def clean(
    names: Annotated[
        list[str] | None,
        Argument(metavar="[NAME]...", help="Remove only these, even a branch whose work has not landed."),
    ] = None,
    project: Annotated[
        Path | None, Option(metavar="DIR", help="The repository whose run branches count. By default, this one.")
    ] = None,
    days: Annotated[int, Option(metavar="N", min=0, help="Remove what has been unused for this many days.")] = 7,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what would go, and remove nothing.")] = False,
) -> None:
    """Show and free old images, environments and run branches."""
    project = project and project.expanduser()
    with ExitStack() as resources:
        items = [*_branches(project), *_cached(project, days, resources)]
        known = [item.name for item in items]
        if unknown := [name for name in names or () if name not in known]:
            raise UsageError(f"devteam has left nothing named {unknown[0]}. {suggest(unknown[0], known)}")
        items = [item for item in items if not names or item.name in names]
        gone = [item for item in items if _handle(item, is_wanted=bool(names) or item.is_old, dry_run=dry_run)]
    freed, total = sum(item.size for item in gone), sum(item.size for item in items)
    say(f"{'Would free' if dry_run else 'Freed'} {decimal(freed)} of {decimal(total)}.", "bold")
    if names and len(gone) < len(items):
        raise Exit(1)
    if len(gone) < len(items):
        say(f"To remove more, name it: devteam clean NAME.{' Or give a lower --days.' if days else ''}")


def _handle(item: _Item, *, is_wanted: bool, dry_run: bool) -> bool:
    """Removes the item if it is wanted and free, and prints its row. Returns whether it is gone, or would be."""
    is_gone = is_wanted and (dry_run or item.remove())
    state = "kept" if not is_gone else "to go" if dry_run else "removed"
    remark = "in use" if is_wanted and not is_gone else item.remark
    say(f"{state:<8} {item.kind:<12} {decimal(item.size):>10}  {item.name}  ({remark})", "green" if is_gone else "")
    return is_gone


def _branches(project: Path | None) -> list[_Item]:
    from devteam.workflow.old_branches import old_branches

    try:
        repository = Repository(project or Path())
    except UsageError:
        if project:
            raise
        tell("This folder is in no usable git repository, so no branches are listed. Name one with --project.")
        return []
    items = []
    for old in old_branches(repository):
        remark = f"at {old.branch.commit[:12]}; {old.kept or 'its work has landed'}"
        items.append(_Item("branch", old.branch.name, old.branch.size, remark, not old.kept, old.remove))
    return items


def _cached(project: Path | None, days: int, resources: ExitStack) -> list[_Item]:
    from devteam.sandbox import cache
    from devteam.sandbox.docker import connect

    settings = resolve_settings({}, used=["image_cache"], project=project or Path())
    try:
        client = resources.enter_context(closing(connect()))
    except Unavailable:
        client = None
        tell("No Docker engine answers, so no images are listed.")
    entries = [*cache.entries(settings, client), *cache.downloads()]
    items = [_item_for(entry, days) for entry in entries if entry.kind != "build"]
    # There is a build for each version of a project that was ever tested, so they share rows.
    builds = [_item_for(entry, days) for entry in entries if entry.kind == "build"]
    for name, is_old in (("old-builds", True), ("recent-builds", False)):
        if group := [build for build in builds if build.is_old == is_old]:
            items.append(_joined(name, group))
    return items


def _item_for(entry: "Entry", days: int) -> _Item:
    unused = max(int((time.time() - entry.last_used) / _DAY), 0)
    age = f"unused for {unused} day{'s' * (unused > 1)}" if unused else "used in the last day"
    return _Item(entry.kind, entry.name, entry.size, entry.kept or age, not entry.kept and unused >= days, entry.remove)


def _joined(name: str, items: list[_Item]) -> _Item:
    def remove() -> bool:
        removed = [item.remove() for item in items]
        return all(removed)

    size = sum(item.size for item in items)
    return _Item(items[0].kind, name, size, f"{len(items)} of Python projects", items[0].is_old, remove)
