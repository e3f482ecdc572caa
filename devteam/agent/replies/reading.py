"""Reads a reply block by block. Each is applied as meant, named as no file, or the reason to refuse the whole reply."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from devteam.agent.replies.edits import apply_edits, has_patch_markers, is_edit, patch_refusal, refuse_patch
from devteam.agent.replies.losses import is_part_of, refuse_placeholders
from devteam.agent.replies.naming import Named, Namer, is_about_use, is_code_of, shows_use
from devteam.agent.replies.removals import Removal, removal_in, requested_removals
from devteam.core.errors import UnusableReply
from devteam.core.fences import Block, fenced_blocks, prose_lines
from devteam.core.text import unix_lines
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
    """`texts` has Unix line endings, and None for a deleted file. `origins` gives a renamed file's old path."""

    texts: dict[str, str | None] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    given_whole: set[str] = field(default_factory=set)
    left_out: list[str] = field(default_factory=list)
    prose: str = ""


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
        self._namer, self._reading = Namer(existing, request), Reading()
        self._has_file = False
        self._uncertain: set[str] = set()

    def read(self, reply: str) -> Reading:
        blocks, prose = fenced_blocks(reply), prose_lines(reply)
        if len(blocks) > _MOST_FILES:
            raise UnusableReply("too-many-files", f"The reply has more than {_MOST_FILES} files. Send fewer.")
        self._reading.prose = "\n".join(prose.values())
        if has_patch_markers(self._reading.prose):
            raise patch_refusal("Text outside the fences")
        removals = {number: found for number, line in prose.items() if (found := removal_in(line, self._existing))}
        unnamed, announced = [], None
        for block, following in zip(blocks, [*blocks[1:], None], strict=False):
            for number in [number for number in removals if number < block.line]:
                self._remove(removals.pop(number))
            named = Named(announced, block.body) if announced else self._name_of(block)
            announced = self._namer.lone_name(block.body) if not named and following and not following.label else None
            if self._is_summary and not announced and not self._gives_a_file(named, block):
                self._leave_out(block, "it illustrates what was done with tools")
            elif named:
                self._take(named, block)
            elif not announced and not self._take_removals(block):
                unnamed.append(block)
        for removal in removals.values():
            self._remove(removal)
        self._settle(unnamed)
        return self._reading

    def _gives_a_file(self, named: Named | None, block: Block) -> bool:
        is_plain = named and named.is_certain and block.language not in ("diff", "patch")
        return bool(named and is_plain and not _quotes(named.body, self._current(named.path)))

    def _name_of(self, block: Block) -> Named | None:
        if (removal := removal_in(block.label, self._existing)) and (removal.target or not block.body.strip()):
            return Named(removal.target or removal.path, block.body)
        return None if removal else self._namer.name_of(block)

    def _current(self, path: str) -> str:
        return (
            (self._reading.texts[path] or "")
            if path in self._reading.texts
            else unix_lines(self._existing.get(path, ""))
        )

    def _take(self, named: Named, block: Block) -> None:
        path, body, reading = safe_path(named.path), named.body, self._reading
        before, self._has_file = self._current(path), self._has_file or named.is_certain
        lines = [line.strip() for line in body.split("\n") if line.strip()]
        is_husk = len(lines) <= 3 and all(map(_COMMENT.match, lines))
        if is_edit(body):
            refuse_placeholders(path, edited := apply_edits(path, before, body), before)
            self._write(path, edited)
        elif is_husk and (
            reading.texts.get(path, "") is None or path in requested_removals(self._request, self._existing)
        ):
            self._remove(Removal(path))
        elif before and is_husk and (_NO_CHANGE.search(lines[0] if len(lines) == 1 else "" if lines else block.label)):
            self._leave_out(block, f"it says that {path} is unchanged")
            self._has_file = True
        elif before.strip() and not lines and not self._is_to_be_emptied(path):
            raise UnusableReply(
                "empty", f"The block for {path} is empty. Leave an unchanged file out, or write: DELETE {path}"
            )
        elif not named.is_certain and _quotes(body, before) and body != before:
            self._leave_out(block, f"it only quotes {path}")
        else:
            refuse_patch(path, body, block.language, before)
            refuse_placeholders(path, body, before)
            self._refuse_second_version(path, named, before)
            self._write(path, body or "\n")
            reading.given_whole.add(path)
            self._uncertain = self._uncertain - {path} if named.is_certain else self._uncertain | {path}

    def _write(self, path: str, text: str) -> None:
        self._reading.texts[path], self._has_file = text, True

    def _is_to_be_emptied(self, path: str) -> bool:
        return is_named_in(self._request, path) and bool(re.match(r"(?i)\W*+(empty|clear|truncate)\b", self._request))

    def _refuse_second_version(self, path: str, named: Named, before: str) -> None:
        """A later block may correct an earlier one, but a part of a file must not replace all of it."""
        if _SECOND_HEADING.search(named.body) and not _SECOND_HEADING.search(before):
            raise UnusableReply("ambiguous", f"The block for {path} holds several files. Give each its own block.")
        is_repeated = self._reading.texts.get(path) and path not in self._reading.origins
        completes_a_part = path in self._uncertain and _quotes(before, named.body)
        if is_repeated and not completes_a_part and (not named.is_certain or is_part_of(named.body, before)):
            raise UnusableReply("ambiguous", f"Two blocks seem to be {path}. Give the file once, and whole.")

    def _remove(self, removal: Removal) -> None:
        path, reading = removal.path, self._reading
        if path not in self._existing:
            raise UnusableReply("no-files", f"There is no file {path} to remove. Name each file by its whole path.")
        if removal.target:
            target = safe_path(removal.target + (path.rpartition("/")[2] if removal.target.endswith("/") else ""))
            if target in self._existing and reading.texts.get(target, "") is not None:
                raise UnusableReply("forbidden", f"{path} cannot be renamed to {target}, which exists.")
            reading.texts[target], reading.origins[target] = reading.texts.get(target) or self._current(path), path
        reading.texts[path], self._has_file = None, True

    def _take_removals(self, block: Block) -> bool:
        removals = [removal_in(line, self._existing) for line in block.body.split("\n") if line.strip()]
        if not (removals and all(removals)) or (is_about_use(block) and not self._is_asked_for(removals)):
            return False
        for removal in filter(None, removals):
            self._remove(removal)
        return True

    def _is_asked_for(self, removals: list[Removal | None]) -> bool:
        return all(
            removal and removal.path in requested_removals(self._request, self._existing) for removal in removals
        )

    def _settle(self, unnamed: list[Block]) -> None:
        if self._entry and self._entry not in self._reading.texts and not (self._has_file and self._existing):
            code = [block for block in unnamed if is_code_of(self._entry, block)]
            if not code and not self._has_file:
                code = [block for block in unnamed if not block.language and not shows_use(block)]
            if len(code) > 1:
                raise UnusableReply(
                    "ambiguous", "Several code blocks have no file name. Put each file's name above its block."
                )
            for block in code:
                self._take(Named(self._entry, block.body), block)
                unnamed.remove(block)
        for block in unnamed:
            self._dismiss(block)
        if not self._has_file:
            raise UnusableReply(
                "no-files", "The reply has no file. Give each file's name, then a fenced block of its code."
            )

    def _dismiss(self, block: Block) -> None:
        """A block without a name may be left out only if it is plainly no file and no change."""
        if block.language in ("diff", "patch") or (has_patch_markers(block.body) and not is_edit(block.body)):
            raise patch_refusal(f"The block in line {block.line}")
        words = set(re.findall(r"[\w./-]++", block.body))
        if _WRITES_FILES.search(block.body) and (words & self._existing.keys() or not is_about_use(block)):
            raise UnusableReply(
                "command",
                f"The commands in line {block.line} are not run. Give each file in a block of its own, or write "
                "`DELETE path` or `RENAME old -> new`.",
            )
        texts = [text for path in self._reading.texts for text in (self._current(path), self._existing.get(path, ""))]
        if shows_use(block) and not is_edit(block.body):
            self._leave_out(block, "it shows how something is used")
        elif not block.body.strip() or any(_quotes(block.body, text) for text in texts):
            self._leave_out(block, "it only quotes code")
        elif self._has_file:
            raise UnusableReply(
                "ambiguous",
                f"The block in line {block.line} has no file name. Put the name alone on the line above it, "
                "or leave the block out.",
            )

    def _leave_out(self, block: Block, reason: str) -> None:
        self._reading.left_out.append(f"The block in line {block.line} of the reply is no file, as {reason}.")


def _quotes(part: str, whole: str) -> bool:
    """Whether these lines stand in `whole`, in one piece."""
    quoted, lines = ("\n".join(filter(None, map(str.strip, text.split("\n")))) for text in (part, whole))
    return bool(quoted) and quoted in lines
