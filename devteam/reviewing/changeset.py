"""Two commits, and what a reviewer may see of the change between them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from devteam.reviewing.diff import Diff, read_diff
from devteam.sandbox.protocol import Files
from devteam.workspace.paths import SOURCE_SUFFIXES, is_test_path
from devteam.workspace.privacy import private_files
from devteam.workspace.repository import Repository


@dataclass(frozen=True)
class Changeset:
    """`excluded` are globs of paths to leave out of the diff. The text of the `hidden` paths is never given."""

    repository: Repository
    base: str
    head: str
    excluded: Sequence[str] = ()
    hidden: Collection[str] = ()

    @cached_property
    def diff(self) -> Diff:
        return read_diff(self.repository, self.base, self.excluded, self.head)

    @property
    def files(self) -> Files:
        return self.repository.files(self.head)

    @property
    def old_files(self) -> Files:
        return self.repository.files(self.base)

    @property
    def changes_code(self) -> bool:
        changed = self.diff.files.keys() & self.files.keys()
        return any(path.endswith(SOURCE_SUFFIXES) and not is_test_path(path) for path in changed)

    def text(self, path: str) -> str:
        return self.text_at(self.head, path)

    def line(self, path: str, number: int) -> str:
        return "".join(self.text(path).split("\n")[number - 1 : number])

    def old_text(self, path: str) -> str:
        return self.text_at(self.base, path)

    def text_at(self, commit: str, path: str) -> str:
        """Empty for a secret, so that no finding can quote one."""
        if path in self.diff.private or path in self.hidden:
            return ""
        is_in_diff = any(path in (change.path, change.old_path) for change in self.diff.files.values())
        if path in private_files(self.repository, commit).from_prompts and not is_in_diff:
            return ""
        file = self.repository.files(commit).get(path)
        return (file and file.text) or ""
