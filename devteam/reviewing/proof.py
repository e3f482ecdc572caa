"""A finding is proven by a test that fails at the head for the reason given, and did not before."""

import ast
import re
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import PurePosixPath

from devteam.checks.suites import SuiteRun, pytest_on
from devteam.reviewing.desk import Desk, ReviewState
from devteam.reviewing.reading import part_size
from devteam.run.errors import UnusableReply
from devteam.run.result import Check, Finding
from devteam.run.text import is_quoted, shorten
from devteam.sandbox.protocol import File
from devteam.team.schema import Phase
from devteam.workspace.replies import files_in
from devteam.workspace.source import defined_names, imported_modules, python_nodes

_ANNOUNCED = re.compile(r"\W*+ANNOUNCED\W*+(.*)", re.DOTALL)
_QUOTED_WORDS, _FEWEST_WORDS, _SHORTEST_LINE = 5, 3, 15
_BEHAVIOUR_FAILURES = ("AssertionError", "Failed")
_MISSING_CODE = ("ImportError", "ModuleNotFoundError", "AttributeError")


def prove_findings(desk: Desk, state: ReviewState) -> None:
    provers = desk.phases("checks")
    for finding in [found for found in state.findings if found.quote and found.fingerprint not in state.tried]:
        state.tried.append(finding.fingerprint)
        if not provers or not finding.path.endswith(".py"):
            finding.evidence = "Proofs are written for Python only." if provers else "This team writes no proofs."
            continue
        try:
            reply, test = _ask_for_test(desk, state, provers[0], finding)
        except UnusableReply as error:
            finding.evidence = f"The tester wrote no usable test. {error}"
            continue
        if test is None:
            desk.log.notice(f"No finding, as the change announces it: {finding.problem}")
            state.findings.remove(finding)
        else:
            _try_proof(desk, state, finding, reply, test)
            desk.log.notice(f"{'Proven' if finding.proven else 'Unproven'}: {finding.path}:{finding.line}")


def proof_path(finding: Finding) -> str:
    return f"tests/test_review_{finding.fingerprint[:8]}.py"


def run_proof(desk: Desk, commit: str, finding: Finding, test: str) -> SuiteRun:
    path = proof_path(finding)
    return desk.bench.suite({**desk.files(commit), path: File(test.encode())}, pytest_on(path), "test")


def _ask_for_test(desk: Desk, state: ReviewState, phase: Phase, finding: Finding) -> tuple[str, str | None]:
    """The reply and its test. No test means that the change announces the behaviour."""
    cast, source = desk.runtime.cast, desk.text(state.head, finding.path)
    module = ".".join(PurePosixPath(finding.path.removeprefix("src/")).with_suffix("").parts).removesuffix(".__init__")

    def parse(reply: str) -> tuple[str, str | None]:
        if announced := _ANNOUNCED.match(reply):
            if len(announced[1].split()) >= _FEWEST_WORDS and is_quoted(announced[1], desk.description):
                return reply, None
            raise UnusableReply("quote", "The change's description does not say that. Write the test.")
        tests = [text for text in files_in(reply, {}, proof_path(finding)).values() if "def test" in text]
        if len(tests) != 1:
            raise UnusableReply("no-files", "Give one pytest file with a function whose name starts with test.")
        if copied := {name for name in defined_names(tests[0]) if not name.startswith("_")} & set(
            defined_names(source)
        ):
            raise UnusableReply("copy", f"The test defines its own {min(copied)}. Import it from {module} instead.")
        return reply, tests[0]

    # The part that the reviewer read, so that the server's prompt cache serves it.
    parts = desk.diff(state.head).parts(part_size(desk, phase))
    part = next((part for part in parts if f"File: {finding.path} " in part and finding.quote in part), None)
    if part is None:
        lines = source.split("\n")[max(finding.line - 40, 0) : finding.line + 40]
        part = shorten(f"File: {finding.path}\n" + "\n".join(lines), part_size(desk, phase))
    prompt = desk.prompt(phase, finding.fingerprint, part, cast.words("form_proof", finding=finding, module=module))
    return cast[phase.role].ask(replace(prompt, grammar=cast.words("grammar_proof", module=module)), parse, 2)


def _try_proof(desk: Desk, state: ReviewState, finding: Finding, reply: str, test: str) -> None:
    finding.test = test
    at_head = run_proof(desk, state.head, finding, test)
    failures = [check for check in at_head.tests.values() if not check.passed]
    failures = [
        c for c in failures if c.crashed or at_head.errors.get(c.id) in _BEHAVIOUR_FAILURES or c.id in at_head.raised
    ]
    failures = [check for check in failures if at_head.errors.get(check.id) not in _MISSING_CODE[:2]]
    if at_head.succeeded:
        finding.evidence = "Its test passes with this change."
    elif not failures or not _uses(test, finding.path):
        finding.evidence = "Its test did not get as far as the code."
    elif not (failures := _new_since_base(desk, finding, test, failures)):
        finding.evidence = "Its test fails without this change too."
    elif crashes := [check for check in failures if check.crashed]:
        finding.proven, finding.evidence = True, crashes[0].actual
    elif rule := _quoted_rule(f"{reply}\n{finding.problem}", _contract(desk, state, finding)):
        finding.proven, finding.evidence, finding.rule = True, failures[0].actual, rule
    else:
        finding.evidence = "Its test fails, but quotes no docstring, spec or convention that says it should pass."


def _uses(test: str, path: str) -> bool:
    parts = PurePosixPath(path).with_suffix("").parts
    return PurePosixPath(path).name in test or any(set(name.split(".")) & set(parts) for name in imported_modules(test))


def _new_since_base(desk: Desk, finding: Finding, test: str, failures: list[Check]) -> list[Check]:
    """A test that cannot find its code at the base is testing something new."""
    at_base = run_proof(desk, desk.job.base, finding, test)

    def is_new(check: Check) -> bool:
        if earlier := at_base.tests.get(check.id):
            lacks_code = at_base.errors.get(check.id) in _MISSING_CODE and not earlier.crashed
            return earlier.passed or lacks_code or desk.diff(desk.job.head).is_new(finding.path)
        return bool(at_base.broken)

    return [check for check in failures if is_new(check)]


def _contract(desk: Desk, state: ReviewState, finding: Finding) -> str:
    nodes = python_nodes(desk.text(state.head, finding.path))
    strings = [
        node.value.value for node in nodes if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    ]
    return "\n".join([*(text for text in strings if isinstance(text, str)), desk.conventions])


def _quoted_rule(claim: str, contract: str) -> str:
    """The words of `contract` that `claim` repeats: a whole line of it, or a long enough run."""
    said = "".join(claim.split())
    lines = [line.strip().removeprefix(">>> ") for line in contract.split("\n")]
    if whole := [line for line in lines if len(line) >= _SHORTEST_LINE and "".join(line.split()).rstrip(".") in said]:
        return max(whole, key=len)
    words = _words(contract)
    run = SequenceMatcher(None, words, _words(claim), autojunk=False).find_longest_match()
    return " ".join(words[run.a : run.a + run.size]) if run.size >= _QUOTED_WORDS else ""


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)
