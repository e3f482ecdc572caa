"""Works out which file a fenced block is meant to be."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from devteam.core.fences import SHELL_LANGUAGES, Block
from devteam.core.text import unix_lines
from devteam.workspace.paths import SOURCE_SUFFIXES

_LANGUAGES = {
    ".py": ("python", "python3", "py"),
    ".js": ("javascript", "js", "node"),
    ".mjs": ("javascript", "js", "node"),
    ".cjs": ("javascript", "js", "node"),
    ".jsx": ("javascript", "js", "jsx"),
    ".ts": ("typescript", "ts"),
    ".tsx": ("typescript", "ts", "tsx"),
    ".sh": ("sh", "bash", "shell"),
    ".rb": ("ruby", "rb"),
    ".rs": ("rust", "rs"),
}
_OUTPUT_LANGUAGES = ("", "text", "txt", "plaintext", "output")
# In a sentence, only these make a word a file's name. A name that stands alone can have any suffix.
_OTHER_SUFFIXES = "pyi|json|jsonl|md|rst|txt|toml|yaml|yml|ini|cfg|conf|csv|tsv|html|htm|css|scss|svg|xml|sql"
_OTHER_SUFFIXES += "|kt|h|hpp|cs|lua|swift|j2|jinja|env|lock|mod"
_SUFFIX = re.compile("|".join([*(suffix[1:] for suffix in SOURCE_SUFFIXES), _OTHER_SUFFIXES]))
_DOTFILES = (".env", ".lock", ".mod")  # Any other lone suffix, such as ".json", names a format and no file.
_BARE_NAME = re.compile(r"[A-Z][a-z]+file|LICENSE|CODEOWNERS|NOTICE|VERSION|AUTHORS|COPYING|CHANGELOG|README")
_WORD = re.compile(r"(?:[^\s`*\"'\[\](){}<>=,;|]|(?<=/)[\[(][\w.\[\]-]{1,60}(?<=[\])])|(?<=/)\([\w.-]{1,60}\))++")
_LONE_PATH = re.compile(r"[^\s`*\"'<>=,;|?]*(?:[/\\][^\s`*\"'<>=,;|?/\\]++|\.[A-Za-z][\w+-]*+)")
_LABEL_NOISE = re.compile(
    r"(?i)^(?:[#>*`\s=-]|\d++[.)]\s)*+(?:(?:new |updated )?(?:file ?name|file|path)[*`\s]*+[:=][*`\s]*+)?"
)
_REMARK = re.compile(r"[*`]*+(?:\s\([^()/]*+\)|\s[-\u2013\u2014]\s.*)?[*`\s:=#-]*+$")
_HEADING = re.compile(r"\s*+(?://|<!--|/\*|;|%|')?(.*?)(?:-->|\*/)?\s*+")
_ORDER = re.compile(r"(?i)\W*+(\w+,? )?(add|append|change|create|insert|put|replace|save|update)\b")
_ABOUT_USE = re.compile(
    r"(?i)\b(run|running|usage|use it|outputs?|prints?|results?|returns"
    r"|examples?|execute|install|expected|for instance)\b"
)


@dataclass(frozen=True)
class NamedBlock:
    """A block's text and the file that it is for. `is_certain` is false if a sentence only mentions the name."""

    path: str
    body: str
    is_certain: bool = True


class Namer:
    """A word is more readily taken for a file's name if that file exists, or if the request has the word."""

    def __init__(self, existing: Mapping[str, str], request: str) -> None:
        self._existing = existing
        self._requested = {word.strip("`*\"',;:!?()").removesuffix(".").strip("`*\"'") for word in request.split()}

    def name_of(self, block: Block) -> NamedBlock | None:
        """Looks after the opening fence, alone above the block, on its first line, and in the sentence above it."""
        first_line, _, rest = block.body.partition("\n")
        heading = self._name_in_heading(first_line)
        name = self._name_after_fence(block.info)
        if not name:
            name = self.lone_name(block.label)
            if name and block.body.startswith("$ ") and name.endswith(tuple(_LANGUAGES)):
                return None  # The block shows that program being run.
        if not name and heading:
            is_comment = first_line.lstrip().startswith(("#", "//", "<!--", "/*", "--", "**", "==", "File"))
            if is_comment or rest.startswith("<<<<<") or is_code_of(heading, block):
                name = heading
        if name:
            repeats_name = heading and (heading == name or f"/{name}".endswith("/" + heading.removeprefix("./")))
            was_there = unix_lines(self._existing.get(name, "")).partition("\n")[0] == first_line
            return NamedBlock(name, rest if repeats_name and not was_there else block.body)
        if mentioned := self._name_in_sentence(block):
            return NamedBlock(mentioned, rest if heading == mentioned else block.body, is_certain=False)
        return None

    def lone_name(self, text: str) -> str | None:
        """The file's name in a line that holds little else, such as "### 1. `a.py` - the rules"."""
        if len(text) > 300 or "\n" in text.strip():
            return None
        bare = _REMARK.sub("", _LABEL_NOISE.sub("", text.strip(), count=1), count=1).strip("\"'")
        while len(bare) > 2 and bare[0] + bare[-1] in ("[]", "()", "<>") and bare not in self._existing:
            bare = bare[1:-1].strip("`*")
        if re.fullmatch(r"(_{1,2})[^_].*\.[a-z]+\1", bare):  # Markdown's emphasis.
            bare = bare.strip("_")
        if self._is_path(bare) and (_WORD.fullmatch(bare) or bare in self._existing):
            return bare
        if "://" in bare or bare.lower() == "node.js" or bare.startswith(("$ ", "python ", "node ")):
            return None
        is_requested = bare in self._requested and re.fullmatch(r"[A-Z_]{4,}", bare)
        is_quoted = re.search(rf"([`\"]){re.escape(bare)}\1", text) and re.search(r"\.\w{1,5}$", bare)
        return bare if _LONE_PATH.fullmatch(bare) or is_requested or (is_quoted and "/" in bare.split()[0]) else None

    def _name_in_heading(self, line: str) -> str | None:
        """A name on a block's first line, as a comment, a heading or alone."""
        match = None if line.startswith("#!") else _HEADING.fullmatch(line[:300])
        if not (match and (name := self.lone_name(match[1]))):
            return None
        # `// console.log` and `# TCP/IP` are comments.
        is_known = self._is_path(name) or name in self._requested or re.search(r"(?i)file|path", line)
        return name if is_known or ("/" in name and "." in name) else None

    def _name_after_fence(self, info: str) -> str | None:
        if paths := self._paths_in(re.sub(r"^\w{2,}:", "", info)):
            return paths[0]
        word = re.split(r"[\s:=]", info)[-1].strip("\"'")
        return word if _LONE_PATH.fullmatch(word) and ("." in word or word != info) else None

    def _name_in_sentence(self, block: Block) -> str | None:
        quoted = [self.lone_name(text) for text in re.findall(r"`([^`]++)`", block.label) if re.search(r"[/\[]", text)]
        names = [name for name in [*quoted, *self._paths_in(block.label)] if name and _could_be_file(name, block)]
        saved_as = [name for name in names if re.search(rf"\b(as|in|to|into) \W*{re.escape(name)}", block.label)]
        return (saved_as or names)[0] if names else None

    def _paths_in(self, text: str) -> list[str]:
        words = (word.rstrip(".:!?") for word in _WORD.findall(text))
        return [word for word in words if self._is_path(word)]

    def _is_path(self, word: str) -> bool:
        if word in self._existing or _BARE_NAME.fullmatch(word):
            return True
        if "://" in word or word.lower() == "node.js":
            return False
        if word in self._requested and _LONE_PATH.fullmatch(word) and re.search(r"/.*\.|\w\.[a-z]{2,8}$", word):
            return "/" in word or word.count(".") == 1
        stem, dot, suffix = re.split(r"[/\\]", word)[-1].rpartition(".")
        is_format = _SUFFIX.fullmatch(word[1:]) and word not in _DOTFILES
        starts_with_dot = re.match(r"\.{1,2}[/\\]|\.[A-Za-z]{3}", word) and not is_format
        return bool(starts_with_dot or (dot and stem and _SUFFIX.fullmatch(suffix.lower())))


def is_code_of(path: str, block: Block) -> bool:
    """Whether the block is marked with the language of the file."""
    suffix = PurePosixPath(path).suffix
    return block.language in _LANGUAGES.get(suffix, (suffix[1:] or "-",))


def shows_use(block: Block) -> bool:
    """Whether the block is a command to type, its output or an example, and so no file."""
    is_command = block.body.startswith(("$ ", ">>> ", "python ", "python3 ", "pip ", "node ", "npm "))
    is_shell = block.language in SHELL_LANGUAGES and not block.body.startswith("#!")
    return is_command or is_shell or block.language == "output" or is_about_use(block)


def is_about_use(block: Block) -> bool:
    """Whether the line above the block speaks of running something. Words inside a name do not count."""
    words = re.sub(r"\S*[/_.]\w\S*", "", block.label)
    return bool(_ABOUT_USE.search(words)) and not _ORDER.match(words)


def _could_be_file(name: str, block: Block) -> bool:
    """A sentence may only mention a file, as in "Run main.py like this:"."""
    suffix = PurePosixPath(name).suffix
    if is_code_of(name, block):
        return not (block.language in SHELL_LANGUAGES and is_about_use(block))
    if block.language in _OUTPUT_LANGUAGES:
        return not shows_use(block) and (not block.language or suffix not in _LANGUAGES)
    is_code = any(block.language in names for names in _LANGUAGES.values())
    return suffix not in _LANGUAGES and not is_code and block.language not in SHELL_LANGUAGES
