"""A model that writes a file out again can leave much of it out. This notices that, in any language."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from devteam.core.errors import UnusableReply
from devteam.workspace.paths import is_named_in
from devteam.workspace.source import defined_names

_COMMENT_START = re.compile(r"#|//|/\*|\{/\*|\{#|<!--|--|;|%|\.\.\.|…|\[|\(|\"?_*comment")
_PLACEHOLDER = re.compile(
    r"(rest|remainder) of (the |your )?(\w+ )?(code|file|class|function|method|implementation|program|script)s?\W*$"
    r"|(rest|remaining|existing|previous|other|original|everything)\b.{0,50}"
    r"\b(unchanged|the same|as before|as is|omitted|goes here)"
    r"|(existing|previous|original) (code|functions|methods|implementation)( here)?\W*$"
    r"|(code|functions?|methods?) (is |are |remains? )?(unchanged|omitted)|omitted for brevity"
    r"|^\W*(unchanged|same as before)\W*$"
)
# These stand for something only where they took the place of other lines.
_HINT = re.compile(r"^\W*(\.\.\.|…)|(\.\.\.|…)\W*$|\b(rest of|unchanged|omitted|snip|truncated|as before|and so on)\b")
_REMOVAL = re.compile(
    r"(?i)\b(remov|delet|drop|strip|renam|inlin|merg|get rid|no longer|unused|obsolete|dead code|only keep|keep only)"
)
_REWORK = re.compile(r"(?i)\b(rewrit|rework|replac|translat|convert|port|refactor|reformat|regenerat|simplif|shorten)")
_HEADING = re.compile(r"#{1,6} |\[[^\]]++\]\s*+$|[A-Z].*\n[=~-]{3}")
_WORD = re.compile(r"\w++")
_COMMON = {"the", "and", "from", "for", "all", "that", "this", "with", "file", "function", "def", "const", "export"}
_MANY_LINES = 10


def refuse_placeholders(path: str, text: str, before: str) -> None:
    if path.endswith((".md", ".rst", ".txt")) and not before:
        return
    known, lines = set(_lines(before)), _lines(text)
    has_shrunk = bool(known - set(lines)) and len(lines) < len(_lines(before))
    for line in lines:
        is_new_comment = line not in known and len(line) < 200 and _COMMENT_START.match(line)
        if is_new_comment and (_PLACEHOLDER.search(line.lower()) or (has_shrunk and _HINT.search(line.lower()))):
            raise UnusableReply("elided", f"{path} leaves code out, at {line!r}. Write the whole file.")


def is_part_of(text: str, whole: str) -> bool:
    return len(_lines(text)) * 3 <= len(_lines(whole)) * 2


def refuse_dropped_definitions(
    texts: Mapping[str, str], originals: Mapping[str, str], request: str, prose: str
) -> None:
    """A definition may go if it moved to another file, if the request names it, or if the reply says that it goes."""
    mentioned = set(_WORD.findall(f"{request}\n{_about_removal(prose)}"))
    moved = {name for path, text in texts.items() for name in _gained(text, originals.get(path, ""))}
    for path, text in texts.items():
        if dropped := sorted(_gained(originals.get(path, ""), text) - moved - mentioned):
            raise UnusableReply(
                "dropped",
                f"{path} has lost {', '.join(dropped[:8])}. Keep everything that the request does not remove.",
            )


def refuse_lost_lines(path: str, texts: Mapping[str, str], before: str, request: str, prose: str) -> None:
    """For a file that was given whole. `texts` holds all that the reply wrote, since lines may have moved."""
    old, new = _lines(before), _lines(texts[path])
    if _REWORK.search(request) and is_named_in(request, path) and not is_part_of(texts[path], before):
        return
    lost = list(_lost(before, "\n".join(texts.values()), request, _about_removal(f"{request}\n{prose}")))
    shrinkage = len(old) - len(new)
    is_most = len(lost) * 2 >= len(old) and (len(lost) > 2 or shrinkage > 0)
    is_much = min(len(lost), shrinkage) >= min(_MANY_LINES, max(len(old) // 4, 2))
    if lost and (is_most or is_much):
        raise UnusableReply(
            "dropped",
            f"{path} would lose {len(lost)} of its {len(old)} lines, such as {lost[0][:80]!r}. Write the whole file. "
            "If they are meant to go, remove them with a <<<<<<< SEARCH, =======, >>>>>>> REPLACE edit.",
        )


def refuse_fragment(path: str, text: str, before: str) -> None:
    """The team may redo its own work as it likes, but a few of a file's lines are not a new version of it."""
    old, new = _lines(before), _lines(text)
    if len(old) >= _MANY_LINES and len(new) * 3 <= len(old):
        raise UnusableReply(
            "dropped", f"{path} has {len(old)} lines, and the block only {len(new)}. Write the whole file, or edits."
        )


def _lost(before: str, after: str, request: str, removals: str) -> Iterator[str]:
    """Lines that are gone, along with their rarest word. An edited line usually keeps that: its key, or its name."""
    kept_lines, kept_words = set(_lines(after)), _words(after) | _words(request)
    lines = before.split("\n")
    spread = Counter(word for line in lines for word in _words(line))
    removable = {word for word in _words(removals) - _COMMON if len(word) > 2}
    excused_indent, in_excused_section = None, False
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        words = [_plain(word) for word in _WORD.findall(line)]
        if not words:
            continue
        indent, is_heading = len(line) - len(line.lstrip()), bool(_HEADING.match(f"{line}\n{following}"))
        is_inside = (in_excused_section and not is_heading) or (excused_indent is not None and indent > excused_indent)
        if is_inside:
            continue
        is_gone, subject = line.strip() not in kept_lines, min(words, key=spread.__getitem__)
        is_named = is_gone and _is_named(words, removable, spread, len(lines))
        excused_indent, in_excused_section = indent if is_named else None, is_named and is_heading
        if is_gone and not is_named and subject not in kept_words:
            yield line.strip()


def _is_named(words: list[str], removable: Collection[str], spread: Counter[str], lines: int) -> bool:
    return any(word in removable and spread[word] <= max(lines // 2, 1) for word in words)


def _about_removal(text: str) -> str:
    return "\n".join(sentence for sentence in re.split(r"(?<=[.!?])\s|\n", text) if _REMOVAL.search(sentence))


def _gained(text: str, before: str) -> set[str]:
    return set(Counter(defined_names(text)) - Counter(defined_names(before)))


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _words(text: str) -> set[str]:
    return set(map(_plain, _WORD.findall(text)))


def _plain(word: str) -> str:
    return word.lower().removesuffix("s") or word
