"""Turns `>>>` examples into commands. A later example can use an earlier one's names, as in one Python session."""

import doctest
import re
from collections.abc import Sequence

from devteam.spec.sessions import Command

_IMPORT = re.compile(r"^>>> (?:from ([A-Za-z_]\w*+)[\w.]*+ import .*+|import ([A-Za-z_]\w*+).*+)", re.MULTILINE)
_ASSIGNED = re.compile(r"^>>> (?:def |class )?(\w++)(?: *+=[^=]|(?<=\w)[(:].*:$)", re.MULTILINE)
_RUN = """cat >"$TMPDIR/example" <<'END_OF_EXAMPLE'
{text}
END_OF_EXAMPLE
python -m doctest -o ELLIPSIS -o IGNORE_EXCEPTION_DETAIL "$TMPDIR/example\""""


def imports_in(text: str) -> list[str]:
    """The top-level modules that the examples import."""
    return ["".join(groups) for groups in _IMPORT.findall(text)]


def problem_with(text: str) -> str | None:
    try:
        doctest.DocTestParser().get_examples(text)
    except ValueError:
        return "doctest cannot read it"
    return None


def shows_a_result(text: str) -> bool:
    return any(example.want or "assert" in example.source for example in doctest.DocTestParser().get_examples(text))


def doctest_commands(texts: Sequence[str], module: str | None) -> list[Command]:
    """A block that builds on an earlier one is joined to it. `module` supplies the names that nothing imports."""
    groups: list[str] = []
    imports = [f">>> from {module} import *"] if module else []
    for text in texts:
        earlier = set(_ASSIGNED.findall(groups[-1])) if groups else set()
        if (earlier - set(_ASSIGNED.findall(text))).intersection(re.findall(r"\w+", text)):
            groups[-1] += f"\n{text}"
        else:
            groups.append("\n".join([*(line for line in imports if line not in text), text]))
        imports += [found[0] for found in _IMPORT.finditer(text) if not found[0].endswith("(")]
        imports = list(dict.fromkeys(imports))
    return [Command(line=_RUN.format(text=text), doctest=text) for text in groups if shows_a_result(text)]
