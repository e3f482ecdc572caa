"""Reads the errors in a linter's output. The same few forms serve every tool, and the user's own command."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from devteam.core.text import printable
from devteam.environment.manifests import joined, upwards
from devteam.sandbox.protocol import Files

_FORMS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        # `a.py:1:2: text`, tsc's `a.ts(1,2): text`, and the same behind the tags of Maven and Gradle.
        r"^[ \t]*+(?:\[[\w:]+\] |vet: )*+(?P<path>\S[^\n:]{0,300}?)"
        r"(?::\[?|\()(?P<line>\d+)(?:[:,]\d+)*+[\])]?(?:: ?| )(?:- )?(?P<text>\S.*)",
        # The text, and then ` --> a.rs:1:2`.
        r"^(?P<text>\S.*)\n *--> (?P<path>[^\n:]+):(?P<line>\d+)",
        # ESLint's, under a line that names the file.
        r"^(?P<path>/.+)$|^ +(?P<line>\d+):\d+ +(?P<text>(?:error|warning) .*)",
        # GitHub's annotations.
        r"^::(?P<level>error|warning) title=(?P<rule>[^,]*),file=(?P<path>[^,]+),line=(?P<line>\d+).*?::(?P<text>.*)",
    )
]
_REMARK = re.compile(r"(note|information|info|help)\b")
_WARNING = re.compile(r"warning\b|.*\(warning\)$|.*\[Warning(/.*)?\]$")
_RULE = re.compile(r"^(?:error |\[)?([A-Z]+\d+)\b|^error\[([\w-]+)\]|[\[(]([\w@/()-]+)[\])]$|  ([\w@/-]+)$")


@dataclass(frozen=True)
class Problem:
    """`rule` is empty if the tool names none."""

    path: str
    line: int
    text: str
    rule: str = ""
    details: str = ""  # More lines for a reader, such as a formatter's diff.

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.text}"


def problems_in(output: str, files: Files, folder: str, root: str, *, with_warnings: bool) -> list[Problem]:
    """The errors in the project's own files. The tool ran in `folder` of a copy whose absolute path is `root`."""
    output = printable(output.replace("\r\n", "\n"))
    problems = []
    for form in _FORMS:
        for name, line, text in _matches(form, output):
            places = [""] if name.startswith(root) else upwards(folder)  # Cargo names files from its workspace.
            paths = [joined(place, name.removeprefix(f"{root}/")) for place in places]
            path = next((path for path in paths if path in files), None)
            if path and not _REMARK.match(text) and (with_warnings or not _WARNING.match(text)):
                rule = "".join(found.groups("")) if (found := _RULE.search(text)) else ""
                problems.append(Problem(path, max(line, 1), " ".join(text.replace(f"{root}/", "").split()), rule))
    return problems


def _matches(form: re.Pattern[str], output: str) -> Iterator[tuple[str, int, str]]:
    path = ""
    for match in form.finditer(output):
        parts = match.groupdict()
        path = parts["path"] or path
        if parts["line"]:
            text = f"{parts['level']}: {parts['text']} [{parts['rule']}]" if "level" in parts else parts["text"]
            yield path, int(parts["line"]), text.rstrip()
