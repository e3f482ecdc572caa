"""Refuses a rewritten file from which the model has left code out, in any language."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from devteam.core.errors import UnusableReply
from devteam.team.messages import message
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
# Words that mark a placeholder only in a file that has lost lines.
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
    """Refuses a new comment that stands in for code, such as `# ... rest unchanged`."""
    if path.endswith((".md", ".rst", ".txt")) and not before:
        return
    old, new = filled_lines(before), filled_lines(text)
    known = set(old)
    has_shrunk = len(new) < len(old) and not known.issubset(new)
    for line in new:
        is_new_comment = line not in known and len(line) < 200 and _COMMENT_START.match(line)
        if is_new_comment and (_PLACEHOLDER.search(line.lower()) or (has_shrunk and _HINT.search(line.lower()))):
            raise UnusableReply("elided", message("replies.placeholder", path=path, line=repr(line)))


def is_much_shorter(text: str, whole: str) -> bool:
    return len(filled_lines(text)) * 3 <= len(filled_lines(whole)) * 2


def refuse_dropped_definitions(
    texts: Mapping[str, str], originals: Mapping[str, str], request: str, prose: str
) -> None:
    """A definition may go if it moved to another file, if the request names it, or if the reply says that it goes."""
    mentioned = set(_WORD.findall(f"{request}\n{_about_removal(prose)}"))
    moved = {name for path, text in texts.items() for name in _defined_only_in(text, originals.get(path, ""))}
    for path, text in texts.items():
        if dropped := sorted(_defined_only_in(originals.get(path, ""), text) - moved - mentioned):
            raise UnusableReply("dropped", message("replies.lost_definitions", path=path, names=dropped[:8]))


def refuse_lost_lines(path: str, texts: Mapping[str, str], before: str, request: str, prose: str) -> None:
    """For a file that was given whole. `texts` holds all that the reply wrote, since lines may have moved."""
    if _REWORK.search(request) and is_named_in(request, path) and not is_much_shorter(texts[path], before):
        return
    lost = list(_lost_lines(before, "\n".join(texts.values()), request, _about_removal(f"{request}\n{prose}")))
    total = len(filled_lines(before))
    shrinkage = total - len(filled_lines(texts[path]))
    loses_half = len(lost) * 2 >= total and (len(lost) > 2 or shrinkage > 0)
    loses_many = min(len(lost), shrinkage) >= min(_MANY_LINES, max(total // 4, 2))
    if lost and (loses_half or loses_many):
        text = message("replies.lost_lines", path=path, lost=len(lost), total=total, example=repr(lost[0][:80]))
        raise UnusableReply("dropped", text)


def refuse_fragment(path: str, text: str, before: str) -> None:
    """The team may redo its own work as it likes, but a few of a file's lines are not a new version of it."""
    old, new = len(filled_lines(before)), len(filled_lines(text))
    if old >= _MANY_LINES and new * 3 <= old:
        raise UnusableReply("dropped", message("replies.fragment", path=path, old=old, new=new))


def _lost_lines(before: str, after: str, request: str, about_removal: str) -> Iterator[str]:
    """Lines that are gone along with their rarest word. An edited line usually keeps that word, its key or name.

    A line that `about_removal` names may go, and so may what is indented under it, or its section if it is a heading.
    """
    kept_lines = set(filled_lines(after))
    kept_words = _words(after) | _words(request)
    lines = before.split("\n")
    frequency = Counter(word for line in lines for word in _words(line))
    removable = {word for word in _words(about_removal) - _COMMON if len(word) > 2}
    removable = {word for word in removable if frequency[word] <= max(len(lines) // 2, 1)}
    excused_indent, in_excused_section = None, False
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        words = [_stem(word) for word in _WORD.findall(line)]
        indent = len(line) - len(line.lstrip())
        is_heading = bool(_HEADING.match(f"{line}\n{following}"))
        is_excused = (in_excused_section and not is_heading) or (excused_indent is not None and indent > excused_indent)
        if not words or is_excused:
            continue
        excused_indent, in_excused_section = None, False
        if line.strip() in kept_lines:
            continue
        if removable.intersection(words):
            excused_indent, in_excused_section = indent, is_heading
        elif min(words, key=frequency.__getitem__) not in kept_words:
            yield line.strip()


def _about_removal(text: str) -> str:
    return "\n".join(sentence for sentence in re.split(r"(?<=[.!?])\s|\n", text) if _REMOVAL.search(sentence))


def _defined_only_in(text: str, other: str) -> set[str]:
    return set(Counter(defined_names(text)) - Counter(defined_names(other)))


def filled_lines(text: str) -> list[str]:
    """The lines that are not blank, without their indentation."""
    return [line.strip() for line in text.split("\n") if line.strip()]


def _words(text: str) -> set[str]:
    return set(map(_stem, _WORD.findall(text)))


def _stem(word: str) -> str:
    return word.lower().removesuffix("s") or word
