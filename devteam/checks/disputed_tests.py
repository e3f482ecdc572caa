"""Marks disputed tests as skipped in the languages other than Python, in ways that the project's own runner knows."""

import json
import re
from collections.abc import Iterator, Mapping

from devteam.workspace.languages import GO, JAVA, RUST, language_of
from devteam.workspace.source import code_of, descendants, named_functions, nodes_in

_Insertion = tuple[int, str]  # A position in the file's bytes, and the code that goes there.
_JAVA_SKIPS = {"org.junit.jupiter": "org.junit.jupiter.api.Disabled", "org.testng": "org.testng.annotations.Ignore"}


def with_skips(path: str, text: str, quotes: Mapping[str, str]) -> str:
    """`quotes` has the spec's words for each disputed test, by the name that its runner gives it."""
    reasons = {name: f"disputed, as the spec says: {' '.join(quote.split())}" for name, quote in quotes.items()}
    language = language_of(path)
    find = _go_skips if language is GO else _annotations if language in (RUST, JAVA) else _script_skips
    data = text.encode()
    for at, code in sorted(dict(find(path, text, reasons)).items(), reverse=True):
        data = data[:at] + code.encode() + data[at:]
    return data.decode()


def _script_skips(path: str, text: str, reasons: Mapping[str, str]) -> Iterator[_Insertion]:
    by_title = {name.rpartition(" > ")[2]: reason for name, reason in reasons.items()}
    for call in (node for node in nodes_in(path, text) if node.type == "call_expression"):
        function, arguments = call.named_children[0], call.named_children[-1].named_children
        if not (arguments and (reason := by_title.get(re.sub(r"\\(.)", r"\1", code_of(arguments[0])[1:-1])))):
            continue
        if code_of(function) in ("test", "it"):
            yield function.end_byte, f".skip /* {reason.replace('*/', '* /')} */"
        elif code_of(function).endswith(".test"):  # A subtest of node:test has no such method.
            yield arguments[0].end_byte, f", {{ skip: {json.dumps(reason)} }}"


def _go_skips(path: str, text: str, reasons: Mapping[str, str]) -> Iterator[_Insertion]:
    """The subtests of a table share one function, which therefore skips by the running test's name."""
    for name, function in named_functions(path, text).items():
        own = {test: reason for test, reason in reasons.items() if test.partition("/")[0] == name}
        subtests = {test: reason for test, reason in own.items() if test != name}
        bodies = [node for node in descendants(function) if node.type == "func_literal"] if subtests else [function]
        for node in bodies if own else ():
            tester = re.match(r"func ?\w*\((\w+) \*testing\.T\)", code_of(node))
            if not (tester and (body := node.child_by_field_name("body"))):
                continue
            indent, code = "\n" + _indent_of(text, node.start_point.row) + "\t", ""
            for test, reason in (subtests or own).items():
                skip = f"{tester[1]}.Skip({_quoted(reason)})"
                code += indent + (f"if {tester[1]}.Name() == {_quoted(test)} {{{indent}\t{skip}{indent}}}")
            yield body.start_byte + 1, code


def _annotations(path: str, text: str, reasons: Mapping[str, str]) -> Iterator[_Insertion]:
    """A Java test with parameters is skipped whole, as its cases have no code of their own."""
    functions = named_functions(path, text)
    java_skip = next((skip for package, skip in _JAVA_SKIPS.items() if package in text), "org.junit.Ignore")
    for name, reason in reasons.items():
        words = re.findall(r"\w+", re.split(r"[(\[]", name)[0])
        if words and (function := functions.get(words[-1])):
            mark = f"#[ignore = {_quoted(reason)}]" if language_of(path) is RUST else f"@{java_skip}({_quoted(reason)})"
            yield function.start_byte, f"{mark}\n{_indent_of(text, function.start_point.row)}"


def _indent_of(text: str, row: int) -> str:
    line = text.split("\n")[row]
    return line[: len(line) - len(line.lstrip())]


def _quoted(text: str) -> str:
    """A string literal that is valid in all three languages, which differ in their escapes for odd characters."""
    return json.dumps("".join(character for character in text if character.isprintable()), ensure_ascii=False)
