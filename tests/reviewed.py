"""A project with a branch that brings a bug."""

from devteam.core.result import Finding, Result
from tests.projects import NO_PLANTING
from tests.samples import commit, file, findings, git, harm

FILLER = "".join(f"LIMIT_{number} = {number}\n" for number in range(20))
BEFORE = f'''\
def mean(values):
    """Return the arithmetic mean of the values."""
    return sum(values) / len(values)


{FILLER}'''
BUG = "return sum(values) // len(values)"
BUGGY = BEFORE.replace("sum(values) / len", "sum(values) // len")
TESTS = "from stats import mean\n\ndef test_whole():\n    assert mean([2, 4]) == 3\n"
TESTS += "\ndef test_old_failure():\n    assert not mean\n"
PROOF = "from stats import mean\n\ndef test_half():\n    assert mean([1, 2]) == 1.5\n"
RULE = "Rule: Return the arithmetic mean of the values.\n"


def proof(test=PROOF, rule=RULE):
    return f"{rule}```python\n{test}```\n"


def result_with(*problems):
    place = {"path": "stats.py", "line": 3, "in_diff": True}
    found = [
        Finding(fingerprint=f"{number:016x}", severity="major", problem=problem, proven=True, blocking=True, **place)
        for number, problem in enumerate(problems)
    ]
    verdict, exit_code = ("failed", 1) if found else ("passed", 0)
    return Result(verdict=verdict, reason="Reviewed.", exit_code=exit_code, findings=found)


def make_project(folder, model, has_tests=True):
    tests = {"tests/test_stats.py": TESTS} if has_tests else {}
    commit(folder, {"stats.py": BEFORE, "devteam.toml": NO_PLANTING, **tests})
    git(folder, "switch", "-qc", "feature")
    commit(folder, {"stats.py": BUGGY}, "Speed up mean")
    model.play(
        review=lambda request: (
            findings(BUG, "It rounds down.", "stats.py") if f"+    {BUG}" in request.text else '{"findings": []}'
        ),
        prove=proof(),
        harm=harm(quote=RULE.removeprefix("Rule: ").strip()),
        fix=file(BEFORE.replace("sum(values) /", "float(sum(values)) /"), "stats.py"),
    )
    return folder
