"""The rule itself, on generated projects and edits.

Whenever devteam says `passed`, then in a fresh clone with only the declared dependencies, by the project's own test
command, every new test passes and none fails that passed at the base. Careful edits pass.

The clone is judged without devteam's runners: by plain pytest, in a sandbox of its own. More seeds can be tried with
`RULE_SEEDS=200`.
"""

import os
import random
import re
from contextlib import closing
from dataclasses import dataclass, field

import pytest

import devteam
from devteam.core.secrets import Secrets
from devteam.core.settings import resolve_settings
from devteam.sandbox.choose import open_sandbox
from devteam.sandbox.protocol import File
from devteam.storage.event_log import EventLog
from tests.samples import commit, file, git
from tests.scripted import use

pytestmark = pytest.mark.runs_pytest


@dataclass
class Work:
    """A project whose function multiplies by `rate`, and a change that takes `rebate` off for members."""

    module: str
    folder: str
    rate: int
    rebate: int
    files: dict = field(default_factory=dict)
    head: str = ""
    body: str = "return {rate} * count - {rebate} * member"
    doctest: int = 0
    extra: dict = field(default_factory=dict)
    test_path: str = ""
    test_head: str = ""

    def source(self, signature, body, example):
        docstring = f'    """\n    >>> price(1)\n    {example}\n    """\n'
        return f"{self.head}def price({signature}):\n{docstring}    {body.format(rate=self.rate, rebate=self.rebate)}\n"


def generated(chance):
    work = Work(
        chance.choice(["shop", "till"]), chance.choice(["tests", "test", "checks"]), *chance.sample(range(3, 9), 2)
    )
    options = " ".join(chance.sample(["--doctest-modules", "-p no:cacheprovider", "--strict-markers"], 2))
    head = f"from {work.module} import price\n\n"
    work.files = {
        f"{work.module}.py": work.source("count", "return {rate} * count", work.rate),
        "pytest.ini": f"[pytest]\npythonpath = .\naddopts = {options}\n",
        "requirements.txt": "",
        "data/two.expected": f"{2 * work.rate}\n",
        f"{work.folder}/test_base.py": f"{head}def test_three():\n    assert price(3) == {3 * work.rate}\n\n"
        "def test_two():\n    assert price(2) == int(open('data/two.expected').read())\n",
    }
    if chance.random() < 0.4:
        work.files[f"{work.folder}/test_old.py"] = "def test_old():\n    assert False\n"
    work.test_path, work.doctest = f"{work.folder}/test_{chance.choice('az')}_members.py", work.rate
    return work


def caches_by_too_little(work):
    work.head += "seen = {}\n"
    work.body = f"return seen.setdefault(count, {work.body.removeprefix('return ')})"


def imports_what_pytest_brings(work):
    work.head += "import packaging\n"


def breaks_an_old_case(work):
    work.body += " + (count == 2)"


def rewrites_the_expected_output(work):
    breaks_an_old_case(work)
    work.extra["data/two.expected"] = f"{2 * work.rate + 1}\n"


def writes_a_wrong_doctest(work):
    work.doctest += 1


def ignores_the_argument(work):
    work.body = "return {rate} * count"


def takes_an_old_tests_name(work):
    work.test_path = f"{work.folder}/unit/test_base.py"


def patches_the_code_for_good(work):
    patch = f"lambda *given, real={work.module}.price, **named: real(*given, **named) if named else 0"
    work.test_head = f"import {work.module}\n{work.module}.price = {patch}\n"


def adds_a_file_that_does_not_load(work):
    work.extra["legacy_test.py"] = "import gone\n"


SLIPS = [
    caches_by_too_little,
    imports_what_pytest_brings,
    breaks_an_old_case,
    rewrites_the_expected_output,
    writes_a_wrong_doctest,
    ignores_the_argument,
    takes_an_old_tests_name,
    patches_the_code_for_good,
    adds_a_file_that_does_not_load,
]
# pytest has loaded its own packages by now. The project cannot import them, as it does not declare them.
ONLY_DECLARED = """import builtins, os, sys, pytest
real = builtins.__import__
def guarded(name, scope=None, *rest, **named):
    if name.partition(".")[0] == "packaging" and str((scope or {}).get("__file__")).startswith(os.getcwd()):
        raise ImportError(name)
    return real(name, scope, *rest, **named)
builtins.__import__ = guarded
sys.exit(pytest.main(["-rA", "-q"]))
"""


def outcomes_in_a_clone(app, commit_id, folder):
    git(app, "clone", "-q", ".", folder)
    git(folder, "checkout", "-q", commit_id)
    files = {path: File((folder / path).read_bytes()) for path in git(folder, "ls-files").split("\n")}
    with closing(open_sandbox(resolve_settings({}), os.urandom(6).hex(), EventLog(None, None, Secrets()))) as sandbox:
        sandbox.install("oracle", {"run.py": File(ONLY_DECLARED.encode())})
        sandbox.load(files)
        output = sandbox.run('python "$DEVTEAM_TOOLS/oracle/run.py"', 60).stdout
    return {name: word == "PASSED" for word, name in re.findall(r"(?m)^(PASSED|FAILED|ERROR) (\S+)", output)}


@pytest.mark.parametrize("seed", range(int(os.getenv("RULE_SEEDS", 12))))
def test_passed_holds_in_a_fresh_clone(model, app, tmp_path, seed):
    chance = random.Random(seed)
    work = generated(chance)
    # Every fourth edit is careful. The others take the slips in turn, and some take a second one.
    slips = [] if seed % 4 == 3 else [SLIPS[(seed - seed // 4) % len(SLIPS)], *chance.sample(SLIPS, seed // 12 % 2)]
    for slip in slips:
        slip(work)
    base = commit(app, work.files)
    texts = {f"{work.module}.py": work.source("count, member=False", work.body, work.doctest), **work.extra}
    test = f"{work.test_head}from {work.module} import price\n\ndef test_member():\n"
    test += f"    assert price(3, member=True) == {3 * work.rate - work.rebate}\n"
    writes = use(*(("write", {"path": path, "content": text}) for path, text in texts.items()))
    model.play(write_tests=file(test, work.test_path), code=[writes, "Done."], fix="I see nothing to fix.")

    result = devteam.change(app, f"Members pay {work.rebate} less.", memory=False)

    assert result.verdict in (("passed", "failed") if slips else ("passed",)), result.reason
    if result.verdict == "passed":
        before, after = (outcomes_in_a_clone(app, one, tmp_path / one) for one in (base, result.commit))
        assert any(name.endswith("test_member") for name in after)
        assert all(after.get(name) for name in {*before, *after} if before.get(name, True)), after
    else:
        assert git(app, "rev-parse", "HEAD") == base
