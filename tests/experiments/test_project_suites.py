import json
from pathlib import Path

import pytest
import yaml

import devteam
from tests.samples import APPROVAL, DISCOUNTED, OLD_TESTS, REQUEST, SHOP, commit, file, findings, git

pytestmark = pytest.mark.runs_pytest
HIDDEN = """\
import pytest
from shop import price

@pytest.mark.parametrize("count", [73519])
def test_many(count):
    assert price(count) == 220556
"""


@pytest.fixture
def source(tmp_path):
    """A project, and the commit that fixes it."""
    commit(tmp_path / "shop", {"shop.py": SHOP, "tests/test_old.py": OLD_TESTS})
    return commit(tmp_path / "shop", {"shop.py": DISCOUNTED, "tests/test_new.py": HIDDEN}, "Give a discount")


def run(suite, team, **options):
    Path("suite.yaml").write_text(yaml.safe_dump(suite))
    Path("trial.yaml").write_text(f"suite: suite.yaml\nteams: [{team}]")
    return devteam.run_experiment("trial.yaml", out="out", **options)


def test_a_change_is_scored_by_tests_that_it_never_saw(model, source, tmp_path):
    Path("test_mine.py").write_text(HIDDEN)
    model.play(code=[file(DISCOUNTED, "shop.py"), file(DISCOUNTED.replace(">= 10", "== 10"), "shop.py")])
    by_fix = {"repository": (tmp_path / "shop").as_uri(), "fix": source, "request": REQUEST}
    by_tests = {"name": "mine", "repository": "shop", "commit": "main^", "tests": "test_mine.py", "request": REQUEST}
    result = run({"changes": [by_fix, by_tests]}, "solo")
    rows = result.rows
    assert [(row.task, row.solved, row.hidden.total, row.failed_checks) for row in rows] == [
        (f"shop-{source[:7]}", True, 2, []),
        ("mine", False, 2, ["tests/test_mine.py::test_many[73519]"]),
    ]
    assert "::test_many<" in result.report.read_text()
    assert not [request for request in model.requests if "73519" in request.text]
    assert "73519" not in git(Path("out", rows[0].run), "log", "--all", "-p")
    assert git("shop", "status", "--porcelain", "--branch", "--ignored") == "## main"


def test_reviews_are_scored_by_whether_they_block(model, source):
    def review(request):
        return findings("return 3 * count", "No discount.", "shop.py") if "Update shop.py" in request.text else APPROVAL

    model.play(
        review=review, prove="```python\nfrom shop import price\n\ndef test_ten():\n    assert price(10) == 29\n```"
    )
    task = {"repository": "shop", "commit": source}
    result = run({"reviews": [task | {"undo": True}, task | {"buggy": False}]}, "review")
    assert [(row.buggy, row.verdict, row.solved) for row in result.rows] == [
        (True, "failed", True),
        (False, "completed", True),
    ]
    assert "73519" not in model.prompts("review")[0] and "Bugs caught" in result.report.read_text()


def test_a_humanevalpack_file_gives_two_reviews_a_function(model):
    function = {"task_id": "P/0", "prompt": "def one():\n", "entry_point": "one"}
    Path("pack.jsonl").write_text(
        json.dumps(function | {"canonical_solution": " return 1\n", "buggy_solution": " return 2\n"})
    )
    rows = run({"humanevalpack": "pack.jsonl"}, "review").rows
    assert [(row.task, row.cause) for row in rows] == [("P/0 buggy", "missed the bug"), ("P/0 correct", None)]


@pytest.mark.parametrize(
    ("suite", "team", "complaint"),
    [
        ({"changes": [{"fix": "nowhere", "request": "x"}]}, "solo", r"changes\[0\]: .* has no commit nowhere"),
        ({"changes": [{"fix": 1234567, "request": "x"}]}, "solo", "Put it in quotes"),
        ({"changes": [{"commit": "main", "request": "x"}]}, "solo", "no hidden test"),
        ({"changes": [{"fix": "main", "request": "x", "repository": "--gone"}]}, "solo", "Cannot fetch --gone"),
        ({"reviews": [{"commit": "main"}]}, "review", "say whether the change is buggy"),
        ({"reviews": [{"commit": "main", "undo": True}]}, "solo", "no phase that produces findings"),
    ],
)
def test_a_mistake_in_a_suite_is_named_before_any_call(model, source, suite, team, complaint):
    with pytest.raises(devteam.UsageError, match=complaint):
        run({kind: [{"repository": "shop"} | task for task in tasks] for kind, tasks in suite.items()}, team)
    assert not model.requests
