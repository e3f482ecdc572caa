"""The tools. Their results and their refusals are addressed to the model."""

import inspect
import json
import posixpath
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

import regex
from pydantic import ValidationError, validate_call

from devteam.agent.replies.changes import rewritten
from devteam.agent.replies.losses import refuse_lost_lines, refuse_placeholders
from devteam.agent.tools.scratch import Scratch
from devteam.checks.comparison.compare import with_tests_of
from devteam.checks.comparison.seeds import inputs_of, probes_in
from devteam.checks.outcomes import without_sandbox_paths
from devteam.checks.shell import Ran
from devteam.core.errors import UnusableReply
from devteam.core.events import ToolCall
from devteam.core.schema import suggest
from devteam.core.text import output_text, shorten, unix_lines, well_formed
from devteam.sandbox.protocol import Files
from devteam.team.messages import message

FINISH = "finish"
_MOST_CHARACTERS, _MOST_OF_A_RANGE = 20_000, 100_000
_MOST_LINES = 500
_MOST_MATCHES = 80
_LONGEST_MATCH = 240
_SEARCH_SECONDS = 5
_COLOURS = regex.compile(r"\x1b\[[\d;]*m")
_MAIN_BLOCK = regex.compile(r"""(?m)^if __name__ == ["']__main__["']:.*+(?:\n(?:[ \t].*+)?)*+\Z""")
_JSON_TYPES = {str: "string", int: "integer"}


class Toolbox:
    """A tool is the method of its name, whose signature gives its parameters. `room` caps a result, in characters."""

    def __init__(self, scratch: Scratch, names: Sequence[str], room: int) -> None:
        self._scratch = scratch
        self._secrets = scratch.policy.secrets
        self._tools: dict[str, Callable[..., str]] = {name: getattr(self, f"_{name}") for name in names}
        self._room = min(room, _MOST_CHARACTERS)
        self._room_for_range = min(room, _MOST_OF_A_RANGE)
        self._runs = 0

    def definitions(self, descriptions: Mapping[str, str]) -> list[dict[str, Any]]:
        definitions = self._scratch.app.definitions if self._scratch.app else []
        for name, tool in self._tools.items():
            given = inspect.signature(tool).parameters
            properties = {key: {"type": _JSON_TYPES[parameter.annotation]} for key, parameter in given.items()}
            required = [key for key, parameter in given.items() if parameter.default is parameter.empty]
            parameters = {"type": "object", "properties": properties, "required": required}
            definitions.append({"name": name, "description": descriptions[name], "parameters": parameters})
        return definitions + [tool.definition for tool in self._scratch.mcp_tools.values()]

    def use(self, call: ToolCall) -> str:
        if self._scratch.app:
            return self._scratch.app.use(call)
        if mcp_tool := self._scratch.mcp_tools.get(call.name):
            return mcp_tool.use(call.arguments, self._room)
        if call.name not in self._tools:
            raise _refusal("unknown_tool", name=call.name, tools=[*self._tools, *self._scratch.mcp_tools])
        tool = self._tools[call.name]
        signature = inspect.signature(tool)
        try:
            given = json.loads(call.arguments, strict=False)
            arguments = {k: well_formed(v) if isinstance(v, str) else v for k, v in given.items() if v is not None}
            signature.bind(**arguments)
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise _refusal("wrong_arguments", tool=call.name, names=signature.parameters, error=error) from error
        try:
            return validate_call(tool)(**arguments)
        except ValidationError as error:
            first = error.errors()[0]
            raise _refusal("wrong_argument", name=first["loc"][0], problem=first["msg"]) from error

    def _read(self, path: str, start: int = 1, end: int = 0) -> str:
        path = self._from_root(path)
        if path not in self._scratch.files and (inner := self._files_under(path)):
            names = {"".join(name.removeprefix(f"{path}/").partition("/")[:2]) for name in inner}
            return shorten("\n".join(sorted(names)), self._room)
        lines = self._text(path).removesuffix("\n").split("\n")
        if not 0 <= start <= len(lines) or 0 < end < start:
            raise _refusal("wrong_range", path=path, total=len(lines))
        first = max(start, 1)
        wanted = lines[first - 1 : end if end > 0 else None]
        room, shown = self._room_for_range if end > 0 else self._room, list[str]()
        for number, line in enumerate(wanted if end > 0 else wanted[:_MOST_LINES], start=first):
            if shown and len(line) > room:
                break
            shown.append(f"{number}\t{shorten(line, self._room)}")
            room -= len(shown[-1])
        if len(shown) < len(wanted):
            shown.append(message("tools.more_lines", total=len(lines), start=first + len(shown)))
        return "\n".join(shown)

    def _search(self, pattern: str, path: str = "") -> str:
        try:
            wanted = regex.compile(pattern.encode(), regex.MULTILINE)
        except (regex.error, RecursionError) as error:
            raise _refusal("wrong_pattern", error=error) from error
        place = self._from_root(path)
        glob = f"*{place.replace('**/', '*')}"
        paths = self._files_under(place) or [p for p in self._files_under("") if p == place or fnmatchcase(p, glob)]
        if not paths:
            raise _refusal("nothing_to_search", path=path)
        matches, deadline = list[str](), time.monotonic() + _SEARCH_SECONDS
        for name in sorted(paths):
            file = self._scratch.files[name]
            if file.link or b"\0" in file.data:
                continue
            try:
                found = _matching_lines(self._secrets.redact_bytes(file.data).replace(b"\r\n", b"\n"), wanted, deadline)
            except TimeoutError as error:
                raise _refusal("slow_search") from error
            matches += [f"{name}:{number}:{line}" for number, line in found.items()]
            if len(matches) > _MOST_MATCHES:
                matches[_MOST_MATCHES:] = [message("tools.more_matches")]
                break
        return shorten("\n".join(matches), self._room) or message("tools.no_match")

    def _run(self, command: str) -> str:
        ran, lines = self._run_on(self._scratch.files, command)
        refused = self._scratch.take_allowed(ran.changes)
        if kept := sorted(ran.changes.keys() - refused.keys()):
            lines.append(shorten(message("tools.changed_files", paths=kept), 1_000))
        if refused:
            lines.append(message("tools.undone", refusals=list(refused.items())))
        if ran.ending:
            lines.append(f"[{ran.ending}]")
        return "\n".join(lines)

    def _run_base(self, command: str) -> str:
        """What the command does to files is not kept."""
        ran, lines = self._run_on(with_tests_of(self._scratch.files, self._scratch.base_files or {}), command)
        return "\n".join([*lines, f"[{ran.ending}]"] if ran.ending else lines)

    def _run_on(self, files: Files, command: str) -> tuple[Ran, list[str]]:
        self._runs += 1
        output_file = f"output-{self._runs}.txt"
        ran = self._scratch.shell.run(command, files, output_file)
        output = without_sandbox_paths(unix_lines(_COLOURS.sub("", ran.output))).rstrip()
        lines = [shorten(output, self._room * 3 // 5) or message("tools.no_output")]
        if len(output) > len(lines[0]):
            lines.append(message("tools.output_cut", name=output_file))
        return ran, lines

    def _compare(self, probes: str = "") -> str:
        assert self._scratch.compare
        given = [probe for probe in probes_in(probes) if inputs_of(probe)]
        if probes.strip() and not given:
            raise UnusableReply("tool", message("differences.no_probe"))
        return shorten(self._scratch.compare(self._scratch.files, given).for_a_role(), self._room)

    def _edit(self, path: str, old: str, new: str) -> str:
        path, old = self._from_root(path), unix_lines(old)
        text = self._text(path)
        if old == new:
            raise _refusal("empty_edit")
        if not old:
            self._save(path, _appended(text, unix_lines(new)))
            return message("tools.appended", path=path)
        if (count := text.count(old)) != 1:
            first_line = old.strip().partition("\n")[0].strip()
            similar = [number for number, line in enumerate(text.split("\n"), start=1) if first_line in line]
            raise _refusal("edit_not_unique", path=path, count=count, similar=similar)
        self._save(path, text.replace(old, unix_lines(new)))
        return message("tools.edited", path=path, line=text.count("\n", 0, text.index(old)) + 1)

    def _write(self, path: str, content: str) -> str:
        path, content = self._from_root(path), unix_lines(content)
        before = self._text(path) if path in self._scratch.files else ""
        refuse_placeholders(path, content, before)
        policy = self._scratch.policy
        if path in policy.repository.files(policy.base) and not self._scratch.is_tester:
            try:
                refuse_lost_lines(path, {path: content}, before, policy.request, "")
            except UnusableReply as refusal:
                raise _refusal("loses_lines", path=path) from refusal
        self._save(path, content)
        return message("tools.wrote", path=path)

    def _delete(self, path: str) -> str:
        path = self._from_root(path)
        if path not in self._scratch.files:
            raise self._no_such_file(path)
        self._scratch.change({path: None})
        return message("tools.deleted", path=path)

    def _finish(self, reply: str) -> str:
        """The turn takes a well-formed call itself, so this only gives the tool its parameters."""
        return message("tools.finished")

    def _save(self, path: str, text: str) -> None:
        self._scratch.change({path: rewritten(path, self._scratch.files.get(path), text, self._secrets)})

    def _from_root(self, path: str) -> str:
        """The path from the repository's root. The model may also give it from the project's folder or the sandbox."""
        path = posixpath.normpath(without_sandbox_paths(f"{path.strip() or '.'}/").replace("\\", "/") or ".")
        if path.startswith(("/", "$", "~")):
            raise _refusal("outside_project", path=path)
        folder, files = self._scratch.policy.folder, self._scratch.files
        in_folder = posixpath.normpath(posixpath.join(folder, path))
        is_from_root = in_folder not in files and (path in files or f"{path}/".startswith(f"{folder}/"))
        path = path if is_from_root else in_folder
        return "" if path == "." else path

    def _files_under(self, folder: str) -> list[str]:
        prefix = f"{folder}/" if folder else ""
        return [path for path in self._scratch.files if path.startswith(prefix) and path not in self._scratch.unseen]

    def _text(self, path: str) -> str:
        if path not in self._scratch.files or path in self._scratch.unseen:
            raise self._no_such_file(path)
        if (text := self._scratch.files[path].text) is None:
            raise _refusal("not_text", path=path)
        return self._secrets.redact(unix_lines(text))

    def _no_such_file(self, path: str) -> UnusableReply:
        alike = [other for other in self._files_under("") if posixpath.basename(other) == posixpath.basename(path)]
        return _refusal("no_such_file", path=path, suggestion=alike and suggest(path, alike[:5]))


def final_reply_in(call: ToolCall) -> str | None:
    """None unless the call is a well-formed `finish`."""
    with suppress(ValueError, AttributeError, RecursionError):
        reply = json.loads(call.arguments, strict=False).get("reply")
        return well_formed(reply) if call.name == FINISH and isinstance(reply, str) else None
    return None


def _appended(text: str, new: str) -> str:
    """A Python script's `__main__` block stays last, as it may run the tests that stand above it."""
    if main_block := _MAIN_BLOCK.search(text):
        before, block = text[: main_block.start()].rstrip("\n"), main_block[0]
        return "\n\n\n".join([before, new.strip("\n"), block])
    return text + "\n" * bool(text and not text.endswith("\n")) + new


def _matching_lines(data: bytes, wanted: "regex.Pattern[bytes]", deadline: float) -> dict[int, str]:
    """By line number. A long line is cut to the part around its match."""
    found: dict[int, str] = {}
    for match in wanted.finditer(data, timeout=max(deadline - time.monotonic(), 0.001)):
        line_start = data.rfind(b"\n", 0, match.start()) + 1
        start = max(line_start, match.start() - _LONGEST_MATCH // 2)
        line = data[start : start + _LONGEST_MATCH].partition(b"\n")[0]
        found.setdefault(data.count(b"\n", 0, line_start) + 1, output_text(line))
        if len(found) > _MOST_MATCHES or time.monotonic() > deadline:
            break
    return found


def _refusal(key: str, /, **values: Any) -> UnusableReply:
    return UnusableReply("tool", message(f"tools.{key}", **values))
