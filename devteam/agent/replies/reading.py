"""Reads a reply block by block. A block is applied as meant, or is reported as no file, or gets the reply refused."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from devteam.agent.replies.edits import (
    Removal,
    apply_edits,
    has_patch_markers,
    is_edit,
    is_patch,
    patch_refusal,
    removal_in,
    requested_removals,
)
from devteam.agent.replies.losses import filled_lines, is_much_shorter, refuse_placeholders
from devteam.agent.replies.naming import NamedBlock, Namer, is_about_use, is_code_of, shows_use
from devteam.core.errors import UnusableReply
from devteam.core.fences import Block, fenced_blocks, prose_lines
from devteam.core.text import unix_lines
from devteam.team.messages import message
from devteam.workspace.paths import is_named_in, safe_path

_COMMENT = re.compile(r"#|//|/\*|<!--|\.\.\.|…|\[|\(|;|--")
_NO_CHANGE = re.compile(
    r"(?i)no changes?|unchanged|not (changed|modified)|nothing to change|same as before|(stays|remains) (the same|as)"
)
_WRITES_FILES = re.compile(
    r"(?m)^[^\w\n]*+(?:sudo )?(?:(?:git )?(?:rm|mv|cp|apply)|sed -i|patch|chmod|touch|tee|(?:cat|echo|printf) .*>)"
)
_SECOND_HEADING = re.compile(r"(?im)^(?:#++|//|<!--|/\*|---++|===++) *+file(?:name)?: *+\S++")
_MOST_FILES = 200


@dataclass
class Reading:
    texts: dict[str, str | None] = field(default_factory=dict)  # With Unix line endings. None deletes the file.
    origins: dict[str, str] = field(default_factory=dict)  # The old path of each renamed file.
    given_whole: set[str] = field(default_factory=set)  # The paths that came as whole files, and not as edits.
    left_out: list[str] = field(default_factory=list)  # For the user, a sentence on each block that is no file.
    prose: str = ""  # The reply without its blocks.


def read_reply(
    reply: str, existing: Mapping[str, str], entry: str = "", request: str = "", *, is_summary: bool = False
) -> Reading:
    """`existing` holds the current text of the project's files. A lone unnamed block of code is the `entry` file.

    A summary follows work with tools. Its blocks only illustrate that work, unless they plainly give a file.
    """
    return _Reader(existing, entry, request, is_summary).read(reply)


class _Reader:
    def __init__(self, existing: Mapping[str, str], entry: str, request: str, is_summary: bool) -> None:
        self._existing, self._entry, self._request, self._is_summary = existing, entry, request, is_summary
        self._requested_removals = requested_removals(request, existing)
        self._namer = Namer(existing, request)
        self._reading = Reading()
        self._has_file = False
        self._uncertain: set[str] = set()  # The files whose name a sentence only mentioned.

    def read(self, reply: str) -> Reading:
        blocks, prose = fenced_blocks(reply), prose_lines(reply)
        if len(blocks) > _MOST_FILES:
            raise UnusableReply("too-many-files", message("replies.too_many_files", most=_MOST_FILES))
        self._reading.prose = "\n".join(prose.values())
        if has_patch_markers(self._reading.prose):
            raise patch_refusal()
        removals = {number: found for number, line in prose.items() if (found := removal_in(line, self._existing))}
        unnamed = []
        announced = None  # A name in a block of its own is the name of the block right after it.
        for block, following in zip(blocks, [*blocks[1:], None], strict=False):
            for number in [number for number in removals if number < block.line]:
                self._remove(removals.pop(number))
            named = NamedBlock(announced, block.body) if announced else self._name_of(block)
            announced = self._namer.lone_name(block.body) if not named and following and not following.label else None
            if announced:
                continue
            if self._is_summary and not (named and self._plainly_gives_file(named, block)):
                self._leave_out(block, "it illustrates what was done with tools")
            elif named:
                self._take(named, block)
            elif not self._take_removals(block):
                unnamed.append(block)
        for removal in removals.values():
            self._remove(removal)
        self._settle_unnamed(unnamed)
        if not self._has_file:
            raise UnusableReply("no-files", message("replies.no_files"))
        return self._reading

    def _plainly_gives_file(self, named: NamedBlock, block: Block) -> bool:
        is_quotation = _is_excerpt(named.body, self._current(named.path))
        return named.is_certain and block.language not in ("diff", "patch") and not is_quotation

    def _name_of(self, block: Block) -> NamedBlock | None:
        removal = removal_in(block.label, self._existing)
        if not removal:
            return self._namer.name_of(block)
        if removal.target or not block.body.strip():
            return NamedBlock(removal.target or removal.path, block.body)
        return None

    def _current(self, path: str) -> str:
        """The file's text after the blocks that were read so far."""
        if path in self._reading.texts:
            return self._reading.texts[path] or ""
        return unix_lines(self._existing.get(path, ""))

    def _is_deleted(self, path: str) -> bool:
        return self._reading.texts.get(path, "") is None

    def _take(self, named: NamedBlock, block: Block) -> None:
        path, body = safe_path(named.path), named.body
        before, lines = self._current(path), filled_lines(body)
        has_no_code = len(lines) <= 3 and all(map(_COMMENT.match, lines))
        says_unchanged = len(lines) <= 1 and _NO_CHANGE.search(lines[0] if lines else block.label)
        self._has_file |= named.is_certain
        if is_edit(body):
            edited = apply_edits(path, before, body)
            refuse_placeholders(path, edited, before)
            self._write(path, edited)
        elif has_no_code and (self._is_deleted(path) or path in self._requested_removals):
            self._remove(Removal(path))
        elif before and has_no_code and says_unchanged:
            self._leave_out(block, f"it says that {path} is unchanged")
            self._has_file = True
        elif before.strip() and not lines and not self._is_to_be_emptied(path):
            raise UnusableReply("empty", message("replies.empty_block", path=path))
        elif not named.is_certain and _is_excerpt(body, before) and body != before:
            self._leave_out(block, f"it only quotes {path}")
        else:
            self._take_whole(path, named, block.language)

    def _take_whole(self, path: str, named: NamedBlock, language: str) -> None:
        before, body = self._current(path), named.body
        if is_patch(path, body, language, before):
            raise patch_refusal(path=path)
        refuse_placeholders(path, body, before)
        if _SECOND_HEADING.search(body) and not _SECOND_HEADING.search(before):
            raise UnusableReply("ambiguous", message("replies.several_files_in_block", path=path))
        # A later block may correct an earlier one, but a part of a file must not replace all of it.
        is_repeated = self._reading.texts.get(path) and path not in self._reading.origins
        completes_a_part = path in self._uncertain and _is_excerpt(before, body)
        if is_repeated and not completes_a_part and (not named.is_certain or is_much_shorter(body, before)):
            raise UnusableReply("ambiguous", message("replies.file_given_twice", path=path))
        self._write(path, body or "\n")
        self._reading.given_whole.add(path)
        self._uncertain = self._uncertain - {path} if named.is_certain else self._uncertain | {path}

    def _write(self, path: str, text: str | None) -> None:
        self._reading.texts[path] = text
        self._has_file = True

    def _is_to_be_emptied(self, path: str) -> bool:
        return is_named_in(self._request, path) and bool(re.match(r"(?i)\W*+(empty|clear|truncate)\b", self._request))

    def _remove(self, removal: Removal) -> None:
        path, target = removal.path, removal.target
        if path not in self._existing:
            raise UnusableReply("no-files", message("replies.nothing_to_remove", path=path))
        if target:
            target = safe_path(target + path.rpartition("/")[2] if target.endswith("/") else target)
            if target in self._existing and not self._is_deleted(target):
                raise UnusableReply("forbidden", message("replies.target_exists", path=path, target=target))
            self._write(target, self._reading.texts.get(target) or self._current(path))
            self._reading.origins[target] = path
        self._write(path, None)

    def _take_removals(self, block: Block) -> bool:
        """Applies a block that holds only lines such as `git rm a.py`. Returns False for any other block."""
        lines = filled_lines(block.body)
        removals = [removal for line in lines if (removal := removal_in(line, self._existing))]
        if not lines or len(removals) < len(lines):
            return False
        if is_about_use(block) and any(removal.path not in self._requested_removals for removal in removals):
            return False
        for removal in removals:
            self._remove(removal)
        return True

    def _settle_unnamed(self, unnamed: list[Block]) -> None:
        code = []
        if self._entry and self._entry not in self._reading.texts and not (self._has_file and self._existing):
            code = [block for block in unnamed if is_code_of(self._entry, block)]
            if not code and not self._has_file:
                code = [block for block in unnamed if not block.language and not shows_use(block)]
        if len(code) > 1:
            raise UnusableReply("ambiguous", message("replies.unnamed_blocks"))
        if code:
            self._take(NamedBlock(self._entry, code[0].body), code[0])
        for block in unnamed:
            if block not in code:
                self._leave_out_or_refuse(block)

    def _leave_out_or_refuse(self, block: Block) -> None:
        """A block without a name may be left out only if it is plainly no file and no change."""
        if block.language in ("diff", "patch") or (has_patch_markers(block.body) and not is_edit(block.body)):
            raise patch_refusal(line=block.line)
        names_a_file = self._existing.keys() & re.findall(r"[\w./-]++", block.body)
        if _WRITES_FILES.search(block.body) and (names_a_file or not is_about_use(block)):
            raise UnusableReply("command", message("replies.commands", line=block.line))
        texts = [text for path in self._reading.texts for text in (self._current(path), self._existing.get(path, ""))]
        if shows_use(block) and not is_edit(block.body):
            self._leave_out(block, "it shows how something is used")
        elif not block.body.strip() or any(_is_excerpt(block.body, text) for text in texts):
            self._leave_out(block, "it only quotes code")
        elif self._has_file:
            raise UnusableReply("ambiguous", message("replies.unnamed_block", line=block.line))

    def _leave_out(self, block: Block, reason: str) -> None:
        self._reading.left_out.append(f"The block in line {block.line} of the reply is no file, as {reason}.")


def _is_excerpt(part: str, whole: str) -> bool:
    """Whether the lines of `part` stand in `whole`, in one piece."""
    quoted = "\n".join(filled_lines(part))
    return bool(quoted) and quoted in "\n".join(filled_lines(whole))
