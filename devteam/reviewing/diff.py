"""The change under review, read from local git, and split into parts that fit a prompt."""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from typing import Literal

from devteam.core.result import Skipped
from devteam.core.text import printable
from devteam.sandbox.protocol import File
from devteam.team.messages import message
from devteam.workspace.paths import folders_of
from devteam.workspace.privacy import private_files
from devteam.workspace.repository import PLAIN_DIFF, Repository
from devteam.workspace.source import function_lines

Status = Literal["new", "deleted", "renamed", "changed"]
_STATUSES: dict[str, Status] = {"A": "new", "D": "deleted", "R": "renamed"}
_GENERATED = re.compile(r"(\.(lockb?|min\.js|min\.css|map)|-lock\.(json|yaml)|(^|/)(npm-shrinkwrap\.json|go\.sum))$")
_LARGEST_FILE = 1_000_000
_LONGEST_FUNCTION = 300
_SHOWN_CONTEXT = 15  # Lines around a hunk, for the reviewer.
_HOST_CONTEXT = 3  # Lines around a hunk on which a code host takes comments.
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
# The change's own .gitattributes must not be able to hide a file as binary, or run a converter on it.
_DIFF_OPTIONS = (*PLAIN_DIFF, "--text", "--inter-hunk-context=0")


@dataclass(frozen=True)
class Edit:
    """The `old` lines of the base became the `new` lines of the head."""

    path: str
    old: range
    new: range
    line: int  # The line of the head at which to show a finding.
    first_text: str  # The edit's first line of code.
    is_in_head: bool = True  # False if the file was deleted or emptied.


@dataclass(frozen=True)
class FileChange:
    """`hunks` holds the ranges of new lines on which a code host takes comments."""

    path: str
    status: Status
    old_path: str
    patch: str = ""
    hunks: tuple[range, ...] = ()
    edits: tuple[Edit, ...] = ()

    @property
    def digest(self) -> str:
        """It stays the same if other edits only move the hunks."""
        text = "\0".join([self.path, self.old_path, _HUNK.sub("", self.patch)])
        return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]

    def covers(self, first: int, last: int) -> bool:
        return any(first in hunk and last in hunk for hunk in self.hunks)


@dataclass
class Diff:
    files: dict[str, FileChange] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
    private: set[str] = field(default_factory=set)  # The skipped paths that may hold secrets.

    def covers(self, path: str, line: int) -> bool:
        return path in self.files and self.files[path].covers(line, line)

    def is_new(self, path: str) -> bool:
        return path in self.files and self.files[path].status == "new"

    def parts(self, size: int, without: Collection[str] = ()) -> list[str]:
        """Every line of every patch, in texts of about `size` characters: split by file, then hunk, then line.

        `without` has the digests of patches to leave out.
        """
        pieces = []
        for change in [change for change in self.files.values() if change.digest not in without]:
            path, old_path = printable(change.path), printable(change.old_path)
            heading = message("diff.file", path=path, status=change.status, old_path=old_path) + "\n"
            pieces += [heading + piece for piece in _split(change.patch, max(size - len(heading), 200)) or [""]]
        return _packed(pieces, size)


def read_diff(repository: Repository, base: str, excluded: Sequence[str], head: str) -> Diff:
    before, after, diff = repository.files(base), repository.files(head), Diff()
    private = private_files(repository, base).from_review | private_files(repository, head).from_review
    fields = iter(repository.git("diff-tree", "-r", "-z", "-M", "--no-abbrev", base, head).split("\0"))
    for entry in filter(None, fields):
        _, _, old_blob, new_blob, letter = entry.split()
        old_path = next(fields)
        path = next(fields) if letter[0] in "RC" else old_path
        change = FileChange(path, _STATUSES.get(letter[0], "changed"), old_path)
        old, new = before.get(old_path), after.get(path)
        if {path, old_path} & private:
            diff.private.add(path)
        if reason := _why_skipped(change, new or old, excluded, is_private=path in diff.private):
            diff.skipped.append(Skipped(path=printable(path), reason=reason))
        elif old_blob == new_blob:
            diff.files[path] = change
        elif old and new and old.text is not None:
            diff.files[path] = _with_hunks(change, repository, (old_blob, new_blob), old.text, new.text or "")
        else:
            diff.files[path] = _as_a_whole(change, (new or old or File(b"")).text or "", is_removed=not new)
    return diff


def matches(path: str, globs: Iterable[str]) -> bool:
    """A glob without a slash matches a name at any depth, and one that matches a folder matches all in it."""
    places = [path, *folders_of(path)]
    for glob in (glob.removeprefix("./").rstrip("/") for glob in globs):
        names = places if "/" in glob else [place.rpartition("/")[2] for place in places]
        if any(fnmatchcase(name, form) for name in names for form in {glob.lstrip("/"), glob.replace("**/", "")}):
            return True
    return False


def _with_hunks(change: FileChange, repository: Repository, blobs: Sequence[str], old: str, new: str) -> FileChange:
    def patch_of(sides: Sequence[str], context: int) -> str:
        output = repository.text("diff", *_DIFF_OPTIONS, f"-U{context}", *sides) + "\n"
        return "".join(output.partition("\n@@")[1:]).lstrip().replace("\r\n", "\n")

    edits = tuple(_edits(change.path, patch_of(blobs, 0), old, new))
    hunks = tuple(lines for _, lines in _ranges(patch_of(blobs, _HOST_CONTEXT)))
    # The reviewer reads both sides as UTF-8, since they may differ in their encoding.
    decoded = [repository.git("hash-object", "-w", "--stdin", stdin=text.encode()) for text in (old, new)]
    patch = patch_of(decoded, _SHOWN_CONTEXT)
    patch += _whole_functions(change.path, new, edits, [lines for _, lines in _ranges(patch)])
    return replace(change, patch=patch, hunks=hunks, edits=edits)


def _as_a_whole(change: FileChange, text: str, *, is_removed: bool) -> FileChange:
    lines = text.removesuffix("\n").split("\n")
    numbers, nothing = range(1, len(lines) + 1), range(1, 1)
    old, new = (numbers, nothing) if is_removed else (nothing, numbers)
    patch = "".join(f"{'-' if is_removed else '+'}{line}\n" for line in lines)
    edit = Edit(change.path, old, new, 1, "", is_in_head=not is_removed)
    return replace(change, patch=patch, hunks=() if is_removed else (numbers,), edits=(edit,))


def _ranges(patch: str) -> list[tuple[range, range]]:
    """Each hunk's lines in the base and in the head. An empty range starts at the line after the gap."""

    def lines(start: str, count: str) -> range:
        first = int(start) + (count == "0")
        return range(first, first + int(count or 1))

    return [(lines(*found[:2]), lines(*found[2:])) for found in _HUNK.findall(patch)]


def _edits(path: str, patch: str, old_text: str, new_text: str) -> Iterator[Edit]:
    old_lines, new_lines = old_text.split("\n"), new_text.removesuffix("\n").split("\n")
    for old, new in _ranges(patch):
        texts = new_lines[new.start - 1 : new.stop - 1] or old_lines[old.start - 1 : old.stop - 1]
        is_code = [bool(text.strip()) and not text.strip().startswith(("#", "//")) for text in texts]
        at = is_code.index(True) if any(is_code) else 0
        line = new.start + at if new else min(new.start, len(new_lines))
        yield Edit(path, old, new, line, " ".join("".join(texts[at : at + 1]).split()), bool(new_text))


def _whole_functions(path: str, text: str, edits: Sequence[Edit], shown: Sequence[range]) -> str:
    """The text of each function that has an edit, unless the `shown` lines cover it already."""
    functions = [function for function in function_lines(path, text) if len(function) <= _LONGEST_FUNCTION]
    edited = [next((function for function in functions if edit.line in function), None) for edit in edits]
    lines, output = text.replace("\r\n", "\n").split("\n"), []
    for function in dict.fromkeys(filter(None, edited)):
        first, last = function[0], function[-1]
        if not any(first in part and last in part for part in shown):
            output.append(message("diff.whole_function", first=first, last=last))
            output += [f" {line}" for line in lines[first - 1 : last]]
    return "".join(f"{line}\n" for line in output)


def single_edit(before: str, after: str) -> tuple[int, int, str] | None:
    """The first and last line to replace and their new text, if one replacement makes the whole difference."""
    old, new = before.split("\n"), after.split("\n")
    edits = [edit for edit in SequenceMatcher(None, old, new, autojunk=False).get_opcodes() if edit[0] != "equal"]
    if not edits:
        return None
    (_, start, _, new_start, _), (_, _, end, _, new_end) = edits[0], edits[-1]
    if start == end:  # An insertion needs a line to stand on.
        if not start:
            return None
        start, new_start = start - 1, new_start - 1
    return start + 1, end, "\n".join(new[new_start:new_end])


def _why_skipped(change: FileChange, file: File | None, excluded: Sequence[str], *, is_private: bool) -> str | None:
    if matches(change.path, excluded) and matches(change.old_path, excluded):
        return "left out by devteam.toml"
    if file is None:
        return "submodule or reserved path"
    if is_private:
        return "may hold secrets"
    if _GENERATED.search(change.path):
        return "lock or generated file"
    if file.text is None:
        return "link" if file.link else "binary"
    return "larger than 1 MB" if len(file.data) > _LARGEST_FILE else None


def _split(patch: str, size: int) -> list[str]:
    pieces = []
    for hunk in filter(None, re.split(r"^(?=@@ )", patch, flags=re.MULTILINE)):
        lines = [line[at : at + size] for line in hunk.splitlines(keepends=True) for at in range(0, len(line), size)]
        pieces += _packed(lines, size)
    return _packed(pieces, size)


def _packed(pieces: list[str], size: int) -> list[str]:
    """Joins neighbouring pieces for as long as they fit in `size`."""
    texts: list[str] = []
    for piece in pieces:
        if texts and len(texts[-1]) + len(piece) <= size:
            texts[-1] += piece
        else:
            texts.append(piece)
    return texts
