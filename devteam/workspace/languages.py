"""What devteam knows of each language that it can parse: how its tests look, and how their failures read."""

import re
from dataclasses import dataclass, replace

_NEVER = re.compile(r"(?!)")


@dataclass(frozen=True)
class Language:
    """The first three patterns are searched for in a test file, and the others in the output of a failure."""

    name: str
    suffixes: tuple[str, ...]
    grammar: str  # The function that gives its tree-sitter grammar, as `MODULE:NAME`.
    test: re.Pattern[str]
    assertion: re.Pattern[str]
    switched_off: re.Pattern[str]
    crash: re.Pattern[str] = _NEVER  # A fault that no code means to have, for runners that do not report crashes.
    does_not_compile: re.Pattern[str] = _NEVER
    mistake_in_test: re.Pattern[str] = _NEVER  # A compiler's error that no change to the code under test can mend.

    @property
    def is_compiled(self) -> bool:
        return self.does_not_compile is not _NEVER


PYTHON = Language(
    "Python",
    (".py",),
    "tree_sitter_python:language",
    test=re.compile(r"def test"),
    assertion=re.compile(r"assert|raises"),
    switched_off=re.compile(r"\bxfail\b|expectedFailure|(mark|unittest)\.skip\b"),
)
JAVASCRIPT = Language(
    "JavaScript",
    (".js", ".mjs", ".cjs", ".jsx"),
    "tree_sitter_javascript:language",
    test=re.compile(r"\b(test|it)\("),
    assertion=re.compile(
        r"\bassert\w*[.(]|\)\.(?!toMatchSnapshot)(to|not|resolves|rejects)|\.should\b|\bt\.\w+\(|[eE]qual\(|\bok\("
    ),
    switched_off=re.compile(r"\b(it|test|describe)\.(skip|todo|only|fails|failing)\b"),
)
TYPESCRIPT = replace(
    JAVASCRIPT,
    name="TypeScript",
    suffixes=(".ts", ".mts", ".cts"),
    grammar="tree_sitter_typescript:language_typescript",
)
_TSX = replace(TYPESCRIPT, suffixes=(".tsx",), grammar="tree_sitter_typescript:language_tsx")
GO = Language(
    "Go",
    (".go",),
    "tree_sitter_go:language",
    test=re.compile(r"(?m)^func (Test|Example)"),
    assertion=re.compile(r"\.(Error|Fatal|Fail)\w*\(|(?i:assert|require|expect|check)\w*[.(]|// Output:|\(t, "),
    switched_off=re.compile(r"\.Skip(f|Now)?\(|//go:build ignore"),
    crash=re.compile(r"panic: runtime error|fatal error: "),
    does_not_compile=re.compile(r"\[(build|setup) failed\]"),
    mistake_in_test=re.compile(r"_test\.go:\d+:\d+: .*(not used|redeclared|syntax error).*|found packages \w+ .*"),
)
RUST = Language(
    "Rust",
    (".rs",),
    "tree_sitter_rust:language",
    test=re.compile(r"#\[(\w+::)*(rs)?test\b"),
    assertion=re.compile(r"assert\w*!?\(|panic!|should_panic|\.(unwrap_err|expect_err|assert)\("),
    switched_off=re.compile(r"#\[ignore\b"),
    crash=re.compile(r"attempt to \w+.*(overflow|zero)|out of (bounds|range)|not a char boundary|called `\w+::unwrap"),
    does_not_compile=re.compile(r"error: could not compile"),
)
JAVA = Language(
    "Java",
    (".java",),
    "tree_sitter_java:language",
    test=re.compile(r"@([\w.]+\.)?\w*Test\b|void test"),
    assertion=re.compile(r"(?i:assert|expect|verify|check)\w*[ .(]|\bfail\("),
    switched_off=re.compile(r"@([\w.]+\.)?(Disabled|Ignore)\b|enabled *= *false"),
    crash=re.compile(r"\b(NullPointer|\w*IndexOutOfBounds|ClassCast|Arithmetic)Exception|StackOverflowError"),
    does_not_compile=re.compile(r"COMPILATION ERROR|Compilation fail"),
    mistake_in_test=re.compile(r"duplicate class.*|class \w+ is public, should be declared in.*"),
)
_BY_SUFFIX = {
    suffix: language
    for language in (PYTHON, JAVASCRIPT, TYPESCRIPT, _TSX, GO, RUST, JAVA)
    for suffix in language.suffixes
}
SUFFIXES = tuple(_BY_SUFFIX)
COMPILED = {language.name for language in _BY_SUFFIX.values() if language.is_compiled}


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get("." + path.rpartition(".")[2])


def is_compiled(path: str) -> bool:
    return bool((language := language_of(path)) and language.is_compiled)
