"""Which versions of Node.js a project accepts, by the files of the version managers, `engines` and its CI."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from devteam.environment.conda import Choice
from devteam.environment.manifests import MALFORMED, NODE_MANIFEST, joined, text_at, upwards
from devteam.environment.node.packages import manifest_at
from devteam.sandbox.protocol import Files

Version = tuple[int, ...]  # Major, minor and patch.
Span = tuple[Version, Version]  # From the first version, up to but without the second.
_FIRST: Version = (0, 0, 0)
_LAST: Version = (1_000_000, 0, 0)

_MISE = r"""^node(?:js)? *= *(?:\[ *|\{ *version *= *)?["']([^"']+)"""
_PIN_FILES = {
    ".nvmrc": r"^[ \t]*+([^#\s][^#\n]*)",
    ".node-version": r"^[ \t]*+([^#\s][^#\n]*)",
    ".tool-versions": r"^node(?:js)?[ \t]+([^#\s]+)",
    "mise.toml": _MISE,
    ".mise.toml": _MISE,
}
_CI_VERSION = re.compile(r"^[ \t-]*+node(?:[-_]version)?:([^#\n]*)", re.MULTILINE)
_RUNS_TESTS = re.compile(r"\b(npm|pnpm|yarn) (run )?test\b")
_NEWEST_OLD_VERSION = 16
_FLOATING = re.compile(r"node|stable|latest|current|system|default|lts([/-](\*|-\d+|latest))?")
_LTS_NAMES = "argon boron carbon dubnium erbium fermium gallium hydrogen iron jod krypton"  # 4, 6, 8 and so on.
_COMPARATOR = re.compile(r"([<>]=?|[=^]|~>?|)v?(\d+(?:\.\d+){0,2}|[x*])(?:\.[x*])*(?:[-+][\w.]+)?")


@dataclass(frozen=True)
class Pin:
    """The versions that a project accepts. It has no `spans` if it is unreadable, or contradicts itself."""

    shown: str  # As in "18 (.nvmrc)".
    spans: list[Span]
    exact: str = ""  # The release that it names, if it names one.

    def allows(self, version: str) -> bool:
        numbers = tuple(map(int, re.findall(r"\d+", version)[:3]))
        return any(low <= numbers < high for low, high in self.spans)

    @property
    def choices(self) -> list[Choice]:
        """What to ask conda-forge for, in order of preference."""
        if not self.spans:
            return []
        wanted = [f"=={self.exact}"] if self.exact else []
        wanted.append("|".join(f">={_dotted(low)},<{_dotted(high)}" for low, high in self.spans))
        choices = [Choice((f"nodejs {versions}",)) for versions in wanted]
        major, minor, _ = self.spans[0][0]
        if all((major, minor) <= low and high <= (major, minor + 1, 0) for low, high in self.spans):
            # conda-forge skips many minor versions. An earlier one comes first, so that no newer API passes by mistake.
            choices.append(Choice((f"nodejs {major}.*,<{major}.{minor + 1}",)))
            choices.append(Choice((f"nodejs {major}.*,>{major}.{minor}",), "lowest-direct"))
        return choices


def pin_of(files: Files, folders: Sequence[str]) -> Pin | None:
    """What suits the projects in all of these folders, as they share one Node.js. None if any version does."""
    found = [next(_pins(files, folder), None) for folder in folders]
    pins = list({pin.shown: pin for pin in found if pin}.values())
    if not pins:
        return None
    spans = [(_FIRST, _LAST)]
    for pin in pins:
        spans = _overlap(spans, pin.spans)
    return Pin(" and ".join(pin.shown for pin in pins), spans, max(pin.exact for pin in pins))


def _pins(files: Files, folder: str) -> Iterator[Pin]:
    """In order of precedence: a version manager's before `engines`, and a near folder's before one above it."""
    for place in upwards(folder):
        named = {NODE_MANIFEST: _manifest_entry(files, place, "volta")}
        for name, pattern in _PIN_FILES.items():
            if match := re.search(pattern, text_at(files, place, name), re.MULTILINE):
                named[name] = match[1].strip()
        for name, text in named.items():
            # An alias such as lts/* does not say which version the user has.
            if text and not _FLOATING.fullmatch(text.lower()):
                yield _managers_pin(text, joined(place, name))
    for place in upwards(folder):
        text = _manifest_entry(files, place, "engines")
        if text and (spans := _spans(text)):
            yield Pin(f"{text} (engines in {joined(place, NODE_MANIFEST)})", spans)
    yield from _old_version_in_ci(files)


def _old_version_in_ci(files: Files) -> Iterator[Pin]:
    """The newest version that the workflows test on, if it is so old that its tools break on the image's."""
    texts = [text_at(files, "", path) for path in files if path.startswith(".github/workflows/")]
    values = [value for text in texts if _RUNS_TESTS.search(text) for value in _CI_VERSION.findall(text)]
    words = [word.strip(" '\"") for value in values if "matrix." not in value for word in value.strip(" []").split(",")]
    majors = [word.partition(".")[0] for word in words]
    if majors and all(map(str.isdecimal, majors)) and (newest := max(map(int, majors))) <= _NEWEST_OLD_VERSION:
        yield Pin(f"{newest} (.github/workflows)", _spans(str(newest)))


def _manifest_entry(files: Files, folder: str, table: str) -> str:
    try:
        return str(manifest_at(files, folder)[table]["node"])
    except MALFORMED:
        return ""


def _managers_pin(text: str, path: str) -> Pin:
    shown, alias = f"{text} ({path})", re.sub(r"^lts[/-]", "", text.lower())
    if alias in _LTS_NAMES.split():
        return Pin(shown, _spans(str(4 + 2 * _LTS_NAMES.split().index(alias))))
    if release := re.fullmatch(r"v?((\d+\.\d+)\.\d+)", text):
        return Pin(shown, _spans(release[2]), exact=release[1])  # Another patch release has the same features.
    return Pin(shown, _spans(text))


def _spans(text: str) -> list[Span]:
    """Reads a range in npm's syntax, such as `^18.17 || >=20 <23`. One that is unreadable has no spans."""
    spans = []
    for alternative in text.lower().split("||"):
        alternative = re.sub(r"(\S+) +- +(\S+)", r">=\1 <=\2", alternative)
        allowed = [(_FIRST, _LAST)]
        for word in re.sub(r"(?<=[<>=^~]) +", "", alternative).split():
            if not (comparator := _COMPARATOR.fullmatch(word)):
                return []
            numbers = tuple(map(int, re.findall(r"\d+", comparator[2])))
            allowed = _overlap(allowed, [_span(comparator[1], numbers)])
        spans += allowed
    return spans


def _span(operator: str, numbers: Version) -> Span:
    if not numbers:
        return _FIRST, _LAST
    start = _padded(numbers)
    fixed = {"^": numbers[:1], "~": numbers[:2], "~>": numbers[:2]}.get(operator, numbers)
    end = _padded((*fixed[:-1], fixed[-1] + 1))
    open_ended = {">=": (start, _LAST), ">": (end, _LAST), "<": (_FIRST, start), "<=": (_FIRST, end)}
    return open_ended.get(operator, (start, end))


def _overlap(some: list[Span], others: list[Span]) -> list[Span]:
    shared = [(max(one[0], other[0]), min(one[1], other[1])) for one in some for other in others]
    return [(low, high) for low, high in shared if low < high]


def _padded(numbers: Version) -> Version:
    return (*numbers, 0, 0)[:3]


def _dotted(version: Version) -> str:
    return ".".join(map(str, version))
