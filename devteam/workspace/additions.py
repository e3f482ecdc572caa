"""A tester may add tests to a file of the user's, but not touch those that it has."""

import re
from collections import Counter

from devteam.core.errors import UnusableReply
from devteam.core.text import unix_lines
from devteam.workspace.source import functions_in

_BINDING = re.compile(r"(?m)^(?:(?:let|var) )?(\w+(?=(?:: [^=\n]+)? = )|class \w+)")
_SHARED_SET_UP = re.compile(
    r"(?m)autouse|^(?:pytestmark|collect_ignore|def pytest_\w+|def setUpModule|"
    r"(?:\S+\.)?(?:before|after)(?:Each|All)?\(|(?:jest|vi)\.mock|mock\.method)"
)


def refuse_weakening(path: str, before: str, after: str) -> None:
    before, after = unix_lines(before).rstrip(), unix_lines(after)
    remaining = iter(after.split("\n"))
    problem = next((f"changes the line {x.strip()[:80]!r}" for x in before.split("\n") if x not in remaining), None)
    if not problem and path.endswith(".py"):
        now = functions_in(after)
        problem = next(
            (f"changes {name}" for name, code in functions_in(before).items() if now.get(name) != code), None
        )
    if not problem:
        bound, now_bound = (Counter(_BINDING.findall(text)) for text in (before, after))
        problem = next((f"gives {name} another value" for name in bound if now_bound[name] > bound[name]), None)
    if problem:
        raise UnusableReply(
            "forbidden", f"{path} is evidence, and this {problem}. Only add lines: new tests, cases or imports."
        )


def refuse_shared_set_up(path: str, before: str, after: str) -> None:
    """It would also apply to the user's tests, and could stand in for the very code that they check."""
    if added := Counter(_SHARED_SET_UP.findall(after)) - Counter(_SHARED_SET_UP.findall(before)):
        raise UnusableReply(
            "forbidden", f"`{min(added)}` in {path} would also apply to the user's tests. Set up inside your own tests."
        )
