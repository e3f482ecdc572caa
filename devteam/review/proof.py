"""A finding is proven by a test that fails at the head for the reason given, and did not before."""

import re
from difflib import SequenceMatcher
from pathlib import PurePosixPath

from devteam.checks.baseline import covers
from devteam.checks.outcomes import CheckOutcome, describe
from devteam.checks.runners.results import TestRun
from devteam.core.errors import UnusableReply
from devteam.core.result import Finding
from devteam.core.text import shorten
from devteam.review.context import ReviewContext
from devteam.review.expectations import expectation_in
from devteam.review.opinions import derived_value, words_that_intend
from devteam.review.proof_writing import ask_for_test, language_of, proof_path
from devteam.review.reading import drop
from devteam.review.state import ReviewState
from devteam.team.schema import Phase
from devteam.workspace.source import documentation, imported_modules

_QUOTED_WORDS, _SHORTEST_LINE = 5, 15
_BEHAVIOUR_FAILURES = ("AssertionError", "Failed")
_MISSING_CODE = ("ImportError", "ModuleNotFoundError", "AttributeError")
_MISSING_IN_NODE = re.compile(r"is not (a function|a constructor|defined)|Cannot find module")
_NO_LANGUAGE = "Proofs are written for Python, and for Node.js projects that have a test runner."


def prove_findings(context: ReviewContext, state: ReviewState) -> None:
    prover = next(context.phases_due("checks", state), None)
    suspected = [found for found in state.findings if found.quote and not found.failing_test]
    for finding in [found for found in suspected if found.fingerprint not in state.tried]:
        state.tried.append(finding.fingerprint)
        if not prover or not language_of(context, finding):
            finding.evidence = _NO_LANGUAGE if prover else "This team writes no proof for it."
            continue
        try:
            reply, finding.test = ask_for_test(context, state, prover, finding)
        except UnusableReply as error:
            finding.evidence = f"The tester wrote no usable test. {error}"
            continue
        announced = _try_proof(context, state, prover, finding, reply) if finding.test else reply
        if announced:
            drop(context, state, finding.path, f'The change intends it: "{announced}" It said: {finding.problem}')
            state.findings.remove(finding)
        else:
            context.log.notice(f"{'Proven' if finding.proven else 'Unproven'}: {finding.path}:{finding.line}")


def _run_proof(context: ReviewContext, commit: str, finding: Finding) -> TestRun:
    return context.project.evaluator.trial_test(context.evidence, commit, proof_path(context, finding), finding.test)


def _try_proof(context: ReviewContext, state: ReviewState, phase: Phase, finding: Finding, reply: str) -> str:
    """Returns the change's own words, if those show that it intends what the test found."""
    at_head = _run_proof(context, state.head, finding)
    failures = [check for check in at_head.tests.values() if not check.passed]
    finding.output = failures[0].details if failures else shorten(describe(at_head.outcome), 1_000)
    if at_head.succeeded:
        finding.evidence = "Its test passes with this change."
        return ""
    at_base = _run_proof(context, context.job.base, finding)
    changed = [check for check in failures if any(covers(check, name) or check.id == name for name in at_base.passing)]
    if changed and context.job.asks_opinions:
        return _weigh_change(context, state, phase, finding, changed[0], reply)
    failures = [check for check in failures if _reaches_the_code(check, finding)]
    if not failures or not _uses(finding.test, finding.path):
        finding.evidence = "Its test did not get as far as the code."
    elif not (failures := [check for check in failures if _is_new(context, finding, check, at_base)]):
        finding.evidence = "Its test fails without this change too."
    elif crashes := [check for check in failures if check.crashed]:
        _mark_proven(finding, crashes[0])
    elif not (rule := _quoted_rule(f"{reply}\n{finding.problem}", _contract(context, state, finding))):
        finding.evidence = "Its test fails, but quotes no docstring, spec or convention that says it should pass."
    elif doubt := context.job.asks_opinions and _doubt_about_the_value(context, state, phase, finding, failures[0]):
        finding.evidence = doubt
    else:
        _mark_proven(finding, failures[0], rule)
    return ""


def _weigh_change(
    context: ReviewContext, state: ReviewState, phase: Phase, finding: Finding, failure: CheckOutcome, reply: str
) -> str:
    """The test passes at the base, so the base says what is right unless the change says otherwise."""
    with context.project.evaluator.suite.afresh():
        again = _run_proof(context, state.head, finding)
    if failure.id in again.passing:
        finding.evidence = "Its test failed once and then passed."
        return ""
    finding.output = failure.details
    if not (intended := words_that_intend(context, state.head, phase, finding)):
        _mark_proven(finding, failure, _quoted_rule(f"{reply}\n{finding.problem}", _contract(context, state, finding)))
    return intended


def _doubt_about_the_value(
    context: ReviewContext, state: ReviewState, phase: Phase, finding: Finding, failure: CheckOutcome
) -> str:
    """New code has no base, so a second call must arrive at the value that the test expects."""
    if not (expectation := expectation_in(proof_path(context, finding), finding.test, failure.details)):
        return "Its test fails on new code, but expects no plain value that could be checked."
    value = derived_value(context, state.head, phase, finding.path, expectation)
    if value is not None and expectation.agrees_with(value):
        return ""
    return f"Its test expects {expectation.expected}, but a second call that saw no code gave {value or 'no answer'}."


def _mark_proven(finding: Finding, failure: CheckOutcome, rule: str = "") -> None:
    finding.proven, finding.evidence, finding.output, finding.rule = True, failure.details, "", rule


def _reaches_the_code(check: CheckOutcome, finding: Finding) -> bool:
    if not finding.path.endswith(".py"):
        return check.ran and not _MISSING_IN_NODE.search(check.details)
    is_an_answer = check.crashed or check.error in _BEHAVIOUR_FAILURES or check.raised_in_app
    return check.ran and is_an_answer and check.error not in _MISSING_CODE[:2]


def _uses(test: str, path: str) -> bool:
    parts = PurePosixPath(path).with_suffix("").parts
    if not path.endswith(".py"):
        return bool(re.search(r"""['"]\.\.?['"/]""", test))
    return PurePosixPath(path).name in test or any(set(name.split(".")) & set(parts) for name in imported_modules(test))


def _is_new(context: ReviewContext, finding: Finding, check: CheckOutcome, at_base: TestRun) -> bool:
    """A test that cannot find its code at the base is testing something new."""
    if earlier := at_base.tests.get(check.id):
        lacks_code = (earlier.error in _MISSING_CODE and not earlier.crashed) or _MISSING_IN_NODE.search(
            earlier.details
        )
        return earlier.passed or bool(lacks_code) or context.diff(context.job.head).is_new(finding.path)
    return any(not test.ran for test in at_base.tests.values())


def _contract(context: ReviewContext, state: ReviewState, finding: Finding) -> str:
    said = documentation(finding.path, context.text(state.head, finding.path))
    return "\n".join([*said, context.conventions, context.description if context.job.asks_opinions else ""])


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
