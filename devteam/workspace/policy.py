"""The one policy on what a role may write. Every change passes it before it becomes a commit."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from devteam.core.errors import UnusableReply
from devteam.core.secrets import BLANK, Secrets
from devteam.sandbox.protocol import File, Files
from devteam.workspace.additions import refuse_shared_set_up, refuse_weakening
from devteam.workspace.check_inputs import CheckFiles
from devteam.workspace.duplicate_files import refuse_copies, unused_files
from devteam.workspace.paths import (
    SOURCE_SUFFIXES,
    is_named_in,
    is_runnable_test,
    is_secret_path,
    is_test_path,
    may_write,
    refuse_clashes,
    safe_path,
)
from devteam.workspace.privacy import private_files
from devteam.workspace.repository import Changes, Repository, applied
from devteam.workspace.runner_settings import changes_test_settings, steers_tests
from devteam.workspace.syntax import PythonErrors, refuse_bad_syntax

_SANDBOX_PATH = re.compile(rb"(?<![\w.])/sandbox/(app|tmp)\b|/devteam-[\w-]+/work/")


@dataclass(frozen=True)
class WritePolicy:
    """For a change on top of `head`. `base` is the user's own commit, and None for a new app."""

    repository: Repository
    head: str
    base: str | None
    request: str
    secrets: Secrets
    python_errors: PythonErrors
    evidence_paths: Collection[str] = ()
    commands: Sequence[str] = ()  # The user's checks.
    programs: Collection[str] = ()  # What the user's examples run.
    outdated_tests: Collection[str] = ()
    testers_files: Collection[str] = ()
    folder: str = ""  # Where the commands run, and the only place that a role may write.

    def enforce(self, changes: Changes, writes: Sequence[str], *, is_tester: bool = False) -> None:
        """Raises a refusal that is addressed to the model. `writes` are the role's globs."""
        after = applied(changes, self._files)
        written = {path: file for path, file in changes.items() if file}
        self.enforce_paths(changes, after, writes, is_tester=is_tester)
        refuse_clashes(written, [path for path in self._files if path in after])
        refuse_bad_syntax(written, self._files, self.python_errors)
        if self.base:
            refuse_copies(self._users_files, after, self.request)

    def enforce_paths(self, changes: Changes, after: Files, writes: Sequence[str], *, is_tester: bool = False) -> None:
        """The part that holds for work in progress too, which need not parse yet."""
        private = private_files(self.repository, self.base).from_prompts
        for path in changes:
            self._refuse_place(path, writes)
            if path in private:  # Before any refusal that would quote it.
                raise UnusableReply("forbidden", f"{path} is ignored or secret, and cannot be written.")
            self._refuse_evidence(path, after, is_tester)
            self._refuse_unignoring(path, after)
        ignored = self.repository.ignored(changes, self.base) if self.base else set()
        filters = self.repository.filters(self.base, changes) if self.base else {}
        for path, file in changes.items():
            if file and path in filters:  # A commit holds the bytes as they are, which for git-crypt is in the clear.
                raise UnusableReply(
                    "forbidden", f"{path} goes through git's filter `{filters[path]}`, and cannot be written."
                )
            # The checks would run without the first two kinds, so they would land untested.
            is_unreadable = file and path in self._files and self._files[path].text is None
            is_new_link = file and file.link and file not in self._files.values()
            if path in ignored or is_secret_path(path) or is_unreadable or is_new_link:
                raise UnusableReply("forbidden", f"{path} is ignored, secret, binary or a link, and cannot be written.")
            if file:
                self._refuse_blanks(path, file)
                self._refuse_sandbox_paths(path, file)

    def remarks(self) -> list[str]:
        """What the reader of a verdict should know about the whole change, from `base` to `head`."""
        before, after = self._users_files, self._files
        if not self.base:
            return []
        deleted = sorted(before.keys() - after.keys())
        remarks = [f"It removes {', '.join(deleted)}."] if deleted else []
        for path, command in self._check_files.doubtful.items():
            if after.get(path) != before.get(path):
                remarks.append(f"It changes {path}, on which the result of `{command}` depends directly.")
        return remarks + unused_files(before, after, self.request)

    @property
    def _files(self) -> Files:
        return self.repository.files(self.head)

    @property
    def _users_files(self) -> Files:
        return self.repository.files(self.base)

    @cached_property
    def _check_files(self) -> CheckFiles:
        files = self._users_files
        sources = [path for path in files if path.endswith(SOURCE_SUFFIXES) and not is_test_path(path)]
        named = [path for path in files if is_named_in(self.request, path)]
        return CheckFiles(
            self.commands, files, {*self.programs, *named, *(sources if len(sources) == 1 else ())}, self.folder
        )

    def _refuse_place(self, path: str, writes: Sequence[str]) -> None:
        safe_path(path)
        for submodule in self.repository.submodules(self.head):
            if f"{path}/".lower().startswith(f"{submodule}/".lower()) or submodule.startswith(f"{path}/"):
                raise UnusableReply("forbidden", f"{path} belongs to the submodule {submodule}, another repository.")
        if self.folder and not path.startswith(f"{self.folder}/"):
            raise UnusableReply("forbidden", f"{path} is outside {self.folder}, the project that you work on.")
        if not may_write(path.removeprefix(f"{self.folder}/"), writes):
            raise UnusableReply("forbidden", f"You may not write {path}. Send your reply again without that file.")

    def _refuse_evidence(self, path: str, after: Files, is_tester: bool) -> None:
        if is_tester and self.base and path in after and path not in self._files and steers_tests(path):
            refuse_shared_set_up(path, "", after[path].text or "")
        if is_tester and (path in self.outdated_tests or (path not in self._files and is_test_path(path))):
            return
        is_extendable = path in self._users_files or (self.base and path in self.testers_files)
        if is_tester and is_runnable_test(path) and is_extendable and path in after:
            refuse_weakening(path, self._files[path].text or "", after[path].text or "")
            if path in self._users_files:
                refuse_shared_set_up(path, self._files[path].text or "", after[path].text or "")
            return
        if steers_tests(path) or path in self.evidence_paths or (path in self._users_files and is_test_path(path)):
            raise UnusableReply("forbidden", f"{path} is evidence and cannot be edited. Change the code instead.")
        if self.base and path in self._check_files.frozen:
            command = self._check_files.frozen[path]
            raise UnusableReply(
                "forbidden", f"{path} is part of the user's check `{command}`, and cannot be edited. Change the code."
            )
        given = {**{name: file for name, file in self._files.items() if steers_tests(name)}, **self._users_files}
        if changes_test_settings(path, given, after, re.findall(r"[\w:-]+", " ".join(self.commands))):
            raise UnusableReply("forbidden", f"The test settings in {path} are evidence. Leave them as they are.")

    def _refuse_unignoring(self, path: str, after: Files) -> None:
        """The user's next `git add` would take the files that a lost rule kept out."""
        if path.endswith(".gitignore") and path in self._users_files and "ignore" not in self.request:
            rules, kept = (
                ((path in files and files[path].text) or "").splitlines() for files in (self._users_files, after)
            )
            if lost := [rule for rule in rules if rule.strip() and not rule.startswith("#") and rule not in kept]:
                raise UnusableReply("forbidden", f"{path} would lose the rule `{lost[0]}`. Only add rules.")

    def _refuse_sandbox_paths(self, path: str, file: File) -> None:
        found = _SANDBOX_PATH.search(file.data)
        if found and found[0] not in self._files.get(path, File(b"")).data and found[0].decode() not in self.request:
            raise UnusableReply(
                "forbidden", f"{path} names {found[0].decode()}, which only this sandbox has. Use a relative path."
            )

    def _refuse_blanks(self, path: str, file: File) -> None:
        """A model is shown a blank in place of a key. That blank must not take the key's place in a file."""
        blank, old = BLANK.encode(), self._files.get(path, File(b"")).data
        if not self.secrets or file.data.count(blank) <= old.count(blank):
            return
        originals = [other.data for other in self._users_files.values()]
        is_plain_word = BLANK in self.request or any(blank in data for data in originals)
        if not is_plain_word or self.secrets.redact_bytes(old) != old:
            raise UnusableReply(
                "secret",
                f"{path} would hold {BLANK}, which stands for a key that you cannot see. Leave each line that has it "
                "exactly as it is, and write no key into a file.",
            )
