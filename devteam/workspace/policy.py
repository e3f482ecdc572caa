"""The one policy on what a role may write. Every change passes it before it becomes a commit."""

import configparser
import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from xml.parsers import expat

import yaml

from devteam.core.errors import UnusableReply
from devteam.core.secrets import BLANK, Secrets
from devteam.core.text import unix_lines
from devteam.sandbox.protocol import File, Files
from devteam.team.messages import message
from devteam.workspace.build_files import is_build_file, outside_packages
from devteam.workspace.check_inputs import CheckFiles, changes_test_settings, steers_tests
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
from devteam.workspace.source import functions_in, text_of

_SANDBOX_PATH = re.compile(rb"(?<![\w.])/sandbox/(app|tmp)\b|/devteam-[\w-]+/work/")
_BINDING = re.compile(r"(?m)^(?:(?:let|var) )?(\w+(?=(?:: [^=\n]+)? = )|class \w+)")
_IMPORT = re.compile(r"(from [\w.]+ import |import \{|const \{)([\w$, ]+)(\} (?:from |= require\().*|)")
_WRAPPED_IMPORT = re.compile(r"(?m)^from [\w.]+ import \([\w,\s]++\)|^(?:import|const) \{[\w$,\s]++\}")
_SHARED_SET_UP = re.compile(
    r"(?m)autouse|^(?:pytestmark|collect_ignore|def pytest_\w+|def setUpModule|"
    r"(?:\S+\.)?(?:before|after)(?:Each|All)?\(|(?:jest|vi)\.mock|mock\.method|func (?:TestMain|init)\()"
    r"|@(?:Before|After)(?:Each|All|Class|Method)?\b"
)
# Gives each source's syntax error or None, as the Python that will run it sees them.
PythonErrors = Callable[[Sequence[File]], Sequence[str | None]]
_AUTOMATION = re.compile(
    r"(?i)^(\.(github|gitlab|circleci|husky|githooks)/|roles/|\.gitlab-ci\.yml$|\.pre-commit-config\.ya?ml$)"
    r"|(^|/)(devteam\.toml|CODEOWNERS|(AGENTS|CLAUDE|REVIEW)\.md)$"
)
_BACKUP = re.compile(r"(\.(bak|backup|orig|old|rej|tmp)|~)$")
_VERSION = re.compile(r"[_. -]?\(?(new|fixed|fix|updated|modified|copy|final|v?\d+)\)?$|^(new|fixed|updated)[_-]")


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
    may_rework_tests: bool = False  # Whether the tester may change and remove the tests that the team has added.
    allowed_packages: Collection[str] = ()
    guards_automation: bool = False  # Whether files that CI or devteam would obey are closed.
    folder: str = ""  # Where the commands run, and the only place that a role may write.

    def enforce(self, changes: Changes, writes: Sequence[str], *, is_tester: bool = False) -> None:
        """Raises a refusal that is addressed to the model. `writes` are the role's globs."""
        after = applied(changes, self._files)
        written = {path: file for path, file in changes.items() if file}
        self.enforce_paths(changes, after, writes, is_tester=is_tester)
        refuse_clashes(written, [path for path in self._files if path in after])
        _refuse_bad_syntax(written, self._files, self.python_errors)
        if self.base:
            _refuse_copies(self._users_files, after, self.request)

    def enforce_paths(self, changes: Changes, after: Files, writes: Sequence[str], *, is_tester: bool = False) -> None:
        """Enforces the rules that also hold for work in progress, which need not parse yet."""
        private = private_files(self.repository, self.base).from_prompts
        for path in changes:
            self._refuse_place(path, writes)
            if path in private:  # Before any refusal that would quote it.
                raise _forbidden("private", path)
            if not (is_tester and self._admit_testers_edit(path, after)):
                self._refuse_evidence(path, after)
            self._refuse_unignoring(path, after)
            self._refuse_new_packages(path, after)
        ignored = self.repository.ignored(changes, self.base) if self.base else set()
        filters = self.repository.filters(self.base, changes) if self.base else {}
        for path, file in changes.items():
            if file and path in filters:  # A commit holds the bytes as they are, which for git-crypt is in the clear.
                raise _forbidden("filtered", path, filter=filters[path])
            if path in ignored or is_secret_path(path):  # The checks would run without it, so it would land untested.
                raise _forbidden("unwritable", path)
            if file:
                self._refuse_content(path, file)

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
        return remarks + _unused_files(before, after, self.request)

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
        under_test = {*self.programs, *named, *(sources if len(sources) == 1 else ())}
        return CheckFiles(self.commands, files, under_test, self.folder)

    def _refuse_place(self, path: str, writes: Sequence[str]) -> None:
        safe_path(path)
        for submodule in self.repository.submodules(self.head):
            if f"{path}/".lower().startswith(f"{submodule}/".lower()) or submodule.startswith(f"{path}/"):
                raise _forbidden("in_submodule", path, submodule=submodule)
        if self.guards_automation and _AUTOMATION.search(path):
            raise _forbidden("automation", path)
        if self.folder and not path.startswith(f"{self.folder}/"):
            raise _forbidden("outside_project", path, folder=self.folder)
        if not may_write(path.removeprefix(f"{self.folder}/"), writes):
            raise _forbidden("not_yours", path)

    def _admit_testers_edit(self, path: str, after: Files) -> bool:
        """Whether the edit is one that only a tester may make. It is refused if it would weaken existing tests."""
        old, new = text_of(path, self._files), text_of(path, after)
        is_new = path not in self._files
        if self.base and is_new and steers_tests(path):
            _refuse_shared_set_up(path, old, new)
        if path in self.outdated_tests or (is_new and is_test_path(path)):
            return True
        if self.may_rework_tests and path in self.testers_files:
            if path not in self._users_files:
                return True
            old = text_of(path, self._users_files)
        is_extendable = path in self._users_files or (self.base and path in self.testers_files)
        if not (is_extendable and is_runnable_test(path) and path in after):
            return False
        refuse_weakening(path, old, new)
        if path in self._users_files:
            _refuse_shared_set_up(path, old, new)
        return True

    def _refuse_evidence(self, path: str, after: Files) -> None:
        if steers_tests(path) or path in self.evidence_paths or (path in self._users_files and is_test_path(path)):
            raise _forbidden("evidence", path)
        if self.base and path in self._check_files.frozen:
            raise _forbidden("part_of_check", path, command=self._check_files.frozen[path])
        settings = {name: file for name, file in self._files.items() if steers_tests(name)}
        script_names = re.findall(r"[\w:-]+", " ".join(self.commands))
        if changes_test_settings(path, {**settings, **self._users_files}, after, script_names):
            raise _forbidden("test_settings", path)

    def _refuse_unignoring(self, path: str, after: Files) -> None:
        """The user's next `git add` would take the files that a lost rule kept out."""
        if not path.endswith(".gitignore") or "ignore" in self.request:
            return
        kept = text_of(path, after).splitlines()
        for rule in text_of(path, self._users_files).splitlines():
            if rule.strip() and not rule.startswith("#") and rule not in kept:
                raise _forbidden("loses_ignore_rule", path, rule=rule)

    def _refuse_new_packages(self, path: str, after: Files) -> None:
        """Fetching follows these files, and the user's next build would run the package's code."""
        if not (self.base and is_build_file(path)):
            return
        users = self._users_files
        known = {name for file in filter(is_build_file, users) for name in outside_packages(file, text_of(file, users))}
        for name in sorted(outside_packages(path, text_of(path, after)) - known - set(self.allowed_packages)):
            if f"`{name}`" not in self.request:
                raise _forbidden("new_package", path, name=name)

    def _refuse_content(self, path: str, file: File) -> None:
        old = self._files.get(path)
        is_new_link = file.link and file not in self._files.values()
        if is_new_link or (old and old.text is None):
            raise _forbidden("unwritable", path)
        old_data = old.data if old else b""
        self._refuse_blanks(path, old_data, file.data)
        found = _SANDBOX_PATH.search(file.data)
        if found and found[0] not in old_data and found[0].decode() not in self.request:
            raise _forbidden("sandbox_path", path, name=found[0].decode())

    def _refuse_blanks(self, path: str, old: bytes, new: bytes) -> None:
        """A model is shown a blank in place of a key. That blank must not take the key's place in a file."""
        blank = BLANK.encode()
        if not self.secrets or new.count(blank) <= old.count(blank):
            return
        originals = [other.data for other in self._users_files.values()]
        is_plain_word = BLANK in self.request or any(blank in data for data in originals)
        if not is_plain_word or self.secrets.redact_bytes(old) != old:
            raise UnusableReply("secret", message("writes.blanked_key", path=path, blank=BLANK))


def refuse_weakening(path: str, before: str, after: str) -> None:
    """A tester may add tests to an existing file, but not touch the ones that it has."""
    before, after = unix_lines(before).rstrip(), unix_lines(after)
    line = _first_lost_line(before, after)
    if (
        line is not None
        and _first_lost_line(_with_unwrapped_imports(before), _with_unwrapped_imports(after)) is not None
    ):
        raise _forbidden("changes_test_line", path, line=repr(line.strip()[:80]))
    if path.endswith(".py"):
        functions = functions_in(after)
        for name, code in functions_in(before).items():
            if functions.get(name) != code:
                raise _forbidden("changes_test", path, name=name)
    bindings = Counter(_BINDING.findall(after))
    for name, count in Counter(_BINDING.findall(before)).items():
        if bindings[name] > count:
            raise _forbidden("rebinds_name", path, name=name)


def _first_lost_line(before: str, after: str) -> str | None:
    remaining = iter(after.split("\n"))  # Each search goes on from the last, so the lines must keep their order.
    lines = before.split("\n")
    return next((old for old in lines if not any(new == old or _imports_more(old, new) for new in remaining)), None)


def _with_unwrapped_imports(text: str) -> str:
    """A formatter wraps an import that has grown too long for its line."""
    return _WRAPPED_IMPORT.sub(lambda found: " ".join(re.sub(r"[()]", " ", found[0]).split()), text)


def _imports_more(old: str, new: str) -> bool:
    """Whether both lines import from one module, and the new one has all the names of the old."""
    if not ((was := _IMPORT.fullmatch(old)) and (now := _IMPORT.fullmatch(new))):
        return False
    names = [set(re.findall(r"[\w$]+", match[2])) for match in (was, now)]
    return was.group(1, 3) == now.group(1, 3) and names[0] <= names[1] and "as" not in names[1]


def _refuse_shared_set_up(path: str, before: str, after: str) -> None:
    """Shared set-up also applies to the user's tests, and could stand in for the very code that they check."""
    if added := Counter(_SHARED_SET_UP.findall(after)) - Counter(_SHARED_SET_UP.findall(before)):
        raise _forbidden("shared_set_up", path, code=min(added))


def _forbidden(key: str, path: str, **values: str) -> UnusableReply:
    return UnusableReply("forbidden", message(f"writes.{key}", path=path, **values))


_READERS: dict[str, tuple[str, Callable[[str], object]]] = {
    ".toml": ("TOML", tomllib.loads),
    ".json": ("JSON", json.loads),
    ".yaml": ("YAML", lambda text: list(yaml.parse(text, yaml.SafeLoader))),
    ".yml": ("YAML", lambda text: list(yaml.parse(text, yaml.SafeLoader))),
    ".xml": ("XML", lambda text: expat.ParserCreate().Parse(text, True)),
    ".cfg": ("INI", lambda text: configparser.RawConfigParser(allow_no_value=True, strict=False).read_string(text)),
}
_ALLOWS_COMMENTS = re.compile(r"([jt]sconfig[\w.-]*|\.eslintrc|devcontainer|\.vscode/\w+)\.json$")


def _refuse_bad_syntax(written: Files, before: Files, python_errors: PythonErrors) -> None:
    """A file that did not parse before is a template or a dialect, and is left alone. So is new test data."""
    for path, file in written.items():
        is_judged = path in before or path.endswith((".toml", "package.json", "setup.cfg"))
        problem = _data_problem(path, file) if is_judged else None
        if problem and not (path in before and _data_problem(path, before[path])):
            raise UnusableReply("syntax", message("writes.invalid_data", path=path, problem=problem))
    if sources := [path for path, file in written.items() if path.endswith(".py") and not file.link]:
        errors = python_errors([files.get(path, File(b"")) for files in (written, before) for path in sources])
        for path, new, old in zip(sources, errors, errors[len(sources) :], strict=False):
            if new and not old:
                raise UnusableReply("syntax", message("writes.invalid_python", path=path, problem=new))


def _data_problem(path: str, file: File) -> str | None:
    if (suffix := PurePosixPath(path).suffix) not in _READERS or file.text is None or _ALLOWS_COMMENTS.search(path):
        return None
    language, read = _READERS[suffix]
    try:
        read(file.text)
    except (ValueError, RecursionError, yaml.YAMLError, expat.ExpatError, configparser.Error) as error:
        return f"{language}: {' '.join(str(error).split())[:200]}"
    return None


def _refuse_copies(before: Files, after: Files, request: str) -> None:
    """Refuses `src/a/b.py` or `a/b_fixed.py` in place of `a/b.py`, unless something asks for it or uses it.

    Nothing uses such a copy, so every old test still passes and nothing is fixed.
    """
    for path in sorted(after.keys() - before.keys()):
        original = _BACKUP.sub("", path)
        if original != path and original in before and not (is_test_path(path) or path in request):
            raise UnusableReply("copy", message("writes.backup", path=path, original=original))
    for path, original in _copies(before, after, request):
        is_misplaced = f"/{path}".endswith(f"/{original}") or f"/{original}".endswith(f"/{path}")
        is_version = PurePosixPath(path).parent == PurePosixPath(original).parent
        own_words = set(re.findall(r"[a-z]+", path.lower())) - set(re.findall(r"[a-z]+", original.lower()))
        changed = [file.text or "" for name, file in after.items() if name != path and file != before.get(name)]
        is_wanted = any(re.search(rf"(?i)\b{word}\b", text) for word in own_words for text in (request, *changed))
        if (is_misplaced or is_version) and not is_wanted:
            raise UnusableReply("copy", message("writes.copy", path=path, original=original))


def _unused_files(before: Files, after: Files, request: str) -> list[str]:
    """Sentences for the verdict on new files that may have no effect."""
    copies = dict(_copies(before, after, request))
    remarks = [f"The new file {path} resembles {original}, which is unchanged." for path, original in copies.items()]
    for path in sorted(after.keys() - before.keys() - copies.keys()):
        stem = PurePosixPath(path).stem
        is_code = path.endswith(SOURCE_SUFFIXES) and not is_test_path(path) and "__" not in stem
        mentions = (stem.encode() in file.data for name, file in after.items() if name != path)
        if is_code and not is_named_in(request, path) and not any(mentions):
            remarks.append(f"Nothing refers to the new file {path}.")
    return remarks


def _copies(before: Files, after: Files, request: str) -> Iterator[tuple[str, str]]:
    """Each new file that is named and worded like an unchanged one, with that original."""
    for path in sorted(after.keys() - before.keys()):
        if is_test_path(path) or (re.search(rf"(?<![\w/.-]){re.escape(path)}(?![\w/-])", request) and "/" in path):
            continue
        name = _plain_name(path)
        for original, file in before.items():
            if _plain_name(original) == name and after.get(original) == file and _shares_most_words(after[path], file):
                yield path, original
                break


def _plain_name(path: str) -> str:
    """`a/Shop_fixed.py` is `shop.py`."""
    stem, _, suffix = _VERSION.sub("", path.rpartition("/")[2].lower()).partition(".")
    return f"{_VERSION.sub('', stem) or stem}.{suffix}"


def _shares_most_words(new: File, old: File) -> bool:
    words, known = (set(re.findall(r"[^\W\d]\w+", file.text or "")) for file in (new, old))
    return bool(words) and len(words & known) * 2 >= len(words)
