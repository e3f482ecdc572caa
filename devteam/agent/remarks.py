"""The form of a reviewer's reply."""

import re
from collections.abc import Callable
from typing import Annotated

from pydantic import BaseModel, BeforeValidator

from devteam.core.errors import UnusableReply
from devteam.core.result import Severity
from devteam.team.messages import message

_CRITICAL = ("critical", "blocker", "blocking")
_MINOR = ("minor", "low", "info", "note", "nit", "warning", "suggestion", "style")


def _first_number(line: object) -> int | None:
    """A model may give a range, such as "2-3". That is no reason to lose its finding."""
    return int(found[0]) if (found := re.search(r"\d{1,9}", str(line))) else None


class Remark(BaseModel):
    path: str
    line: Annotated[int | None, BeforeValidator(_first_number)] = None
    severity: str = "major"
    quote: Annotated[str, BeforeValidator(lambda quote: quote or "")]
    problem: str

    @property
    def level(self) -> Severity:
        """The severity, whatever word the model used for it."""
        word = "".join(re.findall(r"[a-z-]+", self.severity.lower())[:1])
        return "critical" if word in _CRITICAL else "minor" if word in _MINOR else "major"


class Remarks(BaseModel):
    findings: list[Remark]


def ask_for_remarks(
    ask: Callable[[Callable[[str], Remarks]], Remarks],
    parse: Callable[[str], Remarks],
    is_there: Callable[[Remark], bool],
) -> list[Remark]:
    """Asks once more if a finding quotes code that is not there, since the finding itself may be true."""
    misquoted: list[Remarks] = []

    def parse_and_locate(reply: str) -> Remarks:
        remarks = parse(reply)
        lost = [remark for remark in remarks.findings if not is_there(remark)]
        if lost and not misquoted:
            misquoted.append(remarks)
            raise UnusableReply("quote", message("replies.misquoted", remarks=lost[:5]))
        return remarks

    try:
        return ask(parse_and_locate).findings
    except UnusableReply:
        if not misquoted:
            raise
        return misquoted[0].findings
