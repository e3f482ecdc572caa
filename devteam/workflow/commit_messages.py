"""What a role says of its work: its account, its commit's message, and the message of the one commit that lands."""

import re
import textwrap

from devteam.core.result import Result
from devteam.core.text import counted, printable, shorten
from devteam.workspace.history import EVIDENCE_TRAILER, RUN_TRAILER

_COMMIT = re.compile(r"^\W{0,3}COMMIT\W{0,3}:[*\s]{0,4}(\S.*)", re.MULTILINE | re.DOTALL)
# The reply's other lines for devteam, and any trailer by which a model would speak for a person.
_NOT_THE_MESSAGE = re.compile(
    r"```|^\W{0,4}(?:OUTDATED|REQUESTED|FAILS|KEEP|REMEMBER|COMMIT|R\d+(?:[-, ]+R\d+)*"
    r"|[\w-]+-[bB]y|Devteam-\w+)\W{0,3}:",
    re.MULTILINE,
)
_LONGEST_SUBJECT, _LONGEST_BODY, _WIDTH, _LONGEST_ACCOUNT = 100, 2_000, 72, 1_000


def message_in(reply: str) -> str:
    """The subject and the body after a reply's `COMMIT:`, or nothing."""
    if not (found := _COMMIT.search(reply)):
        return ""
    subject, _, rest = found[1].partition("\n")
    subject = subject.partition("```")[0].strip("* ")
    subject = subject.strip("` ") if "`" not in subject.strip("`") else subject
    body = shorten(_NOT_THE_MESSAGE.split(rest, maxsplit=1)[0].strip(), _LONGEST_BODY)
    lines = [textwrap.fill(line, _WIDTH, break_long_words=False, break_on_hyphens=False) for line in body.split("\n")]
    return "\n".join([subject[:_LONGEST_SUBJECT], "", *lines]).strip() if subject else ""


def account_in(reply: str) -> str:
    """What a reply says in prose, before any line for devteam. A reply that holds its files has no such account."""
    prose = "" if "```" in reply else _NOT_THE_MESSAGE.split(reply, maxsplit=1)[0]
    return shorten(printable(" ".join(prose.split())), _LONGEST_ACCOUNT)


def with_trailers(message: str, run_id: str, result: Result) -> str:
    passed = result.tests.passed + result.examples.passed
    evidence = [f"{counted(passed, 'test')} {'passes' if passed == 1 else 'pass'}"]
    if result.strength and result.strength.total:
        evidence.append(f"{result.strength.caught} of {result.strength.total} planted bugs caught")
    if result.compared and result.compared.inputs:
        evidence.append(f"{counted(result.compared.inputs, 'input')} compared")
        evidence.append(counted(len(result.side_effects), "side effect"))
    return f"{message}\n\n{EVIDENCE_TRAILER}: {', '.join(evidence)}\n{RUN_TRAILER}: {run_id}"
