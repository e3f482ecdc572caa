"""The change under review, read from local git, and split into parts that fit a prompt."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from fnmatch import fnmatch, fnmatchcase

from devteam.core.result import Skipped
from devteam.core.text import printable
from devteam.sandbox.protocol import File
from devteam.workspace.paths import folders_of
from devteam.workspace.privacy import private_files
from devteam.workspace.repository import PLAIN_DIFF, Repository
from devteam.workspace.trees import function_lines

_GENERATED = (
    "*.lock",
    "*.lockb",
    "*-lock.json",
    "*-lock.yaml",
    "npm-shrinkwrap.json",
    "go.sum",
    "*.min.js",
    "*.min.css",
    "*.map",
)
_LARGEST_FILE, _LONGEST_FUNCTION = 1_000_000, 300
_SHOWN_CONTEXT, _HOST_CONTEXT = 15, 3
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
# The change's own .gitattributes must not be able to hide a file as binary, or run a converter on it.
_DIFF_OPTIONS = (*PLAIN_DIFF, "--text", "--inter-hunk-context=0")


@dataclass(frozen=True)
class Edit:
    """The `old` lines of the base became the `new` ones. `line` is where the head shows that."""

    path: str
    old: range
    new: range
    line: int
    first_text: str
    is_in_head: bool = True


@dataclass(frozen=True)
class FileChange:
    """`hunks` holds the ranges of new lines on which a code host takes comments."""

    path: str
    status: str
    old_path: str
    patch: str = ""
    hunks: tuple[range, ...] = ()
    edits: tuple[Edit, ...] = ()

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

    def parts(self, size: int) -> list[str]:
        """Every line of every patch, in texts of about `size` characters: split by file, then hunk, then line."""
        pieces = []
        for change in self.files.values():
            heading = f"File: {printable(change.path)} ({change.status})\n"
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
        status = {"A": "new", "D": "deleted", "R": f"renamed from {printable(old_path)}"}.get(letter[0], "changed")
        change, old, new = FileChange(path, status, old_path), before.get(old_path), after.get(path)
        diff.private |= {path} if {path, old_path} & private else set()
        is_excluded = matches(path, excluded) and matches(old_path, excluded)
        if (
            reason := "left out by devteam.toml"
            if is_excluded
            else _why_skipped(path, new or old, {path, old_path} & private)
        ):
            diff.skipped.append(Skipped(path=printable(path), reason=reason))
        elif old_blob == new_blob:
            diff.files[path] = change
        elif not (new and old and old.text is not None):
            diff.files[path] = _as_a_whole(change, (new or old or File(b"")).text or "", is_removed=not new)
        else:
            shown, host, bare = (
                _patch(repository.git("diff", *_DIFF_OPTIONS, f"-U{context}", old_blob, new_blob), old, new)
                for context in (_SHOWN_CONTEXT, _HOST_CONTEXT, 0)
            )
            edits = tuple(_edits(path, bare, old.text, new.text or ""))
            patch = shown + _whole_functions(path, new.text or "", edits, [lines for _, lines in _ranges(shown)])
            diff.files[path] = replace(
                change, patch=patch, hunks=tuple(lines for _, lines in _ranges(host)), edits=edits
            )
    return diff


def matches(path: str, globs: Iterable[str]) -> bool:
    """A glob without a slash matches a name at any depth, and one that matches a folder matches all in it."""
    places = [path, *folders_of(path)]
    for glob in (glob.removeprefix("./").rstrip("/") for glob in globs):
        names = places if "/" in glob else [place.rpartition("/")[2] for place in places]
        if any(fnmatchcase(name, form) for name in names for form in {glob.lstrip("/"), glob.replace("**/", "")}):
            return True
    return False


def _as_a_whole(change: FileChange, text: str, *, is_removed: bool) -> FileChange:
    lines = text.removesuffix("\n").split("\n")
    numbers, nothing = range(1, len(lines) + 1), range(1, 1)
    old, new = (numbers, nothing) if is_removed else (nothing, numbers)
    patch = "".join(f"{'-' if is_removed else '+'}{line}\n" for line in lines)
    edit = Edit(change.path, old, new, 1, "", is_in_head=not is_removed)
    return replace(change, patch=patch, hunks=() if is_removed else (numbers,), edits=(edit,))


def _patch(output: str, old: File, new: File) -> str:
    """Each side's lines as that file reads, since the change may have given it another encoding."""
    sides = [_lines_of(file.text or "") for file in (old, new)]
    lines, old_at, new_at = [], 0, 0
    for line in output[output.find("\n@@") + 1 :].split("\n"):
        if found := _HUNK.match(line):
            lines.append(found[0])
            old_at, new_at = (part.start - 1 for part in _ranges(line)[0])
        elif line[:1] in ("-", "+", " ") and lines:
            side, at = (sides[0], old_at) if line[0] == "-" else (sides[1], new_at)
            lines.append(line[0] + "".join(side[at : at + 1]))
            old_at, new_at = old_at + (line[0] != "+"), new_at + (line[0] != "-")
    return "".join(f"{line}\n" for line in lines)


def _lines_of(text: str) -> list[str]:
    """The lines as git counts them."""
    return [line.removesuffix("\r") for line in text.split("\n")]


def _ranges(patch: str) -> list[tuple[range, range]]:
    """Of each hunk, in the base and in the head. An empty one starts at the line that follows it."""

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
    """Those that an edit is in, unless the patch shows all of them already."""
    functions, lines = [f for f in function_lines(path, text) if len(f) <= _LONGEST_FUNCTION], _lines_of(text)
    around = dict.fromkeys(next((f for f in functions if edit.line in f), range(0)) for edit in edits)
    return "".join(
        f"@@ The whole function after the change, lines {function[0]} to {function[-1]} @@\n"
        + "".join(f" {line}\n" for line in lines[function[0] - 1 : function[-1]])
        for function in around
        if function and not any(function[0] in part and function[-1] in part for part in shown)
    )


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


def _why_skipped(path: str, file: File | None, private: Collection[str]) -> str | None:
    if file is None:
        return "submodule or reserved path"
    if private:
        return "may hold secrets"
    if any(fnmatch(path.rpartition("/")[2], pattern) for pattern in _GENERATED):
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
    texts: list[str] = []
    for piece in pieces:
        if texts and len(texts[-1]) + len(piece) <= size:
            texts[-1] += piece
        else:
            texts.append(piece)
    return texts
