"""Works out which file each fenced block of a reply is meant to be."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from devteam.run.errors import UnusableReply
from devteam.workspace.fences import Block, fenced_blocks

_LANGUAGES = {
    ".py": ("python", "python3", "py"),
    ".js": ("javascript", "js", "node"),
    ".mjs": ("javascript", "js", "node"),
    ".ts": ("typescript", "ts"),
    ".sh": ("sh", "bash", "shell"),
    ".rb": ("ruby", "rb"),
    ".rs": ("rust", "rs"),
}
SHELL_LANGUAGES = ("sh", "bash", "shell", "console", "zsh", "shell-session", "shellsession", "terminal", "sh-session")
_OUTPUT_LANGUAGES = ("", "text", "txt", "plaintext", "output")
_SUFFIXES = (
    "py pyi js mjs cjs jsx ts tsx json jsonl md rst txt toml yaml yml ini cfg conf csv tsv html htm css scss svg xml "
    "sh sql go rs rb java kt c h cpp hpp cs php lua swift j2 jinja env lock mod"
)
_BARE_NAMES = ("Makefile", "Dockerfile", "LICENSE", "Procfile", "Gemfile")
_WORD = re.compile(r"[^\s`*\"'\[\](){}<>=,;|]++")
_LABEL_NOISE = re.compile(r"^(?:[#>*_`\s-]|\d++[.)]\s)*+(?:(?:file ?name|file|path)\W*?:)?", re.IGNORECASE)
_COMMENT = re.compile(
    r"\s*+(?:#|//|<!--|/\*|--)\s*+(?:(?:file ?name|file|path)\s*+:\s*+)?(\S++)\s*+(?:-->|\*/)?\s*+", re.I
)
_ABOUT_RUNNING = re.compile(r"\b(run|running|usage|output|outputs|prints?|result|example|execute)\b", re.IGNORECASE)


def named_blocks(reply: str, entry: str, existing: Collection[str]) -> list[tuple[str, str]]:
    """Each file block's name and body, in order. A lone unnamed block of code is the entry file."""
    named: list[tuple[str, str]] = []
    unnamed: list[Block] = []
    announced = None
    blocks = fenced_blocks(reply)
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        name, body = _name_and_body(block, existing)
        lone = _lone_name(block.body, existing)
        if lone and not name and not announced and following and not following.label:
            announced = lone
            continue
        if name := announced or name:
            named.append((name, body))
        else:
            unnamed.append(block)
        announced = None
    suffix = PurePosixPath(entry).suffix
    code = [block for block in unnamed if block.language in _LANGUAGES.get(suffix, (suffix[1:],))]
    if not code and not named:
        code = [block for block in unnamed if not block.language and not _looks_like_usage(block)]
    if any(name.removeprefix("./") == entry for name, _ in named) or (named and (existing or not entry)):
        return named
    if len(code) > 1:
        raise UnusableReply("ambiguous", "Several code blocks have no file name. Put each file's name above its block.")
    return named + [(entry, block.body) for block in code if entry]


def _name_and_body(block: Block, existing: Collection[str]) -> tuple[str | None, str]:
    first_line, _, rest = block.body.partition("\n")
    comment = _COMMENT.fullmatch(first_line[:300])
    commented = comment[1] if comment and _is_path(comment[1], existing) and not first_line.startswith("#!") else None
    if rest.startswith("<<<<<<<") and (before_edit := _lone_name(first_line, existing)):
        return before_edit, rest
    info_names = _paths_in(re.sub(r"^\w{2,}:", "", block.info), existing)
    name = info_names[0] if info_names else _lone_name(block.label, existing)
    if name and not info_names and block.body.startswith("$ ") and name.endswith(tuple(_LANGUAGES)):
        return None, block.body
    name = name or commented or _name_in_sentence(block, existing)
    return name, rest if commented and commented == name else block.body


def _lone_name(text: str, existing: Collection[str]) -> str | None:
    """The name, if the text is little else."""
    if len(text) > 300 or "\n" in text.strip():
        return None
    bare = _LABEL_NOISE.sub("", text.strip(), count=1).strip(" `*\"'[]():")
    if text.strip(" `*#").startswith("__") and not bare.endswith("__"):
        bare = text.strip(" `*#:\n")
    bare = bare.removesuffix("__")
    if bare in existing:
        return bare
    has_folder = bool(re.search(r"[/\\]", bare)) and not bare.endswith(("/", "\\"))
    return bare if _WORD.fullmatch(bare) and (_is_path(bare, existing) or (has_folder and "." in bare)) else None


def _name_in_sentence(block: Block, existing: Collection[str]) -> str | None:
    names = [name for name in _paths_in(block.label, existing) if _suits(name, block)]
    saved_as = [name for name in names if re.search(rf"\b(as|in|to|into) \W*{re.escape(name)}", block.label)]
    return (saved_as or names)[0] if names else None


def _suits(name: str, block: Block) -> bool:
    """A sentence may only mention a file, as in "Run main.py like this:"."""
    suffix = PurePosixPath(name).suffix
    if block.language in _LANGUAGES.get(suffix, (suffix[1:] or "-",)):
        return True
    if block.language in _OUTPUT_LANGUAGES:
        return not _looks_like_usage(block) and (not block.language or suffix not in _LANGUAGES)
    is_code = any(block.language in names for names in _LANGUAGES.values())
    return suffix not in _LANGUAGES and not is_code and block.language not in SHELL_LANGUAGES


def _looks_like_usage(block: Block) -> bool:
    return block.body.startswith(("$ ", "python ", "python3 ", "pip ", "node ")) or bool(
        _ABOUT_RUNNING.search(block.label)
    )


def _paths_in(text: str, existing: Collection[str]) -> list[str]:
    words = (word.rstrip(".:!?") for word in _WORD.findall(text))
    return [word for word in words if _is_path(word, existing)]


def _is_path(word: str, existing: Collection[str]) -> bool:
    if word in existing or word in _BARE_NAMES:
        return True
    if "://" in word or word.lower() == "node.js":
        return False
    name = re.split(r"[/\\]", word)[-1]
    stem, dot, suffix = name.rpartition(".")
    is_hidden = re.match(r"\.{1,2}[/\\]|\.[A-Za-z]{3}", word) and word[1:] not in _SUFFIXES.split()[:-3]
    return bool(is_hidden or (dot and stem and suffix.lower() in _SUFFIXES.split()))
