"""Turns a reply into files, or refuses all of it and says why."""

import re
from collections.abc import Mapping

from devteam.run.errors import UnusableReply
from devteam.run.text import unix_lines
from devteam.workspace.edits import apply_edits, is_edit
from devteam.workspace.fences import fenced_blocks, without_thinking
from devteam.workspace.naming import named_blocks
from devteam.workspace.paths import refuse_clashes, safe_path
from devteam.workspace.source import defined_names, parse_python

_COMMENT_START = re.compile(r"#|//|/\*|<!--|\.\.\.|…|\[|\(")
_NO_CHANGE = re.compile(r"no changes?|unchanged|not (changed|modified)|same as before|(stays|remains) the same")
_ELISION = re.compile(
    r"(rest|remainder) of (the |your )?(\w+ )?(code|file|class|function|method|implementation|program|script)s?\W*$"
    r"|(rest|remaining|existing|previous|other|original|everything)\b.{0,50}"
    r"\b(unchanged|the same|as before|as is|omitted|goes here)"
    r"|(existing|previous|original) (code|functions|methods|implementation)( here)?\W*$"
    r"|(code|functions?|methods?) (is |are |remains? )?(unchanged|omitted)|omitted for brevity"
    r"|^\W*(unchanged|same as before)\W*$"
)
_MOST_FILES = 200


def files_in(reply: str, existing: Mapping[str, str], entry: str) -> dict[str, str]:
    """`existing` holds the current text of the project's files. The result has Unix line endings."""
    files: dict[str, str] = {}
    blocks = named_blocks(without_thinking(reply), entry, existing)
    if len(blocks) > _MOST_FILES:
        raise UnusableReply("too-many-files", f"The reply has more than {_MOST_FILES} files. Send fewer.")
    for name, body in blocks:
        path = safe_path(name)
        if is_edit(body):
            files[path] = apply_edits(path, files.get(path) or unix_lines(existing.get(path, "")), body)
        elif not (path in existing and _says_no_change(body)):
            files[path] = body or "\n"
    if not blocks:
        raise UnusableReply(
            "no-files", "The reply has no file. Give each file's name, then a fenced block of its code."
        )
    refuse_clashes(files, existing)
    for path, text in files.items():
        before = unix_lines(existing.get(path, ""))
        _refuse_elision(path, text, before)
        _refuse_bad_syntax(path, text, before)
    return files


def changed_files_in(reply: str, existing: Mapping[str, str], entry: str) -> dict[str, str]:
    files = files_in(reply, existing, entry)
    return {path: text for path, text in files.items() if text != unix_lines(existing.get(path, ""))}


def refuse_silent_drops(files: Mapping[str, str], original: Mapping[str, str], request: str, reply: str) -> None:
    """A definition may go if it moved to another file, or if the request or the reply's own words name it."""
    prose = reply
    for block in fenced_blocks(reply):
        prose = prose.replace(block.body, "")
    mentioned = set(re.findall(r"\w+", f"{request}\n{prose}"))
    moved = {name for path, text in files.items() for name in _gained(text, original.get(path, ""))}
    for path, text in files.items():
        if dropped := sorted(_gained(original.get(path, ""), text) - moved - mentioned):
            raise UnusableReply(
                "dropped",
                f"{path} has lost {', '.join(dropped[:8])}. Keep everything that the request does not remove.",
            )


def _gained(text: str, before: str) -> set[str]:
    names, earlier = defined_names(text), defined_names(before)
    return {name for name in set(names) if names.count(name) > earlier.count(name)}


def _says_no_change(body: str) -> bool:
    lines = [line.strip().lower() for line in body.split("\n") if line.strip()]
    return len(lines) == 1 and bool(_COMMENT_START.match(lines[0]) and _NO_CHANGE.search(lines[0]))


def _refuse_elision(path: str, text: str, before: str) -> None:
    if path.endswith((".md", ".rst", ".txt")) and not before:
        return
    known = {line.strip() for line in before.split("\n")}
    for line in (line.strip() for line in text.split("\n")):
        if line not in known and len(line) < 200 and _COMMENT_START.match(line) and _ELISION.search(line.lower()):
            raise UnusableReply("elided", f"{path} leaves code out, at {line!r}. Write the whole file.")


def _refuse_bad_syntax(path: str, text: str, before: str) -> None:
    # A file that did not parse before may be written for a newer Python than this one.
    if path.endswith(".py") and (problem := _syntax_problem(text)) and not _syntax_problem(before):
        raise UnusableReply("syntax", f"{path} is not valid Python: {problem}. Write the whole file as code.")


def _syntax_problem(text: str) -> str | None:
    try:
        parse_python(text)
    except SyntaxError as error:
        return f"{error.msg} in line {error.lineno}, {(error.text or '').strip()[:120]!r}"
    return None
