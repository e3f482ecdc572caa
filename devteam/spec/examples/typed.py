"""Tells what a person typed at a program's prompts from what the program printed."""

import re
import shlex
from collections.abc import Sequence

from devteam.spec.shell_syntax import unquoted, words_of

_INTERACTIVE = re.compile(r"\b(interactive\w*|REPL|prompt(s|ed|ing)?|ask(s|ing|ed)?|typ(es|ed|ing)|enters)\b", re.I)
_ARROW = re.compile(r"([\w.()\[\]-]{0,20}+>{1,3}+ )(\S.*)")
_QUESTION = re.compile(r"(.{1,100}?\?(?: ?[\[(][^\])]{1,30}[\])]:?)? )(\S.*)")
_LABEL = re.compile(r"([A-Za-z][^:]{0,80}+: )(\S.*)")
_REQUEST = re.compile(r"(please )?(enter|type|input|choose|pick|select|guess|your \w+ ?[(:])", re.IGNORECASE)
_MESSAGE = re.compile(r"(\S+: )?(usage|error|invalid|warning|fatal)\b", re.IGNORECASE)


class Unclear(Exception):
    """The transcript may show typed input, but nothing says where."""


class TypedInput:
    """`prose` is the spec's, which often says what the app asks for."""

    def __init__(self, prose: str) -> None:
        self._asking = " ".join(part for part in re.split(r"[.\n]", prose.lower()) if _INTERACTIVE.search(part))

    def piped(self, command: str, output: Sequence[str], has_arguments: bool) -> tuple[str, str] | None:
        """The command with its input piped in, and what it then prints. A terminal's echo is no part of that."""
        if re.search(r"[|<;\n]", unquoted(command)) or (has_arguments and not self._asking):
            return None
        given = " ".join(words_of(command))
        found = [match if (match := self._typed(line)) and match[2] not in given.split() else None for line in output]
        found = [None if match and " " in match[2] and match[2] in given else match for match in found]
        is_quotation = all(match and match[1] == "> " for match in found) and not self._asking
        if not any(found) or is_quotation:
            labels = [line for line in output[:1] if _LABEL.fullmatch(line) and not _MESSAGE.match(line)]
            if self._asking and labels and not has_arguments:
                raise Unclear
            return None
        typed = shlex.join(match[2] for match in found if match)
        printed = "".join(match[1] if match else f"{line}\n" for line, match in zip(output, found, strict=True))
        return f"printf '%s\\n' {typed} | {command}", printed

    def _typed(self, line: str) -> re.Match[str] | None:
        if (arrow := _ARROW.fullmatch(line)) and not arrow[1].endswith("-> "):
            return arrow
        if (label := _LABEL.fullmatch(line)) and not _MESSAGE.match(line):
            name = re.sub(r" *[\[(].*|: $", "", label[1]).lower()
            is_asked_for = re.search(
                rf"\b(for|asks|enters|types|prompts?)\b[^,;]{{0,40}}\b{re.escape(name)}\b", self._asking
            )
            if _REQUEST.match(line) or is_asked_for:
                return label
        return _QUESTION.fullmatch(line)
