"""A role's own copy of the project for one turn. Only what the write policy allows stays in it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from devteam.agent.replies.losses import refuse_placeholders
from devteam.agent.tools.by_products import by_products
from devteam.checks.shell import Shell
from devteam.core.errors import UnusableReply
from devteam.sandbox.protocol import File, Files
from devteam.workspace.paths import is_secret_path, refuse_clashes
from devteam.workspace.policy import WritePolicy
from devteam.workspace.repository import Changes, applied


@dataclass
class Scratch:
    """`unseen` files are there for commands, such as an ignored fixture, but no other tool shows them."""

    start: Files
    unseen: frozenset[str]
    policy: WritePolicy
    writes: Sequence[str]
    shell: Shell
    is_tester: bool = False
    test_command: str = ""
    commands: dict[str, str] = field(default_factory=dict)  # For each file that a command wrote last, that command.

    @cached_property
    def files(self) -> dict[str, File]:
        return {path: file for path, file in self.start.items() if not is_secret_path(path)}

    @property
    def changes(self) -> dict[str, File | None]:
        paths = (path for path in self.files.keys() | self.start.keys() if not is_secret_path(path))
        return {path: self.files.get(path) for path in sorted(paths) if self.files.get(path) != self.start.get(path)}

    def change(self, changes: Changes) -> None:
        """All of them, or none."""
        after = applied(changes, self.files)
        differing = {path: file for path, file in changes.items() if file != self.start.get(path)}
        self.policy.enforce_paths(differing, after, self.writes, is_tester=self.is_tester)
        for path, file in differing.items():
            if file and file.text and (old := self.files.get(path)):
                refuse_placeholders(path, file.text, old.text or "")
        if new := [path for path, file in changes.items() if file and path not in self.files]:
            refuse_clashes(new, [path for path in self.files if path in after])
        self.files = after

    def replay(self, changes: Changes) -> None:
        self.files = applied(changes, self.files)

    def drop_by_products(self, kept: str) -> list[str]:
        """Undoes what commands left behind, but for the files that `kept` names. Returns their paths."""
        paths = by_products(self.commands, self.start, self.files, kept, self.policy.request, self.policy.programs)
        self.replay({path: self.start.get(path) for path in paths})
        return paths

    def take_allowed(self, changes: Changes) -> dict[str, UnusableReply]:
        """Returns why each of the others was not taken."""
        refused = {}
        for path, file in sorted(changes.items(), key=lambda change: change[1] is not None):
            try:
                self.change({path: file})
            except UnusableReply as refusal:
                refused[path] = refusal
        return refused
