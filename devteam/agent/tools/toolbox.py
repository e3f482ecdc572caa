"""The six tools. What they answer is addressed to the model, and so is each refusal."""

import inspect
import json
import posixpath
import time
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import regex
from pydantic import TypeAdapter, ValidationError

from devteam.agent.replies.changes import rewritten
from devteam.agent.replies.losses import refuse_lost_lines, refuse_placeholders
from devteam.agent.tools.scratch import Scratch
from devteam.checks.outcomes import without_sandbox_paths
from devteam.core.errors import UnusableReply
from devteam.core.events import ToolCall
from devteam.core.schema import suggest
from devteam.core.text import output_text, shorten, unix_lines, well_formed

_MOST_CHARACTERS, _MOST_LINES, _MOST_MATCHES, _LONGEST_MATCH = 20_000, 500, 80, 240
_SEARCH_SECONDS = 5
_COLOURS = regex.compile(r"\x1b\[[\d;]*m")
_TYPES = {"start": "integer", "end": "integer"}


class Toolbox:
    """`room` is the most characters that one result should take."""

    def __init__(self, scratch: Scratch, names: Sequence[str], room: int) -> None:
        self._scratch, self._secrets, self._folder = scratch, scratch.policy.secrets, scratch.policy.folder
        self._tools: dict[str, Callable[..., str]] = {name: getattr(self, f"_{name}") for name in names}
        self._room, self._runs = min(room, _MOST_CHARACTERS), 0

    def definitions(self, descriptions: Mapping[str, str]) -> list[dict[str, Any]]:
        definitions = []
        for name, tool in self._tools.items():
            given = inspect.signature(tool).parameters
            properties = {key: {"type": _TYPES.get(key, "string")} for key in given}
            required = [key for key, parameter in given.items() if parameter.default is parameter.empty]
            parameters = {"type": "object", "properties": properties, "required": required}
            definitions.append({"name": name, "description": descriptions[name], "parameters": parameters})
        return definitions

    def use(self, call: ToolCall) -> str:
        if call.name not in self._tools:
            raise _refusal(f"There is no tool '{call.name[:40]}'. You have: {', '.join(self._tools)}.")
        tool = self._tools[call.name]
        given = inspect.signature(tool).parameters
        try:
            arguments = {
                key: value for key, value in json.loads(call.arguments, strict=False).items() if value is not None
            }
            inspect.signature(tool).bind(**arguments)
            for key, value in arguments.items():
                value = well_formed(value) if isinstance(value, str) else value
                arguments[key] = TypeAdapter(given[key].annotation).validate_python(value)
        except ValidationError as error:
            raise _refusal(f"The argument '{key}' is wrong: {error.errors()[0]['msg']}.") from error
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise _refusal(
                f"{call.name} takes a JSON object with {', '.join(given)}. Yours is wrong: {error}."
            ) from error
        return tool(**arguments)

    def _read(self, path: str, start: int = 1, end: int = 0) -> str:
        if (path := self._located(path)) not in self._scratch.files and (inner := self._under(path)):
            names = {"".join(name.removeprefix(f"{path}/").partition("/")[:2]) for name in inner}
            return shorten("\n".join(sorted(names)), self._room)
        lines = self._text(path).removesuffix("\n").split("\n")
        if not 0 <= start <= len(lines) or 0 < end < start:
            raise _refusal(f"{path} has {len(lines)} lines. Give a start within them, and an end after it.")
        first, last = max(start, 1), min(end if end > 0 else len(lines), len(lines))
        room, shown = self._room, list[str]()
        for number in range(first, min(last, first + _MOST_LINES - 1) + 1):
            if shown and len(lines[number - 1]) > room:
                break
            shown.append(f"{number}\t{shorten(lines[number - 1], self._room)}")
            room -= len(shown[-1])
        following = first + len(shown)
        rest = [f"[{len(lines)} lines in all. To go on, read with start={following}.]"] if following <= last else []
        return "\n".join(shown + rest)

    def _search(self, pattern: str, path: str = "") -> str:
        try:
            wanted = regex.compile(pattern.encode(), regex.MULTILINE)
        except (regex.error, RecursionError) as error:
            raise _refusal(f"The pattern is no regular expression: {error}. Escape its special characters.") from error
        place, files = self._located(path), self._scratch.files
        paths = self._under(place) or [
            p for p in self._under("") if p == place or fnmatchcase(p, f"*{place.replace('**/', '*')}")
        ]
        if not paths:
            raise _refusal(f"There is no file or folder {path}.")
        matches, deadline = list[str](), time.monotonic() + _SEARCH_SECONDS
        try:
            for name in sorted(paths):
                data = b"" if files[name].link else self._secrets.redact_bytes(files[name].data)
                if b"\0" not in data and wanted.search(
                    data := data.replace(b"\r\n", b"\n"), timeout=max(deadline - time.monotonic(), 0.001)
                ):
                    matches += _matching_lines(name, data, wanted, deadline, _MOST_MATCHES + 1 - len(matches))
                if len(matches) > _MOST_MATCHES:
                    matches[-1] = "[There are more matches. Narrow the pattern, or give a path.]"
                    break
        except TimeoutError as error:
            raise _refusal("The search takes too long. Use a simpler pattern.") from error
        return shorten("\n".join(matches), self._room) or "No match."

    def _run(self, command: str) -> str:
        self._runs += 1
        name, scratch = f"output-{self._runs}.txt", self._scratch
        ran = scratch.shell.run(command, scratch.files, name)
        refused = scratch.take_allowed(ran.changes)
        output = without_sandbox_paths(unix_lines(_COLOURS.sub("", ran.output))).rstrip()
        lines = [shorten(output, self._room * 3 // 5) or "[no output]"]
        lines += [f"[Cut. All of it is in $TMPDIR/{name}.]"] if len(output) > len(lines[0]) else []
        if kept := sorted(ran.changes.keys() - refused.keys()):
            lines.append(shorten(f"[It changed these files: {', '.join(kept)}]", 1_000))
        lines += [f"[Its change to {path} is undone. {refusal}]" for path, refusal in list(refused.items())[:5]]
        lines += [f"[So are {len(refused) - 5} more.]"] if len(refused) > 5 else []
        return "\n".join(lines + ([f"[{ran.ending}]"] if ran.ending else []))

    def _edit(self, path: str, old: str, new: str) -> str:
        text, old = self._text(path := self._located(path)), unix_lines(old)
        if not old or old == new:
            raise _refusal("'old' must be text that the file has, and 'new' must differ from it.")
        if (count := text.count(old)) != 1:
            lines = [
                str(n) for n, line in enumerate(text.split("\n"), 1) if old.strip().partition("\n")[0].strip() in line
            ]
            hint = f" Its first line is like line {', '.join(lines[:8])}." if lines else ""
            problem = (
                f"stands {count} times in {path}. Include more lines" if count else f"is not in {path}. Copy it exactly"
            )
            raise _refusal(f"'old' {problem}, without line numbers.{hint}")
        self._put(path, text.replace(old, unix_lines(new)))
        return f"Edited {path} at line {text.count(chr(10), 0, text.index(old)) + 1}."

    def _write(self, path: str, content: str) -> str:
        path, content, policy = self._located(path), unix_lines(content), self._scratch.policy
        before = self._text(path) if path in self._scratch.files else ""
        refuse_placeholders(path, content, before)
        if path in policy.repository.files(policy.base) and not self._scratch.is_tester:
            try:
                refuse_lost_lines(path, {path: content}, before, policy.request, "")
            except UnusableReply as refusal:
                raise _refusal(f"That would drop much of {path}. Use edit, or delete the file first.") from refusal
        self._put(path, content)
        return f"Wrote {path}."

    def _delete(self, path: str) -> str:
        if (path := self._located(path)) not in self._scratch.files:
            raise self._missing(path)
        self._scratch.change({path: None})
        return f"Deleted {path}."

    def _put(self, path: str, text: str) -> None:
        self._scratch.change({path: rewritten(path, self._scratch.files.get(path), text, self._secrets)})

    def _located(self, path: str) -> str:
        """From the repository's root. A path may also be given as a command sees it."""
        path = posixpath.normpath(without_sandbox_paths(f"{path.strip() or '.'}/").replace("\\", "/") or ".")
        if path.startswith(("/", "$", "~")):
            raise _refusal(
                f"{path[:100]} is outside the project. Use a relative path; only `run` reaches other places."
            )
        inner = posixpath.normpath(posixpath.join(self._folder, path)) if self._folder else path
        is_rooted = inner not in self._scratch.files and (
            path in self._scratch.files or f"{path}/".startswith(f"{self._folder}/")
        )
        return "" if (path if is_rooted else inner) == "." else path if is_rooted else inner

    def _under(self, folder: str) -> list[str]:
        prefix = f"{folder}/" if folder else ""
        return [path for path in self._scratch.files if path.startswith(prefix) and path not in self._scratch.unseen]

    def _text(self, path: str) -> str:
        if path not in self._scratch.files or path in self._scratch.unseen:
            raise self._missing(path)
        if (text := self._scratch.files[path].text) is None:
            raise _refusal(f"{path} is a binary file or a link.")
        return self._secrets.redact(unix_lines(text))

    def _missing(self, path: str) -> UnusableReply:
        alike = [other for other in self._under("") if posixpath.basename(other) == posixpath.basename(path)]
        hint = suggest(path, alike[:5]) if alike else "To list a folder, read it."
        return _refusal(f"There is no file {path[:200]} that you can use. {hint}")


def _matching_lines(name: str, data: bytes, wanted: "regex.Pattern[bytes]", deadline: float, most: int) -> list[str]:
    found: dict[int, str] = {}
    for match in wanted.finditer(data, timeout=max(deadline - time.monotonic(), 0.001)):
        begin, end = data.rfind(b"\n", 0, match.start()) + 1, data.find(b"\n", match.start())
        line = data[max(begin, match.start() - _LONGEST_MATCH // 2) : len(data) if end < 0 else end][:_LONGEST_MATCH]
        found.setdefault(data.count(b"\n", 0, begin) + 1, output_text(line))
        if len(found) >= most or time.monotonic() > deadline:
            break
    return [f"{name}:{number}:{line}" for number, line in found.items()]


def _refusal(message: str) -> UnusableReply:
    return UnusableReply("tool", message)
